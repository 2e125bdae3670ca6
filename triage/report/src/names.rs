//! Names and numbers, as they stand in a sentence.

use rootward_finding::{Place, Value};

/// Type arguments up to this long say more than they cost: `Vec<u8>`.
const SHORT_ARGUMENTS: usize = 12;

/// A number as a person would write it.
pub fn value(value: Value) -> String {
    match value {
        Value::Unsigned(number) => number.to_string(),
        Value::Signed(number) => number.to_string(),
        Value::Pointer(0) => "null".to_owned(),
        Value::Pointer(address) => format!("{address:#x}"),
    }
}

/// "1 crash", "2 crashes".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {}", noun_for(number, noun))
}

/// The noun alone, in the form that goes with a number.
pub fn noun_for(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with("sh") => "es",
        _ => "s",
    };
    format!("{noun}{ending}")
}

/// At most `most` characters, and a sign that there were more.
pub fn clip(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A place without its folder.
pub fn short_place(place: &Place) -> String {
    if *place == Place::default() {
        return "an unknown place".to_owned();
    }
    let whole = place.to_string();
    whole.rsplit('/').next().unwrap_or_default().to_owned()
}

/// A function's name with its long type arguments left out: `Ring<…>::push`.
pub fn short_name(function: &str) -> String {
    let (mut name, mut rest) = (String::new(), function);
    while let Some((before, after)) = rest.split_once('<') {
        name.extend([before, "<"]);
        rest = after;
        // Rust's `<T as Trait>` and C++'s `operator<` open no arguments.
        let follows_name = before.ends_with(|c: char| c.is_alphanumeric() || "_:".contains(c));
        if !follows_name || before.ends_with("operator") {
            continue;
        }
        let Some(length) = length_of_arguments(after) else {
            return name + after;
        };
        let (arguments, after) = after.split_at(length);
        name.push_str(match length <= SHORT_ARGUMENTS {
            true => arguments,
            false => "…",
        });
        rest = after;
    }
    name + rest
}

/// Up to the `>` that closes them.
fn length_of_arguments(text: &str) -> Option<usize> {
    let mut depth = 0_usize;
    for (at, letter) in text.char_indices() {
        match letter {
            '<' => depth += 1,
            '>' if text[..at].ends_with('-') => {}
            '>' if depth == 0 => return Some(at),
            '>' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// A function, ready for a sentence.
pub(crate) fn function(name: &str) -> String {
    format!("`{}`", short_name(name))
}

/// A variable's name as it is for every input: `rows[…].width`.
pub(crate) fn without_indexes(name: &str) -> String {
    let mut pieces = name.split('[');
    let mut general = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        general.extend([if rest == piece { "[" } else { "[…" }, rest]);
    }
    general
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_type_arguments_are_left_out() {
        for (name, short) in [
            ("Ring<std::pair<int, int> >::push", "Ring<…>::push"),
            ("Vec<u8>::push", "Vec<u8>::push"),
            (
                "<Map<String, Vec<u8>> as Drop>::drop",
                "<Map<…> as Drop>::drop",
            ),
            ("call<fn(&[u8]) -> usize>", "call<…>"),
            (
                "operator<<(Out<unsigned long long>&)",
                "operator<<(Out<…>&)",
            ),
            ("cut<off, é", "cut<off, é"),
        ] {
            assert_eq!(short_name(name), short);
        }
    }

    #[test]
    fn only_numbers_are_dropped_from_indexes() {
        assert_eq!(without_indexes("rows[12].cell[i]"), "rows[…].cell[i]");
    }
}
