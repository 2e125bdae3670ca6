use super::triage::{Manner, examine_all};
use crate::engine::{self, Choice};
use crate::failure::Failure;
use crate::interrupt;
use crate::options::{self, StoreOption};
use crate::terminal::{self, listing};
use rootward_runner::PLACEHOLDER;
use rootward_service::{Command, Definition, Program, Service, TargetName, wire};
use std::io::IsTerminal;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{env, fs, io, process, thread};

const SOURCE: &str = include_str!("../../demo/demo.c");
const CRASHES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/demo_crashes.rs"));
const COMPILERS: [&str; 3] = ["cc", "gcc", "clang"];
const FLAGS: [&str; 5] = ["-g", "-O0", "-o", "demo", "demo.c"];

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Then show the results in a browser, as `serve` does
    #[arg(long, conflicts_with = "json")]
    serve: bool,
    /// The address and port to serve on [default: 127.0.0.1:7878]
    #[arg(long, value_name = "ADDR", requires = "serve", value_parser = options::address)]
    listen: Option<SocketAddr>,
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    // A server has its own use for Ctrl-C.
    if !args.serve {
        interrupt::reassure_on_ctrl_c();
    }
    let compiler = compiler().map_err(Failure::new)?;
    let engine = engine::choose(Choice::Auto)?;
    let (service, store) = open_store(store)?;
    let folder = service.store_path().join("demo");
    let inputs = unpack(&folder).map_err(|error| {
        Failure::new(format!(
            "cannot write the demo to {}: {error}",
            folder.display()
        ))
    })?;
    compile(&compiler, &folder)?;

    let program = Program::find(folder.join("demo").as_os_str())?;
    let name = free_name(&service, &program)?;
    let definition = Definition {
        command: Some(Command {
            program,
            args: vec![PLACEHOLDER.into()],
            folder,
        }),
        ..Definition::default()
    };
    let target = service.targets().for_triage(name, definition)?;
    let manner = Manner {
        fresh: true,
        ..Manner::default()
    };
    let listing = examine_all(&service, &target, &inputs, &engine, manner)?;
    if args.serve {
        drop(service);
        return super::serve::with_defaults(args.listen, &store, open_in_browser);
    }
    match args.json {
        true => terminal::print_json(&wire::listing(&listing)),
        false => listing::report(&listing, &store).print(),
    }
}

/// Only for a person at a desktop. Anyone else has just been given the URL.
fn open_in_browser(url: &str) {
    let has_desktop = env::var_os("DISPLAY").is_some() || env::var_os("WAYLAND_DISPLAY").is_some();
    if has_desktop && io::stdout().is_terminal() {
        let mut opener = process::Command::new("xdg-open");
        opener.arg(url).process_group(0).stdin(Stdio::null());
        opener.stdout(Stdio::null()).stderr(Stdio::null());
        let _ = thread::Builder::new().spawn(move || opener.status());
    }
}

/// The first C compiler on the path.
pub fn compiler() -> Result<Program, &'static str> {
    let found = (COMPILERS.iter()).find_map(|name| Program::find(name.as_ref()).ok());
    found.ok_or("the demo needs a C compiler; install one, as with `apt install gcc`")
}

/// The demo also works from a folder that cannot hold the default store.
fn open_store(store: &StoreOption) -> Result<(Service, StoreOption), Failure> {
    let error = match Service::create(&store.path()) {
        Ok(service) => return Ok((service, store.clone())),
        Err(error) if store.named().is_some() => return Err(error.into()),
        Err(error) => error,
    };
    let folder = tempfile::Builder::new().prefix("rootward-demo-").tempdir();
    let path = folder.map_err(|_| error)?.keep();
    terminal::note(format!(
        "no store can be kept here, so the demo uses {}",
        path.display()
    ));
    Ok((Service::create(&path)?, StoreOption { store: Some(path) }))
}

/// Writes the source and the crashes, and returns the crashes' paths.
fn unpack(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let crashes = folder.join("crashes");
    fs::create_dir_all(&crashes)?;
    fs::write(folder.join("demo.c"), SOURCE)?;
    let write = |(name, content): &(&str, &[u8])| {
        let path = crashes.join(name);
        fs::write(&path, content).map(|()| terminal::near(&path).to_owned())
    };
    CRASHES.iter().map(write).collect()
}

fn compile(compiler: &Program, folder: &Path) -> Result<(), Failure> {
    let name = compiler.path().display();
    terminal::status(
        "Compiling",
        terminal::near(&folder.join("demo.c")).display(),
    );
    let output = process::Command::new(compiler.path())
        .args(FLAGS)
        .current_dir(folder)
        .output()
        .map_err(|error| Failure::new(format!("cannot run {name}: {error}")))?;
    if output.status.success() {
        return Ok(());
    }
    let complaints = String::from_utf8_lossy(&output.stderr);
    Err(Failure::new(format!(
        "{name} cannot build the demo ({}); install the C library's headers, as with \
         `apt install libc6-dev`",
        complaints.lines().next().unwrap_or("it gave no reason")
    )))
}

/// `demo`, unless the user has a target of their own by that name.
fn free_name(service: &Service, program: &Program) -> Result<TargetName, Failure> {
    let name = program.target_name();
    let is_taken = service.has_target(&name)?
        && service.target(&name)?.setup.build.program.path.path() != program.path();
    match is_taken {
        true => Ok(TargetName::nearest("rootward-demo")),
        false => Ok(name),
    }
}
