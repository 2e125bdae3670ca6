//! Keeps the values given with `--env` out of what other people read.
//!
//! They are taken out as results are read, so that those of earlier releases are covered too, and
//! the owner's own commands still show everything.

use crate::setup::SAN_OPTIONS;
use crate::{Crash, Service, Standing, TargetName};
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use rootward_finding::{Condition, Fact, Finding, Manner, Obstacle, Support, Value};
use rootward_store::RunOptions;
use std::collections::HashSet;
use std::ops::Range;

/// Output is cut, wrapped and escaped, so any piece of a value that is this long is hidden.
const PIECE_BYTES: usize = 8;
/// A shorter value is part of many words by chance, and is hidden only where it is a whole one.
pub(crate) const SHORTEST_BYTES: usize = 4;
/// These, and a single character, are hidden only after their `NAME=`. They are no secret, and to
/// replace each `1` or `no` would both garble a report and give the value away.
const SWITCHES: [&str; 4] = ["no", "off", "on", "yes"];

/// The variables of one setup.
pub(crate) struct Secrets(Vec<Secret>);

struct Secret {
    name: String,
    value: String,
    /// Stack traces share folders and words with the loader's and the sanitizers' settings.
    has_secret_pieces: bool,
}

impl Secrets {
    pub fn of(options: &RunOptions) -> Self {
        let secrets = options.env.iter().map(|(name, value)| {
            let name = name.0.to_string_lossy().into_owned();
            let is_of_a_tool =
                name == "PATH" || name.starts_with("LD_") || name.ends_with(SAN_OPTIONS);
            Secret {
                name,
                // As a run's output is decoded.
                value: value.0.to_string_lossy().into_owned(),
                has_secret_pieces: !is_of_a_tool,
            }
        });
        Self(secrets.filter(|it| !it.value.is_empty()).collect())
    }

    /// Puts `${NAME}` where a value, or a piece of one, was.
    pub fn hide(&self, text: &mut String) {
        if self.0.is_empty() {
            return;
        }
        let mut owners = vec![None; text.len()];
        // Where values overlap, the longest gives the name.
        let mut secrets = Vec::from_iter(&self.0);
        secrets.sort_by_key(|secret| secret.value.len());
        for secret in secrets {
            for range in secret.ranges_in(text) {
                owners[range].fill(Some(&*secret.name));
            }
        }
        let (mut shown, mut last) = (String::new(), None);
        for (at, c) in text.char_indices() {
            let owner = owners[at..at + c.len_utf8()].iter().find_map(|it| *it);
            match owner {
                None => shown.push(c),
                Some(name) if owner != last => shown.extend(["${", name, "}"]),
                Some(_) => {}
            }
            last = owner;
        }
        *text = shown;
    }

    /// Goes through all that the target can have written. Places come from its debug info.
    pub fn hide_in_finding(&self, finding: &mut Finding) {
        let (cause, ending) = (&mut finding.cause, &mut finding.ending);
        let texts = [
            Some(&mut ending.output),
            ending.last_words.as_mut(),
            finding.sanitizer_report.as_mut(),
            cause.discriminator.as_mut(),
            cause.unnamed_discriminator.as_mut(),
        ];
        texts.into_iter().flatten().for_each(|it| self.hide(it));
        finding
            .lacks
            .iter_mut()
            .for_each(|it| self.hide(&mut it.path));
        ending.registers.retain(|_, word| !self.is_in(*word));
        self.hide_in_manner(&mut ending.manner);
        self.hide_in_fact(&mut cause.fact);
        let is_secret = |value| match value {
            Value::Unsigned(word) | Value::Pointer(word) => self.is_in(word),
            Value::Signed(word) => self.is_in(word.cast_unsigned()),
        };
        let steps = (finding.steps.iter_mut()).map(|it| (&mut it.fact, &mut it.value));
        let others = (finding.other_causes.iter_mut()).map(|it| (&mut it.fact, &mut it.value));
        for (fact, value) in steps.chain(others) {
            self.hide_in_fact(fact);
            value.take_if(|value| is_secret(*value));
        }
        (cause.support)
            .retain(|it| !matches!(it, Support::Contrast { here, .. } if is_secret(*here)));
        (finding.guard)
            .take_if(|it| matches!(it.condition, Condition::Equals(value) if is_secret(value)));
        for setback in (finding.setbacks.iter_mut()).chain(&mut finding.engine_setbacks) {
            if let Obstacle::Unrecordable(text)
            | Obstacle::Replay(text)
            | Obstacle::OwnFault(text)
            | Obstacle::Worded(text) = &mut setback.obstacle
            {
                self.hide(text);
            }
        }
    }

