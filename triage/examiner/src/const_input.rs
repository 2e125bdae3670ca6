//! Finds the write behind libFuzzer's "fuzz target overwrites its const input".
//!
//! libFuzzer notices only when the harness has returned, so its report names no line of the user's.

use crate::Traced;
use crate::crash::Crash;
use crate::fallback::{at_step, step};
use crate::stack::{self, Snapshot, UserFrames};
use rootward_diagnose::Explanation;
use rootward_finding::{Cause, Confidence, Evidence, Fact, Kind, Method, Support};
use rootward_symbols::AddressSpace;
use rootward_timeline::{Moment, Probe, Timeline};
use rootward_x86::Reg;
use std::time::Instant;

/// None if the crash is of another sort, or the write cannot be found.
pub(crate) fn trace(crash: &mut Crash<'_>, input: &[u8], deadline: Instant) -> Option<Traced> {
    let report = crash.observation.report.as_ref();
    report.filter(|it| it.is_about_const_input())?;
    let symbols = crash.symboliser.symbols;
    let recording = crash.observation.recording.as_deref_mut()?;
    recording.set_deadline(deadline);
    let space = stack::address_space(symbols, recording);
    let (moment, offset) = find_write(recording, &space, input)?;

    let stack = Snapshot::take(symbols, recording, moment).stack;
    let site = UserFrames::of(&stack, &crash.user_code).site();
    let steps = vec![step(site, Fact::OverwritesInput, Evidence::Watchpoint)];
    let explanation = Explanation {
        kind: Kind::Other,
        access: None,
        cause: Cause {
            confidence: Confidence::High,
            support: vec![Support::Fault],
            ..at_step(&steps, 0, Method::ReverseExecution, None)
        },
        other_causes: Vec::new(),
        guard: None,
        steps,
        times: vec![None],
        input_offsets: Vec::from_iter(std::iter::once(offset..offset + 1)),
        deciding_offsets: Vec::new(),
    };
    Some(Traced {
        explanation,
        moments: vec![Some(moment)],
        crash: Some(moment),
        partly_replayed: false,
    })
}

/// The moment just before the first changed byte was last written, and that byte's offset.
fn find_write(
    timeline: &mut dyn Timeline,
    space: &AddressSpace,
    input: &[u8],
) -> Option<(Moment, u64)> {
    let end = timeline.end().0;
    let entries = space.lookup(rootward_runner::HARNESS).into_iter();
    let call = timeline.last_hit(end, &Vec::from_iter(entries.map(Probe::Execute)))?;
    let data = Reg::ARGUMENTS[0].value(&timeline.registers(call))?;
    let mut copy = vec![0; input.len()];
    let length = timeline.read(end, data, &mut copy).ok()?;
    let changed = (copy.iter().take(length).zip(input)).position(|(now, was)| now != was)? as u64;
    let probe = Probe::Write {
        address: data.checked_add(changed)?,
        length: 1,
    };
    let after = timeline.last_hit(end, &[probe])?;

    // A watchpoint fires after its instruction, which may be the last of its line.
    let pc = timeline.registers(after).pc;
    let part = space.function(pc).and_then(|function| {
        let mut parts = function.ranges.into_iter();
        parts.find(|it| it.contains(&pc))
    });
    let writer = part.and_then(|part| {
        rootward_x86::decode(space.bytes(part.start), part.start).find(|it| it.end() >= pc)
    });
    let writer = writer.filter(|it| it.end() == pc && it.store.is_some());
    let before = writer.and_then(|it| timeline.last_hit(after, &[Probe::Execute(it.address())]));
    Some((before.unwrap_or(after), changed))
}
