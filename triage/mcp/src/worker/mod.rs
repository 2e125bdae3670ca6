//! The tools' side: a process that takes a call a line, and gives replies the same way.

mod bugs;
mod gate;
mod limits;
mod questions;
mod recording;
mod runs;
mod shapes;
mod source;
mod verify;

pub use limits::Folders;

use crate::answer::{Refusal, Reply};
use crate::calls::Call;
use rootward_examiner::Examiner;
use rootward_service::{Engine, IdPrefix, Service, Target};
use serde_json::json;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;

/// The most items in one answer.
const LISTED: usize = 20;

/// What a worker is given by the user, and an agent cannot change.
pub struct Setting {
    /// The store.
    pub store: PathBuf,
    /// Where inputs and rebuilds may come from.
    pub folders: Folders,
    /// Gives the engine for triage, or says why there is none.
    pub choose_engine: fn() -> Result<(Engine, Examiner), String>,
}

/// Answers a server's calls. It returns when the server has gone, even in the middle of one.
pub fn work(setting: Setting) -> io::Result<()> {
    let (sender, calls) = mpsc::channel();
    let answer_all = move || {
        while let Ok(call) = calls.recv() {
            let outcome = match call {
                Call::ListTargets(it) => bugs::list_targets(&setting, &it),
                Call::ListBugs(it) => bugs::list_bugs(&setting, &it),
                Call::GetBug(it) => bugs::get_bug(&setting, &it),
                Call::Triage(it) => runs::triage(&setting, &it),
                Call::Minimize(it) => runs::minimize(&setting, &it),
                Call::VerifyPatch(it) => verify::verify_patch(&setting, &it),
                question => match recording::answer_all(&setting, question, &calls) {
                    Ok(()) => return,
                    Err(refusal) => Err(refusal),
                },
            };
            send(&Reply::Done(outcome));
        }
    };
    // The server would wait for ever on a worker that has lost this thread.
    let caught = move || {
        if std::panic::catch_unwind(std::panic::AssertUnwindSafe(answer_all)).is_err() {
            std::process::exit(1);
        }
    };
    thread::Builder::new()
        .stack_size(rootward_service::WORKER_STACK_BYTES)
        .spawn(caught)?;
    for line in io::stdin().lines() {
        (sender.send(serde_json::from_str::<Call>(&line?)?))
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
    }
    Ok(())
}

fn send(reply: &Reply) {
    // If the server has gone, the end of standard input says so.
    let _ = writeln!(io::stdout().lock(), "{}", json!(reply));
}

impl Setting {
    /// The store is open only during a call, so that a suspended agent holds up nobody.
    fn service(&self) -> Result<Service, Refusal> {
        Ok(Service::open(&self.store)?.for_others())
    }
}

fn id_of(text: &str) -> Result<IdPrefix, Refusal> {
    text.parse().map_err(Refusal::new)
}

/// The target of this name, or the only one.
fn target_of(service: &Service, name: Option<&str>) -> Result<Target, Refusal> {
    match (name, &service.target_names()?[..]) {
        (Some(name), _) => Ok(service.target(&name.parse().map_err(Refusal::new)?)?),
        (None, [only]) => Ok(service.target(only)?),
        (None, []) => Err(Refusal::new(
            "there is no target yet; only the user can add one",
        )),
        (None, _) => Err(Refusal::new("name a `target`; list_targets gives them")),
    }
}
