//! Why a bug's crashes are one bug.

use crate::pages::text::{Text, count};
use maud::{Markup, html};
use rootward_finding::{Confidence, Kind, Method, Place};
use rootward_service::{Bug, BugId, Link, Sketch, Traits};
use std::collections::{BTreeMap, HashSet};

/// How a crash came to be in a bug.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    SplitFrom(BugId),
    /// It has the cause that is shown.
    Shown(Confidence, Method),
    /// It has another.
    Joined(Link),
    Merged,
}

/// What a tool that groups by the top of the stack would tell apart.
pub fn stacks(bug: &Sketch) -> HashSet<(&str, &Place)> {
    let traits = bug.groups.iter().map(|(group, _)| &group.traits);
    traits.map(|it| (&*it.signature, &it.site)).collect()
}

pub fn reasons(bug: &Bug, sketch: &Sketch) -> Markup {
    let mut counts = BTreeMap::<_, u64>::new();
    for ((group, _), link) in sketch.groups.iter().zip(&sketch.links) {
        *counts
            .entry(reason(sketch, &group.traits, *link))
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
    }
}

fn reason(sketch: &Sketch, traits: &Traits, link: Option<Link>) -> Reason {
    let shown = sketch.groups.first().map(|(group, _)| group.traits.cause);
    match (link, sketch.split_from) {
        (None, _) => Reason::Merged,
        (_, Some(from)) => Reason::SplitFrom(from),
        _ if shown == Some(traits.cause) => Reason::Shown(sketch.confidence, sketch.method),
        (Some(link), _) => Reason::Joined(link),
    }
}

fn explain(reason: &Reason, bug: &Bug, is_alone: bool) -> Markup {
    let finding = &bug.example.finding;
    html! {
        @match reason {
            Reason::Shown(Confidence::Low, _) if is_alone => "has only a guess. Others with the same guess will join it.",
            Reason::Shown(Confidence::Low, Method::Stack) => {
                "could not be traced, and ended with the same top of stack. They may be several bugs, or part of another."
            }
            Reason::Shown(Confidence::Low, _) => "got the same guess. They may be several bugs.",
            Reason::Shown(..) if is_alone => "leads back to this line. Others that do will join it.",
            Reason::Shown(..) if finding.kind == Kind::StackExhaustion => "ran out of stack in the same recursion.",
            Reason::Shown(..) => {
                "led back to the same line, each examined by itself."
                @if let Some(detail) = &finding.cause.discriminator {
                    " They also share " code { (Text(detail)) } ", which tells this bug from others on that line."
                }
            }
            Reason::Joined(Link::Cause) => "led back to another of this bug's causes, which a shared stack or variable ties to this one.",
            Reason::Joined(Link::Alias) => "led back to the same line of source, or to the same fault on a line next to it.",
            Reason::Joined(Link::Stack) => "had no sure cause, and joined by sharing a stack with another crash of this bug.",
            Reason::Joined(Link::OtherCause) => {
                "had no sure cause, and joined by ending at this bug's crash site with its cause a close second."
            }
            Reason::Joined(Link::Line) => "had only a guess, and joined because that falls on this bug's line.",
            Reason::Merged => "came from bugs that were merged in by hand, with no evidence of this cause.",
            Reason::SplitFrom(from) => {
                "came from " a.name href={ "/bugs/" (from) } { (from) } ", by a split made by hand."
            }
        }
    }
}
