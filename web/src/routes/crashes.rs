//! Reading crashes and their inputs.

use super::{download, json};
use crate::app::App;
use crate::body::Counted;
use crate::params::{self, Query};
use crate::route::Answer;
use rootward_service::{CrashList, CrashPage, Found, wire};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// The `next` of the page before.
    after: Option<String>,
    /// 1 to 1,000, and by default 100.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    standing: Option<Ungrouped>,
    /// The `next` of the page before.
    after: Option<String>,
    /// 1 to 1,000, and by default 100.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ungrouped {
    Pending,
    Unreproduced,
}

pub async fn of_target(target: String, app: Arc<App>, query: Query) -> Answer {
    let (target, asked) = (params::target(&target)?, query.parse::<Selection>()?);
    let limit = params::limit(asked.limit)?;
    let list = match asked.standing {
        None => CrashList::All,
        Some(Ungrouped::Pending) => CrashList::Pending,
        Some(Ungrouped::Unreproduced) => CrashList::Unreproduced,
    };
    app.blocking(move |app| {
        let after = asked.after.as_deref();
        page(&app.service().crashes(&target, list, after, limit)?)
    })
    .await
}

pub async fn of_bug(id: String, app: Arc<App>, query: Query) -> Answer {
    let (id, asked) = (params::bug(&id)?, query.parse::<Paging>()?);
    let limit = params::limit(asked.limit)?;
    app.blocking(move |app| {
        let after = asked.after.as_deref();
        page(&app.service().crashes_of_bug(&id, after, limit)?)
    })
    .await
}

#[derive(Serialize, JsonSchema)]
pub struct Crashes<'a> {
    schema: u32,
    crashes: Vec<wire::ListedJson<'a>>,
    /// Give this as `after` for the next page.
    next: Option<&'a str>,
}

fn page(page: &CrashPage) -> Answer {
    json(&Crashes {
        schema: wire::SCHEMA,
        crashes: page.crashes.iter().map(wire::crash).collect(),
        next: page.next.as_deref(),
    })
}

pub async fn one(id: String, app: Arc<App>) -> Answer {
    let id = params::crash(&id)?;
    app.blocking(move |app| {
        let found = app.service().find(&id)?;
        if let Found::Crash(crash, _) = &found {
            app.queue.ask_for_analysis(crash)?;
        }
        json(&wire::found(&found))
    })
    .await
}

pub async fn input(id: String, app: Arc<App>) -> Answer {
    let id = params::crash(&id)?;
    app.blocking(move |app| {
        let crash = app.service().crash(&id)?;
        let permit = app.downloads.reserve(crash.size)?;
        let bytes = app.service().content(&crash)?;
        // Named by its id: a fuzzer's names hold colons, and a client's may hold anything.
        let name = crash.id.to_string();
        download("application/octet-stream", &name, Counted { bytes, permit })
    })
    .await
}
