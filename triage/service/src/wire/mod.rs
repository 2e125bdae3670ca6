//! The JSON that commands print and the API serves. Its comments become the OpenAPI document's.
//!
//! These shapes are promises, and are kept apart from the stored ones so that either can grow.

mod diagnosis;

use crate::{
    Bug, BugId, Change, Crash, CrashId, Event, Found, Hidden, Listing, Minimized, Standing, State,
    TargetName, Tie, Verdict, Verified, shell,
};
use diagnosis::{
    CauseJson, CheckJson, DiagnosisJson, EndingJson, PlaceJson, cause, diagnosis, ending, place,
};
use rootward_finding::{Attempts, Kind};
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeSet;
use std::fmt::Write;

/// Fields are added over time, and never renamed or removed while this stays the same.
pub const SCHEMA: u32 = 1;

/// JSON as text that is safe to print: a terminal would act on some characters that JSON allows.
pub fn text(value: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(value).expect("these shapes hold only what JSON can");
    let mut text = String::with_capacity(json.len() + 1);
    for c in json.chars().chain(['\n']) {
        match shell::is_unprintable(c) && c != '\n' {
            true => drop(write!(text, "\\u{:04x}", u32::from(c))),
            false => text.push(c),
        }
    }
    text
}

/// A listing as JSON.
pub fn listing(listing: &Listing) -> ListingJson<'_> {
    let skipped = listing.skipped.iter().map(|skipped| SkippedJson {
        input: skipped.input.to_string(),
        reason: &skipped.reason,
    });
    ListingJson {
        schema: SCHEMA,
        target: &listing.target,
        engine: listing.engine.as_ref().map(|engine| EngineJson {
            name: engine.name,
            reason: &engine.reason,
        }),
        bugs: listing.bugs.iter().map(bug).collect(),
        unreproduced: listing.unreproduced.iter().map(entry).collect(),
        unreproduced_count: listing.unreproduced_count,
        pending_count: listing.pending_count,
        reused_count: listing.reused_count,
        skipped: skipped.collect(),
    }
}

/// A crash as JSON, as a page of crashes has it.
pub fn crash(crash: &Crash) -> ListedJson<'_> {
    ListedJson {
        entry: entry(crash),
        received: crash.received,
        standing: match crash.standing {
            Standing::Pending => "pending",
            Standing::Unreproduced { .. } => "unreproduced",
            Standing::Grouped { .. } => "grouped",
        },
    }
}

/// A crash in a list.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Listed")]
pub struct ListedJson<'a> {
    #[serde(flatten)]
    entry: EntryJson<'a>,
    /// In seconds since 1970.
    received: u64,
    /// `pending`, `grouped` or `unreproduced`.
    standing: &'static str,
}

/// One bug or crash as JSON.
pub fn found(found: &Found) -> FoundJson<'_> {
    let (crash, subject, detail) = match found {
        Found::Bug(found) => (
            &found.example.crash,
            Subject::Bug(Box::new(bug(found))),
            Some(&found.example),
        ),
        Found::Crash(detail, bug) => {
            let subject = Subject::Crash {
                entry: entry(&detail.crash),
                bug: *bug,
                diagnosis: Box::new(diagnosis(detail, &detail.finding.severity)),
            };
            (&detail.crash, subject, Some(detail))
        }
        Found::Input(crash) => (crash, Subject::Input(entry(crash)), None),
    };
    FoundJson {
        schema: SCHEMA,
        target: &crash.target,
        subject,
        ending: detail.map(ending),
    }
}

/// A target's bugs, and the inputs that are in none.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Listing")]
pub struct ListingJson<'a> {
    schema: u32,
    target: &'a TargetName,
    /// Only from `triage`.
    #[serde(skip_serializing_if = "Option::is_none")]
    engine: Option<EngineJson<'a>>,
    /// The most severe first, with fixed and ignored ones last.
    bugs: Vec<BugJson<'a>>,
    /// Inputs that did not crash.
    unreproduced: Vec<EntryJson<'a>>,
    unreproduced_count: u64,
    /// Stored inputs that have not been run.
    pending_count: u64,
    /// Inputs that were answered from earlier results.
    reused_count: u64,
    /// Inputs that could not be examined, such as unreadable ones.
    skipped: Vec<SkippedJson<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Engine")]
struct EngineJson<'a> {
    name: &'a str,
    reason: &'a str,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Skipped")]
struct SkippedJson<'a> {
    input: String,
    reason: &'a str,
}

/// One bug, one crash, or one input that is in no bug.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Found")]
pub struct FoundJson<'a> {
    schema: u32,
    target: &'a TargetName,
    #[serde(flatten)]
    subject: Subject<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ending: Option<EndingJson<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Subject<'a> {
    Bug(Box<BugJson<'a>>),
    Crash {
        #[serde(flatten)]
        entry: EntryJson<'a>,
        bug: BugId,
        #[serde(flatten)]
        diagnosis: Box<DiagnosisJson<'a>>,
    },
    Input(EntryJson<'a>),
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Bug")]
struct BugJson<'a> {
    id: BugId,
    state: State,
    #[serde(flatten)]
    diagnosis: DiagnosisJson<'a>,
    /// Where its crashes ended.
    sites: Vec<SiteJson<'a>>,
    crash_count: u64,
    /// Those that crash only in some runs.
    flaky_count: u64,
    /// The steps are the first one's.
    crashes: Vec<EntryJson<'a>>,
    /// The bugs that were merged into it.
    merged: &'a [BugId],
    /// Up to 10 bugs that were kept apart from it.
    related: Vec<RelatedJson<'a>>,
    /// Where its crashes go on to with the bug cured, if anywhere. These are not confirmed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hides: Vec<HiddenJson<'a>>,
    suggested_check: Option<CheckJson<'a>>,
    /// Oldest first.
    history: Vec<EventJson>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Related")]
struct RelatedJson<'a> {
    id: BugId,
    shares: &'a BTreeSet<Tie>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Hidden")]
struct HiddenJson<'a> {
    #[serde(flatten)]
    place: PlaceJson<'a>,
    behind: BugId,
    crash: CrashId,
    text: String,
}

/// A crash that lies behind a bug, as JSON.
pub fn hidden(hidden: &Hidden) -> impl Serialize + '_ {
    hidden_json(hidden)
}

