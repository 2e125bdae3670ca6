//! Keeps the gate in touch with Rootward, between executions.

use crate::gate::{Gate, Turn};
use crate::protocol::announcement::{self, Fields};
use crate::protocol::client::Client;
use crate::protocol::report::Counters;
use crate::{SIGUSR1, protocol};
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, io, process};

const PAUSE: Duration = Duration::from_millis(100);

pub struct Session {
    gate: Gate,
    has_begun: bool,
    link: Option<Link>,
    last_exchange: Instant,
}

impl Session {
    pub fn new(seed: u32) -> Self {
        Self {
            gate: Gate::new(seed.into(), catches_skip_signal()),
            has_begun: false,
            link: None,
            last_exchange: Instant::now(),
        }
    }

    pub fn offer(&mut self, path: &[u8]) -> bool {
        // Only now is the folder known, and the queue numbered for good.
        if !self.has_begun {
            self.has_begun = true;
            let entry = Path::new(OsStr::from_bytes(path));
            if let Some(executions) = saved_executions(entry) {
                self.gate.agree_with(executions);
            }
            self.link = Link::open(entry, self.gate.counters())
                .inspect_err(warn)
                .ok();
            self.exchange();
        }
        let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
        self.gate.offer(protocol::entry_number(name))
    }

    pub fn execution(&mut self) -> Turn {
        if self.last_exchange.elapsed() >= PAUSE {
            self.exchange();
        }
        self.gate.execution()
    }

    pub fn end(mut self) {
        self.exchange();
    }

    fn exchange(&mut self) {
        if let Some(link) = &self.link {
            self.gate.update(|known| link.client.weights(known));
            for (entry, effort) in self.gate.changed_efforts() {
                link.client.write_effort(entry, effort);
            }
            link.client.write_counters(self.gate.counters());
            let _ = link.announce();
        }
        self.last_exchange = Instant::now();
    }
}

struct Link {
    client: Client,
    /// Where to put it, and its content.
    announcement: Option<(PathBuf, Vec<u8>)>,
}

impl Link {
    fn open(entry: &Path, counters: &Counters) -> io::Result<Self> {
        let entry = path::absolute(entry)?;
        let instance = entry.ancestors().nth(2).ok_or(io::ErrorKind::NotFound)?;
        let client = Client::open(instance, counters)?;
        let fields = Fields {
            instance: fs::canonicalize(instance)?,
            cwd: env::current_dir()?,
            pid: process::id(),
            target: env::var(announcement::TARGET_VARIABLE).unwrap_or_default(),
            strategy: env::var(announcement::STRATEGY_VARIABLE).unwrap_or_default(),
            command: Vec::new(),
        };
        let name = format!("{:016x}.{}", client.run(), announcement::EXTENSION);
        let announcement_folder = env::var_os(announcement::BRIDGE_VARIABLE)
            .filter(|announcement_folder| !announcement_folder.is_empty());
        let link = Self {
            client,
            announcement: announcement_folder.map(|announcement_folder| {
                (Path::new(&announcement_folder).join(name), fields.encode())
            }),
        };
        let _ = link.announce().inspect_err(warn);
        Ok(link)
    }

    /// Again and again, because the server's folder may be made later, or made afresh.
    fn announce(&self) -> io::Result<()> {
        match &self.announcement {
            Some((path, content)) if !path.exists() => {
                protocol::replace(path, content, |_| Ok(())).map(drop)
            }
            _ => Ok(()),
        }
    }
}

/// From the `fuzzer_stats` of the instance that has this entry.
fn saved_executions(entry: &Path) -> Option<u64> {
    let stats = fs::read(entry.ancestors().nth(2)?.join("fuzzer_stats")).ok()?;
    let stats = String::from_utf8_lossy(&stats);
    let line = stats.lines().find(|line| line.starts_with("execs_done "))?;
    line.split_once(':')?.1.trim().parse().ok()
}

fn warn(reason: &io::Error) {
    let _ = writeln!(
        io::stderr(),
        "[!] Rootward's hook cannot write to the output folder or to ${}, so fuzzing is unguided: {reason}",
        announcement::BRIDGE_VARIABLE
    );
}

/// Where nothing catches the signal, it would kill the fuzzer.
fn catches_skip_signal() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & 1 << (SIGUSR1 - 1) != 0)
}
