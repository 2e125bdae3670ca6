//! What a debugging session says.

use super::page::{Page, style};
use super::words;
use anstream::adapter::strip_str;
use rootward_finding::{Cause, Step};
use std::io::Write;

/// One line. gdb shows text as it comes, so it has no styles.
pub fn step(step: &Step) -> String {
    let mut page = Page::default();
    let place = words::place_in_function(&step.place);
    page.text(format_args!("{place}: {}", step.note));
    if let Some(detail) = super::diagnostic::unsaid(step) {
        page.text(format_args!(" ({detail})"));
    }
    page.line(format_args!(" [{}]", words::evidence(step.evidence)));
    strip_str(page.as_str()).to_string()
}

/// Says what is known of the cause, and what to try first.
pub fn welcome(cause: Result<&Cause, &str>, advice: &str) {
    let mut page = Page::default();
    match cause {
        Ok(cause) => {
            let place = words::place_in_function(&cause.place);
            page.put(style::BAD, "cause:");
            page.line(format_args!(" {place}: {}", cause.summary))
        }
        Err(reason) => {
            page.put(style::WARNING, "no traced cause:");
            page.line(format_args!(" {reason}"))
        }
    };
    page.put(style::FAINT, advice).end();
    let _ = anstream::stderr().write_all(page.as_str().as_bytes());
}