fn hidden_json(hidden: &Hidden) -> HiddenJson<'_> {
    HiddenJson {
        place: place(&hidden.site),
        behind: hidden.behind,
        crash: hidden.crash,
        text: hidden.describe(),
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Event")]
struct EventJson {
    /// In seconds since 1970.
    time: u64,
    /// A state, `note`, `merge` or `split`.
    event: &'static str,
    text: String,
}

fn event(event: &Event) -> EventJson {
    EventJson {
        time: event.time,
        event: match event.change {
            Change::Became(state, _) => state.word(),
            Change::Note(_) => "note",
            Change::Absorbed(_) => "merge",
            Change::SplitOff(_) | Change::SplitFrom(_) => "split",
        },
        text: crate::history::describe(event),
    }
}

fn bug(bug: &Bug) -> BugJson<'_> {
    let sites = bug.sites.iter().map(|site| SiteJson {
        place: place(&site.place),
        crash_count: site.crash_count,
    });
    let related = bug.related.iter().map(|other| RelatedJson {
        id: other.id,
        shares: &other.ties,
    });
    BugJson {
        id: bug.id,
        state: bug.state,
        merged: &bug.merged,
        related: related.collect(),
        hides: bug.hides.iter().map(hidden_json).collect(),
        suggested_check: diagnosis::suggested_check(bug),
        history: bug.history.iter().map(event).collect(),
        diagnosis: diagnosis(&bug.example, &bug.severity),
        sites: sites.collect(),
        crash_count: bug.crash_count,
        flaky_count: bug.flaky_count,
        crashes: bug.crashes.iter().map(entry).collect(),
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Site")]
struct SiteJson<'a> {
    #[serde(flatten)]
    place: PlaceJson<'a>,
    crash_count: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Entry")]
struct EntryJson<'a> {
    /// Copies of an input share it.
    id: CrashId,
    /// The name under which it came.
    input: String,
    size: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    engine: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempts: Option<Attempts>,
    /// Why it is in no bug.
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

fn entry(crash: &Crash) -> EntryJson<'_> {
    let (engine, attempts, reason) = match &crash.standing {
        Standing::Grouped {
            engine, attempts, ..
        } => (Some(&**engine), Some(*attempts), None),
        Standing::Unreproduced { reason, .. } => (None, None, Some(&**reason)),
        Standing::Pending => (None, None, Some("it has not been run")),
    };
    EntryJson {
        id: crash.id,
        input: crash.name.to_string(),
        size: crash.size,
        engine,
        attempts,
        reason,
    }
}

/// What `minimize` found, as JSON.
pub fn minimized(done: &Minimized) -> impl Serialize {
    serde_json::json!({
        "schema": SCHEMA,
        "bug": done.bug,
        "id": done.smallest.id,
        "size": done.smallest.size,
        "original": done.original.id,
        "original_size": done.original.size,
        "complete": done.is_complete,
    })
}

/// What `verify` found, as JSON.
pub fn verification<'a>(target: &'a TargetName, all: &'a [Verified]) -> impl Serialize + 'a {
    VerificationJson {
        schema: SCHEMA,
        target,
        bugs: all.iter().map(verified).collect(),
        newly_fixed: (all
            .iter()
            .filter(|it| it.is_newly_fixed())
            .map(|it| it.bug.id))
        .collect(),
    }
}

#[derive(Serialize)]
struct VerificationJson<'a> {
    schema: u32,
    target: &'a TargetName,
    bugs: Vec<VerifiedJson<'a>>,
    newly_fixed: Vec<BugId>,
}

#[derive(Serialize)]
struct VerifiedJson<'a> {
    id: BugId,
    title: String,
    verdict: Verdict,
    state: State,
    previous_state: State,
    crash_count: u64,
    checked_count: u64,
    passed_count: usize,
    variant_count: u64,
    cured: &'a [CrashId],
    crash: Option<CrashId>,
    reason: Option<&'a str>,
    now: Option<NowJson<'a>>,
}

#[derive(Serialize)]
struct NowJson<'a> {
    bug: BugId,
    kind: Kind,
    cause: CauseJson<'a>,
    attempts: Attempts,
}

fn verified(verified: &Verified) -> VerifiedJson<'_> {
    let (crash, reason, now) = match &verified.evidence {
        None => (None, None, None),
        Some(crate::Evidence::Inconclusive(crash, why)) => (Some(*crash), Some(&**why), None),
        Some(
            crate::Evidence::Crashed(crash, finding, bug)
            | crate::Evidence::Variant(crash, finding, bug),
        ) => {
            let now = NowJson {
                bug: *bug,
                kind: finding.kind,
                cause: cause(finding),
                attempts: finding.attempts,
            };
            (Some(*crash), None, Some(now))
        }
    };
    VerifiedJson {
        id: verified.bug.id,
        title: verified.bug.example.title(),
        verdict: verified.verdict,
        state: verified.state,
        previous_state: verified.bug.state,
        crash_count: verified.bug.crash_count,
        checked_count: verified.checked,
        passed_count: verified.passed.len(),
        variant_count: verified.variants,
        cured: if verified.is_partly_cured() {
            &verified.passed
        } else {
            &[]
        },
        crash,
        reason,
        now,
    }
}
