//! Sets aside a thread that waits in a loop for something that cannot happen while it runs.
//!
//! Two turns of the loop are stepped through. If both take one path over the same addresses, and no
//! branch depends on anything that changes, the thread can never leave the loop by itself. A re-run
//! need not count the turns then: it leaves at the first, and is given the outcome of the rest.

use super::Process;
use super::threads::CALLS_PER_TURN;
use crate::log::{Change, Spin, Trigger};
use crate::record::Surroundings;
use crate::repeated::decode;
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};
use rootward_timeline::Registers;
use rootward_tracee::{Resume, Stop, Tracee, program_registers};
use rootward_x86::raw::{address_of, writes};
use std::collections::HashSet;
use std::io;
use std::time::Instant;

const LONGEST_TURN: usize = 200;

/// One instruction as it ran.
struct Step {
    instruction: Instruction,
    registers: Registers,
    /// The general registers that it uses, by their index.
    uses: Vec<(usize, OpAccess)>,
    accesses: Vec<Access>,
}

struct Access {
    address: u64,
    kind: OpAccess,
    before: Vec<u8>,
}

/// What cut a turn short.
enum Interruption {
    /// The thread is not in a short, plain loop.
    NoLoop,
    /// It stopped for a signal.
    Signal,
}

impl Process {
    /// The current thread was interrupted, perhaps because it has used up a slice of time.
    pub(super) fn on_slice_end(&mut self, around: &mut Surroundings<'_>) -> io::Result<()> {
        let tracee = self.tracee();
        let is_awaited = self.others_are_ready() || !self.thread().deferred.is_empty();
        if !is_awaited {
            self.leave_waypoint(Some(self.time_in_interval()), around)?;
        }
        if !is_awaited || self.thread().is_restarting {
            return tracee.resume(self.pace());
        }
        let (slices, since) = self.thread().awaited.get_or_insert((0, Instant::now()));
        *slices += 1;
        if since.elapsed() > around.longest_wait {
            return self.set_aside(Trigger::Unrepeatable("a busy thread had to be interrupted"));
        }
        if !slices.is_power_of_two() {
            return tracee.resume(self.pace());
        }
        let turns = match step_through_turn(tracee)? {
            Ok(first) => step_through_turn(tracee)?.map(|second| (first, second)),
            Err(interruption) => Err(interruption),
        };
        let (first, second) = match turns {
            Ok(turns) => turns,
            Err(Interruption::NoLoop) => return tracee.resume(self.pace()),
            Err(Interruption::Signal) => return self.on_signal(around),
        };
        let Some(spin) = as_wait(&first, &second) else {
            return tracee.resume(self.pace());
        };
        self.set_aside(Trigger::Spin(spin))?;
        let accesses = second.iter().flat_map(|step| &step.accesses);
        for access in accesses.filter(|access| writes(access.kind)) {
            let (address, length) = (access.address, access.before.len() as u64);
            self.log_change(Change::Bytes {
                address,
                bytes: tracee.bytes(address, length)?,
            });
        }
        Ok(())
    }

    fn set_aside(&mut self, trigger: Trigger) -> io::Result<()> {
        let tracee = self.tracee();
        self.open_event(trigger, &tracee.registers()?);
        self.calls_in_turn = CALLS_PER_TURN;
        self.park(tracee, Stop::Signal(libc::SIGSTOP));
        Ok(())
    }
}

/// Steps until the thread is at the same instruction, in the same frame, again.
fn step_through_turn(tracee: Tracee) -> io::Result<Result<Vec<Step>, Interruption>> {
    let mut steps: Vec<Step> = Vec::new();
    while steps.len() < LONGEST_TURN {
        let registers = program_registers(&tracee.registers()?);
        let place = |registers: &Registers| (registers.pc, registers.sp());
        if steps
            .first()
            .is_some_and(|first| place(&first.registers) == place(&registers))
        {
            return Ok(Ok(steps));
        }
        let Some(step) = describe(tracee, registers)? else {
            break;
        };
        steps.push(step);
        match tracee.run(Resume::Step)? {
            Stop::Signal(libc::SIGTRAP) => {}
            Stop::Signal(_) => return Ok(Err(Interruption::Signal)),
            _ => return Err(io::Error::other("it was killed")),
        }
    }
    Ok(Err(Interruption::NoLoop))
}

