//! A frame of an x86-64 stack, and DWARF's numbers for its registers.

pub(crate) const RBP: u16 = 6;
pub(crate) const RSP: u16 = 7;
pub(crate) const PC: u16 = 16;

/// One physical frame of a stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Where it will go on.
    pub pc: u64,
    /// The canonical frame address: the stack pointer before the call that made this frame.
    pub cfa: Option<u64>,
    /// The registers that are known, in DWARF's order, with the program counter last.
    pub registers: [Option<u64>; 17],
    /// Whether `pc` is a return address.
    pub is_caller: bool,
}

impl Frame {
    /// An address inside the instruction that the frame is at. A return address may belong to the next line or function.
    pub fn instruction(&self) -> u64 {
        self.pc.saturating_sub(self.is_caller.into())
    }

    pub(crate) fn register(&self, number: u16) -> Option<u64> {
        *self.registers.get(usize::from(number))?
    }
}
