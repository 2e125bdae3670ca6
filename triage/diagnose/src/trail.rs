//! A number, followed back through all that only carries it along.

use crate::Case;
use rootward_slice::{Location, Node, Operation, Origin, Use};
use rustc_hash::{FxHashMap, FxHashSet};

/// Of an instruction's links, only this many are kept. A counter is made from itself millions of times.
const KEPT_TURNS: usize = 6;
const LONGEST_COPY_OF_CONSTANT: usize = 8;

/// The links that carried a value, the newest first. The last is where it was made.
#[derive(Clone)]
pub(crate) struct Trail {
    pub links: Vec<Node>,
    /// Whether a loop added to it.
    pub is_counter: bool,
}

/// Keeps the links of a walk, without the middle turns of its loops.
#[derive(Default)]
pub(crate) struct Links {
    pub kept: Vec<Node>,
    turns: FxHashMap<u64, usize>,
}

impl Links {
    /// Gives how often the link's instruction has come up.
    pub fn add(&mut self, pc: u64, node: &Node, is_last: bool) -> usize {
        let turns = self.turns.entry(pc).or_default();
        *turns += 1;
        if *turns <= KEPT_TURNS || is_last {
            self.kept.push(node.clone());
        }
        *turns
    }
}

impl Trail {
    pub fn birth(&self) -> &Node {
        &self.links[self.links.len() - 1]
    }
}

