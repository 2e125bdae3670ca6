//! The tools that only read the store.

use super::shapes::{dump, input_bytes, joined, located, place, sentence};
use super::{LISTED, Setting, id_of, target_of};
use crate::answer::{Page, Refusal};
use crate::calls::{GetBug, ListBugs, ListTargets, Part};
use rootward_finding::Place;
use rootward_report as report;
use rootward_service::{Bug, BugQuery, Crash, Explanation, Found, IdPrefix, Service, Standing};
use serde_json::{Value, json};

const OUTPUT_LINES: usize = 40;
const INPUT_BYTES: usize = 256;
const MOST_STEPS: usize = 12;
const MOST_SITES: usize = 5;
/// How many lines of source are shown on either side of a cause.
const CONTEXT: u32 = 3;
const ONLY_SUGGESTED: &str =
    "a suggestion from the runs that were seen, and no proof; take the real limit from the source";

pub fn list_targets(setting: &Setting, call: &ListTargets) -> Result<Value, Refusal> {
    let all = setting.service()?.all_targets()?;
    let targets = Page::new(call.offset, LISTED).list("targets", &all, |(target, totals)| {
        json!({
            "name": target.name,
            "program": target.setup.build.program.path.to_string(),
            "asan_program": target.setup.asan.as_ref().map(|it| it.program.path.to_string()),
            "bugs": totals.bugs,
            "crashes": totals.crashes,
        })
    });
    let roots = setting.folders.roots();
    let folders = Vec::from_iter(roots.iter().map(|it| it.to_string_lossy()));
    Ok(joined(targets, json!({"folders": folders})))
}

pub fn list_bugs(setting: &Setting, call: &ListBugs) -> Result<Value, Refusal> {
    let (service, page) = (setting.service()?, Page::new(call.offset, LISTED));
    let target = target_of(&service, call.target.as_deref())?.name;
    let query = BugQuery {
        state: None,
        kind: None,
        severity: None,
        method: None,
        text: call.text.clone(),
        offset: page.0.start,
        limit: LISTED,
        crashes: 1,
    };
    let (listing, total) = service.bug_page(&target, &query)?;
    Ok(json!({
        "target": target,
        "bugs": Vec::from_iter(listing.bugs.iter().map(outline)),
        "total": total,
        "next_offset": page.next_offset(total),
    }))
}

/// A bug as a list has it.
pub fn outline(bug: &Bug) -> Value {
    let cause = &bug.example.finding.cause;
    let fields = json!({
        "id": bug.id,
        "state": bug.state,
        "severity": bug.severity.level,
        "place": place(&cause.place),
        "confidence": cause.confidence,
        "crash_count": bug.crash_count,
    });
    joined(fields, sentence("title", &cause.fact, bug.example.title()))
}

/// The refusal for an input that is in no bug.
pub fn no_crash(input: &Crash) -> Refusal {
    match &input.standing {
        Standing::Unreproduced { reason, .. } => Refusal::quoting(
            format!("{} did not crash", input.id),
            format!("it {reason}"),
        ),
        _ => Refusal::new(format!("{} has not been triaged yet", input.id)),
    }
}

/// The crash with this id, or a bug's example.
pub fn crash_named(service: &Service, id: &IdPrefix) -> Result<Explanation, Refusal> {
    match service.find(id)? {
        Found::Bug(bug) => Ok(bug.example),
        Found::Crash(crash, _) => Ok(crash),
        Found::Input(input) => Err(no_crash(&input)),
    }
}

pub fn get_bug(setting: &Setting, call: &GetBug) -> Result<Value, Refusal> {
    let service = setting.service()?;
    let (bug, own) = match service.find(&id_of(&call.id)?)? {
        Found::Bug(bug) => (bug, None),
        Found::Crash(crash, bug) => (service.bug_named(&bug.into())?, Some(crash)),
        Found::Input(input) => return Err(no_crash(&input)),
    };
    let crash = own.as_ref().unwrap_or(&bug.example);
    let input = service.content(&crash.crash)?;
    let part = match call.part {
        Part::Summary => summary(&bug, crash, &input, call.offset),
        Part::Input => bytes(&input, call.offset),
        Part::Output => output(crash, call.offset),
        Part::Crashes => crashes(&service, &bug, call.offset)?,
        Part::History => {
            let events = Vec::from_iter(bug.history.iter().rev().map(rootward_service::describe));
            Page::new(call.offset, LISTED).list("untrusted_history", &events, String::clone)
        }
    };
    Ok(joined(json!({"id": bug.id, "crash": crash.crash.id}), part))
}

