//! The process that works on the store, a step at a time, and says what was acknowledged.

use crate::common::{PROGRAM, target, try_triage};
use fastrand::Rng;
use rootward_store::{BackupFile, Error, Store};
use std::io::{self, BufRead, BufReader, BufWriter, Lines, Write};
use std::path::Path;
use std::process::{self, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

const FOLDER_VARIABLE: &str = "FAULT_CHILD_FOLDER";
const WORK_VARIABLE: &str = "FAULT_CHILD_WORK";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Opening,
    Writing,
    Compacting,
    BackingUp,
}

impl Work {
    pub const ALL: [Self; 4] = [
        Self::Opening,
        Self::Writing,
        Self::Compacting,
        Self::BackingUp,
    ];
}

/// Each step stores a crash with this input.
pub fn input(step: u64) -> Vec<u8> {
    format!("the input of step {step}").into_bytes()
}

/// It also stores this note. Every third is large enough for sled to give it a file of its own.
pub fn note(step: u64) -> String {
    format!("note {step} ").repeat(if step % 3 == 2 { 20_000 } else { 20 })
}

/// Takes as many steps as each line of standard input says.
pub fn work_if_asked() {
    let Some(folder) = env::var_os(FOLDER_VARIABLE) else {
        return;
    };
    let work = Work::ALL[env::var(WORK_VARIABLE).unwrap().parse::<usize>().unwrap()];
    let (mut held, mut steps) = (None, 0..);
    for line in io::stdin().lines() {
        for step in steps.by_ref().take(line.unwrap().parse().unwrap()) {
            if let Err(error) = take_step(folder.as_ref(), work, step, &mut held) {
                say(&format!("failed {error}"));
            }
        }
        say("idle");
    }
    drop(held);
    process::exit(0);
}

fn take_step(folder: &Path, work: Work, step: u64, held: &mut Option<Store>) -> Result<(), Error> {
    let (path, app) = (folder.join("store"), target("app"));
    let store = match held {
        Some(store) => store,
        None => held.insert(Store::create(&path)?),
    };
    let mut written = (store.put_file(PROGRAM)).and_then(|_| store.put_target(&app));
    written = written.and_then(|()| {
        try_triage(store, &app, &input(step), Some(step as u32 % 3))?;
        (store.collection(&app.name, "notes")).put(&step.to_string(), &note(step))?;
        say(&format!("stored {step}"));
        // Something for compaction to remove.
        store.put_file(format!("litter {step}").as_bytes())?;
        store.cache(&app.name, "sums").put("sum", &step)
    });
    // The rest goes ahead after a failure, so that it too meets a full disk.
    match work {
        Work::Writing => {}
        Work::Opening => {
            *held = None;
            (0..2).try_for_each(|_| Store::open(&path).map(drop))?;
        }
        Work::Compacting => {
            *held = None;
            Store::compact(&path)?;
        }
        Work::BackingUp => {
            let draft = BackupFile::create(&folder.join("backups/store.tar"))?;
            let done = store.back_up(BufWriter::new(draft.file()))?;
            draft.finish(&done)?;
        }
    }
    written
}

/// Not `println`, which the test harness would capture.
fn say(line: &str) {
    (io::stdout().write_all(format!("\n{line}\n").as_bytes())).unwrap();
}

pub struct Child {
    process: process::Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// The steps whose crash and note were acknowledged.
    pub promised: Vec<u64>,
}

impl Child {
    pub fn start(folder: &Path, work: Work) -> Self {
        // Past the limit on a file's size, a write is to fail and not to kill.
        let mut process = Command::new("env")
            .arg("--ignore-signal=XFSZ")
            .arg(env::current_exe().unwrap())
            .args(["--exact", crate::TEST])
            .env(FOLDER_VARIABLE, folder)
            .env(WORK_VARIABLE, (work as usize).to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            lines: BufReader::new(process.stdout.take().unwrap()).lines(),
            process,
            promised: Vec::new(),
        }
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    /// Returns how many of them failed.
    pub fn take_steps(&mut self, count: u64) -> u64 {
        self.order(count);
        self.listen().expect("the child died by itself")
    }

    pub fn kill_at_work(&mut self, rng: &mut Rng) {
        self.order(1000);
        // A step takes from a millisecond to a hundred.
        let most = 1 << rng.u32(10..18);
        thread::sleep(Duration::from_micros(rng.u64(..most)));
        self.kill();
    }

    pub fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        self.listen();
    }

    pub fn close(&mut self) {
        assert!(self.process.wait().unwrap().success());
    }

    fn order(&mut self, steps: u64) {
        let stdin = self.process.stdin.as_mut().unwrap();
        stdin.write_all(format!("{steps}\n").as_bytes()).unwrap();
    }

    /// Counts failures until the child is idle. Returns `None` if it has ended.
    fn listen(&mut self) -> Option<u64> {
        let mut failures = 0;
        loop {
            let line = self.lines.next()?.unwrap();
            match line.split_once(' ') {
                Some(("stored", step)) => self.promised.push(step.parse().unwrap()),
                Some(("failed", _)) => failures += 1,
                _ if line == "idle" => return Some(failures),
                _ => {}
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
