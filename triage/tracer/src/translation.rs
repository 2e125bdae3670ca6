//! The translated copy of a program's code, which grows as the program reaches more of it.

use crate::arena::{CODE, slot};
use crate::code::Code;
use crate::emit::{Emitter, NOP, TARGET, Unlinked};
use crate::library::{Role, Routine};
use rootward_tracee::{Stop, Tracee};
use rootward_x86::{Flow, Instruction, Reg, RegSet, Target, WORD, decode};
use rustc_hash::FxHashMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

/// Each stop to translate costs as much as translating this many instructions ahead.
const LOOK_AHEAD: usize = 400;
const LONGEST_BLOCK: usize = 48;

/// How code is translated.
#[derive(Clone, Debug, Default, Hash)]
pub struct Options {
    /// Whether system calls and the like halt the run instead of being made.
    pub is_replay: bool,
    /// The routines at whose entry the run halts.
    pub halts_at: Vec<Role>,
}

/// A place at which a run can be made to halt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    /// Before the instruction at this address.
    Before(u64),
    /// After it, before its result is logged. It must not be a jump or a call.
    After(u64),
}

/// An instruction, and which values the log has of it: what it loaded, then each general register
/// that it changed, then what it stored.
#[derive(Clone, Copy, Debug)]
pub struct Logged {
    /// The instruction.
    pub instruction: Instruction,
    /// Whether the first value is what it loaded.
    pub has_load: bool,
    /// The registers whose values follow.
    pub registers: RegSet,
    /// Whether the last value is what it stored.
    pub has_store: bool,
    /// How many values that makes.
    pub width: u8,
}

/// Instructions that always run together.
#[derive(Clone, Debug)]
pub struct Block {
    /// The address of the first.
    pub address: u64,
    /// Their indices in [`Translation::instructions`].
    pub instructions: Range<u32>,
    /// The entry of the function that holds them, or 0.
    pub function: u64,
    /// The routine that starts here.
    pub routine: Option<Routine>,
    /// The routine that its last instruction goes to through a slot.
    pub imported: Option<Routine>,
    /// How many values a record of it has.
    pub(crate) width: usize,
    /// Where it starts in the arena, and where it starts again once a full log has been emptied.
    start: u64,
    pub(crate) retry: u64,
}

/// All that has been translated for one layout of a program in memory.
pub struct Translation {
    /// By the number that their records start with.
    pub blocks: Vec<Block>,
    /// Block by block.
    pub instructions: Arc<Vec<Logged>>,
    options: Options,
    pub(crate) emitter: Emitter,
    /// Where each instruction's code starts in the arena, and where its own work ends. A live run has
    /// a `nop` at both, which a hook turns into a trap.
    starts: Vec<u64>,
    ends: Vec<u64>,
    translated: FxHashMap<u64, u64>,
    /// The writes to the arena's table, in order.
    pub(crate) entries: Vec<(u16, u64)>,
    first_entries: FxHashMap<u16, u64>,
    routines: FxHashMap<u64, Option<Routine>>,
}

impl Logged {
    fn of(instruction: Instruction) -> Self {
        let is_plain = instruction.flow == Flow::Next;
        let operand = instruction.bracketed().filter(|operand| {
            let is_general = operand.registers().all(Reg::is_general);
            let is_masked = instruction.raw.has_op_mask();
            is_plain && is_general && !is_masked && operand.size.is_power_of_two()
        });
        let is_logged = |access| operand.is_some_and(|it| it.size <= WORD && access == Some(it));
        let stays_put = |it: &_| {
            !rootward_x86::MemoryOperand::registers(it).any(|reg| instruction.changes.contains(reg))
        };
        let has_load = is_logged(instruction.load);
        let has_store = is_logged(instruction.store.filter(stays_put));
        let registers = if is_plain {
            instruction.changes
        } else {
            RegSet::default()
        };
        Self {
            instruction,
            has_load,
            registers,
            has_store,
            width: registers.general().count() as u8 + u8::from(has_load) + u8::from(has_store),
        }
    }

