//! Why rr cannot run on a machine, and what would let it.

use std::fs;
use std::path::Path;

/// Why there is no rr to use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}; {remedy}")]
pub struct Unusable {
    /// What is wrong.
    pub reason: String,
    /// What would fix it.
    pub remedy: &'static str,
}

/// What the kernel says about its counters.
#[derive(Clone, Copy)]
pub(crate) struct Machine {
    pub has_counters: bool,
    paranoia: Option<i32>,
}

impl Machine {
    pub(crate) fn this() -> Self {
        let sources = Path::new("/sys/bus/event_source/devices");
        let paranoia = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").ok();
        Self {
            has_counters: !sources.exists()
                || ["cpu", "cpu_core"]
                    .iter()
                    .any(|it| sources.join(it).exists()),
            paranoia: paranoia.and_then(|level| level.trim().parse().ok()),
        }
    }
}

impl Unusable {
    pub(crate) fn missing() -> Self {
        Self {
            reason: "rr is not installed".to_owned(),
            remedy: "install rr 5.6 or later, in a folder that PATH names",
        }
    }

    pub(crate) fn too_old(version: &str) -> Self {
        Self {
            reason: format!("rr {version} is too old"),
            remedy: "install rr 5.6 or later",
        }
    }

    /// Explains a failed trial with hardware counters. The machine comes first, because rr may stop
    /// at a lesser obstacle, whose removal would not help.
    pub(crate) fn without_counters(complaint: &str, machine: Machine) -> Self {
        let is_denied = ["Permission denied", "perf_event_paranoid"]
            .iter()
            .any(|it| complaint.contains(it));
        let (reason, remedy) = match machine.paranoia {
            _ if !machine.has_counters => (
                "rr needs CPU counters, which this machine lacks".to_owned(),
                "in a virtual machine turn on the virtual PMU, or install rr's software-counter fork",
            ),
            _ if complaint.contains("CPU type") || complaint.contains("icroarchitecture") => (
                "this rr does not know this CPU".to_owned(),
                "install a newer rr",
            ),
            Some(level @ 2..) if is_denied => (
                format!("the kernel denies rr the CPU's counters (perf_event_paranoid is {level})"),
                "run sysctl kernel.perf_event_paranoid=1, and in a container allow perf_event_open",
            ),
            _ if is_denied => (
                "a security policy denies rr the CPU's counters".to_owned(),
                "give the container --cap-add SYS_PTRACE --security-opt seccomp=unconfined",
            ),
            _ if complaint.contains("SpecLockMap") => (
                "this AMD Zen CPU miscounts branches".to_owned(),
                "run the zen_workaround.py script that comes with rr",
            ),
            _ => return Self::failed(complaint),
        };
        Self { reason, remedy }
    }

    pub(crate) fn failed(complaint: &str) -> Self {
        let is_about_tracing = ["ptrace", "PTRACE", "personality"]
            .iter()
            .any(|it| complaint.contains(it));
        Self {
            reason: format!("a trial of rr failed: {complaint}"),
            remedy: match is_about_tracing {
                true => {
                    "set kernel.yama.ptrace_scope to 0 or 1, or give the container \
                         --cap-add SYS_PTRACE --security-opt seccomp=unconfined"
                }
                false => "check that `rr record true` and `rr replay -a` work by hand",
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNKNOWN_CPU: &str = "AMD CPU type 0xf20 (ext family 0xb) unknown";
    const DENIED: &str =
        "Permission denied to use 'perf_event_open'; are hardware perf events available?";

    fn remedy(complaint: &str, has_counters: bool, paranoia: i32) -> &'static str {
        let machine = Machine {
            has_counters,
            paranoia: Some(paranoia),
        };
        Unusable::without_counters(complaint, machine).remedy
    }

    #[test]
    fn a_newer_rr_is_advised_only_where_it_would_help() {
        assert_eq!(remedy(UNKNOWN_CPU, true, 1), "install a newer rr");
        assert!(remedy(UNKNOWN_CPU, false, 1).contains("virtual PMU"));
    }

    #[test]
    fn a_denial_names_the_setting_behind_it() {
        assert!(remedy(DENIED, true, 3).contains("perf_event_paranoid=1"));
        assert!(remedy(DENIED, true, 1).contains("seccomp=unconfined"));
        assert!(remedy("PTRACE_SEIZE failed", true, 3).contains("ptrace_scope"));
    }
}
