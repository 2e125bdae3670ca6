//! Keeps the values given with `--env` out of what other people read.
//!
//! They are taken out as results are read, so that those of earlier releases are covered too, and
//! the owner's own commands still show everything.

use crate::{Crash, Service, Standing, TargetName};
use rootward_finding::{Condition, Fact, Finding, Manner, Obstacle, Support, Value};
use rootward_store::RunOptions;
use std::collections::HashSet;
use std::ops::Range;

/// Output is cut, wrapped and escaped, so any piece of a value that is this long is hidden.
const PIECE_BYTES: usize = 8;
/// A value such as `1` is everywhere by chance, and is hidden only after its `NAME=`.
pub(crate) const SHORTEST_BYTES: usize = 4;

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
                name == "PATH" || name.starts_with("LD_") || name.ends_with("SAN_OPTIONS");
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
        let length = self.value.len();
        if length < SHORTEST_BYTES {
            let assignment = format!("{}={}", self.name, self.value);
            let ends = (text.match_indices(&assignment)).map(|(at, found)| at + found.len());
            return ends.map(|end| end - length..end).collect();
        }
        let length = match self.has_secret_pieces {
            true => length.min(PIECE_BYTES),
            false => length,
        };
        let pieces: HashSet<_> = self.value.as_bytes().windows(length).collect();
        let windows = text.as_bytes().windows(length).enumerate();
        let found = windows.filter(|(_, window)| pieces.contains(window));
        found.map(|(at, _)| at..at + length).collect()
    }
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
