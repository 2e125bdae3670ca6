//! The graph's control edges: which branches let a step happen, and on what they decided.

use crate::value::{Location, Origin, Use};
use crate::{Slice, Time};
use rootward_timeline::Mapping;
use rootward_x86::{Flow, Operation, Reg, Relation, Target};
use rustc_hash::FxHashSet;

/// How many of a call's own steps are looked through for the branch that controls one.
const FURTHEST_BRANCH: usize = 1 << 17;
/// How many truth values may feed one another, as unoptimised code has them do.
const DEEPEST_TRUTH: usize = 12;
/// Where AddressSanitizer keeps its shadow of memory.
const SHADOW: std::ops::Range<u64> = 0x7fff_8000..0x1000_7fff_8000;

/// A branch, or another instruction with a condition, and what it looked at.
#[derive(Clone, Debug)]
pub struct Decision {
    /// The step that acts on it.
    pub at: Time,
    /// The step that compared.
    pub compared_at: Time,
    /// The two numbers that were compared, or the one that was tested, with any mask.
    pub operands: Vec<Use>,
    /// Whether they were compared with each other, and not tested for zero or for bits.
    pub is_comparison: bool,
    /// What was asked about them.
    pub relation: Relation,
}

/// Whether a process with these mappings runs under AddressSanitizer.
pub fn has_shadow(mappings: &[Mapping]) -> bool {
    let after = mappings.partition_point(|it| it.range.end < SHADOW.end);
    mappings
        .get(after)
        .is_some_and(|it| it.range.start < SHADOW.end)
}

