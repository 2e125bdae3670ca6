//! The paths through one function, and where the two sides of each branch meet again.

use crate::Slice;
use rootward_symbols::Function;
use rootward_tracer::library::Role;
use rootward_x86::{Flow, Instruction, Target, decode};
use std::rc::Rc;

/// No compiler makes functions this long, so the symbol table is wrong.
const LONGEST_FUNCTION: u64 = 4 << 20;
const NONE: u32 = u32::MAX;

/// A node for each instruction, and one more after them for the function's end.
pub(crate) struct FlowGraph {
    addresses: Vec<u64>,
    successors: Vec<[u32; 2]>,
    /// The nearest instruction on every path from each to the end.
    post_dominators: Vec<u32>,
    /// Whether some path from each leads back to the caller.
    can_return: Vec<bool>,
}

/// What a call does to a path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Returns,
    Dies,
    /// It is a sanitizer's, so the source has no such path.
    Incidental,
}

impl FlowGraph {
    fn new(instructions: &[Instruction], outcome: impl Fn(Target) -> Outcome) -> Self {
        let addresses = Vec::from_iter(instructions.iter().map(Instruction::address));
        let end = addresses.len() as u32;
        let index = |pc: u64| addresses.binary_search(&pc).map_or(end, |it| it as u32);
        let mut deaths = vec![false; addresses.len()];
        let mut successors = Vec::new();
        for (instruction, dies) in instructions.iter().zip(&mut deaths) {
            let next = index(instruction.end());
            let outcome = match instruction.flow {
                Flow::Call(target) => outcome(target),
                Flow::Trap => Outcome::Dies,
                _ => Outcome::Returns,
            };
            *dies = outcome == Outcome::Dies || (instruction.is_call() && next == end);
            successors.push(match (outcome, instruction.flow) {
                (Outcome::Incidental, _) => [NONE, NONE],
                (_, Flow::Branch(target)) => [next, index(target)],
                (_, Flow::Jump(Target::Direct(target))) => [index(target), NONE],
                // A computed jump may go anywhere, so it is taken to decide all that follows.
                (Outcome::Dies, _) | (_, Flow::Jump(_) | Flow::Return) => [end, NONE],
                _ => [next, NONE],
            });
        }
        let mut predecessors = vec![Vec::new(); addresses.len() + 1];
        for (from, both) in (0..).zip(&successors) {
            for &to in both.iter().filter(|&&it| it != NONE) {
                predecessors[to as usize].push(from);
            }
        }
        let mut can_return = vec![false; predecessors.len()];
        let survives = |from: u32| !deaths[from as usize];
        for node in finishing_order(&predecessors, survives) {
            can_return[node as usize] = true;
        }
        Self {
            post_dominators: post_dominators(
                &successors,
                &finishing_order(&predecessors, |_| true),
            ),
            addresses,
            successors,
            can_return,
        }
    }

    /// Where the two sides of the branch at `pc` meet. None if only at the function's end.
    pub fn meeting_point(&self, pc: u64) -> Option<u64> {
        let index = self.addresses.binary_search(&pc).ok()?;
        self.addresses
            .get(self.post_dominators[index] as usize)
            .copied()
    }

    /// Whether the function could still return, after the instruction at `pc`.
    pub fn can_return(&self, pc: u64) -> bool {
        self.addresses
            .binary_search(&pc)
            .is_ok_and(|it| self.can_return[it])
    }

    /// Whether one side of the branch at `pc` leads nowhere but to a sanitizer's report.
    pub fn decides_report(&self, pc: u64) -> bool {
        let is_dead_end = |&it: &u32| it != NONE && self.post_dominators[it as usize] == NONE;
        (self.addresses.binary_search(&pc)).is_ok_and(|it| {
            self.post_dominators[it] != NONE && self.successors[it].iter().any(is_dead_end)
        })
    }
}