impl Case<'_> {
    /// Counts the node against the allowance. Past that, nothing has an origin.
    pub fn node(&self, used: Use) -> Node {
        let Some(left) = self.allowance.get().checked_sub(1) else {
            return Node {
                used,
                at: used.at,
                origin: Origin::Unknown,
            };
        };
        self.allowance.set(left);
        self.slice.node(used)
    }

    pub fn trail(&self, mut used: Use) -> Trail {
        let (mut links, mut is_counter) = (Links::default(), false);
        loop {
            let node = self.node(used);
            let next = self.carried(&node);
            let turns = links.add(self.slice.pc(node.at), &node, next.is_none());
            is_counter |= turns > 1
                && matches!(&node.origin, Origin::Sum(terms) if terms.len() > 1 && terms[0].1.abs() == 1)
                && !self.is_assembly(&node);
            match next {
                Some(next) => used = next,
                None => {
                    return Trail {
                        links: links.kept,
                        is_counter,
                    };
                }
            }
        }
    }

    /// Whether a link is only a call's own local, or a register that was put aside.
    pub fn is_spilled(&self, link: &Node) -> bool {
        let owner = link
            .used
            .address()
            .and_then(|it| self.slice.stack_owner(link.at, it));
        owner == Some(self.slice.frame_of(link.at))
    }

    /// Whether a link is memory that the call which wrote it does not own: a field, a global or a
    /// caller's local.
    pub fn is_kept(&self, link: &Node) -> bool {
        link.used.address().is_some() && !self.is_spilled(link)
    }

    /// Whether a link is what an earlier call left in that part of the stack.
    pub fn is_leftover(&self, link: &Node) -> bool {
        let (slice, used) = (self.slice, link.used);
        let owner = used.address().and_then(|it| slice.stack_owner(used.at, it));
        let is_older = |it| link.at.is_beside(used.at) && !slice.is_within(link.at, it);
        owner.is_some_and(is_older) && !slice.only_moves_stack(used.at)
    }

    /// Whether a value is a constant of the code that uses it, or of its callers.
    pub fn is_constant(&self, first: Use) -> bool {
        let mut used = first;
        for _ in 0..LONGEST_COPY_OF_CONSTANT {
            let node = self.node(used);
            match node.origin {
                Origin::Copy(source) => used = source,
                Origin::Constant => {
                    return self.slice.is_within(first.at, self.slice.frame_of(node.at));
                }
                _ => break,
            }
        }
        false
    }

    /// The operands of a computation that are not constants. A counter at its start still counts.
    pub fn variables(&self, node: &Node) -> Vec<Use> {
        let mut all = node.origin.sources();
        all.retain(Use::is_variable);
        all.dedup();
        let moving = Vec::from_iter(
            all.iter()
                .copied()
                .filter(|it| all.len() > 1 && !self.is_constant(*it)),
        );
        if moving.is_empty() {
            all.into_iter().take(1).collect()
        } else {
            moving
        }
    }

    /// The one operand that a node's value is a form of.
    fn carried(&self, node: &Node) -> Option<Use> {
        match (&node.origin, &self.variables(node)[..]) {
            (Origin::Computed(Operation::Compare | Operation::Test, _), _) => None,
            (Origin::Parts(parts), _) => {
                let is_filler =
                    |it: &&Use| matches!(self.node(**it).origin, Origin::Constant | Origin::Filled);
                let mut telling = parts.iter().filter(|it| !is_filler(it));
                telling
                    .clone()
                    .rfind(|it| it.value != Some(0))
                    .or(telling.next())
                    .or(parts.first())
                    .copied()
            }
            // What a constant is divided by is no form of the result.
            (_, [only])
                if self
                    .slice
                    .divisor(node.at)
                    .is_some_and(|it| it.location == only.location) =>
            {
                None
            }
            (_, [only]) => Some(*only),
            // Bits are picked out of the first operand, by a count or a mask that says only which.
            (Origin::Computed(Operation::Mask, _), [first, second]) => {
                let is_mask = |it: &Use| {
                    it.value
                        .is_some_and(|it| it != 0 && it & it.wrapping_add(1) == 0)
                };
                let is_bitwise = self.slice.divisor(node.at).is_none();
                [(first, second), (second, first)]
                    .into_iter()
                    .find(|it| is_bitwise && is_mask(it.1))
                    .map(|it| *it.0)
            }
            (_, [first, second]) if self.is_assembly(node) => {
                let when = |it: &&Use| {
                    (
                        self.is_narrow_load(**it) && self.scale(**it, 0) == 1,
                        self.slice.order(self.node(**it).at),
                    )
                };
                [first, second].into_iter().max_by_key(when).copied()
            }
            _ => None,
        }
    }

    /// Whether a node puts a number together from its bytes or its digits.
    pub fn is_assembly(&self, node: &Node) -> bool {
        match &node.origin {
            Origin::Parts(_) | Origin::Computed(Operation::Merge, _) => true,
            Origin::Sum(terms) => {
                let terms = Vec::from_iter(terms.iter().filter(|it| it.0.is_variable()));
                let is_next_digit = |high: &(Use, i64), low: &(Use, i64)| {
                    let base = self.scale(high.0, 0).saturating_mul(high.1);
                    let digit = low.0.value.map(|it| rootward_slice::signed(it, low.0.size));
                    matches!(base, 8 | 10 | 16 | 256 | 0x1_0000 | 0x100_0000)
                        && low.1 == 1
                        && digit.is_some_and(|it| (0..base.max(i64::from(b'9') + 1)).contains(&it))
                        && self.is_narrow_load(low.0)
                };
                matches!(terms[..], [a, b] if is_next_digit(a, b) || is_next_digit(b, a))
            }
            _ => false,
        }
    }

    /// The constant by which a value has just been multiplied.
    fn scale(&self, used: Use, depth: usize) -> i64 {
        match self.node(used).origin {
            _ if depth > 6 => 1,
            Origin::Copy(source) if source.size > 1 => self.scale(source, depth + 1),
            Origin::Sum(terms) => {
                let terms = Vec::from_iter(terms.iter().filter(|it| it.0.is_variable()));
                match terms[..] {
                    [(only, factor)] => self.scale(*only, depth + 1).saturating_mul(*factor),
                    // `x * 4 + x`
                    [(a, 1), (b, 1)]
                        if a.value.zip(b.value).is_some_and(|(a, b)| {
                            a == b.wrapping_mul(4) || b == a.wrapping_mul(4)
                        }) =>
                    {
                        5
                    }
                    _ => 1,
                }
            }
            _ => 1,
        }
    }

    /// Whether a value is one byte from memory, give or take a constant.
    fn is_narrow_load(&self, mut used: Use) -> bool {
        for _ in 0..2 * LONGEST_COPY_OF_CONSTANT {
            let node = self.node(used);
            match (used.location, &self.variables(&node)[..]) {
                (Location::Memory(..), _) if used.size == 1 => return true,
                (_, [only]) => used = *only,
                _ => break,
            }
        }
        false
    }

    /// The steps that made a value and what it was computed from, as far as a few computations back.
    pub fn ancestry(&self, used: Use) -> FxHashSet<(rootward_slice::Time, Location)> {
        const MOST_TRAILS: usize = 8;
        let (mut found, mut pending) = (FxHashSet::default(), vec![used]);
        for turn in 0..MOST_TRAILS {
            let Some(&used) = pending.get(turn) else {
                break;
            };
            let trail = self.trail(used);
            let birth = trail.birth();
            if !matches!(
                birth.origin,
                Origin::Constant | Origin::Initial | Origin::Filled | Origin::Fresh { .. }
            ) {
                let is_made = |it: &&Node| it.at != it.used.at;
                found.extend(
                    trail
                        .links
                        .iter()
                        .filter(is_made)
                        .map(|it| (it.at, Location::Constant)),
                );
                found.insert((birth.at, birth.used.location));
                pending.extend(self.variables(birth));
            }
        }
        found
    }

    /// Whether two values were made from one.
    pub fn are_kin(&self, one: Use, other: Use) -> bool {
        !self.ancestry(one).is_disjoint(&self.ancestry(other))
    }
}
