//! A target that needs several files, and machines for workers that can read none of them.

use super::super::harness::{Running, Server, eventually};
use crate::workdir::Workdir;
use landlock::{
    AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, path_beneath_rules,
};
use serde_json::Value;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::Command;
use std::thread;

const SYSTEM: [&str; 8] = [
    "/usr", "/lib", "/lib64", "/bin", "/etc", "/proc", "/sys", "/dev",
];
const ROOTWARD: &str = env!("CARGO_BIN_EXE_rootward");

/// The library has a versioned name behind a link, and its debug info in a file of its own.
const BUILD: &str = "set -e; mkdir lib
cc -g -shared -fPIC -DLIBRARY far.c -Wl,-soname,libfar.so.1 -o lib/libfar.so.1.2
cd lib; ln -s libfar.so.1.2 libfar.so.1; objcopy --only-keep-debug libfar.so.1.2 far.debug
objcopy --strip-debug --add-gnu-debuglink=far.debug libfar.so.1.2; cd ..
link() { cc -g -DGATE=\\\"$GATE\\\" far.c lib/libfar.so.1 -Wl,-rpath,$PWD/lib \"$@\"; }
link -o app";

pub const RUN: &str = "--timeout 600 --budget 600 -- ./app settings.txt @@";

pub struct Site {
    /// The server's files.
    pub work: Workdir,
    /// The workers' files.
    pub far: Workdir,
}

impl Site {
    pub fn new() -> Self {
        let site = Self::built("");
        site.work.run(&format!("target add app {RUN}")).ok();
        site
    }

    /// With no target yet. `more` goes on from the script that builds the program.
    pub fn built(more: &str) -> Self {
        let (work, far) = (Workdir::empty(), Workdir::empty());
        work.write("far.c", include_str!("far.c"));
        work.write("settings.txt", "0");
        let gate = far.path("gate");
        let script = format!("GATE={}; {BUILD}; {more}", gate.display());
        work.shell(&script).ok();
        Self { work, far }
    }

    /// From now on an input that starts with `w` does not end.
    pub fn close_gate(&self) {
        self.far.write("gate", "");
    }

    pub fn open_gate(&self) {
        fs::remove_file(self.far.path("gate")).unwrap();
    }

    pub fn worker_command(&self, name: &str, options: &str) -> Command {
        let mut command = self.far.command(&format!("worker --name {name} {options}"));
        let log = File::create(self.far.path(format!("{name}.log"))).unwrap();
        let home = self.far.path("");
        command.env("HOME", &home).env("TMPDIR", &home).stderr(log);
        command
    }

    pub fn worker(&self, name: &str, options: &str) -> Running {
        self.start_worker(name, self.worker_command(name, options))
    }

    /// Landlock holds a thread and all that it starts.
    pub fn start_worker(&self, name: &str, mut command: Command) -> Running {
        let start = || {
            self.confine_this_thread();
            for file in [
                "app",
                "far.c",
                "settings.txt",
                "lib/far.debug",
                ".rootward/format",
            ] {
                let read = self
                    .far
                    .shell(&format!("cat {}", self.work.path(file).display()));
                assert!(
                    read.stderr.contains("Permission denied"),
                    "{file} is open to workers"
                );
            }
            Running::start(&mut command)
        };
        let mut worker = thread::scope(|scope| scope.spawn(start).join().unwrap());
        let mut line = String::new();
        let mut stdout = BufReader::new(worker.0.stdout.as_mut().unwrap());
        stdout.read_line(&mut line).unwrap();
        assert!(line.starts_with("Taking jobs"), "{}", self.log_of(name));
        worker
    }

    fn confine_this_thread(&self) {
        let rights = AccessFs::ReadFile | AccessFs::Execute | AccessFs::Refer;
        let own = [
            ROOTWARD.into(),
            crate::workdir::OLD_RR.into(),
            self.far.path(""),
        ];
        let ruleset = Ruleset::default().handle_access(rights).unwrap().create();
        let ruleset = (ruleset.and_then(|it| it.add_rules(path_beneath_rules(SYSTEM, rights))))
            .and_then(|it| it.add_rules(path_beneath_rules(own, rights)));
        let status = ruleset.unwrap().restrict_self().unwrap();
        assert_ne!(status.ruleset, RulesetStatus::NotEnforced);
    }

    pub fn log_of(&self, worker: &str) -> String {
        fs::read_to_string(self.far.path(format!("{worker}.log"))).unwrap()
    }
}

/// Waits until the server lists a worker of which this holds.
#[track_caller]
pub fn worker_that(server: &Server, holds: impl Fn(&Value) -> bool) -> Value {
    eventually("a worker", || {
        let list = server.api("workers");
        list["workers"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| holds(it))
            .cloned()
    })
}

#[track_caller]
pub fn problem(server: &Server, phrase: &str) -> String {
    eventually(phrase, || {
        let target = server.api("targets/app");
        let problem = target["queue"]["problem"].as_str();
        problem.filter(|it| it.contains(phrase)).map(str::to_owned)
    })
}