impl Slice<'_> {
    /// Whether a step is a branch or a jump through a table.
    pub fn is_branch(&self, at: Time) -> bool {
        self.with_step(at, |window, step| {
            let flow = window.logged(step).map(|it| it.instruction.flow);
            matches!(
                flow,
                Some(Flow::Branch(_) | Flow::Jump(Target::Computed(_)))
            )
        })
    }

    /// The nearest branch of a step's own call that came before it.
    pub fn branch_before(&self, at: Time) -> Option<Time> {
        self.own_steps_before(at).find(|it| self.is_branch(*it))
    }

    /// Whether a step is a conditional branch that was taken. None for any other step.
    pub fn was_taken(&self, at: Time) -> Option<bool> {
        let Flow::Branch(target) = self.instruction(at)?.flow else {
            return None;
        };
        let (next, end) = (self.pc(self.steps_after(at).next()?), self.next_pc(at)?);
        // Padding and calls for coverage are left out of a replay, so the next step may lie a little further on.
        Some(next.wrapping_sub(target) < next.wrapping_sub(end))
    }

    /// Whether a step is a return.
    pub fn is_return(&self, at: Time) -> bool {
        self.instruction(at)
            .is_some_and(|it| it.flow == Flow::Return)
    }

    /// Whether a step is a call.
    pub fn is_call(&self, at: Time) -> bool {
        self.instruction(at).is_some_and(|it| it.is_call())
    }

    /// Whether a step is a push or a pop, which only keeps a register for a caller.
    pub fn only_moves_stack(&self, at: Time) -> bool {
        self.instruction(at)
            .is_some_and(|it| it.moves_stack() && it.flow == Flow::Next)
    }

    /// The address of the instruction that follows a step's in memory.
    pub fn next_pc(&self, at: Time) -> Option<u64> {
        self.instruction(at).map(|it| it.end())
    }

    /// The size of the general register in which a step leaves its main result.
    pub fn result_size(&self, at: Time) -> Option<u8> {
        let result = self.instruction(at)?.result()?;
        (result.offset == 0).then_some(result.size)
    }

    /// What a step decided on. None if it has no condition, or is a sanitizer's own check.
    pub fn decision(&self, at: Time) -> Option<Decision> {
        let instruction = self.instruction(at)?;
        let mut decision = Decision {
            at,
            compared_at: at,
            operands: Vec::new(),
            is_comparison: false,
            relation: instruction.relation().unwrap_or(Relation::Equality),
        };
        if instruction.relation().is_none() {
            decision
                .operands
                .push(self.jump_target(at).filter(|_| self.is_branch(at))?);
            return Some(decision);
        }
        let mut truth = self.register(at, Reg::FLAGS);
        for _ in 0..DEEPEST_TRUTH {
            let node = self.node(truth);
            if let Origin::Computed(how @ (Operation::Compare | Operation::Test), operands) =
                &node.origin
            {
                decision.compared_at = node.at;
                decision.operands.clone_from(operands);
                decision.is_comparison = *how == Operation::Compare;
            }
            if let Some(relation) = self.instruction(node.at).and_then(|it| it.relation())
                && node.origin.sources().iter().any(Use::is_flags)
            {
                decision.relation = relation;
            }
            // A truth value is 0 or 1, and leads to the comparison that it came from.
            let mut sources = node.origin.sources().into_iter().filter(Use::is_variable);
            match (sources.next(), sources.next()) {
                (Some(only), None) if only.is_flags() || self.is_truth(only) => truth = only,
                _ => break,
            }
        }
        let is_shadow = |it: &Use| self.is_from_shadow(*it);
        (!decision.operands.is_empty() && !decision.operands.iter().any(is_shadow))
            .then_some(decision)
    }

    fn is_truth(&self, mut used: Use) -> bool {
        for _ in 0..DEEPEST_TRUTH {
            if used.is_flags() || used.value.is_some_and(|it| it > 1) {
                return used.is_flags();
            }
            let node = self.node(used);
            let sources =
                Vec::from_iter(node.origin.sources().into_iter().filter(Use::is_variable));
            match (&node.origin, &sources[..]) {
                (Origin::Parts(_), [lowest, ..]) => used = *lowest,
                (
                    Origin::Copy(_) | Origin::Computed(Operation::Mask | Operation::Recode, _),
                    [only],
                ) if self.frame_of(node.at) == self.frame_of(used.at) => used = *only,
                _ => break,
            }
        }
        false
    }

    /// Whether a value is a byte of AddressSanitizer's shadow.
    pub fn is_from_shadow(&self, mut used: Use) -> bool {
        for _ in 0..4 {
            match used.location {
                Location::Memory(address, _) if self.is_shadow(address) => return true,
                Location::Constant => return false,
                _ if used.size > 4 => return false,
                _ => match self.node(used).origin {
                    Origin::Copy(source) => used = source,
                    _ => return false,
                },
            }
        }
        false
    }

    /// Whether an address lies in AddressSanitizer's shadow, in a run that has one.
    pub fn is_shadow(&self, address: u64) -> bool {
        SHADOW.contains(&address) && self.has_shadow()
    }

    /// Whether a number is what AddressSanitizer adds to an address's eighth to find its shadow.
    pub fn is_shadow_offset(&self, number: u64) -> bool {
        (SHADOW.start..SHADOW.start + 16).contains(&number)
    }

    /// Whether a step sets the flags and nothing else.
    pub fn only_compares(&self, at: Time) -> bool {
        self.instruction(at).is_some_and(|it| {
            it.changes.contains(Reg::FLAGS) && it.store.is_none() && it.result().is_none()
        })
    }

    /// Whether the program runs under AddressSanitizer.
    pub fn has_shadow(&self) -> bool {
        has_shadow(self.mappings())
    }

    /// The nearest branch of a step's own call without which it would not have run. The control edge.
    pub fn control(&self, at: Time) -> Option<Time> {
        let graph = self.flow_graph(self.pc(at))?;
        let mut passed = FxHashSet::from_iter([self.pc(at)]);
        for earlier in self.own_steps_before(at).take(FURTHEST_BRANCH) {
            let pc = self.pc(earlier);
            if self.is_branch(earlier)
                && graph
                    .meeting_point(pc)
                    .is_none_or(|it| !passed.contains(&it))
                && !graph.decides_report(pc)
                && self.decision(earlier).is_some()
            {
                return Some(earlier);
            }
            passed.insert(pc);
        }
        None
    }

    /// The branches without which a step would not have run, the nearest first, through its callers too.
    pub fn controls(&self, at: Time) -> impl Iterator<Item = Time> {
        let next = |&at: &Time| {
            std::iter::successors(Some(at), |&it| self.caller(it)).find_map(|it| self.control(it))
        };
        std::iter::successors(next(&at), next)
    }

    /// What the nearest `count` of those decided on.
    pub fn decisions_behind(&self, at: Time, count: usize) -> impl Iterator<Item = Decision> {
        let branches = self.controls(at).take(count);
        branches.filter_map(|it| self.decision(it))
    }

    /// Whether a branch's function could have returned, had the branch gone another way.
    pub fn could_have_returned(&self, branch: Time) -> bool {
        let pc = self.pc(branch);
        self.flow_graph(pc)
            .is_some_and(|graph| graph.can_return(pc))
    }
}
