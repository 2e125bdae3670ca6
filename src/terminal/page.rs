//! Styled text. All of it is escaped on the way in, so that nothing a target prints and no file's
//! name can drive the terminal.

use crate::failure::Failure;
use anstyle::Style;
use rootward_service::shell::is_unprintable;
use std::fmt::{Display, Write};
use unicode_width::UnicodeWidthStr;

pub mod style {
    use anstyle::{AnsiColor, Style};

    pub const PLAIN: Style = Style::new();
    pub const STRONG: Style = Style::new().bold();
    pub const FAINT: Style = Style::new().dimmed();
    pub const BAD: Style = AnsiColor::Red.on_default().bold();
    pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
    pub const GOOD: Style = AnsiColor::Green.on_default().bold();
    pub const MARGIN: Style = AnsiColor::BrightBlue.on_default().bold();
}

pub type Cell = (Style, String);

#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn put(&mut self, style: Style, text: impl Display) -> &mut Self {
        let _ = write!(self.0, "{style}{}{style:#}", escape(&text.to_string()));
        self
    }

    pub fn text(&mut self, text: impl Display) -> &mut Self {
        self.put(style::PLAIN, text)
    }

    /// Adds text, and ends the line.
    pub fn line(&mut self, text: impl Display) -> &mut Self {
        self.text(text).end()
    }

    pub fn end(&mut self) -> &mut Self {
        self.0.push('\n');
        self
    }

    /// Lines up the columns.
    pub fn table(&mut self, indent: &str, rows: &[Vec<Cell>]) -> &mut Self {
        let cell_width = |(_, text): &Cell| width(text);
        let widest = |column| {
            rows.iter()
                .filter_map(|row| row.get(column))
                .map(cell_width)
                .max()
        };
        let widths: Vec<_> = (0..).map_while(widest).collect();
        for row in rows {
            self.text(indent);
            let mut gap = 0;
            for (cell, width) in row.iter().zip(&widths) {
                self.text(" ".repeat(gap)).put(cell.0, &cell.1);
                gap = width - cell_width(cell) + 2;
            }
            self.end();
        }
        self
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Writes it to standard output, in colour if that is a terminal.
    pub fn print(&self) -> Result<(), Failure> {
        super::write_result(anstream::stdout().lock(), &self.0)
    }

    /// Writes it to standard error, where a failure has nobody to be told to.
    pub fn eprint(&self) {
        let _ = super::write_result(anstream::stderr(), &self.0);
    }
}

/// A table's first row.
pub fn headings(names: &[&str]) -> Vec<Cell> {
    names
        .iter()
        .map(|name| (style::STRONG, (*name).to_owned()))
        .collect()
}

pub fn plain(text: impl Display) -> Cell {
    (style::PLAIN, text.to_string())
}

/// The columns that text takes on a page.
pub fn width(text: &str) -> usize {
    escape(text).width()
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => escaped.push_str("    "),
            '\n' => escaped.push_str("\\n"),
            _ if c.is_ascii_control() => drop(write!(escaped, "\\x{:02x}", u32::from(c))),
            _ if is_unprintable(c) => escaped.extend(c.escape_unicode()),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        let mut page = Page::default();
        page.line("a\x1b[2J\n\u{9b}\u{202e}é");
        assert_eq!(page.as_str(), "a\\x1b[2J\\n\\u{9b}\\u{202e}é\n");
    }

    #[test]
    fn columns_line_up_by_width_on_the_screen() {
        let mut page = Page::default();
        page.table(
            "",
            &[vec![plain("画像"), plain(1)], vec![plain("a"), plain(2)]],
        );
        assert_eq!(page.as_str(), "画像  1\na     2\n");
    }
}
