//! Finds the instructions that led to a position.
//!
//! Single steps are too slow to start far away. So a search finds an instruction that probably ran
//! shortly before, and a copy steps on from there. If the goal is still not in sight, the last
//! execution of something that those steps have seen is nearer, by a whole loop or call.

use super::frame::Frame;
use super::position::NthHit;
use super::{Point, Position, Query, Rerunner, Trap, Window, check_registers};
use crate::log::Trigger;
use crate::repeated::decode;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction};
use rootward_timeline::{Error, Probe, Registers};
use rootward_tracee::Tracee;
use rootward_x86::raw::is_repeated;
use rootward_x86::{LONGEST_INSTRUCTION, SYSCALL_LENGTH};
use std::io;

/// So many steps take about as long as one search.
const STEPS_PER_ROUND: usize = 200;
/// How far before an instruction a guess lies, in bytes. That is a few lines' worth.
const GUESS_DISTANCE: u64 = 96;

impl Rerunner {
    /// A window that ends with the last instruction of an interval.
    pub(crate) fn window_to_event(&mut self, interval: usize) -> Result<Window, Error> {
        let event = &self.script.log.events[interval];
        let mut registers = event.registers;
        if matches!(event.trigger, Trigger::Syscall(_)) {
            registers.pc = registers.pc.wrapping_sub(SYSCALL_LENGTH);
        }
        let next = Point::start_of(interval + 1);
        let code = self.checkpoints.latest_process(next, &self.script);
        let guesses = guesses(code, &registers)?;
        self.approach(next.into(), Some(next), guesses, |window| {
            Ok(!window.extend()?)
        })
    }

    /// A window that ends where another starts. It has one frame only if it starts at a point.
    pub(crate) fn window_before(&mut self, later: &Window) -> Result<Window, Error> {
        let registers = later.frames[0].registers;
        let hit = later.start.hit.unwrap_or(NthHit {
            trap: Trap::Execute(registers.pc),
            count: 1,
            registers,
        });
        let goal = Position {
            hit: Some(hit),
            ..later.start
        };
        let limit = later.start.hit.is_none().then_some(goal.base);
        let guesses = guesses(later.tracee(), &registers)?;
        // The first search ruled out any other execution of this instruction on the way.
        let window = self.approach(goal, limit, guesses, |window| {
            let is_there = window.start.hit.is_none() && window.head().pc == registers.pc;
            Ok(is_there || step(window)?.pc == registers.pc)
        })?;
        check_registers(&registers, window.head(), "after single steps")?;
        Ok(window)
    }

    /// A window that holds the instruction which hit a watchpoint, and the index of its frame.
    pub(crate) fn window_to_access(&mut self, goal: Position) -> Result<(Window, usize), Error> {
        let registers = goal.hit.ok_or_else(overshot)?.registers;
        let guesses = guesses(
            self.checkpoints.latest_process(goal.base, &self.script),
            &registers,
        )?;
        let mut index = 0;
        let window = self.approach(goal, None, guesses, |window| {
            index = window.last();
            let before = *window.head();
            let has_stepped = window.extend()?;
            let is_midway = before.pc == registers.pc
                && is_repeated(&decode(window.tracee(), before.pc)?)
                && is_later_turn(&before, &registers);
            match has_stepped {
                _ if is_midway => Ok(true),
                true => Ok(window.head().pc == registers.pc),
                false => Err(overshot()),
            }
        })?;
        Ok((window, index))
    }

    /// Calls `advance` on ever nearer windows until it says that one has reached the goal.
    /// A checkpoint may serve as the start only if it is before `limit`.
    fn approach(
        &mut self,
        mut goal: Position,
        limit: Option<Point>,
        mut landmarks: Vec<u64>,
        mut advance: impl FnMut(&mut Window) -> Result<bool, Error>,
    ) -> Result<Window, Error> {
        let mut floor = self.checkpoint_before(&goal, limit);
        loop {
            landmarks.sort_unstable();
            landmarks.dedup();
            let probes = landmarks.into_iter().map(Probe::Execute);
            let traps: Vec<Trap> = probes.flat_map(Trap::covering).collect();
            let start = match self.last_hit(floor, &mut goal, &Query::of_traps(&traps))? {
                Some(found) => found.position,
                None => self.checkpoint_before(&goal, limit).max(floor).into(),
            };
            let mut window = self.window_from(start)?;
            for _ in 0..STEPS_PER_ROUND {
                if advance(&mut window)? {
                    return Ok(window);
                }
            }
            (floor, landmarks) = (start.base, landmarks_in(&window)?);
        }
    }

    /// The latest checkpoint in the goal's interval, or else that interval's start.
    fn checkpoint_before(&self, goal: &Position, limit: Option<Point>) -> Point {
        let interval = goal.base.interval() - usize::from(goal.hit.is_none());
        let mut points = self.checkpoints.back_from(goal.base, &self.script);
        let latest = points.find(|&point| limit.is_none_or(|limit| point < limit));
        latest.unwrap_or_default().max(Point::start_of(interval))
    }

