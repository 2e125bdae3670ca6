//! Call stacks, and what in them identifies a crash.

use crate::user_code::{UserCode, bare_name, is_harness};
use nix::libc::{SI_KERNEL, SIGTRAP};
use rootward_finding::Place;
use rootward_symbols::{AddressSpace, Frame, Symbols};
use rootward_timeline::{End, Moment, Registers, Timeline};
use std::collections::BTreeMap;

/// The frames that are unwound. It is enough to see a long cycle of recursion several times over.
const DEEPEST: usize = 1024;

/// The user's frames that make a signature.
const SIGNATURE_FRAMES: usize = 3;

/// A function on the stack this many times is taken to be part of a recursion.
const RECURRING: usize = 4;

pub(crate) fn address_space(symbols: &Symbols, timeline: &dyn Timeline) -> AddressSpace {
    rootward_tracer::address_space(symbols, timeline.mappings())
}

pub(crate) fn frames(
    timeline: &mut dyn Timeline,
    at: Moment,
    space: &AddressSpace,
    limit: usize,
) -> Vec<Frame> {
    let registers = timeline.registers(at).by_dwarf_number();
    let mut read = |address, buffer: &mut [u8]| {
        let count = timeline.read(at, address, buffer);
        count.is_ok_and(|count| count == buffer.len())
    };
    space.unwind(&registers, &mut read, limit)
}

/// One thread at one moment.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// Innermost first, with inlined frames.
    pub stack: Vec<Place>,
    pub registers: Option<Registers>,
}

impl Snapshot {
    pub(crate) fn take(symbols: &Symbols, timeline: &mut dyn Timeline, at: Moment) -> Self {
        let space = address_space(symbols, timeline);
        let frames = frames(timeline, at, &space, DEEPEST);
        let mut addresses = Vec::from_iter(frames.iter().map(Frame::instruction));
        // `int3` is reported once it has run, and what follows it may be another line or function.
        if let (end, End::Signal { number, code, .. }) = timeline.end()
            && (end, number, code) == (at, SIGTRAP, SI_KERNEL)
            && let Some(innermost) = addresses.first_mut()
        {
            *innermost = innermost.saturating_sub(1);
        }
        Self {
            stack: (addresses.into_iter().flat_map(|it| space.places(it))).collect(),
            registers: Some(timeline.registers(at)),
        }
    }
}

/// Names a frame without its line. A stripped program has only offsets to go by, and an address
/// outside any file is the input's doing.
pub(crate) fn name(place: &Place) -> String {
    match &place.function {
        Some(function) => bare_name(function).to_owned(),
        None if place.module.is_empty() => "?".to_owned(),
        None => place.to_string(),
    }
}

/// The frames of a stack that are the user's own, innermost first.
pub(crate) struct UserFrames<'a> {
    frames: Vec<&'a Place>,
    innermost: Option<&'a Place>,
}

impl<'a> UserFrames<'a> {
    pub(crate) fn of(stack: &'a [Place], user_code: &UserCode<'_>) -> Self {
        let mut frames: Vec<_> = stack.iter().filter(|at| user_code.contains(at)).collect();
        // Whatever calls the harness is a fuzzer's driver, even if no rule knows it.
        if let Some(harness) = frames.iter().position(|place| is_harness(place)) {
            frames.truncate(harness + 1);
        }
        Self {
            frames,
            innermost: stack.first(),
        }
    }

    /// The innermost of them, or else the innermost frame of all.
    pub(crate) fn site(&self) -> Place {
        let site = self.frames.first().copied().or(self.innermost);
        site.cloned().unwrap_or_default()
    }

    /// The function that called the site's.
    pub(crate) fn caller(&self) -> Option<String> {
        self.frames.get(1).map(|place| name(place))
    }

    /// The functions that recur, by name, each with its frames.
    fn cycle(&self) -> BTreeMap<String, Vec<&'a Place>> {
        let mut functions = BTreeMap::<_, Vec<_>>::new();
        for &place in &self.frames {
            functions.entry(name(place)).or_default().push(place);
        }
        functions.retain(|_, places| places.len() >= RECURRING);
        functions
    }

    /// A call in the recursion, chosen so that it does not matter where in the cycle the stack ends.
    pub(crate) fn recursive_call(&self) -> Option<Place> {
        let (_, places) = self.cycle().pop_first()?;
        let recurs = |place: &&Place| places.iter().filter(|other| *other == place).count() > 2;
        let calls = places.iter().copied().filter(recurs);
        calls
            .min_by_key(|place| (place.line, place.offset))
            .cloned()
    }

    /// Names the functions of the recursion, if there is one.
    pub(crate) fn cycle_signature(&self) -> Option<String> {
        let names: Vec<_> = self.cycle().into_keys().collect();
        (!names.is_empty()).then(|| names.join(", "))
    }

    /// Names the innermost functions.
    pub(crate) fn signature(&self) -> String {
        let callers = self.frames.iter().skip(1).filter(|at| !is_harness(at));
        let mut names: Vec<_> = callers.map(|place| name(place)).collect();
        let site = self.site();
        names.insert(0, name(&site));
        names.dedup();
        names.truncate(SIGNATURE_FRAMES);
        // A harness or `main` that holds its bugs itself has one name for them all.
        match (self.frames.len(), site.line, site.function_line) {
            (1, Some(line), Some(first)) => format!("{}+{}", names[0], line.saturating_sub(first)),
            (1, ..) if site.function.is_some() => format!("{} at {site}", names[0]),
            _ => names.join(" < "),
        }
    }
}
