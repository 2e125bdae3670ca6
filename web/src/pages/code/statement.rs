//! How far a statement runs, so that a suggested row is not drawn in the middle of one.

/// A statement that seems to run further is taken to be its line alone.
const FURTHEST: u32 = 6;

/// How many lines it has before `marked`, and how many after.
pub fn around<'a>(marked: u32, line: impl Fn(u32) -> Option<&'a str>) -> (u32, u32) {
    let is_joined = |number: Option<u32>| {
        let pair = number
            .filter(|it| *it > 0)
            .and_then(|it| line(it).zip(line(it.checked_add(1)?)));
        pair.is_some_and(|(one, next)| goes_on(one) && !next.trim_start().starts_with('}'))
    };
    let before = (0..=FURTHEST).find(|it| !is_joined(marked.checked_sub(it + 1)));
    let after = (0..=FURTHEST).find(|it| !is_joined(marked.checked_add(*it)));
    (before.unwrap_or(0), after.unwrap_or(0))
}

/// Whether a line leaves its statement unfinished. The text is only skimmed.
fn goes_on(line: &str) -> bool {
    let code = line.split("//").next().unwrap_or_default();
    let code = code.split("/*").next().unwrap_or_default().trim();
    let is_apart = code.is_empty() || code.starts_with('#') || code.ends_with("*/");
    !is_apart && !code.starts_with('}') && !code.ends_with([';', '{', '}', ':'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_has_all_its_lines() {
        let source = [
            "read(data, /* its width */",
            "     &size,",
            "     2); // in bytes",
            "case 1:",
            "if (!next(&size))",
            "    return;",
            "size + 1",
            "}",
            "cut(",
        ];
        let line = |number: u32| source.get((number as usize).checked_sub(1)?).copied();
        let lines = [1, 2, 3, 5, 6, 7, 9].map(|marked| around(marked, line));
        let expected = [(0, 2), (1, 1), (2, 0), (0, 1), (1, 0), (0, 0), (0, 0)];
        assert_eq!(lines, expected);
    }
}
