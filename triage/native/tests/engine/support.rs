//! Compiling, recording and looking into the test programs.

use rootward_native::{Recording, record};
use rootward_runner::Launch;
use rootward_timeline::{Direction, Hit, Moment, Probe, Timeline};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, TargetArch};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

pub struct Program(TempDir);

impl Program {
    /// `compiler` is a command with its flags.
    pub fn build(compiler: &str, source: &str) -> Self {
        let program = Self(tempfile::tempdir().unwrap());
        let mut words = compiler.split(' ');
        let name = words.next().unwrap();
        let built = Command::new(name)
            .args(words)
            .arg(
                Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("tests/programs")
                    .join(source),
            )
            .arg("-o")
            .arg(program.path())
            .output()
            .unwrap_or_else(|error| panic!("these tests need {name}: {error}"));
        assert!(
            built.status.success(),
            "{}",
            String::from_utf8_lossy(&built.stderr)
        );
        program
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("program")
    }

    pub fn launch(&self, arguments: &[&str]) -> Launch {
        launch(&self.path(), arguments)
    }

    pub fn record(&self, arguments: &[&str], input: &[u8]) -> Recording {
        record(&self.launch(arguments), input).unwrap()
    }
}

pub fn launch(program: &Path, arguments: &[&str]) -> Launch {
    let mut launch = Launch::new(program);
    launch.args = arguments.iter().map(Into::into).collect();
    launch.limits.time = Duration::from_secs(120);
    launch
}

/// Runs a test on a thread for which a system call fails, as it does in a container.
pub fn denying(call: i64, test: impl FnOnce() + Send) {
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    let rules = [(call, Vec::new())].into();
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refuse, TargetArch::x86_64);
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            seccompiler::apply_filter(&filter).unwrap();
            test();
        });
    });
}

/// Runs a test with perf events, if the machine allows them, and without. It gives its recording
/// back, to show that the engine did not reach its answers by the other way.
pub fn with_both_backends(test: impl Fn() -> Recording + Sync) {
    let has_perf = rootward_native::capabilities().perf_breakpoints.is_ok();
    assert_eq!(test().uses_debug_registers(), !has_perf);
    denying(libc::SYS_perf_event_open, || {
        assert!(test().uses_debug_registers())
    });
}

pub fn word_at(address: u64) -> Probe {
    Probe::Write { address, length: 8 }
}

pub trait Inspect {
    /// What the program printed after `name=`.
    fn told(&self, name: &str) -> u64;
    fn word(&mut self, at: Moment, address: u64) -> u64;
    fn nearest(&mut self, from: Moment, direction: Direction, probes: &[Probe]) -> Option<Hit>;

    /// Every write to a variable, the last first, with the value that it left.
    fn writes(&mut self, name: &str) -> Vec<(Moment, u64)>;

    fn history(&mut self, name: &str) -> Vec<u64> {
        self.writes(name)
            .into_iter()
            .map(|(_, value)| value)
            .collect()
    }
}

impl Inspect for Recording {
    fn told(&self, name: &str) -> u64 {
        let prefix = format!("{name}=0x");
        let digits = self
            .output()
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix(&prefix));
        let digits = digits.unwrap_or_else(|| panic!("no {name} in {:?}", self.output()));
        u64::from_str_radix(digits, 16).unwrap()
    }

    fn word(&mut self, at: Moment, address: u64) -> u64 {
        let mut bytes = [0; 8];
        assert_eq!(self.read(at, address, &mut bytes).unwrap(), 8);
        u64::from_le_bytes(bytes)
    }

    fn nearest(&mut self, from: Moment, direction: Direction, probes: &[Probe]) -> Option<Hit> {
        self.search(from, direction, probes, &|_, _, _| true)
            .unwrap()
    }

    fn writes(&mut self, name: &str) -> Vec<(Moment, u64)> {
        let (address, mut moment, mut writes) = (self.told(name), self.end().0, Vec::new());
        while let Some(hit) = self.nearest(moment, Direction::Backward, &[word_at(address)]) {
            moment = hit.moment;
            writes.push((moment, self.word(moment, address)));
        }
        writes
    }
}