    /// The position of a window's last frame, unless that is the fault which ends the run.
    pub(crate) fn position_of_head(
        &mut self,
        window: &mut Window,
    ) -> Result<Option<Position>, Error> {
        let registers = *window.head();
        let passed = &window.frames[usize::from(window.start.hit.is_some())..];
        let is_same = |frame: &&Frame| frame.registers.pc == registers.pc;
        let Some(repeats) = passed.iter().filter(is_same).count().checked_sub(1) else {
            return Ok(Some(window.start));
        };
        let query = Query::of_traps(&Trap::covering(Probe::Execute(registers.pc)));
        let ceiling = Point::start_of(window.interval() + 1);
        let first = self.first_hit(&mut window.start, ceiling.into(), &query)?;
        Ok(first.map(|found| Position {
            hit: found.position.hit.map(|hit| NthHit {
                count: hit.count + repeats as u64,
                registers,
                ..hit
            }),
            ..found.position
        }))
    }

    /// The first hit of any trap. Only the first few traps are looked for as far as the ceiling, so
    /// the likeliest should lead.
    pub(crate) fn first_of(
        &mut self,
        from: &mut Position,
        ceiling: Point,
        traps: &[Trap],
    ) -> Result<Option<Position>, Error> {
        let (likely, others) = traps.split_at(traps.len().min(self.script.slots));
        let mut others = others.to_vec();
        let mut query = Query::of_traps(likely);
        loop {
            let first = self
                .first_hit(from, ceiling.into(), &query)?
                .map(|it| it.position);
            let mut bound = first.unwrap_or(ceiling.into());
            if others.is_empty() {
                return Ok(first);
            }
            match self.last_hit(from.base, &mut bound, &Query::of_traps(&others))? {
                Some(rival) if self.order(from, &rival.position)?.is_lt() => {
                    query = Query::of_traps(&[others.remove(rival.probe)]);
                }
                _ => return Ok(first.and(Some(bound))),
            }
        }
    }
}

fn step(window: &mut Window) -> Result<&Registers, Error> {
    match window.extend()? {
        true => Ok(window.head()),
        false => Err(overshot()),
    }
}

fn overshot() -> Error {
    Error::Diverged("single steps went another way".into())
}

/// Whether a repeated instruction that starts with `start` passes through `turn`.
fn is_later_turn(start: &Registers, turn: &Registers) -> bool {
    const COUNT: usize = 1;
    const POINTERS: [usize; 2] = [6, 7];
    let turns = start.general[COUNT].saturating_sub(turn.general[COUNT]);
    let has_walked = |at: usize| {
        let distance = start.general[at].abs_diff(turn.general[at]);
        [1, 2, 4, 8]
            .map(|size| turns.wrapping_mul(size))
            .contains(&distance)
    };
    turns > 0 && POINTERS.into_iter().any(has_walked)
}

/// The goal's own instruction, and others that probably ran a little before it. A wrong guess only
/// costs time, so the process need not be one of the same moment.
fn guesses(tracee: Tracee, goal: &Registers) -> io::Result<Vec<u64>> {
    let mut guesses = vec![goal.pc];
    guesses.extend(start_of_stretch(tracee, goal.pc)?);
    // On entering a function, this is where it was called from.
    guesses.extend(start_of_stretch(tracee, tracee.word(goal.sp())?)?);
    Ok(guesses)
}

/// An instruction from which the code falls through to `end`.
fn start_of_stretch(tracee: Tracee, end: u64) -> io::Result<Option<u64>> {
    // Decoding from an arbitrary byte falls into step within a few instructions.
    let start = end.saturating_sub(GUESS_DISTANCE + 2 * LONGEST_INSTRUCTION as u64);
    let code = tracee.bytes(start, end - start)?;
    let code: Vec<Instruction> = Decoder::with_ip(64, &code, start, DecoderOptions::NONE)
        .into_iter()
        .collect();
    let falls_through = |it: &&Instruction| {
        use FlowControl::{Call, ConditionalBranch, IndirectCall, Next};
        let flows = matches!(
            it.flow_control(),
            Next | ConditionalBranch | Call | IndirectCall
        );
        flows && end - it.ip() <= GUESS_DISTANCE
    };
    let first = code.iter().rev().take_while(falls_through).last();
    Ok(first.map(Instruction::ip))
}

/// Instructions whose last execution is no earlier than the window's end: the one there, and those
/// to which the outermost calls that are under way will return.
fn landmarks_in(window: &Window) -> io::Result<Vec<u64>> {
    let mut calls: Vec<(u64, u64)> = Vec::new();
    for pair in window.frames.windows(2) {
        let (before, after) = (&pair[0].registers, &pair[1].registers);
        calls.retain(|&(slot, _)| slot >= after.sp());
        if after.sp() == before.sp().wrapping_sub(8) {
            let instruction = decode(window.tracee(), before.pc)?;
            if instruction.is_call_near() || instruction.is_call_near_indirect() {
                calls.push((after.sp(), instruction.next_ip()));
            }
        }
    }
    let returns = calls.into_iter().map(|(_, address)| address).take(2);
    Ok(returns.chain([window.head().pc]).collect())
}
