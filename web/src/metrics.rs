//! Counts, in Prometheus's text format.

use parking_lot::Mutex;
use rootward_service::{Error, Queue, State};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use warp::http::StatusCode;

#[derive(Default)]
pub struct Metrics {
    responses: Mutex<BTreeMap<u16, u64>>,
    new_uploads: AtomicU64,
    repeated_uploads: AtomicU64,
    triaged: AtomicU64,
}

impl Metrics {
    pub fn count_response(&self, status: StatusCode) {
        *self.responses.lock().entry(status.as_u16()).or_default() += 1;
    }

    pub fn count_upload(&self, is_new: bool) {
        match is_new {
            true => self.new_uploads.fetch_add(1, Relaxed),
            false => self.repeated_uploads.fetch_add(1, Relaxed),
        };
    }

    pub fn count_triaged(&self) {
        self.triaged.fetch_add(1, Relaxed);
    }

    pub fn render(&self, queue: &Queue) -> Result<String, Error> {
        let mut page = Page::default();
        for (code, count) in &*self.responses.lock() {
            page.add(RESPONSES, &format!("code=\"{code}\""), *count);
        }
        for (is_new, count) in [(true, &self.new_uploads), (false, &self.repeated_uploads)] {
            page.add(UPLOADS, &format!("new=\"{is_new}\""), count.load(Relaxed));
        }
        page.add(TRIAGED, "", self.triaged.load(Relaxed));
        if let Some(free) = queue.free_bytes() {
            page.add(FREE, "", free);
        }
        for name in queue.service().target_names()? {
            // A target's name holds nothing that a label must escape.
            let target = format!("target=\"{name}\"");
            let (tally, backlog) = (queue.service().tally(&name)?, queue.backlog(&name)?);
            for state in State::ALL {
                let labels = format!("{target},state=\"{}\"", state.word());
                page.add(BUGS, &labels, tally.bugs_in(state));
            }
            page.add(CRASHES, &target, tally.crashes());
            page.add(UNREPRODUCED, &target, tally.unreproduced);
            page.add(QUEUED, &target, backlog.queued);
            page.add(RUNNING, &target, backlog.running);
            page.add(HELD_UP, &target, backlog.problem.is_some().into());
        }
        if let Some(remote_workers) = queue.remote_workers() {
            page.add(NATS_CONNECTED, "", remote_workers.is_connected.into());
            page.add(WORKERS, "", remote_workers.workers.len() as u64);
            page.add(WORKERS_LOST, "", remote_workers.lost_count);
            for worker in remote_workers.workers {
                // Nor do a worker's name and id.
                let labels = format!("worker=\"{}\",id=\"{}\"", worker.name, worker.id);
                page.add(WORKER_JOBS, &labels, worker.jobs);
                page.add(WORKER_RUNNING, &labels, worker.running);
                page.add(WORKER_RESULTS, &labels, worker.results);
            }
        }
        Ok(page.0.into_values().collect())
    }
}

/// A name and its help. The names of counters end in `_total`.
type Family = (&'static str, &'static str);

const RESPONSES: Family = ("http_responses_total", "Answers, by status code.");
const UPLOADS: Family = ("uploads_total", "Inputs accepted over HTTP.");
const TRIAGED: Family = ("triaged_total", "Inputs that the workers have triaged.");
const FREE: Family = ("disk_free_bytes", "Free space on the store's disk.");
const BUGS: Family = ("bugs", "Bugs, by state.");
const CRASHES: Family = ("crashes", "Crashes that are in a bug.");
const UNREPRODUCED: Family = (
    "unreproduced",
    "Inputs that did not crash, or were set aside.",
);
const QUEUED: Family = ("queued", "Inputs that wait or are being examined.");
const RUNNING: Family = ("running", "Inputs that are being examined.");
const HELD_UP: Family = ("queue_held_up", "1 while the queue cannot be worked.");
const NATS_CONNECTED: Family = ("nats_connected", "1 while NATS can be reached.");
const WORKERS: Family = ("workers", "Workers on NATS.");
const WORKERS_LOST: Family = ("workers_lost_total", "Workers that died or were cut off.");
const WORKER_JOBS: Family = ("worker_jobs", "Inputs that a worker can examine at once.");
const WORKER_RUNNING: Family = ("worker_running", "Inputs that a worker is examining.");
const WORKER_RESULTS: Family = ("worker_results_total", "Results that a worker has sent.");

/// The format wants the samples of one family together.
#[derive(Default)]
struct Page(BTreeMap<&'static str, String>);

impl Page {
    fn add(&mut self, (name, help): Family, labels: &str, value: u64) {
        let text = self.0.entry(name).or_insert_with(|| {
            let is_counter = name.ends_with("_total");
            let kind = if is_counter { "counter" } else { "gauge" };
            format!("# HELP rootward_{name} {help}\n# TYPE rootward_{name} {kind}\n")
        });
        let _ = match labels {
            "" => writeln!(text, "rootward_{name} {value}"),
            _ => writeln!(text, "rootward_{name}{{{labels}}} {value}"),
        };
    }
}
