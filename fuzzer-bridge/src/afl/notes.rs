//! The text files that AFL keeps about a run. A running fuzzer may have written half of one.

use crate::names;
use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::Duration;

/// `cmdline`: the target and its arguments, one a line. AFL writes it whole, and people edit it
/// when the target has moved.
pub fn cmdline(text: &[u8]) -> Vec<OsString> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.map(without_line_end).map(word).collect()
}

/// The fuzzer's own command line from `fuzzer_setup`, which quotes each word for a shell.
pub fn setup_command(text: &[u8]) -> Option<Vec<OsString>> {
    let (_, mut rest) = text.split_once_str("# command line:\n")?;
    let mut words = Vec::new();
    let mut current = Vec::new();
    loop {
        rest = match rest {
            [quote @ (b'\'' | b'"'), tail @ ..] => {
                let (inside, tail) = tail.split_at(tail.iter().position(|byte| byte == quote)?);
                current.extend(inside);
                tail.get(1..)?
            }
            [separator @ (b' ' | b'\n'), tail @ ..] => {
                words.push(OsString::from_vec(std::mem::take(&mut current)));
                if *separator == b'\n' {
                    return Some(words);
                }
                tail
            }
            _ => return None,
        };
    }
}

/// The variables that `fuzzer_setup` lists before the command line.
pub fn setup_variables(text: &[u8]) -> Vec<(OsString, OsString)> {
    let lines = complete_lines(text).take_while(|line| *line != b"# command line:");
    lines.filter_map(assignment).collect()
}

/// The two sides of `NAME=value`.
pub fn assignment(text: &[u8]) -> Option<(OsString, OsString)> {
    let (name, value) = text.split_once_str("=")?;
    let is_name = name
        .iter()
        .all(|it| it.is_ascii_alphanumeric() || *it == b'_');
    (is_name && !name.is_empty() && !text.contains(&0)).then(|| (word(name), word(value)))
}

/// The command line from `fuzzer_stats`, which is all that classic AFL has. It loses spaces within words.
pub fn stats_command(stats: &[u8]) -> Option<Vec<OsString>> {
    let words = stat(stats, b"command_line")?.split(|&byte| byte == b' ');
    Some(words.filter(|w| !w.is_empty()).map(word).collect())
}

/// The time limit from `fuzzer_stats`.
pub fn exec_timeout(stats: &[u8]) -> Option<Duration> {
    let limit: u32 = names::number(stat(stats, b"exec_timeout")?)?;
    Some(Duration::from_millis(limit.into()))
}

/// The number of executions from `fuzzer_stats`.
pub fn executions(stats: &[u8]) -> Option<u64> {
    names::number(stat(stats, b"execs_done")?)
}

/// Whether this is the `README.txt` that AFL puts among its crashes.
pub fn is_readme(text: &[u8]) -> bool {
    text.starts_with(b"Command line used to find this crash")
}

/// The memory limit from `README.txt`, in bytes. AFL rounds it to three digits.
pub fn memory_limit(readme: &[u8]) -> Option<u64> {
    let (_, rest) = readme.split_once_str("fuzzing session was ")?;
    let line = complete_lines(rest).next()?;
    let (number, unit) = str::from_utf8(line).ok()?.split_once(' ')?;
    let power = ["B.", "kB.", "MB.", "GB.", "TB."]
        .iter()
        .position(|known| *known == unit)?;
    let bytes = (number.parse::<f64>().ok()? * (1u64 << (10 * power)) as f64) as u64;
    (bytes > 0).then_some(bytes)
}

fn stat<'a>(stats: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    complete_lines(stats).find_map(|line| {
        let value = line.strip_prefix(key)?.trim_ascii().strip_prefix(b":")?;
        Some(value.trim_ascii())
    })
}

fn complete_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
        .filter(|line| line.ends_with(b"\n"))
        .map(without_line_end)
}

fn without_line_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn word(bytes: &[u8]) -> OsString {
    OsStr::from_bytes(bytes).into()
}

#[cfg(test)]
mod tests {
    use super::super::invocation::Invocation;
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn setup_file(words: &[Vec<u8>]) -> Vec<u8> {
        let quote = |word: &Vec<u8>| {
            let pieces: Vec<_> = word.split(|&byte| byte == b'\'').collect();
            [b"'", &pieces.join(&br#"'"'"'"#[..])[..], b"'"].concat()
        };
        let line = words.iter().map(quote).collect::<Vec<_>>().join(&b' ');
        [
            b"# environment variables:\n# command line:\n",
            &line[..],
            b"\n",
        ]
        .concat()
    }

    fn any_words() -> impl Strategy<Value = Vec<Vec<u8>>> {
        let byte = prop_oneof![any::<u8>(), proptest::sample::select(&b"'\" \n-mof="[..])];
        vec(vec(byte, 0..6), 1..8)
    }

    #[test]
    fn a_command_survives_any_editor() {
        for text in ["./t\n\n@@\n", "./t\n\n@@", "\u{feff}./t\r\n\r\n@@\r\n"] {
            assert_eq!(cmdline(text.as_bytes()), ["./t", "", "@@"], "{text:?}");
        }
    }

    #[test]
    fn the_readme_gives_the_memory_limit() {
        let limit = |size| memory_limit(format!("this fuzzing session was {size}.\n").as_bytes());
        assert_eq!(limit("50.0 MB"), Some(50 << 20));
        assert_eq!(limit("1.50 GB"), Some(3 << 29));
        for unlimited in ["0 B", "NaN MB", "-1 MB", "infty"] {
            assert_eq!(limit(unlimited), None, "{unlimited}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn quoted_words_come_back_as_they_were(words in any_words()) {
            let expected = words.iter().map(|bytes| word(bytes)).collect();
            prop_assert_eq!(setup_command(&setup_file(&words)), Some(expected));
        }

        #[test]
        fn half_a_setup_file_gives_no_command(words in any_words(), cut: proptest::sample::Index) {
            let text = setup_file(&words);
            prop_assert_eq!(setup_command(&text[..cut.index(text.len())]), None);
        }

        #[test]
        fn half_a_number_is_no_time_limit(limit: u32, cut: proptest::sample::Index) {
            let text = format!("exec_timeout      : {limit}\n").into_bytes();
            prop_assert_eq!(exec_timeout(&text), Some(Duration::from_millis(limit.into())));
            prop_assert_eq!(exec_timeout(&text[..cut.index(text.len())]), None);
        }

        #[test]
        fn the_target_is_the_tail_of_any_command_line(words in any_words()) {
            let words: Vec<_> = words.iter().map(|bytes| word(bytes)).collect();
            let target = Invocation::parse(&words).target;
            prop_assert!(target.len() < words.len() && words.ends_with(target));
        }
    }
}
