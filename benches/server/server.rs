//! The server under test, as a process of its own.

use serde_json::Value;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use ureq::Agent;

pub fn agent() -> Agent {
    Agent::config_builder().proxy(None).build().into()
}

/// Gets SIGKILL when dropped.
pub struct Server {
    child: Child,
    url: String,
    agent: Agent,
    pub start_time: Duration,
}

impl Server {
    pub fn start(store: &Path, options: &[&str]) -> Self {
        let started = Instant::now();
        let mut command = Command::new(env!("CARGO_BIN_EXE_rootward"));
        command.args("serve --listen 127.0.0.1:0 --max-queue 10000000 --store".split(' '));
        command
            .arg(store)
            .args(options)
            .env_remove("ROOTWARD_WEBHOOK");
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        let mut stdout = BufReader::new(child.stdout.as_mut().unwrap());
        stdout.read_line(&mut line).unwrap();
        Self {
            child,
            url: line.split_whitespace().last().unwrap().to_owned(),
            agent: agent(),
            start_time: started.elapsed(),
        }
    }

    pub fn get(&self, path: &str) -> Vec<u8> {
        self.page(&format!("/api/v1/{path}"))
    }

    pub fn page(&self, path: &str) -> Vec<u8> {
        let answer = self.agent.get(format!("{}{path}", self.url)).call();
        answer.unwrap().body_mut().read_to_vec().unwrap()
    }

    pub fn target(&self) -> Value {
        serde_json::from_slice(&self.get("targets/app")).unwrap()
    }

    pub fn upload(&self, agent: &Agent, input: &[u8]) {
        let answer = agent
            .post(format!("{}/api/v1/targets/app/crashes", self.url))
            .send(input);
        answer.unwrap().body_mut().read_to_vec().unwrap();
    }

    /// Fills whatever caches the server has.
    pub fn read_every_crash(&self) {
        let mut next = Some(String::new());
        while let Some(after) = next {
            let page = self.get(&format!("targets/app/crashes?limit=1000&after={after}"));
            let page: Value = serde_json::from_slice(&page).unwrap();
            next = page["next"].as_str().map(str::to_owned);
        }
    }

    pub fn cpu_time(&self) -> Duration {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap();
        let nanoseconds = threads.flatten().filter_map(|thread| {
            let times = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            times.split(' ').next()?.parse::<u64>().ok()
        });
        Duration::from_nanos(nanoseconds.sum())
    }

    pub fn peak_megabytes(&self) -> u64 {
        peak_megabytes(&Path::new("/proc").join(self.child.id().to_string()))
    }

    pub fn workers_megabytes(&self) -> u64 {
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|it| it.path());
        let ours = processes.filter(|it| status(it, "PPid:") == Some(self.child.id().into()));
        ours.map(|process| peak_megabytes(&process)).sum()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn peak_megabytes(process: &Path) -> u64 {
    status(process, "VmHWM:").unwrap_or(0) * 1024 / 1_000_000
}

fn status(process: &Path, field: &str) -> Option<u64> {
    let text = fs::read_to_string(process.join("status")).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(field))?;
    value.split_whitespace().next()?.parse().ok()
}
