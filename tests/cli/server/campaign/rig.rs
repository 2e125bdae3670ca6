//! A folder with `maze.c` built for fuzzing, and ways to watch what the fuzzer does.

use crate::server::harness::{Client, Running, eventually, text};
use crate::workdir::{Ran, Workdir, wait};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rootward_fuzzer_bridge::{Counters, Instance};
use rootward_service::Service;
use serde_json::{Value, json};
use std::fs::{self, File};
use std::io::Read;
use std::process::Command;

/// For machines that are not set up for fuzzing, and on which other tests run.
pub const QUIET: [(&str, &str); 4] = [
    ("AFL_SKIP_CPUFREQ", "1"),
    ("AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "1"),
    ("AFL_NO_AFFINITY", "1"),
    ("AFL_NO_UI", "1"),
];
/// A busy machine must not turn seeds into hangs, and this schedule has short turns.
const AFL_OPTIONS: &str = "--afl-arg -t --afl-arg 5000 --afl-arg -p --afl-arg explore";
pub const LIGHT_SEEDS: u8 = 24;

/// Has `app`, a plain build with both bugs; `maze`, AFL++'s, whose bugs wait to be armed; and `seeds`.
pub fn workdir() -> Workdir {
    let work = Workdir::empty();
    work.write("maze.c", include_str!("maze.c"));
    work.shell(
        r#"cc -g -O0 -DPLAIN -o app maze.c &&
           afl-clang-fast -g -O0 -fsanitize=fuzzer -DFOLDER="\"$PWD\"" -o maze maze.c"#,
    )
    .ok();
    write_inputs(&work, "seeds", (0..LIGHT_SEEDS).map(|first| [first, 0]));
    work
}

pub fn write_inputs(work: &Workdir, folder: &str, inputs: impl Iterator<Item = [u8; 2]>) {
    fs::create_dir_all(work.path(folder)).unwrap();
    for input @ [first, second] in inputs {
        fs::write(work.path(format!("{folder}/{first:03}-{second}")), input).unwrap();
    }
}

/// Stores a model whose best set calls nothing a crash, and whose next set calls everything one.
pub fn store_contrary_model(work: &Workdir) {
    work.run("target add app -- ./app").ok();
    write_inputs(work, "crashes", (0..12).map(|path| [0xff, path]));
    work.run("train app --crashes crashes --clean seeds").ok();
    let service = Service::open(&work.path(".rootward")).unwrap();
    let records = service.collection(&"app".parse().unwrap(), "models");
    let (key, mut model) = records.list::<Value>("").unwrap().pop().unwrap();
    let biased = |biases: [i32; 2]| {
        let mut set = model["sets"][0].clone();
        *set.pointer_mut("/classifier/network/output/biases")
            .unwrap() = json!(biases);
        set
    };
    model["sets"] = json!([biased([100, -100]), biased([-100, 100])]);
    records.put(&key, &model).unwrap();
}

/// `rootward fuzz app` with these further words.
pub fn fuzz(work: &Workdir, words: &str) -> Command {
    let mut command = work.command(&format!("fuzz app -i seeds -o out {words}"));
    command.envs(QUIET);
    command
}

/// A `fuzz` under way, whose standard error is in the folder's `fuzz.log`.
pub struct Fuzzing(Running);

impl Fuzzing {
    pub fn start(work: &Workdir, words: &str) -> Self {
        let log = File::create(work.path("fuzz.log")).unwrap();
        Self(Running::start(fuzz(work, words).stderr(log)))
    }

    pub fn start_afl(work: &Workdir, options: &str) -> Self {
        Self::start(work, &format!("{options} {AFL_OPTIONS} --json -- ./maze"))
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.0.0.id().cast_signed())
    }

    /// Presses Ctrl-C, and returns the JSON that it ends with.
    pub fn interrupt(mut self) -> Value {
        kill(self.pid(), Signal::SIGINT).unwrap();
        let child = &mut self.0.0;
        let (mut stdout, mut pipe) = (String::new(), child.stdout.take().unwrap());
        pipe.read_to_string(&mut stdout).unwrap();
        assert_eq!(child.wait().unwrap().code(), Some(0));
        assert_eq!(stdout.lines().count(), 1, "{stdout}");
        serde_json::from_str(&stdout).unwrap()
    }
}

pub fn run_afl(work: &Workdir, options: &str) -> Ran {
    let mut command = fuzz(work, &format!("{options} {AFL_OPTIONS} -- ./maze"));
    wait(command.spawn().unwrap())
}

/// The API's path of the only campaign, once there is one.
pub fn campaign(server: &Client) -> String {
    eventually("a campaign", || {
        let listed = server.api("campaigns");
        let [only] = &listed["campaigns"].as_array().unwrap()[..] else {
            return None;
        };
        Some(format!("campaigns/{}", text(&only["id"])))
    })
}

#[track_caller]
pub fn wait_for(server: &Client, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let path = campaign(server);
    eventually(what, || Some(server.api(&path)).filter(&holds))
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap()
}

/// The fuzzer's own account, which owes nothing to Rootward's.
pub struct Witness(Instance);

impl Witness {
    pub fn of(work: &Workdir) -> Self {
        Self(Instance::new(&work.path("out/default")))
    }

    pub fn is_alive(&self) -> bool {
        self.0.report().is_some_and(|report| report.is_alive)
    }

    pub fn has_long_stages(&self) -> bool {
        self.0.has_long_stages()
    }

    pub fn counters(&self) -> Counters {
        eventually("a report", || self.0.report()).counters
    }

    /// Waits for it to run the target many more times, and says how many vetoes it obeyed meanwhile.
    pub fn vetoes_in_a_while(&self) -> u64 {
        let before = self.counters();
        let after = eventually("more executions", || {
            Some(self.counters()).filter(|now| now.executions > before.executions + 5000)
        });
        after.vetoed - before.vetoed
    }

    /// Each entry's weight out of 255, once the fuzzer obeys the latest weights.
    pub fn weights(&self) -> Vec<u8> {
        eventually("the fuzzer to take up the weights", || {
            let file = fs::read(self.0.folder().join(".rootward/weights")).ok()?;
            let is_obeyed = file[24..32] == self.counters().generation.to_le_bytes();
            is_obeyed.then(|| file[40..].to_vec())
        })
    }

    /// How many turns each light seed has had.
    pub fn turns(&self) -> Vec<u64> {
        let mut turns = Vec::from_iter(self.0.efforts().iter().map(|effort| effort.turns));
        turns.resize(LIGHT_SEEDS.into(), 0);
        turns
    }
}
