//! Campaigns, whichever process steers them.

use super::{accepted, json};
use crate::app::App;
use crate::params::{self, Query};
use crate::problem::Problem;
use crate::route::Answer;
use rootward_feedback::campaign::{self, Error, Journal, Status, Switch, Training};
use rootward_service::wire::SCHEMA;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::time::Duration;
use warp::http::StatusCode;

/// A request to switch waits this many times for that to show.
const LOOKS: u32 = 15;
const PAUSE: Duration = Duration::from_millis(200);

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Service(error) => error.into(),
            Error::UnknownCampaign(_) => Self::not_found(error),
            Error::AmbiguousCampaign(_) => Self::bad_request(error),
            Error::CannotSwitch(_) => Self::new(StatusCode::CONFLICT, error),
            _ => Self::internal(error),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Selection {
    target: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Campaigns {
    schema: u32,
    campaigns: Vec<Status>,
}

#[derive(Serialize, JsonSchema)]
pub struct CampaignInFull {
    schema: u32,
    #[serde(flatten)]
    status: Status,
    history: History,
}

/// The latest 1,000 of each.
#[derive(Serialize, JsonSchema)]
struct History {
    switches: Vec<Switch>,
    trainings: Vec<Training>,
}

pub async fn list(app: Arc<App>, query: Query) -> Answer {
    let target = query.parse::<Selection>()?.target;
    let target = target.as_deref().map(params::target).transpose()?;
    app.blocking(move |app| {
        let campaigns = campaign::list(app.service(), target.as_ref())?;
        json(&Campaigns {
            schema: SCHEMA,
            campaigns,
        })
    })
    .await
}

pub async fn one(id: String, app: Arc<App>) -> Answer {
    app.blocking(move |app| json(&in_full(app, campaign::find(app.service(), &id)?)?))
        .await
}

pub async fn switch(id: String, app: Arc<App>) -> Answer {
    let ask = move |app: &App| {
        let status = campaign::find(app.service(), &id)?;
        Journal::of(app.service(), &status).ask_to_switch(&status)?;
        Ok(status)
    };
    let mut status = app.blocking(ask).await?;
    let before = status.counts.switches;
    for _ in 0..LOOKS {
        tokio::time::sleep(PAUSE).await;
        let look = move |app: &App| Ok(campaign::find(app.service(), &status.id)?);
        status = app.blocking(look).await?;
        if status.counts.switches > before {
            break;
        }
    }
    accepted(&app.blocking(move |app| in_full(app, status)).await?)
}

fn in_full(app: &App, status: Status) -> Result<CampaignInFull, Problem> {
    let journal = Journal::of(app.service(), &status);
    let history = History {
        switches: journal.switches()?,
        trainings: journal.trainings()?,
    };
    Ok(CampaignInFull {
        schema: SCHEMA,
        status,
        history,
    })
}