/// The next instruction, if it works on nothing but general registers, flags and memory.
fn describe(tracee: Tracee, registers: Registers) -> io::Result<Option<Step>> {
    let instruction = decode(tracee, registers.pc)?;
    if matches!(instruction.mnemonic(), Mnemonic::Syscall | Mnemonic::Pushfq)
        || matches!(
            instruction.flow_control(),
            FlowControl::Interrupt | FlowControl::Exception
        )
        || instruction.is_string_instruction()
    {
        return Ok(None);
    }
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(&instruction);
    let mut step = Step {
        instruction,
        registers,
        uses: Vec::new(),
        accesses: Vec::new(),
    };
    for used in info
        .used_registers()
        .iter()
        .filter(|it| !it.register().is_segment_register())
    {
        if !used.register().is_gpr() {
            return Ok(None);
        }
        step.uses
            .push((used.register().full_register().number(), used.access()));
    }
    for used in info.used_memory() {
        let address = address_of(used, &registers).unwrap_or(0);
        let before = tracee.bytes(address, used.memory_size().size() as u64)?;
        step.accesses.push(Access {
            address,
            kind: used.access(),
            before,
        });
    }
    Ok(Some(step))
}

/// Describes the loop, if nothing that changes in it can end it.
fn as_wait(first: &[Step], second: &[Step]) -> Option<Spin> {
    let footprint = |turn: &[Step]| -> Vec<(u64, Vec<u64>)> {
        let addresses = |step: &Step| step.accesses.iter().map(|it| it.address).collect();
        turn.iter()
            .map(|step| (step.registers.pc, addresses(step)))
            .collect()
    };
    if footprint(first) != footprint(second) {
        return None;
    }
    let (earlier, later) = (first.first()?.registers, second.first()?.registers);
    let mut changing: [bool; 16] =
        std::array::from_fn(|at| earlier.general[at] != later.general[at]);
    let (mut changing_flags, mut changing_bytes) = (false, HashSet::new());
    let mut inputs = Vec::new();
    // The second round sees what the end of a turn hands to the start of the next.
    for _ in 0..2 {
        let mut written = HashSet::new();
        inputs.clear();
        for (step, previous) in second.iter().zip(first) {
            let mut changes = step
                .uses
                .iter()
                .any(|&(at, kind)| reads(kind) && changing[at])
                || (step.instruction.rflags_read() != 0 && changing_flags);
            for (access, previous) in step.accesses.iter().zip(&previous.accesses) {
                if !reads(access.kind) {
                } else if access.before != previous.before
                    || access.bytes().any(|at| changing_bytes.contains(&at))
                {
                    changes = true;
                } else if !access.bytes().any(|at| written.contains(&at)) {
                    inputs.push((access.address, access.before.clone()));
                }
            }
            if changes && step.instruction.flow_control() != FlowControl::Next {
                return None;
            }
            for &(at, _) in step.uses.iter().filter(|(_, kind)| writes(*kind)) {
                // Pushing or popping a changing value leaves the stack pointer steady.
                changing[at] = changes && at != Register::RSP.number();
            }
            if step.instruction.rflags_modified() != 0 {
                changing_flags = changes;
            }
            for at in step
                .accesses
                .iter()
                .filter(|it| writes(it.kind))
                .flat_map(Access::bytes)
            {
                written.insert(at);
                if changes {
                    changing_bytes.insert(at);
                } else {
                    changing_bytes.remove(&at);
                }
            }
        }
    }
    Some(Spin {
        steady: changing.map(|changes| !changes),
        inputs,
    })
}

impl Access {
    fn bytes(&self) -> std::ops::Range<u64> {
        self.address..self.address + self.before.len() as u64
    }
}

fn reads(kind: OpAccess) -> bool {
    !matches!(
        kind,
        OpAccess::Write | OpAccess::None | OpAccess::NoMemAccess
    )
}
