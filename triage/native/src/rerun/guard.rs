//! Rules out calls with a certain argument, at the program's own speed.
//!
//! A breakpoint on `free` costs microseconds for every other block that is freed. A guard is a stub
//! at the function's entry that compares the argument itself.

use super::clock::Clock;
use super::cursor::Halt;
use super::sites::{Branch, Detour, JUMP_BYTES, Site};
use super::{Cursor, Point, Position, Rerunner};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};
use rootward_timeline::Error;
use rootward_tracee::Tracee;
use std::io;
use std::rc::Rc;

/// How much of a function is searched for jumps into the bytes that a guard replaces.
const SEARCHED_BYTES: u64 = 8 << 10;

impl Rerunner {
    /// Whether one of these functions may be called with this first argument, after `from` and up
    /// to the end of an interval. It may if that cannot be found out.
    pub(crate) fn may_call(
        &mut self,
        from: &Position,
        last_interval: usize,
        entries: &[u64],
        argument: u64,
    ) -> Result<bool, Error> {
        (self.script).check_time_for(from.base, Point::start_of(last_interval))?;
        let cursor = self.visit(from)?;
        match self.run_guarded(cursor, last_interval, entries, argument) {
            Err(Error::OutOfTime) => Err(Error::OutOfTime),
            outcome => Ok(outcome.unwrap_or(true)),
        }
    }

    fn run_guarded(
        &self,
        mut cursor: Cursor,
        last_interval: usize,
        entries: &[u64],
        argument: u64,
    ) -> Result<bool, Error> {
        let (mut guarded, script) = (None, &self.script);
        loop {
            // At a cut, the cursor goes on in another process.
            if guarded.replace(cursor.tracee()) != Some(cursor.tracee()) {
                let Some(guards) = design(&cursor, entries)? else {
                    return Ok(true);
                };
                cursor.install(Rc::new(guards), argument, script)?;
            }
            match cursor.resume(script)? {
                Halt::Timer => {}
                Halt::Tick | Halt::Hit => return Ok(true),
                Halt::Event if cursor.interval() >= last_interval => return Ok(false),
                Halt::Event => cursor.pass_event(script)?,
            }
        }
    }
}

fn design(cursor: &Cursor, entries: &[u64]) -> io::Result<Option<Clock>> {
    let (tracee, pc) = (cursor.tracee(), cursor.registers()?.pc);
    let mut sites = Vec::new();
    for &entry in entries {
        match opening(tracee, entry)? {
            Some(site) if !(entry..entry + site.bytes.len() as u64).contains(&pc) => {
                sites.push(site)
            }
            _ => return Ok(None),
        }
    }
    Clock::guarding(tracee, sites)
}

/// A function's first instructions, if a jump can take their place.
fn opening(tracee: Tracee, entry: u64) -> io::Result<Option<Site>> {
    let code = tracee.bytes(entry, SEARCHED_BYTES)?;
    let mut decoder = Decoder::with_ip(64, &code, entry, DecoderOptions::NONE);
    let (mut end, mut branch) = (entry, None);
    while end - entry < JUMP_BYTES as u64 {
        let instruction = decoder.decode();
        match instruction.flow_control() {
            _ if instruction.is_ip_rel_memory_operand() || branch.is_some() => return Ok(None),
            FlowControl::Next => {}
            _ if instruction.is_jcc_short_or_near() => branch = Some(instruction),
            _ => return Ok(None),
        }
        end = instruction.next_ip();
    }
    let is_entered_midway = |it: Instruction| (entry + 1..end).contains(&it.near_branch_target());
    Ok((!decoder.iter().any(is_entered_midway)).then(|| Site {
        address: entry,
        bytes: code[..(end - entry) as usize].to_vec(),
        detour: Detour::Guarded {
            branch: branch.map(|it| Branch {
                offset: (it.ip() - entry) as usize,
                // The decoder numbers conditions as the processor does, but from 1.
                condition: it.condition_code() as u8 - 1,
                target: it.near_branch_target(),
            }),
        },
        continuation: end,
    }))
}
