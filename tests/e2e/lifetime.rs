//! No process outlives Rootward, however it ends.

use crate::support::{Bench, Build, Outcome, Program, Running, Suite, Triage, wait_until};
use nix::sys::signal::Signal;
use std::fs;
use std::path::{Path, PathBuf};

pub fn register(suite: &mut Suite) {
    suite.add("lifetime::ctrl_c", |bench| {
        end_by(bench, "native", |rootward| {
            rootward.signal_group(Signal::SIGINT)
        })
    });
    suite.add("lifetime::sigterm", |bench| {
        end_by(bench, "native", |rootward| rootward.signal(Signal::SIGTERM))
    });
    suite.add("lifetime::sigkill", |bench| {
        end_by(bench, "native", |rootward| rootward.signal(Signal::SIGKILL))
    });
    suite.add("lifetime::sigkill_to_the_group", |bench| {
        end_by(bench, "native", |rootward| {
            rootward.signal_group(Signal::SIGKILL)
        })
    });
    tests!(suite, "lifetime": a_timeout_ends_the_whole_family);
}

/// A target that leaves a child and a grandchild, and creates `started` once they all run.
/// The binary is this test's own copy, so any process that runs it is this test's.
pub fn lingering(bench: &Bench) -> Outcome<(PathBuf, Triage<'_>)> {
    let shared = Build::GCC_O0.of(&Program::load("scenarios/lingering.c")?)?;
    let binary = bench.copy(&shared, "lingering")?.canonicalize()?;
    bench.write("inputs/any", "x")?;
    let triage = bench.triage(&binary).writing("work/started")?;
    Ok((binary, triage))
}

pub fn end_by(bench: &Bench, engine: &str, end: impl Fn(&Running) -> Outcome) -> Outcome {
    let (binary, triage) = lingering(bench)?;
    // A shell starts background jobs with SIGINT ignored, and the tests may be one.
    let triage = triage
        .option("--engine", engine)
        .option("--timeout", "110")
        .through(["env", "--default-signal=INT"]);
    let mut rootward = triage.start(&[])?;
    rootward.run_until("the target started", || bench.path("work/started").exists())?;

    let family = family(&binary, Some(rootward.pid().as_raw()));
    let targets = family
        .iter()
        .filter(|process| process.binary == binary)
        .count();
    ensure!(
        targets >= 3,
        "expected three generations of the target in {family:?}"
    );
    end(&rootward)?;
    let status = rootward.finish()?.status;
    ensure!(!status.success(), "an interrupted triage claimed success");
    all_end(&family)
}

fn a_timeout_ends_the_whole_family(bench: &Bench) -> Outcome {
    let (binary, triage) = lingering(bench)?;
    let report = triage.option("--timeout", "1").report()?;
    ensure_eq!(report.only_bug()?.kind, "timeout");
    ensure!(
        bench.path("work/started").exists(),
        "the grandchild never ran"
    );
    all_end(&family(&binary, None))
}

fn all_end(family: &[Process]) -> Outcome {
    family.iter().try_for_each(|process| {
        wait_until(&format!("{process:?} ends"), || {
            Ok(Process::read(process.pid).is_none_or(|now| now.started != process.started))
        })
    })
}

#[derive(Debug)]
struct Process {
    pid: i32,
    parent: i32,
    /// Tells it from a later process with its pid.
    started: u64,
    binary: PathBuf,
}

impl Process {
    /// Gives nothing for a zombie, which has no binary.
    fn read(pid: i32) -> Option<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        Some(Self {
            pid,
            parent: fields.get(1)?.parse().ok()?,
            started: fields.get(19)?.parse().ok()?,
            binary: fs::read_link(format!("/proc/{pid}/exe")).ok()?,
        })
    }
}

/// The processes that run `binary`, and all that descend from `root` or from one of those.
fn family(binary: &Path, root: Option<i32>) -> Vec<Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let (mut family, mut others): (Vec<_>, Vec<_>) = entries
        .filter_map(|entry| Process::read(entry.file_name().to_str()?.parse().ok()?))
        .partition(|process| process.binary == binary || Some(process.pid) == root);
    while let Some(at) = others
        .iter()
        .position(|p| family.iter().any(|f| f.pid == p.parent))
    {
        family.push(others.swap_remove(at));
    }
    family
}
