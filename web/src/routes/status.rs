//! What the server says of itself.

use super::json;
use crate::app::App;
use crate::problem::Problem;
use crate::route::{Answer, typed};
use serde_json::json;
use std::sync::Arc;
use warp::http::StatusCode;

pub async fn health(app: Arc<App>) -> Answer {
    app.blocking(|app| {
        app.service().target_names()?;
        app.queue.try_writing().map_err(|refusal| {
            // Anyone may ask, so the path and the system's words go only to the log.
            tracing::warn!("the server cannot write: {refusal}");
            let message = "the server cannot write to its store; its log says why";
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, message)
        })
    })
    .await?;
    json(&json!({"status": "ok"}))
}

pub async fn metrics(app: Arc<App>) -> Answer {
    let text = app.blocking(|app| Ok(app.metrics.render(&app.queue)?));
    typed("text/plain; version=0.0.4; charset=utf-8", text.await?)
}
