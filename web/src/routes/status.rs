//! What the server says of itself.

use super::{Answer, json, typed};
use crate::app::App;
use serde_json::json;
use std::sync::Arc;

pub fn openapi() -> Answer {
    typed("application/json", include_str!("../../openapi.json"))
}

pub async fn health(app: Arc<App>) -> Answer {
    app.blocking(|app| Ok(app.service().target_names()?))
        .await?;
    json(&json!({"status": "ok"}))
}

pub async fn metrics(app: Arc<App>) -> Answer {
    let text = app.blocking(|app| Ok(app.metrics.render(&app.queue)?));
    typed("text/plain; version=0.0.4; charset=utf-8", text.await?)
}
