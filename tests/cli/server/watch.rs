//! The server beside a fuzzer.

use super::harness::{Running, Server, eventually, log_of, text, workdir};
use crate::workdir::{Ran, Workdir, assert_has, each};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::SystemTime;

type Files = BTreeMap<PathBuf, (Vec<u8>, SystemTime)>;

/// Every crash file that AFL++ has written, before a resume or after.
fn crash_files(work: &Workdir) -> Files {
    let list = |folder: PathBuf, start: &'static str| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(start))
    };
    let files = list(work.path("out/default"), "crashes").flat_map(|it| list(it.path(), "id:"));
    let read = files.filter_map(|file| {
        let written = file.metadata().ok()?.modified().ok()?;
        Some((file.path(), (fs::read(file.path()).ok()?, written)))
    });
    read.collect()
}

/// Runs AFL++ until there are this many crash files, and stops it as Ctrl-C does.
fn fuzz(work: &Workdir, options: &str, crashes: usize) {
    let mut command = Command::new("afl-fuzz");
    command.args(format!("{options} -o out -t 5000 -- ./fuzzed @@").split(' '));
    for name in [
        "NO_UI",
        "NO_AFFINITY",
        "SKIP_CPUFREQ",
        "I_DONT_CARE_ABOUT_MISSING_CRASHES",
    ] {
        command.env(format!("AFL_{name}"), "1");
    }
    let mut fuzzer = Running::start(command.current_dir(work.path("")).stdout(Stdio::null()));
    eventually("AFL++ to find crashes", || {
        assert_eq!(fuzzer.0.try_wait().unwrap(), None, "AFL++ ended");
        (crash_files(work).len() >= crashes).then_some(())
    });
    kill(Pid::from_raw(fuzzer.0.id() as i32), Signal::SIGINT).unwrap();
    fuzzer.0.wait().unwrap();
}

/// Waits until the server has exactly the files' contents.
fn account_for(server: &Server, files: &Files) {
    let written: BTreeSet<_> = files.values().map(|(content, _)| content.clone()).collect();
    eventually("every crash file to be taken in", || {
        let crashes = server.all_crashes("targets/app/crashes", 100);
        let stored: BTreeSet<_> = crashes
            .iter()
            .map(|it| server.input(&text(&it["id"])))
            .collect();
        (stored == written).then_some(())
    });
    assert_eq!(server.drain()["crash_count"], written.len());
}

#[test]
fn every_crash_of_a_stopped_and_resumed_afl_is_accounted_for() {
    let work = Workdir::empty();
    let source = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/programs/scenarios/fuzzed.c"
    );
    let mut compile = Command::new("afl-clang-fast");
    compile
        .args(["-g", "-O1", "-DAFL_PLAIN", source, "-o"])
        .arg(work.path("fuzzed"));
    let compiled = compile
        .output()
        .expect("AFL++ is missing; run `scripts/set-up test`");
    Ran::from(compiled).ok();
    work.write("seeds/zero", "0");
    work.run("target add app -- ./fuzzed @@").ok();

    let server = Server::start(&work, "--jobs 1 --watch app=out");
    fuzz(&work, "-i seeds -s 1", 2);
    account_for(&server, &crash_files(&work));
    // A resume renames the folder of crashes, and starts their numbers afresh.
    fuzz(&work, "-i - -s 2", crash_files(&work).len() + 2);
    account_for(&server, &crash_files(&work));
    drop(server);

    // The renamed folder's name has the time in seconds, which the watcher's pauses have let pass.
    fuzz(&work, "-i - -s 3", crash_files(&work).len() + 2);
    let files = crash_files(&work);
    let server = Server::start(&work, "--jobs 1 --watch app=out");
    account_for(&server, &files);
    assert_eq!(
        BTreeSet::from_iter(files.keys().map(|file| file.parent())).len(),
        3
    );
    assert_eq!(server.api("targets/app/bugs")["bug_count"], 2);
    assert_eq!(crash_files(&work), files);
}

#[test]
fn files_wait_in_their_folder_while_the_queue_is_full() {
    let work = workdir();
    fs::File::create(work.path("in/huge"))
        .unwrap()
        .set_len(65 << 20)
        .unwrap();
    let full = Server::start(&work, "--jobs 0 --max-queue 1 --watch app=in");
    eventually("a warning", || log_of(&work).find("queue of app is full"));
    assert_has(
        &log_of(&work),
        "skipped in/huge: it is over the limit of 64 MiB",
    );

    // A second server on the store works the queue that the first fills.
    let _working = Server::start(&work, "--jobs 1");
    let crashes = eventually("all four", || {
        Some(full.all_crashes("targets/app/crashes", 9)).filter(|all| all.len() == 4)
    });
    let names = crashes.into();
    let names = BTreeSet::from_iter(each(&names, "input"));
    assert_eq!(
        names,
        ["in/clean", "in/null", "in/null-2", "in/zero"].into()
    );
}
