//! What a line's text calls a value, for builds that have lines but no variables.
//!
//! This reads C, C++ and Rust only as far as names, members, indexes and brackets. Where a line
//! could mean two things, it gives nothing.

/// A line of source, and the byte in it at which the compiler placed an instruction.
pub(crate) struct Line<'a> {
    text: &'a str,
    at: Option<usize>,
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str, column: Option<u32>) -> Self {
        let end = ["//", "/*"].iter().filter_map(|it| text.find(it)).min();
        let text = Some(&text[..end.unwrap_or(text.len())]).filter(|it| it.is_ascii());
        let text = text.unwrap_or_default();
        let at = column.and_then(|it| (it as usize).checked_sub(1));
        Self {
            text,
            at: at.filter(|it| *it < text.len()),
        }
    }

    /// What the line assigns to: `count` in `size_t count = read(s);`.
    pub fn assigned(&self) -> Option<String> {
        let (left, _) = self.assignment()?;
        self.operand_before(left)
    }

    /// What it computes: `size - 8` in `left = size - 8;`, and in `size -= 8;`.
    pub fn computed(&self) -> Option<String> {
        let (left, sign) = self.assignment()?;
        let (right, rest) = self.text[sign + 1..].split_once(';')?;
        // In a line with several statements, such as a loop's head, any of them may be meant.
        let right = Some(right.trim()).filter(|_| !rest.contains(';'))?;
        let whole = match &self.text[left..sign] {
            "" => right.to_owned(),
            operator => format!("{} {operator} {right}", self.operand_before(left)?),
        };
        (whole.matches('(').count() == whole.matches(')').count()).then_some(whole)
    }

    /// Where the one assignment's operator starts, and where its `=` is.
    fn assignment(&self) -> Option<(usize, usize)> {
        let bytes = self.text.as_bytes();
        let is_it = |&at: &usize| {
            !b"=!<>".contains(&bytes[at - 1]) && !matches!(bytes.get(at + 1), Some(b'=' | b'>'))
        };
        let signs = self.text.match_indices('=').map(|it| it.0);
        let sign = only(signs.filter(|it| *it > 0).filter(is_it))?;
        Some((
            sign - usize::from(b"+-*/|&^".contains(&bytes[sign - 1])),
            sign,
        ))
    }

    /// The one variable whose address it hands to a call: `count` in `read_u16(s, &count)`.
    pub fn filled(&self) -> Option<String> {
        let is_argument = |at: &usize| self.text[..*at].trim_end().ends_with([',', '(']);
        let signs = self.text.match_indices('&').map(|it| it.0);
        let rest = self.text[only(signs.filter(is_argument))? + 1..].trim_start();
        let start = self.text.len() - rest.strip_prefix("mut ").unwrap_or(rest).len();
        self.operand_from(start)
    }

    /// What is read at the column: `s->rows` in `s->rows->next`, or all of `*p` or `rows[i]`.
    pub fn read(&self) -> Option<String> {
        let at = self.at?;
        match self.owner_end(at) {
            Some(_) => self.operand_before(at + word_length(&self.text[at..])),
            None if self.text[at..].starts_with('=') => self.operand_before(at),
            None => self.operand_from(at),
        }
    }

    /// The pointer that is used at the column: `s` in `s->rows`, `*s` or `s[i]`.
    pub fn pointer(&self) -> Option<String> {
        let used = self.read()?;
        let end = match used.strip_prefix('*') {
            Some(pointer) => return Some(pointer.to_owned()),
            None if used.ends_with(']') => opening(&used)?,
            None => used.rfind("->")?,
        };
        Some(used[..end].to_owned())
    }

    /// Where the expression ends of which the name at `at` is a member.
    fn owner_end(&self, at: usize) -> Option<usize> {
        let before = self.text[..at].trim_end();
        let owner = before.strip_suffix("->").or(before.strip_suffix('.'))?;
        Some(owner.trim_end().len())
    }

    fn operand_before(&self, end: usize) -> Option<String> {
        let mut start = self.text[..end].trim_end().len();
        loop {
            while self.text[..start].ends_with(']') {
                start = opening(&self.text[..start])?;
            }
            start = Some(self.text[..start].trim_end_matches(is_in_word).len())
                .filter(|it| *it < start)?;
            match self.owner_end(start) {
                Some(owner) => start = owner,
                None => break,
            }
        }
        // After a type, a star is part of the declaration. After a colon, this is Rust's type.
        let before = self.text[..start].trim_end();
        if let Some(declared) = before.strip_suffix(':').filter(|it| !it.ends_with(':')) {
            return self.operand_before(declared.len());
        }
        let outer = before.strip_suffix('*').map(str::trim_end);
        let is_through =
            outer.is_some_and(|it| !it.ends_with(|c| is_in_word(c) || "*>".contains(c)));
        tidy(&self.text[if is_through { before.len() - 1 } else { start }..end])
    }

    fn operand_from(&self, start: usize) -> Option<String> {
        let mut rest = self.text[start..].trim_start_matches('*');
        loop {
            rest = rest.get(Some(word_length(rest)).filter(|it| *it > 0)?..)?;
            while rest.starts_with('[') {
                let mut ends = rest.match_indices(']').map(|it| it.0 + 1);
                rest = &rest[ends.find(|it| opening(&rest[..*it]) == Some(0))?..];
            }
            let next = rest.trim_start();
            match next.strip_prefix("->").or(next.strip_prefix('.')) {
                Some(member) => rest = member.trim_start(),
                // A call or a macro, which may do anything.
                None if next.starts_with(['(', '!']) && !next.starts_with("!=") => return None,
                None => return tidy(&self.text[start..self.text.len() - rest.len()]),
            }
        }
    }
}

