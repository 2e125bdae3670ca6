//! Tells the clients of the event stream what has happened.
//!
//! It learns of bugs by comparing the store with how it was, so it also sees what commands in
//! other processes do.

use crate::Error;
use rootward_service::{BugId, Crash, News, Outline, Service, TargetName, Token, wire};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};
use tokio::sync::broadcast;

/// How far a client may fall behind.
const BACKLOG: usize = 1024;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Keeps the comparing to a small part of one CPU.
pub const PAUSE_PER_LOOK: u32 = 20;

pub struct Event {
    pub name: &'static str,
    pub target: TargetName,
    pub data: String,
}

/// What each stream is sent, at least every few seconds.
pub struct Broadcast {
    /// As they were after the event, so that no stream has to ask the store whether it may go on.
    pub tokens: Vec<Token>,
    pub event: Option<Event>,
}

/// `None` ends every stream.
pub type Message = Option<Arc<Broadcast>>;
type Bugs = BTreeMap<(TargetName, BugId), Outline>;

#[derive(Clone)]
pub struct Broadcaster {
    service: Arc<Service>,
    events: broadcast::Sender<Message>,
    nudge: SyncSender<()>,
}

impl Broadcaster {
    pub fn start(service: Arc<Service>) -> Result<Self, Error> {
        let (nudge, nudges) = mpsc::sync_channel(1);
        let events = broadcast::Sender::new(BACKLOG);
        let known = all_bugs(&service)?;
        let broadcaster = Self {
            service,
            events,
            nudge,
        };
        let teller = broadcaster.clone();
        thread::Builder::new().spawn(move || teller.follow(known, &nudges))?;
        Ok(broadcaster)
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Message> {
        self.events.subscribe()
    }

    pub fn close(&self) {
        let _ = self.events.send(None);
    }

    /// Says that bugs may have changed.
    pub fn nudge(&self) {
        let _ = self.nudge.try_send(());
    }

    pub fn triaged(&self, crash: &Crash) {
        let data = json!({"target": crash.target, "crash": wire::crash(crash)});
        self.tell("crash", &crash.target, &data);
        self.nudge();
    }

    fn tell(&self, name: &'static str, target: &TargetName, data: &Value) {
        let (target, data) = (target.clone(), data.to_string());
        self.publish(Some(Event { name, target, data }));
    }

    /// If the tokens cannot be read, nobody is known to be allowed, and every stream ends.
    fn publish(&self, event: Option<Event>) {
        if self.events.receiver_count() > 0 {
            let tokens = self.service.tokens().all().ok();
            let _ = (self.events).send(tokens.map(|tokens| Arc::new(Broadcast { tokens, event })));
        }
    }

    fn follow(&self, mut known: Bugs, nudges: &Receiver<()>) {
        while nudges.recv_timeout(LONGEST_PAUSE) != Err(RecvTimeoutError::Disconnected) {
            let started = Instant::now();
            self.publish(None);
            match all_bugs(&self.service) {
                Ok(bugs) => {
                    self.tell_changes(&known, &bugs);
                    known = bugs;
                }
                Err(error) => tracing::debug!("cannot look for news: {error}"),
            }
            thread::sleep((started.elapsed() * PAUSE_PER_LOOK).min(LONGEST_PAUSE * 5));
        }
    }

    fn tell_changes(&self, before: &Bugs, now: &Bugs) {
        let tell = |target: &TargetName, bug: &Outline, change: &str| {
            let data = json!({
                "target": target,
                "id": bug.id,
                "change": change,
                "state": bug.state,
                "crash_count": bug.crash_count,
            });
            self.tell("bug", target, &data);
        };
        for (key, bug) in now.iter().filter(|(key, bug)| before.get(key) != Some(bug)) {
            let news = News::between(before.get(key).map(|old| old.state), bug.state);
            tell(&key.0, bug, news.map_or("changed", News::word));
        }
        for (key, bug) in before.iter().filter(|(key, _)| !now.contains_key(key)) {
            tell(&key.0, bug, "gone");
        }
    }
}

fn all_bugs(service: &Service) -> Result<Bugs, rootward_service::Error> {
    let mut bugs = Bugs::new();
    for target in service.target_names()? {
        for bug in service.outlines(&target)? {
            bugs.insert((target.clone(), bug.id), bug);
        }
    }
    Ok(bugs)
}
