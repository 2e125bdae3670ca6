//! Shrinks inputs on request, one at a time.
//!
//! Each search is a process that files its own result. So a target that kills the search does not
//! kill the server, and a server that ends does not lose the search.

use crate::problem::Problem;
use parking_lot::Mutex;
use rootward_service::CrashId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::io::{self, Read, Seek};
use std::ops::RangeInclusive;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};
use warp::http::StatusCode;

pub const SECONDS: RangeInclusive<u64> = 1..=600;
pub const USUAL_SECONDS: u64 = 60;
/// A search finishes the run that it has begun, and traces its result, after its time is up.
const OVERTIME: Duration = Duration::from_secs(300);
const LOOK_EVERY: Duration = Duration::from_millis(100);
const REMEMBERED: usize = 100;

/// Starts `rootward minimize --json` on the server's store.
pub type Starter = Box<dyn Fn() -> Command + Send + Sync>;

/// How the last search for a crash stands.
#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "Minimizing")]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Progress {
    Idle,
    Running,
    Done(Shrunk),
    Failed { reason: String },
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Shrunk {
    /// The smallest crash found, which is the original if nothing could go.
    pub id: CrashId,
    pub size: u64,
    pub original_size: u64,
    /// Whether the search ended before its time did.
    pub complete: bool,
}

/// Newest first.
type Searches = VecDeque<(CrashId, Progress)>;

#[derive(Default)]
pub struct Minimizer {
    pub starter: OnceLock<Starter>,
    searches: Arc<Mutex<Searches>>,
}

impl Minimizer {
    /// Of the last search that started from this crash, or ended at it.
    pub fn progress(&self, crash: CrashId) -> Progress {
        let searches = self.searches.lock();
        let found = searches.iter().find(|(from, progress)| {
            *from == crash || matches!(progress, Progress::Done(shrunk) if shrunk.id == crash)
        });
        found.map_or(Progress::Idle, |(_, progress)| progress.clone())
    }

    /// Does nothing if this crash's search is running already.
    pub fn start(&self, crash: CrashId, seconds: u64) -> Result<(), Problem> {
        let starter = self.starter.get().ok_or_else(|| {
            let message = "this server does not minimize; run `rootward minimize`";
            Problem::new(StatusCode::NOT_IMPLEMENTED, message)
        })?;
        let mut searches = self.searches.lock();
        match searches.front() {
            Some((other, Progress::Running)) if *other == crash => return Ok(()),
            Some((other, Progress::Running)) => {
                let message =
                    format!("the server is minimizing {other}; try again when it is done");
                return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, message));
            }
            _ => {}
        }
        let mut command = starter();
        command.args([crash.to_string(), format!("--time={seconds}")]);
        let shared = Arc::clone(&self.searches);
        let run = move || {
            let found = search(command, Duration::from_secs(seconds) + OVERTIME);
            let found = found.map_err(|error| error.to_string());
            let progress = found.map_or_else(|reason| Progress::Failed { reason }, Progress::Done);
            if let Some(running) = shared.lock().front_mut() {
                running.1 = progress;
            }
        };
        (thread::Builder::new().spawn(run)).map_err(Problem::internal)?;
        searches.push_front((crash, Progress::Running));
        searches.truncate(REMEMBERED);
        Ok(())
    }
}

fn search(mut command: Command, patience: Duration) -> io::Result<Shrunk> {
    // Files and not pipes, which would fill up, or break when the server ends.
    let (mut result, mut log) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.process_group(0).stdin(Stdio::null());
    command.stdout(result.try_clone()?).stderr(log.try_clone()?);
    let status = wait(command.spawn()?, patience)?;
    if status.success() {
        result.rewind()?;
        return Ok(serde_json::from_reader(io::BufReader::new(result))?);
    }
    let mut text = String::new();
    log.rewind().and_then(|()| log.read_to_string(&mut text))?;
    Err(io::Error::other(match text.lines().last() {
        Some(line) => format!("the search ended with {status}, and last said: {line}"),
        None => format!("the search ended with {status}"),
    }))
}

fn wait(mut child: Child, patience: Duration) -> io::Result<std::process::ExitStatus> {
    let started = Instant::now();
    while started.elapsed() < patience {
        match child.try_wait()? {
            Some(status) => return Ok(status),
            None => thread::sleep(LOOK_EVERY),
        }
    }
    child.kill().and_then(|()| child.wait())?;
    Err(io::Error::other(
        "the search did not end in time; run `rootward minimize`, which has no such limit",
    ))
}
