//! A place that may be the cause.

use crate::helpers::Handover;
use crate::object::Target;
use crate::probe::{Contrast, Probe};
use crate::spot::Spot;
use crate::{Case, weights};
use rootward_finding::{Access, Fact, Kind, Place, Topic};
use rootward_slice::{Node, Operation, Origin, Time, Use};

#[derive(Clone)]
pub(crate) struct Suspect {
    pub spot: Spot,
    pub fact: Fact,
    pub weight: f32,
    /// The value that a report shows there.
    pub value: Option<Use>,
    /// Where runs that pass can be compared.
    pub probe: Option<Probe>,
    pub contrast: Option<Contrast>,
    /// The links that carried its value towards the fault, the newest first.
    pub links: Vec<Node>,
    /// What says which bytes of the input lie behind it.
    pub sources: Vec<Use>,
    /// The place by which its bug is known, if that is not its own.
    pub origin: Option<Place>,
    pub discriminator: Option<String>,
    pub topics: Vec<Topic>,
    /// The kind of fault, if it is this suspect that makes it one.
    pub kind: Option<Kind>,
    /// Whether the fault itself shows it to be the cause.
    pub is_proven: bool,
}

/// What broke.
pub(crate) struct Fault {
    pub kind: Kind,
    /// The most dangerous bad access.
    pub access: Option<Access>,
    pub target: Option<Target>,
    /// What is told after the cause, oldest first. The last is the crash.
    pub events: Vec<(Time, Fact)>,
    pub crash: Time,
}

impl Suspect {
    pub fn new(spot: Spot, fact: Fact, weight: f32) -> Self {
        Self {
            spot,
            fact,
            weight,
            value: None,
            probe: None,
            contrast: None,
            links: Vec::new(),
            sources: Vec::new(),
            origin: None,
            discriminator: None,
            topics: Vec::new(),
            kind: None,
            is_proven: false,
        }
    }
}

impl Fault {
    pub fn new(kind: Kind, at: Time, fact: Fact) -> Self {
        Self {
            kind,
            access: None,
            target: None,
            events: vec![(at, fact)],
            crash: at,
        }
    }
}

pub(crate) fn scaled(suspects: Vec<Suspect>, factor: f32) -> impl Iterator<Item = Suspect> {
    suspects.into_iter().map(move |it| Suspect {
        weight: it.weight * factor,
        ..it
    })
}

impl Case<'_> {
    /// Gives a suspect the value that it has once it is whole, and a way to measure that.
    pub fn suspect_at(
        &self,
        handover: Handover,
        links: &[Node],
        fact: Fact,
        weight: f32,
    ) -> Suspect {
        let Handover { spot, helper, link } = handover;
        let on_line = (0..=link)
            .rev()
            .take_while(|&it| it == link || self.is_at(links[it].at, &spot));
        let shapes = |&it: &usize| {
            self.is_assembly(&links[it])
                || matches!(
                    links[it].origin,
                    Origin::Computed(Operation::Recode | Operation::Mask, _)
                )
        };
        let whole = on_line.filter(shapes).last().unwrap_or(link);
        let used = links[whole].used;
        let call = helper.filter(|it| it.level == 0 && whole == link && used.address().is_none());
        let returned = call.and_then(|it| {
            let size = self.slice.result_size(links[link].at).unwrap_or(used.size);
            self.probe_of_call(
                self.slice.frame(it.frame).call?,
                used.value?,
                size.min(used.size),
            )
        });
        let same = (0..=whole).rev().take_while(|&it| {
            it == whole || matches!(links[it].origin, Origin::Copy(_) | Origin::Parts(_))
        });
        let same = Vec::from_iter(
            same.map(|it| &links[it])
                .filter(|it| self.slice.is_user(it.used.at)),
        );
        let holders = same.iter().take(4);
        let mut holders =
            holders.flat_map(|it| self.slice.destination(it).into_iter().chain([it.used]));
        // A helper has a name of its own for what it fills, which means nothing on the suspect's line.
        let is_in_helper = |it: &Use| {
            let inner = self.spot(it.at);
            self.is_at(it.at, &spot) && inner.is_some_and(|it| !it.is_same_call(&spot))
        };
        let named = holders.find(|it| !is_in_helper(it) && self.slice.name(it).is_some());
        Suspect {
            value: named.or(Some(used)),
            probe: returned.or_else(|| same.iter().find_map(|it| self.probe(it))),
            links: links[..=whole].to_vec(),
            sources: vec![used],
            ..Suspect::new(spot, fact, weight)
        }
    }

    /// Whether a suspect's line makes another number of its value, as `n = 255 - *p` does of `*p`.
    pub fn is_reworked(&self, suspect: &Suspect) -> bool {
        let mut later = suspect.links.iter().rev().skip(1);
        later.any(|it| {
            !matches!(it.origin, Origin::Copy(_) | Origin::Parts(_))
                && self.is_at(it.at, &suspect.spot)
        })
    }

    /// Weighs the evidence, and keeps the heaviest suspect of each line.
    pub fn rank(&self, fault: &Fault, mut suspects: Vec<Suspect>) -> Vec<Suspect> {
        let neighbours_past = self.neighbours_past(fault);
        let is_harness = |it: &Suspect| self.slice.is_harness(&it.spot.place);
        let has_library = !suspects.iter().all(is_harness);
        for suspect in &mut suspects {
            if has_library && is_harness(suspect) && !suspect.is_proven {
                suspect.weight *= weights::IN_HARNESS;
            }
            self.weigh(suspect, neighbours_past);
        }
        suspects.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let mut ranked = Vec::<Suspect>::new();
        for suspect in suspects {
            if !ranked
                .iter()
                .any(|it| it.spot.is_on_line(&suspect.spot.place))
            {
                let (weight, spot, fact) = (suspect.weight, &suspect.spot, &suspect.fact);
                let (value, contrast) = (suspect.probe.map(|it| it.value), suspect.contrast);
                tracing::debug!("{weight:.2} {} {fact:?} {value:?} {contrast:?}", spot.place);
                ranked.push(suspect);
            }
        }
        ranked
    }
}
