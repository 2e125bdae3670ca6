//! Where a number was taken in: the line that first knew what its bytes meant.

use crate::spot::Spot;
use crate::suspect::Suspect;
use crate::{Case, weights};
use rootward_finding::Fact;
use rootward_slice::{Node, Operation, Origin, Use};

/// A write of more than this, or a loop that writes more, fills a buffer and sets no field.
const WIDEST_FIELD: u64 = 8;

impl Case<'_> {
    /// The newest load from a plain buffer. What filled the buffer did not know what the bytes meant.
    pub fn buffer_load(&self, links: &[Node]) -> Option<usize> {
        let is_input = matches!(links.last()?.origin, Origin::Input(_));
        let is_wide = |link: &Node| {
            let is_own = self.slice.is_user(link.at) && self.slice.library_call(link.at).is_none();
            let widest = if is_own {
                WIDEST_FIELD
            } else {
                link.used.size.into()
            };
            self.width_written(link) > widest
        };
        let stores = || {
            links
                .iter()
                .enumerate()
                .filter(|(_, it)| it.used.address().is_some() && it.at != it.used.at)
        };
        let sets_field =
            |link: &Node| self.slice.is_user(link.at) && !is_wide(link) && !self.is_spilled(link);
        let last_field = stores().rfind(|(_, it)| sets_field(it)).map(|it| it.0);
        let mut loads = stores().filter(|&(index, link)| {
            let is_bulk = is_input && is_wide(link) && last_field.is_none_or(|it| it < index);
            is_bulk
                || (is_input && (self.is_dense(link) || self.is_verbatim(link, links)))
                || self.is_from_container(links, index)
        });
        loads.next().map(|it| it.0)
    }

    /// How many bytes the step that made a link wrote.
    fn width_written(&self, link: &Node) -> u64 {
        let written = self.slice.written(link.at);
        written.map_or(0, |it| it.end - it.start)
    }

    /// Whether the instruction that stored a link filled its neighbours too.
    fn is_dense(&self, link: &Node) -> bool {
        let (Some(address), pc) = (link.used.address(), self.slice.pc(link.at)) else {
            return false;
        };
        let is_its = |&it: &u64| {
            self.slice
                .last_store(link.used.at, it)
                .is_some_and(|it| self.slice.pc(it) == pc)
        };
        let after = (address..address.saturating_add(2 * WIDEST_FIELD))
            .take_while(is_its)
            .count();
        let before = (address.saturating_sub(2 * WIDEST_FIELD)..address)
            .rev()
            .take_while(is_its)
            .count();
        (before + after) as u64 > WIDEST_FIELD.max(self.width_written(link))
    }

    /// Whether a byte lies among others of the input, in their order, however it came there.
    fn is_verbatim(&self, link: &Node, links: &[Node]) -> bool {
        const SHORTEST_RUN: usize = 4;
        let (Some(address), Origin::Input(offset)) =
            (link.used.address(), &links[links.len() - 1].origin)
        else {
            return false;
        };
        let follows = |distance: &i64| {
            let neighbour =
                self.slice
                    .memory(link.used.at, address.wrapping_add_signed(*distance), 1);
            self.trail(neighbour).birth().origin
                == Origin::Input(offset.wrapping_add_signed(*distance))
        };
        let is_byte =
            link.used.size == 1 && self.slice.stack_owner(link.used.at, address).is_none();
        is_byte
            && 1 + [1, 2, 3].into_iter().take_while(follows).count()
                + [-1, -2, -3].into_iter().take_while(follows).count()
                >= SHORTEST_RUN
    }

    /// Whether a getter that several callers share picked the value out of an array.
    fn is_from_container(&self, links: &[Node], index: usize) -> bool {
        let link = &links[index];
        let is_from_input = || matches!(links[links.len() - 1].origin, Origin::Input(_));
        let is_indexed = || {
            let addends = self.address_of(&link.used).addends;
            addends.iter().any(|it| it.used.is_variable())
        };
        let stack = || self.stack(link.used.at);
        let is_returned = || {
            index > 0
                && self
                    .handover(&stack(), links, index - 1)
                    .is_some_and(|it| it.helper.is_some())
        };
        is_from_input()
            && !self.is_spilled(link)
            && stack()
                .first()
                .is_some_and(|it| it.level == 0 && self.is_shared(it) && !self.is_in(link.at, it))
            && is_indexed()
            && is_returned()
    }

    /// The suspect for a value whose bytes were read by the user of `links[load]`.
    pub fn taken_in(&self, links: &[Node], load: usize, weight: f32) -> Option<Suspect> {
        // A reader of bits fills a word long before it picks a number out of it.
        let filled = links[..load].iter().rposition(|it| self.is_assembly(it));
        let is_pick = |it: &Node| {
            matches!(
                it.origin,
                Origin::Computed(Operation::Mask | Operation::Divide, _)
            )
        };
        let is_kept = |it: &Node| self.is_kept(it);
        let pick = filled.and_then(|filled| {
            let pick = links[..filled].iter().rposition(is_pick)?;
            let is_by_reader = self
                .spot(links[pick].at)
                .is_some_and(|it| self.is_shared(&it));
            (is_by_reader && links[pick..filled].iter().any(is_kept)).then_some(pick)
        });
        let (at, first) = match (pick, load.checked_sub(1)) {
            (Some(pick), _) => (links[pick].at, pick),
            (None, first) => (links[load].used.at, first.unwrap_or(0)),
        };
        let handover = self.handover(&self.stack(at), links, first)?;
        let is_input = matches!(links[links.len() - 1].origin, Origin::Input(_));
        let fact = match &handover.helper {
            Some(helper) => Fact::TakenFrom {
                function: helper.name(),
            },
            None if is_input => Fact::ReadFromInput,
            None => Fact::Loaded,
        };
        let is_tagged = self.is_tagged(&handover.spot, links);
        let mut suspect = self.suspect_at(handover, links, fact, weight);
        // A line that only puts what was just read into its field belongs to the read.
        let stores_it = |it: &&Node| self.is_kept(it) && self.slice.is_user(it.at);
        let kept = suspect
            .links
            .iter()
            .rev()
            .filter(stores_it)
            .filter_map(|it| self.spot(it.at))
            .find(|it| {
                let lines = it.place.line.zip(suspect.spot.place.line);
                (it.frame, it.level) == (suspect.spot.frame, suspect.spot.level)
                    && lines.is_some_and(|(it, read)| (read + 1..=read + 2).contains(&it))
            });
        if let Some(spot) = kept.filter(|_| suspect.value.is_some_and(|it| it.address().is_some()))
        {
            (suspect.spot, suspect.fact) = (spot, Fact::Stored);
        }
        if is_tagged {
            suspect.weight *= weights::TAGGED;
        }
        Some(suspect)
    }

    /// Whether the use of a value was chosen, after a short function had read it, by a tag that stands just before it.
    fn is_tagged(&self, reader: &Spot, links: &[Node]) -> bool {
        const BRANCHES: usize = 8;
        let used = links[0].used.at;
        let own = self.offsets(&[links[0].used]);
        let Some(read) = links
            .iter()
            .find(|it| self.is_in(it.at, reader))
            .map(|it| self.slice.order(it.at))
        else {
            return false;
        };
        let is_sibling = |operand: &Use| {
            let trail = self.trail(*operand);
            let taken = trail
                .links
                .iter()
                .rev()
                .find(|it| self.slice.is_user(it.used.at))
                .map(|it| it.used.at);
            matches!(trail.birth().origin, Origin::Input(it) if own.first().is_some_and(|own| (1..=WIDEST_FIELD).contains(&own.start.wrapping_sub(it))))
                && taken.is_some_and(|it| self.slice.order(it) < read)
        };
        let later = self
            .slice
            .controls(used)
            .take(BRANCHES)
            .take_while(|it| self.slice.order(*it) > read);
        let mut decisions = later.filter_map(|it| self.slice.decision(it));
        self.is_short(reader)
            && !self.is_in(used, reader)
            && decisions.any(|it| {
                it.relation == rootward_slice::Relation::Equality
                    && it.is_comparison
                    && it.operands.iter().any(is_sibling)
            })
    }
}
