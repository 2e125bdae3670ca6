//! Builds a program of `tests/programs` and examines inputs on it.

use rootward_examiner::{Examiner, Job};
use rootward_finding::{Finding, Outcome, Place};
use rootward_runner::Launch;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

pub struct Target {
    pub launch: Launch,
    pub asan: Option<Box<Target>>,
    pub ignore: Vec<String>,
    /// None at first, so that each finding is a fallback.
    pub budget: Duration,
    pub folder: TempDir,
    source: PathBuf,
    examiner: Examiner,
}

impl Target {
    pub fn build(source: &str, compiler: &str) -> Self {
        let folder = TempDir::with_prefix("a build ").unwrap();
        let source = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/programs")
            .join(source);
        let mut launch = Launch::new(folder.path().join("program"));
        let mut words = compiler.split(' ');
        let mut command = Command::new(words.next().unwrap());
        let output = command
            .args(words)
            .arg(&source)
            .arg("-o")
            .arg(&launch.program)
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{compiler}: {errors}");
        if compiler.contains("-DFUZZER") {
            launch.args.push("@@".into());
        }
        Self {
            launch,
            asan: None,
            ignore: Vec::new(),
            budget: Duration::ZERO,
            folder,
            source,
            examiner: Examiner::new(),
        }
    }

    /// Starts the program through a shell script that outlives it.
    pub fn wrapped(mut self) -> Self {
        let script = self.folder.path().join("run.sh");
        let text = format!("#!/bin/sh\n'{}'\nexit $?\n", self.launch.program.display());
        fs::write(&script, text).unwrap();
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        self.launch.program = script;
        self
    }

    pub fn job<'a>(&'a self, input: &'a [u8]) -> Job<'a> {
        Job {
            launch: &self.launch,
            asan: self.asan.as_ref().map(|asan| &asan.launch),
            input,
            clean: &[],
            ignore: &self.ignore,
            budget: self.budget,
        }
    }

    pub fn finding(&self, input: &[u8]) -> Finding {
        match self.examiner.examine(&self.job(input)).unwrap() {
            Outcome::Crashed(finding) => *finding,
            Outcome::Unreproduced { reason, .. } => panic!("{}: {reason}", input.escape_ascii()),
        }
    }

    /// Why the input does not count as a crash.
    pub fn reason(&self, input: &[u8]) -> String {
        match self.examiner.examine(&self.job(input)).unwrap() {
            Outcome::Crashed(finding) => panic!("{finding:#?}"),
            Outcome::Unreproduced { reason, .. } => reason,
        }
    }

    /// Asserts that the place is the line with the comment `@mark`.
    #[track_caller]
    pub fn assert_at(&self, place: &Place, mark: &str) {
        let text = fs::read_to_string(&self.source).unwrap();
        let index = text
            .lines()
            .position(|line| line.ends_with(&format!("@{mark}")));
        let expected = format!("{}:{}", self.source.display(), index.unwrap() + 1);
        assert_eq!(place.to_string(), expected, "@{mark}");
    }
}

/// All that an untraced crash is grouped on.
pub fn identity(finding: &Finding) -> String {
    let Finding { cause, ending, .. } = finding;
    let detail = cause.discriminator.as_ref().unwrap_or(&ending.signature);
    format!("{} {detail}", cause.place)
}
