//! The last words of Rust's standard library, the C++ runtimes and glibc.

use crate::text::after;
use crate::{Frame, Report, SourceLocation, Tool};
use rootward_finding::Kind;

/// The most lines of a panic's message that are kept. Nothing marks its end.
const MESSAGE_LINES: usize = 64;

/// Panics that only pass on an earlier one.
const ECHOES: &[&str] = &[
    "panic in a function that cannot unwind",
    "panic in a destructor during cleanup",
    "a scoped thread panicked",
    "Any { .. }",
    "PoisonError",
];

/// How glibc's checks start their message. The first match counts.
const GLIBC: &[(&str, Kind, &str)] = &[
    (
        "*** stack smashing detected",
        Kind::StackSmash,
        "stack-protector",
    ),
    ("*** buffer overflow detected", Kind::OutOfBounds, "fortify"),
    ("*** bit out of range", Kind::OutOfBounds, "fortify"),
    ("*** longjmp causes", Kind::Abort, "fortify"),
    ("*** %n in writable segment", Kind::Abort, "fortify"),
    ("*** invalid %N$ use", Kind::Abort, "fortify"),
    ("free(): double free detected", Kind::DoubleFree, "malloc"),
    (
        "double free or corruption (fasttop)",
        Kind::DoubleFree,
        "malloc",
    ),
    (
        "double free or corruption (",
        Kind::HeapCorruption,
        "malloc",
    ),
    ("free(): invalid pointer", Kind::InvalidFree, "malloc"),
    ("realloc(): invalid pointer", Kind::InvalidFree, "malloc"),
    ("munmap_chunk(): ", Kind::InvalidFree, "malloc"),
    ("mremap_chunk(): ", Kind::InvalidFree, "malloc"),
    ("free(): ", Kind::HeapCorruption, "malloc"),
    ("malloc(): ", Kind::HeapCorruption, "malloc"),
    ("realloc(): ", Kind::HeapCorruption, "malloc"),
    ("malloc_consolidate(): ", Kind::HeapCorruption, "malloc"),
    ("tcache_thread_shutdown(): ", Kind::HeapCorruption, "malloc"),
    (
        "corrupted size vs. prev_size",
        Kind::HeapCorruption,
        "malloc",
    ),
    (
        "corrupted double-linked list",
        Kind::HeapCorruption,
        "malloc",
    ),
    ("invalid fastbin entry", Kind::HeapCorruption, "malloc"),
    ("Fatal glibc error: malloc", Kind::HeapCorruption, "malloc"),
];

pub(crate) fn headline(line: &str) -> Option<Report> {
    rust(line)
        .or_else(|| cxx(line))
        .or_else(|| glibc(line))
        .or_else(|| assertion(line))
        .or_else(|| musl_assertion(line))
}

/// The report of a panic that is known to have happened, whatever a hook printed for it.
pub fn unannounced_panic(output: &str) -> Report {
    // Most hooks print the panic's own description, which has no thread.
    let described = (output.rfind("panicked at ")).map(|at| format!("thread '' {}", &output[at..]));
    let parsed = described.and_then(|text| crate::parse(&text));
    parsed
        .filter(|it| it.kind == Kind::Panic)
        .unwrap_or_else(|| {
            let words =
                crate::last_words(output, crate::parse(output).as_ref()).unwrap_or_default();
            let message = words.lines().next_back().unwrap_or("with no message");
            Report::new(Tool::Rust, Kind::Panic, "panic", message, "")
        })
}

/// The report of an exception that went to the program's own `terminate` handler.
pub fn unannounced_exception() -> Report {
    Report::new(Tool::Cxx, Kind::UncaughtException, "exception", "", "")
}

/// Fills in the report, and says how many of the lines belong to it.
pub(crate) fn read_body(report: &mut Report, lines: &[&str]) -> usize {
    if report.kind == Kind::Panic {
        return read_panic(report, lines);
    }
    match lines.first().and_then(|line| after(line, "what():")) {
        Some(what) if report.tool == Tool::Cxx => {
            what.trim().clone_into(&mut report.message);
            1
        }
        _ => 0,
    }
}

pub(crate) fn is_echo(report: &Report) -> bool {
    report.kind == Kind::Panic && ECHOES.iter().any(|echo| report.message.contains(echo))
}

fn rust(line: &str) -> Option<Report> {
    let report = |kind, label, message| Report::new(Tool::Rust, kind, label, message, line);
    if let Some(start) = line.find("memory allocation of ") {
        let message = &line[start..];
        let failed = message.ends_with(" bytes failed");
        return failed.then(|| report(Kind::OutOfMemory, "allocation-failure", message));
    }
    let thread = &line[line.find("thread '")?..];
    if thread.ends_with(" has overflowed its stack") {
        return Some(report(Kind::StackExhaustion, "stack-overflow", thread));
    }
    Some(report(
        Kind::Panic,
        "panic",
        after(thread, " panicked at ")?,
    ))
}

