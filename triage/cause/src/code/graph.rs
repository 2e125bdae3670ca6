use super::{Code, LoadedWord};
use crate::library::Role;
use crate::x86::{Flow, Instruction, Reg, Target, WORD};
use rootward_symbols::Function;
use std::collections::BTreeSet;

const LONGEST_JUMP_TABLE: u64 = 4096;

/// The control flow of one function, with a node for each instruction.
///
/// It may hold edges that are never taken. They cost a probe each and change no answer.
pub struct Graph {
    pub entry: u64,
    pub(super) nodes: Vec<Node>,
}

pub(super) struct Node {
    pub instruction: Instruction,
    pub successors: Vec<usize>,
    pub predecessors: Vec<usize>,
    /// Where an exception goes from this call. The pad lists it as a predecessor.
    pub landing_pad: Option<usize>,
    pub ending: Option<Ending>,
}

/// How a path through a function ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// A return or a tail call.
    Exit,
    /// A trap, or a call that never returns.
    Death,
    /// A sanitizer's report or the rest of an unwinding, which the source does not spell out.
    Incidental,
}

impl Graph {
    pub(super) fn build(code: &mut Code<'_>, function: &Function, word: LoadedWord<'_>) -> Self {
        let node = |instruction| Node {
            instruction,
            successors: Vec::new(),
            predecessors: Vec::new(),
            landing_pad: None,
            ending: None,
        };
        let mut nodes: Vec<_> = code.instructions(function).map(node).collect();
        nodes.sort_by_key(|node| node.instruction.address());
        let mut graph = Self {
            entry: function.entry,
            nodes,
        };
        let mut dispatches = Vec::new();
        for at in 0..graph.nodes.len() {
            let instruction = graph.nodes[at].instruction;
            let mut ending = None;
            let mut targets = Vec::new();
            match instruction.flow() {
                Flow::Next => targets.push(instruction.end()),
                Flow::Branch(target) => targets.extend([instruction.end(), target]),
                Flow::Jump(Target::Direct(target)) => targets.push(target),
                Flow::Jump(Target::Computed(_)) => dispatches.push(at),
                Flow::Jump(Target::Slot(_)) | Flow::Return => ending = Some(Ending::Exit),
                Flow::Trap => ending = Some(Ending::Death),
                Flow::Call(target) => match code.fixed_callee(target, word) {
                    Some(callee) if !code.returns(&callee) => {
                        ending = Some(match callee.model.map(|model| model.role) {
                            Some(Role::Report | Role::Resume) => Ending::Incidental,
                            _ => Ending::Death,
                        });
                    }
                    _ => targets.push(instruction.end()),
                },
            }
            for target in targets {
                match graph.index(target) {
                    Some(next) => graph.connect(at, next),
                    None if instruction.is_call() => ending = Some(Ending::Death),
                    None if instruction.is_padding() => {}
                    None => ending = Some(Ending::Exit),
                }
            }
            graph.nodes[at].ending = ending;
        }
        graph.connect_landing_pads(code);
        graph.connect_dispatches(&dispatches, code, word);
        graph.disconnect_padding();
        graph
    }

    fn connect(&mut self, from: usize, to: usize) {
        self.nodes[from].successors.push(to);
        self.nodes[to].predecessors.push(from);
    }

    fn connect_landing_pads(&mut self, code: &Code<'_>) {
        for (calls, pad) in code.space.landing_pads(self.entry) {
            let Some(pad) = self.index(pad) else { continue };
            let first = self
                .nodes
                .partition_point(|node| node.instruction.address() < calls.start);
            let end = self
                .nodes
                .partition_point(|node| node.instruction.address() < calls.end);
            for at in first..end {
                if self.nodes[at].instruction.is_call() {
                    self.nodes[at].landing_pad = Some(pad);
                    self.nodes[pad].predecessors.push(at);
                }
            }
        }
    }

    /// Lets every computed jump reach every label that the function or one of its tables names.
    fn connect_dispatches(&mut self, dispatches: &[usize], code: &Code<'_>, word: LoadedWord<'_>) {
        if dispatches.is_empty() {
            return;
        }
        let instructions = self.nodes.iter().map(|node| &node.instruction);
        let mentioned: BTreeSet<u64> = instructions.flat_map(Instruction::addresses).collect();
        let mut labels = BTreeSet::new();
        for &table in mentioned
            .iter()
            .filter(|&&address| !code.space.bytes(address).is_empty())
        {
            labels.extend(self.index(table));
            let offsets = code.space.bytes(table).as_chunks::<4>().0.iter();
            let relative =
                offsets.map(|&entry| table.wrapping_add_signed(i32::from_le_bytes(entry).into()));
            labels.extend(
                relative
                    .take(LONGEST_JUMP_TABLE as usize)
                    .map_while(|target| self.index(target)),
            );
            let slots = (0..LONGEST_JUMP_TABLE).map(|entry| table.wrapping_add(entry * WORD));
            labels.extend(slots.map_while(|slot| self.index(word(slot)?)));
        }
        labels.retain(|&label| self.nodes[label].instruction.address() != self.entry);
        for &at in dispatches {
            let just_before = &self.nodes[at.saturating_sub(3)..at];
            let frame_is_gone = just_before.iter().any(|node| {
                node.instruction.changes.contains(Reg::STACK) && !node.instruction.is_call()
            });
            if labels.is_empty() || frame_is_gone {
                self.nodes[at].ending = Some(Ending::Exit);
            }
            for &label in &labels {
                self.connect(at, label);
            }
        }
    }

    /// Padding that nothing reaches would give the label after it a second predecessor.
    fn disconnect_padding(&mut self) {
        for at in 0..self.nodes.len() {
            let node = &mut self.nodes[at];
            let unreached =
                node.predecessors.is_empty() && node.instruction.address() != self.entry;
            if unreached && node.instruction.is_padding() {
                for next in std::mem::take(&mut node.successors) {
                    self.nodes[next].predecessors.retain(|&from| from != at);
                }
            }
        }
    }

    pub(super) fn index(&self, pc: u64) -> Option<usize> {
        self.nodes
            .binary_search_by_key(&pc, |node| node.instruction.address())
            .ok()
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.nodes.iter().map(|node| &node.instruction)
    }

    pub fn ending_at(&self, end: u64) -> Option<Instruction> {
        let after = self
            .nodes
            .partition_point(|node| node.instruction.address() < end);
        let instruction = self.nodes.get(after.checked_sub(1)?)?.instruction;
        (instruction.end() == end).then_some(instruction)
    }

    /// The instruction that must have run just before the one at `pc`.
    pub fn only_predecessor(&self, pc: u64) -> Option<Instruction> {
        match self.nodes[self.index(pc)?].predecessors[..] {
            [only] if pc != self.entry => Some(self.nodes[only].instruction),
            _ => None,
        }
    }

    /// Its returns and tail calls.
    pub fn exits(&self) -> Vec<u64> {
        let exits = self
            .nodes
            .iter()
            .filter(|node| node.ending == Some(Ending::Exit));
        exits.map(|node| node.instruction.address()).collect()
    }

    pub fn tail_calls(&self) -> Vec<u64> {
        let jumps = |pc: &u64| {
            self.index(*pc)
                .is_some_and(|at| self.nodes[at].instruction.flow() != Flow::Return)
        };
        self.exits().into_iter().filter(jumps).collect()
    }

    /// Whether no run goes on from the instruction at `pc`.
    pub fn dies_at(&self, pc: u64) -> bool {
        let ending = self.index(pc).and_then(|at| self.nodes[at].ending);
        matches!(ending, Some(Ending::Death | Ending::Incidental))
    }
}
