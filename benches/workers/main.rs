//! How many results a second one server can take from workers, through a real NATS.
//!
//! `cargo bench --bench workers [-- CRASHES]`. The workers are real, but for their analyses:
//! they answer at once, each time with another copy of a real finding.

#[path = "../../tests/cli/server/workers/nats.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod nats;
#[path = "../server/seed.rs"]
#[expect(dead_code, reason = "the server's benchmark uses the rest")]
mod seed;
#[path = "../server/server.rs"]
#[expect(dead_code, reason = "the server's benchmark uses the rest")]
mod server;

use rootward_finding::Outcome;
use rootward_relay::{Worker, WorkerOptions};
use rootward_service::remote::{Answer, Digest, Order, Sample};
use rootward_store::Store;
use seed::Seed;
use server::Server;
use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

const CRASHES: u64 = 50_000;
const WORKERS: usize = 8;
const JOBS: NonZeroUsize = NonZeroUsize::new(32).unwrap();

/// The outcome of each real crash, by the two bytes that decide it.
type Outcomes = HashMap<Vec<u8>, Outcome>;

fn main() {
    let count = (std::env::args().find_map(|word| word.parse().ok())).unwrap_or(CRASHES);
    // Not in /tmp, which may be memory, where a flush costs nothing.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    eprintln!("queueing {count} crashes");
    let seed = Seed::new(folder.path(), seed::BUGS);
    let outcomes = Arc::new(queue(&seed, count));
    let seeded = seed.results.len() as u64;

    let nats = nats::Nats::start("");
    let server = Server::start(&seed.store, &["--jobs", "0", "--nats", &nats.address]);
    let first_job = Arc::new(OnceLock::new());
    let caches = tempfile::tempdir().unwrap();
    let start_worker = |number| {
        let mut options = WorkerOptions::new(format!("w{number}"), caches.path().to_owned());
        options.jobs = JOBS;
        let (outcomes, first_job) = (Arc::clone(&outcomes), Arc::clone(&first_job));
        let hand = move || {
            let (outcomes, first_job) = (Arc::clone(&outcomes), Arc::clone(&first_job));
            move |order: &Order| {
                first_job.get_or_init(Instant::now);
                answer(order, &outcomes)
            }
        };
        Worker::start(&nats.address.parse().unwrap(), options, hand).unwrap()
    };
    let _workers: Vec<_> = (0..WORKERS).map(start_worker).collect();
    while server.target()["queue"]["queued"] != 0 {
        thread::sleep(Duration::from_millis(100));
    }
    let seconds = first_job.get().unwrap().elapsed().as_secs_f64();
    let (cpu, memory) = (server.cpu_time(), server.peak_megabytes());
    drop(server);

    let stored = Server::start(&seed.store, &["--jobs", "0"]).target();
    assert_eq!(stored["crash_count"], seeded + count);
    assert_eq!(stored["bug_counts"]["open"], seed::BUGS);
    println!("{count} crashes, {WORKERS} workers of {JOBS} jobs");
    println!("  results        {:.0} a second", count as f64 / seconds);
    println!("  server's CPU   {:.0?} a result", cpu / count as u32);
    println!("  peak memory    {memory} MB");
    println!("  after SIGKILL  all are in their bugs");
}

fn queue(seed: &Seed, count: u64) -> Outcomes {
    let (store, target) = (Store::open(&seed.store).unwrap(), seed::target());
    for numbers in Vec::from_iter(0..count).chunks(1000) {
        let prepare = |&number: &u64| {
            let input = seed::input(number, seed::BUGS, "queued");
            (store.prepare_crash(&target, number.to_string().into(), &input)).unwrap()
        };
        let crashes: Vec<_> = numbers.iter().map(prepare).collect();
        store.enqueue(&Vec::from_iter(&crashes)).unwrap();
    }
    assert!(
        Command::new("sync")
            .arg("-f")
            .arg(&seed.store)
            .status()
            .unwrap()
            .success()
    );
    let real = seed.results.iter().map(|(crash, _)| {
        let report = store.report(crash.standing.report().unwrap()).unwrap();
        (
            store.read_file(crash.input).unwrap()[..2].to_vec(),
            report.outcome,
        )
    });
    real.collect()
}

fn answer(order: &Order, outcomes: &Outcomes) -> Answer {
    let Sample::Bytes(input) = &order.input else {
        panic!("the inputs are small")
    };
    if order.only_look {
        return Answer::Looked(Digest::of(&input[1..2]));
    }
    let mut outcome = outcomes[&input[..2]].clone();
    // The store would keep equal reports as one file.
    if let Outcome::Crashed(finding) = &mut outcome {
        finding.ending.output = Digest::of(input).to_string();
    }
    Answer::Examined(outcome)
}
