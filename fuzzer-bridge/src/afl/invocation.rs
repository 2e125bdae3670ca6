//! The command line of `afl-fuzz` itself.

use crate::PLACEHOLDER;
use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// The options that take a value, over all releases.
const VALUE_OPTIONS: &[u8] = b"abBceEfFgGiIKlLmMopPsStTVwx";

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Invocation<'a> {
    /// `-o`
    pub output: Option<&'a OsStr>,
    /// `-m`
    pub memory_limit: Option<&'a OsStr>,
    /// `-f`: the fixed path from which the target reads.
    input_file: Option<&'a OsStr>,
    /// `-e`
    extension: Option<&'a OsStr>,
    /// Each option's letter, with its value if it takes one. A value that is missing is empty.
    pub options: Vec<(u8, Option<&'a OsStr>)>,
    /// The target and its arguments.
    pub target: &'a [OsString],
}

impl<'a> Invocation<'a> {
    /// Reads `words` as `getopt` does, stopping at the first that is no option.
    pub fn parse(words: &'a [OsString]) -> Self {
        let mut parsed = Self::default();
        let mut rest = words.iter();
        rest.next();
        loop {
            parsed.target = rest.as_slice();
            let letters = match rest.next().map(|word| word.as_bytes()) {
                Some(b"--") => {
                    parsed.target = rest.as_slice();
                    return parsed;
                }
                Some([b'-', letters @ ..]) => letters,
                _ => return parsed,
            };
            let flags = letters.iter().take_while(|l| !VALUE_OPTIONS.contains(l));
            parsed.options.extend(flags.map(|&flag| (flag, None)));
            let mut letters = letters.iter();
            let Some(option) = letters.find(|letter| VALUE_OPTIONS.contains(letter)) else {
                continue;
            };
            let value = match letters.as_slice() {
                [] => rest.next().map(OsString::as_os_str),
                attached => Some(OsStr::from_bytes(attached)),
            };
            parsed
                .options
                .push((*option, Some(value.unwrap_or_default())));
            match option {
                b'o' => parsed.output = value,
                b'm' => parsed.memory_limit = value,
                b'f' => parsed.input_file = value,
                b'e' => parsed.extension = value,
                _ => {}
            }
        }
    }

    /// Turns a mention of the `-f` file into `@@`.
    pub fn with_placeholder(&self, arg: &OsStr) -> OsString {
        let before = self
            .input_file
            .filter(|file| !file.is_empty())
            .and_then(|file| arg.as_bytes().strip_suffix(file.as_bytes()));
        match before {
            Some(before @ ([] | [.., b'='])) => {
                OsStr::from_bytes(&[before, PLACEHOLDER.as_bytes()].concat()).into()
            }
            _ => arg.into(),
        }
    }

    /// The `-f` file, if the target must find it without being told. It is relative if it lies in
    /// one of the fuzzer's likely working directories, unless the program holds its absolute path.
    pub fn input_name(
        &self,
        program: &Path,
        args: &[OsString],
        folders: &[PathBuf],
    ) -> Option<PathBuf> {
        let is_told = |arg: &OsString| {
            let arg = self.with_placeholder(arg);
            arg.as_bytes().contains_str(PLACEHOLDER)
        };
        let file = Path::new(self.input_file.filter(|_| !args.iter().any(is_told))?);
        let within = folders.iter().find_map(|it| file.strip_prefix(it).ok());
        let holds_path = |code: Vec<u8>| code.contains_str(file.as_os_str().as_bytes());
        let within =
            within.filter(|_| !program.is_file() || !fs::read(program).is_ok_and(holds_path));
        let parts = within.unwrap_or(file).components();
        let name = PathBuf::from_iter(parts.filter(|part| *part != Component::CurDir));
        name.file_name().is_some().then_some(name)
    }

    pub fn input_suffix(&self) -> String {
        self.input_file
            .map_or(self.extension, |file| Path::new(file).extension())
            .and_then(OsStr::to_str)
            .map(|extension| format!(".{extension}"))
            .unwrap_or_default()
    }
}

/// The bytes that a value of `-m` stands for: `200`, `2G` or `none`.
pub fn memory_limit(value: &OsStr) -> Option<u64> {
    let value = value.to_str()?;
    let number = value.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let shift = match value.strip_prefix(number)?.chars().next() {
        Some('k') => 10,
        Some('M') | None => 20,
        Some('G') => 30,
        Some('T') => 40,
        Some(_) => return None,
    };
    let bytes = number.parse::<u64>().ok()?.checked_mul(1 << shift)?;
    (bytes > 0).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn options_end_at_the_target_with_or_without_dashes() {
        for line in [
            "afl-fuzz -i - -o out -m200 -- ./t -m 5 @@",
            "afl-fuzz -Dm 200 -i- -Q -oout ./t -m 5 @@",
        ] {
            let all = words(line);
            let parsed = Invocation::parse(&all);
            assert_eq!(parsed.output, Some("out".as_ref()), "{line}");
            assert_eq!(parsed.memory_limit, Some("200".as_ref()), "{line}");
            assert_eq!(parsed.target, words("./t -m 5 @@"), "{line}");
        }
    }

    #[test]
    fn a_fixed_input_file_becomes_the_placeholder() {
        let all = words("afl-fuzz -f cur.png -- ./t cur.png --in=cur.png my-cur.png");
        let parsed = Invocation::parse(&all);
        let args = parsed.target.iter().map(|arg| parsed.with_placeholder(arg));
        assert_eq!(args.collect::<Vec<_>>(), words("./t @@ --in=@@ my-cur.png"));
        assert_eq!(parsed.input_suffix(), ".png");
    }

    #[test]
    fn memory_limits_are_mebibytes_unless_marked() {
        let limit = |value: &str| memory_limit(value.as_ref());
        assert_eq!(limit("200"), Some(200 << 20));
        assert_eq!(limit("2G"), Some(2 << 30));
        assert_eq!(limit("8192k"), Some(8 << 20));
        for unlimited in ["none", "0", "", "-1", "99999999999T"] {
            assert_eq!(limit(unlimited), None, "{unlimited}");
        }
    }
}
