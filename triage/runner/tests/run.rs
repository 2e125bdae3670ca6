//! Plain runs of real programs.

use rootward_runner::{Error, Launch, Run, Status, run};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

fn shell(script: &str) -> Launch {
    let mut launch = Launch::new("/bin/sh");
    launch.args = vec!["-c".into(), script.into()];
    launch
}

fn run_shell(script: &str) -> Run {
    run(&shell(script), b"some input").unwrap()
}

fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

fn eventually(what: &str, condition: impl Fn() -> bool) {
    let give_up = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < give_up, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn the_input_goes_to_a_file_or_to_standard_input() {
    assert_eq!(run_shell("cat").output, "some input");
    let mut launch = shell("cat; cat @@; basename @@");
    launch.input_suffix = ".png".into();
    assert_eq!(run(&launch, b"file ").unwrap().output, "file input.png\n");
}

#[test]
fn endings_are_told_apart() {
    assert_eq!(run_shell("exit 3").status, Status::Exited(3));
    assert_eq!(run_shell("kill -SEGV $$").status, Status::Signalled(11));
    assert_eq!(run_shell("kill -PIPE $$").status, Status::Signalled(13));
    assert_eq!(run_shell("kill -40 $$").status, Status::Signalled(40));
}

#[test]
fn a_hang_is_cut_off() {
    let mut launch = shell("sleep 600");
    launch.limits.time = Duration::from_millis(50);
    assert_eq!(run(&launch, b"").unwrap().status, Status::Timeout);
}

#[test]
fn memory_is_counted_over_all_processes() {
    let mut launch = shell("(head -c 64M /dev/zero; sleep 600) | tail");
    launch.limits.memory = 32 << 20;
    launch.limits.time = Duration::from_secs(120);
    assert_eq!(run(&launch, b"").unwrap().status, Status::OutOfMemory);
}

#[test]
fn long_output_keeps_its_start_and_its_end() {
    let output = run_shell("echo first; head -c 3M /dev/zero; echo last >&2").output;
    assert!(output.starts_with("first\n") && output.ends_with("last\n"));
    assert!(output.len() < 257 << 10);
}

#[test]
fn nothing_is_inherited() {
    assert_eq!(
        run_shell("echo \"[$CARGO]\"; ulimit -s").output,
        "[]\n8192\n"
    );
    let (leaky, _other_end) = nix::unistd::pipe().unwrap();
    assert_eq!(run_shell("exec ls /proc/self/fd").output, "0\n1\n2\n3\n");
    drop(leaky);
}

#[test]
fn the_sandbox_does_not_turn_address_randomisation_on() {
    let mut launch = shell("cat /proc/self/personality");
    let confined = run(&launch, b"").unwrap().output;
    launch.access.unconfined = true;
    assert_eq!(confined, run(&launch, b"").unwrap().output);
}

#[test]
fn nothing_is_left_behind() {
    let output = run_shell("setsid sleep 600 & echo $! $PWD; mkdir -m 0 shut; sleep 0.1").output;
    let (pid, directory) = output.trim().split_once(' ').unwrap();
    assert!(!Path::new(directory).exists());
    eventually("the child's death", || !is_running(pid));
}

#[test]
fn a_failure_to_start_names_its_remedy() {
    let error = run(&Launch::new("/etc/passwd"), b"").unwrap_err();
    assert!(error.to_string().contains("chmod +x"), "{error}");
    let mut launch = shell("true");
    launch.cwd = Some("/no/such/folder".into());
    assert!(matches!(
        run(&launch, b""),
        Err(Error::WorkingDirectory { .. })
    ));
    launch.input_suffix = "/../x".into();
    assert!(matches!(run(&launch, b""), Err(Error::Invalid(_))));
}

/// Runs itself again as the parent that gets killed.
#[test]
fn no_child_survives_a_killed_parent() {
    const REPORT: &str = "ROOTWARD_TEST_REPORT";
    if let Some(report) = std::env::var_os(REPORT) {
        let mut launch = shell("setsid sleep 600 & echo $$ $! $PWD >\"$REPORT\"; wait");
        launch.access.write.push(report.clone().into());
        launch.env.insert("REPORT".into(), report);
        launch.limits.time = Duration::from_secs(600);
        run(&launch, b"").unwrap();
        return;
    }
    let report = tempfile::NamedTempFile::new().unwrap();
    let mut parent = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "no_child_survives_a_killed_parent"])
        .env(REPORT, report.path())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let read = || std::fs::read_to_string(report.path()).unwrap();
    eventually("the report", || read().ends_with('\n'));
    let text = read();
    let fields: Vec<&str> = text.trim().splitn(3, ' ').collect();
    assert!(is_running(fields[0]) && is_running(fields[1]));

    parent.kill().unwrap();
    parent.wait().unwrap();
    eventually("the deaths", || {
        !is_running(fields[0]) && !is_running(fields[1])
    });
    eventually("the clean-up", || !Path::new(fields[2]).exists());
}
