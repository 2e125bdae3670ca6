//! The file of guards. The library in the target is compiled from this too, so it uses `core` alone.
//!
//! Each record is its action and its site as words, and then four parts, each after its length as a
//! word. It is no promise: one build of Rootward has both ends.

use core::ffi::CStr;

/// Names the file.
pub const GUARDS_VARIABLE: &CStr = c"ROOTWARD_GUARDS";
/// Names the file whose one word counts the times that a guard has acted.
pub const TALLY_VARIABLE: &CStr = c"ROOTWARD_GUARDED";
/// A file that has not been touched for this long is not obeyed.
#[allow(dead_code, reason = "only the library reads")]
pub const LIFETIME_SECONDS: u64 = 5;
/// Any more are left out.
pub const MOST_GUARDS: usize = 64;
/// The status of a libFuzzer that has ended only to give back its memory.
pub const RETIRED: u8 = 86;

/// As a detour has them.
pub const HANDLER: usize = 32;
pub const CURE: usize = 48;
pub const ENTRY: usize = 64;

/// What is done when a detour's test holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The run ends quietly.
    Skip,
    /// The value gets a clean one, and the run goes on.
    Cure,
    /// A run of libFuzzer's begins.
    EnterHarness,
}

#[allow(dead_code, reason = "only the library reads")]
pub struct Record<'a> {
    pub action: Action,
    pub site: usize,
    pub module: &'a [u8],
    pub original: &'a [u8],
    pub code: &'a [u8],
    distances: &'a [u8],
}

#[allow(dead_code, reason = "only the library reads")]
impl Record<'_> {
    pub fn distances(&self) -> impl Iterator<Item = usize> {
        let words = self.distances.as_chunks().0.iter();
        words.map(|it| usize::from_le_bytes(*it))
    }
}

#[allow(dead_code, reason = "only the library reads")]
pub fn records(mut file: &[u8]) -> impl Iterator<Item = Record<'_>> {
    fn word(file: &mut &[u8]) -> Option<usize> {
        let (word, rest) = file.split_first_chunk()?;
        *file = rest;
        Some(usize::from_le_bytes(*word))
    }
    fn part<'a>(file: &mut &'a [u8]) -> Option<&'a [u8]> {
        let length = word(file)?;
        file.split_off(..length)
    }
    core::iter::from_fn(move || {
        Some(Record {
            action: *[Action::Skip, Action::Cure, Action::EnterHarness].get(word(&mut file)?)?,
            site: word(&mut file)?,
            module: part(&mut file)?,
            original: part(&mut file)?,
            code: part(&mut file)?,
            distances: part(&mut file)?,
        })
    })
}
