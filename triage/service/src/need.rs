//! What only some programs need of a run, and how a survey shows it.

use nix::libc::SIGABRT;
use rootward_runner::{Launch, Run, Status, Survey};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// It uses a fixed name in `/tmp`.
    OwnTmp,
    /// It silences its standard error, and with it the report of its crash.
    KeptStderr,
}

impl Need {
    /// In the order in which they are met, since one can hide the next.
    pub(crate) const ALL: [Self; 2] = [Self::OwnTmp, Self::KeptStderr];

    pub(crate) fn meet(self, launch: &mut Launch) {
        match self {
            Self::OwnTmp => launch.access.own_tmp = true,
            Self::KeptStderr => launch.keeps_stderr = true,
        }
    }

    pub(crate) fn shows(self, launch: &Launch, input: &[u8], survey: &Survey) -> bool {
        match self {
            Self::OwnTmp => survey.wants_own_tmp() && !launch.access.unconfined,
            Self::KeptStderr => (survey.run.as_ref()).is_some_and(|run| {
                let may_have_report =
                    matches!(run.status, Status::Exited(1..) | Status::Signalled(SIGABRT));
                may_have_report && !has_report(run) && self.brings_report(launch, input, run)
            }),
        }
    }

    /// The run must end as before, or else meeting the need has changed the program.
    fn brings_report(self, launch: &Launch, input: &[u8], before: &Run) -> bool {
        let mut launch = launch.clone();
        self.meet(&mut launch);
        let run = rootward_runner::run(&launch, input);
        run.is_ok_and(|run| run.status == before.status && has_report(&run))
    }
}

fn has_report(run: &Run) -> bool {
    rootward_sanitizer::parse(&run.output).is_some_and(|it| !it.is_bare_ending())
}
