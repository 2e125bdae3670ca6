use super::{MemoryOperand, Operand, Reg, RegSet, Slice};
use iced_x86::{
    ConditionCode, Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic,
    OpAccess, OpKind, Register, RflagsBits,
};

/// Where control goes after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// To this address or to the next instruction.
    Branch(u64),
    Jump(Target),
    Call(Target),
    Return,
    Trap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Direct(u64),
    /// The address held at a fixed place, such as a slot of the global offset table.
    Slot(u64),
    Computed(Operand),
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub(super) raw: iced_x86::Instruction,
    /// The registers that it may change, not counting what a callee does.
    pub changes: RegSet,
    /// Whether it may write to memory.
    pub stores: bool,
}

/// Decodes bytes that lie at `address`.
pub fn decode(bytes: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    let mut factory = InstructionInfoFactory::new();
    let decoder = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE);
    decoder.into_iter().map(move |raw| {
        let info = factory.info(&raw);
        let written = info
            .used_registers()
            .iter()
            .filter(|used| writes(used.access()));
        let mut changes = written
            .filter_map(|used| Reg::of(used.register()))
            .fold(RegSet::default(), RegSet::with);
        match raw.mnemonic() {
            Mnemonic::Syscall => changes = changes.with(Reg::RESULT),
            // It clears only the upper halves, which hold nothing that is used afterwards.
            Mnemonic::Vzeroupper => changes = RegSet::default(),
            _ if raw.rflags_modified() & (RflagsBits::ZF | RflagsBits::CF) != 0 => {
                changes = changes.with(Reg::FLAGS);
            }
            _ => {}
        }
        let stores = raw.mnemonic() == Mnemonic::Syscall
            || info.used_memory().iter().any(|used| writes(used.access()));
        Instruction {
            raw,
            changes,
            stores,
        }
    })
}

fn writes(access: OpAccess) -> bool {
    use OpAccess::{CondWrite, ReadCondWrite, ReadWrite, Write};
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

impl Instruction {
    pub fn address(&self) -> u64 {
        self.raw.ip()
    }

    pub fn end(&self) -> u64 {
        self.raw.next_ip()
    }

    pub fn flow(&self) -> Flow {
        let target = || match self.operand(0) {
            Some(Operand::Memory(memory)) if memory.registers().next().is_none() => {
                Target::Slot(memory.displacement)
            }
            Some(operand) => Target::Computed(operand),
            None => Target::Direct(self.raw.near_branch_target()),
        };
        match self.raw.flow_control() {
            _ if self.raw.mnemonic() == Mnemonic::Syscall => Flow::Next,
            _ if self.raw.mnemonic() == Mnemonic::Hlt => Flow::Trap,
            FlowControl::Next | FlowControl::XbeginXabortXend => Flow::Next,
            FlowControl::ConditionalBranch => Flow::Branch(self.raw.near_branch_target()),
            FlowControl::UnconditionalBranch | FlowControl::IndirectBranch => Flow::Jump(target()),
            FlowControl::Call | FlowControl::IndirectCall => Flow::Call(target()),
            FlowControl::Return => Flow::Return,
            FlowControl::Interrupt | FlowControl::Exception => Flow::Trap,
        }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.flow(), Flow::Call(_))
    }

    /// Whether it only fills space or marks a jump's target.
    pub fn is_padding(&self) -> bool {
        matches!(
            self.raw.mnemonic(),
            Mnemonic::Nop | Mnemonic::Int3 | Mnemonic::Endbr64
        )
    }

    /// Whether it copies or fills a counted run of memory.
    pub fn is_repeated(&self) -> bool {
        self.raw.is_string_instruction() && self.raw.has_rep_prefix()
    }

    /// Whether it changes any of these bytes.
    pub fn defines(&self, wanted: Slice) -> bool {
        if !self.changes.contains(wanted.reg) {
            return false;
        }
        match self.operand(0) {
            Some(Operand::Register(own)) if own.reg == wanted.reg && own.size < 4 => {
                own.offset < wanted.offset.saturating_add(wanted.size)
                    && wanted.offset < own.offset + own.size
            }
            _ => true,
        }
    }

    /// Where a return, or an indirect jump or call, finds its target.
    pub fn jump_operand(&self) -> Option<Operand> {
        match self.flow() {
            Flow::Return => Some(Operand::Memory(MemoryOperand::through(Reg::STACK, 0, 8))),
            Flow::Jump(_) | Flow::Call(_) => self.operand(0),
            _ => None,
        }
    }

    pub fn divisor(&self) -> Option<Operand> {
        let divides = matches!(self.raw.mnemonic(), Mnemonic::Div | Mnemonic::Idiv);
        self.operand(0).filter(|_| divides)
    }

    /// The memory that it touches, each with whether it is written.
    pub fn accesses(&self) -> Vec<(MemoryOperand, bool)> {
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(&self.raw);
        let touched = info.used_memory().iter();
        touched
            .filter(|used| used.access() != OpAccess::NoMemAccess)
            .map(|used| {
                let size = match used.memory_size().size() {
                    0 => self.raw.memory_size().size(),
                    size => size,
                };
                let memory = MemoryOperand {
                    base: Reg::of(used.base()),
                    index: Reg::of(used.index()),
                    scale: used.scale() as u8,
                    displacement: used.displacement(),
                    thread_local: used.segment() == Register::FS,
                    size: size.clamp(1, 255) as u8,
                };
                (memory, writes(used.access()))
            })
            .collect()
    }

    /// The memory that it writes.
    pub fn store(&self) -> Option<MemoryOperand> {
        let mut accesses = self.stores.then(|| self.accesses())?.into_iter();
        accesses.find_map(|(memory, written)| written.then_some(memory))
    }

    /// The operand in brackets, whether it is accessed or only its address is taken.
    pub fn bracketed(&self) -> Option<MemoryOperand> {
        self.operands().find_map(|operand| match operand {
            Operand::Memory(memory) => Some(memory),
            _ => None,
        })
    }

    /// The numbers in it that may be addresses.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.operands().filter_map(|operand| match operand {
            Operand::Memory(memory) => Some(memory.displacement),
            Operand::Immediate(number) => Some(number),
            Operand::Register(_) => None,
        })
    }

    pub fn is_conditional(&self) -> bool {
        self.raw.condition_code() != ConditionCode::None
    }

    /// Whether its condition holds under these flags.
    pub fn condition_holds(&self, flags: u64) -> bool {
        let [carry, parity, zero, sign, overflow] =
            [0, 2, 6, 7, 11].map(|bit| flags >> bit & 1 == 1);
        match self.raw.condition_code() {
            ConditionCode::None => true,
            ConditionCode::o => overflow,
            ConditionCode::no => !overflow,
            ConditionCode::b => carry,
            ConditionCode::ae => !carry,
            ConditionCode::e => zero,
            ConditionCode::ne => !zero,
            ConditionCode::be => carry || zero,
            ConditionCode::a => !carry && !zero,
            ConditionCode::s => sign,
            ConditionCode::ns => !sign,
            ConditionCode::p => parity,
            ConditionCode::np => !parity,
            ConditionCode::l => sign != overflow,
            ConditionCode::ge => sign == overflow,
            ConditionCode::le => zero || sign != overflow,
            ConditionCode::g => !zero && sign == overflow,
        }
    }

    pub(super) fn operands(&self) -> impl Iterator<Item = Operand> {
        (0..self.raw.op_count()).filter_map(|number| self.operand(number))
    }

    pub(super) fn operand(&self, number: u32) -> Option<Operand> {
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
