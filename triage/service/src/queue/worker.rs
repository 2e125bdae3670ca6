//! A worker process, from the inside: it examines what it is sent, and files nothing.

use crate::batch::{Examination, Examined, WORKER_STACK_BYTES};
use crate::{Batch, Crash, Engine, Error, Examine, Intake, Screen, Screens, StoreError};
use nix::sys::{prctl, signal::Signal};
use rootward_finding::Outcome;
use rootward_store::{Digest, Report};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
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
        look: Digest,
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
        // That one may have ended before this was ready.
        channel.send(&()).map_or(Ok(()), |()| work(&mut channel))
    };
    let worked = thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(WORKER_STACK_BYTES);
        let joined = builder.spawn_scoped(scope, work)?.join();
        joined.unwrap_or_else(|fault| panic::resume_unwind(fault))
    });
    worked.map_err(Error::Worker)
}

impl Intake<'_> {
    /// Works for the [`Queue`](crate::Queue) that started this process, until that ends.
    pub fn work<'a>(
        &self,
        engine: &'a Engine,
        examine: Examine<'a>,
        screen: &'a dyn Screens,
    ) -> Result<(), Error> {
        let batch = Batch {
            screen: Some(screen),
            ..Batch::open_ended(engine, examine)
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
        let examination = Examination::new(&self.service.store, &target, batch);
        let examination = match examination.and_then(Examination::sharing_across_corpora) {
            Ok(examination) => examination,
            Err(error) => return reply(Err(error)),
        };
        let mut screen = None;
        loop {
            if screen.is_none() || examination.is_stale() {
                screen = examination.screen().ok().flatten();
            }
            job = reply(self.answer(&examination, screen.as_deref_mut(), job))?;
            if self.target_to_examine(&job.crash.target).ok().as_ref() != Some(&target) {
                return Some(job);
            }
        }
    }

    fn answer(
        &self,
        examination: &Examination<'_>,
        screen: Option<&mut (dyn Screen + '_)>,
        job: Job,
    ) -> Result<Answer, Error> {
        let input = job.crash.input;
        // Such a crash is queued again only because someone has asked for its own analysis.
        let screen = screen.filter(|_| !self.is_current_repeat(&job.crash).unwrap_or(false));
        let answer = examine(examination, screen, job);
        // One lost input must not hold up those behind it.
        answer.or_else(|error| match self.service.store.read_file(input) {
            Err(lost @ StoreError::Damaged(_)) => Ok(Answer::Died(format!("found that {lost}"))),
            _ => Err(error),
        })
    }
}

/// A repeat is filed even if only a look was asked for, since that costs no more.
fn examine(
    examination: &Examination<'_>,
    screen: Option<&mut (dyn Screen + '_)>,
    Job { crash, only_look }: Job,
) -> Result<Answer, Error> {
    let answer = |examined: Examined, look: Option<Digest>| Answer::Examined {
        look: look.unwrap_or_else(|| look_of(&examined.report.outcome)),
        report: Box::new(Arc::unwrap_or_clone(examined.report)),
        conditions: examination.conditions,
    };
    let input = examination.input(&crash)?;
    let Some((shape, screen)) = screen.and_then(|it| Some((it.shape(&input)?, it))) else {
        return Ok(match only_look {
            true => Answer::Looked(look_of(&examination.glance(&crash)?)),
            false => answer(examination.analyse(crash)?, None),
        });
    };
    let look = Digest::of(&shape.key.to_le_bytes());
    let mut precedents = examination.precedents.load(shape.key)?;
    if let Some(repeat) = examination.as_repeat(&crash, (shape, screen), &precedents.in_force)? {
        return Ok(answer(repeat, Some(look)));
    } else if only_look {
        return Ok(Answer::Looked(look));
    }
    let mut examined = examination.analyse(crash)?;
    if !precedents.is_full()
        && let Some(new) = examination.as_precedent(&mut examined, (shape, screen))?
    {
        precedents.extend([new]);
        (examination.precedents).save([(shape.key, &precedents)].into_iter())?;
    }
    Ok(answer(examined, Some(look)))
}
