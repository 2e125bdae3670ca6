//! What narrows a report, and how to widen it. All of this goes to standard error.

use super::words::near;
use super::{note, warning};
use rootward_finding::{Fact, Step};
use rootward_service::{Bug, Listing, Plan, Target};
use std::fmt::Display;

pub(super) const ALLOW: &str =
    "if it needs to write files or use the network, give --allow-write PATH or --allow-network";

/// Says what this kernel cannot keep a target from doing.
pub fn on_sandbox() {
    if let Err(shortfall) = rootward_runner::check_sandbox() {
        warning(shortfall);
    }
}

pub fn on_target(target: &Target) {
    let build = &target.setup.build;
    if !build.script && !build.has_lines {
        on_no_debug_info(&build.program.name);
    }
    on_asan_build(target);
}

fn on_no_debug_info(name: impl Display) {
    note(format!(
        "{name} has no debug info, so places in it are offsets; build it with -g"
    ));
}

pub fn on_asan_build(target: &Target) {
    let asan = target.setup.asan.as_ref();
    if let Some(asan) = asan.filter(|asan| !asan.script && !asan.shadow_memory) {
        let name = near(asan.program.path.path()).display();
        warning(format!(
            "{name} does not seem to use ASan; build it with -fsanitize=address"
        ));
    }
}

/// Says so if the plan starts the store's copy of the build.
pub fn on_copy(target: &Target, plan: &Plan) {
    if plan.launch.program != target.setup.build.program.path.path() {
        on_copy_run(target);
    }
}

fn on_copy_run(target: &Target) {
    note(format!(
        "{} has changed or gone, so the store's copy was run; `rootward target update {}` \
         registers a new build",
        near(target.setup.build.program.path.path()).display(),
        target.name
    ));
}

pub fn on_batch(listing: &Listing, target: &Target) {
    if listing.ran_copy {
        on_copy_run(target);
    }
    for skipped in &listing.skipped {
        warning(format!("skipped {}: {}", skipped.input, skipped.reason));
    }
    if let Some(first) = listing.newer_sources.first() {
        let name = near(first).display();
        warning(format!(
            "{name} is newer than the build, so the lines shown may be off"
        ));
    }
    let mut causes = listing
        .bugs
        .iter()
        .map(|bug| &bug.example.finding.cause.place);
    if let Some(place) = causes.find(|place| place.file.is_none() && !place.module.is_empty()) {
        on_no_debug_info(&place.module);
    }
    if let Some(file) = listing.bugs.iter().find_map(missing_source) {
        note(format!(
            "cannot find {file}; say where it is with --source-map FROM=TO"
        ));
    }
    let lacks = listing
        .bugs
        .iter()
        .flat_map(|bug| &bug.example.finding.lacks);
    if let Some(lack) = lacks.min() {
        warning(format!(
            "{}, which may have caused a crash",
            rootward_report::lack(lack)
        ));
    } else if listing.bugs.iter().any(was_refused) && !target.setup.options.no_sandbox {
        warning(format!(
            "the sandbox may have caused a crash by denying the target something; {ALLOW}"
        ));
    }
    if listing.unreproduced_count > 0 {
        super::no_crash::explain(listing, target);
    }
}

fn was_refused(bug: &Bug) -> bool {
    let finding = &bug.example.finding;
    let calls = ["fopen", "fopen64", "mkdtemp", "opendir", "socket"];
    let has_failed = |step: &Step| match &step.fact {
        Fact::FailureReturned { function, .. } | Fact::ResultIgnored { function } => {
            calls.contains(&function.as_str())
        }
        _ => false,
    };
    finding.ending.output.contains("Permission denied") || finding.steps.iter().any(has_failed)
}

fn missing_source(bug: &Bug) -> Option<&str> {
    let place = &bug.example.finding.cause.place;
    let is_missing = bug.example.source_line(place, place.line?).is_none();
    place.file.as_deref().filter(|_| is_missing)
}
