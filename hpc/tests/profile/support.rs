use libtest_mimic::{Completion, Trial};
use rootward_hpc::{Catalogue, Event, Measurement, Profiler, Source};
use rootward_runner::Launch;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

/// A name, and the command that compiles `subject.c`.
pub type Build = (&'static str, &'static str);

pub const PLAIN: Build = ("plain", "gcc");
pub const FIXED: Build = ("fixed", "gcc -no-pie -fno-plt -s");
pub const STATIC: Build = ("static", "gcc -static");
pub const ASAN: Build = ("asan", "clang -fsanitize=address");
pub const LIBFUZZER: Build = ("libfuzzer", "clang -DHARNESS -fsanitize=fuzzer");
pub const AFL: Build = ("afl", "afl-clang-fast");
pub const PERSISTENT: Build = ("persistent", "afl-clang-fast -DPERSISTENT");
pub const AFL_DRIVER: Build = ("afl_driver", "afl-clang-fast -DHARNESS -fsanitize=fuzzer");

#[derive(Default)]
pub struct Suite {
    pub trials: Vec<Trial>,
}

impl Suite {
    /// The test is skipped where this machine can count nothing from that source.
    pub fn add(&mut self, name: &str, source: Source, test: impl FnOnce() + Send + 'static) {
        static MACHINE: LazyLock<Catalogue> = LazyLock::new(Catalogue::for_machine);
        self.trials.push(Trial::ignorable_test(name, move || {
            if MACHINE.countable.iter().any(|it| it.source == source) {
                test();
                return Ok(Completion::Completed);
            }
            let lacking = MACHINE.lacking.iter().find(|it| it.event.source == source);
            Ok(Completion::ignored_with(&lacking.unwrap().reason))
        }));
    }

    pub fn add_each(&mut self, name: &str, source: Source, builds: &[Build], test: fn(Launch)) {
        for &build in builds {
            self.add(&format!("{name}::{}", build.0), source, move || {
                test(launch(build))
            });
        }
    }
}

pub fn launch(build: Build) -> Launch {
    compile("subject.c", build)
}

/// Compiles each build once.
pub fn compile(source: &str, (name, command): Build) -> Launch {
    static BUILT: LazyLock<Mutex<HashMap<&str, PathBuf>>> = LazyLock::new(Mutex::default);
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    let program = built.entry(name).or_insert_with(|| {
        let program = scratch(name);
        let mut words = command.split(' ');
        let output = Command::new(words.next().unwrap())
            .args(words)
            .args(["-O0", "-fno-builtin", "-pthread", "-o"])
            .arg(&program)
            .arg(
                Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("tests/profile")
                    .join(source),
            )
            .output()
            .expect("run scripts/set-up test");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        program
    });
    Launch::new(program.clone())
}

pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("profile-{name}"))
}

/// `names` has spaces between.
pub fn events(names: &str) -> Vec<Event> {
    names
        .split(' ')
        .map(|name| Event::named(name).expect(name))
        .collect()
}

pub struct Subject(pub Profiler);

impl Subject {
    pub fn new(launch: &Launch, names: &str) -> Self {
        Self(Profiler::new(launch, &events(names)).unwrap())
    }

    pub fn measure(&mut self, order: &str) -> Measurement {
        self.0.measure(order.as_bytes()).unwrap()
    }

    /// None may be missing.
    #[track_caller]
    pub fn values(&mut self, order: &str) -> Vec<u64> {
        let measurement = self.measure(order);
        let values: Option<_> = measurement.values.iter().copied().collect();
        values.unwrap_or_else(|| panic!("{order}: {measurement:?}"))
    }
}
