//! What a crash looks like from its end alone.

use crate::fault::{exhausted_stack, faulting_access, trapped_check};
use nix::libc::{
    SI_KERNEL, SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGPROF, SIGSEGV, SIGTRAP,
    SIGVTALRM, SIGXCPU,
};
use nix::sys::signal::Signal;
use rootward_finding::{Access, Kind, Manner, NULL_PAGES};
use rootward_runner::{Limits, Status};
use rootward_sanitizer::{Report, Tool};
use rootward_timeline::{End, Timeline};

const LONGEST_DETAIL: usize = 200;

pub(crate) struct Symptom {
    pub kind: Kind,
    pub access: Option<Access>,
    pub manner: Manner,
    /// What sets it apart from others of its kind, free of anything that varies with the input.
    pub detail: Option<String>,
}

impl Symptom {
    fn new(kind: Kind, manner: Manner) -> Self {
        Self {
            kind,
            access: None,
            manner,
            detail: None,
        }
    }

    pub(crate) fn of_status(status: Status, limits: Limits) -> Self {
        match status {
            Status::Timeout => {
                let milliseconds = limits.time.as_millis().try_into().unwrap_or(u64::MAX);
                Self::new(Kind::Timeout, Manner::Timeout { milliseconds })
            }
            Status::OutOfMemory => {
                let bytes = limits.memory;
                Self::new(Kind::OutOfMemory, Manner::OutOfMemory { bytes })
            }
            Status::OverQuota(_) => Self::of_status(Status::Signalled(SIGKILL), limits),
            Status::Exited(status) => Self::new(Kind::Other, Manner::Exit(status)),
            Status::Signalled(number) => {
                let kind = match number {
                    SIGFPE => Kind::DivisionByZero,
                    SIGABRT | SIGILL | SIGTRAP => Kind::Abort,
                    _ if is_by_timer(status) => Kind::Timeout,
                    _ => Kind::Other,
                };
                Self {
                    detail: (kind == Kind::Other).then(|| signal_name(number)),
                    ..Self::new(kind, Manner::Signal(signal_name(number)))
                }
            }
        }
    }

    /// A bad access or a sanitizer's trap that the processor raised, as opposed to a signal that was sent.
    pub(crate) fn of_fault(timeline: &mut dyn Timeline) -> Option<Self> {
        if let Some(number) = trapped_check(timeline) {
            let check = rootward_sanitizer::trapped_check(number);
            let manner = Manner::Reported {
                tool: Tool::Undefined.name().to_owned(),
                label: check.clone(),
                access: None,
            };
            return Some(Self {
                detail: Some(check),
                ..Self::new(Kind::UndefinedBehavior, manner)
            });
        }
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
            return Some(Self::new(
                Kind::StackExhaustion,
                Manner::StackEnd { signal },
            ));
        }
        let decoded = faulting_access(timeline);
        let access = decoded.map(|(access, _)| access);
        let address = reported.or(decoded.map(|(_, address)| address));
        let kind = match address {
            Some(..NULL_PAGES) => Kind::NullDereference,
            _ => Kind::WildPointer,
        };
        let manner = Manner::Fault {
            signal,
            access,
            address,
        };
        Some(Self {
            access,
            ..Self::new(kind, manner)
        })
    }

    pub(crate) fn of_report(report: &Report) -> Self {
        let (message, label) = (report.message.clone(), report.label.clone());
        let access = report.access.map(|access| {
            if access.write {
                Access::Write
            } else {
                Access::Read
            }
        });
        let reported = |label| Manner::Reported {
            tool: report.tool.name().to_owned(),
            label,
            access: access.zip(report.access.map(|bad| bad.address)),
        };
        let manner = match (report.kind, report.tool) {
            (Kind::Panic, _) => Manner::Panic(message),
            (Kind::Assertion, _) => Manner::Assertion(message),
            (Kind::UndefinedBehavior, _) => reported(message),
            (Kind::Abort, Tool::Cxx) | (_, Tool::Rust | Tool::Libc) => Manner::Runtime(message),
            (_, Tool::Cxx) => Manner::Exception {
                class: label,
                message,
            },
            _ => reported(label),
        };
        // A panic has none: one slice panics with one message for an end that is too large, and
        // with another for one that is too small.
        let detail = match report.kind {
            Kind::Assertion => Some(report.message.chars().take(LONGEST_DETAIL).collect()),
            Kind::UncaughtException | Kind::UndefinedBehavior | Kind::Other => {
                Some(report.label.clone())
            }
            _ => None,
        };
        Self {
            kind: report.kind,
            access,
            manner,
            detail,
        }
    }
}

pub(crate) fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |name| name.to_string())
}

/// Whether a timer of the program's own ended it.
pub(crate) fn is_by_timer(status: Status) -> bool {
    matches!(
        status,
        Status::Signalled(SIGALRM | SIGVTALRM | SIGPROF | SIGXCPU)
    )
}
