//! The layout that ASan, LSan, MSan, TSan and libFuzzer share: a headline, stacks under headings,
//! and a summary.

use crate::frame::read_stack;
use crate::text::{after, look_up, number, number_after};
use crate::{Access, Report, Tool};
use rootward_finding::{Kind, NULL_PAGES};
use std::ops::Range;

const TOOLS: [Tool; 6] = [
    Tool::Address,
    Tool::Leak,
    Tool::Memory,
    Tool::Thread,
    Tool::Undefined,
    Tool::LibFuzzer,
];

/// Labels for the headlines that do not start with their own.
const PHRASES: &[(&str, &str)] = &[
    ("attempting double-free", "double-free"),
    ("attempting free on", "bad-free"),
    ("attempting to call malloc_usable", "bad-malloc_usable_size"),
    ("requested allocation size", "allocation-size-too-big"),
    ("calloc parameters overflow", "calloc-overflow"),
    ("reallocarray parameters overflow", "reallocarray-overflow"),
    ("pvalloc parameters overflow", "pvalloc-overflow"),
    ("invalid alignment", "invalid-allocation-alignment"),
    (
        "invalid allocation alignment",
        "invalid-allocation-alignment",
    ),
    ("out of memory", "out-of-memory"),
    ("failed to allocate", "out-of-memory"),
    ("specified RSS limit exceeded", "rss-limit-exceeded"),
    ("detected memory leaks", "memory-leak"),
    ("deadly signal", "deadly-signal"),
    ("fuzz target exited", "fuzz-target-exited"),
    ("fuzz target overwrites", "overwrites-const-input"),
];

/// The job of the stack that follows a heading.
#[derive(Clone, Copy)]
enum Section {
    Access,
    Allocated,
    Freed,
    Conflicting,
    Other,
}

const HEADINGS: &[(&str, Section)] = &[
    ("freed by thread", Section::Freed),
    ("allocated by thread", Section::Allocated),
    ("allocated by main thread", Section::Allocated),
    // Direct leaks are listed first, the largest at the top.
    ("irect leak of", Section::Allocated),
    ("Uninitialized value was created", Section::Allocated),
    ("Uninitialized value was stored", Section::Other),
    ("is located in stack of", Section::Other),
    ("Previous ", Section::Conflicting),
    (" created by ", Section::Other),
];

pub(crate) fn headline(line: &str) -> Option<Report> {
    of_known_tool(line)
        .or_else(|| of_unknown_tool(line))
        .or_else(|| of_hard_limit(line))
}

/// `==7==ERROR: RealtimeSanitizer: unsafe-library-call`.
fn of_unknown_tool(line: &str) -> Option<Report> {
    let (name, message) = after(line, "==ERROR: ")?.split_once("Sanitizer: ")?;
    let label = label(Tool::Unknown, message, "ERROR: ");
    let kind = look_up(Kind::LABELS, &label).filter(|it| *it != Kind::InvalidFree);
    let kind = kind.unwrap_or(Kind::Other);
    (name.chars().all(|it| it.is_ascii_alphabetic()))
        .then(|| Report::new(Tool::Unknown, kind, &label, message, line))
}

/// What `hard_rss_limit_mb` prints is not called an error.
fn of_hard_limit(line: &str) -> Option<Report> {
    let start = line.find(": hard rss limit exhausted")?;
    let tool = (TOOLS.into_iter()).find(|it| line[..start].ends_with(it.name()))?;
    let (kind, message) = (Kind::OutOfMemory, &line[start + 1..]);
    Some(Report::new(tool, kind, "rss-limit-exceeded", message, line))
}

fn of_known_tool(line: &str) -> Option<Report> {
    let (severity, rest) = ["ERROR: ", "WARNING: "]
        .into_iter()
        .find_map(|severity| Some((severity, after(line, severity)?)))?;
    let (tool, message) = TOOLS.into_iter().find_map(|tool| {
        let rest = rest.strip_prefix(tool.name())?;
        // Only a failure to map memory goes without the colon.
        let unmapped = severity == "ERROR: " && rest.starts_with(" failed to allocate");
        let message = rest.strip_prefix(": ").or(unmapped.then_some(rest))?;
        Some((tool, message))
    })?;
    if severity == "WARNING: " && !matches!(tool, Tool::Memory | Tool::Thread) {
        return None;
    }
    let label = label(tool, message, severity);
    let mut kind = look_up(Kind::LABELS, &label).unwrap_or(Kind::Other);
    if label == "SEGV" && number_after(message, "address ").is_some_and(|at| at < NULL_PAGES) {
        kind = Kind::NullDereference;
    }
    let start = line.find("==").or_else(|| line.find(severity)).unwrap_or(0);
    Some(Report::new(tool, kind, &label, message, &line[start..]))
}

