//! All that is known of one bug, crash or input.

use super::diagnostic::{self, Length};
use super::page::{Page, plain, style};
use super::words::{self, count};
use rootward_finding::{Ending, Finding};
use rootward_report::{self as report, Frames};
use rootward_service::{Bug, Crash, Found, Standing};
use std::collections::HashSet;

const OUTPUT_LINES: usize = 20;
const OUTPUT_LINE_CHARS: usize = 400;
const REGISTERS_A_ROW: usize = 4;

pub fn page(found: &Found) -> Page {
    let mut page = Page::default();
    match found {
        Found::Bug(bug) => {
            diagnostic::bug(&mut page, bug, Length::Full);
            stack(&mut page, &bug.example.finding.ending);
            sites(&mut page, bug);
            crashes(&mut page, bug);
            if !bug.history.is_empty() {
                heading(&mut page, "History").table("  ", &super::life::history(bug));
            }
        }
        Found::Crash(crash, bug) => {
            diagnostic::crash(&mut page, crash, *bug);
            stack(&mut page, &crash.finding.ending);
            registers(&mut page, &crash.finding.ending);
            output(&mut page, &crash.finding);
        }
        Found::Input(crash) => input(&mut page, crash),
    }
    page
}

fn heading<'a>(page: &'a mut Page, title: &str) -> &'a mut Page {
    page.end().put(style::STRONG, title).end()
}

/// Gives each file's folder once.
fn stack(page: &mut Page, ending: &Ending) {
    let mut files = HashSet::new();
    let mut rows = Vec::new();
    for frames in report::frames(ending) {
        let (depth, frame) = match frames {
            Frames::One(depth, frame) => (depth, frame),
            Frames::Folded(_, words) => {
                rows.push(vec![(style::FAINT, "…".to_owned()), (style::FAINT, words)]);
                continue;
            }
        };
        let place = match files.insert(&frame.file) {
            true => words::full_place(frame),
            false => words::short_place(frame),
        };
        let function = words::function(frame.function.as_deref().unwrap_or("?"));
        rows.push(vec![
            (style::FAINT, format!("#{depth}")),
            plain(function),
            plain(place),
        ]);
    }
    let description = report::description(&ending.manner);
    heading(page, &format!("How the run ended: {description}")).table("  ", &rows);
    for (title, text) in report::quotes(ending) {
        quote(page, title, &Vec::from_iter(text.lines()));
    }
}

fn quote(page: &mut Page, title: &str, lines: &[&str]) {
    if !lines.is_empty() {
        heading(page, title);
    }
    for line in lines {
        page.line(format!("  {}", words::clip(line, OUTPUT_LINE_CHARS)).trim_end());
    }
}

fn sites(page: &mut Page, bug: &Bug) {
    if bug.sites.len() > 1 {
        let rows = bug.sites.iter().map(|site| {
            vec![
                plain(count(site.crash_count, "crash")),
                plain(words::place_in_function(&site.place)),
            ]
        });
        heading(page, "Crash sites").table("  ", &rows.collect::<Vec<_>>());
    }
}

fn crashes(page: &mut Page, bug: &Bug) {
    let row = |crash: &Crash| {
        vec![
            plain(crash.id),
            plain(count(crash.size, "byte")),
            plain(&crash.name),
        ]
    };
    heading(page, &format!("Crashes of {}", bug.example.crash.target));
    page.table("  ", &bug.crashes.iter().map(row).collect::<Vec<_>>());
    let more = bug.crash_count.saturating_sub(bug.crashes.len() as u64);
    if more > 0 {
        page.line(format_args!("  and {more} more"));
    }
}

fn registers(page: &mut Page, ending: &Ending) {
    let mut registers: Vec<_> = ending.registers.iter().collect();
    registers.sort_by_key(|(name, _)| (name.ends_with(char::is_numeric), name.len()));
    let cell = |(name, value)| plain(format!("{name:<6} {value:#x}"));
    let cells: Vec<_> = registers.into_iter().map(cell).collect();
    if !cells.is_empty() {
        let rows: Vec<_> = cells.chunks(REGISTERS_A_ROW).map(<[_]>::to_vec).collect();
        heading(page, "Registers").table("  ", &rows);
    }
}

fn output(page: &mut Page, finding: &Finding) {
    let report = finding.sanitizer_report.as_deref().unwrap_or_default();
    let mut output = finding.ending.output.as_str();
    if let Some(first) = report.lines().find(|line| !line.is_empty()) {
        output = output.split(first).next().unwrap_or(output);
    }
    let lines: Vec<_> = output.trim_end().lines().collect();
    quote(
        page,
        "The end of its output",
        &lines[lines.len().saturating_sub(OUTPUT_LINES)..],
    );
    quote(
        page,
        "The sanitizer's report",
        &report.lines().collect::<Vec<_>>(),
    );
}

fn input(page: &mut Page, crash: &Crash) {
    let state = match &crash.standing {
        Standing::Unreproduced { reason, .. } => format!("not reproduced: {reason}"),
        _ => "not run yet".to_owned(),
    };
    page.put(style::WARNING, format_args!("input[{}]", crash.id));
    page.put(style::STRONG, format_args!(": {state}")).end();
    let size = count(crash.size, "byte");
    page.line(format_args!(
        "  {} ({size}), for {}",
        crash.name, crash.target
    ));
}
