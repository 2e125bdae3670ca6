//! Takes an address apart, into the object that its pointer came from and the offsets added since.

use super::Trail;
use crate::library::Role;
use crate::run::{Call, Link, Location, NULL_PAGES, Origin, Point, Run, Value};
use crate::x86::{MemoryOperand, Operation, Reg, WORD, signed};
use crate::{Result, Untraced};
use rootward_symbols::Shape;

/// How far back an operand is followed to tell an index from a pointer.
const INDEX_LOOKBACK: usize = 4;

pub struct Provenance {
    pub trail: Trail,
    /// The variable offsets, the most recently added first.
    pub terms: Vec<Term>,
    pub root: Root,
}

/// A variable that was added to a pointer.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub value: Value,
    /// How far it moved the pointer.
    pub distance: i64,
    /// The index of the link that added it.
    pub link: usize,
}

#[derive(Clone, Debug)]
pub enum Root {
    /// The result of this allocation.
    Heap(Call),
    /// An address in the frame that was running at this point.
    Local(Point, u64),
    Static(u64),
    /// It never pointed to anything. The trail's last link says how it came to be.
    Nothing,
    /// The trail gave out.
    Unknown,
}

enum Next {
    Follow(Value),
    Stop(Root),
}

impl Run<'_> {
    pub fn provenance(&mut self, pointer: Value) -> Result<Provenance> {
        let mut trail = Trail::default();
        let link = trail.extend(self, pointer)?;
        self.continue_provenance(trail, link)
    }

    /// The provenance of the address that an operand names.
    pub fn operand_provenance(&mut self, at: Point, operand: &MemoryOperand) -> Result<Provenance> {
        let register = |reg: Reg| Value::in_register(at, reg.whole());
        let mut terms = Vec::from_iter(operand.base.map(|base| (register(base), 1)));
        terms.extend(
            operand
                .index
                .map(|index| (register(index), operand.scale.into())),
        );
        let segment = if operand.thread_local {
            self.anchor_registers(at).fs_base
        } else {
            0
        };
        terms.push((
            Value::immediate(at, operand.displacement.wrapping_add(segment)),
            1,
        ));
        let address = self.address(at, operand)?.unwrap_or_default();
        let link = Link::new(Value::immediate(at, address), at, Origin::Sum(terms));
        let mut trail = Trail::default();
        trail.links.push(link.clone());
        self.continue_provenance(trail, link)
    }

    fn continue_provenance(&mut self, mut trail: Trail, mut link: Link) -> Result<Provenance> {
        let mut terms = Vec::new();
        let root = loop {
            let pointer = match self.pointer_source(&link, trail.links.len() - 1, &mut terms)? {
                Next::Follow(pointer) => pointer,
                Next::Stop(root) => break root,
            };
            if let Some(address) = self.frame_pointer(&pointer)? {
                break Root::Local(pointer.at, address);
            }
            link = match trail.extend(self, pointer) {
                Err(Untraced::TooLong) => break Root::Unknown,
                other => other?,
            };
        };
        Ok(Provenance { trail, terms, root })
    }

    fn frame_pointer(&mut self, value: &Value) -> Result<Option<u64>> {
        match value.location {
            Location::Register(slice) if self.is_frame_register(value.at, slice.reg) => {
                self.number(value)
            }
            _ => Ok(None),
        }
    }

    fn pointer_source(&mut self, link: &Link, index: usize, terms: &mut Vec<Term>) -> Result<Next> {
        if link.is_partial {
            return Ok(Next::Stop(Root::Nothing));
        }
        let follow = |value: Value| match u64::from(value.size) == WORD {
            true => Next::Follow(value),
            false => Next::Stop(Root::Nothing),
        };
        Ok(match &link.origin {
            Origin::Copy(source) | Origin::Returned(source) | Origin::Argument(source) => {
                follow(*source)
            }
            Origin::Sum(addends) => self.split_sum(addends, index, terms)?,
            // Aligning a pointer, or tagging it.
            Origin::Computed(Operation::Mask | Operation::Merge | Operation::Recode, _) => {
                match link.sources()[..] {
                    [source] if self.number(&source)?.is_some_and(|it| self.is_address(it)) => {
                        follow(source)
                    }
                    _ => Next::Stop(Root::Nothing),
                }
            }
            Origin::Computed(..) | Origin::Written | Origin::Kernel(_) => Next::Stop(Root::Nothing),
            Origin::Constant | Origin::Initial => Next::Stop(self.fixed_root(&link.value)?),
            Origin::Library(call) => {
                let first = call.callee.model.and_then(|model| model.first);
                let is_valid = self
                    .number(&link.value)?
                    .is_some_and(|it| self.is_address(it));
                match (call.role(), first) {
                    _ if !is_valid => Next::Stop(Root::Nothing),
                    (Some(role), _) if role.allocates() => Next::Stop(Root::Heap(call.clone())),
                    (Some(Role::Find | Role::Copy | Role::Fill), Some(first)) => {
                        follow(call.argument(first))
                    }
                    _ => Next::Stop(Root::Unknown),
                }
            }
            Origin::Unknown => Next::Stop(Root::Unknown),
        })
    }

    fn fixed_root(&mut self, value: &Value) -> Result<Root> {
        Ok(match self.number(value)? {
            Some(address) if self.is_address(address) => Root::Static(address),
            Some(_) => Root::Nothing,
            None => Root::Unknown,
        })
    }

    /// Picks the pointer among the addends, and notes the others as terms.
    fn split_sum(
        &mut self,
        addends: &[(Value, i64)],
        link: usize,
        terms: &mut Vec<Term>,
    ) -> Result<Next> {
        let mut known = Vec::new();
        for &(value, factor) in addends {
            let number = self.number(&value)?;
            known.push((
                Value {
                    known: number,
                    ..value
                },
                factor,
            ));
        }
        let Some(chosen) = self.pointer_among(&known)? else {
            return Ok(Next::Stop(Root::Nothing));
        };
        let (pointer, _) = known.remove(chosen);
        let mut constant = 0_i64;
        for (value, factor) in known {
            let distance = signed(value.known.unwrap_or_default(), value.size).wrapping_mul(factor);
            match value.is_variable() {
                true => terms.push(Term {
                    value,
                    distance,
                    link,
                }),
                false => constant = constant.wrapping_add(distance),
            }
        }
        let displaced = pointer
            .known
            .unwrap_or_default()
            .wrapping_add_signed(constant);
        Ok(match self.frame_pointer(&pointer)? {
            Some(_) => Next::Stop(Root::Local(pointer.at, displaced)),
            None if !pointer.is_variable() => Next::Stop(Root::Static(displaced)),
            None => Next::Follow(pointer),
        })
    }

    fn pointer_among(&mut self, addends: &[(Value, i64)]) -> Result<Option<usize>> {
        let is_whole =
            |&(value, factor): &(Value, i64)| factor == 1 && u64::from(value.size) == WORD;
        let whole: Vec<usize> = (0..addends.len())
            .filter(|&at| is_whole(&addends[at]))
            .collect();
        let number = |at: usize| addends[at].0.known.unwrap_or(u64::MAX);
        let addresses = whole
            .iter()
            .copied()
            .filter(|&at| self.is_address(number(at)));
        // In a program at a fixed, low address, an index may look like an address too.
        if let Some(best) =
            addresses.min_by_key(|&at| (number(at) < 1 << 40, addends[at].0.is_variable()))
        {
            return Ok(Some(best));
        }
        let mut variables: Vec<usize> = whole
            .into_iter()
            .filter(|&at| addends[at].0.is_variable())
            .collect();
        variables.sort_by_key(|&at| (number(at) != 0, number(at) >= NULL_PAGES));
        if variables.len() > 1 {
            for &at in &variables {
                if !self.is_index(addends[at].0)? {
                    return Ok(Some(at));
                }
            }
        }
        Ok(variables.first().copied())
    }

    /// An index is widened, scaled or declared as a number. A pointer is none of these.
    fn is_index(&mut self, mut value: Value) -> Result<bool> {
        for _ in 0..INDEX_LOOKBACK {
            if u64::from(value.size) < WORD {
                return Ok(true);
            }
            if let Some(ty) = self.name(&value)?.and_then(|name| name.ty) {
                return Ok(ty.shape() != Shape::Pointer);
            }
            let link = self.link(value)?;
            value = match (&link.origin, link.copied()) {
                (_, Some(source)) => source,
                (Origin::Sum(addends), _) => {
                    let may_point = |(it, factor): &(Value, i64)| {
                        it.is_variable() && *factor == 1 && u64::from(it.size) == WORD
                    };
                    return Ok(!addends.iter().any(may_point));
                }
                (origin, _) => return Ok(matches!(origin, Origin::Computed(..))),
            };
        }
        Ok(false)
    }
}
