//! The report of `rootward compare`.

use super::page::{Cell, Page, headings, plain, style};
use super::words::{clip, count};
use crate::options::StoreOption;
use rootward_feedback::comparison::{ArmSummary, Finding, RankTest, Summary};
use rootward_service::shell;
use std::path::Path;
use std::time::Duration;

const SIGNIFICANCE: f64 = 0.05;
/// With less of its core than this, a trial was not run on equal terms.
const FAIR_SHARE: f64 = 0.85;
const TITLE_WIDTH: usize = 70;
const UNKNOWN: &str = "-";

pub fn starting(trial: &str, left: Duration) {
    let minutes = left.as_secs().div_ceil(60).max(1);
    super::status(
        "Running",
        format_args!("trial {trial}; about {minutes} min to go"),
    );
}

/// Says what would make the figures mislead.
pub fn warn(summary: &Summary) {
    for arm in &summary.arms {
        let (name, least) = (&arm.name, arm.cpu_seconds.min);
        if least < summary.seconds * FAIR_SHARE {
            super::warning(format_args!(
                "a trial of {name} had only {least:.1} s of CPU in {} s; compare on an idle machine",
                summary.seconds
            ));
        }
        if arm.pretrained {
            super::warning(format_args!(
                "{name} began with a model that may have seen the bugs that it is credited with"
            ));
        }
    }
}

/// `store` holds the bugs, unless a labeller named them.
pub fn report(summary: &Summary, plot: &Path, store: Option<&StoreOption>) -> Page {
    let mut page = Page::default();
    let seconds = summary.seconds;
    page.line(format_args!(
        "Means of trials of {seconds} s on one core, triage and training included"
    ));
    let mut rows = vec![headings(&[
        "ARM",
        "TRIALS",
        "BUGS",
        "RANGE",
        "IN ANY",
        "IN ALL",
        "PATHS",
        "EXECUTIONS",
        "CPU",
        "TRAININGS",
        "SWITCHES",
        "VETOES",
    ])];
    rows.extend(summary.arms.iter().map(arm));
    page.table("", &rows).end();
    advantages(&mut page, summary);
    times(&mut page, summary);
    if summary.unreproduced > 0 {
        let crashes = count(summary.unreproduced as u64, "crash");
        let why = store.map_or("with no label", |_| "that did not come again");
        page.line(format_args!("not counted: {crashes} {why}"));
    }
    page.text("plot: ").line(shell::quote(plot));
    if let Some((bug, store)) = summary.bugs.first().zip(store) {
        page.text("details: ")
            .line(store.suggest(&format!("show {}", bug.id)));
    }
    page
}

fn arm(arm: &ArmSummary) -> Vec<Cell> {
    vec![
        plain(&arm.name),
        plain(arm.trials),
        plain(format_args!("{:.2}", arm.bugs.mean)),
        plain(format_args!("{}-{}", arm.bugs.min, arm.bugs.max)),
        plain(arm.bugs_in_any),
        plain(arm.bugs_in_all),
        plain(arm.paths.mean.round()),
        plain(arm.executions.mean.round()),
        plain(format_args!("{:.1} s", arm.cpu_seconds.mean)),
        plain(format_args!("{:.1}", arm.trainings.mean)),
        plain(format_args!("{:.1}", arm.switches.mean)),
        plain(arm.vetoes.mean.round()),
    ]
}

fn advantages(page: &mut Page, summary: &Summary) {
    let percent =
        |gain: Option<f64>| plain(gain.map_or(UNKNOWN.into(), |g| format!("{:+.0}%", g * 100.0)));
    let row = |arm: &ArmSummary| {
        let advantage = arm.against_unguided.as_ref()?;
        let bugs = count(advantage.common_bugs as u64, "bug");
        let speed = advantage
            .speedup
            .map(|ratio| format!("{ratio:.2}x on {bugs}"));
        Some(vec![
            plain(&arm.name),
            percent(advantage.more_bugs),
            test(advantage.bugs_test),
            percent(advantage.more_bugs_in_any),
            plain(speed.as_deref().unwrap_or(UNKNOWN)),
            percent(
                Some(arm.paths.mean / summary.arms[0].paths.mean - 1.0)
                    .filter(|gain| gain.is_finite()),
            ),
            test(advantage.paths_test),
        ])
    };
    let mut rows = vec![headings(&[
        "ARM",
        "BUGS",
        "MANN-WHITNEY",
        "IN ANY",
        "SPEED",
        "PATHS",
        "MANN-WHITNEY",
    ])];
    rows.extend(summary.arms.iter().filter_map(row));
    if rows.len() > 1 {
        page.line("Against unguided").table("", &rows).end();
    }
}

fn test(test: Option<RankTest>) -> Cell {
    let text = test.map(|RankTest { u, p, .. }| format!("U={u} p={p:.3}"));
    marked(text.unwrap_or(UNKNOWN.into()), test)
}

fn times(page: &mut Page, summary: &Summary) {
    if summary.bugs.is_empty() {
        page.line("No trial found a bug; try a longer --duration.");
        return;
    }
    let arms = summary.arms.iter().map(|arm| arm.name.as_str());
    let mut rows = vec![headings(&Vec::from_iter(
        ["BUG"].into_iter().chain(arms).chain(["TITLE"]),
    ))];
    for bug in &summary.bugs {
        let doubt = if bug.traced { "" } else { " (guessed)" };
        let mut row = vec![plain(&bug.id)];
        row.extend(bug.arms.iter().map(finding));
        row.push(plain(clip(&bug.title, TITLE_WIDTH) + doubt));
        rows.push(row);
    }
    page.line("Trials that found each bug, the median time if most did, and p against unguided");
    page.table("", &rows).end();
}

fn finding(finding: &Finding) -> Cell {
    let mut text = format!("{}/{}", finding.found, finding.seconds.len());
    text.extend(
        finding
            .median_seconds
            .map(|median| format!(" {median:.1}s")),
    );
    text.extend(finding.test.map(|test| format!(" p={:.3}", test.p)));
    marked(text, finding.test)
}

fn marked(text: String, test: Option<RankTest>) -> Cell {
    match test {
        Some(test) if test.p < SIGNIFICANCE => (style::STRONG, text),
        _ => plain(text),
    }
}
