//! Questions about the paths that lead to an instruction.

use super::Graph;
use super::graph::Ending;
use crate::x86::{Flow, Instruction, Slice};
use std::collections::HashSet;

/// The instructions that may have been the last to set a register.
#[derive(Debug, Default)]
pub struct Definitions {
    pub instructions: Vec<u64>,
    /// Whether it may still hold what the caller put there.
    pub from_caller: bool,
    /// The calls that it is trusted to have survived.
    pub calls_crossed: Vec<u64>,
}

impl Graph {
    /// The definitions that reach `pc`, looking through those in `ignored`.
    pub fn definitions(&self, pc: u64, wanted: Slice, ignored: &HashSet<u64>) -> Definitions {
        let mut found = Definitions::default();
        let mut seen = HashSet::new();
        let mut pending: Vec<usize> = self.index(pc).into_iter().collect();
        while let Some(at) = pending.pop() {
            found.from_caller |= self.nodes[at].instruction.address() == self.entry;
            for &before in self.nodes[at]
                .predecessors
                .iter()
                .filter(|&&before| seen.insert(before))
            {
                let instruction = &self.nodes[before].instruction;
                if sets(instruction, wanted) && !ignored.contains(&instruction.address()) {
                    found.instructions.push(instruction.address());
                    continue;
                }
                if instruction.is_call() {
                    found.calls_crossed.push(instruction.address());
                }
                pending.push(before);
            }
        }
        found
    }

    /// The branches that commit a run to reaching `pc`. There are none if entering the function does.
    pub fn deciding_branches(&self, pc: u64) -> Vec<u64> {
        let Some(site) = self.index(pc) else {
            return Vec::new();
        };
        let is_way_out =
            |at: &usize| matches!(self.nodes[*at].ending, Some(Ending::Exit | Ending::Death));
        let mut pending: Vec<_> = (0..self.nodes.len()).filter(is_way_out).collect();
        let mut can_escape = vec![false; self.nodes.len()];
        while let Some(at) = pending.pop() {
            if at != site && !std::mem::replace(&mut can_escape[at], true) {
                let normal = |before: &&usize| self.nodes[**before].landing_pad != Some(at);
                pending.extend(self.nodes[at].predecessors.iter().filter(normal));
            }
        }
        let mut branches = Vec::new();
        let mut seen = HashSet::from([site]);
        pending.push(site);
        while let Some(at) = pending.pop() {
            for &before in self.nodes[at]
                .predecessors
                .iter()
                .filter(|&&before| seen.insert(before))
            {
                let instruction = &self.nodes[before].instruction;
                match instruction.flow() {
                    Flow::Branch(_) if can_escape[before] => branches.push(instruction.address()),
                    _ => pending.push(before),
                }
            }
        }
        branches
    }
}

fn sets(instruction: &Instruction, wanted: Slice) -> bool {
    match instruction.is_call() {
        // Any other register that is read after a call is one that the callee leaves alone.
        true => wanted.reg.carries_results(),
        false => instruction.defines(wanted),
    }
}
