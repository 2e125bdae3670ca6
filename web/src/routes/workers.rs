//! The workers on other machines.

use super::{Answer, json};
use crate::app::App;
use serde_json::json;
use std::sync::Arc;

pub async fn list(app: Arc<App>) -> Answer {
    let crew = app.queue.crew();
    let nats = match &crew {
        None => "off",
        Some(crew) if crew.is_connected => "connected",
        Some(_) => "disconnected",
    };
    let crew = crew.unwrap_or_default();
    json(&json!({"schema": 1, "nats": nats, "workers": crew.workers, "lost": crew.lost}))
}
