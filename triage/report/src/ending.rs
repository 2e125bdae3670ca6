//! How a run ended.

use rootward_finding::{Access, Ending, Manner, Place};
use std::ops::Range;

/// The most characters of a target's message that go into a description.
const LONGEST_QUOTE: usize = 200;

/// One line, such as "SIGSEGV reading 0x10".
pub fn description(manner: &Manner) -> String {
    let verb = |access| match access {
        Some(Access::Read) => "reading",
        Some(Access::Write) => "writing",
        Some(Access::Execute) => "jumping to",
        None => "at",
    };
    match manner {
        Manner::Signal(text) | Manner::Worded(text) => text.clone(),
        Manner::Fault {
            signal,
            access,
            address,
        } => match address {
            Some(address) => format!("{signal} {} {address:#x}", verb(*access)),
            None => format!("{signal} at an invalid address"),
        },
        Manner::StackEnd { signal } => format!("{signal} at the end of the stack"),
        Manner::Exit(status) => format!("exited with status {status}"),
        Manner::Timeout { milliseconds } => {
            format!("still running after {} s", *milliseconds as f64 / 1e3)
        }
        Manner::OutOfMemory { bytes } => format!("used more than {} MiB of memory", bytes >> 20),
        Manner::Panic(message) => format!("panicked: {}", opening(message)),
        Manner::Assertion(condition) => format!("assertion `{}` failed", opening(condition)),
        Manner::Exception { class, message } if message.is_empty() => format!("uncaught {class}"),
        Manner::Exception { class, message } => format!("uncaught {class}: {}", opening(message)),
        Manner::Runtime(message) => opening(message).to_owned(),
        Manner::Reported {
            tool,
            label,
            access,
        } => match access {
            Some((access, address)) => {
                let (label, verb) = (opening(label), verb(Some(*access)));
                format!("{tool}: {label} {verb} {address:#x}")
            }
            None => format!("{tool}: {}", opening(label)),
        },
    }
}

/// The target's whole message, if the description holds only its start.
pub fn message(manner: &Manner) -> Option<&str> {
    match manner {
        Manner::Panic(message)
        | Manner::Assertion(message)
        | Manner::Exception { message, .. }
        | Manner::Runtime(message)
        | Manner::Reported { label: message, .. } => {
            (opening(message) != message.trim_end()).then_some(message)
        }
        _ => None,
    }
}

/// What the target said that the description does not hold, each under its title.
pub fn quotes(ending: &Ending) -> impl Iterator<Item = (&'static str, &str)> {
    let message = message(&ending.manner).map(|text| ("Its whole message", text));
    let last_words = ending.last_words.as_deref();
    message
        .into_iter()
        .chain(last_words.map(|text| ("Its last words", text)))
}

fn opening(message: &str) -> &str {
    let line = message.lines().next().unwrap_or_default();
    let end = line.char_indices().nth(LONGEST_QUOTE);
    end.map_or(line, |(end, _)| &line[..end]).trim_end()
}

/// A piece of a stack.
#[derive(Debug, PartialEq)]
pub enum Frames<'a> {
    /// The frame at this depth.
    One(usize, &'a Place),
    /// The frames at these depths, which are a runtime's or a library's, and what to say for them.
    Folded(Range<usize>, String),
}

/// A stack with its runs of runtime frames folded. The one that the crash site called stays,
/// since `memcpy` or `unwrap` says much.
pub fn frames(ending: &Ending) -> Vec<Frames<'_>> {
    let mut is_runtime = vec![false; ending.stack.len()];
    for &depth in &ending.runtime_frames {
        if let Some(flag) = is_runtime.get_mut(depth) {
            *flag = true;
        }
    }
    let has_own_frames = is_runtime.contains(&false);
    let (mut pieces, mut start) = (Vec::new(), 0);
    for run in is_runtime.chunk_by(|a, b| a == b) {
        let end = start + run.len();
        let folded = start..end - usize::from(start == 0);
        if has_own_frames && run[0] && folded.len() > 1 {
            start = folded.end;
            let words = format!("{} frames of runtimes and libraries", folded.len());
            pieces.push(Frames::Folded(folded, words));
        }
        pieces.extend((start..end).map(|depth| Frames::One(depth, &ending.stack[depth])));
        start = end;
    }
    pieces
}
