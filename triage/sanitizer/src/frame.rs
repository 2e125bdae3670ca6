use crate::text::number;
use std::path::PathBuf;

/// One line of a printed stack. Which parts it has depends on whether it was symbolised.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    /// The runtime address. In a caller's frame it already points into the call instruction.
    pub pc: Option<u64>,
    /// The executable or library. ThreadSanitizer gives only its file name.
    pub module: Option<PathBuf>,
    /// The instruction's address in the module.
    pub offset: Option<u64>,
    /// The demangled function.
    pub function: Option<String>,
    /// Its source line.
    pub location: Option<SourceLocation>,
}

/// A position in a source file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLocation {
    /// The file, as the tool spells it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1.
    pub column: Option<u32>,
}

impl SourceLocation {
    /// Reads `file:line` or `file:line:column`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        fn split(text: &str) -> Option<(&str, u32)> {
            let (front, digits) = text.rsplit_once(':')?;
            Some((front, digits.parse().ok()?))
        }
        let (front, last) = split(text.trim())?;
        let (file, line, column) = match split(front) {
            Some((file, line)) => (file, line, Some(last)),
            None => (front, last, None),
        };
        let file = file.to_owned();
        (!file.is_empty()).then_some(Self { file, line, column })
    }
}

impl Frame {
    /// Reads a sanitizer's `#3 0x55d3 in main /src/a.c:7`, or any other form of it, with its number.
    pub fn parse(line: &str) -> Option<(usize, Self)> {
        let (index, mut rest) = line.trim().strip_prefix('#')?.split_once(' ')?;
        let index = index.parse().ok()?;
        let mut frame = Self::default();
        if rest.starts_with("0x") {
            frame.pc = number(rest);
            rest = rest.split_once(' ').map_or("", |(_, rest)| rest).trim();
            rest = rest.strip_prefix("in ").unwrap_or(rest);
        }
        rest = rest.split(" (BuildId").next().unwrap_or(rest);
        rest = rest.strip_suffix("(<unknown module>)").unwrap_or(rest);
        if let Some((front, module, offset)) = split_module(rest) {
            (frame.module, frame.offset) = (Some(module.into()), Some(offset));
            rest = front;
        }
        rest = rest.trim().trim_end_matches("<null>").trim_end();
        // A signature has spaces and so may a path, but only a path has one before a slash.
        if let Some(space) = rest.find(" /").or_else(|| rest.rfind(' ')) {
            let (function, source) = rest.split_at(space);
            frame.location = SourceLocation::parse(source);
            if frame.location.is_some() || source.contains(['/', '.']) && !source.contains(')') {
                rest = function;
            }
        }
        if !matches!(rest, "" | "<null>") {
            frame.function = Some(rest.to_owned());
        }
        let is_frame = frame.pc.is_some() || frame.module.is_some() || frame.location.is_some();
        is_frame.then_some((index, frame))
    }
}

/// Splits a trailing `(module+0x1f)` off. The module's path may hold parentheses of its own.
fn split_module(text: &str) -> Option<(&str, &str, u64)> {
    let (front, offset) = text.strip_suffix(')')?.rsplit_once("+0x")?;
    let offset = u64::from_str_radix(offset, 16).ok()?;
    let open = front.find("(/").or_else(|| front.rfind('('))?;
    Some((&front[..open], &front[open + 1..], offset))
}

/// Puts back on one line each frame whose module has newlines in its path. Those become U+FFFD, as
/// bytes that are not UTF-8 have.
pub(crate) fn rejoin(output: &str) -> String {
    const MOST_PIECES: usize = 4;
    let lines = Vec::from_iter(output.split('\n'));
    let (mut joined, mut at) = (Vec::new(), 0);
    while let Some(line) = lines.get(at) {
        let is_frame = |line: &str| line.trim_start().starts_with('#');
        let is_open = is_frame(line) && line.contains(" (/") && !line.contains("+0x");
        let rest = lines[at + 1..]
            .iter()
            .take(if is_open { MOST_PIECES } else { 0 });
        let last = rest
            .take_while(|it| !is_frame(it))
            .position(|it| it.contains("+0x"));
        let end = last.map_or(at + 1, |last| at + last + 2);
        joined.push(lines[at..end].join("\u{fffd}"));
        at = end;
    }
    joined.join("\n")
}

/// Collects one stack from lines that other output may interrupt.
pub(crate) fn read_stack(lines: &[&str]) -> Vec<Frame> {
    let mut stack = Vec::new();
    let mut previous = None;
    for (index, frame) in lines.iter().filter_map(|line| Frame::parse(line)) {
        // The numbers start over where a stack begins whose heading was lost.
        if previous.replace(index) >= Some(index) {
            break;
        }
        stack.push(frame);
    }
    stack
}
