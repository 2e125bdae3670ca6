//! The questions that go to the timeline: where a window starts, how it gets past what it cannot
//! play, and who wrote what it did not see.

use crate::replay::{Builder, Goal};
use crate::window::{Activation, Ending, What, Window, Writer, span};
use crate::{Error, Past, Slice, Time};
use rootward_runner::HARNESS;
use rootward_symbols::Frame;
use rootward_timeline::{Direction, End, Moment, Probe, Registers, Resumed, Timeline};
use rootward_tracer::{Halt, KernelEffect};
use rootward_x86::{Reg, WORD};
use std::rc::Rc;
use std::time::Instant;

const DEEPEST_STACK: usize = 256;

/// All limits are counts, so that an answer does not depend on the machine's load.
const STEPS_BEFORE_LEAPING: u32 = 40_000_000;
const STEPS_BETWEEN_LEAPS: u32 = 4_000_000;
const MOST_LEAPS: u32 = 24;
const MOST_WINDOWS: usize = 12;
const MOST_SEARCHES: usize = 48;
/// How many of the user's calls around a write its own window takes in.
const CALLS_AROUND_WRITE: usize = 3;

impl Past<'_> {
    fn timeline(&mut self) -> &mut dyn Timeline {
        self.source.timeline
    }

    fn stack(&mut self, at: Moment) -> Vec<Frame> {
        let registers = self.timeline().registers(at).by_dwarf_number();
        let Some(space) = self.source.program.space() else {
            return Vec::new();
        };
        let mut read = |address, buffer: &mut [u8]| {
            let count = self.source.timeline.read(at, address, buffer);
            count.is_ok_and(|count| count == buffer.len())
        };
        space.unwind(&registers, &mut read, DEEPEST_STACK)
    }

    /// The nearest run of one of these instructions in a moment's thread, with this stack pointer if one is given.
    fn run_of(
        &mut self,
        (from, direction): (Moment, Direction),
        addresses: &[u64],
        sp: Option<u64>,
    ) -> Result<Option<Moment>, Error> {
        if addresses.is_empty() {
            return Ok(None);
        }
        let thread = self.timeline().thread(from);
        let probes = Vec::from_iter(addresses.iter().map(|&it| Probe::Execute(it)));
        let filter =
            |_, it, registers: &Registers| it == thread && sp.is_none_or(|sp| sp == registers.sp());
        let hit = self.timeline().search(from, direction, &probes, &filter)?;
        Ok(hit.map(|hit| hit.moment))
    }

    /// The start of the outermost of up to `count` of the user's calls that are running at a moment.
    fn call_around(&mut self, at: Moment, count: usize) -> Result<Option<Moment>, Error> {
        let program = self.source.program;
        let is_user = |it: &Frame| {
            program
                .places(it.instruction())
                .iter()
                .any(|it| program.is_user(it))
        };
        let frames = Vec::from_iter(self.stack(at).into_iter().filter(is_user).take(count));
        for frame in frames.iter().rev().take(CALLS_AROUND_WRITE) {
            let entry = program.function(frame.instruction()).map(|it| it.entry);
            let sp = frame.cfa.map(|cfa| cfa.wrapping_sub(WORD.into()));
            if let Some(start) = self.run_of((at, Direction::Backward), entry.as_slice(), sp)? {
                return Ok(Some(start));
            }
        }
        Ok(None)
    }

    pub(crate) fn main_window(&mut self) -> Result<Window, Error> {
        let space = self.source.program.space();
        let lookup = |name| space.map_or(Vec::new(), |space| space.lookup(name));
        let end = self.timeline().end().0;
        let first = self.timeline().start()?;
        let first = first.filter(|&it| self.timeline().thread(it) == self.timeline().thread(end));
        let from_end = (end, Direction::Backward);
        let harness = self.run_of(from_end, &lookup(HARNESS), None)?;
        let mut start = harness;
        if start.is_none() {
            // A long run is crossed sooner by a leap than by a search.
            let way = first.map_or(from_end, |first| (first, Direction::Forward));
            start = self.run_of(way, &lookup("main"), None)?.or(first);
        }
        if start.is_none() {
            start = self.call_around(end, usize::MAX)?;
        }
        let start = start.ok_or(Error::NoStart)?;
        let mut window = self.play(start, end, None, 0)?;
        if harness.is_some() {
            let registers = self.timeline().registers(start);
            let [data, size, ..] = Reg::ARGUMENTS.map(|reg| registers.general[reg.number()]);
            // A driver hands on only as much of a long input as it has room for.
            if let Some(given) = self.source.input.get(..size as usize) {
                let mut bytes = vec![0; given.len()];
                self.timeline().read(start, data, &mut bytes)?;
                window.input = (bytes == given).then(|| span(data, size));
            }
        }
        Ok(window)
    }

    fn running_calls(&mut self, at: Moment) -> Vec<Activation> {
        let (stack, program) = (self.stack(at), self.source.program);
        let outermost = Activation {
            parent: None,
            call_pc: 0,
            entry: self.timeline().registers(at).pc,
            sp: u64::MAX,
            called: None,
            ended: None,
            routine: None,
            tail_calls: 0,
        };
        let mut frames = vec![outermost];
        let mut call_pc = 0;
        for frame in stack.iter().rev() {
            if let Some(cfa) = frame.cfa {
                frames.push(Activation {
                    parent: Some(frames.len() as u32 - 1),
                    call_pc,
                    entry: program
                        .function(frame.instruction())
                        .map_or(0, |it| it.entry),
                    sp: cfa.wrapping_sub(WORD.into()),
                    ..outermost
                });
            }
            call_pc = frame.instruction();
        }
        frames
    }

    /// Plays from one moment to another, which is the end of the run unless there is a goal.
    fn play(
        &mut self,
        start: Moment,
        end: Moment,
        goal: Option<Goal>,
        number: u8,
    ) -> Result<Window, Error> {
        let program = self.source.program;
        let mut builder = Builder::new(program, self.running_calls(start), end);
        (builder.goal, builder.window.number) = (goal, number);
        let (mut now, mut leaps) = (start, 0);
        let mut allowance = goal.map_or(STEPS_BEFORE_LEAPING, |_| STEPS_BETWEEN_LEAPS);
        self.go_to(start, &mut builder)?;
        let ending = loop {
            if Instant::now() >= self.source.deadline {
                return Err(rootward_timeline::Error::OutOfTime.into());
            }
            let halt = self.stage.advance(self.source.timeline, program)?;
            for record in self.stage.records() {
                builder.add(record);
                if builder.has_arrived {
                    return Ok(builder.finish(&self.stage.translation, Ending::Stop));
                }
            }
            builder.thin(&self.stage.translation);
            let (last, how) = self.timeline().end();
            let (last, here) = (self.timeline().registers(last), builder.registers);
            let next = builder.last_instruction().map_or(here.pc, |it| it.end());
            match halt {
                Halt::Routine => break Ending::Report,
                Halt::BadJump(to) if [to, here.pc].contains(&last.pc) => break Ending::BadJump(to),
                // The processor reports a breakpoint instruction after it.
                Halt::Fault(_)
                    if [here.pc, next].contains(&last.pc) && matches!(how, End::Signal { .. }) =>
                {
                    break Ending::Fault;
                }
                Halt::Outside(_) | Halt::Fault(_) => {
                    let resumed = self.timeline().after_event(now, next)?;
                    match resumed.filter(|it| it.moment != self.timeline().end().0) {
                        Some(resumed) => now = self.pass_event(resumed, halt, &mut builder)?,
                        None if matches!(halt, Halt::Outside(_)) => break Ending::Stop,
                        None => return Err(diverged(halt, here.pc)),
                    }
                }
                Halt::More => {}
                _ => return Err(diverged(halt, here.pc)),
            }
            if builder.tick >= allowance && matches!(halt, Halt::More) {
                // The last time that this very instruction runs is past the loop that it is in.
                let last_run =
                    self.run_of((end, Direction::Backward), &[here.pc], Some(here.sp()))?;
                now = last_run
                    .filter(|_| leaps < MOST_LEAPS)
                    .ok_or(Error::TooLong)?;
                (leaps, allowance) = (leaps + 1, builder.tick + STEPS_BETWEEN_LEAPS);
                builder.window.has_leapt = true;
                self.go_to(now, &mut builder)?;
            }
        };
        match goal {
            Some(_) => Err(Error::NoStart),
            None => Ok(builder.finish(&self.stage.translation, ending)),
        }
    }

    fn go_to(&mut self, moment: Moment, builder: &mut Builder<'_>) -> Result<(), Error> {
        self.stage.go_to(self.source.timeline, moment)?;
        let registers = self.timeline().registers(moment);
        builder.resume(moment, registers, KernelEffect::None, true);
        Ok(())
    }

    fn pass_event(
        &mut self,
        resumed: Resumed,
        halt: Halt,
        builder: &mut Builder<'_>,
    ) -> Result<Moment, Error> {
        let after = self.timeline().registers(resumed.moment);
        let effect = match halt {
            Halt::Outside(it) if it.is_system_call() => {
                KernelEffect::of(&builder.registers, &after)
            }
            Halt::Outside(_) => KernelEffect::None,
            _ => KernelEffect::Unknown,
        };
        // Only the return from a signal's handler moves the stack, and that does not go straight on.
        let goes_on = matches!(halt, Halt::Outside(it) if it.end() == after.pc);
        if resumed.was_alone && goes_on && after.sp() != builder.registers.sp() {
            return Err(diverged(halt, after.pc));
        }
        self.stage.resume(self.source.timeline, resumed, &effect)?;
        builder.resume(resumed.moment, after, effect, !resumed.was_alone);
        Ok(resumed.moment)
    }
}

