//! Starting the search for a smaller input, and asking how it stands.

use super::{accepted, json};
use crate::app::App;
use crate::body::Body;
use crate::minimizer::{SECONDS, USUAL_SECONDS};
use crate::params;
use crate::problem::Problem;
use crate::route::Answer;
use rootward_service::{Error, LifeError, Standing};
use schemars::JsonSchema;
use serde::Deserialize;
use std::sync::Arc;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    /// 1 to 600, and by default 60.
    seconds: Option<u64>,
}

pub async fn start(id: String, app: Arc<App>, body: Body) -> Answer {
    let id = params::crash(&id)?;
    let asked: Limit = body.json(&app.memory).await?;
    let seconds = asked.seconds.unwrap_or(USUAL_SECONDS);
    if !SECONDS.contains(&seconds) {
        let (least, most) = SECONDS.into_inner();
        let message = format!("`seconds` is from {least} to {most}");
        return Err(Problem::bad_request(message));
    }
    app.blocking(move |app| {
        let crash = app.service().crash(&id)?;
        if !matches!(crash.standing, Standing::Grouped { .. }) {
            return Err(Error::from(LifeError::NoBug(id)).into());
        }
        app.minimizer.start(crash.id, seconds)?;
        accepted(&app.minimizer.progress(crash.id))
    })
    .await
}

pub async fn progress(id: String, app: Arc<App>) -> Answer {
    let id = params::crash(&id)?;
    app.blocking(move |app| json(&app.minimizer.progress(app.service().crash(&id)?.id)))
        .await
}
