//! One bug: which line is wrong, why, and why its crashes belong together.

mod crashes;
mod fan;
mod manage;
mod related;
mod together;

use super::bytes::Input;
use super::code::Excerpts;
use super::text::{Ago, Prose, Text, number, sentence};
use super::words::{self, Word};
use super::{Page, Section, View, block, check, parts, repeat, slice, story};
use crate::params;
use crate::problem::Problem;
use maud::{Markup, html};
use rootward_report as report;
use rootward_service::{Bug, Scope, Sketch};

pub fn page(view: &View<'_>, id: &str) -> Result<Page, Problem> {
    let bug = view.service().bug_named(&params::bug(id)?)?;
    let all = view.service().survey(bug.target())?;
    let sketch = all.iter().find(|sketch| sketch.id == bug.id);
    let sketch = sketch.ok_or_else(|| Problem::not_found("the bug's crashes have just gone"))?;
    let lookalikes = related::find(view, &bug, &all)?;
    let (excerpts, finding) = (Excerpts::new(view, &bug.example), &bug.example.finding);
    let input = Input::new(view, &bug.example.crash, Some(finding));
    let mut vocabulary = words::of_finding(finding);
    vocabulary.extend([Word::Stack, Word::Site]);
    let body = html! {
        #heading .heading data-live {
            div {
                .meta.over {
                    strong { (sentence(finding.kind.words())) }
                    (parts::severity(bug.severity.level))
                    (parts::state(bug.state))
                    (parts::doubt(finding.cause.confidence))
                    span.name { (bug.id) }
                }
                h1 { (Prose(&sentence(&report::summary(finding.kind, &finding.cause)))) }
            }
            (manage::actions(view, &bug))
        }
        #slice data-live { (slice::card(&bug.example, &input)) }
        .columns {
            .stack {
                (story::cause(&excerpts))
                #check data-live { (check::card(&bug, &excerpts)) }
                section #input .card data-live { (input.excerpt()) }
                section #story .card data-live {
                    header {
                        h2 { @if story::is_traced(finding) { "From cause to crash" } @else { "What is known" } }
                        span.faint {
                            "as in " a.name href={ "/crashes/" (bug.example.crash.id) } { (bug.example.crash.id) }
                        }
                    }
                    (story::steps(&excerpts))
                }
                #others data-live { (story::other_causes(&excerpts)) }
                #quotes .stack data-live { (story::quotes(finding)) }
                #block data-live { (block::card(&bug.example)) }
                section #together .card data-live {
                    header { h2 { "Why these crashes are together" } }
                    .padded {
                        (fan::picture(&bug, sketch))
                        (together::reasons(&bug, sketch))
                    }
                }
                (crashes::card(view, &bug, sketch)?)
            }
            aside.stack {
                (facts(&bug, sketch))
                #related data-live { (related::card(&lookalikes)) }
                (repeat::card(view, &bug.example, Some(bug.id)))
                (manage::history(view, &bug))
            }
        }
        (words::explained(&vocabulary))
        @if view.may(Scope::Manage) { (manage::dialogs(&bug, &lookalikes)) }
    };
    let is_changing = excerpts.lacks_colours() || repeat::is_minimizing(view, &bug.example.crash);
    let page = Page::new(bug.example.title().replace('`', ""), body).of(bug.target());
    Ok(page.under(Section::Bugs).changing(is_changing))
}

fn facts(bug: &Bug, sketch: &Sketch) -> Markup {
    let finding = &bug.example.finding;
    let figure = |value, noun, to| parts::figure(value, report::noun_for(value, noun), Some(to));
    html! {
        section #facts .card data-live aria-label="Facts" {
            .figures.spread {
                (figure(bug.crash_count, "crash", "#crashes"))
                (figure(together::stacks(sketch).len() as u64, "stack", "#together"))
                (figure(bug.sites.len() as u64, "crash site", "#together"))
            }
            dl.facts {
                @if let Some((first, last)) = sketch.first_seen().zip(sketch.last_seen()) {
                    dt { "First seen" } dd { (Ago(first)) }
                    dt { "Last seen" } dd { (Ago(last)) }
                }
                dt { "Severity" } dd { (parts::severity(bug.severity.level)) ": " (Text(report::harm(&bug.severity.harm))) }
                @if bug.flaky_count > 0 { dt { "Flaky" } dd { (number(bug.flaky_count)) " crash only in some runs" } }
                @for hidden in &bug.hides {
                    dt { "Hides" }
                    dd { (Prose(&hidden.describe())) " (" a.name href={ "/crashes/" (hidden.crash) } { (hidden.crash) } ")" }
                }
                (parts::engine(finding))
            }
        }
    }
}
