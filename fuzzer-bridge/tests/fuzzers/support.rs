use rootward_fuzzer_bridge::{Counters, Crash, Entry, Fuzzers, Instance, Plan, StartError};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, thread};
use tempfile::TempDir;

/// So that AFL++ starts on any machine.
pub const LENIENT: [(&str, &str); 3] = [
    ("AFL_SKIP_CPUFREQ", "1"),
    ("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1"),
    ("AFL_NO_AFFINITY", "1"),
];
pub const SEEDS: [&str; 4] = ["a000", "b000", "c000", "d000"];

pub static AFL_TARGET: LazyLock<PathBuf> =
    LazyLock::new(|| compile("afl-clang-fast", "target.c", &["-fsanitize=fuzzer"]));
pub static LIBFUZZER_TARGET: LazyLock<PathBuf> =
    LazyLock::new(|| compile("clang", "target.c", &["-fsanitize=fuzzer"]));

pub fn compile(compiler: &str, source: &str, flags: &[&str]) -> PathBuf {
    let output =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("bridge-{compiler}-{source}.out"));
    let status = Command::new(compiler)
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fuzzers"))
        .args([source, "-O0", "-Wall", "-Wextra", "-Werror", "-o"])
        .arg(&output)
        .args(flags)
        .env("AFL_QUIET", "1")
        .status();
    assert!(status.expect("scripts/set-up installs it").success());
    output
}

/// A folder with seeds, and a plan to fuzz `program` there. AFL++ would split a path like this one.
pub fn plan(program: &Path, options: &[&str]) -> (TempDir, Plan) {
    let root = tempfile::tempdir().unwrap();
    let (seeds, output) = (root.path().join("seeds"), root.path().join("out 10:30,é"));
    fs::create_dir(&seeds).unwrap();
    for seed in SEEDS {
        fs::write(seeds.join(seed), seed).unwrap();
    }
    let mut plan = Plan::new(&seeds, &output, program, &[]);
    plan.options = options.iter().map(Into::into).collect();
    plan.env = LENIENT
        .map(|(key, value)| (key.into(), value.into()))
        .into();
    (root, plan)
}

pub fn with_crashes(plan: &mut Plan) {
    plan.env.push(("CRASH".into(), "1".into()));
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

/// The error, whether it comes at the start or from the fuzzer.
pub fn failure(plan: &Plan) -> StartError {
    match Fuzzers::start(plan) {
        Ok(mut fuzzers) => wait_for("a failure", || fuzzers.poll().err()),
        Err(error) => error,
    }
}

/// An instance, with all that it has told.
pub struct Followed {
    pub instance: Instance,
    pub entries: Vec<Entry>,
    pub crashes: Vec<Crash>,
    pub runs: usize,
}

impl Followed {
    pub fn new(instance: Instance) -> Self {
        Self {
            instance,
            entries: Vec::new(),
            crashes: Vec::new(),
            runs: 0,
        }
    }

    /// Starts the plan, and waits until it has told its seeds.
    pub fn start(plan: &Plan) -> (Fuzzers, Self) {
        let mut fuzzers = Fuzzers::start(plan).unwrap();
        let mut followed = Self::new(fuzzers.instances().remove(0));
        followed.until("the seeds", |followed| {
            assert!(fuzzers.poll().unwrap());
            followed.entries.len() >= SEEDS.len()
        });
        (fuzzers, followed)
    }

    /// Looks, and keeps up the heartbeat, until the condition holds.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut holds: impl FnMut(&Self) -> bool) {
        wait_for(what, || {
            let news = self.instance.look();
            if news.is_new_run {
                (self.entries, self.crashes) = Default::default();
                self.runs += 1;
            }
            self.entries.extend(news.entries);
            self.crashes.extend(news.crashes);
            self.instance.heartbeat().unwrap();
            holds(self).then_some(())
        });
    }

    pub fn counters(&self) -> Counters {
        self.instance.report().unwrap().counters
    }

    pub fn is_alive(&self) -> bool {
        self.instance.report().is_some_and(|report| report.is_alive)
    }

    /// Wants these entries and no others, and waits until the fuzzer obeys.
    pub fn want_only(&mut self, ids: &[u32]) -> u64 {
        let chances: HashMap<_, _> = ids.iter().map(|&id| (id, 1.0)).collect();
        let generation = self.instance.publish(&chances, 0.0).unwrap();
        self.until("obedience", |f| f.counters().generation == generation);
        generation
    }

    /// Waits for so many more turns, and gives each entry's share of them.
    pub fn next_turns(&mut self, count: u64) -> Vec<u64> {
        let turns = |f: &Self| Vec::from_iter(f.instance.efforts().iter().map(|e| e.turns));
        let before = turns(self);
        let since = |f: &Self| {
            let mut turns = turns(f);
            for (now, before) in turns.iter_mut().zip(&before) {
                *now -= before;
            }
            turns
        };
        self.until("turns", |f| since(f).iter().sum::<u64>() >= count);
        since(self)
    }

    /// Makes it look as if Rootward had been dead for a minute, and waits until the fuzzer notices.
    pub fn stall(&self) {
        let weights = fs::File::open(self.instance.folder().join(".rootward/weights")).unwrap();
        let long_ago = std::time::SystemTime::now() - Duration::from_secs(60);
        weights.set_modified(long_ago).unwrap();
        wait_for("freedom", || {
            (self.counters().generation == 0).then_some(())
        });
    }
}
