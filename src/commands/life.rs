//! `mark`, `note`, `merge` and `split`.

use crate::failure::Failure;
use crate::options::StoreOption;
use crate::terminal::life;
use rootward_service::{IdPrefix, Service, State};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Say that a bug is open, fixed or ignored
    Mark {
        /// The bug
        id: IdPrefix,
        /// Its new state
        state: Mark,
        /// Add a note too
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
    },
    /// Add a note to a bug
    Note {
        /// The bug
        id: IdPrefix,
        /// The note
        text: String,
    },
    /// Make several bugs one, for later crashes too
    Merge {
        /// The bug that keeps its id
        into: IdPrefix,
        /// The bugs that it takes in
        #[arg(required = true, value_name = "OTHER")]
        others: Vec<IdPrefix>,
    },
    /// Make a new bug of some crashes, or undo a merge
    Split {
        /// Crashes of one bug, or one bug that was merged into another
        #[arg(required = true, value_name = "ID")]
        ids: Vec<IdPrefix>,
        /// Also take every crash, now or later, with the same cause and top of stack
        #[arg(long)]
        alike: bool,
    },
}

/// Only a crash can make a bug regressed.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Mark {
    Open,
    Fixed,
    Ignored,
}

pub fn run(action: Action, store: &StoreOption) -> Result<(), Failure> {
    let service = Service::open(&store.path())?;
    let bug = match action {
        Action::Mark { id, state, note } => {
            let state = match state {
                Mark::Open => State::Open,
                Mark::Fixed => State::Fixed,
                Mark::Ignored => State::Ignored,
            };
            service.lives().mark(&id, state, note.as_deref())
        }
        Action::Note { id, text } => service.lives().add_note(&id, &text),
        Action::Merge { into, others } => service.lives().merge(&into, &others),
        Action::Split { ids, alike } => service.lives().split(&ids, alike),
    }?;
    drop(service);
    life::standing(&bug).print()
}
