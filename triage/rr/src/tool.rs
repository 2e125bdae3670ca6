//! Command lines for rr, which always runs under the runner's limits.

use rootward_runner::{Launch, Limits, Status};
use rootward_timeline::Error;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

/// The time that rr may take to start, on top of the program's own limit.
const START_TIME: Duration = Duration::from_secs(5);
/// The memory that rr may take, on top of the program's own limit.
const OWN_MEMORY: u64 = 512 << 20;
/// The time for reading or packing a trace.
const CHORE_TIME: Duration = Duration::from_secs(60);
const LONGEST_COMPLAINT: usize = 300;

/// How rr measures a program's progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counters {
    /// With the processor's count of branches.
    Hardware,
    /// By patching the program's branches, as the fork with the `-W` flag can.
    Software,
}

#[derive(Clone, Debug)]
pub(crate) struct Tool {
    pub program: PathBuf,
    pub counters: Counters,
}

/// The first `rr` in `PATH`.
pub(crate) fn locate() -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let folders = env::var_os("PATH")?;
    let found = env::split_paths(&folders)
        .map(|folder| folder.join("rr"))
        .find(is_program)?;
    std::path::absolute(found).ok()
}

impl Tool {
    fn mode(&self) -> Option<&'static str> {
        (self.counters == Counters::Software).then_some("-W")
    }

    /// A launch that records another into `trace`, on one processor.
    pub(crate) fn recording(&self, target: &Launch, trace: &Path, processor: usize) -> Launch {
        let mut launch = target.clone();
        launch.program = self.program.clone();
        let binding = format!("--bind-to-cpu={processor}");
        // Without the buffer, each system call is an event of its own, on the program's own stack.
        let words =
            self.mode()
                .into_iter()
                .chain(["record", "--no-syscall-buffer", &binding, "-o"]);
        launch.args = words.map(OsString::from).chain([trace.into()]).collect();
        for name in ["LD_PRELOAD", "LD_LIBRARY_PATH"] {
            // These are for the target, and could break rr.
            if let Some(value) = launch.env.remove(&OsString::from(name)) {
                launch.args.push(
                    [format!("--env={name}=").into(), value]
                        .into_iter()
                        .collect(),
                );
            }
        }
        launch.args.push(target.program.clone().into());
        launch.access.lists_below = true;
        launch.access.read.push(target.program.clone());
        launch.access.build.push(target.program.clone());
        launch
            .access
            .write
            .extend(trace.parent().map(Path::to_owned));
        launch.args.extend(target.args.iter().cloned());

        // The leak checker uses ptrace itself.
        launch
            .env
            .entry("LSAN_OPTIONS".into())
            .or_default()
            .push(":detect_leaks=0");
        // The fork keeps each library's list of branches there, as it would under the user's own `HOME`.
        if let Some(cache) = self.mode().and_then(|_| rootward_runner::user_cache("rr")) {
            launch.access.write.push(cache.clone());
            launch
                .env
                .insert("_RR_PATCH_LOC_DB_DIR".into(), cache.into());
        }
        launch.limits.time = target.limits.time.saturating_add(START_TIME);
        launch.limits.memory = target.limits.memory.saturating_add(OWN_MEMORY);
        launch
    }

    /// A launch of `rr WORD... TRACE LAST...` that prints into a file. The paths pass through the
    /// environment, where the runner does not look for `@@`.
    pub(crate) fn on_trace(
        &self,
        words: &[&str],
        trace: &Path,
        last: &str,
        output: &Path,
    ) -> Launch {
        let mut launch = Launch::new("/bin/sh");
        let script = format!(r#"exec "$RR" "$@" "$TRACE" {last} >"$OUTPUT" 2>&1"#);
        let all = ["-c", &script, "rr"]
            .into_iter()
            .chain(self.mode())
            .chain(words.iter().copied());
        launch.args = all.map(OsString::from).collect();
        let paths = [
            ("RR", self.program.as_path()),
            ("TRACE", trace),
            ("OUTPUT", output),
        ];
        launch.env = paths.map(|(name, path)| (name.into(), path.into())).into();
        // A trace names the files that the run mapped. None of the program's calls is made again.
        launch.access.read = vec!["/".into(), self.program.clone(), trace.to_owned()];
        launch
            .access
            .write
            .extend(output.parent().map(Path::to_owned));
        launch.limits = Limits {
            time: CHORE_TIME,
            disk: u64::MAX,
            ..Limits::default()
        };
        launch
    }

    /// Runs a command on a trace to its end.
    pub(crate) fn run(
        &self,
        words: &[&str],
        trace: &Path,
        last: &str,
        output: &Path,
    ) -> Result<(), Error> {
        match rootward_runner::run(&self.on_trace(words, trace, last, output), &[])
            .map_err(Error::unsupported)?
            .status
        {
            Status::Exited(0) => Ok(()),
            status => {
                let reason = complaint_in(output).unwrap_or_else(|| describe(status));
                Err(io::Error::other(format!("rr {} failed: {reason}", words[0])).into())
            }
        }
    }
}

pub(crate) fn describe(status: Status) -> String {
    match status {
        Status::Exited(status) => format!("it exited with status {status}"),
        Status::Signalled(signal) => format!("it was killed by signal {signal}"),
        Status::Timeout => "it ran out of time".to_owned(),
        Status::OutOfMemory => "it ran out of memory".to_owned(),
        Status::OverQuota(_) => "it wrote too much or made too many processes".to_owned(),
    }
}

pub(crate) fn complaint_in(output: &Path) -> Option<String> {
    complaint(&String::from_utf8_lossy(&std::fs::read(output).ok()?))
}

/// What rr said when it gave up, without the place in its source.
pub(crate) fn complaint(output: &str) -> Option<String> {
    let fatal = output
        .split_once("[FATAL ")
        .and_then(|(_, rest)| Some(rest.split_once(']')?.1));
    let message = fatal.or_else(|| Some(output.rsplit_once("rr: error:")?.1))?;
    let message = message
        .split("=== Start rr backtrace")
        .next()?
        .split("[FATAL ")
        .next()?;
    let words: Vec<_> = message.split_whitespace().collect();
    Some(words.join(" ").chars().take(LONGEST_COMPLAINT).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_targets_loader_settings_do_not_reach_rr() {
        let mut target = Launch::new("/bin/target");
        target.args = vec!["-W".into(), "@@".into()];
        target
            .env
            .insert("LD_PRELOAD".into(), "/lib/hook.so".into());
        let tool = Tool {
            program: "/bin/rr".into(),
            counters: Counters::Hardware,
        };
        let launch = tool.recording(&target, Path::new("/trace"), 3);
        let expected = "record --no-syscall-buffer --bind-to-cpu=3 -o /trace \
                        --env=LD_PRELOAD=/lib/hook.so /bin/target -W @@";
        assert_eq!(launch.args.join(" ".as_ref()), expected);
        assert_eq!(Vec::from_iter(launch.env.keys()), ["LSAN_OPTIONS"]);
    }

    #[test]
    fn a_complaint_is_one_line_without_the_backtrace() {
        let output = "hello\n[FATAL src/Task.cc:1:f()] \n (task 7)\n -> Assertion failed\n\
                      === Start rr backtrace:\nrr(+0x1)\n";
        assert_eq!(complaint(output).unwrap(), "(task 7) -> Assertion failed");
        assert_eq!(complaint("Segmentation fault\n"), None);
    }
}
