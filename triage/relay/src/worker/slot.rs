//! Takes one job after another from the work queue.

use super::{Halt, Hand, Shared};
use crate::protocol::{self, BEAT, CONSUMER, Job};
use async_nats::jetstream::Message;
use async_nats::jetstream::consumer::PullConsumer;
use futures_util::StreamExt;
use rootward_service::remote::{Answer, Digest, Order, Sample};
use std::fs::File;
use std::sync::Arc;
use std::thread;
use std::time::Duration;
use tokio::runtime::Runtime;
use tokio::time::timeout;

const PULL_TIME: Duration = Duration::from_secs(2);
/// Gives other workers the chance of a job that this one could not do or get.
const SETBACK_PAUSE: Duration = Duration::from_millis(250);

pub fn run(runtime: &Runtime, shared: &Arc<Shared>, hand: impl Hand) {
    let mut slot = Slot {
        runtime,
        shared,
        hand,
        queue: None,
    };
    while !shared.is_leaving() {
        match runtime.block_on(slot.pull()) {
            Ok(Some(message)) => slot.take(message),
            Ok(None) => slot.hand.rest(),
            Err(error) => {
                tracing::debug!("cannot take a job: {error}");
                slot.hand.rest();
                thread::sleep(SETBACK_PAUSE * 2);
            }
        }
    }
}

struct Slot<'a, H> {
    runtime: &'a Runtime,
    shared: &'a Arc<Shared>,
    hand: H,
    queue: Option<PullConsumer>,
}

impl<H: Hand> Slot<'_, H> {
    async fn pull(&mut self) -> Result<Option<Message>, async_nats::Error> {
        let link = &self.shared.link;
        if !link.is_up() {
            return Err("NATS cannot be reached".into());
        }
        let queue = match self.queue.take() {
            Some(queue) => queue,
            None => {
                (link
                    .streams
                    .get_consumer_from_stream(CONSUMER, protocol::jobs_stream()))
                .await?
            }
        };
        let request = self.queue.insert(queue).batch().max_messages(1);
        let mut messages = request.expires(PULL_TIME).messages().await?;
        // A request is lost with the NATS that got it.
        let message = timeout(PULL_TIME + BEAT, messages.next()).await;
        message.unwrap_or_default().transpose()
    }

    fn take(&mut self, message: Message) {
        let (runtime, shared) = (self.runtime, self.shared);
        let (message, acker) = message.split();
        let Some((job, enclosed)) = protocol::decode::<Job>(&message.payload) else {
            return drop(runtime.block_on(acker.ack()));
        };
        let acker = Arc::new(acker);
        let first = Arc::clone(shared.held.lock().entry(job.id).or_insert(acker.clone()));
        // A job that was offered twice can reach a worker that is already at it.
        if !Arc::ptr_eq(&first, &acker) {
            return drop(runtime.block_on(acker.ack()));
        }
        let is_wanted = runtime.block_on(shared.may_start(job.id));
        let answer = is_wanted.then(|| self.examine(&job, enclosed)).flatten();
        let is_declined = matches!(answer, Some(Answer::Declined(_)));
        if let Some(Answer::Declined(why)) = &answer
            && shared.declined.lock().insert(job.bundle.digest)
        {
            tracing::warn!("cannot run a target: {}", Answer::one_line(why));
        }
        // The slot does not wait for the server's disk.
        let shared = Arc::clone(shared);
        runtime.spawn(async move {
            if let Some(answer) = answer {
                shared.deliver(job.id, &answer).await;
            }
            shared.acknowledge(job.id).await;
        });
        if is_declined {
            thread::sleep(SETBACK_PAUSE);
        }
    }

    /// `None` if the job is no longer wanted.
    fn examine(&mut self, job: &Job, enclosed: &[u8]) -> Option<Answer> {
        let (runtime, shared) = (self.runtime, self.shared);
        if let Some(engine) = &job.engine
            && *engine != shared.options.engine
        {
            let why =
                format!("the server asks for another engine; start it with --engine {engine}");
            return Some(Answer::Declined(why));
        }
        let fetch =
            |content, file: &mut File| runtime.block_on(shared.fetch(job.id, content, file));
        let unpacked = match shared.cache.bundle(job.bundle, &fetch) {
            Ok(unpacked) => unpacked,
            Err(halt) => return halt.answer(Answer::Declined, "cannot get its build"),
        };
        let is_whole = job.is_enclosed && Digest::of(enclosed) == job.input.digest;
        let file = (!is_whole).then(|| shared.cache.file(job.input, &fetch));
        let file = match file.transpose() {
            Ok(file) => file,
            Err(halt) => return halt.answer(Answer::Died, "could not get the input"),
        };
        let input = match &file {
            Some(file) => Sample::File((&file.path).into()),
            None => Sample::Bytes(enclosed.to_vec()),
        };
        Some(self.hand.examine(&Order {
            folder: (&unpacked.path).into(),
            input,
            only_look: job.only_look,
            patience: job.patience,
            is_engine_fixed: job.engine.is_some(),
        }))
    }
}

impl Halt {
    /// `missing` makes the answer for a file that the server cannot supply.
    fn answer(self, missing: fn(String) -> Answer, what: &str) -> Option<Answer> {
        match self {
            Self::Unwanted => None,
            Self::Missing(why) => Some(missing(format!("{what}: {why}"))),
            Self::Unfit(why) => Some(Answer::Declined(why)),
        }
    }
}
