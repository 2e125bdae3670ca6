use crate::engine::Choice;
use crate::failure::Failure;
use crate::interrupt;
use crate::options::StoreOption;
use crate::terminal::{self, debugging};
use rootward_debugger::{Gdb, Guide, Listener, Waypoint};
use rootward_examiner::{Examiner, Reopened, Unopened};
use rootward_finding::{Finding, Place};
use rootward_report as report;
use rootward_rr::{Rr, Server};
use rootward_service::{Explanation, Found, IdPrefix, Repeat, Service, Standing};
use rootward_timeline::{End, Timeline};
use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

#[derive(clap::Args)]
#[command(
    override_usage = "rootward debug [OPTIONS] ID [-- GDB_ARG...]",
    after_help = "Examples:
  rootward debug c-91d0
  rootward debug b-3fa9 -- -batch -ex 'monitor cause' -ex 'info locals'
  rootward debug c-91d0 --listen 1234"
)]
pub struct Args {
    /// A crash's or a bug's id, or enough of its start
    id: IdPrefix,
    /// Arguments for gdb. Commands among them run at the crash
    #[arg(last = true, value_name = "GDB_ARG", conflicts_with = "listen")]
    arguments: Vec<OsString>,
    /// Start no gdb, and serve an IDE on this loopback address or port [default: any free port]
    #[arg(long, value_name = "ADDR", value_parser = address, num_args = 0..=1, default_missing_value = "0")]
    listen: Option<SocketAddr>,
    /// The gdb to start, such as rust-gdb
    #[arg(
        long,
        value_name = "PROGRAM",
        default_value = "gdb",
        conflicts_with = "listen"
    )]
    gdb: PathBuf,
    /// What replays the crash; auto takes rr if rr triaged it
    #[arg(long, value_enum, default_value = "auto")]
    engine: Choice,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':'));
    match port.unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => text
            .parse()
            .map_err(|_| "give a port, or an address such as 127.0.0.1:1234"),
    }
}

/// Who is served.
enum Client {
    Gdb(Gdb),
    Ide(Listener),
}

pub fn run(args: Args, store: &StoreOption) -> Result<(), Failure> {
    interrupt::prepare_to_share_ctrl_c();
    let service = Service::open(&store.path())?;
    crate::terminal::advice::on_sandbox();
    let (Explanation { crash, finding, .. }, bug) = match service.find(&args.id)? {
        Found::Bug(bug) => (bug.example, bug.id),
        Found::Crash(crash, bug) => (crash, bug),
        Found::Input(input) => {
            return Err(Failure::new(match input.standing {
                Standing::Unreproduced { reason, .. } => {
                    format!("{} has no crash to debug: it {reason}", input.id)
                }
                _ => format!("{} has not been triaged yet", input.id),
            }));
        }
    };
    let repeat = service.repeat(&crash)?;
    let mut repeat = repeat.ok_or_else(|| Failure::new("the crash has not been triaged yet"))?;
    let kept = service.kept_trace(bug, &crash)?;
    let kept = kept.filter(|kept| kept.crash == crash.id);
    // A person may leave gdb suspended for hours, and must not hold the store meanwhile.
    drop(service);
    repeat.plan = repeat.plan.fitted_to(&repeat.input);

    let client = match args.listen {
        Some(address) => Client::Ide(Listener::bind(address)?),
        None => Client::Gdb(gdb(&args.gdb, args.arguments, &repeat)?),
    };
    terminal::status(
        "Replaying",
        format_args!("{} of {}", crash.id, crash.target),
    );
    if args.engine == Choice::Rr || (args.engine == Choice::Auto && finding.engine == "rr") {
        match on_rr(kept.map(|kept| kept.path), &repeat, &finding) {
            Ok(replay) => return serve_rr(client, replay, &finding),
            Err(reason) if args.engine == Choice::Rr => return Err(reason),
            Err(reason) => terminal::warning(format_args!("{reason}; using the native engine")),
        }
    }
    let job = repeat.plan.job(&repeat.input);
    // It owns a library that the run may have loaded, and that gdb will read.
    let examiner = Examiner::new();
    let reopened = examiner.reopen(&job, &finding).map_err(|unopened| {
        let reason = match unopened {
            Unopened::Unstarted(error) => error.to_string(),
            Unopened::Unreproduced(instead) => format!("it {instead}"),
            Unopened::Unrecorded(obstacle) => report::obstacle(&obstacle),
        };
        Failure::new(format!(
            "{0} cannot be replayed: {reason}; `rootward show {0}` has what triage saw",
            crash.id
        ))
    })?;
    serve_natively(client, reopened, &finding)
}

fn gdb(program: &Path, arguments: Vec<OsString>, repeat: &Repeat) -> Result<Gdb, Failure> {
    let mut gdb = Gdb::new(program, arguments)?;
    for (file, text) in &repeat.former_sources {
        gdb.replace_source(file, text)?;
    }
    for map in &repeat.source_maps {
        gdb.map_source(map.from.path(), map.to.path());
    }
    Ok(gdb)
}

