//! On a hybrid CPU, events are counted on the performance cores.
//!
//! Each kind of core has counters of its own, and an event counts nothing while its task is on the other kind.

use crate::sensors::Encoding;
use rootward_runner::Processor;
use std::{fs, io};

/// The number by which perf events name the efficiency cores' counters.
const EFFICIENCY_COUNTERS: &str = "/sys/devices/cpu_atom/type";

/// Says why an event would count nothing on the cores that runs are held to.
pub(crate) fn check(encoding: Encoding) -> Result<(), &'static str> {
    let kind = fs::read_to_string(EFFICIENCY_COUNTERS).unwrap_or_default();
    check_on(&Processor::allowed(), kind.trim().parse().ok(), encoding)
}

fn check_on(
    allowed: &[Processor],
    efficiency_kind: Option<u32>,
    encoding: Encoding,
) -> Result<(), &'static str> {
    if efficiency_kind == Some(encoding.kind) {
        Err("only this CPU's efficiency cores have the event")
    } else if efficiency_kind.is_some() && allowed.iter().all(|it| it.is_efficiency_core) {
        Err("Rootward is held to efficiency cores; let it use a performance core")
    } else {
        Ok(())
    }
}

/// Keeps the calling thread, and the runs that it starts, off the efficiency cores.
pub(crate) fn keep_to_counting_cores() -> io::Result<()> {
    let all = Processor::allowed().into_iter();
    let (efficient, others): (Vec<_>, Vec<_>) = all.partition(|it| it.is_efficiency_core);
    match efficient.is_empty() || others.is_empty() {
        true => Ok(()),
        false => Processor::keep_to(&others),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_that_would_count_nothing_is_refused() {
        let [fast, slow] = [false, true].map(|is_efficiency_core| Processor {
            number: 0,
            is_efficiency_core,
        });
        let of_kind = |kind| Encoding {
            kind,
            config: 0,
            extra: [0; 2],
        };
        assert!(check_on(&[fast, slow], Some(10), of_kind(4)).is_ok());
        assert!(check_on(&[fast, slow], Some(10), of_kind(10)).is_err());
        assert!(check_on(&[slow], Some(10), of_kind(4)).is_err());
        assert!(check_on(&[fast], None, of_kind(10)).is_ok());
    }
}
