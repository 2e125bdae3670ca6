//! Announces new and regressed bugs to a URL, until each has been accepted.
//!
//! The URL is often a secret, so no message shows it.

use super::{SendError, Url, outcome};
use crate::Error;
use crate::broadcaster::PAUSE_PER_LOOK;
use rootward_service::{Announcer, Bug, Delivery, News, Service};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(15);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub fn start(service: Arc<Service>, url: Url) -> Result<(), Error> {
    let announcer = Announcer::new(service)?;
    thread::Builder::new().spawn(move || run(announcer, &url))?;
    Ok(())
}

fn run(mut announcer: Announcer, url: &Url) {
    let agent = url.agent(PATIENCE);
    let mut pause = SHORTEST_PAUSE;
    let mut refused = HashMap::new();
    loop {
        thread::sleep(pause);
        refused.retain(|_, then: &mut Instant| then.elapsed() < LONGEST_PAUSE);
        let started = Instant::now();
        let (mut has_sent, mut has_failed) = (false, false);
        let announced = announcer.announce(|news, bug| {
            if refused.contains_key(&bug.id) {
                return Delivery::PutOff;
            }
            let request = agent.post(&url.0).content_type("application/json");
            has_sent = true;
            match outcome(request.send(message(news, bug).to_string())) {
                Ok(_) => Delivery::Taken,
                Err(SendError::Unfit(why)) => {
                    tracing::warn!(
                        "the webhook refused {}, and will be tried again: {why}",
                        bug.id
                    );
                    refused.insert(bug.id, Instant::now());
                    Delivery::PutOff
                }
                Err(why) => {
                    tracing::warn!(
                        "the webhook has not taken {}, and will be tried again: {why}",
                        bug.id
                    );
                    has_failed = true;
                    Delivery::Failed
                }
            }
        });
        if let Err(error) = &announced {
            tracing::warn!("cannot look for bugs to announce: {error}");
        }
        pause = match (has_failed || announced.is_err(), has_sent) {
            (true, _) => pause * 2,
            (false, true) => SHORTEST_PAUSE,
            (false, false) => started.elapsed() * PAUSE_PER_LOOK,
        }
        .clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
    }
}

/// Holds neither input nor source, as it may well go to a third party.
fn message(news: News, bug: &Bug) -> Value {
    let (finding, target) = (&bug.example.finding, &bug.example.crash.target);
    let (title, place) = (bug.example.title(), &finding.cause.place);
    let text = format!(
        "{} bug {} in {target}: {title} ({place})",
        news.word(),
        bug.id
    );
    // Chat services read `text`, and in it these three as markup.
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    json!({
        "schema": 1,
        "event": news.word(),
        "target": target,
        "text": text,
        "bug": {
            "id": bug.id,
            "kind": finding.kind,
            "title": title,
            "severity": bug.severity.level,
            "cause": {
                "file": place.file,
                "line": place.line,
                "function": place.function,
                "method": finding.cause.method,
                "confidence": finding.cause.confidence,
            },
            "crash_count": bug.crash_count,
        },
    })
}