/// Until Rust 1.72 a panic read `'message', a.rs:1:2`. Now the message follows `a.rs:1:2:`.
fn read_panic(report: &mut Report, lines: &[&str]) -> usize {
    let is_sequel = |line: &&str| {
        let starts = ["note: run with ", "note: Some details", "stack backtrace:"];
        starts.iter().any(|start| line.starts_with(start))
    };
    // A message may hold empty lines. They end it only where the runtime has added nothing.
    let sequel = lines.iter().take(MESSAGE_LINES + 1).position(is_sequel);
    let gap = || lines.iter().position(|line| line.is_empty());
    let length = sequel.or_else(gap).unwrap_or(lines.len());
    let rest = &lines[..length.min(MESSAGE_LINES)];
    let first = std::mem::take(&mut report.message);
    if let Some(first) = first.strip_prefix('\'') {
        for line in std::iter::once(&first).chain(rest) {
            let end = line.rsplit_once("', ");
            report.location = end.and_then(|(_, place)| SourceLocation::parse(place));
            if let (Some((words, _)), Some(_)) = (end, &report.location) {
                report.message.push_str(words);
                break;
            }
            report.message.extend([line, "\n"]);
        }
    } else {
        report.location = first.strip_suffix(':').and_then(SourceLocation::parse);
        report.message = rest.join("\n");
    }
    match lines.get(length..) {
        Some(["stack backtrace:", backtrace @ ..]) => {
            length + 1 + read_backtrace(&mut report.stack, backtrace)
        }
        _ => rest.len(),
    }
}

/// Reads `  3: 0x55d3 - name` lines, each with an optional `at a.rs:1:2` line below it.
fn read_backtrace(stack: &mut Vec<Frame>, lines: &[&str]) -> usize {
    for (used, line) in lines.iter().map(|line| line.trim()).enumerate() {
        if let (Some(place), Some(frame)) = (line.strip_prefix("at "), stack.last_mut()) {
            frame.location = SourceLocation::parse(place);
            continue;
        }
        let name = match line.split_once(": ") {
            Some((index, name)) if index.parse::<u32>().is_ok() => name,
            _ => return used,
        };
        stack.push(Frame {
            function: Some(after(name, " - ").unwrap_or(name).to_owned()),
            ..Frame::default()
        });
    }
    lines.len()
}

fn cxx(line: &str) -> Option<Report> {
    let report = |kind, label, message| Report::new(Tool::Cxx, kind, label, message, line);
    let thrown = if let Some(name) = after(line, "terminate called after throwing an instance of '")
    {
        Some((name.trim_end_matches('\''), ""))
    } else {
        after(line, "terminating with uncaught exception of type ")
            .or_else(|| after(line, "terminating due to uncaught exception of type "))
            .map(|rest| rest.split_once(": ").unwrap_or((rest, "")))
    };
    match thrown {
        Some((name @ "std::bad_alloc", what)) => Some(report(Kind::OutOfMemory, name, what)),
        Some((name, what)) => Some(report(Kind::UncaughtException, name, what)),
        None => ["terminate called ", "libc++abi: "]
            .into_iter()
            .find_map(|start| Some(report(Kind::Abort, "terminate", &line[line.find(start)?..]))),
    }
}

fn glibc(line: &str) -> Option<Report> {
    GLIBC.iter().find_map(|&(start, kind, label)| {
        let message = &line[line.find(start)?..];
        Some(Report::new(Tool::Libc, kind, label, message, line))
    })
}

/// glibc's ``program: a.c:7: function: Assertion `x' failed.``. libstdc++'s names no program.
fn assertion(line: &str) -> Option<Report> {
    let (front, rest) = line.split_once(": Assertion ")?;
    let condition = rest.strip_prefix(['`', '\''])?.strip_suffix("' failed.")?;
    let location = front.split(": ").find_map(SourceLocation::parse);
    let in_malloc = location.as_ref().is_some_and(|at| at.file == "malloc.c");
    let (kind, label) = if in_malloc {
        (Kind::HeapCorruption, "malloc")
    } else {
        (Kind::Assertion, "assertion")
    };
    Some(Report {
        location,
        ..Report::new(Tool::Libc, kind, label, condition, line)
    })
}

/// musl's `Assertion failed: x (a.c: function: 7)`.
fn musl_assertion(line: &str) -> Option<Report> {
    let rest = after(line, "Assertion failed: ")?.strip_suffix(')')?;
    let (rest, number) = rest.rsplit_once(": ")?;
    let (condition, file) = rest.rsplit_once(": ")?.0.rsplit_once(" (")?;
    Some(Report {
        location: Some(SourceLocation::parse(&format!("{file}:{number}"))?),
        ..Report::new(Tool::Libc, Kind::Assertion, "assertion", condition, line)
    })
}
