//! The stream of server-sent events.

use crate::app::App;
use crate::broadcaster::Message;
use crate::params::Query;
use crate::problem::Problem;
use crate::route::Answer;
use crate::sender::Sender;
use futures_util::{StreamExt, stream};
use rootward_service::{Scope, TargetName};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::OwnedSemaphorePermit;
use tokio::sync::broadcast::{Receiver, error::RecvError};
use warp::{Reply, sse};

/// Only a write shows that a client has gone, and frees its place.
const LONGEST_QUIET: Duration = Duration::from_secs(3);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    target: Option<TargetName>,
}

struct Subscription {
    app: Arc<App>,
    sender: Sender,
    only: Option<TargetName>,
    messages: Receiver<Message>,
    _place: OwnedSemaphorePermit,
}

pub async fn stream(app: Arc<App>, query: Query, sender: Sender) -> Answer {
    let Selection { target } = query.parse()?;
    if let Some(name) = target.clone() {
        app.blocking(move |app| Ok(app.service().target(&name)?))
            .await?;
    }
    let place = Arc::clone(&app.streams).try_acquire_owned();
    let subscription = Subscription {
        _place: place.map_err(|_| Problem::busy("event streams"))?,
        messages: app.broadcaster.subscribe(),
        only: target,
        sender,
        app,
    };
    let events = stream::unfold(subscription, |mut subscription| async {
        Some((subscription.next().await?, subscription))
    });
    let events = stream::iter([event("ready", "{}")])
        .chain(events)
        .map(Ok::<_, Infallible>);
    let reply = sse::reply(sse::keep_alive().interval(LONGEST_QUIET).stream(events));
    // nginx would otherwise hold events back until its buffer is full.
    Ok(warp::reply::with_header(reply, "x-accel-buffering", "no").into_response())
}

impl Subscription {
    /// `None` once the server stops, or whoever opened the stream could not open it now.
    async fn next(&mut self) -> Option<sse::Event> {
        loop {
            let broadcast = match self.messages.recv().await {
                Ok(broadcast) => broadcast?,
                Err(RecvError::Closed) => return None,
                Err(RecvError::Lagged(missed)) => {
                    return Some(event("lagged", &json!({"missed": missed}).to_string()));
                }
            };
            let caller = self
                .app
                .access
                .identify_among(&broadcast.tokens, &self.sender);
            caller.ok().filter(|caller| caller.may(Scope::Read))?;
            if let Some(told) = &broadcast.event
                && self.only.as_ref().is_none_or(|only| *only == told.target)
            {
                return Some(event(told.name, &told.data));
            }
        }
    }
}

fn event(name: &str, data: &str) -> sse::Event {
    sse::Event::default().event(name).data(data)
}
