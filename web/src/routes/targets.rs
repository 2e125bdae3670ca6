//! Targets. They are only read: nothing sent over HTTP chooses what runs.

use super::json;
use crate::app::App;
use crate::params;
use crate::problem::Problem;
use crate::route::Answer;
use rootward_service::wire::SCHEMA;
use rootward_service::{Digest, State, TargetName};
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Serialize, JsonSchema)]
pub struct Targets {
    schema: u32,
    targets: Vec<Target>,
}

#[derive(Serialize, JsonSchema)]
pub struct Target {
    name: TargetName,
    program: String,
    /// A hash of the build's files.
    build: Digest,
    /// In seconds since 1970.
    updated: u64,
    /// For each state.
    bug_counts: BTreeMap<&'static str, u64>,
    crash_count: u64,
    unreproduced_count: u64,
    pending_count: u64,
    queue: Queue,
}

#[derive(Serialize, JsonSchema)]
struct Queue {
    /// Waiting or running.
    queued: u64,
    running: u64,
    /// Why the queue is held up.
    problem: Option<String>,
}

pub async fn list(app: Arc<App>) -> Answer {
    app.blocking(|app| {
        let names = app.service().target_names()?;
        let targets = names.iter().map(|name| describe(app, name));
        json(&Targets {
            schema: SCHEMA,
            targets: targets.collect::<Result<_, _>>()?,
        })
    })
    .await
}

pub async fn one(name: String, app: Arc<App>) -> Answer {
    let name = params::target(&name)?;
    app.blocking(move |app| json(&describe(app, &name)?)).await
}

fn describe(app: &App, name: &TargetName) -> Result<Target, Problem> {
    let target = app.service().target(name)?;
    // The queue is read first, so that an empty one means that the counts are final.
    let (backlog, tally) = (app.queue.backlog(name)?, app.service().tally(name)?);
    Ok(Target {
        name: name.clone(),
        program: target.setup.build.program.path.to_string(),
        build: target.setup.build.id(),
        updated: target.updated,
        bug_counts: State::ALL.map(|it| (it.word(), tally.bugs_in(it))).into(),
        crash_count: tally.crashes(),
        unreproduced_count: tally.unreproduced,
        pending_count: tally.pending,
        queue: Queue {
            queued: backlog.queued,
            running: backlog.running,
            problem: backlog.problem,
        },
    })
}
