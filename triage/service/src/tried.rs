//! An outcome, with the files that it rests on and those that the run could not have.

use crate::false_crash::Suspect;
use crate::need::Need;
use crate::{OsText, Plan};
use rootward_finding::{Conduct, Hindrance, Kind, Lack, LackKind, Obstacle, Outcome};
use rootward_runner::{Launch, Purpose, Status, Survey};
use std::path::Path;
use std::time::Duration;

/// Enough to see what a run opens as it starts, without sitting through its hang again.
const GLANCE: Duration = Duration::from_millis(250);
const MOST_LACKS: usize = 10;

/// What came of examining one input.
#[derive(Clone, Debug)]
pub struct Tried {
    pub(crate) outcome: Outcome,
    pub(crate) files: Survey,
    lacks: Vec<Lack>,
    needs: Vec<Need>,
}

/// Nothing is known of its files, so it is never reused.
impl From<Outcome> for Tried {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            files: Survey::default(),
            lacks: Vec::new(),
            needs: Vec::new(),
        }
    }
}

impl Plan {
    /// Examines an input and surveys it. If that shows a need, it is examined again with the
    /// need met, where the kernel allows that.
    pub fn try_input<E>(
        &self,
        input: &[u8],
        examine: impl Fn(&Self) -> Result<Outcome, E>,
    ) -> Result<Tried, E> {
        let attempt = |plan: &Self| Ok(plan.survey(input, examine(plan)?));
        let (mut tried, mut fitted) = (attempt(self)?, None);
        for need in Need::ALL {
            if tried.needs.contains(&need) {
                let plan = fitted.as_ref().unwrap_or(self).meeting(need);
                if let Ok(again) = attempt(&plan) {
                    (tried, fitted) = (again, Some(plan));
                }
            }
        }
        Ok(tried)
    }

    /// The plan by which [`Self::try_input`] gets its result.
    #[must_use]
    pub fn fitted_to(self, input: &[u8]) -> Self {
        let glance = |launch: &Launch| {
            let mut launch = launch.clone();
            launch.limits.time = launch.limits.time.min(GLANCE * 4);
            rootward_runner::survey(&launch, input)
        };
        Need::ALL.into_iter().fold(self, |plan, need| {
            let shows =
                |it: &Launch| glance(it).is_ok_and(|seen| need.shows(&plan, it, input, &seen));
            let is_wanted = plan.each_launch().any(shows);
            let fitted = is_wanted.then(|| plan.meeting(need));
            fitted
                .filter(|it| glance(&it.launch).is_ok())
                .unwrap_or(plan)
        })
    }

    fn meeting(&self, need: Need) -> Self {
        let mut plan = self.clone();
        for launch in [&mut plan.launch].into_iter().chain(&mut plan.asan) {
            need.meet(launch);
        }
        plan
    }

    /// Runs an input that has been examined once more on each build, to see which files it uses.
    /// A crash that then proves to be the set-up's doing counts as unreproduced.
    pub fn survey(&self, input: &[u8], outcome: Outcome) -> Tried {
        let was_cut_off = match &outcome {
            Outcome::Crashed(finding) => {
                let mut obstacles = finding.setbacks.iter().map(|it| &it.obstacle);
                finding.kind == Kind::Timeout || obstacles.any(|it| *it == Obstacle::HitLimit)
            }
            Outcome::Unreproduced { hindrance, .. } => *hindrance == Some(Hindrance::Stopped),
        };
        let needs_asan = matches!(&outcome, Outcome::Crashed(finding) if finding.needs_asan);
        let mut tried = Tried::from(outcome);
        tried.files.is_complete = !was_cut_off;
        for (index, launch) in self.each_launch().enumerate() {
            let mut launch = launch.clone();
            if was_cut_off {
                launch.limits.time = launch.limits.time.min(GLANCE);
            }
            let survey = rootward_runner::survey(&launch, input).unwrap_or_default();
            tried.files.is_complete &= survey.is_complete;
            let is_shown = |need: &Need| need.shows(self, &launch, input, &survey);
            tried.needs.extend(Need::ALL.into_iter().filter(is_shown));
            if index == usize::from(needs_asan) {
                self.review(&mut tried.outcome, &launch, input, &survey);
            }
            for touch in survey.touches {
                match (touch.is_refused, touch.purpose) {
                    (false, _) => tried.files.touches.push(touch),
                    (true, Purpose::Read) => tried.lack(LackKind::Read, &touch.path),
                    (true, _) => tried.lack(LackKind::Write, &touch.path),
                }
            }
        }
        tried
    }

    /// Corrects and completes an outcome by the survey of the build that gave it.
    fn review(&self, outcome: &mut Outcome, launch: &Launch, input: &[u8], survey: &Survey) {
        if let Outcome::Crashed(finding) = outcome {
            let suspect = Suspect {
                finding,
                launch,
                survey,
                input,
                clean: self.clean.first().map(Vec::as_slice),
            };
            if let Some(dismissal) = suspect.dismissal() {
                *outcome = dismissal;
            }
        }
        if let (Outcome::Unreproduced { conduct, .. }, Some(run)) = (outcome, &survey.run) {
            // A runtime's message is as good as the program's own.
            let report = rootward_sanitizer::parse(&run.output).filter(|it| !it.tool.is_runtime());
            *conduct = Conduct {
                printed: rootward_sanitizer::excerpt(&run.output, report.as_ref()),
                left_input_unread: survey.left_input_unread,
                exit_status: match run.status {
                    Status::Exited(status) => Some(status),
                    _ => None,
                },
            };
        }
    }
}

impl Tried {
    pub(crate) fn lack(&mut self, kind: LackKind, path: &Path) {
        let path = OsText::from(path).to_string();
        self.lacks.push(Lack { kind, path });
    }

    /// Many programs try to write a log or a cache, and do the same without it.
    pub(crate) fn was_hindered(&self) -> bool {
        self.lacks.iter().any(|it| it.kind != LackKind::Write)
    }

    /// The outcome, which now says what the run lacked.
    pub(crate) fn into_outcome(mut self) -> Outcome {
        let was_hindered = self.was_hindered();
        self.lacks.sort();
        self.lacks.dedup();
        self.lacks.truncate(MOST_LACKS);
        match &mut self.outcome {
            Outcome::Crashed(finding) => finding.lacks = self.lacks,
            Outcome::Unreproduced {
                reason, hindrance, ..
            } => {
                reason.extend(
                    self.lacks
                        .iter()
                        .map(|it| format!("; {}", rootward_report::lack(it))),
                );
                *hindrance = hindrance.or(was_hindered.then_some(Hindrance::LackedFile));
            }
        }
        self.outcome
    }
}
