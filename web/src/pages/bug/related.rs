//! The bugs that have something in common with this one, and were kept apart.

use crate::headlines::Headline;
use crate::pages::text::{Prose, count, sentence};
use crate::pages::{View, parts};
use crate::problem::Problem;
use maud::{Markup, html};
use rootward_service::{Bug, Related, Sketch};
use std::sync::Arc;

pub struct Lookalike<'a> {
    pub bug: &'a Sketch,
    pub headline: Arc<Headline>,
    related: &'a Related,
}

pub fn find<'a>(
    view: &View<'_>,
    bug: &'a Bug,
    all: &'a [Sketch],
) -> Result<Vec<Lookalike<'a>>, Problem> {
    let mut found = Vec::new();
    for related in &bug.related {
        if let Some(other) = all.iter().find(|other| other.id == related.id)
            && let Some(headline) = view.app.headlines.read(bug.target(), other)?
        {
            found.push(Lookalike {
                bug: other,
                headline,
                related,
            });
        }
    }
    Ok(found)
}

/// Nothing if there are none.
pub fn card(lookalikes: &[Lookalike<'_>]) -> Markup {
    html! {
        @if !lookalikes.is_empty() {
            section.card {
                header { h2 { "Related bugs" } span.faint { "kept apart" } }
                ul.related {
                    @for Lookalike { bug, headline, related } in lookalikes {
                        li {
                            a href={ "/bugs/" (bug.id) } { (Prose(&sentence(&headline.summary))) }
                            .meta { (parts::place(&headline.place)) }
                            p { "It " (related.describe()) "." }
                            .meta {
                                (parts::state(bug.state)) (parts::doubt(bug.confidence)) (count(bug.crash_count(), "crash"))
                            }
                        }
                    }
                }
            }
        }
    }
}
