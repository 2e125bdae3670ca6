//! The words that a page uses and a newcomer does not know. Each links to its meaning, at the foot.

use super::text::sentence;
use maud::{Markup, Render, html};
use rootward_feedback::Strategy;
use rootward_finding::{Confidence, Finding, Support};

#[derive(Clone, Copy, Debug)]
pub enum Word {
    TriageQueue,
    NotReproduced,
    Stack,
    Site,
    LikelyCause,
    Guess,
    Candidate,
    CleanRun,
    Variant,
    FuzzerQueue,
    Gate,
    Veto,
    Floor,
    LessEffort,
    EventSet,
    FMeasure,
    Switch,
    Strategy(Strategy),
}

impl Word {
    fn entry(self) -> (&'static str, &'static str) {
        match self {
            Self::TriageQueue => (
                "triage queue",
                "The inputs that wait for Rootward to run them and find their cause. It is not the fuzzer's queue.",
            ),
            Self::NotReproduced => (
                "not reproduced",
                "The input did not crash the target's build, so it is in no bug.",
            ),
            Self::Stack => (
                "stack",
                "The line where a crash ends, and the three functions of your own above it. Other tools count each as a bug.",
            ),
            Self::Site => ("crash site", "The line where a crash ends."),
            Self::LikelyCause => (
                "likely cause",
                "Traced back from the crash and ranked first, but not confirmed.",
            ),
            Self::Guess => (
                "guess",
                "Taken from the stack or a sanitizer's report. The fault may have begun earlier.",
            ),
            Self::Candidate => (
                "candidate",
                "A line that may be the cause. They are ranked, and the first is the one that the page blames.",
            ),
            Self::CleanRun => (
                "clean run",
                "A run on an input that does not crash: one of the target's clean inputs, or of the fuzzer's queue.",
            ),
            Self::Variant => (
                "passing variant",
                "A copy of the crashing input with some bytes changed, which gets as far and does not crash.",
            ),
            Self::FuzzerQueue => (
                "fuzzer's queue",
                "The inputs that the fuzzer keeps in order to mutate them. Each is an entry. It is not the triage queue.",
            ),
            Self::Gate => (
                "gate",
                "Gives each entry its chance of being mutated when the fuzzer picks it. An open gate accepts every entry.",
            ),
            Self::Veto => (
                "veto",
                "One time that the gate made the fuzzer pass over an entry. The entry stays in the fuzzer's queue.",
            ),
            Self::Floor => (
                "floor",
                "A share of the entries is always accepted, even if unwanted, so that the fuzzer does not starve.",
            ),
            Self::LessEffort => (
                "less effort",
                "Entries that have had much time, or whose offspring only hit known bugs, are mutated less.",
            ),
            Self::EventSet => (
                "event set",
                "Four things that are counted over a run, by which the model judges it. There is a best set and a next.",
            ),
            Self::FMeasure => (
                "F-measure",
                "How well a set tells crashing runs from others, from 0 to 1.",
            ),
            Self::Switch => (
                "switch",
                "A change to the other event set, when crashes dry up or only repeat one bug.",
            ),
            Self::Strategy(strategy) => (strategy.name(), mutates(strategy)),
        }
    }

    fn anchor(self) -> String {
        let name = self.entry().0.to_lowercase();
        format!("word-{}", name.replace(' ', "-").replace('\'', ""))
    }

    /// A link to its meaning, which reads as `text`.
    pub fn spelt(self, text: &str) -> Markup {
        html! { a.word href={ "#" (self.anchor()) } title=(self.entry().1) { (text) } }
    }
}

impl Render for Word {
    fn render(&self) -> Markup {
        self.spelt(self.entry().0)
    }
}

/// What a strategy does, since its name does not say.
pub fn mutates(strategy: Strategy) -> &'static str {
    match strategy {
        Strategy::Shuffled => {
            "Mutates as 3-a does, by a model whose labels were shuffled. It shows what chance alone would do."
        }
        Strategy::Similar => {
            "Mutates the entries that run like past crashes, judged by the best event set."
        }
        Strategy::Different => {
            "Mutates the entries that run unlike past crashes, judged by the best event set."
        }
        Strategy::DifferentByNext => {
            "Mutates the entries that run unlike past crashes, judged by the next event set."
        }
        Strategy::DualSimilar => {
            "Mutates the entries that run like past crashes, judged by each event set in turn."
        }
        Strategy::DualDifferent => {
            "Mutates the entries that run unlike past crashes, judged by each event set in turn."
        }
        Strategy::Portfolio => {
            "Some instances mutate the entries that run like past crashes and some the others, or they take turns."
        }
        Strategy::Even => {
            "Mutates every entry, but none for long, and less if it only repeats known bugs. It needs no model."
        }
        Strategy::Off => "Leaves the fuzzer alone. Its crashes are still triaged.",
        _ => "Chooses the entries that the fuzzer mutates.",
    }
}

/// Those that come up in telling of a finding.
pub fn of_finding(finding: &Finding) -> Vec<Word> {
    let contrasts = finding.cause.support.iter().filter_map(|it| match it {
        Support::Contrast { runs, .. } => Some(*runs),
        _ => None,
    });
    let runs = Vec::from_iter(contrasts.chain(finding.guard.as_ref().map(|it| it.runs)));
    let confidence = finding.cause.confidence;
    let has_candidates = !finding.other_causes.is_empty() || !finding.cause.fields.is_empty();
    let words = [
        (Word::LikelyCause, confidence == Confidence::Medium),
        (Word::Guess, confidence == Confidence::Low),
        (Word::Candidate, has_candidates),
        (Word::CleanRun, runs.iter().any(|it| it.clean > 0)),
        (Word::Variant, runs.iter().any(|it| it.neighbours > 0)),
    ];
    (words.into_iter())
        .filter_map(|(word, is_used)| is_used.then_some(word))
        .collect()
}

/// The foot of a page that uses these words.
pub fn explained(words: &[Word]) -> Markup {
    html! {
        section #words .words data-live hidden[words.is_empty()] {
            h2 { "Words on this page" }
            dl {
                @for word in words {
                    @let (name, meaning) = word.entry();
                    div id=(word.anchor()) { dt { (sentence(name)) } " " dd { (meaning) } }
                }
            }
        }
    }
}
