//! Ranks the causes of a crash, from its slice and the evidence of experiments. It starts no process
//! and words nothing.
//!
//! `failure` reads what broke. The module for that kind of fault then names *suspects* on both sides
//! of the broken relation, each with a weight from `weights`; the line that failed is always one.
//! `evidence` raises a suspect whose value no passing run has, and lowers one whose value is
//! common. `verdict` takes the heaviest, and says how sure that is. `docs/internals/rules.md` has the rules.

mod bounds;
mod check;
mod constant;
mod damage;
mod evidence;
mod failure;
mod guard;
mod helpers;
mod ignored;
mod inputs;
mod intake;
mod lifetime;
mod loops;
mod number;
mod object;
mod pointer;
mod pool;
mod probe;
mod provenance;
mod recursion;
mod spot;
mod story;
mod suspect;
mod topic;
mod trail;
mod unset;
mod verdict;
mod weights;
mod wrap;

pub use evidence::Observed;
pub use recursion::explain_recursion;
pub use verdict::{Explanation, Trials};

use itertools::Itertools;
use rootward_experiment::{Change, Reading};
use rootward_finding::{Access, Kind, Place};
use rootward_slice::{Slice, Time};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use suspect::{Fault, Suspect};

/// What the end of the run, or a report of it, says by itself.
#[derive(Clone, Debug)]
pub struct Symptom {
    /// What it looks like.
    pub kind: Kind,
    /// The bad access, and its first bad byte.
    pub access: Option<(Access, u64)>,
    /// Whether a report says that a pointer was null.
    pub is_about_null: bool,
    /// Whether a report says that the program itself had poisoned that byte.
    pub is_about_pool: bool,
    /// How many bytes that access covers.
    pub length: Option<u64>,
    /// The object that a sanitizer names.
    pub region: Option<Range<u64>>,
    /// The line that a panic's, an assertion's or UBSan's message names.
    pub location: Option<Place>,
    /// Which check on arithmetic failed there. All those of one expression have one column.
    pub check: Option<String>,
    /// Whether that is a check for overflow.
    pub is_overflow: bool,
}

/// What passing runs have shown of a reading.
pub type Evidence<'a> = &'a dyn Fn(Reading) -> Option<Observed>;

/// The suspects of one crash, the likeliest first.
pub struct Diagnosis<'a> {
    case: Case<'a>,
    fault: Fault,
    suspects: Vec<Suspect>,
}

struct Case<'a> {
    slice: &'a Slice<'a>,
    symptom: &'a Symptom,
    evidence: Evidence<'a>,
    /// How many more nodes may be visited. It is a count, so that load cannot change an answer.
    allowance: Cell<usize>,
    spans: RefCell<FxHashMap<(u64, usize), u32>>,
}

/// None if the crash never passes through the program's own code.
pub fn diagnose<'a>(
    slice: &'a Slice<'a>,
    symptom: &'a Symptom,
    evidence: Evidence<'a>,
) -> Option<Diagnosis<'a>> {
    const MOST_NODES: usize = 3_000_000;
    let case = Case {
        slice,
        symptom,
        evidence,
        allowance: Cell::new(MOST_NODES),
        spans: RefCell::default(),
    };
    let (fault, suspects) = case.accuse()?;
    let suspects = case.rank(&fault, suspects);
    (!suspects.is_empty()).then_some(Diagnosis {
        case,
        fault,
        suspects,
    })
}

impl Diagnosis<'_> {
    /// How many suspects experiments are spent on.
    const TRIED: usize = 5;

    /// The bytes of the input behind the likeliest suspects.
    pub fn fields(&self) -> Vec<Range<u64>> {
        let tried = self.suspects.iter().take(Self::TRIED);
        let fields = tried.flat_map(|it| self.case.bytes_behind(it).into_iter().take(2));
        fields.unique().collect()
    }

    /// Tells whether a run has come to the likeliest suspect's place.
    pub fn place(&self) -> Reading {
        self.case.reach_of(&self.suspects[0])
    }

    /// Tells whether a run has come to the place of the fault.
    pub fn place_of_fault(&self) -> Option<Reading> {
        self.case.reach_of_fault(&self.fault)
    }

    /// The change that should cure the crash, if the likeliest suspect is its cause.
    pub fn change(&self) -> Option<(Reading, Change)> {
        self.case.cure(&self.suspects[0])
    }

    /// Takes the suspect on this line for the likeliest, as experiments once did.
    pub fn favour(&mut self, place: &Place) {
        let index = self
            .suspects
            .iter()
            .position(|it| it.spot.is_on_line(place));
        self.suspects[..=index.unwrap_or(0)].rotate_right(1);
    }

    /// Whether its value lies beyond those of runs that pass, so that there is a limit in between.
    pub fn has_limit(&self) -> bool {
        let contrast = self.suspects[0].contrast;
        contrast.is_some_and(|it| it.side != crate::probe::Side::Zero)
    }

    /// The step at which the program failed.
    pub fn crash(&self) -> Time {
        self.fault.crash
    }
}
