//! Offers jobs, answers workers' calls, and notices who has gone.

use super::assignments::Assignments;
use super::store_threads::{Demand, Event, Filing, Offer, Receipt, StoreThreads};
use super::transfers::{self, Uploads};
use crate::link::Link;
use crate::objects;
use crate::protocol::{self, About, BEAT, Call, Id, MAX_ENCLOSED_INPUT_BYTES, Reply};
use async_nats::{Message, Subject, Subscriber};
use futures_util::StreamExt;
use rootward_service::remote::{Answer, Content, Dispatcher, LostMember, RemoteWorkers};
use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{self, MissedTickBehavior};

/// No more jobs are offered while this many answers wait for the disk.
const MOST_UNFILED: usize = 2000;
/// So many lost workers are shown. The log has them all.
const MOST_LOST: usize = 20;
/// What a job may take beyond its analysis, to fetch its build.
const TRANSFER_TIME: Duration = Duration::from_secs(1800);

/// How far NATS can be relied on to have the streams, and the jobs that were offered.
#[derive(PartialEq)]
enum Streams {
    Ready,
    InDoubt,
    BeingSetUp,
}

pub struct EventLoop {
    link: Link,
    dispatcher: Arc<Dispatcher>,
    store_threads: StoreThreads,
    events: UnboundedSender<Event>,
    assignments: Assignments<Offer>,
    uploads: Uploads,
    unfiled: HashSet<u64>,
    is_taking: bool,
    streams: Streams,
    breaks: u64,
    last_warning: String,
    lost: Vec<LostMember>,
    lost_count: u64,
}

impl EventLoop {
    pub fn open(
        id: Id,
        link: Link,
        dispatcher: Dispatcher,
        engine: Option<String>,
    ) -> io::Result<(Self, UnboundedReceiver<Event>)> {
        let (events, news) = mpsc::unbounded_channel();
        let dispatcher = Arc::new(dispatcher);
        let event_loop = Self {
            store_threads: StoreThreads::start(id, engine, &dispatcher, &events)?,
            assignments: Assignments::new(id),
            uploads: Uploads::new(link.clone()),
            unfiled: HashSet::new(),
            is_taking: false,
            streams: Streams::Ready,
            breaks: 0,
            last_warning: String::new(),
            lost: Vec::new(),
            lost_count: 0,
            link,
            dispatcher,
            events,
        };
        event_loop.show_workers();
        Ok((event_loop, news))
    }

