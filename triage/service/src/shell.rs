//! Commands to paste into a POSIX shell.

use crate::secrets::SHORTEST_BYTES;
use bstr::ByteSlice;
use rootward_runner::{Launch, takes_path, with_path};
use rootward_store::OsText;
use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Whether a terminal would act on this character, or reorder text by it, and not show it.
pub fn is_unprintable(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    // The joiners are left alone: some scripts and emoji are spelt with them.
    let hides =
        matches!(c, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    c.is_control() || reorders || hides
}

/// One word for the shell, in printable characters.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-+./:,@%=".contains(c);
    match word.to_str() {
        Some(text) if !text.is_empty() && text.chars().all(is_plain) => text.to_owned(),
        Some(text) if !text.chars().any(is_unprintable) => {
            format!("'{}'", text.replace('\'', r"'\''"))
        }
        _ => spell_out(word.as_bytes()),
    }
}

/// Uses `printf`, because not every `sh` knows `$'…'`. Only that can give a final newline.
fn spell_out(bytes: &[u8]) -> String {
    let text = bytes.trim_end_with(|c| c == '\n');
    let newlines = bytes.len() - text.len();
    let mut format = String::new();
    for &byte in text {
        let _ = match byte.is_ascii_alphanumeric() || b"_./ ".contains(&byte) {
            true => write!(format, "{}", char::from(byte)),
            false => write!(format, "\\{byte:03o}"),
        };
    }
    format!("\"$(printf '{format}')\"{}", r"$'\n'".repeat(newlines))
}

/// Words for the shell.
pub fn join<W: AsRef<OsStr>>(words: impl IntoIterator<Item = W>) -> String {
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// The command that runs `launch` on the file at `input`. It takes the `withheld` variables from
/// whoever runs it.
pub(crate) fn reproduce(launch: &Launch, input: &Path, withheld: &[(OsText, OsText)]) -> String {
    let mut steps = Vec::new();
    if let Some(name) = &launch.input_name {
        if name.is_relative() {
            steps.push(r#"cd "$(mktemp -d)""#.to_owned());
        }
        steps.extend(copy_input(input, &Path::new(".").join(name)));
    }
    steps.extend(launch.cwd.iter().map(|cwd| format!("cd {}", quote(cwd))));
    after(steps, launch, input, withheld)
}

/// The steps that put the input where a program looks for it.
pub(crate) fn copy_input(input: &Path, place: &Path) -> Vec<String> {
    let (from, to) = (quote(input), quote(place));
    let Some(folder) = place.parent().filter(|_| place.is_absolute()) else {
        return vec![format!("install -D -m 644 {from} {to}")];
    };
    // Outside the sandbox this is the real file, so one that is there already is left alone.
    vec![
        format!("mkdir -p {}", quote(folder)),
        format!("set -C && cat {from} > {to}"),
        format!("trap {} EXIT", quote(format!("rm {to}"))),
    ]
}

/// The same in the current folder, after some `steps`.
pub(crate) fn after(
    mut steps: Vec<String>,
    launch: &Launch,
    input: &Path,
    withheld: &[(OsText, OsText)],
) -> String {
    let mut words = Vec::new();
    if !launch.env.keys().all(|name| is_identifier(name)) {
        words.push("env".to_owned());
    }
    for (name, value) in &launch.env {
        let value = match withheld.iter().rfind(|(given, _)| given.0 == *name) {
            Some((_, given)) => from_caller(name, value, &given.0),
            None => quote(value),
        };
        words.push(format!("{}={value}", quote(name)));
    }
    words.push(quote(&launch.program));
    let args = launch.args.iter();
    words.extend(args.map(|arg| argument(arg.as_bytes(), input, withheld)));
    if !takes_path(&launch.args) {
        words.push(format!("< {}", quote(input)));
    }
    let limit = launch.limits.address_space;
    steps.extend(limit.map(|bytes| format!("ulimit -v {}", bytes >> 10)));
    match steps.is_empty() {
        true => words.join(" "),
        false => format!("({} && {})", steps.join(" && "), words.join(" ")),
    }
}

/// A withheld value may have been given as an argument too.
fn argument(arg: &[u8], input: &Path, withheld: &[(OsText, OsText)]) -> String {
    let secrets = withheld.iter().filter(|it| it.1.0.len() >= SHORTEST_BYTES);
    let found = secrets.filter_map(|it| Some((it, arg.find(it.1.0.as_bytes())?)));
    let Some(((name, value), at)) = found.max_by_key(|(it, _)| it.1.0.len()) else {
        return quote(with_path(OsStr::from_bytes(arg), input));
    };
    let [before, after] = [&arg[..at], &arg[at + value.0.len()..]].map(|part| match part {
        [] => String::new(),
        _ => argument(part, input, withheld),
    });
    [before, from_caller(&name.0, &value.0, &value.0), after].concat()
}

/// `value` with the caller's own variable in place of `given`. A build's copy puts its folder first.
fn from_caller(name: &OsStr, value: &OsStr, given: &OsStr) -> String {
    let added = value.as_bytes().strip_suffix(given.as_bytes());
    let added = added.filter(|added| !added.is_empty());
    let added = added.map_or_else(String::new, |added| quote(OsStr::from_bytes(added)));
    match is_identifier(name) {
        true => format!("{added}\"${{{}?}}\"", name.display()),
        false => format!("{added}\"$(printenv {})\"", quote(name)),
    }
}

fn is_identifier(name: &OsStr) -> bool {
    let bytes = name.as_bytes();
    !bytes.first().is_none_or(u8::is_ascii_digit)
        && bytes
            .iter()
            .all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn what_hides_or_reorders_is_unprintable_but_a_joiner_is_not() {
        let printed = "a\u{200b}\u{200d}\u{200f}\u{202e}\u{feff}é".replace(is_unprintable, "");
        assert_eq!(printed, "a\u{200d}é");
    }

    #[test]
    fn a_shell_reads_back_what_was_quoted() {
        let words: [&[u8]; 8] = [
            b"plain",
            b"",
            b"a b",
            b"it's",
            b"$(x) `y` *",
            b"-\x1b[2J%s\\",
            b"a\nb",
            b"\xff'",
        ];
        for word in words {
            let quoted = quote(OsStr::from_bytes(word));
            assert!(!quoted.chars().any(is_unprintable), "{quoted:?}");
            let script = format!("printf '[%s]' {quoted}");
            let output = Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(output.stdout, [b"[", word, b"]"].concat(), "{quoted}");
        }
    }

    #[test]
    fn a_command_carries_the_folder_the_limit_and_the_environment() {
        let mut launch = Launch::new("/opt/my app");
        let input = Path::new("/in/c-1");
        assert_eq!(reproduce(&launch, input, &[]), "'/opt/my app' < /in/c-1");
        launch.args = vec!["--file=@@".into()];
        launch.env.insert("MODE".into(), "a b".into());
        launch.cwd = Some("/srv".into());
        launch.limits.address_space = Some(64 << 20);
        assert_eq!(
            reproduce(&launch, input, &[]),
            "(cd /srv && ulimit -v 65536 && MODE='a b' '/opt/my app' --file=/in/c-1)"
        );
    }
}
