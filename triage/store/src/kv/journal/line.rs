//! One line of the journal: `CHECKSUM KIND NUMBER DETAIL JSON`.
//!
//! JSON holds no line break, so reading goes on at the next line after a damaged one.

use crate::Digest;

const CHECKSUM_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub enum Line<'a> {
    /// Starts the journal.
    Base(Base),
    /// One record of the base, as `["key", "value"]`. Each repeats the first line's numbers.
    Record(Base, &'a str),
    /// One write, as an object of keys and their new values.
    Write(Moment, &'a str),
    /// The only line of the file beside the journal.
    Acknowledged(u64),
}

/// The records as they were when the journal was last written afresh.
#[derive(Clone, Copy)]
pub struct Base {
    /// The number of the last write that they include.
    pub write: u64,
    pub records: u64,
}

#[derive(Clone, Copy)]
pub struct Moment {
    /// Writes are numbered from 1, without gaps.
    pub write: u64,
    /// In seconds since 1970.
    pub time: u64,
}

impl<'a> Line<'a> {
    pub fn text(self) -> String {
        let body = match self {
            Self::Base(base) => format!("base {} {}", base.write, base.records),
            Self::Record(base, json) => format!("record {} {} {json}", base.write, base.records),
            Self::Write(at, json) => format!("write {} {} {json}", at.write, at.time),
            Self::Acknowledged(write) => format!("acknowledged {write}"),
        };
        format!("{} {body}\n", checksum(&body))
    }

    /// Takes a line with its line break. Returns `None` unless it is just as it was written.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?.strip_suffix('\n')?;
        let (_, body) = (text.split_once(' ')).filter(|(sum, body)| *sum == checksum(body))?;
        let mut fields = body.splitn(4, ' ');
        let (kind, write) = (fields.next()?, fields.next()?.parse().ok()?);
        let detail = fields.next().and_then(|field| field.parse().ok());
        Some(match (kind, detail, fields.next()) {
            ("base", Some(records), None) => Self::Base(Base { write, records }),
            ("record", Some(records), Some(json)) => Self::Record(Base { write, records }, json),
            ("write", Some(time), Some(json)) => Self::Write(Moment { write, time }, json),
            ("acknowledged", None, None) => Self::Acknowledged(write),
            _ => return None,
        })
    }
}

fn checksum(body: &str) -> String {
    format!("{:0CHECKSUM_BYTES$x}", Digest::of(body.as_bytes()).short())
}
