//! What each kind of reply says. Each function gives `None` for one of another kind.

use super::packet::{from_hex, unescape};
use rootward_timeline::Registers;

/// gdb's numbers for signals, which are not all Linux's.
const NO_SIGNAL: u8 = 0;
const TRAP: u8 = 5;

/// Where each of [`Registers::NAMES`] lies among gdb's first sixteen.
const GENERAL_ORDER: [usize; 16] = [0, 2, 3, 1, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
const PC_OFFSET: usize = 128;
const FLAGS_OFFSET: usize = 136;
const FS_BASE_OFFSET: usize = 544;

/// Why the program is not running, and in which of the recorded threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stop {
    /// A breakpoint, a step, or the program's own SIGTRAP.
    Trap {
        thread: u32,
    },
    Watchpoint {
        thread: u32,
        address: u64,
    },
    Signal {
        thread: u32,
    },
    /// Nothing happened: the history starts here, or the server has just restarted.
    Idle,
    Exited,
}

pub(super) fn stop(reply: &[u8]) -> Option<Stop> {
    let text = str::from_utf8(reply).ok()?;
    let (kind, signal, fields) = (text.get(..1)?, text.get(1..3)?, text.get(3..)?);
    let field = |names: &[&str]| {
        let mut pairs = fields.split(';').filter_map(|field| field.split_once(':'));
        let (_, value) = pairs.find(|(name, _)| names.contains(name))?;
        // A thread may be given as `pPROCESS.THREAD`.
        u64::from_str_radix(value.rsplit('.').next()?, 16).ok()
    };
    let thread = field(&["thread"]).unwrap_or_default() as u32;
    Some(match (kind, u8::from_str_radix(signal, 16).ok()?) {
        ("W" | "X", _) => Stop::Exited,
        ("T" | "S", _) if fields.contains("replaylog:end") => Stop::Exited,
        ("T" | "S", _) if fields.contains("replaylog:") => Stop::Idle,
        ("T" | "S", NO_SIGNAL) => Stop::Idle,
        ("T" | "S", TRAP) => match field(&["watch", "awatch"]) {
            Some(address) => Stop::Watchpoint { thread, address },
            None => Stop::Trap { thread },
        },
        ("T" | "S", _) => Stop::Signal { thread },
        _ => return None,
    })
}

pub(super) fn registers(reply: &[u8]) -> Option<Registers> {
    let word = |offset: usize| {
        let bytes = from_hex(reply.get(2 * offset..2 * (offset + 8))?)?;
        Some(u64::from_le_bytes(bytes.try_into().ok()?))
    };
    let mut general = [0; 16];
    for (register, index) in general.iter_mut().zip(GENERAL_ORDER) {
        *register = word(8 * index)?;
    }
    Some(Registers {
        general,
        pc: word(PC_OFFSET)?,
        flags: word(FLAGS_OFFSET)? & Registers::PROGRAM_FLAGS,
        fs_base: word(FS_BASE_OFFSET).unwrap_or_default(),
    })
}

/// Memory that is not mapped comes back empty.
pub(super) fn memory(reply: &[u8]) -> Option<Vec<u8>> {
    match reply {
        [b'E', _, _] => Some(Vec::new()),
        _ => from_hex(reply),
    }
}

/// Whether a request that can be refused was granted.
pub(super) fn granted(reply: &[u8]) -> Option<bool> {
    match reply {
        b"OK" => Some(true),
        [] | [b'E', ..] => Some(false),
        _ => None,
    }
}

/// The data of a `qXfer` object. It is empty if the server has no such object.
pub(super) fn transferred(reply: &[u8]) -> Option<Vec<u8>> {
    match reply {
        [b'l' | b'm', data @ ..] => unescape(data),
        [] | [b'E', ..] => Some(Vec::new()),
        _ => None,
    }
}

/// The result of a file operation that succeeded, and its data.
pub(super) fn file_result(reply: &[u8]) -> Option<(u64, Vec<u8>)> {
    let mut parts = reply.strip_prefix(b"F")?.splitn(2, |&byte| byte == b';');
    let result = u64::from_str_radix(str::from_utf8(parts.next()?).ok()?, 16).ok()?;
    Some((result, unescape(parts.next().unwrap_or_default())?))
}

/// What one of rr's commands printed.
pub(super) fn printed(reply: &[u8]) -> Option<String> {
    String::from_utf8(from_hex(reply)?).ok()
}

/// The number that follows a label in what a command printed.
pub(super) fn number_after(label: &str, printed: &str) -> Option<u64> {
    let number = printed.strip_prefix(label)?.split_whitespace().next()?;
    number.parse().ok()
}

/// The event that is being replayed, from what `when` printed.
pub(super) fn event(printed: &str) -> Option<u64> {
    let since_5_8 = || number_after("Completed event:", printed)?.checked_add(1);
    number_after("Current event:", printed).or_else(since_5_8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn stops_are_told_apart() {
        let (thread, address) = (0x4bf3, 0x7ffe10);
        for (reply, expected) in [
            ("T05thread:4bf3;", Stop::Trap { thread }),
            ("T05thread:p10.4bf3;swbreak:;", Stop::Trap { thread }),
            (
                "T05thread:4bf3;watch:7ffe10;",
                Stop::Watchpoint { thread, address },
            ),
            ("T0bthread:4bf3;", Stop::Signal { thread }),
            ("T00thread:4bf3;", Stop::Idle),
            ("T05replaylog:begin;", Stop::Idle),
            ("T05replaylog:end;", Stop::Exited),
            ("W00", Stop::Exited),
        ] {
            assert_eq!(stop(reply.as_bytes()), Some(expected), "{reply}");
        }
        assert_eq!(stop(b"E01"), None);
    }

    #[test]
    fn both_wordings_of_when_give_one_numbering() {
        assert_eq!(event("Current event: 15\n"), Some(15));
        assert_eq!(event("Completed event: 14\n"), Some(15));
        assert_eq!(event("Command '' not found.\n"), None);
    }

    #[test]
    fn a_failed_file_operation_has_no_result() {
        assert_eq!(file_result(b"F2;a;"), Some((2, b"a;".to_vec())));
        assert_eq!(file_result(b"F-1,2"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_short_reply_is_never_taken_for_registers_or_a_stop(reply in "[0-9a-fxé;:}]{0,100}") {
            prop_assert_eq!(registers(reply.as_bytes()), None);
            prop_assert_eq!(stop(reply.as_bytes()), None);
        }
    }
}
