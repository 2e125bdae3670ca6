//! Tells a bug from a crash that is the set-up's doing: a failure to start, or a refusal by the sandbox.
//!
//! The survey of each input gives the suspicion. Only then is the program run again, to confirm it.

use rootward_finding::{Fact, Finding, Hindrance, Kind, Manner, Outcome};
use rootward_runner::{Launch, Status, Survey, Touch};
use std::collections::BTreeSet;

/// Stand in for other inputs. A program may turn one away by its size alone, without reading it.
const OTHER_INPUTS: [&[u8]; 2] = [&[0; 4], &[0; 4096]];
/// The C library's calls that fail when a path is refused.
const OPENERS: [&str; 11] = [
    "creat", "dlopen", "fopen", "freopen", "mkdir", "mkdtemp", "mkstemp", "open", "openat",
    "opendir", "tmpfile",
];
/// How the C library and Rust word `EACCES`.
const DENIED: &str = "Permission denied";

/// A crash, with the build that showed it and the survey of that build.
pub(crate) struct Suspect<'a> {
    pub finding: &'a Finding,
    pub launch: &'a Launch,
    pub survey: &'a Survey,
    pub input: &'a [u8],
    /// An input that is known to pass.
    pub clean: Option<&'a [u8]>,
}

impl Suspect<'_> {
    /// What stands in place of the finding, if the crash is no bug.
    pub(crate) fn dismissal(&self) -> Option<Outcome> {
        let run = self.survey.run.as_ref()?;
        if run.status == Status::Exited(0) {
            return None;
        }
        let report = rootward_sanitizer::parse(&run.output);
        let words = rootward_sanitizer::last_words(&run.output, report.as_ref());
        let said = words.as_deref().and_then(|it| it.lines().next_back());
        let manner = &self.finding.ending.manner;
        let (reason, hindrance) = if self.failed_to_start() {
            let reason = rootward_report::failed_start(manner, said);
            (reason, Hindrance::NotStarted)
        } else if self.failed_on_refusal(run.status, said) {
            let reason = rootward_report::failed_on_refusal(manner, said);
            (reason, Hindrance::LackedFile)
        } else {
            return None;
        };
        Some(Outcome::unreproduced(reason, Some(hindrance)))
    }

    fn failed_to_start(&self) -> bool {
        let ignores = |input| matches!(rootward_runner::reads_input(self.launch, input), Ok(false));
        let others = self.clean.into_iter().chain(OTHER_INPUTS);
        self.survey.left_input_unread
            && self.may_owe_to_surroundings()
            && [self.input].into_iter().chain(others).all(ignores)
    }

    /// A program that spoils its own memory has a bug, whatever it was started with.
    fn may_owe_to_surroundings(&self) -> bool {
        let is_from_outside = |fact: &Fact| {
            matches!(
                fact,
                Fact::FailureReturned { .. }
                    | Fact::ResultIgnored { .. }
                    | Fact::Returned { .. }
                    | Fact::TakenFrom { .. }
                    | Fact::LeftEarly { .. }
                    | Fact::InitialValue
                    | Fact::LeftZero
            )
        };
        let Finding { ending, steps, .. } = self.finding;
        match self.finding.kind {
            Kind::NullDereference | Kind::DivisionByZero => {
                ending.runtime_frames.contains(&0)
                    || steps.iter().any(|it| is_from_outside(&it.fact))
                    || self.survey.touches.iter().any(|it| it.is_refused)
            }
            // A usage error leaks what it has, and a sanitizer may find no room for its records.
            Kind::Leak | Kind::OutOfMemory => true,
            _ => self.gave_up(),
        }
    }

    fn gave_up(&self) -> bool {
        matches!(
            self.finding.kind,
            Kind::Abort | Kind::Assertion | Kind::Panic | Kind::UncaughtException
        )
    }

    fn failed_on_refusal(&self, status: Status, said: Option<&str>) -> bool {
        let (access, refused) = (&self.launch.access, refusals(self.survey));
        if access.unconfined {
            return false;
        }
        let uses_failure_of = |names: &[&str]| {
            self.finding.steps.iter().any(|step| match &step.fact {
                Fact::FailureReturned { function, .. } => {
                    names.contains(&function.trim_end_matches("64"))
                }
                _ => false,
            })
        };
        if !access.network && uses_failure_of(&["socket"]) {
            return true;
        }
        // Without a recording, a null stream shows only by where it is used.
        let is_null_in_library = self.finding.kind == Kind::NullDereference
            && self.finding.ending.runtime_frames.contains(&0);
        if !(self.gave_up() || is_null_in_library || uses_failure_of(&OPENERS)) {
            return false;
        }
        let blames_refusal = |text: &str| {
            let names = |it: &&Touch| it.path.to_str().is_some_and(|path| text.contains(path));
            text.contains(DENIED) || refused.iter().any(names)
        };
        let said = match &self.finding.ending.manner {
            Manner::Panic(message) | Manner::Exception { message, .. }
                if blames_refusal(message) =>
            {
                return true;
            }
            _ => said.filter(|line| blames_refusal(line)),
        };
        if refused.is_empty() && said.is_none() {
            return false;
        }
        // Many programs try to write a log, complain, and go on. Another input shows whether this one does.
        let other = self.clean.unwrap_or(OTHER_INPUTS[0]);
        let control = rootward_runner::survey(self.launch, other).unwrap_or_default();
        let Some(run) = &control.run else {
            return false;
        };
        let met_the_same = refusals(&control).len() >= refused.len()
            && said.is_none_or(|line| !line.contains(DENIED) || run.output.contains(DENIED));
        match met_the_same {
            true => run.status == status && other != self.input,
            false => said.is_some(),
        }
    }
}

fn refusals(survey: &Survey) -> BTreeSet<&Touch> {
    survey.touches.iter().filter(|it| it.is_refused).collect()
}
