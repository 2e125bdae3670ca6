//! The graph's data and address edges.

use crate::window::{Mark, What, Window, Writer};
use crate::{Slice, Time};
use rootward_tracer::KernelEffect;
use rootward_tracer::library::Role;
use rootward_x86::{Destination, Effect, MemoryOperand, Operand, Operation, Reg, WORD, truncate};

/// One operand of one step, at most a word wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    /// The step that reads it.
    pub at: Time,
    /// Where that step finds it.
    pub location: Location,
    /// Its size in bytes.
    pub size: u8,
    /// Its value, unless it was in a vector register or the flags.
    pub value: Option<u64>,
}

/// Where a step finds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    /// In these bytes of a register.
    Register(rootward_x86::Slice),
    /// At this address. An instruction has an operand for it, and a library routine has not.
    Memory(u64, Option<MemoryOperand>),
    /// In its own code.
    Constant,
}

/// A use, and the step that made its value.
#[derive(Clone, Debug)]
pub struct Node {
    /// The use.
    pub used: Use,
    /// The step. For a value that no step made, it is the one that uses it.
    pub at: Time,
    /// How.
    pub origin: Origin,
}

/// How a value was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// From another, which may be narrower.
    Copy(Use),
    /// As a sum of others, each with its factor.
    Sum(Vec<(Use, i64)>),
    /// By any other work on others.
    Computed(Operation, Vec<Use>),
    /// Its bytes were written one part at a time. The lowest part comes first.
    Parts(Vec<Use>),
    /// It stands in the code.
    Constant,
    /// It is the input's, from this offset.
    Input(u64),
    /// A library routine returned it.
    Returned,
    /// A library routine filled memory with it.
    Filled,
    /// Its memory was allocated, and nothing has written it since.
    Fresh {
        /// Whether the allocator promised zeros.
        is_zeroed: bool,
    },
    /// It was there when the program was loaded.
    Initial,
    /// The kernel or the processor gave it.
    Outside,
    /// The step that made it was not seen.
    Unknown,
}

impl Use {
    /// Its address, if it is in memory.
    pub fn address(&self) -> Option<u64> {
        match self.location {
            Location::Memory(address, _) => Some(address),
            _ => None,
        }
    }

    /// Whether it is anything but a constant in the code.
    pub fn is_variable(&self) -> bool {
        self.location != Location::Constant
    }

    /// Whether it is the outcome of a comparison.
    pub fn is_flags(&self) -> bool {
        matches!(self.location, Location::Register(it) if it.reg == Reg::FLAGS)
    }

    fn part(&self, offset: u8, size: u8) -> Self {
        let location = match self.location {
            Location::Memory(address, operand) => {
                Location::Memory(address + u64::from(offset), operand)
            }
            Location::Register(it) => Location::Register(rootward_x86::Slice {
                offset: it.offset + offset,
                size,
                ..it
            }),
            Location::Constant => Location::Constant,
        };
        let value = self.value.map(|it| truncate(it >> (8 * offset), size));
        Self {
            location,
            size,
            value,
            ..*self
        }
    }
}

impl Origin {
    /// The uses that it was made from.
    pub fn sources(&self) -> Vec<Use> {
        match self {
            Self::Copy(source) => vec![*source],
            Self::Sum(terms) => terms.iter().map(|term| term.0).collect(),
            Self::Computed(_, sources) | Self::Parts(sources) => sources.clone(),
            _ => Vec::new(),
        }
    }
}

impl Window {
    fn use_of(&self, index: usize, operand: Operand) -> Use {
        let (at, step) = (self.time(index), &self.steps[index]);
        let size = operand.size().min(WORD);
        let (location, value) = match operand.narrow(0, size) {
            Operand::Immediate(number) => (Location::Constant, Some(number)),
            Operand::Register(it) => {
                let whole = self.register_before(index, it.reg);
                (Location::Register(it), whole.map(|whole| it.extract(whole)))
            }
            Operand::Memory(it) => {
                let address = self.address_of(index, &it).unwrap_or(0);
                let whole = self.logged(step).and_then(|it| it.instruction.load);
                let offset = whole.map(|whole| it.displacement.wrapping_sub(whole.displacement));
                let loaded = self.loaded(step).zip(offset.filter(|&it| it < 8));
                let value = loaded.map(|(loaded, offset)| truncate(loaded >> (8 * offset), size));
                (Location::Memory(address, Some(it)), value)
            }
        };
        Use {
            at,
            location,
            size,
            value,
        }
    }
}