    fn hide_in_fact(&self, fact: &mut Fact) {
        match fact {
            Fact::Ends(manner) => self.hide_in_manner(manner),
            Fact::Worded { sentence, value } => {
                (value.iter_mut().chain([sentence])).for_each(|text| self.hide(text));
            }
            _ => {}
        }
    }

    fn hide_in_manner(&self, manner: &mut Manner) {
        match manner {
            Manner::Panic(text)
            | Manner::Assertion(text)
            | Manner::Runtime(text)
            | Manner::Worded(text)
            | Manner::Exception { message: text, .. } => self.hide(text),
            Manner::Reported { label, access, .. } => {
                self.hide(label);
                access.take_if(|(_, address)| self.is_in(*address));
            }
            Manner::Fault { address, .. } => {
                address.take_if(|address| self.is_in(*address));
            }
            Manner::Signal(_)
            | Manner::StackEnd { .. }
            | Manner::Exit(_)
            | Manner::Timeout { .. }
            | Manner::OutOfMemory { .. } => {}
        }
    }

    /// Whether a number is a value's own bytes, as a copy of it leaves them in a register.
    fn is_in(&self, word: u64) -> bool {
        let bytes = word.to_le_bytes();
        let bytes = &bytes[..bytes.len() - word.leading_zeros() as usize / 8];
        let holds = |it: &Secret| (it.value.as_bytes().windows(bytes.len())).any(|at| at == bytes);
        bytes.len() >= SHORTEST_BYTES && self.0.iter().any(holds)
    }
}

impl Secret {
    fn ranges_in(&self, text: &str) -> Vec<Range<usize>> {
        let (value, length) = (&self.value, self.value.len());
        if length < SHORTEST_BYTES {
            let assignment = format!("{}={value}", self.name);
            let ends = (text.match_indices(&assignment)).map(|(at, found)| at + found.len());
            let mut ranges = Vec::from_iter(ends.map(|end| end - length..end));
            if length > 1 && !SWITCHES.contains(&&*value.to_lowercase()) {
                let encoded = BASE64_STANDARD_NO_PAD.encode(value);
                ranges.extend(words(text, value).chain(words(text, &encoded)));
            }
            return ranges;
        }
        if !self.has_secret_pieces {
            return pieces(text, value, length);
        }
        let piece = length.min(PIECE_BYTES);
        let mut ranges = pieces(text, value, piece);
        let find = |encoded: &String| pieces(text, encoded, encoded.len() * piece / length);
        ranges.extend(in_hex_and_urls(value.as_bytes()).iter().flat_map(find));
        for encoded in in_base64(value.as_bytes()) {
            // The characters on either side hold some of its bits.
            ranges.extend(find(&encoded).into_iter().map(|it| {
                let is_digit = |at: &usize| text.as_bytes()[*at].is_ascii_alphanumeric();
                let start = it.start.checked_sub(1).filter(is_digit);
                let end = Some(it.end).filter(|at| *at < text.len() && is_digit(at));
                start.unwrap_or(it.start)..end.map_or(it.end, |at| at + 1)
            }));
        }
        ranges
    }
}

/// Where `text` has any `length` bytes of `value`.
fn pieces(text: &str, value: &str, length: usize) -> Vec<Range<usize>> {
    let pieces: HashSet<_> = value.as_bytes().windows(length).collect();
    let windows = text.as_bytes().windows(length).enumerate();
    let found = windows.filter(|(_, window)| pieces.contains(window));
    found.map(|(at, _)| at..at + length).collect()
}

/// Where `word` stands alone in `text`, other than in a stack, whose numbers are not the target's.
fn words<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let lines = text.split_inclusive('\n').scan(0, |next, line| {
        Some((std::mem::replace(next, *next + line.len()), line))
    });
    let is_frame = |line: &str| {
        let number = line.strip_prefix("    #");
        number.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    };
    lines
        .filter(move |it| !is_frame(it.1))
        .flat_map(move |(start, line)| {
            let is_alone = move |at: &usize| {
                !line[..*at].ends_with(char::is_alphanumeric)
                    && !line[at + word.len()..].starts_with(char::is_alphanumeric)
            };
            let found = line.match_indices(word).map(|it| it.0).filter(is_alone);
            found.map(move |at| start + at..start + at + word.len())
        })
}

/// Its spelling depends on how many bytes come before it, as in `user:password`.
fn in_base64(value: &[u8]) -> HashSet<String> {
    let mut all = HashSet::new();
    for before in 0..3_usize {
        let bytes = [&[0; 2][..before], value].concat();
        let own = (before * 8).div_ceil(6)..bytes.len() * 8 / 6;
        let engines = [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD];
        all.extend(engines.map(|it| it.encode(&bytes)[own.clone()].to_owned()));
    }
    all
}