    pub async fn run(
        mut self,
        mut calls: Subscriber,
        mut presences: Subscriber,
        mut events: UnboundedReceiver<Event>,
    ) {
        let mut beats = time::interval(BEAT);
        // A server that was stopped for a while must not count that against its workers.
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                _ = beats.tick() => self.beat(),
                Some(message) = calls.next() => self.take_call(message).await,
                Some(event) = events.recv() => self.take_event(event).await,
                Some(message) = presences.next() => {
                    if let Some((presence, _)) = protocol::decode(&message.payload) {
                        self.assignments.hear(presence);
                    }
                }
            }
            self.demand_jobs();
        }
    }

    fn beat(&mut self) {
        if self.link.is_up() {
            let breaks = self.link.breaks();
            let is_back = std::mem::replace(&mut self.breaks, breaks) != breaks;
            if is_back {
                self.assignments.forgive_silence();
            }
            for (offer, how) in self.assignments.beat() {
                let _ = self.store_threads.filings.send(Filing {
                    assignment: offer.assignment,
                    answer: Answer::Died(how),
                    receipt: None,
                });
            }
            self.note_lost();
            if is_back || self.streams == Streams::InDoubt || self.assignments.has_stale_offer() {
                self.set_up();
            }
        }
        self.show_workers();
    }

    fn note_lost(&mut self) {
        let time = rootward_service::now();
        for member in self.assignments.take_lost() {
            tracing::warn!("the worker {} has died or been cut off", member.name);
            self.lost.retain(|it| it.member.id != member.id);
            self.lost.insert(0, LostMember { member, time });
            self.lost.truncate(MOST_LOST);
            self.lost_count += 1;
        }
    }

    fn show_workers(&self) {
        let mut shown = RemoteWorkers::default();
        shown.is_connected = self.link.is_up();
        if shown.is_connected {
            shown.workers = self.assignments.members();
        }
        shown.lost = self.lost.clone();
        let is_back = |lost: &LostMember| shown.workers.iter().any(|it| it.id == lost.member.id);
        shown.lost.retain(|it| !is_back(it));
        shown.lost_count = self.lost_count;
        self.dispatcher.set_remote_workers(shown);
    }

    fn set_up(&mut self) {
        if std::mem::replace(&mut self.streams, Streams::BeingSetUp) != Streams::BeingSetUp {
            let link = self.link.clone();
            self.spawn(async move {
                let done = super::set_up(&link).await;
                Some(Event::SetUp(done.map_err(|error| error.to_string())))
            });
        }
    }

    fn demand_jobs(&mut self) {
        let jobs = self.assignments.room();
        let is_ready = self.streams == Streams::Ready && self.link.is_up();
        if jobs > 0 && is_ready && !self.is_taking && self.unfiled.len() < MOST_UNFILED {
            let message_room = self.link.message_room();
            let demand = Demand { jobs, message_room };
            self.is_taking = self.store_threads.demands.send(demand).is_ok();
        }
    }

    async fn take_event(&mut self, event: Event) {
        match event {
            Event::Taken(offers) => {
                self.is_taking = false;
                self.publish(offers.iter().map(|it| it.message.clone()).collect());
                for offer in offers {
                    let time = offer.assignment.patience() + TRANSFER_TIME;
                    let beats = time.div_duration_f64(BEAT) as u64;
                    self.assignments.offer(offer.id.number, offer, beats);
                }
            }
            Event::Filed(receipts) => {
                for receipt in receipts {
                    self.settle(receipt).await;
                }
            }
            Event::Fetched(worker, filing) => self.take_answer(worker, *filing).await,
            Event::SetUp(Ok(())) => {
                self.streams = Streams::Ready;
                let offers = self.assignments.renew_offers();
                let messages = offers.map(|offer| offer.message.clone()).collect();
                self.publish(messages);
            }
            Event::Refused(_) if self.streams == Streams::BeingSetUp => {}
            Event::Refused(why) | Event::SetUp(Err(why)) => {
                self.streams = Streams::InDoubt;
                if self.link.is_up() && why != self.last_warning {
                    tracing::warn!("cannot put jobs on NATS, and will try again: {why}");
                    self.last_warning = why;
                }
            }
        }
    }

    fn publish(&self, jobs: Vec<Vec<u8>>) {
        let streams = self.link.streams.clone();
        let publish = async move {
            let mut receipts = Vec::new();
            for job in jobs {
                let subject = protocol::jobs_subject();
                receipts.push(streams.publish(subject, job.into()).await?.into_future());
            }
            futures_util::future::try_join_all(receipts).await
        };
        self.spawn(async { (publish.await.err()).map(|error| Event::Refused(error.to_string())) });
    }

    async fn take_call(&mut self, message: Message) {
        let Some((Call { worker, job, about }, content)) = protocol::decode(&message.payload)
        else {
            return;
        };
        let reply = match about {
            About::Start if self.assignments.start(job, worker) => Reply::Yes,
            About::Start => Reply::Unwanted,
            About::Need { content, spoilt } => {
                let offer = self.assignments.held_by(job, worker);
                match offer.and_then(|offer| offer.assignment.file(content.digest)) {
                    Some(path) => self.uploads.supply(content.digest, path, spoilt),
                    None => Reply::Unwanted,
                }
            }
            About::Done { stored } => match self.assignments.finish(job, worker) {
                Some(offer) => {
                    let reply_to = message.reply.clone();
                    return self.receive(worker, offer, reply_to, stored, content).await;
                }
                None if self.unfiled.contains(&job) => Reply::Wait,
                None => Reply::Unwanted,
            },
        };
        self.reply(message.reply, &reply).await;
    }

    async fn receive(
        &mut self,
        worker: Id,
        offer: Offer,
        reply_to: Option<Subject>,
        stored: Option<Content>,
        enclosed: &[u8],
    ) {
        let (job, number, assignment) = (offer.id, offer.id.number, offer.assignment);
        self.unfiled.insert(number);
        let input = assignment.input();
        let is_spent = input.size > MAX_ENCLOSED_INPUT_BYTES;
        let receipt = Some(Receipt {
            number,
            reply_to,
            spent: is_spent.then_some(input),
        });
        let filing = |answer| Filing {
            assignment,
            answer,
            receipt,
        };
        let Some(stored) = stored else {
            let filing = filing(transfers::read_answer(enclosed));
            return self.take_answer(worker, filing).await;
        };
        let link = self.link.clone();
        self.spawn(async move {
            let answer = transfers::fetch_answer(&link, job, stored).await;
            Some(Event::Fetched(worker, Box::new(filing(answer))))
        });
    }

    async fn take_answer(&mut self, worker: Id, mut filing: Filing) {
        let target = filing.assignment.target();
        if let Answer::Declined(why) | Answer::Died(why) = &mut filing.answer {
            filing.assignment.hide_secrets(why);
        }
        match &mut filing.answer {
            Answer::Declined(why) => match self.assignments.decline(worker, target, why) {
                Some(reason) => *why = reason,
                // The input goes back to the queue, for a worker that can.
                None => {
                    if let Some(receipt) = filing.receipt {
                        self.settle(receipt).await;
                    }
                    return;
                }
            },
            answer => {
                let is_result = matches!(answer, Answer::Examined(_) | Answer::ExaminedWith(..));
                self.assignments.credit(worker, target, is_result);
            }
        }
        let _ = self.store_threads.filings.send(filing);
    }

    async fn settle(&mut self, receipt: Receipt) {
        self.unfiled.remove(&receipt.number);
        self.reply(receipt.reply_to, &Reply::Yes).await;
        if let Some(input) = receipt.spent {
            let link = self.link.clone();
            tokio::spawn(async move { objects::remove(&link, input.digest).await });
        }
    }

    /// A worker that gets no reply calls again.
    async fn reply(&self, to: Option<Subject>, reply: &Reply) {
        if let Some(to) = to.filter(|_| self.link.is_up()) {
            let message = protocol::encode(reply, &[]);
            let _ = self.link.client.publish(to, message.into()).await;
        }
    }

    fn spawn(&self, task: impl Future<Output = Option<Event>> + Send + 'static) {
        let events = self.events.clone();
        tokio::spawn(async move { task.await.map(|event| events.send(event).is_ok()) });
    }
}