    /// Where a register's value is among this instruction's.
    pub fn position_of(&self, reg: Reg) -> Option<usize> {
        let position = self.registers.general().position(|it| it == reg)?;
        Some(position + usize::from(self.has_load))
    }
}

impl Default for Translation {
    fn default() -> Self {
        Self::new(Options::default())
    }
}

impl Translation {
    /// The trap at which a look-up ends if its address has no entry.
    pub(crate) const MISS: u64 = CODE.start;
    /// Looks up the address that has just missed.
    pub(crate) const LOOK_UP: u64 = CODE.start + 1;

    /// An empty one.
    pub fn new(options: Options) -> Self {
        let mut emitter = Emitter::default();
        emitter.trap();
        emitter.look_up();
        Self {
            blocks: Vec::new(),
            instructions: Arc::default(),
            options,
            emitter,
            starts: Vec::new(),
            translated: FxHashMap::default(),
            entries: Vec::new(),
            first_entries: FxHashMap::default(),
            ends: Vec::new(),
            routines: FxHashMap::default(),
        }
    }

    /// A block's instructions.
    #[inline]
    pub fn instructions_of(&self, block: &Block) -> &[Logged] {
        &self.instructions[block.instructions.start as usize..block.instructions.end as usize]
    }

    /// The block that an address in the arena belongs to, and how many of its instructions lie
    /// wholly before that address. None between blocks.
    pub(crate) fn locate(&self, pc: u64) -> Option<(&Block, usize)> {
        let after = self.blocks.partition_point(|block| block.start <= pc);
        let block = self.blocks.get(after.checked_sub(1)?)?;
        let starts =
            &self.starts[block.instructions.start as usize..block.instructions.end as usize];
        let begun = starts.partition_point(|&start| start <= pc);
        CODE.contains(&pc)
            .then_some((block, begun.saturating_sub(1)))
    }

    /// Where a thread that has just made a system call at `pc` in the arena would be in the program.
    pub fn after_call_at(&self, pc: u64) -> Option<u64> {
        let (block, _) = self.locate(pc)?;
        Some(self.instructions_of(block).last()?.instruction.end())
    }

    /// Translates the code at an address and some of what it leads to, and gives it an entry.
    /// None if there is no code there.
    pub(crate) fn enter(
        &mut self,
        address: u64,
        around: &mut dyn Surroundings,
    ) -> io::Result<Option<u64>> {
        let mut unit = Unit {
            pending: vec![address],
            ..Unit::default()
        };
        let most = self.instructions.len() + LOOK_AHEAD;
        while let Some(next) = unit
            .pending
            .pop()
            .filter(|_| self.instructions.len() < most)
        {
            if !self.translated.contains_key(&next) {
                self.translate_block(next, around, &mut unit);
            }
        }
        for (jump, target) in unit.jumps {
            let known = self.translated.get(&target).copied();
            self.emitter
                .link(jump, known.unwrap_or(self.emitter.here()));
            if known.is_none() {
                self.emitter.begin_look_up();
                self.emitter.set(TARGET, target);
                self.emitter.look_up();
            }
        }
        for target in unit.return_sites.into_iter().chain([address]) {
            if let Some(&translated) = self.translated.get(&target) {
                let (hash, entry) = (target as u16, self.emitter.here());
                let other = self.first_entries.insert(hash, entry);
                self.emitter
                    .entry(target, translated, other.unwrap_or(Self::MISS));
                self.entries.push((hash, entry));
            }
        }
        match self.emitter.here() < CODE.end {
            true => Ok(self.translated.get(&address).copied()),
            false => Err(io::Error::other("it has too much code to translate")),
        }
    }

    fn routine(&mut self, target: Target, around: &dyn Surroundings) -> Option<Routine> {
        let (Target::Direct(key) | Target::Slot(key)) = target else {
            return None;
        };
        *(self.routines.entry(key)).or_insert_with(|| around.code().routine(target))
    }