fn serve_natively(client: Client, mut run: Reopened, finding: &Finding) -> Result<(), Failure> {
    let build = if run.is_asan {
        " in the ASan build"
    } else {
        ""
    };
    terminal::status(
        "Stopped:",
        format_args!("{}{build}", report::description(&run.manner)),
    );
    let cause = run
        .traced
        .as_ref()
        .map(|traced| (traced.explanation.kind, &traced.explanation.cause));
    if let Ok((_, cause)) = cause
        && cause.place.to_string() != finding.cause.place.to_string()
    {
        let was = &finding.cause.place;
        terminal::warning(format_args!(
            "this run went differently; triage found the cause at {was}"
        ));
    }
    let advice = match run.recording.end().1 {
        End::Timeout | End::OutOfMemory => {
            "The run was cut off at a limit. Its last state can be examined, but it cannot be stepped."
        }
        _ if cause.is_ok() => {
            "Try `monitor cause`, `monitor steps`, or `watch -l` and `reverse-continue`."
        }
        _ => "Try `reverse-next`, or `watch -l` and `reverse-continue`.",
    };
    debugging::welcome(cause.map_err(Vec::as_slice), advice);

    let guide = guide(&run, finding);
    match client {
        Client::Gdb(mut gdb) => {
            open_in_last(&mut gdb, &run.way_in);
            let running = interrupt::leave_ctrl_c_to(|| gdb.start(run.recording.program()))?;
            judge(running.serve(&mut run.recording, &guide)?)
        }
        Client::Ide(listener) => {
            let program = run.recording.program().display();
            terminal::note(format_args!("the program is {program}"));
            serve_each(&listener, || listener.serve(&mut run.recording, &guide))
        }
    }
}

/// Selects the outermost of a stack's first frames, unless gdb starts there anyway.
fn open_in_last(gdb: &mut Gdb, frames: &[Place]) {
    if let [inner @ .., site] = frames
        && !inner.is_empty()
    {
        let is_inlined = |it: &&Place| (&it.module, it.offset) == (&site.module, site.offset);
        gdb.open_in(
            site.offset,
            inner.iter().rev().take_while(is_inlined).count(),
        );
    }
}

fn guide(run: &Reopened, finding: &Finding) -> Guide {
    let (kind, steps, moments, cause) = match &run.traced {
        Ok(traced) => (
            traced.explanation.kind,
            &traced.explanation.steps,
            &traced.moments[..],
            traced.explanation.cause.step,
        ),
        Err(_) => (finding.kind, &finding.steps, &[][..], None),
    };
    let waypoint = |(index, step)| Waypoint {
        text: debugging::step(kind, step),
        moment: moments.get(index).copied().flatten(),
    };
    Guide {
        crash: run.crash,
        steps: steps.iter().enumerate().map(waypoint).collect(),
        cause,
    }
}

/// A trace, and a server on it with its connection.
type Replay = (Box<dyn AsRef<Path>>, (Server, TcpStream));

fn on_rr(kept: Option<PathBuf>, repeat: &Repeat, finding: &Finding) -> Result<Replay, Failure> {
    let failed =
        |error: &dyn std::fmt::Display| Failure::new(format!("rr cannot replay it: {error}"));
    let trace: Box<dyn AsRef<Path>> = match kept {
        Some(path) => Box::new(path),
        None => {
            let asan = repeat.plan.asan.as_ref().filter(|_| finding.needs_asan);
            let rr = Rr::with_any_counters().map_err(|it| failed(&it))?;
            let trace = rr.record(asan.unwrap_or(&repeat.plan.launch), &repeat.input);
            Box::new(trace.and_then(|it| it.pack()).map_err(|it| failed(&it))?)
        }
    };
    let server = Server::start((*trace).as_ref()).map_err(|it| failed(&it))?;
    Ok((trace, server))
}

fn serve_rr(
    client: Client,
    (trace, (server, stream)): Replay,
    finding: &Finding,
) -> Result<(), Failure> {
    let cause = match &finding.setbacks[..] {
        [] => Ok((finding.kind, &finding.cause)),
        setbacks => Err(setbacks),
    };
    debugging::welcome(
        cause,
        "This is rr's server. Its first move back stops at the signal again. For `monitor cause`, add `--engine native`.",
    );
    match client {
        Client::Gdb(mut gdb) => {
            let ending = &finding.ending;
            let site = (0..ending.stack.len()).find(|it| !ending.runtime_frames.contains(it));
            open_in_last(&mut gdb, site.map_or(&[], |site| &ending.stack[..=site]));
            let start = || gdb.start_on_rr(server.program());
            judge(interrupt::leave_ctrl_c_to(start)?.relay(stream)?)
        }
        Client::Ide(listener) => {
            terminal::note("rr starts at the program's beginning; `continue` leads to the crash");
            terminal::note(format_args!(
                "the program is {}",
                server.program().display()
            ));
            let mut first = Some((server, stream));
            serve_each(&listener, || {
                let (_server, stream) = first
                    .take()
                    .map_or_else(|| Server::start((*trace).as_ref()), Ok)?;
                listener.relay(stream)
            })
        }
    }
}

/// Serves one client after another, until Ctrl-C.
fn serve_each(
    listener: &Listener,
    mut serve: impl FnMut() -> Result<(), rootward_debugger::Error>,
) -> Result<(), Failure> {
    let address = listener.address()?;
    terminal::status(
        "Listening",
        format_args!("on {address}; connect with `target remote {address}`, and end with Ctrl-C"),
    );
    loop {
        match serve() {
            Err(error @ rootward_debugger::Error::Protocol(_)) => terminal::warning(error),
            other => other?,
        }
    }
}

fn judge(gdb: ExitStatus) -> Result<(), Failure> {
    match gdb.success() {
        true => Ok(()),
        false => Err(Failure::new(format!("gdb ended with {gdb}"))),
    }
}
