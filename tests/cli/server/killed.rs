//! SIGKILL at any moment loses nothing that was acknowledged, and repeats nothing.

use super::harness::{CRASHES, Client, Server, text, workdir};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

const KILLS: u64 = 20;
const CLIENTS: u64 = 3;
const MOST_UPLOADS: u64 = 3;

/// Chance that is the same in every run.
fn roll(what: impl Hash, below: u64) -> u64 {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    hasher.finish() % below
}

fn content(serial: (u64, u64, u64)) -> Vec<u8> {
    let start = ["n", "d0", "c"][roll(serial, 3) as usize];
    let noise = (0..roll(("size", serial), 20_000)).map(|at| (at * (serial.0 + 7)) as u8);
    format!("{start}{serial:?}").bytes().chain(noise).collect()
}

/// Uploads until the server is gone, and reports each acknowledgement.
fn upload(client: &Client, round: u64, number: u64, acknowledge: &Sender<(String, Vec<u8>)>) {
    for content in (0..MOST_UPLOADS).map(|count| content((round, number, count))) {
        let Ok(answer) = client.try_send("POST", CRASHES, &[], &content) else {
            return;
        };
        acknowledge
            .send((text(&answer.json(202)["id"]), content))
            .unwrap();
    }
}

#[test]
fn twenty_kills_lose_nothing_and_triage_each_input_once() {
    let work = workdir();
    let mut acknowledged = BTreeMap::new();
    let mut triaged: Vec<String> = Vec::new();
    let mut cut_short = 0;
    for round in 0..KILLS {
        let server = Server::start(&work, "--jobs 2");
        let (client, events) = (server.client.clone(), server.events());
        let mut results = (events.filter(|(name, _)| name == "crash"))
            .map(|(_, data)| text(&data["crash"]["id"]));
        let (acknowledge, acknowledgements) = mpsc::channel();
        thread::scope(|scope| {
            for number in 0..CLIENTS {
                let (client, acknowledge) = (&client, acknowledge.clone());
                scope.spawn(move || upload(client, round, number, &acknowledge));
            }
            // Counting events, and not time, puts the kills amid the work on any machine.
            let count = 1 + roll(("count", round), 4) as usize;
            match round % 2 {
                0 => acknowledged.extend(acknowledgements.iter().take(count)),
                _ => triaged.extend(results.by_ref().take(count)),
            }
            thread::sleep(Duration::from_micros(roll(
                ("delay", round),
                2_000 << (round % 2 * 5),
            )));
            drop(server);
        });
        acknowledged.extend(acknowledgements.try_iter());
        triaged.extend(results);
        cut_short += u64::from(triaged.len() < acknowledged.len());
    }
    assert!(cut_short > 0, "no kill came amid the work");

    let server = Server::start(&work, "--jobs 2");
    let target = server.drain();
    let stored = server.all_crashes("targets/app/crashes", 50);
    let by_id: BTreeMap<String, &Value> = stored.iter().map(|it| (text(&it["id"]), it)).collect();
    for (id, content) in &acknowledged {
        assert!(server.input(id) == *content, "{id}");
    }
    // An input that was cut off before its answer is either whole and triaged, or absent.
    assert!(acknowledged.keys().all(|id| by_id.contains_key(id)));
    let mut crashing = 0;
    for (id, crash) in &by_id {
        let crashes = server.input(id)[0] != b'c';
        assert_eq!(
            crash["standing"],
            if crashes { "grouped" } else { "unreproduced" },
            "{crash}"
        );
        crashing += usize::from(crashes);
    }
    assert_eq!(by_id.len(), stored.len(), "a crash is listed twice");
    assert_eq!(
        BTreeSet::from_iter(&triaged).len(),
        triaged.len(),
        "a crash was triaged twice"
    );
    assert_eq!(target["crash_count"], crashing);
    assert_eq!(target["unreproduced_count"], stored.len() - crashing);
    assert_eq!(target["pending_count"], 0);
    assert_eq!(target["bug_counts"]["open"], 2);
}
