//! A folder with a built program and a few inputs, as a user would have.

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

pub const SOURCE: &str = include_str!("app.c");
pub const CAUSE: &str = "image->pixels = NULL;";

pub const OLD_RR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/old-rr");

pub struct Workdir(tempfile::TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Workdir {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Has `app`, and in `in/` two crashes of one bug, one of another, and a clean input.
    pub fn new() -> Self {
        let work = Self::empty();
        work.build(SOURCE);
        for (name, content) in [
            ("null", "n"),
            ("null-2", "nn"),
            ("zero", "d0"),
            ("clean", "c"),
        ] {
            work.write(Path::new("in").join(name), content);
        }
        work
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0
            .path()
            .canonicalize()
            .unwrap()
            .join(name)
            .components()
            .collect()
    }

    pub fn write(&self, name: impl AsRef<Path>, content: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn build(&self, source: &str) {
        self.write("app.c", source);
        self.shell("cc -g -O0 -o app app.c").ok();
    }

    pub fn shell(&self, script: &str) -> Ran {
        finish(
            Command::new("sh")
                .args(["-c", script])
                .current_dir(self.path("")),
        )
    }

    /// `rootward` with the words of `line`, and with Ctrl-C on even if the tests have it off.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("/usr/bin/env");
        command.args(["--default-signal=INT", env!("CARGO_BIN_EXE_rootward")]);
        command
            .args(line.split_whitespace())
            .current_dir(self.path(""));
        command.env_clear().env(
            "PATH",
            format!("{OLD_RR}:{}", std::env::var("PATH").unwrap()),
        );
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        finish(&mut self.command(line))
    }

    /// Starts `triage` on an input that lingers until [`Self::release`], and waits for it to run.
    pub fn start_lingering(&self, inputs: &str) -> Child {
        self.write("wait", "w");
        fs::create_dir_all(self.path("work")).unwrap();
        let line = format!(
            "triage --json -j1 --timeout 600 --cwd work --allow-write work {inputs} -- ./app @@"
        );
        let mut child = self.command(&line).spawn().unwrap();
        while !self.path("work/started").exists() {
            assert_eq!(
                child.try_wait().unwrap(),
                None,
                "it ended before the target began"
            );
            thread::sleep(Duration::from_millis(10));
        }
        child
    }

    /// Waits until `bugs` lists this many inputs.
    pub fn wait_for_results(&self, count: usize) -> Value {
        let list = || self.run("bugs app --json").json();
        while inputs(&list()).len() < count {}
        // A listing counts what is pending before it reads the bugs, so that one may be behind.
        list()
    }

    pub fn release(&self) {
        self.write("work/go", "");
    }
}

pub fn finish(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

pub fn wait(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        &self.stdout
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.ok()).unwrap()
    }

    /// Checks that it printed no result, and one line with `phrase` in it.
    #[track_caller]
    pub fn refused(&self, code: i32, phrase: &str) {
        assert_eq!(
            (self.code, &*self.stdout),
            (Some(code), ""),
            "{}",
            self.stderr
        );
        assert_eq!(self.stderr.lines().count(), 1, "{}", self.stderr);
        assert_has(&self.stderr, phrase);
    }
}

#[track_caller]
pub fn assert_has(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "expected {phrase:?} in\n{text}");
}

/// One field of each object in a list.
pub fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    let items = list.as_array().unwrap().iter();
    items.map(|item| item[field].as_str().unwrap()).collect()
}

/// Every input that a report lists as examined, sorted.
pub fn inputs(report: &Value) -> Vec<&str> {
    let lists = report["bugs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|bug| &bug["crashes"]);
    let lists = lists.chain([&report["unreproduced"]]);
    let mut inputs: Vec<_> = lists.flat_map(|list| each(list, "input")).collect();
    inputs.sort_unstable();
    inputs
}
