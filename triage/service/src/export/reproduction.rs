//! The part of a report that says how to repeat the crash: the build, the input and the command.

use super::archive::SCRIPT;
use super::markup::{block, code};
use super::repro_kit::{ReproKit, Toolchain};
use crate::shell::{self, is_unprintable};
use crate::{Bug, OsText};
use base64::prelude::{BASE64_STANDARD, Engine};
use rootward_report::count;
use std::path::Path;

/// With its view and the rest of a report, this fits the 65,536 characters of an issue on GitHub.
pub const LARGEST_EMBEDDED: u64 = 8 << 10;
/// So many bytes make one line of base64.
const LINE_BYTES: usize = 57;
const VIEWED_BYTES: usize = 256;
const VIEWED_LINES: usize = 40;
const MOST_COMPILERS: usize = 3;

/// How the reader of a report gets its input.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// The report's own command writes it.
    Embedded(&'a [u8]),
    /// It is beside the report, in an archive.
    Packed(&'a [u8]),
    /// It is too large to embed.
    Apart,
}

/// The paragraphs of that part.
pub fn paragraphs(bug: &Bug, repro_kit: &ReproKit, input: Input<'_>) -> Vec<String> {
    let ReproKit { crash, command, .. } = repro_kit;
    let mut facts = Vec::from_iter(repro_kit.builds.iter().map(|it| build(it, repro_kit)));
    let mut about = format!(
        "{}, {}",
        name(&repro_kit.file_name),
        count(crash.size, "byte")
    );
    about.extend((repro_kit.minimised_from).map(|size| format!(", minimised from {size}")));
    if crash.id != bug.example.crash.id {
        about += &format!(". The values above are those of `{}`", bug.example.crash.id);
    }
    facts.push(format!("- **Input:** {about}"));
    let attempts = repro_kit.finding.attempts;
    if attempts.crashed < attempts.runs {
        let (crashed, runs) = (attempts.crashed, attempts.runs);
        facts.push(format!(
            "- **Flaky:** it crashed in {crashed} of {runs} runs"
        ));
    }
    let files = Vec::from_iter(command.files.iter().map(|it| name(it)));
    let variables = Vec::from_iter(command.variables.iter().map(|it| code(it)));
    for (title, names) in [("Files", files), ("Variables", variables)] {
        let list = (!names.is_empty()).then(|| names.join(", "));
        facts.extend(list.map(|it| format!("- **{title} needed, and not given here:** {it}")));
    }

    let program = name(&command.program);
    let (lead, script, content) = match input {
        Input::Embedded(content) => (
            format!("Build {program}, and run this in its folder:"),
            [write(&repro_kit.file_name, content), command.text.clone()].join("\n"),
            Some(content),
        ),
        Input::Packed(content) => (
            format!("Build {program} in this folder. Then `sh {SCRIPT}` runs:"),
            command.text.clone(),
            Some(content),
        ),
        Input::Apart => (
            format!(
                "The input is too large to show, and is in this report's archive. \
                 Build {program}, and run this in a folder with both:"
            ),
            command.text.clone(),
            None,
        ),
    };
    let mut all = vec![facts.join("\n"), lead, block("sh", &script)];
    all.extend(
        content
            .filter(|it| !it.is_empty())
            .into_iter()
            .flat_map(view),
    );
    all
}

fn name(path: &Path) -> String {
    code(&OsText::from(path).to_string())
}

fn build(it: &Toolchain, repro_kit: &ReproKit) -> String {
    let file = name(&it.name);
    if it.is_script {
        return format!("- **Build:** {file} is a script, which records no compiler");
    }
    let compilers = it.compilers.iter().take(MOST_COMPILERS);
    let compilers = Vec::from_iter(compilers.map(|it| code(&repro_kit.paths.scrub(it))));
    let mut parts = vec![match compilers.is_empty() {
        true => format!("{file} records no compiler"),
        false => format!("{file}, by {}", compilers.join(" and ")),
    }];
    let flag = |sanitizer| format!("`-fsanitize={sanitizer}`");
    let mut extras = Vec::from_iter(it.sanitizers.iter().map(flag));
    extras.extend(it.has_traps.then(|| "`-fsanitize-trap`".to_owned()));
    parts.push(match extras.is_empty() {
        true => "no sanitizer's runtime".to_owned(),
        false => format!("with {}", extras.join(" and ")),
    });
    parts.extend(it.fuzzer.map(|fuzzer| format!("built for {fuzzer}")));
    format!("- **Build:** {}", parts.join("; "))
}

/// A command that writes these bytes.
fn write(file: &Path, content: &[u8]) -> String {
    let lines = content.chunks(LINE_BYTES);
    let lines = String::from_iter(lines.map(|it| BASE64_STANDARD.encode(it) + "\n"));
    // No line of base64 has an underscore.
    let file = shell::quote(file);
    format!("base64 -d > {file} <<'END_OF_INPUT'\n{lines}END_OF_INPUT")
}

/// The input's start for a person to read: as text if it is that, and else in hex.
fn view(content: &[u8]) -> [String; 2] {
    let is_plain = |text: &&str| {
        text.len() as u64 <= LARGEST_EMBEDDED
            && text.lines().count() <= VIEWED_LINES
            && !text.contains(|c| is_unprintable(c) && !"\t\n".contains(c))
    };
    if let Some(text) = str::from_utf8(content).ok().filter(is_plain) {
        return ["The input:".to_owned(), block("text", text)];
    }
    let row = |(number, bytes): (usize, &[u8])| {
        let hex = String::from_iter(bytes.iter().map(|byte| format!(" {byte:02x}")));
        let letter = |byte: &u8| match byte {
            b' '..=b'~' => char::from(*byte),
            _ => '.',
        };
        let letters = String::from_iter(bytes.iter().map(letter));
        format!("{:04x} {hex:48}  {letters}\n", number * 16)
    };
    let shown = &content[..content.len().min(VIEWED_BYTES)];
    let title = match shown.len() < content.len() {
        true => format!("The input's first {VIEWED_BYTES} bytes:"),
        false => "The input:".to_owned(),
    };
    let rows = String::from_iter(shown.chunks(16).enumerate().map(row));
    [title, block("text", &rows)]
}
