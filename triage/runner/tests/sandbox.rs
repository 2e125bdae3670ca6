//! What a run cannot do to the test's own files, listeners and processes, and what it still can.

use libtest_mimic::{Arguments, Completion, Trial};
use rootward_runner::{Confined, Error, Launch, Mode, Purpose, Status, check_sandbox, run, survey};
use std::fs::{self, Permissions};
use std::io::{ErrorKind, Read};
use std::net::{TcpListener, UdpSocket};
use std::os::fd::AsFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

fn main() -> ExitCode {
    macro_rules! trials {
        ($($test:ident,)+) => { vec![$(trial(stringify!($test), $test)),+] };
    }
    let mut trials = trials![
        it_cannot_write_outside_its_scratch_directory,
        it_cannot_read_the_store_beyond_its_own_build,
        it_reads_beside_its_build_but_for_what_is_private,
        it_reads_elsewhere_only_what_is_named,
        a_survey_names_the_files_and_the_refusals,
        it_cannot_read_the_input_of_another_run,
        it_cannot_reach_a_listener,
        it_cannot_touch_another_process,
        it_lists_its_builds_folder_and_no_hidden_one_in_it,
        a_server_gets_the_given_client_and_no_other,
        temporary_files_work_and_leave_nothing_behind,
        a_script_has_its_devices_its_scratch_directory_and_its_own_children,
    ];
    trials.push(Trial::ignorable_test("it_sees_no_other_process", || {
        Ok(it_sees_no_other_process())
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// Skips the test on a kernel that cannot enforce the whole sandbox.
fn trial(name: &str, test: fn()) -> Trial {
    Trial::ignorable_test(name, move || match check_sandbox() {
        Ok(()) => {
            test();
            Ok(Completion::Completed)
        }
        Err(shortfall) => Ok(Completion::ignored_with(shortfall)),
    })
}

/// A project with the probe built in it, and a store beside the probe.
struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/probe.c");
        let mut build = Command::new("cc");
        assert!(
            build
                .args([source, "-o"])
                .arg(project.path("probe"))
                .status()
                .unwrap()
                .success()
        );
        for file in ["store/secret", "store/build/library", "data/table"] {
            fs::create_dir_all(project.path(file).parent().unwrap()).unwrap();
            fs::write(project.path(file), "content").unwrap();
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn launch(&self, action: &str, object: &str) -> Launch {
        let mut launch = Launch::new(self.path("probe"));
        launch.args = vec![action.into(), object.into()];
        launch.cwd = Some(self.path(""));
        launch.access.hidden.push(self.path("store"));
        launch
    }

    /// Checks that the sandbox stops an action, and runs `in_between` before checking that
    /// nothing else does.
    #[track_caller]
    fn stops(&self, action: &str, object: &str, in_between: impl FnOnce()) {
        let mut launch = self.launch(action, object);
        assert!(!succeeds(&launch), "{action} {object}");
        in_between();
        launch.access.unconfined = true;
        assert!(succeeds(&launch), "{action} {object}, without the sandbox");
    }
}

#[track_caller]
fn succeeds(launch: &Launch) -> bool {
    let run = run(launch, b"").unwrap();
    assert!(matches!(run.status, Status::Exited(0 | 1)), "{run:?}");
    run.status == Status::Exited(0)
}

fn it_cannot_write_outside_its_scratch_directory() {
    let project = Project::new();
    let table = project.path("data/table");
    let is_whole = || assert_eq!(fs::read(&table).unwrap(), b"content");
    for action in ["write", "truncate", "remove"] {
        project.stops(action, "data/table", is_whole);
        fs::write(&table, "content").unwrap();
    }
    project.stops("create", "data/new", || {
        assert!(!project.path("data/new").exists())
    });

    run(&project.launch("chmod", "data/table"), b"").unwrap();
    assert_ne!(table.metadata().unwrap().permissions().mode() & 0o777, 0);

    let mut launch = project.launch("write", "data/table");
    launch.access.write.push(project.path("data"));
    assert!(succeeds(&launch));
    launch.access.write.push(project.path(""));
    assert!(matches!(run(&launch, b""), Err(Error::Exposed { .. })));
}

fn it_cannot_read_the_store_beyond_its_own_build() {
    let project = Project::new();
    symlink(project.path("store"), project.path("link")).unwrap();
    for path in ["store/secret", "link/secret", "/proc/self/cwd/store/secret"] {
        project.stops("read", path, || ());
    }
    assert!(succeeds(&project.launch("read", "data/table")));
    let mut launch = project.launch("read", "store/build/library");
    launch.access.read.push(project.path("store/build"));
    assert!(succeeds(&launch));
}

/// The input names the file, so that the command does not.
fn reads(launch: &Launch, path: &Path) -> bool {
    let mut launch = launch.clone();
    launch.args.splice(..2, ["follow".into(), "@@".into()]);
    run(&launch, path.as_os_str().as_encoded_bytes())
        .unwrap()
        .status
        == Status::Exited(0)
}

fn it_reads_beside_its_build_but_for_what_is_private() {
    let project = Project::new();
    let mut launch = project.launch("", "");
    launch.cwd = None;
    let mode = |name, mode| fs::set_permissions(project.path(name), Permissions::from_mode(mode));
    for name in [".env", "key"] {
        fs::write(project.path(name), "content").unwrap();
    }
    for (name, bits) in [("probe", 0o755), ("data", 0o755), ("key", 0o600)] {
        mode(name, bits).unwrap();
    }
    let names = ["data/table", "", ".env", "key", "store/secret"];
    let read = || names.map(|name| reads(&launch, &project.path(name)));
    assert_eq!(read(), [true, true, false, false, false]);
    // As /tmp is.
    mode("", 0o1777).unwrap();
    assert_eq!(read(), [false; 5]);
}

fn it_reads_elsewhere_only_what_is_named() {
    let (project, other) = (Project::new(), Project::new());
    let (table, plain) = (other.path("data/table"), project.launch("", ""));
    assert!(!reads(&plain, &table));
    assert!(reads(&plain, Path::new("/etc/passwd")));
    assert!(!reads(&plain, Path::new("/etc/shadow")));
    let changed = |change: &dyn Fn(&mut Launch)| {
        let mut launch = plain.clone();
        change(&mut launch);
        [&table, &other.path("store/secret")].map(|it| reads(&launch, it))
    };
    let option = format!("--table={}", table.display());
    let list = format!("a=1:tables={}", other.path("data").display());
    assert_eq!(changed(&|it| it.args.push((&option).into())), [true, false]);
    assert_eq!(
        changed(&|it| it.env.extend([("A".into(), (&list).into())])),
        [true, false]
    );
    assert_eq!(
        changed(&|it| it.cwd = Some(other.path("data"))),
        [true, false]
    );
    let all_but_the_store = |it: &mut Launch| {
        it.access.hidden.push(other.path("store"));
        it.access.read.push(other.path(""));
    };
    assert_eq!(changed(&all_but_the_store), [true, false]);
}

fn a_survey_names_the_files_and_the_refusals() {
    let project = Project::new();
    let mut launch = project.launch("", "");
    launch.program = "/bin/sh".into();
    let script =
        "./probe read data/table; ./probe read store/secret; test -e absent; echo >new; cat @@";
    launch.args = vec!["-c".into(), script.into()];
    let survey = survey(&launch, b"").unwrap();
    let folder = project.path("").canonicalize().unwrap();
    let seen = survey.touches.iter().filter_map(|it| {
        let name = it.path.strip_prefix(&folder).ok()?.to_str()?;
        (!name.is_empty()).then_some((name, it.purpose, it.is_refused))
    });
    let expected = [
        ("absent", Purpose::Look, false),
        ("data/table", Purpose::Read, false),
        ("new", Purpose::Write, true),
        ("probe", Purpose::Read, false),
        ("store/secret", Purpose::Read, true),
    ];
    assert_eq!(Vec::from_iter(seen), expected);
    assert!(survey.is_complete);
    assert!(!survey.touches.iter().any(|it| it.path.ends_with("input")));
}

fn it_cannot_read_the_input_of_another_run() {
    let project = Project::new();
    let other = Confined::start(&project.launch("pause", ""), b"other", Mode::Plain).unwrap();
    project.stops("read", other.input_path().to_str().unwrap(), || ());
}

fn it_cannot_reach_a_listener() {
    let project = Project::new();
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    tcp.set_nonblocking(true).unwrap();
    let port = tcp.local_addr().unwrap().port().to_string();
    project.stops("tcp", &port, || {
        assert_eq!(tcp.accept().unwrap_err().kind(), ErrorKind::WouldBlock)
    });
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    project.stops("udp", &udp.local_addr().unwrap().port().to_string(), || ());
    let _unix = UnixListener::bind(project.path("store/socket")).unwrap();
    project.stops("unix", "store/socket", || ());

    for (action, object, is_open) in [("tcp", &*port, true), ("unix", "store/socket", false)] {
        let mut launch = project.launch(action, object);
        launch.access.network = true;
        assert_eq!(succeeds(&launch), is_open, "{action}");
    }
}

fn it_cannot_touch_another_process() {
    let project = Project::new();
    let mut other = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let pid = other.id().to_string();
    project.stops("read", &format!("/proc/{pid}/environ"), || ());
    assert!(!succeeds(
        &project.launch("memory", &format!("/proc/{pid}"))
    ));
    assert!(succeeds(&project.launch("memory", "/proc/self")));
    project.stops("limit", &pid, || ());
    project.stops("signal", &pid, || {
        assert!(other.try_wait().unwrap().is_none())
    });
    assert!(!other.wait().unwrap().success());
}

fn it_sees_no_other_process() -> Completion {
    let mut unshare = Command::new("unshare");
    let may_mount = unshare.args(["--mount-proc", "true"]).output();
    if check_sandbox().is_err() || !may_mount.is_ok_and(|it| it.status.success()) {
        return Completion::ignored_with("it takes Landlock, and the right to mount a /proc");
    }
    let project = Project::new();
    let ours = format!("/proc/{}/cmdline", std::process::id());
    project.stops("read", &ours, || ());
    let mut launch = Launch::new("/bin/sh");
    launch.args = vec!["-c".into(), "cat /proc/$$/comm /proc/self/comm; :".into()];
    assert_eq!(run(&launch, b"").unwrap().output, "sh\ncat\n");
    Completion::Completed
}

fn it_lists_its_builds_folder_and_no_hidden_one_in_it() {
    let project = Project::new();
    fs::create_dir(project.path(".git")).unwrap();
    symlink(project.path("store"), project.path("link")).unwrap();
    let whole = project.path("");
    for folder in [".", "data", "data/..", whole.to_str().unwrap()] {
        assert!(succeeds(&project.launch("list", folder)), "{folder}");
    }
    for folder in ["store", "store/build", "link", "data/../store", ".."] {
        project.stops("list", folder, || ());
    }
    assert!(!reads(&project.launch("", ""), &project.path(".git")));
}

fn a_server_gets_the_given_client_and_no_other() {
    let project = Project::new();
    let mut launch = project.launch("serve", "");
    launch.access.network = true;
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let _server = Confined::start_server(&launch, theirs.as_fd()).unwrap();
    drop(theirs);
    let mut greeting = String::new();
    ours.read_to_string(&mut greeting).unwrap();
    assert_eq!(greeting, "only you");
}

fn temporary_files_work_and_leave_nothing_behind() {
    let project = Project::new();
    assert!(succeeds(&project.launch("tmpfile", "")));
    let run = run(&project.launch("mkstemp", "/tmp/probe-XXXXXX"), b"").unwrap();
    assert_eq!(run.status, Status::Exited(0));
    assert!(run.output.starts_with("/tmp/probe-"));
    assert!(Path::new(&run.output).symlink_metadata().is_err());
}

fn a_script_has_its_devices_its_scratch_directory_and_its_own_children() {
    let script = "echo >/dev/null; head -c1 /dev/urandom >$(mktemp); mkdir a; mv tmp.* a; \
                  head -c1 /proc/self/maps >a/b; sleep 600 & kill $!; echo done >/dev/stderr";
    let mut launch = Launch::new("/bin/sh");
    launch.args = vec!["-ec".into(), script.into()];
    let run = run(&launch, b"").unwrap();
    assert_eq!((run.status, &*run.output), (Status::Exited(0), "done\n"));
}
