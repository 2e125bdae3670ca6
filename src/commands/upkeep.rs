//! `backup`, `restore`, `check` and `compact`.

use crate::failure::Failure;
use crate::options::StoreOption;
use crate::owner::Owner;
use crate::terminal::{self, upkeep};
use rootward_service::{BackedUp, BackupFile, Error, Service, Upkeep};
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Read, Write};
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
    /// Check every record and file of the store, repair what can be, and list what is missing
    Check {
        /// Give up what is missing, so that the warnings end and `compact` works again
        #[arg(long)]
        accept_loss: bool,
    },
    /// Give back the space of removed targets, old builds and old results
    Compact,
}

pub fn run(action: Action, store: &StoreOption) -> Result<(), Failure> {
    match action {
        Action::Backup { file } => back_up(store, &file),
        Action::Restore { file } => restore(&store.path(), &file),
        Action::Check { accept_loss } => check(store, accept_loss),
        Action::Compact => {
            let done = Upkeep::compact(&store.path())?;
            if done.was_shared {
                terminal::note(
                    "the store is in use, so what was needed lately stays; compact again later, or when it is idle",
                );
            }
            upkeep::compacted(done)
        }
    }
}

fn back_up(store: &StoreOption, path: &Path) -> Result<(), Failure> {
    let (done, name) = if path != Path::new("-") {
        let draft = BackupFile::create(path).map_err(Error::from)?;
        let done = write_backup(&store.path(), draft.file())?;
        let path = draft.finish(&done).map_err(Error::from)?;
        (done, path.display().to_string())
    } else if io::stdout().is_terminal() {
        return Err(Failure::wrong_call(
            "a backup is not text; name a file, or redirect it",
        ));
    } else {
        let done = write_backup(&store.path(), io::stdout().lock())?;
        (done, "the backup".to_owned())
    };
    upkeep::copied("Backed up", &done.contents);
    if done.is_whole() {
        return Ok(());
    }
    upkeep::left_out(&done);
    let check = store.suggest("check");
    Err(Failure::new(format!(
        "{name} has only what is left of a damaged store; run `{check}`"
    )))
}

/// The backup's file stays root's, and may be where the store's owner cannot write.
fn write_backup(store: &Path, out: impl Write) -> Result<BackedUp, Failure> {
    let write = || {
        Ok(Service::open(store)?
            .upkeep()
            .back_up(BufWriter::new(out))?)
    };
    match Owner::of_store(store) {
        Some(owner) => owner.act(write),
        None => write(),
    }
}

fn restore(store: &Path, path: &Path) -> Result<(), Failure> {
    let backup: Box<dyn Read> = match path == Path::new("-") {
        true => Box::new(io::stdin().lock()),
        false => Box::new(File::open(path).map_err(|error| {
            Failure::wrong_call(format!("cannot read {}: {error}", path.display()))
        })?),
    };
    let restore = || {
        let contents = Upkeep::restore(store, backup)?;
        Ok((contents, Service::open(store)?.upkeep().losses()?))
    };
    let (contents, losses) = match Owner::of_folder(store) {
        Some(owner) => owner.act(restore)?,
        None => restore()?,
    };
    upkeep::copied("Restored", &contents);
    if contents.damaged > 0 || !losses.is_empty() {
        terminal::warning("this backup is of a damaged store; `rootward check` says what it lacks");
    }
    Ok(())
}

fn check(store: &StoreOption, accept_loss: bool) -> Result<(), Failure> {
    let service = Service::open(&store.path())?;
    let checked = service.upkeep().check()?;
    upkeep::checked(&checked).print()?;
    if checked.is_whole() {
        Ok(())
    } else if accept_loss {
        service.upkeep().accept_loss(&checked)?;
        terminal::print_line("the loss is accepted")
    } else {
        let accept = store.suggest("check --accept-loss");
        Err(Failure::new(format!(
            "the store is not whole; triage the inputs again or restore a backup, or give up what is missing with `{accept}`"
        )))
    }
}
