//! What the hook costs AFL++, in executions a second.
//!
//! `cargo bench --bench hook -- [--seconds N] [SEEDS TARGET [ARG...]]`. `docs/benchmarks.md` says what
//! the figures mean. Without a target it builds one that does next to nothing: the worst case.

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use rootward_fuzzer_bridge::{Fuzzers, Plan};
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const SECONDS: u64 = 120;
const RUN_TIME: Duration = Duration::from_secs(1);
const MOST_COST: f64 = 0.03;

/// The chance that every entry is given. Plain AFL++ runs twice, which shows the noise.
const ARMS: [(&str, Option<f64>); 4] = [
    ("plain afl-fuzz", None),
    ("plain afl-fuzz again", None),
    ("hook, accepting all", Some(1.0)),
    ("hook, refusing all", Some(0.0)),
];
const GOAL_ARM: usize = 2;

fn main() -> ExitCode {
    let mut words: Vec<_> = env::args_os().skip(1).filter(|w| w != "--bench").collect();
    let mut seconds = SECONDS;
    if words.first().is_some_and(|word| word == "--seconds") {
        let value = words.drain(..2).nth(1).unwrap();
        seconds = value
            .to_string_lossy()
            .parse()
            .expect("a number of seconds");
    }
    let scratch = tempfile::tempdir().unwrap();
    let mut plan = plan(&words, scratch.path());
    keep_to_one_core();

    let mut speeds = ARMS.map(|_| Vec::new());
    let started = Instant::now();
    for round in (0..).take_while(|_| started.elapsed().as_secs() < seconds) {
        // Loading any mutator shifts AFL++'s random numbers, so one seed would favour one side.
        plan.options = vec!["-s".into(), (round + 1).to_string().into()];
        for arm in (0..ARMS.len()).map(|place| (place + round) % ARMS.len()) {
            speeds[arm].push(speed(&mut plan, ARMS[arm].1));
        }
    }

    println!("{:?}, {} rounds", plan.program, speeds[0].len());
    println!("{:22}{:>14}{:>8}   middle half", "", "executions/s", "cost");
    let mut is_met = true;
    for (arm, (name, _)) in ARMS.iter().enumerate() {
        let pairs = speeds[arm].iter().zip(&speeds[0]);
        let costs = quartiles(pairs.map(|(speed, plain)| 1.0 - speed / plain).collect());
        let [low, cost, high] = costs.map(|cost| cost * 100.0);
        let [_, speed, _] = quartiles(speeds[arm].clone());
        println!("{name:22}{speed:14.0}{cost:7.1}%   {low:.1}% to {high:.1}%");
        is_met &= arm != GOAL_ARM || costs[1] < MOST_COST;
    }
    println!("the goal is {}", if is_met { "met" } else { "missed" });
    ExitCode::from(u8::from(!is_met))
}

fn plan(words: &[OsString], scratch: &Path) -> Plan {
    let output = scratch.join("out");
    let mut plan = match words {
        [seeds, program, args @ ..] => Plan::new(seeds.as_ref(), &output, program.as_ref(), args),
        _ => Plan::new(&one_seed(scratch), &output, &tiny_target(scratch), &[]),
    };
    let lenient = [
        "AFL_NO_AFFINITY",
        "AFL_SKIP_CPUFREQ",
        "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES",
    ];
    plan.env = lenient.map(|name| (name.into(), "1".into())).into();
    plan
}

fn one_seed(scratch: &Path) -> PathBuf {
    let seeds = scratch.join("seeds");
    fs::create_dir(&seeds).unwrap();
    fs::write(seeds.join("seed"), "a000").unwrap();
    seeds
}

fn tiny_target(scratch: &Path) -> PathBuf {
    let program = scratch.join("tiny");
    let status = Command::new("afl-clang-fast")
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/fuzzer-bridge/tests/fuzzers/target.c"
        ))
        .args(["-fsanitize=fuzzer", "-o"])
        .arg(&program)
        .env("AFL_QUIET", "1")
        .status();
    assert!(status.expect("AFL++ is installed").success());
    program
}

/// A fuzzer and its target on two cores run at another speed than on one.
fn keep_to_one_core() {
    let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap();
    let last = (0..CpuSet::count()).rfind(|&cpu| allowed.is_set(cpu) == Ok(true));
    let mut one = CpuSet::new();
    one.set(last.unwrap()).unwrap();
    sched_setaffinity(Pid::from_raw(0), &one).unwrap();
}

/// One fresh run, timed from when AFL++ begins to fuzz, and counted by AFL++.
fn speed(plan: &mut Plan, chance: Option<f64>) -> f64 {
    plan.has_hook = chance.is_some();
    let mut fuzzers = Fuzzers::start(plan).unwrap();
    let mut instance = fuzzers.instances().remove(0);
    let stats = instance.folder().join("fuzzer_stats");
    let written = || fs::metadata(&stats).and_then(|file| file.modified()).ok();
    let (mut began, mut is_published) = (None, chance.is_none());
    while began.is_none() || !is_published {
        assert!(fuzzers.poll().unwrap());
        thread::sleep(Duration::from_millis(10));
        began = began.or_else(|| executions(&stats).zip(written()));
        if let Some(chance) = chance.filter(|_| instance.look().is_new_run) {
            is_published = instance.publish(&HashMap::new(), chance).unwrap() > 0;
        }
    }
    thread::sleep(RUN_TIME);
    fuzzers.stop();
    let counters = instance.report().map(|report| report.counters);
    assert_eq!(counters.is_some_and(|c| c.asked > 0), chance.is_some());

    let (before, began) = began.unwrap();
    let time = written().unwrap().duration_since(began).unwrap();
    let speed = (executions(&stats).unwrap() - before) / time.as_secs_f64();
    fs::remove_dir_all(&plan.output).unwrap();
    speed
}

fn executions(stats: &Path) -> Option<f64> {
    let text = fs::read_to_string(stats).ok()?;
    let line = text.lines().find(|line| line.starts_with("execs_done"))?;
    line.rsplit(' ').next()?.parse().ok()
}

fn quartiles(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| values[(values.len() * quarter / 4).min(values.len() - 1)])
}
