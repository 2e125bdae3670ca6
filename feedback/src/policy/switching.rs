//! When a dual strategy changes to its other event set, and why.

use super::tuning::{RECENT_CRASHES, SHARING_CRASHES, SHORTEST_TURN};
use std::collections::VecDeque;
use std::fmt::{self, Display};
use std::time::Duration;

/// Why to switch. `B` names a bug.
#[derive(Clone, Debug, PartialEq)]
pub enum Trigger<B> {
    /// No crash has come for this long.
    Stalled(Duration),
    /// Most recent crashes share one cause.
    Repeats { bug: B, count: usize, of: usize },
    /// A person asked.
    Asked,
}

/// Watches one turn of an event set.
#[derive(Debug)]
pub struct Switcher<B> {
    patience: Duration,
    started: Duration,
    last_crash: Duration,
    recent: VecDeque<B>,
}

impl<B: Copy + PartialEq> Switcher<B> {
    /// `patience` is how long to go without a crash.
    pub fn new(patience: Duration, now: Duration) -> Self {
        Self {
            patience,
            started: now,
            last_crash: now,
            recent: VecDeque::new(),
        }
    }

    /// Starts a turn, which owes nothing to the last.
    pub fn restart(&mut self, now: Duration) {
        *self = Self::new(self.patience, now);
    }

    /// Notes that the fuzzer saved a crash.
    pub fn crashed(&mut self, found: Duration) {
        self.last_crash = self.last_crash.max(found);
    }

    /// Notes a crash's cause. Triage lags, so the crash may be of an earlier turn.
    pub fn triaged(&mut self, found: Duration, bug: B) {
        if found >= self.started {
            self.recent.push_front(bug);
            self.recent.truncate(RECENT_CRASHES);
        }
    }

    pub fn due(&self, now: Duration) -> Option<Trigger<B>> {
        let quiet = now.saturating_sub(self.last_crash);
        let has_had_time = now >= self.started + SHORTEST_TURN.min(self.patience);
        let repeats = self.repeats().filter(|_| has_had_time);
        repeats.or((quiet >= self.patience).then_some(Trigger::Stalled(quiet)))
    }

    fn repeats(&self) -> Option<Trigger<B>> {
        self.recent.iter().find_map(|&bug| {
            let count = self.recent.iter().filter(|other| **other == bug).count();
            let of = self.recent.len();
            (count >= SHARING_CRASHES).then_some(Trigger::Repeats { bug, count, of })
        })
    }
}

impl<B> Trigger<B> {
    /// Its kind, as JSON spells it.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Stalled(_) => "stalled",
            Self::Repeats { .. } => "repeats",
            Self::Asked => "asked",
        }
    }
}

impl<B: Display> Display for Trigger<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stalled(quiet) => write!(f, "no new crash for {} s", quiet.as_secs()),
            Self::Repeats { bug, count, of } => {
                write!(f, "{count} of the last {of} crashes are {bug}")
            }
            Self::Asked => f.write_str("a user asked for it"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    /// A turn that began at 100 s, and then found a crash of each of these bugs.
    fn after(bugs: &str) -> Switcher<char> {
        let mut switcher = Switcher::new(at(60), at(100));
        for bug in bugs.chars() {
            switcher.crashed(at(101));
            switcher.triaged(at(101), bug);
        }
        switcher
    }

    #[test]
    fn a_stall_is_counted_from_the_latest_crash() {
        let mut switcher = after("");
        assert_eq!(switcher.due(at(159)), None);
        assert_eq!(switcher.due(at(160)), Some(Trigger::Stalled(at(60))));
        switcher.crashed(at(150));
        switcher.crashed(at(20));
        assert_eq!(switcher.due(at(209)), None);
        let trigger = switcher.due(at(211)).unwrap();
        assert_eq!(trigger.to_string(), "no new crash for 61 s");
    }

    #[test]
    fn most_recent_crashes_must_share_one_cause() {
        let reason = |bugs| after(bugs).due(at(110)).map(|it| it.to_string());
        assert_eq!(reason("aaaaa").unwrap(), "5 of the last 5 crashes are a");
        assert_eq!(
            reason("bbbbababaaca").unwrap(),
            "5 of the last 8 crashes are a"
        );
        for varied in ["aaaa", "abababababab", "aaaaaaaabcde"] {
            assert_eq!(reason(varied), None, "{varied}");
        }
    }

    #[test]
    fn repeats_do_not_end_a_turn_that_has_just_begun() {
        let switcher = after("aaaaaaaa");
        assert_eq!(switcher.due(at(99) + SHORTEST_TURN), None);
        assert!(switcher.due(at(100) + SHORTEST_TURN).is_some());
    }

    #[test]
    fn a_turn_is_not_blamed_for_the_crashes_of_an_earlier_one() {
        let mut switcher = after("aaaaaaaa");
        switcher.restart(at(120));
        for _ in 0..RECENT_CRASHES {
            switcher.triaged(at(119), 'a');
        }
        assert_eq!(switcher.due(at(179)), None);
        assert_eq!(switcher.due(at(180)).unwrap().word(), "stalled");
    }
}
