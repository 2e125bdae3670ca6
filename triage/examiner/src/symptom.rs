//! What a crash looks like from its end alone.

use crate::observation::Observation;
use nix::libc::{SI_KERNEL, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
use nix::sys::signal::Signal;
use rootward_cause::{Access, exhausted_stack, faulting_access};
use rootward_finding::Kind;
use rootward_runner::{Limits, Status};
use rootward_sanitizer::{Report, Tool};
use rootward_timeline::{End, Timeline};

/// Linux maps nothing below this address, so a fault there is a null pointer plus an offset.
const NULL_PAGES: u64 = 0x1_0000;

const LONGEST_MESSAGE: usize = 200;

pub(crate) struct Symptom {
    pub kind: Kind,
    pub access: Option<Access>,
    /// One line, such as "SIGSEGV reading 0x10".
    pub description: String,
    /// What sets it apart from others of its kind, free of anything that varies with the input.
    pub detail: Option<String>,
}

impl Symptom {
    pub(crate) fn of(observation: &mut Observation, limits: Limits) -> Self {
        let signal = match (&mut observation.recording, &mut observation.sighting) {
            (Some(recording), _) => Self::of_fault(recording.as_mut()),
            (None, sighting) => sighting.as_mut().and_then(|seen| seen.fault.take()),
        };
        let is_recorded = observation.recording.is_some();
        let is_signalled = is_recorded && matches!(observation.status, Status::Signalled(_));
        match (&observation.report, signal) {
            // A tracer saw the signal itself, and knows more than a handler does.
            (Some(report), Some(fault)) if report.is_signal() => fault,
            (Some(report), _) if !(report.is_signal() && is_signalled) => Self::of_report(report),
            (_, Some(fault)) => fault,
            (_, None) => Self::of_status(observation.status, limits),
        }
    }

    fn new(kind: Kind, description: String) -> Self {
        Self {
            kind,
            access: None,
            description,
            detail: None,
        }
    }

    fn of_status(status: Status, limits: Limits) -> Self {
        match status {
            Status::Timeout => {
                let seconds = limits.time.as_secs_f64();
                Self::new(Kind::Timeout, format!("still running after {seconds} s"))
            }
            Status::OutOfMemory => {
                let words = format!("used more than {} MiB of memory", limits.memory >> 20);
                Self::new(Kind::OutOfMemory, words)
            }
            Status::Exited(status) => {
                Self::new(Kind::Other, format!("exited with status {status}"))
            }
            Status::Signalled(number) => {
                let kind = match number {
                    SIGFPE => Kind::DivisionByZero,
                    SIGABRT | SIGILL | SIGTRAP => Kind::Abort,
                    _ => Kind::Other,
                };
                Self {
                    detail: (kind == Kind::Other).then(|| signal_name(number)),
                    ..Self::new(kind, signal_name(number))
                }
            }
        }
    }

    /// A SIGSEGV or SIGBUS that the processor raised, as opposed to one that was sent.
    pub(crate) fn of_fault(timeline: &mut dyn Timeline) -> Option<Self> {
        let End::Signal {
            number: number @ (SIGSEGV | SIGBUS),
            code: code @ 1..,
            address,
        } = timeline.end().1
        else {
            return None;
        };
        let signal = signal_name(number);
        // The kernel is not told the address of a fault on a non-canonical pointer.
        let reported = (code != SI_KERNEL).then_some(address);
        if exhausted_stack(timeline) {
            let words = format!("{signal} at the end of the stack");
            return Some(Self::new(Kind::StackExhaustion, words));
        }
        let decoded = faulting_access(timeline);
        let access = decoded.map(|(access, _)| access);
        let address = reported.or(decoded.map(|(_, address)| address));
        let kind = match address {
            Some(..NULL_PAGES) => Kind::NullDereference,
            _ => Kind::WildPointer,
        };
        let description = match address {
            Some(address) => format!("{signal} {} {address:#x}", verb(access)),
            None => format!("{signal} at an invalid address"),
        };
        Some(Self {
            access,
            ..Self::new(kind, description)
        })
    }

    fn of_report(report: &Report) -> Self {
        let message = report.message.lines().next().unwrap_or_default();
        let message: String = message.chars().take(LONGEST_MESSAGE).collect();
        let (tool, label) = (report.tool.name(), &report.label);
        let access = report.access.map(|access| {
            if access.write {
                Access::Write
            } else {
                Access::Read
            }
        });
        let description = match (report.kind, report.tool, report.access) {
            (Kind::Panic, ..) => format!("panicked: {message}"),
            (Kind::Assertion, ..) => format!("assertion `{message}` failed"),
            (Kind::UndefinedBehavior, ..) => format!("{tool}: {message}"),
            (Kind::Abort, Tool::Cxx, _) | (_, Tool::Rust | Tool::Libc, _) => message.clone(),
            (_, Tool::Cxx, _) if message.is_empty() => format!("uncaught {label}"),
            (_, Tool::Cxx, _) => format!("uncaught {label}: {message}"),
            (.., Some(bad)) => format!("{tool}: {label} {} {:#x}", verb(access), bad.address),
            (.., None) => format!("{tool}: {label}"),
        };
        let detail = match report.kind {
            Kind::Panic => Some(report.fixed_message()),
            Kind::Assertion => Some(message),
            Kind::UncaughtException | Kind::UndefinedBehavior | Kind::Other => Some(label.clone()),
            _ => None,
        };
        Self {
            kind: report.kind,
            access,
            description,
            detail,
        }
    }
}

fn verb(access: Option<Access>) -> &'static str {
    match access {
        Some(Access::Read) => "reading",
        Some(Access::Write) => "writing",
        Some(Access::Execute) => "jumping to",
        None => "at",
    }
}

fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |name| name.to_string())
}
