//! An address, taken apart into the pointer that it came from and what was added since.

use crate::Case;
use crate::trail::Links;
use rootward_finding::NULL_PAGES;
use rootward_slice::{Block, Location, Node, Origin, Reg, Time, Use, WORD, signed};

pub(crate) struct Provenance {
    /// The links that carried the pointer, the newest first.
    pub links: Vec<Node>,
    /// The newest first. Of a loop's, only the last turn's is kept.
    pub addends: Vec<Addend>,
    pub root: Root,
    /// Whether every step on the way was seen, so that the root is sure to be this pointer's.
    pub is_whole: bool,
}

impl Provenance {
    /// Whether an index or a loop has moved it.
    pub fn has_moved(&self) -> bool {
        (self.addends.iter()).any(|it| it.repeats || it.used.is_variable())
    }
}

/// Something that was added to a pointer.
#[derive(Clone, Copy)]
pub(crate) struct Addend {
    pub used: Use,
    /// The pointer afterwards.
    pub after: Option<u64>,
    /// Whether its instruction added to this pointer more than once.
    pub repeats: bool,
    /// What all its turns added.
    pub total: i64,
}

#[derive(Clone, Debug)]
pub(crate) enum Root {
    Block(Block),
    /// The address of a local was taken, at this step.
    Stack(Time, u64),
    /// An address that the code or the world outside the replay supplied.
    Address(u64),
    /// It never was a valid pointer. The last link is where it stopped looking like one.
    Number,
}