fn label(tool: Tool, message: &str, severity: &str) -> String {
    if let Some(label) = look_up(PHRASES, message) {
        return label.to_owned();
    }
    if tool == Tool::Thread && severity == "WARNING: " {
        let words = message.split(" (").next().unwrap_or_default();
        return words.trim().replace(' ', "-");
    }
    let first_word = message.split([' ', ':']).next().unwrap_or_default();
    first_word.to_owned()
}

/// Fills in the report, and says how many of the lines belong to it.
pub(crate) fn read_body(report: &mut Report, lines: &[&str]) -> usize {
    let summary = lines.iter().position(|line| line.contains("SUMMARY: "));
    let lines = summary.map_or(lines, |summary| &lines[..=summary]);

    let mut section = Section::Access;
    for part in lines.chunk_by(|_, next| look_up(HEADINGS, next).is_none()) {
        section = look_up(HEADINGS, part[0]).unwrap_or(section);
        // ThreadSanitizer treats a free as a write that came earlier.
        if report.kind == Kind::UseAfterFree && part[0].contains("Previous write") {
            section = Section::Freed;
        }
        let stack = match section {
            Section::Access => &mut report.stack,
            Section::Allocated => &mut report.allocated,
            Section::Freed => &mut report.freed,
            Section::Conflicting => &mut report.conflicting,
            Section::Other => continue,
        };
        if stack.is_empty() {
            *stack = read_stack(part);
        }
    }

    report.access = lines.iter().find_map(|line| access(line));
    if report.is_signal() {
        read_fault(report, lines);
    }
    let regions = lines.iter().filter_map(|line| located(line));
    let distance = |(at, region): &(u64, Range<u64>)| {
        region.start.saturating_sub(*at) + at.saturating_sub(region.end)
    };
    if let Some((first_bad, region)) = regions.min_by_key(distance).or_else(|| local(lines)) {
        report.region = Some(region);
        if let Some(access) = &mut report.access {
            access.address = first_bad;
        }
    }
    lines.len()
}

/// `WRITE of size 4 at 0x6020 thread T0`, which ThreadSanitizer spells `Write`.
fn access(line: &str) -> Option<Access> {
    let (verb, rest) = line.split_once(" of size ")?;
    let verb = verb.to_ascii_lowercase();
    let write = verb.ends_with("write");
    (write || verb.ends_with("read")).then_some(Access {
        write,
        address: number_after(rest, " at ")?,
        size: number(rest),
    })
}

fn read_fault(report: &mut Report, lines: &[&str]) {
    let has = |phrase| lines.iter().any(|line| line.contains(phrase));
    // The processor gives no address for a non-canonical pointer; some versions print zero.
    if has("dereference of a high value address") {
        report.kind = Kind::WildPointer;
    } else if has("signal is caused by a READ") || has("signal is caused by a WRITE") {
        report.access = number_after(&report.message, "address ").map(|address| Access {
            write: has("signal is caused by a WRITE"),
            address,
            size: None,
        });
    }
}

/// The address and the object of `0x20 is located 0 bytes after 16-byte region [0x10,0x20)`,
/// or of `… global variable 'table' defined in 'a.c:9:5' (0x10) of size 16`.
fn located(line: &str) -> Option<(u64, Range<u64>)> {
    let (address, rest) = line.split_once(" is located ")?;
    let region = if let Some(bounds) = after(rest, "-byte region [") {
        number(bounds)?..number_after(bounds.strip_suffix(')')?, ",")?
    } else {
        let (front, size) = rest.rsplit_once(") of size ")?;
        let start = number(front.rsplit_once('(')?.1)?;
        start..start.checked_add(number(size)?)?
    };
    (region.start <= region.end).then_some((number(address)?, region))
}

/// The same for a local variable, which is given by its offsets in the frame.
fn local(lines: &[&str]) -> Option<(u64, Range<u64>)> {
    let heading = lines.iter().find(|line| line.contains("in stack of"))?;
    let address = number_after(heading, "Address ")?;
    let frame = address.checked_sub(number_after(heading, "at offset ")?)?;
    let variable = lines.iter().find(|line| line.contains("<== Memory"))?;
    let start = frame.checked_add(number_after(variable, "[")?)?;
    let end = frame.checked_add(number_after(variable, ",")?)?;
    let runs_over = variable.contains("partially overflows");
    (start <= end).then_some((if runs_over { end } else { address }, start..end))
}
