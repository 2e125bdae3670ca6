//! Runs `rootward` as a user does.

use super::{Bench, Build, Outcome, Program, Report, Running};
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

const ROOTWARD: &str = env!("CARGO_BIN_EXE_rootward");

/// A `rootward triage` command in a test's folder. By default it reads `inputs` into a new store.
#[derive(Clone)]
pub struct Triage<'a> {
    bench: &'a Bench,
    launcher: Vec<String>,
    store: Option<&'a str>,
    options: Vec<String>,
    inputs: Vec<String>,
    target: Vec<String>,
}

impl Bench {
    /// Triages with no target named, as an AFL++ folder allows.
    pub fn triage_folder(&self, folder: &str) -> Triage<'_> {
        Triage {
            bench: self,
            launcher: Vec::new(),
            store: None,
            options: Vec::new(),
            inputs: vec![folder.to_owned()],
            target: Vec::new(),
        }
    }

    pub fn triage(&self, target: &Path) -> Triage<'_> {
        self.triage_folder("inputs").arg(target)
    }

    /// Compiles a program, and prepares to triage the inputs that its comments list.
    pub fn prepare(&self, name: &str, build: Build) -> Outcome<(Program, Triage<'_>)> {
        let program = Program::load(name)?;
        program.write_inputs(self)?;
        let mut triage = self.triage(&build.of(&program)?);
        if program.passes_clean {
            for input in &program.clean {
                self.write(&format!("clean/{}", input.name), &input.bytes)?;
            }
            triage = triage.option("--clean", "clean");
        }
        Ok((program, triage))
    }

    /// Runs any other command, which must succeed, and gives its standard output.
    pub fn rootward(&self, args: &[&str]) -> Outcome<String> {
        self.start_rootward(args)?.finish()?.success()
    }

    pub fn start_rootward(&self, args: &[&str]) -> Outcome<Running> {
        Running::start(self, clean(Command::new(ROOTWARD).args(args)))
    }
}

impl<'a> Triage<'a> {
    /// Adds an argument for the target.
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.target.push(text(arg));
        self
    }

    /// Gives the target a path as an argument, and lets it write in that folder.
    pub fn writing(self, name: &str) -> Outcome<Self> {
        let path = self.bench.path(name);
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        Ok(self.option("--allow-write", folder).arg(&path))
    }

    pub fn option(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.options.extend([name.to_owned(), text(value)]);
        self
    }

    pub fn inputs(mut self, paths: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.inputs = paths.into_iter().map(text).collect();
        self
    }

    /// Uses a store that other commands of the test can name.
    pub fn store(mut self, name: &'a str) -> Self {
        self.store = Some(name);
        self
    }

    /// Starts `rootward` through a program that executes its arguments.
    pub fn through(mut self, launcher: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.launcher = launcher.into_iter().map(text).collect();
        self
    }

    pub fn report(&self) -> Outcome<Report> {
        let json = self.start(&["--json"])?.finish()?.success()?;
        Ok(serde_json::from_str(&json)?)
    }

    /// The report that a person reads.
    pub fn text(&self) -> Outcome<String> {
        self.start(&[])?.finish()?.success()
    }

    pub fn start(&self, flags: &[&str]) -> Outcome<Running> {
        let folder = quote(&text(&self.bench.folder));
        let words: Vec<_> = self.words(&[]).into_iter().map(quote).collect();
        let words = words.join(" ");
        self.bench.set_rerun(format!(
            "cd {folder} && ROOTWARD_STORE=$(mktemp -d) {words}"
        ));

        let fresh = format!("store-{}", self.bench.next_run());
        let flags = [flags, &["--store", self.store.unwrap_or(&fresh)]].concat();
        let words = self.words(&flags);
        Running::start(self.bench, clean(Command::new(words[0]).args(&words[1..])))
    }

    fn words<'s>(&'s self, flags: &[&'s str]) -> Vec<&'s str> {
        let mut words: Vec<_> = self.launcher.iter().map(String::as_str).collect();
        words.extend([ROOTWARD, "triage"]);
        words.extend(flags);
        // Where rr works, `auto` would hide the native engine's failures.
        if !self.options.iter().any(|option| option == "--engine") {
            words.extend(["--engine", "native"]);
        }
        words.extend(self.options.iter().chain(&self.inputs).map(String::as_str));
        words.extend((!self.target.is_empty()).then_some("--"));
        words.extend(self.target.iter().map(String::as_str));
        words
    }
}

/// Keeps the developer's own sanitizer and colour settings out of the tests.
fn clean(command: &mut Command) -> &mut Command {
    for name in ["ASAN", "LSAN", "MSAN", "UBSAN"] {
        command.env_remove(format!("{name}_OPTIONS"));
    }
    command.env("NO_COLOR", "1")
}

fn text(word: impl AsRef<OsStr>) -> String {
    word.as_ref().to_string_lossy().into_owned()
}

fn quote(word: &str) -> String {
    if word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/.-_=@:,".contains(c))
    {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