fn only<T>(mut all: impl Iterator<Item = T>) -> Option<T> {
    all.next().filter(|_| all.next().is_none())
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn word_length(text: &str) -> usize {
    text.len() - text.trim_start_matches(is_in_word).len()
}

/// Where the bracket opens that a text ends with.
fn opening(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.bytes().rposition(|byte| {
        depth += i32::from(byte == b']') - i32::from(byte == b'[');
        depth == 0
    })
}

/// A check must not step what it looks at.
fn tidy(operand: &str) -> Option<String> {
    let plain = operand.trim().replace("++]", "]").replace("--]", "]");
    let plain = plain.replace(" ->", "->").replace("-> ", "->");
    let is_name = plain
        .trim_start_matches('*')
        .starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    (is_name && !plain.contains("++") && !plain.contains("--")).then_some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `^` stands before the column.
    fn with<T>(marked: &str, ask: impl Fn(&Line<'_>) -> T) -> T {
        let column = marked.find('^').map(|it| it as u32 + 1);
        ask(&Line::new(&marked.replace('^', ""), column))
    }

    #[test]
    fn what_a_line_sets() {
        for (line, name) in [
            ("size_t count = read(s); // n = 1", Some("count")),
            ("Table* rows = (Table*) make(n);", Some("rows")),
            ("s ->rows[i + 1].size += n;", Some("s->rows[i + 1].size")),
            ("*out = p[0];", Some("*out")),
            ("if ((p = find(s)) == q || a <= b)", Some("p")),
            ("let mut count: u32 = next()?;", Some("count")),
            ("a = b = read(s);", None),
            ("get(s)->size = 1;", None),
        ] {
            assert_eq!(with(line, |it| it.assigned()).as_deref(), name, "{line}");
        }
        let filled = |line| with(line, |it| it.filled());
        assert_eq!(
            filled("if (a && !read(s, &h->count, 2))").unwrap(),
            "h->count"
        );
        assert_eq!(filled("read_pair(&a, &b);"), None);
        assert_eq!(with("size -= 8;", |it| it.computed()).unwrap(), "size - 8");
        assert_eq!(with("for (i = 0; i < n; ++i)", |it| it.computed()), None);
    }

    #[test]
    fn what_a_line_reads_at_a_column() {
        for (line, read, pointer) in [
            ("x = s ->^rows->next;", Some("s->rows"), Some("s")),
            ("c = ^*p++;", Some("*p"), Some("p")),
            (
                "f(^t->cells[k[i]]);",
                Some("t->cells[k[i]]"),
                Some("t->cells"),
            ),
            ("c = ^next[at++];", Some("next[at]"), Some("next")),
            ("node->next ^= NULL;", Some("node->next"), Some("node")),
            ("^GET(c, p);", None, None),
        ] {
            let found = with(line, |it| (it.read(), it.pointer()));
            assert_eq!(
                (found.0.as_deref(), found.1.as_deref()),
                (read, pointer),
                "{line}"
            );
        }
    }

    #[test]
    fn no_text_and_no_column_can_cause_a_panic() {
        let parts = [
            "=", "]", "[", "->", "&", "(", "*", "a", " ", ":", "é", ".", ";",
        ];
        for number in 0..parts.len().pow(4) {
            let text = String::from_iter(
                (0..4).map(|it| parts[number / parts.len().pow(it) % parts.len()]),
            );
            for line in (0..7).map(|column| Line::new(&text, Some(column))) {
                let names = [line.assigned(), line.filled(), line.read()];
                assert!(names.iter().flatten().all(|it| !it.is_empty()), "{text}");
                drop((line.pointer(), line.computed()));
            }
        }
    }
}
