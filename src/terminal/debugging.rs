//! What a debugging session says.

use super::page::{Page, style};
use super::words;
use anstream::adapter::strip_str;
use rootward_finding::{Cause, Kind, Setback, Step};
use rootward_report as report;

/// One line. gdb shows text as it comes, so it has no styles.
pub fn step(kind: Kind, step: &Step) -> String {
    let mut page = Page::default();
    let place = words::place_in_function(&step.place);
    page.text(format_args!("{place}: {}", report::note(kind, step)));
    if let Some(detail) = report::unsaid(kind, step) {
        page.text(format_args!(" ({detail})"));
    }
    page.line(format_args!(" [{}]", report::evidence(step.evidence)));
    strip_str(page.as_str()).to_string()
}

/// Says what is known of the cause, and what to try first.
pub fn welcome(cause: Result<(Kind, &Cause), &[Setback]>, advice: &str) {
    let mut page = Page::default();
    match cause {
        Ok((kind, cause)) => {
            let place = words::place_in_function(&cause.place);
            page.put(
                style::BAD,
                format_args!("{}:", report::heading(cause.confidence)),
            );
            page.line(format_args!(" {place}: {}", report::summary(kind, cause)))
        }
        Err(setbacks) => {
            let reason = report::fallback_reason(setbacks).unwrap_or_default();
            page.put(style::WARNING, "no traced cause:");
            page.line(format_args!(" {reason}"))
        }
    };
    page.put(style::FAINT, advice).end().eprint();
}
