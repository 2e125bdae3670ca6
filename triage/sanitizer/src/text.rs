//! Small pieces of text that every tool's reports share.

/// Removes terminal control sequences, including one that is cut off.
pub(crate) fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        plain.push_str(rest.strip_prefix(['m', 'K']).unwrap_or(rest));
    }
    plain
}

/// What follows the first `marker`.
pub(crate) fn after<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    text.split_once(marker).map(|(_, rest)| rest)
}

/// The decimal or `0x` number at the start of `text`.
pub(crate) fn number(text: &str) -> Option<u64> {
    let text = text.trim_start();
    let (digits, radix) = text.strip_prefix("0x").map_or((text, 10), |hex| (hex, 16));
    let digits = digits.split(|c: char| !c.is_digit(radix)).next()?;
    u64::from_str_radix(digits, radix).ok()
}

/// The number that follows the first `marker`.
pub(crate) fn number_after(text: &str, marker: &str) -> Option<u64> {
    number(after(text, marker)?)
}

/// The value of the first row whose phrase occurs in `text`.
pub(crate) fn look_up<T: Copy>(table: &[(&str, T)], text: &str) -> Option<T> {
    let row = table.iter().find(|(phrase, _)| text.contains(phrase));
    row.map(|&(_, value)| value)
}
