//! One bug: which line is wrong, why, and why its crashes belong together.

mod fan;
mod manage;
mod together;

use super::code::Excerpts;
use super::text::{Ago, Prose, Text, count, number, sentence};
use super::{Page, Section, View, block, inputs, parts, repeat, story};
use crate::problem::Problem;
use crate::routes::params;
use maud::{Markup, html};
use rootward_report as report;
use rootward_service::{Bug, CrashList, Scope, Sketch, Standing};
use serde::Deserialize;

const CRASHES_A_PAGE: usize = 10;

#[derive(Deserialize)]
struct Selection {
    /// Lists only the crashes that end here.
    site: Option<String>,
    after: Option<String>,
}

pub fn page(view: &View<'_>, id: &str) -> Result<Page, Problem> {
    let asked: Selection = view.query.parse()?;
    let bug = view.service().bug_named(&params::bug(id)?)?;
    let all = view.service().survey(bug.target())?;
    let sketch = all.iter().find(|sketch| sketch.id == bug.id);
    let sketch = sketch.ok_or_else(|| Problem::not_found("the bug's crashes have just gone"))?;
    let lookalikes = together::lookalikes(view, &bug, &all)?;
    let (excerpts, finding) = (Excerpts::new(view, &bug.example), &bug.example.finding);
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
        .columns {
            .stack {
                (story::cause(&excerpts))
                #others data-live { (story::other_causes(&excerpts)) }
                section #story .card data-live {
                    header {
                        h2 { @if story::is_traced(finding) { "From cause to crash" } @else { "What is known" } }
                        span.faint {
                            "as in " a.name href={ "/crashes/" (bug.example.crash.id) } { (bug.example.crash.id) }
                        }
                    }
                    (story::steps(&excerpts))
                }
                #quotes .stack data-live { (story::quotes(finding)) }
                #block data-live { (block::card(&bug.example)) }
                section #together .card data-live {
                    header { h2 { "Why these crashes are together" } }
                    .padded {
                        (fan::picture(&bug, sketch))
                        (together::reasons(&bug, sketch, &lookalikes))
                    }
                }
                (crashes(view, &bug, sketch, &asked)?)
            }
            aside.stack {
                (facts(&bug, sketch))
                (repeat::card(view, &bug.example))
                (manage::history(view, &bug))
            }
        }
        @if view.may(Scope::Manage) { (manage::dialogs(&bug, &lookalikes)) }
    };
    let is_changing = excerpts.lacks_colours() || repeat::is_minimizing(view, &bug.example.crash);
    let page = Page::new(bug.example.title().replace('`', ""), body).of(bug.target());
    Ok(page.under(Section::Bugs).changing(is_changing))
}

fn facts(bug: &Bug, sketch: &Sketch) -> Markup {
    let finding = &bug.example.finding;
    html! {
        section #facts .card data-live aria-label="Facts" {
            .figures.spread {
                (parts::figure(bug.crash_count, if bug.crash_count == 1 { "crash" } else { "crashes" }, Some("#crashes")))
                @let (stacks, sites) = (together::stacks(sketch).len(), bug.sites.len());
                (parts::figure(stacks as u64, if stacks == 1 { "stack" } else { "stacks" }, Some("#together")))
                (parts::figure(sites as u64, if sites == 1 { "crash site" } else { "crash sites" }, Some("#together")))
            }
            dl.facts {
                @if let Some((first, last)) = sketch.first_seen().zip(sketch.last_seen()) {
                    dt { "First seen" } dd { (Ago(first)) }
                    dt { "Last seen" } dd { (Ago(last)) }
                }
                dt { "Severity" } dd { (parts::severity(bug.severity.level)) ": " (Text(report::harm(&bug.severity.harm))) }
                @if bug.flaky_count > 0 { dt { "Flaky" } dd { (number(bug.flaky_count)) " crash only in some runs" } }
                (parts::engine(finding))
            }
        }
    }
}

fn crashes(
    view: &View<'_>,
    bug: &Bug,
    sketch: &Sketch,
    asked: &Selection,
) -> Result<Markup, Problem> {
    let groups = sketch.groups.iter().map(|(group, _)| group);
    let is_asked = |site: String| asked.site.as_ref().is_none_or(|asked| *asked == site);
    let groups = Vec::from_iter(groups.filter(|group| is_asked(group.traits.site.to_string())));
    let list = CrashList::Groups(groups.iter().map(|group| group.id).collect());
    let after = asked.after.as_deref();
    let page = (view.service()).crashes(bug.target(), list, after, CRASHES_A_PAGE)?;
    let site_of = |crash: &rootward_service::Crash| {
        let holds = |id| matches!(crash.standing, Standing::Grouped { group, .. } if group == id);
        html! {
            @if let Some(group) = groups.iter().find(|group| holds(group.id)) {
                (parts::doubt(group.traits.confidence())) " " (parts::place(&group.traits.site))
            }
        }
    };
    let may_split = view.may(Scope::Manage) && bug.crash_count > 1;
    let total = count(groups.iter().map(|group| group.count).sum(), "crash");
    let first = format!(
        "?{}",
        serde_urlencoded::to_string([("site", &asked.site)]).unwrap_or_default()
    );
    Ok(html! {
        section #crashes .card data-live {
            header {
                h2 { "Crashes" }
                @if asked.site.is_some() { span.faint { "At one site. " a href="?#crashes" { "Show all" } } }
                @if may_split {
                    button type="button" data-opens="split-dialog" title="Tick some crashes, and make a bug of them" {
                        "Split…"
                    }
                }
            }
            @if page.crashes.is_empty() {
                (parts::empty("No crashes here", html! {
                    p { "Triage has since filed them under other bugs, or they no longer crash." }
                }))
            } @else {
                (inputs::table(&page.crashes, may_split.then_some("split"), ("Crash site", site_of)))
                (inputs::pager(&total, (&first, "#crashes"), after, &page))
            }
        }
    })
}
