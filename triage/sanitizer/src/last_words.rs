//! What a program itself said before it gave up.

use crate::{Report, text};

const MOST_LINES: usize = 5;
const LINE_CHARS: usize = 400;

/// The last lines of `output` that come before `report` and are no sanitizer's or fuzzer's.
pub fn last_words(output: &str, report: Option<&Report>) -> Option<String> {
    let lines = own_lines(output, report);
    let kept = &lines[lines.len().saturating_sub(MOST_LINES)..];
    (!kept.is_empty()).then(|| kept.join("\n"))
}

/// The first and the last of the program's own lines. A complaint often comes before a long usage.
pub fn excerpt(output: &str, report: Option<&Report>) -> String {
    let mut lines = own_lines(output, report);
    if lines.len() > 2 * MOST_LINES {
        lines.splice(MOST_LINES..lines.len() - MOST_LINES, ["…".to_owned()]);
    }
    lines.join("\n")
}

fn own_lines(output: &str, report: Option<&Report>) -> Vec<String> {
    let output = text::without_colours(output);
    let headline = report.and_then(|report| report.text.lines().next());
    let end = headline.and_then(|headline| output.rfind(headline));
    let lines = output[..end.unwrap_or(output.len())].lines().rev();
    // All that comes before libFuzzer names the input is its greeting.
    let is_fuzzed = output.contains("INFO: Seed: ");
    let own = lines.take_while(|line| !(is_fuzzed && line.starts_with("Running: ")));
    let is_banner = |line: &str| {
        line.ends_with("Sanitizer:DEADLYSIGNAL") || line.trim().bytes().all(|byte| byte == b'=')
    };
    let kept = own.filter(|line| !is_banner(line));
    let mut kept: Vec<String> = kept
        .map(|line| line.chars().take(LINE_CHARS).collect())
        .collect();
    kept.reverse();
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(output: &str) -> Option<String> {
        last_words(output, crate::parse(output).as_ref())
    }

    #[test]
    fn the_words_of_tools_are_not_the_programs() {
        let greeting = "INFO: Seed: 1\nRunning: input\n";
        let report = "==7== ERROR: libFuzzer: deadly signal\nSUMMARY: libFuzzer: deadly signal\n";
        assert_eq!(of(&format!("{greeting}{report}")), None);
        assert_eq!(
            of(&format!("{greeting}bad tag 9\n\n{report}")).unwrap(),
            "bad tag 9"
        );
    }

    #[test]
    fn only_the_last_lines_are_kept() {
        assert_eq!(of("1\n2\n3\n4\n5\n6\n").unwrap(), "2\n3\n4\n5\n6");
    }
}