/// The nodes from which the end can be reached, in the order in which a search from there finishes them.
fn finishing_order(predecessors: &[Vec<u32>], follows: impl Fn(u32) -> bool) -> Vec<u32> {
    let end = predecessors.len() - 1;
    let (mut order, mut seen) = (Vec::new(), vec![false; predecessors.len()]);
    let mut path = vec![(end as u32, predecessors[end].iter())];
    while let Some((node, rest)) = path.last_mut() {
        match rest.find(|&&it| !seen[it as usize] && follows(it)) {
            Some(&next) => {
                seen[next as usize] = true;
                path.push((next, predecessors[next as usize].iter()));
            }
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order
}

/// By the iterative method of Cooper, Harvey and Kennedy, on the reversed graph.
fn post_dominators(successors: &[[u32; 2]], order: &[u32]) -> Vec<u32> {
    let end = successors.len();
    let (mut rank, mut nearest) = (vec![0; end + 1], vec![NONE; end + 1]);
    (0..)
        .zip(order)
        .for_each(|(place, &node)| rank[node as usize] = place);
    nearest[end] = end as u32;
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &node in order.iter().rev().skip(1) {
            let is_known = |&it: &u32| it != NONE && nearest[it as usize] != NONE;
            let meet = |mut one: u32, mut other: u32| {
                while one != other {
                    let lower: &mut u32 = if rank[one as usize] < rank[other as usize] {
                        &mut one
                    } else {
                        &mut other
                    };
                    *lower = nearest[*lower as usize];
                }
                one
            };
            let found = successors[node as usize]
                .into_iter()
                .filter(is_known)
                .reduce(meet);
            let found = found.unwrap_or(NONE);
            has_changed |= std::mem::replace(&mut nearest[node as usize], found) != found;
        }
    }
    nearest
}

impl Slice<'_> {
    fn instructions_of(&self, function: &Function) -> Vec<Instruction> {
        let mut all = Vec::new();
        for range in &function.ranges {
            let bytes = self.program.bytes(range.start);
            let length = range.end.saturating_sub(range.start).min(LONGEST_FUNCTION);
            all.extend(decode(
                bytes.get(..length as usize).unwrap_or(bytes),
                range.start,
            ));
        }
        all.sort_by_key(Instruction::address);
        all
    }

    fn outcome(&self, target: Target) -> Outcome {
        match (self.program.routine(target).map(|it| it.role), target) {
            (Some(Role::MemoryReport | Role::Resume), _) => Outcome::Incidental,
            (Some(Role::Die | Role::Raise), _) => Outcome::Dies,
            (None, Target::Direct(entry)) if !self.has_way_back(entry) => Outcome::Dies,
            (None, Target::Slot(slot))
                if self
                    .filled_slot(slot)
                    .is_some_and(|it| !self.has_way_back(it)) =>
            {
                Outcome::Dies
            }
            _ => Outcome::Returns,
        }
    }

    /// Where a call through a slot leads.
    fn filled_slot(&self, slot: u64) -> Option<u64> {
        let timeline = &mut self.past.borrow_mut().source.timeline;
        let (mut word, end) = ([0; 8], timeline.end().0);
        timeline.read(end, slot, &mut word).ok()?;
        Some(u64::from_le_bytes(word))
    }

    fn has_way_back(&self, entry: u64) -> bool {
        if let Some(&known) = self.known.borrow().returns.get(&entry) {
            return known;
        }
        let returns = self.program.function(entry).is_none_or(|function| {
            let is_inside = |target: u64| function.ranges.iter().any(|it| it.contains(&target));
            let leaves = |instruction: Instruction| match instruction.flow {
                Flow::Branch(target) | Flow::Jump(Target::Direct(target)) => !is_inside(target),
                Flow::Return | Flow::Jump(_) => true,
                _ => false,
            };
            function.ranges.iter().any(|range| {
                let code = decode(self.program.bytes(range.start), range.start);
                code.take_while(|it| it.address() < range.end).any(leaves)
            })
        });
        self.known.borrow_mut().returns.insert(entry, returns);
        returns
    }

    /// Whether the function at an instruction calls the allocator to free something, itself or through a wrapper.
    pub fn may_release(&self, pc: u64) -> bool {
        const WRAPPERS: usize = 2;
        self.calls_release(pc, WRAPPERS)
    }

    fn calls_release(&self, pc: u64, depth: usize) -> bool {
        const LONGEST_WRAPPER: usize = 64;
        let code = self
            .program
            .function(pc)
            .map_or(Vec::new(), |it| self.instructions_of(&it));
        let is_short = |entry| {
            self.program.function(entry).is_some_and(|it| {
                it.entry == entry && self.instructions_of(&it).len() <= LONGEST_WRAPPER
            })
        };
        code.iter().any(|instruction| match instruction.flow {
            Flow::Call(target) | Flow::Jump(target) => match (self.program.routine(target), target)
            {
                (Some(routine), _) => routine.role == Role::Release,
                (None, Target::Direct(entry)) => {
                    depth > 0 && is_short(entry) && self.calls_release(entry, depth - 1)
                }
                _ => false,
            },
            _ => false,
        })
    }

    /// The graph of the function that holds an instruction.
    pub(crate) fn flow_graph(&self, pc: u64) -> Option<Rc<FlowGraph>> {
        let function = self.program.function(pc)?;
        if let Some(known) = self.known.borrow().graphs.get(&function.entry) {
            return Some(known.clone());
        }
        let outcomes = std::cell::RefCell::new(rustc_hash::FxHashMap::default());
        let outcome = |target| match target {
            Target::Direct(key) | Target::Slot(key) => *outcomes
                .borrow_mut()
                .entry(key)
                .or_insert_with(|| self.outcome(target)),
            Target::Computed(_) => Outcome::Returns,
        };
        let graph = Rc::new(FlowGraph::new(&self.instructions_of(&function), outcome));
        self.known
            .borrow_mut()
            .graphs
            .insert(function.entry, graph.clone());
        Some(graph)
    }
}