fn in_hex_and_urls(value: &[u8]) -> HashSet<String> {
    let mut all = HashSet::new();
    for separator in ["", " "] {
        let hex = Vec::from_iter(value.iter().map(|it| format!("{it:02x}"))).join(separator);
        all.extend([hex.to_uppercase(), hex]);
    }
    let escaped = |byte: &u8| match byte.is_ascii_alphanumeric() || b"-._~".contains(byte) {
        true => char::from(*byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let in_url = String::from_iter(value.iter().map(escaped));
    all.extend((in_url.len() > value.len()).then_some(in_url));
    all
}

impl Service {
    /// The same, but that no answer holds a value that was given with `--env`.
    #[must_use]
    pub fn for_others(self) -> Self {
        Self {
            hides_secrets: true,
            ..self
        }
    }

    /// A message about a target as it is set up now, fit for whoever this service answers.
    pub fn without_secrets(&self, target: &TargetName, mut text: String) -> String {
        if self.hides_secrets {
            match self.target(target) {
                Ok(target) => Secrets::of(&target.setup.options).hide(&mut text),
                Err(error) => return error.to_string(),
            }
        }
        text
    }

    /// The reason why an input did not crash may quote what the target printed.
    pub(crate) fn shown(&self, mut crash: Crash) -> Crash {
        if self.hides_secrets
            && let Standing::Unreproduced { report, reason, .. } = &mut crash.standing
        {
            let report = self.store.report(*report);
            match report.and_then(|report| self.store.setup(report.setup)) {
                Ok(setup) => Secrets::of(&setup.options).hide(reason),
                // A lost file must not take the list of inputs with it.
                Err(error) => *reason = format!("left a result that cannot be read: {error}"),
            }
        }
        crash
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::ffi::OsString;

    fn secrets(variables: &[(&str, &str)]) -> Secrets {
        let text = |text: &str| OsString::from(text).into();
        let env = variables.iter().map(|it| (text(it.0), text(it.1)));
        Secrets::of(&RunOptions {
            env: env.collect(),
            ..RunOptions::default()
        })
    }

    fn hidden(variables: &[(&str, &str)], text: &str) -> String {
        let mut text = text.to_owned();
        secrets(variables).hide(&mut text);
        text
    }

    #[test]
    fn a_value_is_hidden_whole_cut_or_escaped() {
        let key = [("KEY", "first-line-é1\nsecond-line-é2")];
        for (printed, shown) in [
            ("got first-line-é1\nsecond-line-é2.", "got ${KEY}."),
            ("nd-line-é2 is wrong", "${KEY} is wrong"),
            (r"first-line-é1\nsecond-line-é2", r"${KEY}\n${KEY}"),
            // It shares only the first byte of its last letter.
            ("first-line-è!", "${KEY}!"),
            ("line 2", "line 2"),
        ] {
            assert_eq!(hidden(&key, printed), shown);
        }
    }

    #[test]
    fn a_short_or_an_encoded_value_is_hidden_too() {
        let variables = [("PIN", "731"), ("KEY", "made up/4f9a1c"), ("LOG", "no")];
        for (printed, shown) in [
            ("pin:731, NzMx, not 7310", "pin:${PIN}, ${PIN}, not 7310"),
            ("    #1 f a.c:731\nno 731", "    #1 f a.c:731\nno ${PIN}"),
            ("is bWFkZSB1cC80ZjlhMWM=", "is ${KEY}="),
            // As `me:KEY` and `u:KEY`.
            ("bWU6bWFkZSB1cC80ZjlhMWM=", "bWU${KEY}="),
            ("dTptYWRlIHVwLzRmOWExYw==", "dT${KEY}=="),
            ("6D6164652075702F346639613163", "${KEY}"),
            ("?k=made%20up%2F4f9a1c&", "?k=${KEY}&"),
        ] {
            assert_eq!(hidden(&variables, printed), shown);
        }
    }

    #[test]
    fn what_only_resembles_a_value_stays() {
        let variables = [("A", "1"), ("B", ""), ("LD_LIBRARY_PATH", "/srv/app/lib")];
        assert_eq!(
            hidden(&variables, "A=1 #1 /srv/app/main.c /srv/app/lib/z.so"),
            "A=${A} #1 /srv/app/main.c ${LD_LIBRARY_PATH}/z.so"
        );
    }

    #[test]
    fn a_number_may_be_a_piece_of_a_value() {
        let secrets = secrets(&[("KEY", "0123456789")]);
        let is_in = |bytes: &[u8; 8]| secrets.is_in(u64::from_le_bytes(*bytes));
        assert!(is_in(b"12345678") && is_in(b"6789\0\0\0\0"));
        assert!(!is_in(b"7\0\0\0\0\0\0\0") && !is_in(&[0; 8]) && !is_in(b"87654321"));
    }
}
