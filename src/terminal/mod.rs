//! All that people read. Results go to standard output, and everything else to standard error.

pub mod advice;
pub mod campaign;
pub mod checks;
pub mod comparison;
pub mod debugging;
pub mod detail;
mod diagnostic;
pub mod life;
pub mod listing;
mod no_crash;
mod page;
pub mod profiles;
mod progress;
pub mod targets;
pub mod training;
pub mod upkeep;
mod words;

pub use progress::Progress;
pub use words::near;

use crate::failure::Failure;
use anstyle::Style;
use page::{Page, style};
use rootward_service::shell::is_unprintable;
use serde::Serialize;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

pub fn error(message: impl Display) {
    say(style::BAD, "error:", message);
}

pub fn warning(message: impl Display) {
    say(style::WARNING, "warning:", message);
}

pub fn note(message: impl Display) {
    say(style::STRONG, "note:", message);
}

/// Says what is starting.
pub fn status(verb: &str, object: impl Display) {
    say(style::GOOD, verb, object);
}

pub fn interrupted() {
    if io::stderr().is_terminal() {
        let _ = writeln!(io::stderr());
    }
    note("interrupted; finished results are stored, and the same command goes on from there");
}

fn say(style: Style, label: &str, message: impl Display) {
    let mut page = Page::default();
    page.put(style, label).text(" ").line(message).eprint();
}

/// Prints help, the version, or what is wrong with the command line.
pub fn usage(error: &clap::Error) -> ExitCode {
    // clap quotes arguments as they are, and a shell's glob can put any file name among them.
    if std::env::args_os().any(|arg| arg.to_string_lossy().contains(is_unprintable)) {
        let mut page = Page::default();
        for line in error.to_string().lines() {
            page.line(line);
        }
        let _ = io::stderr().write_all(page.as_str().as_bytes());
    } else {
        let _ = error.print();
    }
    ExitCode::from(if error.use_stderr() { 2 } else { 0 })
}

pub fn print_line(line: impl Display) -> Result<(), Failure> {
    Page::default().line(line).print()
}

pub fn print_json(value: &impl Serialize) -> Result<(), Failure> {
    print_raw(rootward_service::wire::text(value))
}

/// Prints what has been made safe for a terminal, or is not going to one.
pub fn print_raw(content: impl AsRef<[u8]>) -> Result<(), Failure> {
    write_result(io::stdout().lock(), content)
}

/// A reader that stops early, as `head` does, has had what it wanted.
fn write_result(mut out: impl Write, text: impl AsRef<[u8]>) -> Result<(), Failure> {
    match out.write_all(text.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Failure::new(format!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(()),
    }
}
