//! Framing: `$payload#checksum`, with run-length coding and escapes.

/// A run's count is stored as a printable character, this much too high.
const RUN_BIAS: u8 = 29;
const ESCAPE: u8 = b'}';
const ESCAPE_FLIP: u8 = 0x20;

/// Frames a payload that holds none of the protocol's special characters.
pub(crate) fn frame(payload: &[u8]) -> Vec<u8> {
    let ending = format!("#{:02x}", checksum(payload));
    [b"$", payload, ending.as_bytes()].concat()
}

/// The payload of a packet, given what stood before and after its `#`. Acknowledgements before the
/// `$` are passed over. Runs are expanded, and escapes are left.
pub(crate) fn unframe(body: &[u8], sum: [u8; 2]) -> Option<Vec<u8>> {
    let body = &body[body.iter().position(|&byte| byte == b'$')? + 1..];
    if from_hex(&sum)? != [checksum(body)] {
        return None;
    }
    let mut payload = Vec::with_capacity(body.len());
    let mut bytes = body.iter().copied();
    while let Some(byte) = bytes.next() {
        if byte == b'*' {
            let (repeated, count) = (*payload.last()?, bytes.next()?.checked_sub(RUN_BIAS)?);
            payload.extend(std::iter::repeat_n(repeated, count.into()));
        } else {
            payload.push(byte);
        }
    }
    Some(payload)
}

/// The bytes that binary data in a payload stands for.
pub(crate) fn unescape(data: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::with_capacity(data.len());
    let mut bytes = data.iter().copied();
    while let Some(byte) = bytes.next() {
        plain.push(match byte {
            ESCAPE => bytes.next()? ^ ESCAPE_FLIP,
            _ => byte,
        });
    }
    Some(plain)
}

pub(crate) fn to_hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `xx` marks a register that the server lacks, and reads as zero.
pub(crate) fn from_hex(digits: &[u8]) -> Option<Vec<u8>> {
    let digit = |digit: u8| char::from(digit).to_digit(16);
    let byte = |pair: &[u8]| match *pair {
        [b'x', b'x'] => Some(0),
        [high, low] => Some((digit(high)? << 4 | digit(low)?) as u8),
        _ => None,
    };
    digits.chunks(2).map(byte).collect()
}

fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, &byte| sum.wrapping_add(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_ends_in_its_checksum() {
        assert_eq!(frame(b"vCont;c"), b"$vCont;c#a8");
    }

    #[test]
    fn acknowledgements_are_skipped_and_runs_expanded() {
        assert_eq!(unframe(b"+$0* ", *b"7a").unwrap(), b"0000");
    }

    #[test]
    fn damaged_packets_are_refused() {
        assert_eq!(unframe(b"$OK", *b"9b"), None);
        assert_eq!(unframe(b"OK", *b"9a"), None);
        assert_eq!(unframe(b"$* ", *b"4a"), None);
        assert_eq!(unescape(b"a}"), None);
        assert_eq!(from_hex(b"abc"), None);
    }

    #[test]
    fn escapes_stand_for_special_characters() {
        assert_eq!(unescape(b"}\x03}\x04}]}\x0a").unwrap(), b"#$}*");
    }
}
