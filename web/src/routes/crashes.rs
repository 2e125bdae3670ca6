//! Reading crashes and their inputs.

use super::params::{self, Query};
use super::{Answer, json};
use crate::app::App;
use crate::body::Counted;
use bytes::Bytes;
use rootward_service::{CrashList, CrashPage, Found, wire};
use serde::Deserialize;
use serde_json::json;
use std::sync::Arc;
use warp::Reply;
use warp::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Paging {
    after: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Selection {
    standing: Option<Ungrouped>,
    after: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Ungrouped {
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

fn page(page: &CrashPage) -> Answer {
    let crashes: Vec<_> = page.crashes.iter().map(wire::crash).collect();
    json(&json!({"schema": 1, "crashes": crashes, "next": page.next}))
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
        let response = warp::http::Response::builder()
            .header(CONTENT_TYPE, "application/octet-stream")
            .header(
                CONTENT_DISPOSITION,
                format!("attachment; filename=\"{}\"", crash.id),
            )
            .body(Bytes::from_owner(Counted { bytes, permit }));
        Ok(response.into_response())
    })
    .await
}
