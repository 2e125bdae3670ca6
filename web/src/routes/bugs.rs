//! Reading bugs.

use super::params::{self, Query};
use super::{Answer, json, typed};
use crate::app::App;
use crate::problem::Problem;
use rootward_finding::{Kind, Level, Method};
use rootward_service::export::{self, Format};
use rootward_service::{BugQuery, State, wire};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Selection {
    state: Option<State>,
    kind: Option<Kind>,
    severity: Option<Level>,
    method: Option<Method>,
    q: Option<String>,
    crashes: Option<usize>,
    #[serde(default)]
    offset: usize,
    limit: Option<usize>,
}

#[derive(Serialize)]
struct Page<T> {
    #[serde(flatten)]
    listing: T,
    bug_count: usize,
    next_offset: Option<usize>,
}

pub async fn list(target: String, app: Arc<App>, query: Query) -> Answer {
    let (target, asked) = (params::target(&target)?, query.parse::<Selection>()?);
    let query = BugQuery {
        state: asked.state,
        kind: asked.kind,
        severity: asked.severity,
        method: asked.method,
        text: asked.q,
        offset: asked.offset,
        limit: params::limit(asked.limit)?,
        crashes: asked.crashes.unwrap_or(BugQuery::MOST_CRASHES),
    };
    if !(1..=BugQuery::MOST_CRASHES).contains(&query.crashes) {
        let message = format!("`crashes` is from 1 to {}", BugQuery::MOST_CRASHES);
        return Err(Problem::bad_request(message));
    }
    app.blocking(move |app| {
        let (listing, bug_count) = app.service().bug_page(&target, &query)?;
        let end = query.offset.saturating_add(query.limit);
        json(&Page {
            listing: wire::listing(&listing),
            bug_count,
            next_offset: (end < bug_count).then_some(end),
        })
    })
    .await
}

pub async fn one(id: String, app: Arc<App>) -> Answer {
    let id = params::bug(&id)?;
    app.blocking(move |app| json(&wire::found(&app.service().find(&id)?)))
        .await
}

#[derive(Deserialize)]
struct Export {
    format: FormatName,
    bug: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum FormatName {
    Sarif,
    Markdown,
    Json,
}

pub async fn export(target: String, app: Arc<App>, query: Query) -> Answer {
    let target = params::target(&target)?;
    let asked: Export = query.parse()?;
    let only = asked.bug.as_deref().map(params::bug).transpose()?;
    let (format, content_type) = match asked.format {
        FormatName::Sarif => (Format::Sarif, "application/sarif+json"),
        FormatName::Markdown => (Format::Markdown, "text/markdown; charset=utf-8"),
        FormatName::Json => (Format::Json, "application/json"),
    };
    app.blocking(move |app| {
        let mut listing = app.service().bugs(&target)?;
        if let Some(id) = only {
            let id = app.service().bug_named(&id)?.id;
            listing.bugs.retain(|bug| bug.id == id);
            if listing.bugs.is_empty() {
                return Err(Problem::not_found(format!("{id} is no bug of {target}")));
            }
        }
        typed(content_type, export::render(&listing, format, None))
    })
    .await
}