    /// The instructions of the block at an address, the registers that they use, and where it ends.
    fn gather(
        &mut self,
        address: u64,
        bytes: &[u8],
        around: &dyn Surroundings,
    ) -> (Vec<Instruction>, RegSet, u64) {
        let (mut gathered, mut used, mut end) = (Vec::new(), RegSet::default(), address);
        for instruction in decode(bytes, address).take(LONGEST_BLOCK) {
            let with_it = used.union(instruction.reads).union(instruction.changes);
            let is_cut = instruction.raw.is_invalid() && end != address;
            if is_cut || free_registers(with_it).count() < 2 {
                break;
            }
            end = instruction.end();
            let is_coverage = matches!(instruction.flow, Flow::Call(target)
                if self.routine(target, around).is_some_and(|it| it.role == Role::Coverage));
            if is_coverage || (instruction.is_padding() && instruction.flow == Flow::Next) {
                continue;
            }
            used = with_it;
            gathered.push(instruction);
            if instruction.flow != Flow::Next {
                break;
            }
        }
        (gathered, used, end)
    }

    fn translate_block(&mut self, address: u64, around: &mut dyn Surroundings, unit: &mut Unit) {
        let bytes = around.machine_code(address, LONGEST_BLOCK * 8);
        if bytes.is_empty() {
            return;
        }
        let routine = self.routine(Target::Direct(address), around);
        let halts = routine.is_some_and(|it| self.options.halts_at.contains(&it.role));
        let (gathered, used, end) = self.gather(address, if halts { &[] } else { &bytes }, around);
        let logged: Vec<_> = gathered.into_iter().map(Logged::of).collect();
        let width: usize = logged.iter().map(|it| usize::from(it.width)).sum();
        let last = logged.last().map(|it| it.instruction);
        let imported = match last.map(|it| it.flow) {
            Some(Flow::Call(to @ Target::Slot(_)) | Flow::Jump(to @ Target::Slot(_))) => {
                self.routine(to, around)
            }
            _ => None,
        };

        // The first store is to the record's last word, so a full log faults before anything is done.
        let writer = free_registers(used).next_back().unwrap_or(Reg::RESULT);
        let (start, length) = (self.emitter.here(), 8 * (width as i32 + 1));
        self.emitter.save(writer, slot::WRITER);
        let retry = self.emitter.here();
        self.emitter.restore(writer, slot::LOG_END);
        self.emitter.add(writer, length);
        self.emitter.store(writer, writer, -8);
        self.emitter
            .store_number(self.blocks.len() as u32, writer, -length);
        self.emitter.save(writer, slot::LOG_END);

        let first = self.instructions.len() as u32;
        let original = |it: &Instruction| {
            &bytes[(it.address() - address) as usize..(it.end() - address) as usize]
        };
        let mut cell = -length + 8;
        for one in &logged {
            self.starts.push(self.emitter.here());
            self.ends.push(self.emitter.here());
            self.room_for_hook();
            if one.instruction.flow == Flow::Next {
                self.translate_plain(one, original(&one.instruction), (writer, cell));
                cell += 8 * i32::from(one.width);
            }
            Arc::make_mut(&mut self.instructions).push(*one);
        }
        self.emitter.restore(writer, slot::WRITER);
        match last.filter(|it| it.flow != Flow::Next) {
            Some(last) => self.translate_transfer(&last, original(&last), unit),
            None if halts => self.emitter.trap(),
            None => unit.go_to(end, self.emitter.jump()),
        }
        self.translated.insert(address, start);
        self.blocks.push(Block {
            address,
            instructions: first..self.instructions.len() as u32,
            function: around.code().function(address).map_or(0, |it| it.entry),
            routine,
            imported,
            width,
            start,
            retry,
        });
    }

    fn room_for_hook(&mut self) {
        if !self.options.is_replay {
            self.emitter.raw(&[NOP]);
        }
    }

    /// Where a hook's traps go, among the instructions from this index on.
    pub(crate) fn hook_sites(&self, hook: Hook, first: usize) -> impl Iterator<Item = u64> {
        let (address, sites) = match hook {
            Hook::Before(address) => (address, &self.starts),
            Hook::After(address) => (address, &self.ends),
        };
        let all = self.instructions.iter().zip(sites).skip(first);
        all.filter(move |it| it.0.instruction.address() == address)
            .map(|it| *it.1)
    }

