//! The names of things in a store.

use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

/// Stores a type as the text that it displays and parses.
macro_rules! stored_as_text {
    ($name:ident) => {
        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                String::deserialize(from)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

/// A BLAKE3 hash.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The hash of some content.
    pub fn of(content: &[u8]) -> Self {
        Self(blake3::hash(content).into())
    }

    /// The hash of all that `reader` gives.
    pub fn of_reader(reader: impl Read) -> io::Result<Self> {
        let mut hasher = blake3::Hasher::new();
        hasher.update_reader(reader)?;
        Ok(Self(hasher.finalize().into()))
    }

    /// The hash of a list, in which no part can run into the next.
    pub fn of_parts<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for part in parts {
            hasher.update(&(part.as_ref().len() as u64).to_le_bytes());
            hasher.update(part.as_ref());
        }
        Self(hasher.finalize().into())
    }

    /// The first 16 hex digits, as a number.
    pub(crate) fn short(self) -> u64 {
        let [a, b, c, d, e, f, g, h, ..] = self.0;
        u64::from_be_bytes([a, b, c, d, e, f, g, h])
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl FromStr for Digest {
    type Err = blake3::HexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(text).map(|hash| Self(hash.into()))
    }
}

stored_as_text!(Digest);

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u64);

        impl From<Digest> for $name {
            fn from(digest: Digest) -> Self {
                Self(digest.short())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}{:016x}", $prefix, self.0)
            }
        }

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.strip_prefix($prefix)
                    .filter(|digits| digits.len() == 16 && is_hex(digits))
                    .and_then(|digits| u64::from_str_radix(digits, 16).ok())
                    .map(Self)
                    .ok_or(concat!("expected `", $prefix, "` and 16 hex digits"))
            }
        }

        stored_as_text!($name);
    };
}

id!(
    /// Names one input of one target.
    CrashId,
    "c-"
);
id!(
    /// Names one cause in one target.
    BugId,
    "b-"
);

impl CrashId {
    /// The length of an id as text.
    pub(crate) const LENGTH: usize = 18;
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The start of a bug's or a crash's id.
#[derive(Clone, Debug)]
pub struct IdPrefix(String);

impl IdPrefix {
    /// Whether `id` starts with this.
    pub fn matches(&self, id: impl fmt::Display) -> bool {
        id.to_string().starts_with(&self.0)
    }
}

impl From<BugId> for IdPrefix {
    fn from(id: BugId) -> Self {
        Self(id.to_string())
    }
}

impl fmt::Display for IdPrefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for IdPrefix {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase();
        let (letter, digits) = text.split_once('-').unwrap_or((&text, ""));
        if matches!(letter, "b" | "c") && digits.len() <= 16 && is_hex(digits) {
            Ok(Self(text))
        } else {
            Err("an id is `b-` for a bug or `c-` for a crash, then up to 16 hex digits")
        }
    }
}

/// A target's name. It is safe as it stands in a key, a path, a URL or a shell command.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TargetName(String);

impl TargetName {
    const MAX_LEN: usize = 100;

    /// The valid name closest to `text`.
    pub fn nearest(text: &str) -> Self {
        let name: String = text
            .trim_start_matches(['.', '-'])
            .chars()
            .map(|c| match c {
                '.' | '-' | '+' => c,
                _ if c.is_alphanumeric() => c,
                _ => '_',
            })
            .take(Self::MAX_LEN)
            .collect();
        Self(if name.is_empty() {
            "target".into()
        } else {
            name
        })
    }

    /// The name as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for TargetName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for TargetName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // The likeliest mistake is to give the program's path.
        let nearest = Self::nearest(text.rsplit('/').next().unwrap_or(text));
        if nearest.0 == text {
            return Ok(nearest);
        }
        Err(format!(
            "a target's name has 1 to {} letters, digits and `._+-`, and starts with neither `.` nor `-`; try `{nearest}`",
            Self::MAX_LEN
        ))
    }
}

stored_as_text!(TargetName);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_do_not_run_together() {
        assert_ne!(Digest::of_parts(["ab", "c"]), Digest::of_parts(["a", "bc"]));
    }

    #[test]
    fn an_id_is_the_start_of_its_hash() {
        let id = CrashId::from(Digest::of(b""));
        assert_eq!(id.to_string(), "c-af1349b9f5f9a1a6");
        assert_eq!("c-af1349b9f5f9a1a6".parse(), Ok(id));
        assert!("b-af1349b9f5f9a1a6".parse::<CrashId>().is_err());
        assert!("C-AF1".parse::<IdPrefix>().unwrap().matches(id));
    }

    #[test]
    fn names_cannot_escape_a_key_or_a_path() {
        for bad in ["", "a/b", "..", "-x", "a b", "a\n", &"x".repeat(101)] {
            assert!(bad.parse::<TargetName>().is_err(), "{bad:?}");
            let nearest = TargetName::nearest(bad);
            assert_eq!(nearest.as_str().parse(), Ok(nearest));
        }
    }
}
