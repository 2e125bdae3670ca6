//! An outcome, with the files that it rests on and those that the run could not have.

use crate::{OsText, Plan};
use rootward_finding::{Hindrance, Kind, Lack, LackKind, Obstacle, Outcome};
use rootward_runner::{Purpose, Survey};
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
}

/// Nothing is known of its files, so it is never reused.
impl From<Outcome> for Tried {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            files: Survey::default(),
            lacks: Vec::new(),
        }
    }
}

impl Plan {
    /// Runs an input that has been examined once more on each build, to see which files it uses.
    pub fn survey(&self, input: &[u8], outcome: Outcome) -> Tried {
        let was_cut_off = match &outcome {
            Outcome::Crashed(finding) => {
                let mut obstacles = finding.setbacks.iter().map(|it| &it.obstacle);
                finding.kind == Kind::Timeout || obstacles.any(|it| *it == Obstacle::HitLimit)
            }
            Outcome::Unreproduced { hindrance, .. } => *hindrance == Some(Hindrance::Stopped),
        };
        let mut tried = Tried::from(outcome);
        tried.files.is_complete = !was_cut_off;
        for launch in [&self.launch].into_iter().chain(&self.asan) {
            let mut launch = launch.clone();
            if was_cut_off {
                launch.limits.time = launch.limits.time.min(GLANCE);
            }
            let survey = rootward_runner::survey(&launch, input).unwrap_or_default();
            tried.files.is_complete &= survey.is_complete;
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
            Outcome::Unreproduced { reason, hindrance } => {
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
