//! One decoded instruction.

use crate::{MemoryOperand, Operand, Reg, RegSet, Slice, WORD};
use iced_x86::{
    ConditionCode, Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic,
    OpAccess, OpKind, Register, RflagsBits, UsedMemory,
};

/// The bits of carry, parity, zero, sign and overflow.
const CONDITION_FLAGS: [u8; 5] = [0, 2, 6, 7, 11];

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// To the next instruction.
    Next,
    /// To this address or to the next instruction.
    Branch(u64),
    /// Elsewhere, for good.
    Jump(Target),
    /// Elsewhere, and back.
    Call(Target),
    /// To the caller.
    Return,
    /// To the next instruction, with an answer from outside the program: a system call, the clock
    /// or the processor's identity.
    Outside,
    /// Nowhere.
    Trap,
}

/// Where a jump or a call leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// An address in the instruction.
    Direct(u64),
    /// The address held at a fixed place, such as a slot of the global offset table.
    Slot(u64),
    /// The address that an operand holds.
    Computed(Operand),
}

/// What a conditional instruction asks about two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// Whether they are the same.
    Equality,
    /// Which is greater, without sign.
    Unsigned,
    /// Which is greater, with sign.
    Signed,
    /// Whether signed arithmetic on them overflowed.
    Overflow,
}

/// An instruction, at its address.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    /// As the decoder gave it, for those who encode it again.
    pub raw: iced_x86::Instruction,
    /// Where control goes.
    pub flow: Flow,
    /// The registers that it reads.
    pub reads: RegSet,
    /// The registers that it may change, not counting what a callee does.
    pub changes: RegSet,
    /// The memory that it reads.
    pub load: Option<MemoryOperand>,
    /// The memory that it writes.
    pub store: Option<MemoryOperand>,
}

/// Decodes bytes that lie at `address`.
pub fn decode(bytes: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    let mut factory = InstructionInfoFactory::new();
    let decoder = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE);
    decoder.into_iter().map(move |raw| {
        let info = factory.info(&raw);
        let registers = |is_wanted: fn(OpAccess) -> bool| {
            let used = info.used_registers().iter();
            used.filter(|used| is_wanted(used.access()))
                .filter_map(|used| Reg::of(used.register()))
                .fold(RegSet::default(), RegSet::with)
        };
        let memory = |is_wanted: fn(OpAccess) -> bool| {
            let mut used = info.used_memory().iter();
            let used = used.find(|used| is_wanted(used.access()))?;
            Some(memory_operand(&raw, used))
        };
        let mut instruction = Instruction {
            raw,
            flow: Flow::Next,
            reads: registers(reads),
            changes: match raw.mnemonic() {
                Mnemonic::Syscall => registers(writes).with(Reg::RESULT),
                // It clears only the upper halves, which hold nothing that is used afterwards.
                Mnemonic::Vzeroupper => RegSet::default(),
                _ if raw.rflags_modified() & (RflagsBits::ZF | RflagsBits::CF) != 0 => {
                    registers(writes).with(Reg::FLAGS)
                }
                _ => registers(writes),
            },
            load: memory(reads),
            store: memory(writes),
        };
        instruction.flow = instruction.find_flow();
        instruction
    })
}

