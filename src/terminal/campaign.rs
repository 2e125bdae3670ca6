//! A campaign: its live status, a line for each thing that happens, and how it ended.

use super::page::{Page, plain, style};
use super::words::count;
use crate::failure::Failure;
use crate::options::StoreOption;
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use rootward_feedback::KnownBugs;
use rootward_feedback::campaign::{Counts, Find, HostEvent, Lane, Notice, Phase, Status};
use rootward_service::{Hidden, shell, wire};
use serde::Serialize;
use std::time::{Duration, Instant};

/// Where there is no terminal, the status is a line in the log: soon at first, then ever less often.
const FIRST_LINE_AFTER: Duration = Duration::from_secs(5);
const LONGEST_BETWEEN_LINES: Duration = Duration::from_secs(300);

/// The status on standard error, redrawn in place if that is a terminal. It is gone once dropped.
pub struct Dashboard {
    panel: ProgressBar,
    /// When fuzzing is to end, on the campaign's clock.
    ends: Option<f64>,
    last_line: Instant,
    between_lines: Duration,
}

impl Dashboard {
    pub fn open(status: &Status, duration: Option<Duration>) -> Self {
        let verb = match status.seconds > 0.0 {
            true => "Resuming",
            false => "Fuzzing",
        };
        super::status(verb, subject(status));
        let panel = ProgressBar::no_length();
        if let Ok(style) = ProgressStyle::with_template("{msg}") {
            panel.set_style(style);
        }
        Self {
            panel,
            ends: duration.map(|duration| status.seconds + duration.as_secs_f64()),
            last_line: Instant::now(),
            between_lines: FIRST_LINE_AFTER,
        }
    }

    pub fn show(&mut self, status: &Status, notices: &[Notice]) {
        for notice in notices {
            self.panel.suspend(|| tell(notice, ""));
        }
        if !self.panel.is_hidden() {
            let page = panel(status, self.ends);
            let text = match anstream::AutoStream::choice(&std::io::stderr()) {
                anstream::ColorChoice::Never => {
                    anstream::adapter::strip_str(page.as_str()).to_string()
                }
                _ => page.as_str().to_owned(),
            };
            self.panel.set_message(text.trim_end().to_owned());
        } else if self.last_line.elapsed() >= self.between_lines {
            let rows = rows(status).into_iter();
            let parts = Vec::from_iter(rows.map(|(label, value)| format!("{label} {value}")));
            super::status(&clock(status.seconds), parts.join(" | "));
            self.last_line = Instant::now();
            self.between_lines = LONGEST_BETWEEN_LINES.min(self.between_lines * 2);
        }
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        self.panel.finish_and_clear();
    }
}

fn subject(status: &Status) -> String {
    let folder = shell::quote(super::near(status.folder.as_ref()));
    format!("{} in {folder}, as campaign {}", status.target, status.id)
}

fn panel(status: &Status, ends: Option<f64>) -> Page {
    let time = match (status.phase, ends) {
        (Phase::Fuzzing, Some(ends)) => format!("{} of {}", clock(status.seconds), clock(ends)),
        (Phase::Fuzzing, None) => format!("{}; Ctrl-C stops", clock(status.seconds)),
        _ => format!("{}; triaging the last crashes", clock(status.seconds)),
    };
    let rows = std::iter::once(("time", time)).chain(rows(status));
    let row = |(label, value): (&str, String)| vec![(style::FAINT, label.into()), plain(value)];
    let mut page = Page::default();
    page.end().table("  ", &Vec::from_iter(rows.map(row)));
    page
}

