//! A worker process, from the inside: it examines what it is sent, and files nothing.

use crate::batch::{Examination, WORKER_STACK_BYTES};
use crate::{Batch, Crash, Engine, Error, Examine, Service, StoreError};
use nix::sys::{prctl, signal::Signal};
use rootward_finding::Outcome;
use rootward_store::{Digest, Report};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, BufReader, Write};
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::{panic, thread};

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub crash: Crash,
    /// Whether to stop at how the crash looks, without tracing it.
    pub only_look: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    Looked(Digest),
    Examined {
        report: Box<Report>,
        conditions: Digest,
    },
    /// No input of this target can be examined now.
    Blocked(String),
    /// This input could not be. The text follows "its analysis".
    Died(String),
}

/// JSON, a message a line. The worker starts with `null` when it is ready.
pub struct Channel(BufReader<UnixStream>);

impl Channel {
    pub fn new(socket: UnixStream) -> Self {
        Self(BufReader::new(socket))
    }

    pub fn socket(&self) -> &UnixStream {
        self.0.get_ref()
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.socket().write_all(&line)
    }

    pub fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        self.0.read_line(&mut line)?;
        Ok(serde_json::from_str(&line)?)
    }
}

/// What two crashes share if a stack alone cannot tell them apart.
pub fn look_of(outcome: &Outcome) -> Digest {
    match outcome {
        Outcome::Crashed(finding) => {
            let ending = &finding.ending;
            Digest::of_parts([&ending.signature, &ending.site.to_string()])
        }
        Outcome::Unreproduced { .. } => Digest::of(b""),
    }
}

/// Makes this process a worker of the one that started it, and runs `work` once that knows.
pub fn serve(work: impl FnOnce(&mut Channel) -> io::Result<()> + Send) -> Result<(), Error> {
    // Otherwise `top` would name it after the link by which it was started.
    let _ = prctl::set_name(c"rootward-worker");
    let work = || {
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        let mut channel = Channel::new(io::stdin().as_fd().try_clone_to_owned()?.into());
        channel.send(&())?;
        work(&mut channel)
    };
    let worked = thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(WORKER_STACK_BYTES);
        let joined = builder.spawn_scoped(scope, work)?.join();
        joined.unwrap_or_else(|fault| panic::resume_unwind(fault))
    });
    worked.map_err(Error::Worker)
}

impl Service {
    /// Works for the [`Queue`](crate::Queue) that started this process, until that ends.
    pub fn work(&self, engine: &Engine, examine: Examine<'_>) -> Result<(), Error> {
        let batch = Batch {
            inputs: &[],
            jobs: NonZeroUsize::MIN,
            fresh: true,
            engine,
            examine,
            on_done: &|| {},
        };
        serve(|channel| {
            let mut next = channel.receive().ok();
            while let Some(job) = next {
                next = self.work_on_target(job, &batch, channel);
            }
            Ok(())
        })
    }

    /// Answers jobs for as long as they have the first one's setup, and returns the next.
    fn work_on_target(
        &self,
        mut job: Job,
        batch: &Batch<'_>,
        channel: &mut Channel,
    ) -> Option<Job> {
        let mut reply = |answer: Result<Answer, Error>| {
            let answer = answer.unwrap_or_else(|error| Answer::Blocked(error.to_string()));
            channel.send(&answer).and_then(|()| channel.receive()).ok()
        };
        let target = match self.target_to_examine(&job.crash.target) {
            Ok(target) => target,
            Err(error) => return reply(Err(error)),
        };
        let examination = match Examination::new(&self.store, &target, batch) {
            Ok(examination) => examination,
            Err(error) => return reply(Err(error)),
        };
        loop {
            job = reply(self.answer(&examination, job))?;
            if self.target_to_examine(&job.crash.target).ok().as_ref() != Some(&target) {
                return Some(job);
            }
        }
    }

    fn answer(&self, examination: &Examination<'_>, job: Job) -> Result<Answer, Error> {
        let input = job.crash.input;
        let answer = match job.only_look {
            true => (examination.glance(&job.crash)).map(|seen| Answer::Looked(look_of(&seen))),
            false => examination.examine(job.crash).map(|done| Answer::Examined {
                report: Box::new(done.report),
                conditions: examination.conditions,
            }),
        };
        // One lost input must not hold up those behind it.
        answer.or_else(|error| match self.store.read_file(input) {
            Err(lost @ StoreError::Damaged(_)) => Ok(Answer::Died(format!("found that {lost}"))),
            _ => Err(error),
        })
    }
}