    fn translate_plain(
        &mut self,
        logged: &Logged,
        original: &[u8],
        (writer, mut cell): (Reg, i32),
    ) {
        let instruction = &logged.instruction;
        let taken = instruction.reads.union(instruction.changes).with(writer);
        // The lowest, since an instruction that names `ah` cannot name `r8`.
        let spare = free_registers(taken).next().unwrap_or(Reg::RESULT);
        let is_relative = instruction.raw.is_ip_rel_memory_operand();
        let borrows = logged.has_load || logged.has_store || is_relative;
        let size = instruction.bracketed().map_or(0, |it| it.size);
        let mut log = |emitter: &mut Emitter, reg| {
            emitter.store(reg, writer, cell);
            cell += 8;
        };
        if borrows {
            self.emitter.save(spare, slot::BORROWED);
        }
        if logged.has_load {
            self.emitter.fetch(instruction, spare, size);
            log(&mut self.emitter, spare);
        }
        match is_relative {
            true => self.emitter.encode_through(instruction.raw, spare),
            false => self.emitter.raw(original),
        }
        self.ends.pop();
        self.ends.push(self.emitter.here());
        self.room_for_hook();
        for reg in logged.registers.general() {
            log(&mut self.emitter, reg);
        }
        if logged.has_store {
            self.emitter.fetch(instruction, spare, size);
            log(&mut self.emitter, spare);
        }
        if borrows {
            self.emitter.restore(spare, slot::BORROWED);
        }
    }

    fn translate_transfer(&mut self, instruction: &Instruction, original: &[u8], unit: &mut Unit) {
        let (emitter, next) = (&mut self.emitter, instruction.end());
        if instruction.is_call() {
            unit.return_sites.push(next);
            unit.pending.push(next);
        }
        match instruction.flow {
            Flow::Branch(target) => {
                unit.go_to(target, emitter.branch(instruction, original));
                unit.go_to(next, emitter.jump());
            }
            Flow::Jump(Target::Direct(target)) => unit.go_to(target, emitter.jump()),
            Flow::Call(Target::Direct(target)) => {
                emitter.begin_push();
                emitter.push(next);
                emitter.end_push();
                unit.jumps.push((emitter.jump(), target));
            }
            Flow::Jump(_) | Flow::Call(_) => {
                emitter.begin_look_up();
                emitter.fetch_target(instruction);
                if instruction.is_call() {
                    emitter.push(next);
                }
                emitter.look_up();
            }
            Flow::Return => {
                emitter.begin_look_up();
                emitter.pop();
                emitter.add(Reg::STACK, instruction.stack_change() as i32 - 8);
                emitter.look_up();
            }
            Flow::Outside if !self.options.is_replay => {
                emitter.raw(original);
                unit.go_to(next, emitter.jump());
            }
            Flow::Outside | Flow::Trap | Flow::Next => emitter.trap(),
        }
    }
}

/// The blocks that are translated at one stop.
#[derive(Default)]
struct Unit {
    pending: Vec<u64>,
    jumps: Vec<(Unlinked, u64)>,
    return_sites: Vec<u64>,
}

impl Unit {
    fn go_to(&mut self, target: u64, jump: Unlinked) {
        self.pending.push(target);
        self.jumps.push((jump, target));
    }
}

fn free_registers(used: RegSet) -> impl DoubleEndedIterator<Item = Reg> {
    Reg::general().filter(move |&reg| reg != Reg::STACK && !used.contains(reg))
}

/// What a run needs from whoever drives it.
pub trait Surroundings {
    /// The program's functions.
    fn code(&self) -> &dyn Code;

    /// Up to `length` bytes of code. Empty where nothing can be run.
    fn machine_code(&mut self, address: u64, length: usize) -> Vec<u8>;

    /// Waits for the process's next stop.
    fn wait(&mut self, tracee: Tracee) -> io::Result<Stop>;

    /// May make an address usable at which the instruction at `pc` faulted, and says whether it did.
    fn supply(&mut self, _pc: u64, _address: u64) -> io::Result<bool> {
        Ok(false)
    }
}
