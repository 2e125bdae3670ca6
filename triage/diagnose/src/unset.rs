//! A value that the program never gave: it came with the memory.

use crate::helpers::Handover;
use crate::spot::Spot;
use crate::suspect::Suspect;
use crate::{Case, weights};
use rootward_finding::{Fact, Kind};
use rootward_slice::{Node, Origin, Role, Time, WORD};

impl Case<'_> {
    /// The suspects for memory that nothing set: where it is read, and where it was made.
    pub fn never_set(&self, links: &[Node], weight: f32) -> Vec<Suspect> {
        let (last, birth) = (links.len() - 1, &links[links.len() - 1]);
        let is_garbage = birth.origin == Origin::Fresh { is_zeroed: false };
        let (fact, made) = match birth.origin {
            Origin::Initial => (Fact::InitialValue, None),
            _ if is_garbage => (Fact::LeftUnset, self.maker(birth.at)),
            _ if birth.used.value == Some(0) => (Fact::LeftZero, self.maker(birth.at)),
            _ => (Fact::Stored, self.spot(birth.at)),
        };
        let (for_maker, for_reader) = match is_garbage {
            true => (weights::CORRUPT, weights::MINOR),
            false => (weights::MINOR, weights::RIVAL),
        };
        let at = |spot, fact, factor| {
            self.suspect_at(Handover::direct(spot, last), links, fact, weight * factor)
        };
        let mut maker = made.map(|spot| at(spot, fact, for_maker));
        if let Some(maker) = &mut maker {
            let block = self
                .slice
                .block_at(birth.used.at, birth.used.address().unwrap_or(0));
            maker.discriminator = block
                .zip(birth.used.address())
                .map(|(it, address)| format!("offset {}", address - it.range.start));
            (maker.kind, maker.probe) = (is_garbage.then_some(Kind::UninitializedValue), None);
        }
        let reader = self.handover(&self.stack(birth.used.at), links, last.saturating_sub(1));
        let reader = reader.map(|it| self.suspect_at(it, links, Fact::Loaded, weight * for_reader));
        maker.into_iter().chain(reader).collect()
    }

    /// The call that had a block made, past the functions that only allocate for others.
    pub fn maker(&self, at: Time) -> Option<Spot> {
        let call = self.slice.library_call(at);
        let routine = call.as_ref().map(|it| it.routine);
        let pooled = call.filter(|it| it.routine.role == Role::Unpoison);
        let pooled = pooled.map(|it| it.first..it.first.saturating_add(it.length));
        let block = self.slice.written(at).or(pooled)?;
        let sizes = Vec::from_iter(routine.into_iter().flat_map(|it| {
            it.length
                .into_iter()
                .chain(it.second.filter(|_| it.role.allocates()))
        }));
        let passes_it_on = |spot: &Spot| {
            let last = self.slice.frame(spot.frame).last;
            let returns_it = |last| {
                let returned = self.slice.result(last, WORD).value;
                // After a tail call there is no return of its own.
                !self.slice.is_return(last)
                    || returned.is_some_and(|it| (block.start..=block.end).contains(&it))
            };
            let is_sized_by_caller = || {
                sizes
                    .iter()
                    .any(|it| self.is_from_parameters(self.slice.register(at, *it), spot, 0))
            };
            let is_handed_on = if spot.level == 0 {
                last.is_some_and(returns_it)
            } else {
                self.is_short(spot)
            };
            is_handed_on
                && is_sized_by_caller()
                && (self.is_short(spot)
                    || self.slice.callers(self.slice.frame(spot.frame).entry) > 1)
        };
        Some(self.lift(&self.stack(at), passes_it_on)?.0)
    }
}
