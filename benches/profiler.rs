//! What measuring an input costs, beside running it and beside `afl-showmap`.
//!
//! `cargo bench --bench profiler -- INPUTS TARGET...`, where `INPUTS` is a folder such as a fuzzer's
//! queue, and each `TARGET` takes a file's name.

use rootward_hpc::{Catalogue, Event, Profiler};
use rootward_runner::Launch;
use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

const MOST_INPUTS: usize = 200;
const TIME_LIMIT: Duration = Duration::from_secs(1);
const SETS: [(&str, &str); 2] = [
    (
        "four events, no breakpoints",
        "minor-faults memory.data memory.stack read.bytes",
    ),
    (
        "four breakpoint events",
        "malloc.bytes free.calls memcpy.bytes memset.calls",
    ),
];

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let args: Vec<_> = env::args().skip(1).filter(|it| it != "--bench").collect();
    let Some((folder, targets @ [_, ..])) = args.split_first() else {
        eprintln!("usage: cargo bench --bench profiler -- INPUTS TARGET...");
        return Ok(());
    };
    let inputs = sample(folder.as_ref())?;
    for target in targets {
        println!("{target}, {} inputs:", inputs.len());
        compare(&fs::canonicalize(target)?, &inputs)?;
    }
    Ok(())
}

/// Evenly spaced, as a queue's later entries do more.
fn sample(folder: &Path) -> Outcome<Vec<Vec<u8>>> {
    let entries = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    let mut files: Vec<_> = entries.filter(|path| path.is_file()).collect();
    if files.is_empty() {
        return Err(format!("{} holds no files", folder.display()).into());
    }
    files.sort();
    let chosen = files.iter().step_by(files.len().div_ceil(MOST_INPUTS));
    Ok(chosen.map(fs::read).collect::<Result<_, _>>()?)
}

fn compare(program: &Path, inputs: &[Vec<u8>]) -> Outcome {
    let mut launch = Launch::new(program);
    launch.args.push("@@".into());
    launch.limits.time = TIME_LIMIT;
    let report = |name: &str, time: Duration| {
        let each = 1e3 * time.as_secs_f64() / inputs.len() as f64;
        println!("{each:10.2} ms an input  {name}");
    };

    let start = Instant::now();
    for input in inputs {
        rootward_runner::run(&launch, input)?;
    }
    report("a sandboxed run from scratch, unmeasured", start.elapsed());

    let catalogue = Catalogue::for_launch(&launch)?;
    if catalogue.forkserver {
        report("afl-showmap", time_showmap(program, inputs)?);
    }
    let named = |names: &str| names.split(' ').filter_map(Event::named).collect();
    let sets = SETS.map(|(name, events)| (name, named(events)));
    for (name, events) in sets
        .into_iter()
        .chain([("every event", catalogue.countable)])
    {
        let start = Instant::now();
        let mut profiler = Profiler::new(&launch, &events)?;
        let mut runs = 0;
        for input in inputs {
            runs += profiler.measure(input)?.runs;
        }
        let runs = runs as f64 / inputs.len() as f64;
        report(&format!("{name}, in {runs:.1} runs"), start.elapsed());
    }
    Ok(())
}

fn time_showmap(program: &Path, inputs: &[Vec<u8>]) -> Outcome<Duration> {
    let folder = tempfile::tempdir()?;
    fs::create_dir(folder.path().join("inputs"))?;
    for (number, input) in inputs.iter().enumerate() {
        fs::write(folder.path().join(format!("inputs/{number}")), input)?;
    }
    let start = Instant::now();
    Command::new("afl-showmap")
        .args([
            "-i",
            "inputs",
            "-o",
            "maps",
            "-t",
            &TIME_LIMIT.as_millis().to_string(),
            "--",
        ])
        .args([program, "@@".as_ref()])
        .current_dir(&folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()?;
    let time = start.elapsed();
    // Its exit status is that of its last input.
    match fs::read_dir(folder.path().join("maps"))?.count() {
        0 => Err("afl-showmap wrote no maps".into()),
        _ => Ok(time),
    }
}
