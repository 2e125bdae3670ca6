//! Why a bug's crashes are one bug, and which bugs only look like it.

use crate::pages::headlines::Headline;
use crate::pages::text::{Prose, Text, count, sentence};
use crate::pages::{View, parts};
use crate::problem::Problem;
use maud::{Markup, html};
use rootward_finding::{Kind, Method, Place};
use rootward_service::{Bug, BugId, Sketch, Traits};
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

const MOST_LOOKALIKES: usize = 5;

/// Another bug, some of whose crashes end just as this one's do.
pub type Lookalike = (BugId, Arc<Headline>);

/// How a crash came to be in a bug.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    SplitFrom(BugId),
    Traced,
    Guessed(Method),
    JoinedByLine,
    JoinedByStack,
    Merged,
}

/// What a tool that groups by the top of the stack would tell apart.
pub fn stacks(bug: &Sketch) -> HashSet<(&str, &Place)> {
    let traits = bug.groups.iter().map(|(group, _)| &group.traits);
    traits.map(|it| (&*it.signature, &it.site)).collect()
}

pub fn lookalikes(
    view: &View<'_>,
    bug: &Bug,
    sketch: &Sketch,
    all: &[Sketch],
) -> Result<Vec<Lookalike>, Problem> {
    let ours = stacks(sketch);
    let others = all.iter().filter(|other| other.id != bug.id);
    let alike = others.filter(|other| !stacks(other).is_disjoint(&ours));
    let mut found = Vec::new();
    for other in alike.take(MOST_LOOKALIKES) {
        let headline = (view.app.browser.headlines).read(view.service(), bug.target(), other)?;
        found.extend(headline.map(|headline| (other.id, headline)));
    }
    Ok(found)
}

pub fn reasons(bug: &Bug, sketch: &Sketch, lookalikes: &[Lookalike]) -> Markup {
    let mut counts = BTreeMap::<_, u64>::new();
    for (group, _) in &sketch.groups {
        *counts
            .entry(reason(bug, sketch, &group.traits))
            .or_default() += group.count;
    }
    let stacks = stacks(sketch).len() as u64;
    html! {
        ul.reasons {
            @for (reason, crashes) in &counts {
                li { strong { (count(*crashes, "crash")) } " " (explain(reason, bug, *crashes == 1)) }
            }
            @if stacks > 1 {
                li.faint {
                    "They end in " (count(stacks, "distinct stack")) ", which grouping by stack would report as " (count(stacks, "bug")) "."
                }
            }
            @if counts.is_empty() { li.faint { "It has no crashes left, and is kept for its history." } }
        }
        @if !lookalikes.is_empty() {
            .lookalikes {
                h3 { "Kept apart: the same top of stack, and another cause" }
                @for (id, headline) in lookalikes {
                    div {
                        a href={ "/bugs/" (id) } { (Prose(&sentence(&headline.summary))) } " " (parts::place(&headline.place))
                    }
                }
            }
        }
    }
}

fn reason(bug: &Bug, sketch: &Sketch, traits: &Traits) -> Reason {
    let all = || sketch.groups.iter().map(|(group, _)| &group.traits);
    let is_traced = |it: &Traits| it.method == Method::ReverseExecution;
    let shares_line = |it: &Traits| traits.line.is_some() && it.line == traits.line;
    if bug.merged.contains(&traits.cause) {
        Reason::Merged
    } else if let Some(from) = sketch.split_from {
        Reason::SplitFrom(from)
    } else if is_traced(traits) {
        Reason::Traced
    } else if all().any(|it| is_traced(it) && shares_line(it)) {
        Reason::JoinedByLine
    } else if all().any(|it| is_traced(it) && it.signature == traits.signature) {
        Reason::JoinedByStack
    } else {
        Reason::Guessed(traits.method)
    }
}

fn explain(reason: &Reason, bug: &Bug, is_alone: bool) -> Markup {
    let finding = &bug.example.finding;
    // After a merge, the crash that speaks for the bug may be one that came with it.
    let detail = finding
        .cause
        .discriminator
        .as_ref()
        .filter(|_| bug.merged.is_empty());
    html! {
        @match reason {
            Reason::Traced if is_alone => "was traced to its cause. Others with that cause will join it.",
            Reason::Guessed(_) if is_alone => "could not be traced. Others with the same guess will join it.",
            Reason::Traced if finding.kind == Kind::StackExhaustion => "ran out of stack in the same recursion.",
            Reason::Traced => {
                "led back to the same line, each traced by itself."
                @if let Some(detail) = detail {
                    " They also share " code { (Text(detail)) } ", which tells this bug from others on that line."
                }
            }
            Reason::Guessed(Method::Sanitizer) => {
                "could not be traced, and got a sanitizer's report that points at the same line. They may be several bugs."
            }
            Reason::Guessed(_) => {
                "could not be traced, and ended with the same top of stack. They may be several bugs, or part of another."
            }
            Reason::JoinedByLine => {
                "could not be traced, and joined because the guess falls on the traced cause's line."
            }
            Reason::JoinedByStack => {
                "could not be traced, and joined because the top of the stack is that of a traced crash of this bug and no other."
            }
            Reason::Merged => "came from bugs that were merged in by hand.",
            Reason::SplitFrom(from) => {
                "came from " a.name href={ "/bugs/" (from) } { (from) } ", by a split made by hand."
            }
        }
    }
}