impl Slice<'_> {
    pub(crate) fn operand(&self, at: Time, operand: Operand) -> Use {
        self.with_step(at, |window, _| window.use_of(at.index as usize, operand))
    }

    /// A register as a step finds it. For a call, that is an argument.
    pub fn register(&self, at: Time, reg: Reg) -> Use {
        self.operand(at, Operand::Register(reg.whole()))
    }

    /// The result that a call's last step leaves.
    pub fn result(&self, last: Time, size: u8) -> Use {
        self.operand(last, Operand::Register(Reg::RESULT.low(size)))
    }

    /// Memory as a step finds it.
    pub fn memory(&self, at: Time, address: u64, size: u8) -> Use {
        Use {
            at,
            location: Location::Memory(address, None),
            size,
            value: None,
        }
    }

    /// Where a step's jump, call or return finds its target.
    pub fn jump_target(&self, at: Time) -> Option<Use> {
        Some(self.operand(at, self.instruction(at)?.jump_operand()?))
    }

    /// What a step divides by.
    pub fn divisor(&self, at: Time) -> Option<Use> {
        Some(self.operand(at, self.instruction(at)?.divisor()?))
    }

    /// The memory that a step's instruction reads, or writes, or was about to.
    pub fn accessed(&self, at: Time, is_write: bool) -> Option<(Use, u8)> {
        let instruction = self.instruction(at)?;
        let operand = if is_write {
            instruction.store
        } else {
            instruction.load
        }?;
        Some((self.operand(at, Operand::Memory(operand)), operand.size))
    }

    /// How many turns a step's repeated instruction was given.
    pub fn repetitions(&self, at: Time) -> Option<Use> {
        self.instruction(at)?
            .is_repeated()
            .then(|| self.register(at, Reg::COUNT))
    }

    /// What an address was summed from, each part with its factor. The address edge.
    pub fn address_terms(&self, used: &Use) -> Vec<(Use, i64)> {
        let constant = |value| Use {
            location: Location::Constant,
            size: WORD,
            value: Some(value),
            ..*used
        };
        match (used.location, self.library_call(used.at)) {
            (Location::Memory(_, Some(operand)), _) => {
                let base = operand.base.map(|reg| (self.register(used.at, reg), 1));
                let index = operand
                    .index
                    .map(|reg| (self.register(used.at, reg), operand.scale.into()));
                let thread = operand
                    .thread_local
                    .then(|| self.window(used.at.window).fs_base());
                let fixed = constant(operand.displacement.wrapping_add(thread.unwrap_or(0)));
                base.into_iter().chain(index).chain([(fixed, 1)]).collect()
            }
            (Location::Memory(address, None), Some(call)) => {
                let within = |start: u64| address.wrapping_sub(start) < call.length;
                let (reg, start) = match within(call.second) && call.routine.role == Role::Copy {
                    true => (call.routine.second, call.second),
                    false => (call.routine.first, call.first),
                };
                let pointer = reg.map(|reg| (self.register(used.at, reg), 1));
                pointer
                    .into_iter()
                    .chain([(constant(address.wrapping_sub(start)), 1)])
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    /// The memory that a node's step wrote its value to, as that step addressed it.
    pub fn destination(&self, node: &Node) -> Option<Use> {
        let address = node.used.address().filter(|_| node.at != node.used.at)?;
        let operand = self.instruction(node.at).and_then(|it| it.store);
        Some(Use {
            at: node.at,
            location: Location::Memory(address, operand),
            ..node.used
        })
    }

    /// What made a use's value. The data edge.
    pub fn node(&self, used: Use) -> Node {
        let (at, origin) = match used.location {
            Location::Constant => (used.at, Origin::Constant),
            Location::Register(wanted) => self.register_origin(used, wanted),
            Location::Memory(address, _) => self.memory_origin(used, address),
        };
        Node { used, at, origin }
    }

    fn register_origin(&self, used: Use, wanted: rootward_x86::Slice) -> (Time, Origin) {
        let (mut window, mut index) = (self.window(used.at.window), used.at.index as usize);
        while let Some(change) = window.last_change(index, wanted) {
            let at = window.time(change);
            match window.steps[change].what {
                What::Call(_) if wanted.reg == Reg::RESULT => return (at, Origin::Returned),
                What::Call(_) => return (at, Origin::Unknown),
                What::Instruction(_) => {
                    let destination = Destination::Register(wanted.reg);
                    return (at, self.effect(at, used, destination, wanted.offset));
                }
                // The fuzzer's own code has nothing to tell, and the stack pointer has no story.
                What::Mark(0) if window.input.is_some() || wanted.reg == Reg::STACK => break,
                What::Mark(0) if window.number == 0 && window.frames.len() < 3 => break,
                What::Mark(0) => match self.before_window(at) {
                    Some(last) => {
                        (window, index) = (self.window(last.window), last.index as usize + 1)
                    }
                    None => break,
                },
                What::Mark(_) => index = change,
            }
        }
        (used.at, Origin::Unknown)
    }

    /// How an instruction made the bytes at `offset` of one of its results.
    fn effect(&self, at: Time, used: Use, destination: Destination, offset: u8) -> Origin {
        let Some(instruction) = self.instruction(at) else {
            return Origin::Unknown;
        };
        // A write to the low byte leaves the rest as it was.
        if let (Destination::Register(reg), Some(own)) = (destination, instruction.narrow_result())
            && own.reg == reg
            && own.size < used.size
        {
            let rest = own.offset + own.size;
            let parts = [
                (0, own.offset),
                (own.offset, own.size),
                (rest, used.size.saturating_sub(rest)),
            ];
            let parts = parts.into_iter().filter(|it| it.1 > 0 && offset == 0);
            return Origin::Parts(parts.map(|it| used.part(it.0, it.1)).collect());
        }
        let operand = |operand| self.operand(at, operand);
        let copy = |source: Use| match source.location {
            Location::Constant => Origin::Constant,
            _ => Origin::Copy(Use {
                value: source
                    .value
                    .or(used.value.map(|it| truncate(it, source.size))),
                ..source
            }),
        };
        match instruction.effect(destination, offset, used.size) {
            Effect::Copy(source) => copy(operand(source)),
            Effect::Choose(first, second) => {
                let (first, second) = (operand(first), operand(second));
                let result = used.value.map(|it| truncate(it, first.size));
                let is_first = result.is_none() || first.value == result;
                copy(if is_first { first } else { second })
            }
            Effect::Sum(terms) => {
                Origin::Sum(terms.into_iter().map(|it| (operand(it.0), it.1)).collect())
            }
            Effect::Compute(how, sources) => {
                Origin::Computed(how, sources.into_iter().map(operand).collect())
            }
            Effect::Unknown => Origin::Outside,
        }
    }

    fn memory_origin(&self, used: Use, address: u64) -> (Time, Origin) {
        let (window, index) = (self.window(used.at.window), used.at.index as usize);
        let store_of = |offset: u8| window.last_store(index, address.wrapping_add(offset.into()));
        let stores = Vec::from_iter((0..used.size).map(store_of));
        if stores.iter().any(|it| *it != stores[0]) {
            let mut offset = 0;
            let part = |same: &[_]| {
                offset += same.len() as u8;
                used.part(offset - same.len() as u8, same.len() as u8)
            };
            let latest = stores.iter().flatten().max();
            let parts = Origin::Parts(stores.chunk_by(|a, b| a == b).map(part).collect());
            return (latest.map_or(used.at, |&it| window.time(it)), parts);
        }
        let store = stores.first().copied().flatten();
        if let (Some(input), None) = (&window.input, store)
            && input.contains(&address)
        {
            return (used.at, Origin::Input(address - input.start));
        }
        let is_stale = store.is_none_or(|store| {
            let step = &window.steps[store];
            let shift = address.wrapping_sub(step.address).min(7) * 8;
            let stored = window
                .stored(step)
                .map(|it| truncate(it >> shift, used.size));
            stored
                .zip(used.value)
                .is_some_and(|(stored, loaded)| stored != loaded)
        });
        let unseen = is_stale.then(|| self.unseen_writer(&window, used, address, store));
        match (unseen.flatten(), store) {
            (Some(Writer::Step(at)), _) => (at, self.store_origin(at, used, address)),
            (Some(Writer::Kernel(Some(offset))), _) => (used.at, Origin::Input(offset)),
            (Some(Writer::Kernel(None)), _) => (used.at, Origin::Outside),
            (Some(Writer::Nobody), _) => (used.at, Origin::Initial),
            (None, Some(store)) if !is_stale || self.is_thinned(&window, store) => {
                let at = window.time(store);
                (at, self.store_origin(at, used, address))
            }
            (None, _) => (used.at, Origin::Unknown),
        }
    }

    /// Whether later runs of a store were dropped, so that it can stand for the one that counts.
    fn is_thinned(&self, window: &Window, store: usize) -> bool {
        let mut later = window.steps[store..].iter().take(1 << 12);
        later.any(|step| window.mark(step).is_some_and(|it| it.follows_gap))
    }

    /// Asks a watchpoint, if a write may have come where the window has no steps.
    fn unseen_writer(
        &self,
        window: &Window,
        used: Use,
        address: u64,
        store: Option<usize>,
    ) -> Option<Writer> {
        if store.is_none() && self.mapping(address).is_some_and(|it| !it.writable) {
            return Some(Writer::Nobody);
        }
        let index = used.at.index as usize;
        let mark_at = |index: usize| Some((index, window.mark(&window.steps[index])?));
        let hides_writes =
            |(_, mark): &(usize, &Mark)| mark.follows_gap || mark.effect == KernelEffect::Unknown;
        let (gap, mark) = (store.unwrap_or(0)..index)
            .rev()
            .filter_map(mark_at)
            .find(hides_writes)?;
        if let Some(moment) = mark.moment {
            return self.writer(address, moment, window.time(gap));
        }
        // Thinned steps have no moment. A later one will do, unless the byte is written again first.
        let next = (gap..window.steps.len())
            .filter_map(mark_at)
            .find_map(|(at, it)| Some((at, it.moment?)));
        let (later, moment) = next.unwrap_or((window.steps.len(), window.last_moment));
        let is_usable = window.last_store(later, address) == store
            && store.is_none_or(|it| !self.is_thinned(window, it));
        is_usable.then(|| self.writer(address, moment, window.time(gap)))?
    }

    fn store_origin(&self, at: Time, used: Use, address: u64) -> Origin {
        let (window, index) = (self.window(at.window), at.index as usize);
        let start = window.written(index).map_or(address, |it| it.start);
        let offset = address.wrapping_sub(start);
        let copy_of = |source: u64, operand| {
            let location = Location::Memory(source.wrapping_add(offset), operand);
            Origin::Copy(Use {
                at,
                location,
                ..used
            })
        };
        match window.steps[index].what {
            What::Mark(number) => match window.marks[number as usize].effect {
                KernelEffect::Zeroed(_) => Origin::Fresh { is_zeroed: true },
                _ => self
                    .input_offset(at, start)
                    .map_or(Origin::Outside, |it| Origin::Input(it + offset)),
            },
            What::Call(number) => {
                let call = &window.calls[number as usize];
                match call.routine.role {
                    _ if window
                        .handed_over(index)
                        .is_some_and(|it| it.contains(&address)) =>
                    {
                        Origin::Returned
                    }
                    Role::Copy => copy_of(call.second, None),
                    Role::Fill => Origin::Filled,
                    Role::Resize if call.result != call.first && offset < call.kept => {
                        copy_of(call.first, None)
                    }
                    role => Origin::Fresh {
                        is_zeroed: role == Role::Zeroed,
                    },
                }
            }
            What::Instruction(number) => {
                let instruction = &window.instructions[number as usize].instruction;
                match (instruction.is_repeated(), instruction.load) {
                    (true, Some(load)) => {
                        copy_of(window.address_of(index, &load).unwrap_or(0), Some(load))
                    }
                    (true, None) => Origin::Filled,
                    (false, _) => self.effect(at, used, Destination::Memory, offset.min(63) as u8),
                }
            }
        }
    }
}
