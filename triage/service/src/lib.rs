//! Crash in, bug out: sets up targets, runs their inputs on workers, and groups the results.
//!
//! A [`Service`] reads a store: its targets, bugs and crashes. To change one it lends a handle for
//! the job: [`Targets`], [`Intake`], [`Lives`], [`Tokens`] or [`Upkeep`]. A command triages a [`Batch`]
//! and waits for it. A server puts inputs on a durable [`Queue`], which worker processes empty.
//!
//! A bug is not stored. Each crash is filed in a *group* of findings that are alike, and `grouping`
//! works the bugs out from the groups at each query, so the order of crashes cannot matter.
//!
//! How one input is examined is the caller's business: see [`Batch::examine`].

mod batch;
mod beside;
mod bug;
mod build_copy;
mod clean;
mod corpus;
mod disassembly;
mod engine;
mod error;
pub mod export;
mod false_crash;
mod grouping;
mod hidden;
mod history;
mod identity;
mod jobs;
mod life;
mod material;
mod minimize;
mod need;
mod news;
mod pages;
mod plan;
mod queries;
mod queue;
mod read;
mod repeat;
mod reuse;
mod secrets;
mod setup;
pub mod shell;
mod sources;
mod suggestion;
mod survey;
mod target_error;
mod tokens;
mod traces;
mod trial;
mod tried;
mod upkeep;
mod verify;
pub mod wire;

pub use batch::{Batch, Examine, NameOf, Screen, Screens, WORKER_STACK_BYTES};
pub use bug::{Bug, Explanation, Found, Listing, Site, Skipped, sites_of};
pub use clean::Clean;
pub use disassembly::{Disassembler, Instruction};
pub use engine::Engine;
pub use error::Error;
pub use grouping::{Link, Related, Tie};
pub use hidden::Hidden;
pub use history::describe;
pub use jobs::{Intake, Lives, Targets, Tokens, Upkeep};
pub use life::LifeError;
pub use material::{Classified, Example};
pub use minimize::Minimized;
pub use news::{Announcer, Delivery, News};
pub use pages::{BugQuery, Outline, Tally};
pub use plan::Plan;
pub use queue::{Backlog, Input, Queue, QueueOptions, Refusal, remote};
pub use read::input as read_input;
pub use repeat::Repeat;
pub use rootward_store::{
    Arrival, BackedUp, BackupFile, BugId, Change, Checked, Collection, Compacted, Contents, Crash,
    CrashId, CrashLabel, CrashList, CrashPage, Dates, Digest, Error as StoreError, Event,
    FORMAT_VERSION, Group, IdPrefix, Loss, MissingFile, OsText, Role, RunOptions, Scope, SourceMap,
    Standing, State, Target, TargetName, Token, Traits, now,
};
pub use setup::Totals;
pub use setup::{Command, Definition, Program, TargetError};
pub use sources::{remap, respell};
pub use survey::Sketch;
pub use tokens::token_with_secret;
pub use traces::KeptTrace;
pub use tried::Tried;
pub use verify::{Candidate, Evidence, Reproduced, Subject, Verdict, Verified};

use rootward_store::Store;
use std::path::Path;

/// Triage, over one store. It can be shared between threads.
pub struct Service {
    store: Store,
    /// See [`Self::for_others`].
    hides_secrets: bool,
}

impl Service {
    /// Works on the store at `path`, making one if the folder is missing or empty.
    pub fn create(path: &Path) -> Result<Self, Error> {
        Ok(Self {
            store: Store::create(path)?,
            hides_secrets: false,
        })
    }

    /// Works on the store at `path`, which must exist.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Ok(Self {
            store: Store::open(path)?,
            hides_secrets: false,
        })
    }

    /// Works on the store at `path`, if there is one.
    pub fn open_if_present(path: &Path) -> Result<Option<Self>, Error> {
        match Self::open(path) {
            Err(Error::Store(StoreError::Missing(_))) => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// The store's folder, as an absolute path.
    pub fn store_path(&self) -> &Path {
        self.store.path()
    }
}
