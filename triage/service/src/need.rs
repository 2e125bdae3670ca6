//! What only some programs need of a run, and how a survey shows it.

use crate::Plan;
use nix::libc::SIGABRT;
use rootward_runner::{Launch, Run, Status, Survey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// It uses a fixed name in `/tmp`.
    OwnTmp,
    /// It survives a failed allocation, which its fuzzer's sanitizer would have reported. An input
    /// that crashes later keeps that crash, for the fuzzer may have been told to let them fail.
    StrictAllocator,
    /// It silences its standard error, and with it the report of its crash.
    KeptStderr,
}

impl Need {
    /// In the order in which they are met, since one can hide the next.
    pub(crate) const ALL: [Self; 3] = [Self::OwnTmp, Self::StrictAllocator, Self::KeptStderr];

    pub(crate) fn meet(self, launch: &mut Launch) {
        match self {
            Self::OwnTmp => launch.access.own_tmp = true,
            Self::StrictAllocator => launch.allocations_may_fail = false,
            Self::KeptStderr => launch.keeps_stderr = true,
        }
    }

    pub(crate) fn shows(self, plan: &Plan, launch: &Launch, input: &[u8], survey: &Survey) -> bool {
        let when_met = || {
            let mut launch = launch.clone();
            self.meet(&mut launch);
            rootward_runner::run(&launch, input).ok()
        };
        match (self, &survey.run) {
            (Self::OwnTmp, _) => survey.wants_own_tmp() && !launch.access.unconfined,
            (_, None) => false,
            (Self::StrictAllocator, Some(run)) => {
                plan.saves_huge_allocations
                    && run.status == Status::Exited(0)
                    && when_met().is_some_and(|it| ends_like_sanitizer(&it))
            }
            // The run must end as before, or else meeting the need has changed the program.
            (Self::KeptStderr, Some(run)) => {
                ends_like_sanitizer(run)
                    && !has_report(run)
                    && when_met().is_some_and(|it| it.status == run.status && has_report(&it))
            }
        }
    }
}

fn ends_like_sanitizer(run: &Run) -> bool {
    matches!(run.status, Status::Exited(1..) | Status::Signalled(SIGABRT))
}

fn has_report(run: &Run) -> bool {
    rootward_sanitizer::parse(&run.output).is_some_and(|it| !it.is_bare_ending())
}
