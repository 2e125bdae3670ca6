//! The boxes and arrows of the picture, and where they go. Each arrow is one that the finding states.

use crate::pages::block::{is_allocation, is_misuse, is_release};
use crate::pages::story::is_same;
use rootward_finding::{Finding, OtherCause, Step};
use std::ops::Range;

/// With more, the boxes of a wide screen get too narrow to read. The stylesheet knows this number.
pub const MOST_COLUMNS: usize = 6;

/// One box. The numbers are indexes of the finding's steps, or of its other causes.
#[derive(Clone, Debug, PartialEq)]
pub enum Node {
    /// The bytes that the cause's value came from, or else those that led the run to it.
    Input,
    Step(usize),
    /// Steps that only carry the value on, and for which there is no room.
    Folded(Range<usize>),
    Candidate(usize),
}

impl Node {
    fn holds(&self, step: usize) -> bool {
        match self {
            Self::Step(own) => *own == step,
            Self::Folded(steps) => steps.contains(&step),
            Self::Input | Self::Candidate(_) => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrow {
    /// To this box of the chain.
    Chain(usize),
    /// To the next branch.
    Next,
    None,
}

/// A box that stands beside the chain.
#[derive(Debug, PartialEq)]
pub struct Branch {
    pub node: Node,
    /// The step that it flows into, if the finding says.
    pub joins: Option<usize>,
    pub arrow: Arrow,
    /// The box of the chain that it leads to in the end.
    pub towards: Option<usize>,
    pub column: usize,
}

#[derive(Debug, PartialEq)]
pub struct Graph {
    /// Each leads to the next, and the last is the crash.
    pub chain: Vec<Node>,
    /// From left to right.
    pub branches: Vec<Branch>,
    /// How many the row of branches has.
    pub columns: usize,
}

impl Graph {
    pub fn of(finding: &Finding) -> Self {
        let has_input = !finding.input_offsets.is_empty() || !finding.deciding_offsets.is_empty();
        let (steps, others) = (&finding.steps, &finding.other_causes);
        Self::new(steps, finding.cause.step, others, has_input)
    }

    fn new(steps: &[Step], cause: Option<usize>, others: &[OtherCause], has_input: bool) -> Self {
        let (mut chain, mut beside) = (Vec::new(), Vec::new());
        for index in 0..steps.len() {
            match block_user(steps, index).filter(|_| cause.is_some_and(|it| it != index)) {
                // The bad value does not pass through its block's allocation. The two meet later.
                Some(user) if beside.is_empty() => beside.push((Node::Step(index), Some(user))),
                _ => chain.push(Node::Step(index)),
            }
        }
        if has_input {
            match cause.is_some_and(|it| chain.first() == Some(&Node::Step(it))) {
                true => chain.insert(0, Node::Input),
                false => beside.push((Node::Input, cause)),
            }
        }
        let others = others.iter().enumerate();
        let apart = others.filter(|(_, other)| !steps.iter().any(|step| is_same(other, step)));
        beside.extend(apart.map(|(index, other)| (Node::Candidate(index), other.joins)));
        beside.truncate(MOST_COLUMNS);

        let cause_at = cause.and_then(|cause| chain.iter().position(|it| it.holds(cause)));
        let last = chain.len().saturating_sub(1);
        fold(&mut chain, cause_at.map_or(1, |at| at + 1)..last);
        fold(&mut chain, 0..cause_at.unwrap_or(0));

        let columns = chain.len().max(beside.len());
        Self {
            branches: arrange(&chain, &beside, columns),
            chain,
            columns,
        }
    }

    /// Whether there is more to it than one box.
    pub fn is_worth_drawing(&self) -> bool {
        !self.chain.is_empty() && self.chain.len() + self.branches.len() > 1
    }
}

/// `beside` has each branch's box, and the step that it flows into.
fn arrange(chain: &[Node], beside: &[(Node, Option<usize>)], columns: usize) -> Vec<Branch> {
    let in_chain = |step: usize| chain.iter().position(|it| it.holds(step));
    let branch = |(node, joins): &(Node, Option<usize>)| {
        let through = beside
            .iter()
            .find(|(it, _)| joins.is_some_and(|step| it.holds(step)));
        let towards = through.map_or(*joins, |(_, step)| *step).and_then(in_chain);
        Branch {
            node: node.clone(),
            joins: towards.and(*joins),
            arrow: (towards.filter(|_| through.is_none())).map_or(Arrow::None, Arrow::Chain),
            towards,
            column: 0,
        }
    };
    let mut branches = Vec::from_iter(beside.iter().map(branch));
    // The allocation is the first to join its box, so what flows into it comes just before it.
    branches.sort_by_key(|it| (it.towards.is_none(), it.towards, it.arrow != Arrow::None));
    let (count, mut free) = (branches.len(), 0);
    for index in 0..count {
        let next = branches.get(index + 1).map(|it| it.node.clone());
        let branch = &mut branches[index];
        if next
            .zip(branch.joins)
            .is_some_and(|(next, step)| next.holds(step))
        {
            branch.arrow = Arrow::Next;
        }
        // Each stands a little before the box that it joins, or as near as the others allow.
        let wanted =
            (branch.towards).map_or(columns, |at| (at * columns / chain.len()).saturating_sub(1));
        branch.column = wanted.clamp(free, columns - (count - index));
        free = branch.column + 1;
    }
    branches
}

/// If a step allocates the block that the crash is about, the first step that frees or misuses it.
fn block_user(steps: &[Step], index: usize) -> Option<usize> {
    let uses_block = |later: &usize| {
        let fact = &steps[*later].fact;
        is_release(fact) || is_misuse(fact)
    };
    let user =
        is_allocation(&steps[index].fact).then(|| (index + 1..steps.len()).find(uses_block))??;
    // A block that is made and then freed is a chain by itself.
    let is_released_next = user == index + 1 && is_release(&steps[user].fact);
    (!is_released_next).then_some(user)
}

/// Makes one box of as many from the middle of `run` as the chain is too long by.
fn fold(chain: &mut Vec<Node>, run: Range<usize>) {
    let length = run.len().min(chain.len().saturating_sub(MOST_COLUMNS) + 1);
    let start = run.start + (run.len() - length).div_ceil(2);
    if let Some([Node::Step(first), .., Node::Step(last)]) = chain.get(start..start + length) {
        let folded = Node::Folded(*first..last + 1);
        chain.splice(start..start + length, [folded]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rootward_finding::{Evidence, Fact, Place};

    /// A step for each letter: `a` allocates, `p` gives back to a pool, and any other carries.
    fn graph(steps: &str, cause: usize, joins: &[Option<usize>]) -> Graph {
        let step = |letter| Step {
            place: Place::default(),
            variable: None,
            value: None,
            fact: match letter {
                'a' => Fact::AllocatedUnsized,
                'p' => Fact::Poisoned,
                _ => Fact::Loaded,
            },
            evidence: Evidence::Replay,
        };
        let other = |&joins| OtherCause {
            place: Place::default(),
            fact: Fact::SizesBlock,
            variable: None,
            value: None,
            joins,
        };
        let steps = Vec::from_iter(steps.chars().map(step));
        let others = Vec::from_iter(joins.iter().map(other));
        Graph::new(&steps, Some(cause), &others, true)
    }

    #[test]
    fn a_branch_points_at_the_step_that_it_joins() {
        let graph = graph("a.p.", 1, &[Some(3), None, Some(0), Some(99)]);
        let steps = [1, 2, 3].map(Node::Step);
        assert_eq!(graph.chain, [&[Node::Input][..], &steps].concat());
        let branches = graph.branches.into_iter().map(|it| (it.node, it.arrow));
        let expected = [
            (Node::Candidate(2), Arrow::Next),
            (Node::Step(0), Arrow::Chain(2)),
            (Node::Candidate(0), Arrow::Chain(3)),
            (Node::Candidate(1), Arrow::None),
            (Node::Candidate(3), Arrow::None),
        ];
        assert_eq!(Vec::from_iter(branches), expected);
    }

    #[test]
    fn a_long_chain_folds_around_its_cause_and_loses_no_step() {
        for length in 1..15 {
            for cause in 0..length {
                let joins = Vec::from_iter((0..length).map(Some));
                let graph = graph(&".".repeat(length), cause, &joins);
                assert!(graph.columns <= MOST_COLUMNS, "{graph:?}");
                assert!(graph.chain.contains(&Node::Step(cause)), "{graph:?}");
                assert_eq!(graph.chain.last(), Some(&Node::Step(length - 1)));
                let holders = |step| graph.chain.iter().filter(|it| it.holds(step)).count();
                assert!((0..length).all(|step| holders(step) == 1), "{graph:?}");
                assert!(graph.branches.is_sorted_by(|a, b| a.column < b.column));
            }
        }
    }
}
