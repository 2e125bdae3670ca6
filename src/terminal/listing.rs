//! The bugs of a batch or of a target.

use super::diagnostic::{self, Length};
use super::page::{Page, headings, plain, style};
use super::words::{self, count};
use crate::options::StoreOption;
use rootward_service::{Bug, Crash, Listing, Standing};
use std::collections::BTreeMap;

const INPUTS_NAMED: usize = 10;

/// Each bug's diagnostic, then the overview.
pub fn report(listing: &Listing, store: &StoreOption) -> Page {
    let mut page = Page::default();
    for bug in &listing.bugs {
        diagnostic::bug(&mut page, bug, Length::Brief);
        page.end();
    }
    summarise(&mut page, listing, store);
    page
}

/// A line for each bug.
pub fn overview(listing: &Listing, store: &StoreOption) -> Page {
    let mut page = Page::default();
    summarise(&mut page, listing, store);
    page
}

fn summarise(page: &mut Page, listing: &Listing, store: &StoreOption) {
    // One diagnostic needs no index.
    if listing.bugs.len() > usize::from(listing.engine.is_some()) {
        table(page, &listing.bugs);
    }
    unreproduced(page, listing);
    let crashes = listing.crash_count();
    let bugs = count(listing.bugs.len() as u64, "bug");
    page.put(style::STRONG, format_args!("{}: {bugs}", listing.target));
    if crashes > 0 {
        page.put(
            style::STRONG,
            format_args!(" in {}", count(crashes, "crash")),
        );
    }
    let others = [
        (listing.unreproduced_count, "did not crash"),
        (listing.pending_count, "not run yet"),
        (listing.skipped.len() as u64, "skipped"),
        (listing.reused_count, "answered from earlier results"),
    ];
    for (number, what) in others.into_iter().filter(|(number, _)| *number > 0) {
        page.text(format_args!("; {} {what}", count(number, "input")));
    }
    page.end();
    if let Some(engine) = &listing.engine {
        page.line(format_args!("engine: {} ({})", engine.name, engine.reason));
    }
    if let Some(bug) = listing.bugs.first() {
        page.text("details: ")
            .line(store.suggest(&format!("show {}", bug.id)));
    }
}

fn table(page: &mut Page, bugs: &[Bug]) {
    let mut rows = vec![headings(&[
        "BUG",
        "STATE",
        "SEVERITY",
        "CRASHES",
        "KIND",
        "CONFIDENCE",
        "CAUSE",
    ])];
    for bug in bugs {
        let finding = &bug.example.finding;
        rows.push(vec![
            plain(bug.id),
            super::life::state(bug.state),
            words::level(bug.severity.level),
            plain(format_args!("{:>7}", bug.crash_count)),
            plain(finding.kind.words()),
            plain(words::confidence(finding.cause.confidence)),
            plain(words::place_in_function(&finding.cause.place)),
        ]);
    }
    page.table("", &rows).end();
}

/// Names a few inputs for each way of not crashing.
fn unreproduced(page: &mut Page, listing: &Listing) {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for crash in &listing.unreproduced {
        if let Standing::Unreproduced { reason, .. } = &crash.standing {
            by_reason.entry(reason).or_default().push(crash);
        }
    }
    let mut unnamed = listing.unreproduced_count;
    for (reason, crashes) in by_reason.iter().take(INPUTS_NAMED) {
        let row = |crash: &&Crash| vec![plain(crash.id), plain(&crash.name)];
        let rows: Vec<_> = crashes.iter().take(INPUTS_NAMED).map(row).collect();
        unnamed = unnamed.saturating_sub(rows.len() as u64);
        page.put(style::WARNING, "not reproduced")
            .line(format_args!(": {reason}"));
        page.table("  ", &rows);
    }
    if unnamed > 0 {
        page.line(format_args!("  and {unnamed} more; see --json"));
    }
    if !by_reason.is_empty() {
        page.end();
    }
}