impl Case<'_> {
    pub fn is_pointer(&self, used: &Use) -> bool {
        let points =
            |it| self.slice.mapping(it).is_some() || self.slice.block_at(used.at, it).is_some();
        used.size == WORD
            && used.value.is_some_and(|it| {
                it >= NULL_PAGES && !self.slice.is_shadow(it) && (points(it) || points(it - 1))
            })
    }

    /// The term of a sum that is the pointer.
    fn base(&self, terms: &[(Use, i64)]) -> Option<usize> {
        let sum = total(terms);
        let candidates = Vec::from_iter(
            terms
                .iter()
                .enumerate()
                .filter(|(_, it)| it.1 == 1)
                .map(|(at, it)| (at, it.0)),
        );
        if let [(only, used)]
        | [
            (only, used),
            (
                _,
                Use {
                    location: Location::Constant,
                    value: Some(..NULL_PAGES),
                    ..
                },
            ),
        ] = candidates[..]
            && used.is_variable()
        {
            return Some(only);
        }
        let likelihood = |used: &Use| {
            let distance = used
                .value
                .zip(sum)
                .map_or(u64::MAX, |(it, sum)| it.abs_diff(sum));
            let is_pointer = self.is_pointer(used);
            (
                is_pointer,
                if is_pointer {
                    0
                } else {
                    self.likeness_to_pointer(*used)
                },
                used.is_variable(),
                std::cmp::Reverse(distance),
            )
        };
        candidates
            .iter()
            .rev()
            .max_by_key(|it| likelihood(&it.1))
            .map(|it| it.0)
    }

    /// For a value that points nowhere. An index is often narrow or computed, and a null is loaded or returned.
    fn likeness_to_pointer(&self, mut used: Use) -> u8 {
        let mut is_fetched = false;
        for _ in 0..12 {
            let node = self.node(used);
            is_fetched |=
                self.is_kept(&node) || !self.slice.is_within(used.at, self.slice.frame_of(node.at));
            match node.origin {
                _ if used.size < WORD && used.address().is_some() || !used.is_variable() => {
                    return 0;
                }
                Origin::Copy(source) if source.size < WORD => return 0,
                Origin::Copy(source) => used = source,
                Origin::Sum(terms) => match terms
                    .iter()
                    .find(|it| it.1 == 1 && it.0.size == WORD && it.0.is_variable())
                {
                    Some(term) if self.is_pointer(&term.0) => return 4,
                    Some(term) => used = term.0,
                    None => return 0,
                },
                Origin::Computed(..) => return 0,
                _ => break,
            }
        }
        1 + u8::from(is_fetched) + u8::from(used.value == Some(0))
    }

    /// That of the address at which a step finds some memory.
    pub fn address_of(&self, memory: &Use) -> Provenance {
        self.provenance(&self.slice.address_terms(memory))
    }

    pub fn provenance(&self, terms: &[(Use, i64)]) -> Provenance {
        let (mut links, mut addends) = (Links::default(), Vec::<Addend>::new());
        let mut split = |terms: &[(Use, i64)], after: Option<u64>| {
            let base = self.base(terms)?;
            let others = terms
                .iter()
                .enumerate()
                .filter(|&(at, it)| at != base && (it.0.is_variable() || it.0.value != Some(0)));
            for (_, &(used, factor)) in others {
                let amount = used
                    .value
                    .map_or(0, |it| signed(it, used.size).wrapping_mul(factor));
                let is_same = |it: &&mut Addend| {
                    it.used.at != used.at
                        && self.slice.pc(it.used.at) == self.slice.pc(used.at)
                        && it.used.location.eq(&used.location) | it.used.address().is_some()
                };
                match addends.iter_mut().rev().take(64).find(is_same) {
                    Some(known) => {
                        (known.repeats, known.total) = (true, known.total.wrapping_add(amount))
                    }
                    None => addends.push(Addend {
                        used,
                        after,
                        repeats: false,
                        total: amount,
                    }),
                }
            }
            Some(terms[base].0)
        };
        let (mut next, mut is_whole) = (split(terms, total(terms)), true);
        let root = loop {
            let Some(used) = next else { break Root::Number };
            if matches!(used.location, Location::Register(it) if it.reg == Reg::STACK) {
                break Root::Stack(used.at, used.value.unwrap_or(0));
            }
            let node = self.node(used);
            is_whole &= !self.slice.may_stand_in(&node);
            next = match &node.origin {
                _ if self.changes_object(&node) => None,
                Origin::Copy(source) if source.size == WORD => Some(*source),
                Origin::Sum(terms)
                    if used.size == WORD
                        && terms.iter().any(|it| it.1 == 1 && it.0.size == WORD)
                        && !self.is_distance(terms) =>
                {
                    split(terms, used.value)
                }
                // Rounded for alignment, or picked by a mask.
                Origin::Computed(_, sources) if self.is_pointer(&used) => {
                    sources.iter().copied().find(|it| self.is_pointer(it))
                }
                _ => None,
            };
            links.add(self.slice.pc(node.at), &node, next.is_none());
            if next.is_none() {
                break self.root(&node);
            }
        };
        let root = self
            .carved_from_stack(&root, &mut addends, terms)
            .unwrap_or(root);
        Provenance {
            links: links.kept,
            addends,
            root,
            is_whole,
        }
    }

    /// `alloca` takes its size from the stack pointer, which makes an object and moves no pointer.
    fn carved_from_stack(
        &self,
        root: &Root,
        addends: &mut Vec<Addend>,
        terms: &[(Use, i64)],
    ) -> Option<Root> {
        let (&Root::Stack(taken, top), now) =
            (root, self.slice.stack_pointer(terms.first()?.0.at)?)
        else {
            return None;
        };
        let size = addends.iter().rposition(|it| it.used.is_variable())?;
        let addend = addends[size];
        let is_same_call = self.slice.frame_of(addend.used.at) == self.slice.frame_of(taken);
        let is_carved = |it: &u64| is_same_call && addend.total < 0 && (now..top).contains(it);
        let start = addend.after.filter(is_carved)?;
        addends.truncate(size);
        Some(Root::Stack(addend.used.at, start))
    }

    /// Where steps were dropped, an earlier run of an instruction stands in for the one that counts.
    /// That will do for a cursor, but not if it then dealt with another object.
    fn changes_object(&self, node: &Node) -> bool {
        let made = match &node.origin {
            Origin::Copy(source) if source.size == WORD => source.value,
            Origin::Sum(terms) if node.used.size == WORD => total(terms),
            _ => None,
        };
        let block = |address| Some(self.slice.block_at(node.used.at, address)?.range);
        made.zip(node.used.value).is_some_and(|(made, used)| {
            made != used
                && self.is_pointer(&node.used)
                && block(used).is_some_and(|it| !(it.start..=it.end).contains(&made))
        })
    }

    /// Whether a sum is one pointer less another.
    fn is_distance(&self, terms: &[(Use, i64)]) -> bool {
        terms.iter().any(|it| it.1 == -1 && self.is_pointer(&it.0))
            && total(terms).is_some_and(|it| self.slice.mapping(it).is_none())
    }

    fn root(&self, node: &Node) -> Root {
        let made =
            matches!(node.origin, Origin::Returned).then(|| self.slice.block_made_at(node.at));
        let is_its = |it: &Block| node.used.value.is_none_or(|used| used == it.range.start);
        match (made.flatten().filter(is_its), node.used.value) {
            (Some(block), _) => Root::Block(block),
            (None, Some(address))
                if self.is_pointer(&Use {
                    size: WORD,
                    ..node.used
                }) =>
            {
                let block = self
                    .slice
                    .block_at(node.used.at, address)
                    .filter(|it| !it.range.is_empty());
                // A number stored over half of a pointer may still point into mapped memory.
                let unowned = match node.origin {
                    Origin::Parts(ref parts) if parts.len() < WORD.into() => Root::Number,
                    _ => Root::Address(address),
                };
                block.map_or(unowned, Root::Block)
            }
            _ => Root::Number,
        }
    }
}

fn total(terms: &[(Use, i64)]) -> Option<u64> {
    terms.iter().try_fold(0_u64, |sum, (used, factor)| {
        Some(sum.wrapping_add(used.value?.wrapping_mul(*factor as u64)))
    })
}
