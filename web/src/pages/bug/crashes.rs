//! A bug's crashes, a page at a time.

use crate::pages::text::{Ago, count};
use crate::pages::{View, parts};
use crate::problem::Problem;
use maud::{Markup, html};
use rootward_service::{Bug, Crash, CrashList, Group, Scope, Sketch, Standing};
use serde::Deserialize;

const PAGE_LENGTH: usize = 10;

#[derive(Deserialize)]
struct Selection {
    /// Lists only the crashes that end here.
    site: Option<String>,
    after: Option<String>,
}

pub fn card(view: &View<'_>, bug: &Bug, sketch: &Sketch) -> Result<Markup, Problem> {
    let asked: Selection = view.query.parse()?;
    let groups = sketch.groups.iter().map(|(group, _)| group);
    let is_asked = |site: String| asked.site.as_ref().is_none_or(|asked| *asked == site);
    let groups = Vec::from_iter(groups.filter(|group| is_asked(group.traits.site.to_string())));
    let list = CrashList::Groups(groups.iter().map(|group| group.id).collect());
    let after = asked.after.as_deref();
    let page = (view.service()).crashes(bug.target(), list, after, PAGE_LENGTH)?;
    let may_split = view.may(Scope::Manage) && bug.crash_count > 1;
    let total = count(groups.iter().map(|group| group.count).sum(), "crash");
    let site = serde_urlencoded::to_string([("site", &asked.site)]).unwrap_or_default();
    let links = [
        ("First", after.map(|_| format!("?{site}#crashes"))),
        (
            "Next",
            (page.next.as_ref()).map(|next| format!("?{site}&after={next}#crashes")),
        ),
    ];
    Ok(html! {
        section #crashes .card data-live {
            header {
                h2 { "Crashes" }
                @if asked.site.is_some() { span.faint { "At one site. " a href="?#crashes" { "Show all" } } }
                @if may_split {
                    (parts::ticks("split", "Tick crashes to make a new bug of them."))
                    button type="button" data-opens="split-dialog" data-needs-ticks disabled aria-describedby="split-why" { "Split…" }
                }
                @if bug.crash_count > PAGE_LENGTH as u64 {
                    a.button href={ "/targets/" (bug.target()) "/inputs?q=" (bug.id) } { "Search and sort" }
                }
            }
            @if page.crashes.is_empty() {
                (parts::empty("No crashes here", html! {
                    p { "Triage has since filed them under other bugs, or they no longer crash." }
                }))
            } @else {
                table.list {
                    thead { tr {
                        @if may_split { th.tick { span.unseen { "Select" } } }
                        th.main { "Input" } th { "Crash site" } th.number { "Size" } th { "Received" }
                    } }
                    tbody { @for crash in &page.crashes { (row(crash, &groups, may_split)) } }
                }
                (parts::pager(&total, links))
            }
        }
    })
}

fn row(crash: &Crash, groups: &[&Group], may_split: bool) -> Markup {
    let holds = |id| matches!(crash.standing, Standing::Grouped { group, .. } if group == id);
    html! {
        tr id=(crash.id) {
            @if may_split {
                td.tick { input type="checkbox" value=(crash.id) aria-label={ "Select " (crash.id) }; }
            }
            td.main { (parts::input_link(crash)) }
            td.outcome {
                @if let Some(group) = groups.iter().find(|group| holds(group.id)) {
                    (parts::doubt(group.traits.confidence())) " " (parts::place(&group.traits.site))
                }
            }
            td.number { (count(crash.size, "byte")) }
            td.faint { (Ago(crash.received)) }
        }
    }
}
