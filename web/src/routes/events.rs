//! The stream of server-sent events.

use super::Answer;
use super::params::Query;
use crate::app::App;
use crate::herald::Message;
use futures_util::{StreamExt, stream};
use rootward_service::TargetName;
use serde::Deserialize;
use serde_json::json;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::broadcast::{Receiver, error::RecvError};
use warp::{Reply, sse};

/// A client then connects again, and so shows a token that is still good.
const LONGEST_STREAM: Duration = Duration::from_secs(3600);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Selection {
    target: Option<TargetName>,
}

pub async fn stream(app: Arc<App>, query: Query) -> Answer {
    let Selection { target } = query.parse()?;
    if let Some(name) = target.clone() {
        app.blocking(move |app| Ok(app.service().target(&name)?))
            .await?;
    }
    let start = (app.herald.subscribe(), target);
    let events = stream::unfold(start, |(mut messages, target)| async {
        let event = next(&mut messages, target.as_ref()).await?;
        Some((event, (messages, target)))
    });
    let events = stream::iter([event("ready", "{}")])
        .chain(events)
        .take_until(tokio::time::sleep(LONGEST_STREAM))
        .map(Ok::<_, Infallible>);
    let reply = sse::reply(sse::keep_alive().stream(events));
    // nginx would otherwise hold events back until its buffer is full.
    Ok(warp::reply::with_header(reply, "x-accel-buffering", "no").into_response())
}

async fn next(messages: &mut Receiver<Message>, only: Option<&TargetName>) -> Option<sse::Event> {
    loop {
        match messages.recv().await {
            Ok(Some(told)) if only.is_some_and(|only| *only != told.target) => {}
            Ok(Some(told)) => return Some(event(told.name, &told.data)),
            Err(RecvError::Lagged(missed)) => {
                return Some(event("lagged", &json!({"missed": missed}).to_string()));
            }
            Ok(None) | Err(RecvError::Closed) => return None,
        }
    }
}

fn event(name: &str, data: &str) -> sse::Event {
    sse::Event::default().event(name).data(data)
}
