//! Reading bugs.

use super::{download, json};
use crate::app::App;
use crate::body::Counted;
use crate::pages;
use crate::params::{self, Query};
use crate::problem::Problem;
use crate::route::{Answer, typed};
use rootward_finding::{Kind, Level, Method};
use rootward_service::export::Format;
use rootward_service::{BugQuery, State, wire};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    state: Option<State>,
    kind: Option<Kind>,
    /// This or worse.
    severity: Option<Level>,
    method: Option<Method>,
    /// Text in the id, the title or the cause's place.
    q: Option<String>,
    /// How many to list with each bug: 1 to 50, and by default 50.
    crashes: Option<usize>,
    #[serde(default)]
    offset: usize,
    /// 1 to 1,000, and by default 100.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Bugs")]
pub struct Page<'a> {
    #[serde(flatten)]
    listing: wire::ListingJson<'a>,
    /// How many match, listed or not.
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

/// With any of these, even a blank one, an export has the bugs that the browser's list has.
pub const LIST_FILTERS: [&str; 5] = ["q", "state", "kind", "severity", "method"];

#[derive(Deserialize, JsonSchema)]
pub struct Export {
    format: FormatName,
    /// Only the bug with this id.
    bug: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FormatName {
    Sarif,
    Markdown,
    Json,
}

pub async fn export(target: String, app: Arc<App>, query: Query) -> Answer {
    let target = params::target(&target)?;
    let asked: Export = query.parse()?;
    let given: HashMap<String, String> = query.parse()?;
    let is_filtered = LIST_FILTERS.iter().any(|name| given.contains_key(*name));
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
        if is_filtered {
            let listed = pages::listed_bugs(app, &target, &query)?.into_iter();
            let rows: HashMap<_, _> = listed.zip(0_usize..).collect();
            listing.bugs.retain(|bug| rows.contains_key(&bug.id));
            listing.bugs.sort_by_key(|bug| rows[&bug.id]);
        }
        typed(content_type, app.service().export(&listing, format, None)?)
    })
    .await
}

pub async fn archive(id: String, app: Arc<App>) -> Answer {
    let id = params::bug(&id)?;
    app.blocking(move |app| {
        let bug = app.service().bug_named(&id)?;
        // It holds that input or a smaller one, and both it and the packed copy are in memory.
        let permit = app.downloads.reserve(bug.example.crash.size * 2)?;
        let bytes = app.service().archive(&bug, None)?;
        let name = format!("{}.tar.gz", bug.id);
        download("application/gzip", &name, Counted { bytes, permit })
    })
    .await
}
