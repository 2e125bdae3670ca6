//! The slice as a picture: from the input's bytes, through the cause, to the crash.
//!
//! It is two lists of links, which the stylesheet lays out from left to right, or downwards on a
//! phone. Only the curves are SVG, and what they show is also said in words.

mod graph;

use super::bytes::Input;
use super::text::{Prose, Text, count, sentence};
use super::words::Word;
use super::{block, contrast, story};
use graph::{Arrow, Branch, Graph, Node};
use maud::{Markup, html};
use rootward_finding::{Finding, Place};
use rootward_report::{self as report, clip, short_place};
use rootward_service::Explanation;

const LONGEST_SOURCE: usize = 160;

/// Nothing for a finding that knows only one place.
pub fn card(crash: &Explanation, input: &Input<'_>) -> Markup {
    let finding = &crash.finding;
    let graph = Graph::of(finding);
    if !graph.is_worth_drawing() {
        return html! {};
    }
    let title = match (story::is_traced(finding), input.is_marked()) {
        (true, true) => "From the input to the crash",
        (true, false) => "The way to the crash",
        (false, _) => "What happened, in order",
    };
    html! {
        figure.card.slice.untraced[!story::is_traced(finding)].guessed[story::is_guess(finding)] {
            header { h2 { (title) } (legend(finding, input, &graph)) }
            div class={ "graph links-" (graph.chain.len()) " columns-" (graph.columns) } {
                ol.chain {
                    @for (at, node) in graph.chain.iter().enumerate() {
                        li class={ "at-" (at) } { (draw(crash, input, node, html! {})) }
                    }
                }
                @if !graph.branches.is_empty() {
                    (curves(&graph))
                    ul.branches aria-label="Beside the chain" {
                        @for branch in &graph.branches { (beside(crash, input, &graph, branch)) }
                    }
                }
            }
        }
    }
}

fn legend(finding: &Finding, input: &Input<'_>, graph: &Graph) -> Markup {
    let has_candidates = (graph.branches.iter()).any(|it| matches!(it.node, Node::Candidate(_)));
    html! {
        span.faint {
            @if !story::is_traced(finding) {
                "Not traced: the arrows show only the order. "
            } @else if !input.is_marked() {
                "The bad value was not traced to bytes of the input. "
            }
            @if has_candidates { "A dashed box is another " (Word::Candidate) " for the cause." }
        }
    }
}

/// The gap between the two rows is 1 wide and 1 high.
fn curves(graph: &Graph) -> Markup {
    let middle = |at: usize, of: usize| (at as f64 + 0.5) / of as f64;
    html! {
        svg.curves viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true" {
            @for branch in &graph.branches {
                @if let Arrow::Chain(at) = branch.arrow {
                    @let (from, to) = (middle(branch.column, graph.columns), middle(at, graph.chain.len()));
                    path.candidate[matches!(branch.node, Node::Candidate(_))] d=(format!("M{from:.4} 1C{from:.4} .3 {to:.4} .7 {to:.4} 0")) {}
                }
            }
        }
        // Apart from the curves, which are stretched.
        .heads aria-hidden="true" {
            @for at in 0..graph.chain.len() {
                span.head[graph.branches.iter().any(|it| it.arrow == Arrow::Chain(at))] {}
            }
        }
    }
}

fn beside(crash: &Explanation, input: &Input<'_>, graph: &Graph, branch: &Branch) -> Markup {
    let flow = html! {
        @match branch.joins {
            Some(step) => span.faint.unseen[branch.arrow != Arrow::None] { "Leads to step " (step + 1) },
            // A finding from before candidates were linked would say so of them all.
            None if graph.branches.iter().all(|it| it.joins.is_none() || matches!(it.node, Node::Step(_))) => {},
            None => span.faint { "Not linked to a step" },
        }
    };
    let place = branch
        .towards
        .map_or("loose".to_owned(), |at| format!("at-{at}"));
    let arrow = match branch.arrow {
        Arrow::Chain(_) => "to-chain",
        Arrow::Next => "to-next",
        Arrow::None => "",
    };
    html! {
        li class={ "column-" (branch.column) " " (place) " " (arrow) } { (draw(crash, input, &branch.node, flow)) }
    }
}

fn draw(crash: &Explanation, input: &Input<'_>, node: &Node, more: Markup) -> Markup {
    let finding = &crash.finding;
    html! {
        @match node {
            Node::Input => a.node.input href="#input" { span.role { "Input" } (input.glimpse()) (more) },
            Node::Step(index) => (step(crash, *index, more)),
            Node::Folded(steps) => a.node.folded href={ "#step-" (steps.start + 1) } {
                span.role { "Steps " (steps.start + 1) "–" (steps.end) }
                p { (count(steps.len() as u64, "more step")) }
            },
            Node::Candidate(index) => {
                @let other = &finding.other_causes[*index];
                a.node.candidate href={ "#candidate-" (index + 2) } {
                    span.role { (story::rank(*index)) }
                    p { (Prose(&sentence(&report::other_cause(finding.kind, other)))) }
                    (source(crash, &other.place))
                    (more)
                    (place(&other.place))
                }
            }
        }
    }
}

fn step(crash: &Explanation, index: usize, more: Markup) -> Markup {
    let finding = &crash.finding;
    let step = &finding.steps[index];
    let is_cause = finding.cause.step == Some(index);
    let is_last = index + 1 == finding.steps.len();
    let rival = (finding.other_causes.iter()).position(|other| story::is_same(other, step));
    html! {
        a.node.cause[is_cause].last[is_last] href={ "#step-" (index + 1) } {
            span.roles {
                span.count { (index + 1) }
                @if is_cause { (story::role(finding)) }
                @if is_last { span.role.crash { "Crash" } }
                @if !is_cause && !is_last && block::is_allocation(&step.fact) {
                    span.role { "The block" }
                }
                @if let Some(rival) = rival { span.rival { (story::rank(rival)) } }
            }
            p { (Prose(&sentence(&report::note(finding.kind, step)))) }
            @if let Some(unsaid) = report::unsaid(finding.kind, step) {
                span.values {
                    span.held { (Prose(&unsaid)) }
                    @if is_cause { (contrast::in_brief(&finding.cause.support)) }
                }
            }
            (source(crash, &step.place))
            (more)
            (place(&step.place))
        }
    }
}

fn source(crash: &Explanation, place: &Place) -> Markup {
    html! {
        @if let Some(line) = crash.source_at(place) {
            code.source {
                // A browser would break the line at an arrow's hyphen.
                @for (index, part) in clip(line.trim(), LONGEST_SOURCE).split("->").enumerate() {
                    @if index > 0 { span.arrow { "->" } }
                    (Text(part))
                }
            }
        }
    }
}

/// On two lines, as a box is narrow.
fn place(place: &Place) -> Markup {
    html! {
        span.at title=(Text(&place.to_string())) {
            span.file { (Text(&short_place(place))) } " "
            @if let Some(name) = &place.function { span.function { (Text(&report::short_name(name))) } }
        }
    }
}
