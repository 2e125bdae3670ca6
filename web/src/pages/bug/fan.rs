//! The picture of one cause fanning out to the places where its crashes end.

use crate::pages::text::{count, number};
use crate::pages::{chart, parts, story};
use maud::{Markup, html};
use rootward_service::{Bug, Sketch, sites_of};

const MOST_SITES: usize = 8;
/// The thickness of the line to a site that has no crashes, and to one that has them all.
const THINNEST: f64 = 1.25;
const THICKEST: f64 = 5.0;

/// The crashes that a merge brought are left out, since nothing leads from the cause to them.
pub fn picture(bug: &Bug, sketch: &Sketch) -> Markup {
    let linked = (sketch.groups.iter().zip(&sketch.links)).filter(|(_, link)| link.is_some());
    let sites = sites_of(linked.map(|((group, _), _)| group));
    let (shown, rest) = sites.split_at(sites.len().min(MOST_SITES));
    let others: u64 = rest.iter().map(|site| site.crash_count).sum();
    let mut counts = Vec::from_iter(shown.iter().map(|site| site.crash_count));
    counts.extend((others > 0).then_some(others));
    let share = |crashes: u64| crashes as f64 / counts.iter().sum::<u64>() as f64;
    let finding = &bug.example.finding;
    // Each row is 2 units high, and the cause is level with the middle of them.
    let middle = counts.len();
    html! {
        @if !shown.is_empty() {
            figure.fan.guessed[story::is_guess(finding)] {
                .root { (story::role(finding)) (parts::place(&finding.cause.place)) }
                .rays {
                    svg viewBox={ "0 0 2 " (2 * middle) } preserveAspectRatio="none" aria-hidden="true" {
                        @for (row, crashes) in counts.iter().enumerate() {
                            @let y = 2 * row + 1;
                            @let width = THINNEST + (THICKEST - THINNEST) * share(*crashes);
                            path d=(format!("M0 {middle}C1 {middle} 1 {y} 2 {y}")) stroke-width=(format!("{width:.1}")) {}
                        }
                    }
                }
                ul aria-label="Crash sites" {
                    @for site in shown {
                        @let query = serde_urlencoded::to_string([("site", site.place.to_string())]);
                        li { a href={ "?" (query.unwrap_or_default()) "#crashes" } title=(count(site.crash_count, "crash")) {
                            (parts::place(&site.place)) (chart::bar(share(site.crash_count))) strong {
                                (number(site.crash_count))
                            }
                        } }
                    }
                    @if others > 0 {
                        li { a href="?#crashes" {
                            span.where { (count(rest.len() as u64, "more site")) } (chart::bar(share(others))) strong {
                                (number(others))
                            }
                        } }
                    }
                }
            }
        }
    }
}
