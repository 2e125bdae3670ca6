//! Changing bugs. Each action answers with the bug that results.

use super::json;
use crate::app::App;
use crate::body::Body;
use crate::params;
use crate::problem::Problem;
use crate::route::Answer;
use rootward_service::{Bug, Found, IdPrefix, Service, State, wire};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::sync::Arc;
use warp::http::StatusCode;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mark {
    state: State,
    note: Option<String>,
}

pub async fn mark(id: String, app: Arc<App>, body: Body) -> Answer {
    act(&id, app, body, |service, id, asked: Mark| {
        Ok(service
            .lives()
            .mark(id, asked.state, asked.note.as_deref())?)
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Note {
    text: String,
}

pub async fn note(id: String, app: Arc<App>, body: Body) -> Answer {
    act(&id, app, body, |service, id, asked: Note| {
        Ok(service.lives().add_note(id, &asked.text)?)
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Merge {
    bugs: Vec<String>,
}

pub async fn merge(id: String, app: Arc<App>, body: Body) -> Answer {
    act(&id, app, body, |service, id, asked: Merge| {
        if asked.bugs.is_empty() {
            return Err(Problem::bad_request("`bugs` names no bug to merge in"));
        }
        let others: Result<Vec<_>, _> = asked.bugs.iter().map(|id| params::bug(id)).collect();
        Ok(service.lives().merge(id, &others?)?)
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Split {
    /// Without any, `id` is a bug that was merged into another, and gets its crashes back.
    #[serde(default)]
    crashes: Vec<String>,
    /// Also take the crashes with the same cause and top of stack.
    #[serde(default)]
    alike: bool,
}

pub async fn split(id: String, app: Arc<App>, body: Body) -> Answer {
    act(&id, app, body, |service, id, asked: Split| {
        let Some(first) = asked.crashes.first() else {
            return Ok(service.lives().split(std::slice::from_ref(id), false)?);
        };
        // The service sees to it that the others are of the same bug as the first.
        match (service.find(id)?, service.find(&params::crash(first)?)?) {
            (Found::Bug(bug), Found::Crash(_, holder)) if holder == bug.id => {}
            _ => {
                let message = format!("{first} is not a crash of {id}");
                return Err(Problem::new(StatusCode::CONFLICT, message));
            }
        }
        let ids: Result<Vec<_>, _> = asked.crashes.iter().map(|id| params::crash(id)).collect();
        Ok(service.lives().split(&ids?, asked.alike)?)
    })
    .await
}

async fn act<T: DeserializeOwned + Send + 'static>(
    id: &str,
    app: Arc<App>,
    body: Body,
    action: fn(&Service, &IdPrefix, T) -> Result<Bug, Problem>,
) -> Answer {
    let id = params::bug(id)?;
    let asked = body.json(&app.memory).await?;
    app.blocking(move |app| {
        let bug = action(app.service(), &id, asked)?;
        app.broadcaster.nudge();
        json(&wire::found(&Found::Bug(bug)))
    })
    .await
}
