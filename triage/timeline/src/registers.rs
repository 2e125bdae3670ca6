/// The general registers of one x86-64 thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Registers {
    /// In the order of [`Registers::NAMES`], which is that of their encoding in instructions.
    pub general: [u64; 16],
    /// The next instruction to run.
    pub pc: u64,
    /// The arithmetic and direction flags.
    pub flags: u64,
    /// The thread pointer.
    pub fs_base: u64,
}

impl Registers {
    /// The names of the general registers.
    pub const NAMES: [&'static str; 16] = [
        "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12",
        "r13", "r14", "r15",
    ];

    /// The flags that instructions compute, as opposed to those that tracing changes.
    pub const PROGRAM_FLAGS: u64 = 0xcd5;

    /// The flag that makes string instructions walk downwards.
    pub const DIRECTION_FLAG: u64 = 1 << 10;

    /// The stack pointer.
    pub fn sp(&self) -> u64 {
        self.general[4]
    }

    /// The general registers in DWARF's numbering, followed by the program counter.
    pub fn by_dwarf_number(&self) -> [u64; 17] {
        let mut numbered = [self.pc; 17];
        numbered[..16].copy_from_slice(&self.general);
        numbered[..8].copy_from_slice(&[0, 2, 1, 3, 6, 7, 5, 4].map(|at| self.general[at]));
        numbered
    }
}
