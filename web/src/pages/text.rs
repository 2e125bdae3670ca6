//! How values are put into words.

use maud::{Markup, Render, html};
use rootward_report::noun_for;
use rootward_service::{export, now, shell};
use serde::Serialize;
use std::fmt::Write;

pub const MINUTE: u64 = 60;
pub const HOUR: u64 = 60 * MINUTE;
pub const DAY: u64 = 24 * HOUR;

/// Text from a target or a client. Characters that would hide or reorder it are spelt out.
pub struct Text<'a>(pub &'a str);

impl Text<'_> {
    pub fn plain(&self) -> String {
        let mut plain = String::with_capacity(self.0.len());
        for c in self.0.chars() {
            match shell::is_unprintable(c) && !matches!(c, '\n' | '\t') {
                true if c.is_ascii() => drop(write!(plain, "\\x{:02x}", u32::from(c))),
                true => plain.extend(c.escape_unicode()),
                false => plain.push(c),
            }
        }
        plain
    }
}

impl Render for Text<'_> {
    fn render_to(&self, buffer: &mut String) {
        self.plain().render_to(buffer);
    }
}

/// Text in which what stands between backticks is code.
pub struct Prose<'a>(pub &'a str);

impl Render for Prose<'_> {
    fn render(&self) -> Markup {
        let is_paired = self.0.matches('`').count().is_multiple_of(2);
        html! {
            @for (index, piece) in self.0.split(|c| c == '`' && is_paired).enumerate() {
                @if index % 2 == 1 { code { (Text(piece)) } } @else { (Text(piece)) }
            }
        }
    }
}

/// A time in seconds since 1970, as how long ago it was.
pub struct Ago(pub u64);

impl Render for Ago {
    fn render(&self) -> Markup {
        let date = export::date(self.0);
        let words = match now().saturating_sub(self.0) {
            ..MINUTE => "just now".to_owned(),
            age @ ..HOUR => format!("{} min ago", age / MINUTE),
            age @ ..DAY => format!("{} h ago", age / HOUR),
            age => format!("{} ago", count(age / DAY, "day")),
        };
        html! { time datetime=(date.replace(" UTC", "Z")) title=(date) { (words) } }
    }
}

/// "12,345".
pub fn number(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// "1 crash", "2,000 crashes".
pub fn count(value: u64, noun: &str) -> String {
    format!("{} {}", number(value), noun_for(value, noun))
}

/// With a capital first letter, unless that would misspell a name such as `free()`.
pub fn sentence(text: &str) -> String {
    let first_word = text.split(' ').next().unwrap_or_default();
    if first_word.contains(['(', '_']) {
        return text.to_owned();
    }
    let mut chars = text.chars();
    let first = chars.next().into_iter().flat_map(char::to_uppercase);
    first.chain(chars).collect()
}

/// The word that the API has for a variant.
pub fn word(variant: impl Serialize) -> String {
    match serde_json::to_value(variant) {
        Ok(serde_json::Value::String(word)) => word,
        _ => String::new(),
    }
}

/// Most inputs share their folders, so a list leaves those to the tooltip.
pub fn file_name(name: &str) -> &str {
    let last = name.rsplit('/').find(|part| !part.is_empty());
    last.unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hostile_text_stays_text() {
        let shown = |text| Prose(text).render().into_string();
        assert_eq!(shown("`<b>` & co"), "<code>&lt;b&gt;</code> &amp; co");
        assert_eq!(shown("a ` alone"), "a ` alone");
        assert_eq!(shown("\x1b[2J\u{202e}c.exe"), "\\x1b[2J\\u{202e}c.exe");
    }

    #[test]
    fn numbers_are_grouped_in_threes() {
        assert_eq!(count(1_002_030, "crash"), "1,002,030 crashes");
    }
}
