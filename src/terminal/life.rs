//! Bugs' states and histories, and what `verify`, `reproduce` and `minimize` found.

use super::page::{Cell, Page, headings, plain, style};
use super::words::{count, place_in_function};
use itertools::Itertools;
use rootward_finding::Finding;
use rootward_service::export::date;
use rootward_service::{
    Bug, Evidence, Minimized, Reproduced, State, Subject, TargetName, Verdict, Verified, describe,
};

pub fn state(state: State) -> Cell {
    let style = match state {
        State::Open => style::PLAIN,
        State::Fixed => style::GOOD,
        State::Regressed => style::BAD,
        State::Ignored => style::FAINT,
    };
    (style, state.word().to_owned())
}

/// One line for a bug that has just been changed.
pub fn standing(bug: &Bug) -> Page {
    let (state_style, word) = state(bug.state);
    let mut page = Page::default();
    page.text(format_args!("{} is ", bug.id));
    page.put(state_style, word).line(format_args!(
        ", with {}: {}",
        count(bug.crash_count, "crash"),
        bug.example.title()
    ));
    page
}

/// A row for each event, and for each further line of a note.
pub fn history(bug: &Bug) -> Vec<Vec<Cell>> {
    let mut rows = Vec::new();
    for event in &bug.history {
        let mut when = date(event.time);
        for line in describe(event).lines() {
            rows.push(vec![(style::FAINT, std::mem::take(&mut when)), plain(line)]);
        }
    }
    rows
}

fn verdict(verdict: Verdict) -> Cell {
    let (style, words) = match verdict {
        Verdict::Fixed => (style::GOOD, "fixed"),
        Verdict::Unchecked => (style::WARNING, "unchecked"),
        Verdict::CrashingDifferently => (style::BAD, "crashing differently"),
        Verdict::Flaky => (style::WARNING, "flaky"),
        Verdict::StillCrashing => (style::BAD, "still crashing"),
    };
    (style, words.to_owned())
}

fn fault(finding: &Finding) -> String {
    let at = place_in_function(&finding.cause.place);
    format!("{} from {at}", finding.kind.words())
}

fn grounds(verified: &Verified) -> String {
    let tally = format!(
        "{} of {} pass now",
        verified.passed.len(),
        count(verified.checked, "input")
    );
    let crashes = |finding: &Finding, bug| match bug == verified.bug.id {
        true => fault(finding),
        false => format!("now {} ({bug})", fault(finding)),
    };
    match &verified.evidence {
        None => format!("{tally}, and {}", count(verified.variants, "variant")),
        Some(Evidence::Inconclusive(crash, why)) => format!("{crash}: {why}"),
        Some(Evidence::Crashed(crash, finding, bug)) => {
            format!("{tally}; {crash}: {}", crashes(finding, *bug))
        }
        Some(Evidence::Variant(crash, finding, bug)) => {
            format!(
                "{tally}, but not a variant, kept as {crash}: {}",
                crashes(finding, *bug)
            )
        }
    }
}

/// A patch is evidence about what is one bug.
fn regroupings(all: &[Verified]) -> Vec<String> {
    const MOST_IDS: usize = 20;
    let mut offers = Vec::new();
    for verified in all.iter().filter(|it| it.is_partly_cured()) {
        let ids = match &verified.passed[..] {
            few if few.len() <= MOST_IDS => few.iter().join(" "),
            _ => "ID... (--json lists them as `cured`)".to_owned(),
        };
        let bug = verified.bug.id;
        offers.push(format!(
            "this build cures part of {bug}; if that part is a bug of its own: rootward split {ids}"
        ));
    }
    let fixed = all.iter().filter(|it| it.is_newly_fixed());
    let fixed = Vec::from_iter(fixed.map(|it| it.bug.id.to_string()));
    if fixed.len() > 1 {
        let (number, ids) = (fixed.len(), fixed.join(" "));
        offers.push(format!(
            "this build cures {number} bugs at once; if one change did that: rootward merge {ids}"
        ));
    }
    offers
}

pub fn verification(target: &TargetName, all: &[Verified]) -> Page {
    let mut page = Page::default();
    let mut rows = vec![headings(&["BUG", "VERDICT", "STATE", "BECAUSE"])];
    for verified in all {
        rows.push(vec![
            plain(verified.bug.id),
            verdict(verified.verdict),
            state(verified.state),
            plain(grounds(verified)),
        ]);
    }
    let tally = all.iter().map(|it| it.verdict).sorted().dedup_with_count();
    let part = |(number, kind): (usize, Verdict)| format!("{number} {}", verdict(kind).1);
    let summary = match all.is_empty() {
        true => "no bugs to verify".to_owned(),
        false => {
            page.table("", &rows).end();
            for offer in regroupings(all) {
                page.line(offer);
            }
            tally.map(part).join(", ")
        }
    };
    page.put(style::STRONG, format_args!("{target}: {summary}"))
        .end();
    page
}

/// One line, which a bisection prints for each commit.
pub fn reproduced(Subject { bug, crash, .. }: &Subject, done: &Reproduced) -> Page {
    let (finding, home) = match &done.evidence {
        None => return answer((style::GOOD, "passes"), format!("{} of {bug}", crash.id)),
        Some(Evidence::Inconclusive(_, why)) => return cannot_tell(why),
        Some(Evidence::Crashed(_, finding, home) | Evidence::Variant(_, finding, home)) => {
            (finding, home)
        }
    };
    let what = fault(finding);
    match done.verdict {
        Verdict::CrashingDifferently => cannot_tell(format!(
            "{} crashes in another way: {what} ({home})",
            crash.id
        )),
        Verdict::Flaky => answer(
            (style::BAD, "crashes"),
            format!("{bug}, in some runs: {what}"),
        ),
        _ => answer((style::BAD, "crashes"), format!("{bug}: {what}")),
    }
}

pub fn cannot_tell(why: impl std::fmt::Display) -> Page {
    answer((style::WARNING, "cannot tell"), why)
}

fn answer((style, word): (anstyle::Style, &str), rest: impl std::fmt::Display) -> Page {
    let mut page = Page::default();
    page.put(style, word).line(format_args!(": {rest}"));
    page
}

pub fn minimized(done: &Minimized, path: impl std::fmt::Display) -> Page {
    let (old, new) = (&done.original, &done.smallest);
    let mut page = Page::default();
    let size = count(new.size, "byte");
    match new.id == old.id {
        true => page.line(format_args!("{} stays at {size}", old.id)),
        false => page.line(format_args!(
            "{} shrank from {} to {size}, as {} of {}",
            old.id, old.size, new.id, done.bug
        )),
    };
    page.line(format_args!("input: {path}"));
    page
}
