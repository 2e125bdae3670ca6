//! One process on its way through translated code.

use crate::arena::{Arena, CODE, LOG, SLOTS, slot};
use crate::translation::{Block, Hook, Logged, Surroundings, Translation};
use rootward_tracee::{INT3, PAGE, RawRegisters, Resume, SignalInfo, Stop, Tracee};
use rootward_x86::{Flow, Instruction};
use std::io;

/// Why a run has stopped. Each halt comes with the records since the last.
#[derive(Clone, Copy, Debug)]
pub enum Halt {
    /// The log was full.
    More,
    /// In a replay, the last instruction takes something from outside, and has not run.
    Outside(Instruction),
    /// The last block is the entry of a routine at which the run was to halt.
    Routine,
    /// It is at a hook that is armed. The instruction's registers are the program's own.
    Hook(Instruction),
    /// The last instruction has faulted or trapped.
    Fault(SignalInfo),
    /// The last instruction leads to this address, where there is no code.
    BadJump(u64),
    /// A stop that has nothing to do with the translation.
    Other(Stop),
}

/// One run of one block.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// The block's number.
    pub number: usize,
    /// The block.
    pub block: &'a Block,
    /// Its instructions. If one faulted, that is the last, and its values mean nothing.
    pub instructions: &'a [Logged],
    /// Their values, one after the other.
    pub values: &'a [u64],
}

/// A stopped process with an arena.
pub struct Run {
    /// Its thread.
    pub tracee: Tracee,
    /// Its arena.
    pub arena: Arena,
    /// How many bytes it has logged.
    pub logged: u64,
    /// Once this is set there are no records, which makes the run several times as fast.
    pub drops_log: bool,
    /// How it is let go after each stop.
    pub resume: Resume,
    bytes: Vec<u8>,
    log: Vec<u64>,
    /// How many instructions of the last record were begun, if it ended in a fault.
    cut_at: Option<usize>,
    armed: Option<Hook>,
    /// Its traps, among so many instructions.
    traps: Vec<u64>,
    armed_instructions: usize,
    /// A signal that is passed on when it resumes.
    signal: Option<SignalInfo>,
}

impl Arena {
    /// Writes what the process lacks of a translation.
    pub fn update(&mut self, tracee: Tracee, translation: &Translation) -> io::Result<()> {
        let code = &translation.emitter.bytes[self.code_bytes..];
        if !code.is_empty() {
            tracee.patch([(CODE.start + self.code_bytes as u64, code)])?;
        }
        for entries in translation.entries[self.entries..].chunks(1024) {
            let cell = |hash: u16| SLOTS + slot::TABLE as u64 + 8 * u64::from(hash);
            let words = Vec::from_iter(entries.iter().map(|it| (cell(it.0), it.1.to_le_bytes())));
            tracee.write_all(words.iter().map(|(address, word)| (*address, &word[..])))?;
        }
        self.code_bytes = translation.emitter.bytes.len();
        self.entries = translation.entries.len();
        Ok(())
    }
}

impl Run {
    /// Takes over a process. It will halt at `armed`.
    pub fn new(tracee: Tracee, arena: Arena, armed: Option<Hook>) -> Self {
        Self {
            tracee,
            arena,
            logged: 0,
            drops_log: false,
            resume: Resume::Freely,
            bytes: Vec::new(),
            log: Vec::new(),
            cut_at: None,
            armed,
            traps: Vec::new(),
            armed_instructions: 0,
            signal: None,
        }
    }

    /// Sets the program's registers, and with them where it goes on.
    pub fn go_to(&mut self, registers: &RawRegisters) -> io::Result<()> {
        let slots = [LOG.start, 0, 0, registers.rax, registers.rcx].map(u64::to_le_bytes);
        self.tracee.write(SLOTS, slots.as_flattened())?;
        self.tracee.jump(&RawRegisters {
            rax: registers.rip,
            rip: Translation::LOOK_UP,
            gs_base: SLOTS,
            ..*registers
        })
    }

    /// Has the process receive a signal that halted it. Its handler runs untranslated.
    pub fn pass_on(&mut self, signal: SignalInfo) {
        self.signal = Some(signal);
    }

    /// Runs to the next halt.
    pub fn advance(
        &mut self,
        translation: &mut Translation,
        around: &mut dyn Surroundings,
    ) -> io::Result<Halt> {
        self.log.clear();
        self.cut_at = None;
        let halt = loop {
            self.update(translation)?;
            match self.signal.take() {
                Some(signal) => self.tracee.deliver(self.resume, signal)?,
                None => self.tracee.resume(self.resume)?,
            }
            let stop = around.wait(self.tracee)?;
            if stop.is_death() {
                break Halt::Other(stop);
            }
            if let Some(halt) = self.on_stop(stop, translation, around)? {
                break halt;
            }
        };
        // In the middle of a block, the rest of its record is still to be written.
        if !matches!(halt, Halt::Hook(_) | Halt::Other(Stop::Signal(_))) {
            self.empty_log()?;
        }
        Ok(halt)
    }