fn diverged(halt: Halt, pc: u64) -> Error {
    tracing::debug!("the replay came to {halt:x?}");
    rootward_timeline::Error::Diverged(format!("its replay went another way at {pc:#x}")).into()
}

impl Slice<'_> {
    /// Asks the timeline, within the limit on searches. An engine's failure is kept for [`Slice::check`].
    fn ask<T>(
        &self,
        question: impl FnOnce(&mut Past<'_>) -> Result<Option<T>, Error>,
    ) -> Option<T> {
        let past = &mut *self.past.borrow_mut();
        past.searches += 1;
        if past.failure.is_some() || past.searches > MOST_SEARCHES {
            return None;
        }
        question(past).unwrap_or_else(|error| {
            tracing::debug!("a question about the past failed: {error}");
            if matches!(error, Error::Timeline(rootward_timeline::Error::OutOfTime)) {
                past.failure = Some(error);
            }
            None
        })
    }

    /// Plays a new window up to a moment, and gives its last step.
    fn window_until(&self, moment: Moment, written: Option<u64>, before: Time) -> Option<Time> {
        let number = self.windows.borrow().len();
        let precedes = (self.order(before) >> 32) as u32;
        let mut window = self.ask(|past| {
            let calls = CALLS_AROUND_WRITE + usize::from(written.is_none());
            let start = past
                .call_around(moment, calls)?
                .filter(|_| number < MOST_WINDOWS);
            let registers = past.timeline().registers(moment);
            let goal = Some(Goal { registers, written });
            start
                .map(|start| past.play(start, moment, goal, number as u8))
                .transpose()
        })?;
        window.precedes = Some(precedes);
        let last = window.time(window.steps.len() - 1);
        self.windows.borrow_mut().push(Rc::new(window));
        Some(last)
    }

    /// The last step before a window's first, in a window that ends there.
    pub(crate) fn before_window(&self, first: Time) -> Option<Time> {
        let moment = self.window(first.window).marks.first()?.moment?;
        let known = self.known.borrow().writers.get(&(moment, 0)).copied();
        let found =
            known.unwrap_or_else(|| self.window_until(moment, None, first).map(Writer::Step));
        self.known.borrow_mut().writers.insert((moment, 0), found);
        match found? {
            Writer::Step(last) => Some(last),
            _ => None,
        }
    }

    /// Who last wrote a byte before a moment, which is that of the step `near`.
    pub(crate) fn writer(&self, address: u64, moment: Moment, near: Time) -> Option<Writer> {
        if let Some(known) = self.known.borrow().writers.get(&(moment, address)) {
            return *known;
        }
        let probes = [Probe::Write { address, length: 1 }];
        let search = |past: &mut Past<'_>| {
            let timeline = past.timeline();
            let hit = timeline.search(moment, Direction::Backward, &probes, &|_, _, _| true)?;
            Ok(Some(hit))
        };
        let found = match self.ask(search) {
            None => None,
            Some(None) => Some(Writer::Nobody),
            Some(Some(hit)) => match hit.kernel {
                Some(write) => {
                    let within = address.saturating_sub(write.range.start);
                    Some(Writer::Kernel(write.input_offset.map(|it| it + within)))
                }
                None => self
                    .window_until(hit.moment, Some(address), near)
                    .map(Writer::Step),
            },
        };
        self.known
            .borrow_mut()
            .writers
            .insert((moment, address), found);
        found
    }

    /// Where in the input the first byte came from that the system call before a mark wrote.
    pub(crate) fn input_offset(&self, mark: Time, address: u64) -> Option<u64> {
        let window = self.window(mark.window);
        let What::Mark(number) = window.steps[mark.index as usize].what else {
            return None;
        };
        let number = number as usize;
        let (after, earlier) = (window.marks[number].moment?, &window.marks[..number]);
        let before = earlier.iter().rev().find_map(|it| it.moment)?;
        if let Some(&known) = self.known.borrow().writers.get(&(after, u64::MAX)) {
            return known.and_then(|it| match it {
                Writer::Kernel(offset) => offset,
                _ => None,
            });
        }
        let offset = self.ask(|past| {
            let resumes_at = past.timeline().registers(after).pc;
            let probes = [Probe::Write { address, length: 1 }];
            let is_kernel = |_, _, registers: &Registers| registers.pc == resumes_at;
            let hit = past
                .timeline()
                .search(before, Direction::Forward, &probes, &is_kernel)?;
            Ok(hit.and_then(|hit| hit.kernel?.input_offset))
        });
        let writers = &mut self.known.borrow_mut().writers;
        writers.insert((after, u64::MAX), Some(Writer::Kernel(offset)));
        offset
    }
}
