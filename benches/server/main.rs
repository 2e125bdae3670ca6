//! How fast a server takes uploads and lists bugs, and in how much memory, as its store grows.
//!
//! `cargo bench --bench server [-- CRASHES...]`. `docs/benchmarks.md` says what the figures mean.
//! `cargo bench --bench server -- pages [CRASHES [BUGS]]` times the browser's pages instead.

mod pages;
mod seed;
mod server;

use seed::Seed;
use server::Server;
use std::path::Path;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

const SIZES: [u64; 2] = [10_000, 100_000];
const CLIENTS: usize = 32;
const UPLOAD_TIME: Duration = Duration::from_secs(8);
const LISTS: usize = 50;

const LEAST_UPLOADS_PER_SECOND: f64 = 1000.0;
const MOST_LIST_TIME: Duration = Duration::from_millis(50);
const MOST_MEGABYTES: u64 = 300;

/// Sorted.
struct Times(Vec<Duration>);

impl Times {
    fn new(mut times: Vec<Duration>) -> Self {
        times.sort();
        Self(times)
    }

    fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() - 1) * percent / 100]
    }
}

impl std::fmt::Display for Times {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [median, slow, worst] = [50, 95, 100].map(|percent| self.percentile(percent));
        write!(f, "median {median:.1?}, 95% {slow:.1?}, worst {worst:.1?}")
    }
}

fn main() -> ExitCode {
    let given = Vec::from_iter(std::env::args().filter_map(|word| word.parse().ok()));
    // Not in /tmp, which may be memory, where a flush costs nothing.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let is_met = if std::env::args().any(|word| word == "pages") {
        let crashes = given.first().copied().unwrap_or(pages::CRASHES);
        let bugs = given.get(1).map_or(pages::BUGS, |bugs| *bugs as u16);
        pages::measure(folder.path(), crashes, bugs)
    } else {
        measure_each(
            folder.path(),
            if given.is_empty() { &SIZES } else { &given },
        )
    };
    println!(
        "{}",
        if is_met {
            "every goal is met"
        } else {
            "a goal is missed"
        }
    );
    ExitCode::from(u8::from(!is_met))
}

fn measure_each(folder: &Path, sizes: &[u64]) -> bool {
    let mut seed = Seed::new(folder, seed::BUGS);
    let mut is_met = true;
    for &size in sizes {
        eprintln!("filling the store to {size} crashes");
        seed.fill_to(size);
        is_met &= measure(&seed, size);
    }
    is_met
}

fn measure(seed: &Seed, size: u64) -> bool {
    println!("{size} crashes in {} bugs", seed::BUGS);
    let idle = Server::start(&seed.store, &["--jobs", "0"]);
    let before = idle.target();
    assert_eq!(
        before["crash_count"].as_u64().map(|count| count >= size),
        Some(true)
    );
    let list = time_lists(&idle);
    println!("  start              {:.1?}", idle.start_time);
    println!("  bug list           {list}");
    idle.read_every_crash();
    let idle_memory = idle.peak_megabytes();
    drop(idle);

    let busy = Server::start(&seed.store, &[]);
    let (uploads, rate) = time_uploads(&busy, size);
    println!("  uploads            {rate:.0} a second from {CLIENTS} clients; {uploads}");
    println!("  bug list, triaging {}", time_lists(&busy));
    println!("  server's CPU       {:.1?}", busy.cpu_time());
    let memory = idle_memory.max(busy.peak_megabytes());
    println!(
        "  peak memory        {memory} MB, and {} MB in workers",
        busy.workers_megabytes()
    );
    drop(busy);

    let after = Server::start(&seed.store, &["--jobs", "0"]).target();
    let inputs = |target: &serde_json::Value| -> u64 {
        let counts = ["crash_count", "unreproduced_count", "pending_count"];
        counts.iter().filter_map(|name| target[name].as_u64()).sum()
    };
    assert_eq!(inputs(&after) - inputs(&before), uploads.0.len() as u64);
    println!(
        "  after SIGKILL      all {} uploads are stored",
        uploads.0.len()
    );
    rate >= LEAST_UPLOADS_PER_SECOND
        && list.percentile(95) <= MOST_LIST_TIME
        && memory < MOST_MEGABYTES
}

fn time_lists(server: &Server) -> Times {
    let time = |_| {
        let started = Instant::now();
        let body = server.get("targets/app/bugs");
        let took = started.elapsed();
        let list: serde_json::Value = serde_json::from_slice(&body).unwrap();
        assert_eq!(
            list["bugs"].as_array().map(Vec::len),
            Some(seed::BUGS.into())
        );
        took
    };
    Times::new((0..LISTS).map(time).collect())
}

/// Every input is new and crashes, and the workers triage them meanwhile.
fn time_uploads(server: &Server, size: u64) -> (Times, f64) {
    let started = Instant::now();
    let client = |number: usize| {
        let (agent, mut times) = (server::agent(), Vec::new());
        while started.elapsed() < UPLOAD_TIME {
            let input = seed::input(times.len() as u64, seed::BUGS, &format!("{size} {number}"));
            let sent = Instant::now();
            server.upload(&agent, &input);
            times.push(sent.elapsed());
        }
        times
    };
    let times: Vec<_> = thread::scope(|scope| {
        let clients = Vec::from_iter((0..CLIENTS).map(|n| scope.spawn(move || client(n))));
        clients
            .into_iter()
            .flat_map(|it| it.join().unwrap())
            .collect()
    });
    let rate = times.len() as f64 / started.elapsed().as_secs_f64();
    (Times::new(times), rate)
}