    fn update(&mut self, translation: &Translation) -> io::Result<()> {
        self.arena.update(self.tracee, translation)?;
        let first = std::mem::replace(&mut self.armed_instructions, translation.instructions.len());
        for site in self
            .armed
            .into_iter()
            .flat_map(|it| translation.hook_sites(it, first))
        {
            self.tracee.patch([(site, &[INT3][..])])?;
            self.traps.push(site);
        }
        Ok(())
    }

    fn on_stop(
        &mut self,
        stop: Stop,
        translation: &mut Translation,
        around: &mut dyn Surroundings,
    ) -> io::Result<Option<Halt>> {
        use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
        let Stop::Signal(number @ (SIGTRAP | SIGSEGV | SIGBUS | SIGFPE | SIGILL)) = stop else {
            return Ok(Some(Halt::Other(stop)));
        };
        let (registers, signal) = (self.tracee.registers()?, self.tracee.signal_info()?);
        let pc = registers.rip.wrapping_sub((number == SIGTRAP).into());
        if pc == Translation::MISS {
            // The process goes on with the look-up that follows the trap.
            let entered = translation.enter(registers.rax, around)?;
            return Ok(entered.is_none().then_some(Halt::BadJump(registers.rax)));
        }
        let Some((block, done)) = translation.locate(pc).filter(|_| signal.code() > 0) else {
            return Ok(Some(Halt::Other(stop)));
        };
        let Some(Logged { instruction, .. }) = translation.instructions_of(block).get(done) else {
            return self.on_full_log(number, &signal, block, &registers, Halt::Routine);
        };
        if number == SIGTRAP {
            let is_hook = self.traps.contains(&pc);
            return Ok(Some(match instruction.flow {
                _ if is_hook => Halt::Hook(*instruction),
                Flow::Outside => Halt::Outside(*instruction),
                _ => Halt::Fault(signal),
            }));
        }
        if !is_past_log(number, &signal) {
            if number == SIGSEGV && around.supply(instruction.address(), signal.address())? {
                self.tracee.jump(&registers)?;
                return Ok(None);
            }
            self.cut_at = Some(done + 1);
        }
        self.on_full_log(number, &signal, block, &registers, Halt::Fault(signal))
    }

    /// Starts the block again if it has only run into the log's end. Otherwise gives `halt`.
    fn on_full_log(
        &self,
        number: i32,
        signal: &SignalInfo,
        block: &Block,
        registers: &RawRegisters,
        halt: Halt,
    ) -> io::Result<Option<Halt>> {
        if !is_past_log(number, signal) {
            return Ok(Some(halt));
        }
        self.tracee.jump(&RawRegisters {
            rip: block.retry,
            ..*registers
        })?;
        Ok(Some(Halt::More))
    }

    fn empty_log(&mut self) -> io::Result<()> {
        // The program can write anywhere, so nothing in the arena is taken on trust.
        let end = self.arena.owner.word(SLOTS)?.clamp(LOG.start, LOG.end);
        self.logged += end - LOG.start;
        if !self.drops_log {
            self.read_log((end - LOG.start) as usize)?;
        }
        self.arena.owner.write(SLOTS, &LOG.start.to_le_bytes())
    }

    fn read_log(&mut self, length: usize) -> io::Result<()> {
        self.bytes.resize(self.bytes.len().max(length), 0);
        let length = self
            .arena
            .owner
            .read(LOG.start, &mut self.bytes[..length])?;
        let words = self.bytes[..length].as_chunks().0.iter();
        self.log.extend(words.map(|word| u64::from_le_bytes(*word)));
        Ok(())
    }

    /// The blocks that ran up to the last halt, in order.
    pub fn records<'a>(&'a self, translation: &'a Translation) -> impl Iterator<Item = Record<'a>> {
        let mut rest = &self.log[..];
        std::iter::from_fn(move || {
            let (&number, after) = rest.split_first()?;
            let block = translation.blocks.get(number as usize)?;
            let values;
            (values, rest) = after.split_at_checked(block.width)?;
            let mut instructions = translation.instructions_of(block);
            if let (Some(begun), []) = (self.cut_at, rest) {
                instructions = instructions.get(..begun)?;
            }
            Some(Record {
                number: number as usize,
                block,
                instructions,
                values,
            })
        })
    }
}

fn is_past_log(number: i32, signal: &SignalInfo) -> bool {
    number == libc::SIGSEGV && (LOG.end..LOG.end + PAGE).contains(&signal.address())
}
