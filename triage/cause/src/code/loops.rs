use super::Graph;
use super::graph::Ending;
use crate::x86::Flow;
use std::collections::{BTreeMap, HashSet};

/// How far from a loop a sanitizer's report may lie and still be seen as part of its check.
const LONGEST_CHECK: usize = 12;

pub struct Loop {
    body: HashSet<u64>,
    /// The branches that leave it, those most likely to be its condition first.
    pub exits: Vec<u64>,
}

impl Loop {
    pub fn contains(&self, pc: u64) -> bool {
        self.body.contains(&pc)
    }
}

impl Graph {
    /// The smallest loop that holds `pc`.
    pub fn innermost_loop(&self, pc: u64) -> Option<Loop> {
        let mut inner = self.index(pc)?;
        // A sanitizer's report never comes back, but it belongs to the loop that it checks.
        for _ in 0..LONGEST_CHECK {
            match self.nodes[inner].predecessors.first() {
                Some(&before) if self.only_reports(inner) => inner = before,
                _ => break,
            }
        }
        let loops = self.back_edges().into_iter().map(|(head, latches)| {
            let body = self.body(head, &latches);
            (head, latches, body)
        });
        let holding = loops.filter(|(.., body)| body.contains(&inner));
        let (head, latches, body) = holding.min_by_key(|(.., body)| body.len())?;

        let leaves = |at: &usize| {
            let node = &self.nodes[*at];
            let mut outside = node.successors.iter().filter(|next| !body.contains(next));
            matches!(node.instruction.flow(), Flow::Branch(_))
                && outside.any(|&next| !self.only_reports(next))
        };
        let mut exits: Vec<usize> = body.iter().copied().filter(leaves).collect();
        exits.sort_by_key(|&at| (!latches.contains(&at), at.wrapping_sub(head)));
        let address = |at: usize| self.nodes[at].instruction.address();
        Some(Loop {
            exits: exits.into_iter().map(address).collect(),
            body: body.into_iter().map(address).collect(),
        })
    }

    /// The heads of loops, each with the nodes that lead back to it.
    fn back_edges(&self) -> BTreeMap<usize, Vec<usize>> {
        let mut edges = BTreeMap::<usize, Vec<usize>>::new();
        let mut seen = vec![false; self.nodes.len()];
        let mut on_path = vec![false; self.nodes.len()];
        let mut path: Vec<(usize, usize)> = self
            .index(self.entry)
            .map(|at| (at, 0))
            .into_iter()
            .collect();
        while let Some((at, taken)) = path.pop() {
            seen[at] = true;
            let next = self.nodes[at].successors.get(taken);
            on_path[at] = next.is_some();
            let Some(&next) = next else { continue };
            path.push((at, taken + 1));
            if on_path[next] {
                edges.entry(next).or_default().push(at);
            } else if !seen[next] {
                path.push((next, 0));
            }
        }
        edges
    }

    fn body(&self, head: usize, latches: &[usize]) -> HashSet<usize> {
        let mut body = HashSet::from([head]);
        let mut pending = latches.to_vec();
        while let Some(at) = pending.pop() {
            if body.insert(at) {
                pending.extend(&self.nodes[at].predecessors);
            }
        }
        body
    }

    fn only_reports(&self, mut at: usize) -> bool {
        for _ in 0..LONGEST_CHECK {
            match self.nodes[at].successors[..] {
                [next] => at = next,
                _ => break,
            }
        }
        self.nodes[at].ending == Some(Ending::Incidental)
    }
}
