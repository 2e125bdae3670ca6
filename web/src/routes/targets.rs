//! Targets. They are only read: nothing sent over HTTP chooses what runs.

use super::{Answer, json, params};
use crate::app::App;
use crate::problem::Problem;
use rootward_service::{State, TargetName};
use serde_json::{Map, Value, json};
use std::sync::Arc;

pub async fn list(app: Arc<App>) -> Answer {
    app.blocking(|app| {
        let names = app.service().target_names()?;
        let targets: Result<Vec<_>, _> = names.iter().map(|name| describe(app, name)).collect();
        json(&json!({"schema": 1, "targets": targets?}))
    })
    .await
}

pub async fn one(name: String, app: Arc<App>) -> Answer {
    let name = params::target(&name)?;
    app.blocking(move |app| json(&describe(app, &name)?)).await
}

fn describe(app: &App, name: &TargetName) -> Result<Value, Problem> {
    let target = app.service().target(name)?;
    // The queue is read first, so that an empty one means that the counts are final.
    let (backlog, tally) = (app.queue.backlog(name)?, app.service().tally(name)?);
    let by_state = State::ALL.map(|state| (state.word().to_owned(), tally.bugs_in(state).into()));
    Ok(json!({
        "name": name,
        "program": target.setup.build.program.path.to_string(),
        "build": target.setup.build.id(),
        "updated": target.updated,
        "bug_counts": Map::from_iter(by_state),
        "crash_count": tally.crashes(),
        "unreproduced_count": tally.unreproduced,
        "pending_count": tally.pending,
        "queue": {"queued": backlog.queued, "running": backlog.running, "problem": backlog.problem},
    }))
}