fn rows(status: &Status) -> Vec<(&'static str, String)> {
    let counts = &status.counts;
    let ago = |then: f64| format!("{} ago", clock(status.seconds - then));
    let also = |value: u64, more: Option<String>| match more {
        Some(more) => format!("{} ({more})", grouped(value)),
        None => grouped(value),
    };
    let rate = counts.executions_per_second as u64;
    let rate = (rate > 0).then(|| format!("{}/s", grouped(rate)));
    let unsettled = [
        (counts.pending, "to triage"),
        (counts.unreproduced, "not reproduced"),
    ];
    let unsettled = unsettled.iter().filter(|(count, _)| *count > 0);
    let unsettled = unsettled.map(|(count, words)| format!("{} {words}", grouped(*count)));
    let unsettled = unsettled.reduce(|one, other| format!("{one}, {other}"));
    let newest = status.found.last();
    let newest = newest.map(|find| format!("the latest {}", ago(find.seconds)));
    let mut rows = vec![
        ("executions", also(counts.executions, rate)),
        ("queue", grouped(counts.queue)),
        ("crashes", also(counts.crashes, unsettled)),
        ("bugs", also(counts.bugs, newest)),
    ];
    if status.known_bugs != KnownBugs::Crash {
        let (guards, guarded) = (count(counts.guards, "guard"), grouped(counts.guarded));
        let words = format!("{}, by {guards} ({guarded} times)", status.known_bugs);
        rows.push(("known bugs", words));
    }
    rows.extend(gate(status));
    let vetoes = format!("vetoes: {}", grouped(counts.vetoes));
    let accepted = 100.0 * counts.acceptance.unwrap_or(1.0);
    rows.push((
        "acceptance",
        format!("{accepted:.0}% of the queue ({vetoes})"),
    ));
    let training = status.is_training.then(|| "one under way".to_owned());
    rows.push(("trainings", also(counts.trainings, training)));
    let switch = status.last_switch.as_ref();
    let switch = switch.map(|it| format!("{}: {}", ago(it.seconds), it.reason));
    rows.push(("last switch", switch.unwrap_or_else(|| "none".to_owned())));
    rows
}

/// What the instances want, and the event sets that they judge by.
fn gate(status: &Status) -> Vec<(&'static str, String)> {
    let words = |lane: &Lane| match lane.stance {
        Some(stance) => format!("{}: {stance}", lane.strategy),
        None => format!("{}: the gate is open until the next switch", lane.strategy),
    };
    let Some(model) = &status.model else {
        let why = status.unguided.as_ref().map(|why| format!(": {why}"));
        let set = format!("none{}", why.unwrap_or_default());
        return vec![
            ("strategy", status.strategy.to_string()),
            ("event set", set),
        ];
    };
    let strategies = status.instances.iter().map(words).unique();
    let mut rows = Vec::from_iter(strategies.map(|it| ("strategy", it)));
    let stances = || status.instances.iter().filter_map(|lane| lane.stance);
    for set in &model.sets {
        if stances().any(|stance| stance.set == set.rank) {
            let names = set.events.iter().map(|event| &event.name).join(", ");
            let (rank, f_measure) = (set.rank.word(), set.f_measure);
            let about = format!("{rank}, F-measure {f_measure:.2}, {}", set.sources());
            rows.extend([("event set", about), ("events", names)]);
        }
    }
    rows
}

/// `place` tells one campaign's lines from another's.
fn tell(notice: &Notice, place: &str) {
    match notice {
        Notice::Found(find) => {
            super::status("Found", format!("{}{place}: {}", find.id, find.title))
        }
        Notice::Hidden(it) => super::status("Hidden", format!("{}{place}", behind(it))),
        Notice::Trained(it) => {
            let model = if it.adopted { "a better" } else { "no better" };
            let (reason, outcome) = (&it.reason, &it.outcome);
            super::status(
                "Trained",
                format!("{model} model{place} ({reason}): {outcome}"),
            );
        }
        Notice::Loaded(model) => {
            let crashes = count(model.crashes, "crash");
            super::status("Using", format!("the stored model of {crashes}{place}"));
        }
        Notice::Switched(it) => {
            super::status("Switched", format!("event sets{place}: {}", it.reason))
        }
        Notice::Problem(problem) => super::warning(format!("{problem}{place}")),
        _ => {}
    }
}

