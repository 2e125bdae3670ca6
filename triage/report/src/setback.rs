//! What kept an analysis from doing all that it can.

use rootward_finding::{Finding, Lack, LackKind, Obstacle, Setback};

/// What to say of a finding that is `partly_replayed`.
pub const PARTLY_REPLAYED: &str =
    "the run is long, so an earlier fault or an experiment may have been missed";

/// What stood in the way of tracing.
pub fn obstacle(obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::HitLimit => "a run that hits a limit has no bad value to follow".to_owned(),
        Obstacle::UntracedTool(tool) => format!("reports of {tool} are not traced"),
        Obstacle::LeakCheck => "LeakSanitizer cannot run in a traced process".to_owned(),
        Obstacle::OnlyPlainRuns => {
            "it crashes in plain runs but not under the engine, as a race may".to_owned()
        }
        Obstacle::SlowRecording => "under the engine it runs past the time limit".to_owned(),
        Obstacle::Unrecordable(error) => format!("the run cannot be recorded: {error}"),
        Obstacle::OutOfTime => "the time for analysis ran out".to_owned(),
        Obstacle::TooLong => "the run is too long to follow".to_owned(),
        Obstacle::NoOwnCode => {
            "the crash was not seen to pass through the program's own code".to_owned()
        }
        Obstacle::OwnFault(message) => {
            format!("the analysis failed, through a fault in Rootward: {message}")
        }
        Obstacle::Replay(text) | Obstacle::Worded(text) => text.clone(),
    }
}

/// Why a cause was not traced, given a finding's `setbacks`.
pub fn fallback_reason(setbacks: &[Setback]) -> Option<String> {
    join(setbacks, |engine| format!("with the {engine} engine, "))
}

/// Why a finding's engine is not the one that was tried first.
pub fn engine_reason(finding: &Finding) -> Option<String> {
    join(&finding.engine_setbacks, |engine| {
        format!("the {engine} engine failed: ")
    })
}

/// Names each engine once, ahead of its setbacks.
fn join(setbacks: &[Setback], introduce: fn(&str) -> String) -> Option<String> {
    let one = |setback: &Setback| match setback.on_asan_build {
        true => format!("in the ASan build, {}", obstacle(&setback.obstacle)),
        false => obstacle(&setback.obstacle),
    };
    let of_engine = |setbacks: &[Setback]| {
        let engine = setbacks[0].engine.as_deref().map(introduce);
        engine.unwrap_or_default() + &Vec::from_iter(setbacks.iter().map(one)).join("; ")
    };
    let engines = setbacks.chunk_by(|a, b| a.engine == b.engine);
    (!setbacks.is_empty()).then(|| Vec::from_iter(engines.map(of_engine)).join("; "))
}

/// What a run could not have, and the remedy.
pub fn lack(Lack { kind, path }: &Lack) -> String {
    match kind {
        LackKind::Read => format!("the sandbox refused to read {path} (--allow-read allows it)"),
        LackKind::Write => format!("the sandbox refused to write {path} (--allow-write allows it)"),
        LackKind::NotKept => format!("the store's copy of the build lacks {path}"),
        LackKind::Changed => format!("the store's copy of the build used {path}, which is newer"),
    }
}