fn reads(access: OpAccess) -> bool {
    use OpAccess::{CondRead, Read, ReadCondWrite, ReadWrite};
    matches!(access, Read | CondRead | ReadWrite | ReadCondWrite)
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

fn memory_operand(raw: &iced_x86::Instruction, used: &UsedMemory) -> MemoryOperand {
    let size = match used.memory_size().size() {
        0 => raw.memory_size().size(),
        size => size,
    };
    MemoryOperand {
        base: Reg::of(used.base()),
        index: Reg::of(used.index()),
        scale: used.scale() as u8,
        displacement: used.displacement(),
        thread_local: used.segment() == Register::FS,
        size: size.clamp(1, 255) as u8,
    }
}

impl Instruction {
    /// Where it starts.
    pub fn address(&self) -> u64 {
        self.raw.ip()
    }

    /// Where the next one starts.
    pub fn end(&self) -> u64 {
        self.raw.next_ip()
    }

    fn find_flow(&self) -> Flow {
        use Mnemonic::{Cpuid, Hlt, Rdtsc, Rdtscp, Syscall};
        let target = || match self.operand(0) {
            Some(Operand::Memory(memory)) if memory.is_fixed() => Target::Slot(memory.displacement),
            Some(operand) => Target::Computed(operand),
            None => Target::Direct(self.raw.near_branch_target()),
        };
        match (self.raw.mnemonic(), self.raw.flow_control()) {
            (Syscall | Rdtsc | Rdtscp | Cpuid, _) => Flow::Outside,
            (Hlt, _) | (_, FlowControl::Interrupt | FlowControl::Exception) => Flow::Trap,
            (_, FlowControl::Next | FlowControl::XbeginXabortXend) => Flow::Next,
            (_, FlowControl::ConditionalBranch) => Flow::Branch(self.raw.near_branch_target()),
            (_, FlowControl::UnconditionalBranch | FlowControl::IndirectBranch) => {
                Flow::Jump(target())
            }
            (_, FlowControl::Call | FlowControl::IndirectCall) => Flow::Call(target()),
            (_, FlowControl::Return) => Flow::Return,
        }
    }

    /// Whether it is a call.
    pub fn is_call(&self) -> bool {
        matches!(self.flow, Flow::Call(_))
    }

    /// Whether it asks the kernel for something.
    pub fn is_system_call(&self) -> bool {
        self.raw.mnemonic() == Mnemonic::Syscall
    }

    /// Whether it only fills space or marks a jump's target.
    pub fn is_padding(&self) -> bool {
        use Mnemonic::{Endbr64, Int3, Nop};
        matches!(self.raw.mnemonic(), Nop | Int3 | Endbr64)
    }

    /// Whether it copies or fills a counted run of memory.
    pub fn is_repeated(&self) -> bool {
        self.raw.is_string_instruction() && self.raw.has_rep_prefix()
    }

    /// Whether it is a push, a pop, a call or a return.
    pub fn moves_stack(&self) -> bool {
        self.raw.is_stack_instruction()
    }

    /// How far it moves the stack pointer, if it is one of those.
    pub fn stack_change(&self) -> i64 {
        self.raw.stack_pointer_increment().into()
    }

    /// Whether it changes any of these bytes.
    #[inline]
    pub fn defines(&self, wanted: Slice) -> bool {
        self.changes.contains(wanted.reg)
            && self.narrow_result().is_none_or(|own| {
                own.reg != wanted.reg
                    || (own.offset < wanted.offset.saturating_add(wanted.size)
                        && wanted.offset < own.offset + own.size)
            })
    }

    /// Its destination, if writing that leaves the rest of the register as it was.
    pub fn narrow_result(&self) -> Option<Slice> {
        match self.operand(0)? {
            Operand::Register(own) if own.size < 4 => Some(own),
            _ => None,
        }
    }

    /// The general register in which it leaves its main result.
    pub fn result(&self) -> Option<Slice> {
        match self.operand(0) {
            Some(Operand::Register(own)) if self.changes.contains(own.reg) => Some(own),
            Some(operand) if self.changes.contains(Reg::RESULT) => {
                Some(Reg::RESULT.low(operand.size()))
            }
            None if self.changes.contains(Reg::RESULT) => Some(Reg::RESULT.whole()),
            _ => None,
        }
        .filter(|slice| slice.reg.is_general())
    }

    /// Where a return, or an indirect jump or call, finds its target.
    pub fn jump_operand(&self) -> Option<Operand> {
        match self.flow {
            Flow::Return => Some(Operand::Memory(MemoryOperand::through(Reg::STACK, 0, WORD))),
            Flow::Jump(_) | Flow::Call(_) => self.operand(0),
            _ => None,
        }
    }

    /// What it divides by.
    pub fn divisor(&self) -> Option<Operand> {
        let divides = matches!(self.raw.mnemonic(), Mnemonic::Div | Mnemonic::Idiv);
        self.operand(0).filter(|_| divides)
    }

    /// The operand in brackets, whether it is accessed or only its address is taken.
    pub fn bracketed(&self) -> Option<MemoryOperand> {
        let number = (0..self.raw.op_count()).find(|&it| self.raw.op_kind(it) == OpKind::Memory)?;
        match self.operand(number)? {
            Operand::Memory(memory) => Some(memory),
            _ => None,
        }
    }

    /// What its condition asks, if it has one.
    pub fn relation(&self) -> Option<Relation> {
        use ConditionCode as C;
        match self.raw.condition_code() {
            C::None => None,
            C::e | C::ne | C::p | C::np => Some(Relation::Equality),
            C::b | C::ae | C::be | C::a => Some(Relation::Unsigned),
            C::l | C::ge | C::le | C::g | C::s | C::ns => Some(Relation::Signed),
            C::o | C::no => Some(Relation::Overflow),
        }
    }

    /// Flags under which its condition has the other outcome than under these.
    pub fn opposite_flags(&self, flags: u64) -> Option<u64> {
        let mut changed = CONDITION_FLAGS.iter().map(|bit| flags ^ 1 << bit);
        let cleared = CONDITION_FLAGS
            .iter()
            .fold(flags, |flags, bit| flags & !(1 << bit));
        let differs = |&it: &u64| self.condition_holds(it) != self.condition_holds(flags);
        changed.find(differs).or(Some(cleared).filter(differs))
    }

    fn condition_holds(&self, flags: u64) -> bool {
        use ConditionCode as C;
        let [carry, parity, zero, sign, overflow] =
            CONDITION_FLAGS.map(|bit| flags >> bit & 1 == 1);
        match self.raw.condition_code() {
            C::None => true,
            C::o => overflow,
            C::no => !overflow,
            C::b => carry,
            C::ae => !carry,
            C::e => zero,
            C::ne => !zero,
            C::be => carry || zero,
            C::a => !carry && !zero,
            C::s => sign,
            C::ns => !sign,
            C::p => parity,
            C::np => !parity,
            C::l => sign != overflow,
            C::ge => sign == overflow,
            C::le => zero || sign != overflow,
            C::g => !zero && sign == overflow,
        }
    }

    pub(crate) fn operands(&self) -> impl Iterator<Item = Operand> {
        (0..self.raw.op_count()).filter_map(|number| self.operand(number))
    }

    pub(crate) fn operand(&self, number: u32) -> Option<Operand> {
        let raw = &self.raw;
        if number >= raw.op_count() {
            return None;
        }
        let size = || raw.memory_size().size().clamp(1, 255) as u8;
        Some(match raw.op_kind(number) {
            OpKind::Register => Operand::Register(Slice::of(raw.op_register(number))?),
            OpKind::Memory => Operand::Memory(MemoryOperand {
                base: Reg::of(raw.memory_base()),
                index: Reg::of(raw.memory_index()),
                scale: raw.memory_index_scale() as u8,
                displacement: raw.memory_displacement64(),
                thread_local: raw.memory_segment() == Register::FS,
                size: size(),
            }),
            OpKind::MemorySegRSI => Operand::Memory(MemoryOperand::through(Reg::SOURCE, 0, size())),
            OpKind::MemoryESRDI => {
                Operand::Memory(MemoryOperand::through(Reg::DESTINATION, 0, size()))
            }
            _ => Operand::Immediate(raw.try_immediate(number).ok()?),
        })
    }
}
