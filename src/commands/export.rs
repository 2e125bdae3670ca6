use crate::failure::Failure;
use crate::options::{self, StoreOption};
use crate::terminal;
use rootward_service::export::Format;
use rootward_service::{IdPrefix, Service, TargetName};
use std::fs;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The target, as `rootward target list` names it
    name: TargetName,
    /// What to write
    #[arg(long, value_enum)]
    format: Choice,
    /// Write only this bug; may be repeated
    #[arg(long, value_name = "ID")]
    bug: Vec<IdPrefix>,
    /// Name source files relative to this folder [default: the current one]
    #[arg(long, value_name = "DIR")]
    source_root: Option<PathBuf>,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// For code scanning
    Sarif,
    /// A report on each bug that stands alone
    Markdown,
    /// What `bugs --json` prints
    Json,
    /// One --bug's report, its input and a script that runs it, as a .tar.gz
    Archive,
}

pub fn run(args: &Args, store: &StoreOption) -> Result<(), Failure> {
    let service = Service::open(&store.path())?.for_others();
    let mut listing = service.bugs(&args.name)?;
    let mut wanted = Vec::new();
    for id in &args.bug {
        let bug = service.bug_named(id)?;
        if *bug.target() != args.name {
            let message = format!("{} is a bug of {}", bug.id, bug.target());
            return Err(Failure::wrong_call(message));
        }
        wanted.push(bug.id);
    }
    let bugs = &mut listing.bugs;
    bugs.retain(|bug| wanted.is_empty() || wanted.contains(&bug.id));

    let root = source_root(args)?;
    let text = |format| service.export(&listing, format, root.as_deref());
    let content = match (args.format, &listing.bugs[..]) {
        (Choice::Sarif, _) => text(Format::Sarif)?.into_bytes(),
        (Choice::Markdown, _) => text(Format::Markdown)?.into_bytes(),
        (Choice::Json, _) => text(Format::Json)?.into_bytes(),
        (Choice::Archive, _) if args.output.is_none() && io::stdout().is_terminal() => {
            let message = "an archive is not for a terminal; add `-o FILE.tar.gz`";
            return Err(Failure::wrong_call(message));
        }
        (Choice::Archive, [bug]) => service.archive(bug, root.as_deref())?,
        (Choice::Archive, _) => {
            let message = "an archive holds one bug; name it with `--bug ID`";
            return Err(Failure::wrong_call(message));
        }
    };
    drop(service);
    match &args.output {
        Some(path) => fs::write(path, content)
            .map_err(|error| Failure::new(format!("cannot write {}: {error}", path.display()))),
        None => terminal::print_raw(content),
    }
}

fn source_root(args: &Args) -> Result<Option<PathBuf>, Failure> {
    let root = options::current_folder()?.join(args.source_root.clone().unwrap_or_default());
    // The build may have been made on another machine, in a folder that is not here.
    let root = root.canonicalize().unwrap_or(root);
    // Seen from `/` or `/home`, a relative name would be a local path all the same.
    let is_too_wide = args.source_root.is_none()
        && matches!(args.format, Choice::Markdown | Choice::Archive)
        && root.components().count() <= 2
        && !root.join(".git").exists();
    Ok((!is_too_wide).then_some(root))
}
