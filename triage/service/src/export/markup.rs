//! Keeps other people's text as text in Markdown.
//!
//! Names, source and notes go in code spans and blocks: escaping alone would leave a tracker's
//! `@mentions`, `#references` and bare links live.

use crate::shell::is_unprintable;

const LINE_CHARS: usize = 1000;

/// One of our own sentences, in which names stand between backticks.
pub fn prose(text: &str) -> String {
    let is_ours = |c: char| c.is_ascii_alphanumeric() || " ,.:;'()-+".contains(c);
    let parts: Vec<_> = text.split('`').collect();
    let mut words = parts.iter().step_by(2);
    let are_apart = !text.contains("``") && parts.len() % 2 == 1;
    if !are_apart || !words.all(|words| words.chars().all(is_ours) && !words.contains("www.")) {
        return code(text);
    }
    let spell = |(index, part): (usize, &&str)| match index % 2 {
        0 => (*part).to_owned(),
        _ => code(part),
    };
    parts.iter().enumerate().map(spell).collect()
}

pub fn code(text: &str) -> String {
    let text = printable(&clip(text));
    let fence = "`".repeat(longest_fence(&text) + 1);
    let pad = if text.is_empty() || fence.len() > 1 {
        " "
    } else {
        ""
    };
    format!("{fence}{pad}{text}{pad}{fence}")
}

pub fn block(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_fence(text).max(2) + 1);
    let lines: Vec<_> = text.lines().map(printable).collect();
    format!("{fence}{language}\n{}\n{fence}", lines.join("\n"))
}

fn longest_fence(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

pub fn clip(text: &str) -> String {
    text.chars().take(LINE_CHARS).collect()
}

fn printable(text: &str) -> String {
    let spell = |c: char| match is_unprintable(c) && c != '\t' {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_breaks_out_of_a_span_or_a_block() {
        assert_eq!(code("a`` <b>\n# c"), r"``` a`` <b>\n# c ```");
        assert_eq!(block("", "```\r@all"), "````\n```\\r@all\n````");
    }

    #[test]
    fn a_sentence_with_markup_outside_its_names_is_quoted_whole() {
        assert_eq!(prose("`a->b[i]` is null"), "`a->b[i]` is null");
        assert_eq!(prose("`a` <img> `b`"), "`` `a` <img> `b` ``");
        assert_eq!(prose("in `a`b`"), "`` in `a`b` ``");
    }
}