fn summary(bug: &Bug, crash: &Explanation, input: &[u8], offset: u32) -> Value {
    let (finding, page) = (&crash.finding, Page::new(offset, MOST_STEPS));
    let steps = page
        .of(finding.steps.iter().zip(1..))
        .map(|(step, number)| {
            let fields = json!({
                "at": format!("step:{number}"),
                "variable": step.variable,
                "value": report::step_value(step),
                "is_cause": (finding.cause.step == Some(number - 1)).then_some(true),
            });
            let what = sentence("what", &step.fact, report::note(finding.kind, step));
            located_in(crash, &step.place, joined(fields, what))
        });
    let others = finding.other_causes.iter().map(|it| {
        let what = sentence("what", &it.fact, report::other_cause(finding.kind, it));
        located_in(crash, &it.place, what)
    });
    let guard = finding.guard.as_ref();
    let guard = guard.map(|it| located_in(crash, &it.place, json!({"what": report::guard(it)})));
    let sites = bug.sites.iter().take(MOST_SITES).map(|it| place(&it.place));
    let caveats = (report::fallback_reason(&finding.setbacks).into_iter())
        .chain(finding.lacks.iter().map(report::lack));
    let fields = json!({
        "target": bug.target(),
        "state": bug.state,
        "kind": finding.kind,
        "severity": bug.severity.level,
        "cause": cause(crash),
        "guard": guard,
        "suggested_check": suggested_check(bug),
        "other_causes": Vec::from_iter(others),
        "steps": Vec::from_iter(steps),
        "next_offset": page.next_offset(finding.steps.len()),
        "input_size": input.len(),
        "input_bytes": input_bytes(&finding.input_offsets, input),
        "untrusted_ending": report::description(&finding.ending.manner),
        "untrusted_caveats": Vec::from_iter(caveats),
        "repeat": finding.precedent.as_ref().map(report::precedent),
        "partly_replayed": finding.partly_replayed.then_some(report::PARTLY_REPLAYED),
        "flaky": Some(finding.attempts).filter(|it| it.crashed < it.runs),
        "crash_count": bug.crash_count,
        "crash_sites": Vec::from_iter(sites),
        "related_bugs": Vec::from_iter(bug.related.iter().take(MOST_SITES).map(|it| it.id)),
    });
    let title = sentence("title", &finding.cause.fact, crash.title());
    joined(fields, title)
}

/// A place, with its line from the source that was kept for this crash.
fn located_in(crash: &Explanation, at: &Place, more: Value) -> Value {
    located(at, crash.source_at(at), more)
}

/// It is the bug's, so it is at the example's cause whichever crash was asked for.
fn suggested_check(bug: &Bug) -> Option<Value> {
    let (check, at) = (bug.suggested_check()?, &bug.example.finding.cause.place);
    let fields = json!({
        "position": check.position.word(),
        // A name in it may have been read from the line's text.
        "untrusted_suggestion": check.text,
        "untrusted_condition": check.condition,
        "evidence": check.evidence,
        "how_sure": ONLY_SUGGESTED,
    });
    Some(located_in(&bug.example, at, fields))
}

fn cause(crash: &Explanation) -> Value {
    let (kind, cause) = (crash.finding.kind, &crash.finding.cause);
    let first = cause.place.line.map(|it| it.saturating_sub(CONTEXT).max(1));
    let context = first.into_iter().flat_map(|first| {
        let lines = crash.source_from(&cause.place, first).zip(first..);
        lines
            .take(2 * CONTEXT as usize + 1)
            .map(|(text, number)| format!("{number}: {text}"))
    });
    let fields = json!({
        "confidence": cause.confidence,
        "how_sure": report::standing(kind, cause),
        "evidence": Vec::from_iter(cause.support.iter().map(report::support)),
        "untrusted_context": Vec::from_iter(context),
    });
    located_in(crash, &cause.place, fields)
}

pub fn bytes(input: &[u8], offset: u32) -> Value {
    let page = Page::new(offset, INPUT_BYTES);
    let shown = Vec::from_iter(page.of(input).copied());
    json!({
        "input_size": input.len(),
        "untrusted_input": dump(&shown, |it| (it + u64::from(offset)).to_string()),
        "next_offset": page.next_offset(input.len()),
    })
}

fn output(crash: &Explanation, offset: u32) -> Value {
    let (report, ending) = (&crash.finding.sanitizer_report, &crash.finding.ending);
    let texts = report.iter().chain([&ending.output]);
    let lines = Vec::from_iter(texts.flat_map(|it| it.lines()));
    Page::new(offset, OUTPUT_LINES).list("untrusted_output", &lines, |it| *it)
}

fn crashes(service: &Service, bug: &Bug, offset: u32) -> Result<Value, Refusal> {
    let page = Page::new(offset, LISTED);
    let all = service.crashes_of_bug(&bug.id.into(), None, page.0.end)?;
    let entry =
        |it: &Crash| json!({"id": it.id, "size": it.size, "untrusted_name": it.name.to_string()});
    Ok(json!({
        "crashes": Vec::from_iter(page.of(&all.crashes).map(entry)),
        "total": bug.crash_count,
        "next_offset": page.next_offset(bug.crash_count as usize),
    }))
}
