//! The machine code that a translation is made of. None of it changes the flags.

use crate::arena::{CODE, slot};
use iced_x86::{Code, Encoder, OpKind, Register};
use rootward_tracee::INT3;
use rootward_x86::{Instruction, Reg};

const STORE: u8 = 0x89;
const LOAD: u8 = 0x8b;
const LEA: u8 = 0x8d;
const GS: u8 = 0x65;
pub(crate) const NOP: u8 = 0x90;

/// Holds the address of a computed jump on its way through the table.
pub(crate) const TARGET: Reg = Reg::RESULT;
const HASH: Reg = Reg::COUNT;

/// The arena's code, as far as it has been written.
#[derive(Default)]
pub(crate) struct Emitter {
    pub bytes: Vec<u8>,
}

/// A jump whose destination is filled in later.
pub(crate) struct Unlinked(usize);

impl Emitter {
    /// The address of what comes next.
    pub fn here(&self) -> u64 {
        CODE.start + self.bytes.len() as u64
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn trap(&mut self) {
        self.raw(&[INT3]);
    }

    fn with_slot(&mut self, opcode: u8, reg: Reg, slot: i32) {
        let reg = reg.number() as u8;
        self.raw(&[GS, 0x48 | reg >> 3 << 2, opcode, (reg & 7) << 3 | 4, 0x25]);
        self.raw(&slot.to_le_bytes());
    }

    fn with_base(&mut self, opcode: u8, reg: Reg, base: Reg, displacement: i32) {
        let (reg, base) = (reg.number() as u8, base.number() as u8);
        let prefix = 0x48 | reg >> 3 << 2 | base >> 3;
        self.raw(&[prefix, opcode, 0x84 | (reg & 7) << 3, 0x20 | base & 7]);
        self.raw(&displacement.to_le_bytes());
    }

    pub fn save(&mut self, reg: Reg, slot: i32) {
        self.with_slot(STORE, reg, slot);
    }

    pub fn restore(&mut self, reg: Reg, slot: i32) {
        self.with_slot(LOAD, reg, slot);
    }

    /// `mov [base + displacement], reg`
    pub fn store(&mut self, reg: Reg, base: Reg, displacement: i32) {
        self.with_base(STORE, reg, base, displacement);
    }

    /// `mov qword [base + displacement], number`
    pub fn store_number(&mut self, number: u32, base: Reg, displacement: i32) {
        self.with_base(0xc7, Reg::RESULT, base, displacement);
        self.raw(&number.to_le_bytes());
    }

    pub fn add(&mut self, reg: Reg, amount: i32) {
        self.with_base(LEA, reg, reg, amount);
    }

    pub fn set(&mut self, reg: Reg, number: u64) {
        let reg = reg.number() as u8;
        self.raw(&[0x48 | reg >> 3, 0xb8 | reg & 7]);
        self.raw(&number.to_le_bytes());
    }

    pub fn jump(&mut self) -> Unlinked {
        self.raw(&[0xe9, 0, 0, 0, 0]);
        Unlinked(self.bytes.len())
    }

    pub fn link(&mut self, jump: Unlinked, destination: u64) {
        let distance = destination.wrapping_sub(CODE.start + jump.0 as u64) as u32;
        self.bytes[jump.0 - 4..jump.0].copy_from_slice(&distance.to_le_bytes());
    }

    pub fn jump_to(&mut self, destination: u64) {
        let jump = self.jump();
        self.link(jump, destination);
    }

    /// A branch with the same condition. What is emitted next runs if it is not taken.
    pub fn branch(&mut self, instruction: &Instruction, original: &[u8]) -> Unlinked {
        match (instruction.raw.is_jcc_short_or_near(), original) {
            (true, [.., 0x0f, opcode, _, _, _, _]) if instruction.raw.is_jcc_near() => {
                self.raw(&[0x0f, *opcode, 0, 0, 0, 0]);
            }
            (true, [.., opcode, _]) => self.raw(&[0x0f, opcode + 0x10, 0, 0, 0, 0]),
            // `jrcxz` and `loop` reach only 127 bytes, so they go by way of a jump.
            _ => {
                self.raw(&original[..original.len() - 1]);
                self.raw(&[2, 0xeb, 5]);
                return self.jump();
            }
        }
        Unlinked(self.bytes.len())
    }

    /// Frees the registers that [`Self::look_up`] uses.
    pub fn begin_look_up(&mut self) {
        self.save(TARGET, slot::TARGET);
        self.save(HASH, slot::HASH);
    }

    /// Goes to the translation of the address in [`TARGET`].
    pub fn look_up(&mut self) {
        // movzx ecx, ax; jmp gs:[table + rcx * 8]
        self.raw(&[0x0f, 0xb7, 0xc8, GS, 0xff, 0x24, 0xcd]);
        self.raw(&slot::TABLE.to_le_bytes());
    }

    /// Where a look-up lands: it goes on to `translated` if it is for `address`, and else to `other`.
    pub fn entry(&mut self, address: u64, translated: u64, other: u64) {
        self.set(HASH, address.wrapping_neg());
        // lea rcx, [rcx + rax]; jrcxz past the jump
        self.raw(&[0x48, 0x8d, 0x0c, 0x01, 0xe3, 5]);
        self.jump_to(other);
        self.restore(TARGET, slot::TARGET);
        self.restore(HASH, slot::HASH);
        self.jump_to(translated);
    }

    /// Pushes a return address, between [`Self::begin_look_up`] and the look-up or [`Self::end_push`].
    pub fn push(&mut self, address: u64) {
        self.set(HASH, address);
        self.raw(&[0x51]);
    }

    pub fn begin_push(&mut self) {
        self.save(HASH, slot::HASH);
    }

    pub fn end_push(&mut self) {
        self.restore(HASH, slot::HASH);
    }

    /// Pops a return address into [`TARGET`].
    pub fn pop(&mut self) {
        self.raw(&[0x58]);
    }

    /// Loads the instruction's first operand, a register or memory, into [`TARGET`].
    pub fn fetch_target(&mut self, instruction: &Instruction) {
        let raw = &instruction.raw;
        if raw.op0_kind() == OpKind::Memory {
            return self.fetch(instruction, TARGET, 8);
        }
        let source = raw.op0_register().number() as u8;
        self.raw(&[0x48 | source >> 3, LOAD, 0xc0 | source & 7]);
    }

    /// Loads `size` bytes from the instruction's operand in brackets.
    pub fn fetch(&mut self, instruction: &Instruction, into: Reg, size: u8) {
        let (code, register) = match size {
            1 => (Code::Movzx_r64_rm8, Register::RAX),
            2 => (Code::Movzx_r64_rm16, Register::RAX),
            4 => (Code::Mov_r32_rm32, Register::EAX),
            _ => (Code::Mov_r64_rm64, Register::RAX),
        };
        let (raw, mut load) = (&instruction.raw, iced_x86::Instruction::default());
        load.set_code(code);
        load.set_op0_register(register + into.number() as u32);
        load.set_op1_kind(OpKind::Memory);
        if raw.segment_prefix() == Register::FS {
            load.set_segment_prefix(Register::FS);
        }
        load.set_memory_base(raw.memory_base());
        load.set_memory_index(raw.memory_index());
        load.set_memory_index_scale(raw.memory_index_scale());
        load.set_memory_displacement64(raw.memory_displacement64());
        let is_narrow = raw.memory_base().is_gpr32() || raw.memory_index().is_gpr32();
        load.set_memory_displ_size(if is_narrow { 4 } else { 8 });
        self.encode_through(load, into);
    }

    /// Encodes an instruction. An address relative to it goes through `spare`, which is lost.
    pub fn encode_through(&mut self, mut raw: iced_x86::Instruction, spare: Reg) {
        if raw.is_ip_rel_memory_operand() {
            self.set(spare, raw.ip_rel_memory_address());
            raw.set_memory_base(Register::RAX + spare.number() as u32);
            raw.set_memory_displacement64(0);
            raw.set_memory_displ_size(0);
        }
        let mut encoder = Encoder::new(64);
        encoder.set_buffer(std::mem::take(&mut self.bytes));
        let encoded = encoder.encode(&raw, 0);
        self.bytes = encoder.take_buffer();
        if encoded.is_err() {
            // ud2, which ends the run as a fault that the recording does not have.
            self.raw(&[0x0f, 0x0b]);
        }
    }
}
