//! The two threads that wait for the store: one takes jobs from its queue, and one files answers.

use crate::protocol::{self, Id, Job, JobId, MAX_ENCLOSED_INPUT_BYTES};
use async_nats::Subject;
use rootward_service::remote::{Answer, Assignment, Content, Dispatcher};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::{fs, io, iter, thread};
use tokio::sync::mpsc::UnboundedSender;

const MOST_ANSWERS_PER_FLUSH: usize = 1000;

/// A job that is ready to be published.
pub struct Offer {
    pub id: JobId,
    pub assignment: Assignment,
    pub message: Vec<u8>,
}

/// An answer on its way to the store.
pub struct Filing {
    pub assignment: Assignment,
    pub answer: Answer,
    pub receipt: Option<Receipt>,
}

/// What is owed once an answer is safe.
pub struct Receipt {
    pub number: u64,
    pub reply_to: Option<Subject>,
    /// An input in the object store that is no longer needed.
    pub spent: Option<Content>,
}

/// How many jobs the event loop wants, and how many bytes of input a message can carry.
pub struct Demand {
    pub jobs: usize,
    pub message_room: usize,
}

pub struct StoreThreads {
    pub demands: Sender<Demand>,
    pub filings: Sender<Filing>,
}

impl StoreThreads {
    pub fn start(
        server: Id,
        engine: Option<String>,
        dispatcher: &Arc<Dispatcher>,
        events: &UnboundedSender<Event>,
    ) -> io::Result<Self> {
        let (demands, demanded) = mpsc::channel();
        let (filings, to_file) = mpsc::channel();
        let asked = engine.clone();
        let (queue, event_loop) = (Arc::clone(dispatcher), events.clone());
        thread::Builder::new().spawn(move || {
            let mut ids = (0..).map(|number| JobId { server, number });
            for demand in demanded {
                let offers = take(&queue, &demand, &mut ids, engine.as_deref());
                let _ = event_loop.send(Event::Taken(offers));
            }
        })?;
        let (queue, event_loop) = (Arc::clone(dispatcher), events.clone());
        thread::Builder::new()
            .spawn(move || file(&queue, asked.as_deref(), &to_file, &event_loop))?;
        Ok(Self { demands, filings })
    }
}

fn take(
    dispatcher: &Dispatcher,
    demand: &Demand,
    ids: &mut impl Iterator<Item = JobId>,
    engine: Option<&str>,
) -> Vec<Offer> {
    let largest = MAX_ENCLOSED_INPUT_BYTES.min(demand.message_room as u64);
    let mut offers = Vec::new();
    for (assignment, id) in dispatcher.take(demand.jobs).into_iter().zip(ids) {
        let input = assignment.input();
        // One that cannot be read is not enclosed. The worker asks for it, and is told why not.
        let enclosed = (assignment.file(input.digest))
            .filter(|_| input.size <= largest)
            .and_then(|path| fs::read(path).ok())
            .filter(|bytes| bytes.len() as u64 == input.size);
        let job = Job {
            id,
            bundle: assignment.bundle(),
            input,
            is_enclosed: enclosed.is_some(),
            only_look: assignment.only_look(),
            patience: assignment.patience(),
            engine: engine.map(str::to_owned),
        };
        offers.push(Offer {
            id,
            message: protocol::encode(&job, &enclosed.unwrap_or_default()),
            assignment,
        });
    }
    offers
}

/// All the answers that have gathered during one flush share the next.
fn file(
    dispatcher: &Dispatcher,
    engine: Option<&str>,
    filings: &Receiver<Filing>,
    event_loop: &UnboundedSender<Event>,
) {
    while let Ok(first) = filings.recv() {
        let (mut answers, mut receipts) = (Vec::new(), Vec::new());
        let gathered = iter::once(first).chain(filings.try_iter());
        for filing in gathered.take(MOST_ANSWERS_PER_FLUSH) {
            answers.push((filing.assignment, filing.answer.by_engine(engine)));
            receipts.extend(filing.receipt);
        }
        dispatcher.file(answers);
        let _ = event_loop.send(Event::Filed(receipts));
    }
}

/// News from the store's threads, and from tasks that the event loop has started.
pub enum Event {
    Taken(Vec<Offer>),
    Filed(Vec<Receipt>),
    /// An answer has been read from the object store.
    Fetched(Id, Box<Filing>),
    /// Jobs could not be published.
    Refused(String),
    SetUp(Result<(), String>),
}
