//! The workers on other machines.

use super::json;
use crate::app::App;
use crate::route::Answer;
use rootward_service::remote::{LostMember, Member};
use rootward_service::wire::SCHEMA;
use schemars::JsonSchema;
use serde::Serialize;
use std::sync::Arc;

#[derive(Serialize, JsonSchema)]
pub struct Workers {
    schema: u32,
    nats: Nats,
    workers: Vec<Member>,
    /// The latest 20 that died or were cut off, the newest first.
    lost: Vec<LostMember>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Nats {
    Off,
    Connected,
    Disconnected,
}

pub async fn list(app: Arc<App>) -> Answer {
    let remote = app.queue.remote_workers();
    let nats = match &remote {
        None => Nats::Off,
        Some(it) if it.is_connected => Nats::Connected,
        Some(_) => Nats::Disconnected,
    };
    let remote = remote.unwrap_or_default();
    json(&Workers {
        schema: SCHEMA,
        nats,
        workers: remote.workers,
        lost: remote.lost,
    })
}
