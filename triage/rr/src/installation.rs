//! Finds out by trying whether the installed rr works on this machine.

use crate::diagnosis::{Machine, Unusable};
use crate::leases::{Lease, Leases};
use crate::tool::{self, Counters, Tool};
use crate::trace::Trace;
use rootward_runner::{Launch, Processor};
use rootward_timeline::{End, Error, Timeline};
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

const OLDEST_VERSION: (u32, u32) = (5, 6);
const TRIAL_TIME: Duration = Duration::from_secs(30);

static WITH_HARDWARE: LazyLock<Result<Rr, Unusable>> = LazyLock::new(|| {
    let rr = Rr::locate(Counters::Hardware)?;
    let machine = Machine::this();
    match rr.first_trial(machine.has_counters) {
        Ok(()) => Ok(rr),
        Err(error) => Err(Unusable::without_counters(&error.to_string(), machine)),
    }
});

/// Nothing, unless the installed rr has software counters.
static WITH_SOFTWARE: LazyLock<Option<Result<Rr, Unusable>>> = LazyLock::new(|| {
    let rr = Rr::locate(Counters::Software).ok()?;
    printed_by(&rr.tool.program, "help")
        .contains("--software-counters")
        .then(|| match rr.first_trial(false) {
            Ok(()) => Ok(rr),
            Err(error) => Err(Unusable::failed(&error.to_string())),
        })
});

/// An installed rr that has recorded and replayed a crash on this machine.
#[derive(Debug)]
pub struct Rr {
    tool: Tool,
    version: String,
    leases: Leases,
}

impl Rr {
    /// Whether there is an rr in `PATH`, which may not work.
    pub fn is_installed() -> bool {
        tool::locate().is_some()
    }

    /// The rr in `PATH`, with the processor's counters or else with software ones. It is tried once
    /// in a process.
    pub fn with_any_counters() -> Result<&'static Self, &'static Unusable> {
        (WITH_HARDWARE.as_ref())
            .or_else(|obstacle| WITH_SOFTWARE.as_ref().map_or(Err(obstacle), Result::as_ref))
    }

    /// Such as "5.9.0".
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The counters that it works with.
    pub fn counters(&self) -> Counters {
        self.tool.counters
    }

    /// Runs a program once on an input.
    pub fn record(&self, launch: &Launch, input: &[u8]) -> Result<Trace, Error> {
        // Software counters are the same on every core.
        let works =
            |lease: &Lease| self.counters() == Counters::Software || self.trial(lease).is_ok();
        let lease = self.leases.take(works).ok_or_else(no_processor)?;
        Trace::record(&self.tool, lease, launch, input)
    }

    fn locate(counters: Counters) -> Result<Self, Unusable> {
        let program = tool::locate().ok_or_else(Unusable::missing)?;
        let printed = printed_by(&program, "--version");
        let (version, number) = version(&printed)
            .ok_or_else(|| Unusable::failed(&format!("{} gives no version", program.display())))?;
        if number < OLDEST_VERSION {
            return Err(Unusable::too_old(version));
        }
        Ok(Self {
            version: version.to_owned(),
            tool: Tool { program, counters },
            leases: Leases::new(Processor::allowed()),
        })
    }

    /// Looks for one processor on which it works. The others are tried as they are needed.
    fn first_trial(&self, may_cores_differ: bool) -> Result<(), Error> {
        let mut failure = None;
        for lease in self.leases.samples() {
            let result = self.trial(&lease);
            if lease.passes(|| result.is_ok()) || !may_cores_differ {
                return result;
            }
            failure = failure.or(result.err());
        }
        Err(failure.unwrap_or_else(no_processor))
    }

    fn trial(&self, lease: &Lease) -> Result<(), Error> {
        let mut launch = Launch::new("/bin/sh");
        launch.args = vec!["-c".into(), "kill -ABRT $$".into()];
        launch.limits.time = TRIAL_TIME;
        let replay = Trace::record(&self.tool, lease.clone(), &launch, &[])?
            .replay(Instant::now() + TRIAL_TIME)?;
        match replay.end().1 {
            End::Signal {
                number: libc::SIGABRT,
                ..
            } => Ok(()),
            _ => Err(Error::Diverged("an abort did not come back as one".into())),
        }
    }
}

fn no_processor() -> Error {
    Error::Unsupported("rr works on none of the processors that Rootward may use".into())
}

fn printed_by(program: &Path, argument: &str) -> String {
    let mut launch = Launch::new(program);
    launch.args = vec![argument.into()];
    rootward_runner::run(&launch, &[])
        .map(|run| run.output)
        .unwrap_or_default()
}

fn version(printed: &str) -> Option<(&str, (u32, u32))> {
    let version = printed
        .split_once("rr version ")?
        .1
        .split_whitespace()
        .next()?;
    let mut numbers = version.split('.').map(str::parse);
    Some((version, (numbers.next()?.ok()?, numbers.next()?.ok()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        assert_eq!(version("rr version 5.10.0 \n"), Some(("5.10.0", (5, 10))));
        assert_eq!(version("RoadRunner 2024.1"), None);
    }
}