fn behind(hidden: &Hidden) -> String {
    format!("behind {}: {}", hidden.behind, hidden.describe())
}

/// A server's log of the fuzzers that attach to it.
pub fn log(event: HostEvent<'_>) {
    match event {
        HostEvent::Attached(status) => super::status("Steering", subject(status)),
        HostEvent::Notice(status, notice) => tell(notice, &format!(" in {}", status.id)),
        HostEvent::Ended(status) => super::status("Ended", subject(status)),
        HostEvent::Refused(folder, why) => {
            let folder = shell::quote(folder);
            super::warning(format!("the fuzzer in {folder} is not steered: {why}"));
        }
        _ => {}
    }
}

/// How it ended, and the bugs that it hit.
pub fn report(status: &Status, hidden: &[Hidden], store: &StoreOption) -> Page {
    let counts = &status.counts;
    let mut page = Page::default();
    let row = |find: &Find| {
        let id = (style::STRONG, find.id.to_string());
        vec![plain(clock(find.seconds)), id, plain(&find.title)]
    };
    page.table("", &Vec::from_iter(status.found.iter().map(row)));
    page.put(style::STRONG, count(counts.bugs, "bug"));
    page.line(format!(
        " from {} in {} of fuzzing; executions: {}, trainings: {}, vetoes: {}, switches: {}",
        count(counts.crashes, "crash"),
        clock(status.seconds),
        grouped(counts.executions),
        counts.trainings,
        grouped(counts.vetoes),
        counts.switches,
    ));
    for hidden in hidden {
        page.line(format_args!("hidden {}", behind(hidden)));
    }
    if let Some(find) = status.found.first() {
        let show = store.suggest(&format!("show {}", find.id));
        page.put(style::FAINT, format!("For one in full: {show}"))
            .end();
    }
    page
}

/// Says what is left to do.
pub fn advise(status: &Status, was_interrupted: bool, store: &StoreOption) {
    let (lost, target) = (status.counts.unreproduced, &status.target);
    if lost > status.counts.crashes / 2 {
        super::warning(format!(
            "{} did not crash the build of {target}; `{}` says what they did, and `{}` changes it",
            count(lost, "crash"),
            store.suggest(&format!("bugs {target}")),
            store.suggest(&format!("target update {target}")),
        ));
    }
    let left = match status.counts.pending {
        0 => String::new(),
        pending => format!(", with {} still to triage", count(pending, "crash")),
    };
    if was_interrupted || !left.is_empty() {
        super::note(format!("stopped{left}; the same command goes on from here"));
    }
}

pub fn print_json(status: &Status, hidden: &[Hidden]) -> Result<(), Failure> {
    #[derive(Serialize)]
    struct Ending<'a, H> {
        schema: u32,
        id: &'a str,
        strategy: &'a str,
        known_bugs: KnownBugs,
        seconds: f64,
        #[serde(flatten)]
        counts: &'a Counts,
        found: &'a [Find],
        hidden: Vec<H>,
    }
    let text = wire::text(&Ending {
        schema: 1,
        id: &status.id,
        strategy: status.strategy.name(),
        known_bugs: status.known_bugs,
        seconds: status.seconds,
        counts: &status.counts,
        found: &status.found,
        hidden: hidden.iter().map(wire::hidden).collect(),
    });
    super::print_raw(String::from_iter(text.lines().map(str::trim_start)) + "\n")
}

/// "0:07", "12:34", "26:03:04".
fn clock(seconds: f64) -> String {
    let whole = seconds as u64;
    match (whole / 3600, whole / 60 % 60, whole % 60) {
        (0, minutes, seconds) => format!("{minutes}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

fn grouped(value: u64) -> String {
    indicatif::HumanCount(value).to_string()
}
