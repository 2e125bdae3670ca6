//! `backup`, `restore` and `compact`.

use crate::failure::Failure;
use crate::options::StoreOption;
use crate::terminal::{self, upkeep};
use rootward_service::{Contents, Service};
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal};
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Write the whole store to one file, even while it is in use
    Backup {
        /// The file, or `-` for standard output. An earlier backup is replaced
        file: PathBuf,
    },
    /// Make a store from a backup, in a missing or empty folder
    Restore {
        /// The backup, or `-` for standard input
        file: PathBuf,
    },
    /// Give back the space of removed targets, old builds and old results
    Compact,
}

pub fn run(action: Action, store: &StoreOption) -> Result<(), Failure> {
    let store = store.path();
    match action {
        Action::Backup { file } => {
            let contents = back_up(&Service::open(&store)?, &file)?;
            upkeep::copied("Backed up", &contents);
        }
        Action::Restore { file } if file == Path::new("-") => {
            upkeep::copied("Restored", &Service::restore(&store, io::stdin().lock())?);
        }
        Action::Restore { file } => {
            let unreadable = |error| format!("cannot read {}: {error}", file.display());
            let backup = File::open(&file).map_err(|it| Failure::wrong_call(unreadable(it)))?;
            upkeep::copied("Restored", &Service::restore(&store, backup)?);
        }
        Action::Compact => {
            let done = Service::compact(&store)?;
            if done.was_shared {
                terminal::note(
                    "the store is in use, so what was needed lately stays; compact again later, or when it is idle",
                );
            }
            upkeep::compacted(done).print()?;
        }
    }
    Ok(())
}

fn back_up(service: &Service, path: &Path) -> Result<Contents, Failure> {
    if path == Path::new("-") {
        return match io::stdout().is_terminal() {
            true => Err(Failure::wrong_call(
                "a backup is not text; name a file, or redirect it",
            )),
            false => Ok(service.back_up(BufWriter::new(io::stdout().lock()))?),
        };
    }
    let is_backup = || File::open(path).is_ok_and(Service::is_backup);
    if path
        .metadata()
        .is_ok_and(|it| !it.is_file() || it.len() > 0 && !is_backup())
    {
        let message = format!(
            "{} exists and is not a backup; name another file",
            path.display()
        );
        return Err(Failure::wrong_call(message));
    }
    let unwritable = |error: io::Error| {
        Failure::new(format!("cannot write {}: {}", path.display(), error.kind()))
    };
    // An earlier backup stays until this one is whole.
    let folder = path
        .parent()
        .filter(|it| *it != Path::new(""))
        .unwrap_or(Path::new("."));
    let draft = tempfile::NamedTempFile::new_in(folder).map_err(unwritable)?;
    let contents = service.back_up(BufWriter::new(draft.as_file()))?;
    draft.as_file().sync_all().map_err(unwritable)?;
    draft.persist(path).map_err(|it| unwritable(it.error))?;
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(contents)
}
