//! Turns the birth of a bad value into a verdict.

use super::unset;
use crate::flow::{Birth, Born, Site};
use crate::names::Name;
use crate::run::{Link, Location, Origin, Run};
use crate::step::Step;
use crate::story::{Verdict, quoted, step, written};
use crate::x86::WORD;
use crate::{Result, Untraced};
use rootward_finding::Kind;
use rootward_symbols::Shape;

/// How many links after the cause are searched for the name that the value was given there.
const FURTHEST_NAME: usize = 8;

/// What the bad value was used as.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Pointer,
    Index,
    Length,
    Bound,
    Size,
    Divisor,
    Checked,
}

impl Subject {
    fn noun(self) -> &'static str {
        match self {
            Self::Pointer => "a pointer",
            Self::Index => "an index",
            Self::Length => "a length",
            Self::Bound => "a loop's bound",
            Self::Size => "a block's size",
            Self::Divisor => "a divisor",
            Self::Checked => "a value",
        }
    }

    fn consequence(self) -> &'static str {
        match self {
            Self::Pointer => "is no valid address",
            Self::Index | Self::Length | Self::Bound => "is not kept within the buffer",
            Self::Size => "is too small",
            Self::Divisor => "is not checked before a division",
            Self::Checked => "fails a later check",
        }
    }
}

pub fn birth(run: &mut Run<'_>, birth: &Birth, kind: Kind, subject: Subject) -> Result<Verdict> {
    let mut links = &birth.trail.links[..];
    let mut born = birth.born.clone();
    // A counter that started well went wrong by counting.
    if let (Born::Constant | Born::Unset, Some(step)) = (&born, birth.trail.last_step()) {
        (links, born) = (&links[..=step], Born::Computed);
    }
    let lost = || Untraced::Lost("the bad value's trail gives out");
    let (last, later) = links
        .split_last()
        .filter(|_| born != Born::Unknown)
        .ok_or_else(lost)?;
    if born == Born::Unset || (born == Born::Constant && clears_a_record(run, later.last(), last)?)
    {
        return never_set(run, links, kind, subject);
    }
    let lifted = run
        .lift_by_returns(links)?
        .filter(|_| born != Born::Wrapped);
    // The trail may have gone after one byte of a word, but all of the word is the input's.
    let input_offsets = run.input_offsets(lifted.as_ref().map_or(last, |it| &links[it.link]))?;
    let is_shared_result = matches!(born, Born::Read | Born::Constant | Born::Result)
        || !input_offsets.is_empty()
        || run.is_in_getter(last.at.pc);
    let (mut site, mut index, helper) = match lifted.filter(|_| is_shared_result) {
        Some(lifted) => (lifted.site, lifted.link, lifted.helper),
        None => (run.user_site(last.at), later.len(), None),
    };
    if born == Born::Constant
        && helper.is_none()
        && let Some(store) = first_store(links)
    {
        // An optimiser loads one constant for several stores, so only the store's line is sure.
        (site, index) = (run.user_site(links[store].at), store);
    }
    let is_unsure =
        site.place.column.is_none() || (helper.is_none() && run.is_in_getter(site.at.pc));
    if is_unsure && let Some(store) = first_store(&links[..index]) {
        // Code that an optimiser merged has no line or the wrong one, but its store still has its own.
        let stored = run.user_site(links[store].at);
        if stored.place.column.is_some()
            && run.function_name(stored.at.pc) == run.function_name(site.at.pc)
            && !run.is_in_getter(stored.at.pc)
        {
            (site, index) = (stored, store);
        }
    }
    if let Some(mut verdict) = from_harness(run, &links[..=index], &site, kind, subject)? {
        verdict.input_offsets = input_offsets;
        return Ok(verdict);
    }
    let name = name_at(run, &links[..=index], &site)?;
    let is_counted = birth.trail.turns.iter().any(|turn| turn.end <= index);
    let number = if is_counted {
        None
    } else {
        run.number(&links[index].value)?
    };
    let source = match (&last.origin, &helper) {
        (_, Some(helper)) => Some(helper.clone()),
        (Origin::Library(call), None) => Some(call.name().to_owned()),
        _ => None,
    };
    let wording = Wording {
        what: quoted(name.as_ref(), subject.noun()),
        source,
        is_null: subject == Subject::Pointer && number == Some(0),
        is_input: !input_offsets.is_empty(),
        subject,
    };
    let cause = Step {
        value: number.map(|number| written(number, links[index].value.size, name.as_ref())),
        variable: name.map(|name| name.text),
        evidence: links[index].evidence,
        ..step(&site, wording.summary(&born))
    };
    let mut verdict = Verdict::new(kind, cause).via(&links[..index]);
    if let (Some(_), Born::Constant | Born::Result) = (&helper, &born) {
        let failure = step(&run.user_site(last.at), "the result is made here");
        let value = last
            .value
            .known
            .map(|number| written(number, last.value.size, None));
        verdict = verdict.after(Step { value, ..failure });
    }
    if born == Born::Read && last.writer.is_some() {
        verdict.discriminator = run.name(&last.value)?.and_then(|name| name.field());
    }
    verdict.input_offsets = input_offsets;
    Ok(verdict)
}

/// A value that a fuzzer's driver or harness made is at fault where the code under test first takes it.
fn from_harness(
    run: &mut Run<'_>,
    links: &[Link],
    site: &Site,
    kind: Kind,
    subject: Subject,
) -> Result<Option<Verdict>> {
    if run.is_user(&site.place) && !run.is_harness(&site.place) {
        return Ok(None);
    }
    let is_use =
        |link: &Link| !matches!(link.origin, Origin::Argument(_)) && !run.is_local(&link.value);
    let uses: Vec<_> = (0..links.len())
        .rev()
        .filter(|&index| index == 0 || is_use(&links[index]))
        .collect();
    for index in uses {
        let link = &links[index];
        let is_passed_on = index > 0 && link.value.address().is_none() && link.copied().is_some();
        let used = run.user_site(link.value.at);
        let is_tested = run.is_user(&used.place) && !run.is_harness(&used.place);
        if !is_passed_on && (is_tested || (index == 0 && !run.is_user(&site.place))) {
            let name = run.name(&link.value)?;
            let what = quoted(name.as_ref(), subject.noun());
            let cause = Step {
                variable: name.map(|name| name.text),
                ..step(
                    &used,
                    format!(
                        "{what} comes from the fuzzer's harness and {}",
                        subject.consequence()
                    ),
                )
            };
            return Ok(Some(Verdict::new(kind, cause).via(&links[..index])));
        }
    }
    Ok(None)
}

fn never_set(run: &mut Run<'_>, links: &[Link], kind: Kind, subject: Subject) -> Result<Verdict> {
    let last = links.len() - 1;
    let is_template = links[last]
        .value
        .address()
        .is_some_and(|it| run.mapping(it).is_some_and(|it| !it.writable));
    if !is_template {
        let store = first_store(links)
            .filter(|_| links[last].value.address().is_none())
            .unwrap_or(last);
        return Ok(unset::filled(run, &links[store], kind)?.via(&links[..store]));
    }
    // A constant in the program's file is like one in its code.
    let mut trail = crate::flow::Trail::default();
    trail.links = links[..last.max(1)].to_vec();
    if let Some(load) = trail.links.last_mut() {
        load.origin = Origin::Constant;
    }
    birth(
        run,
        &Birth {
            trail,
            born: Born::Constant,
        },
        kind,
        subject,
    )
}

/// Whether a constant's store was meant for a whole struct, and not for the field that was read.
fn clears_a_record(run: &mut Run<'_>, later: Option<&Link>, birth: &Link) -> Result<bool> {
    let store = [Some(birth), later]
        .into_iter()
        .flatten()
        .find(|link| link.value.address().is_some());
    let Some(store) =
        store.filter(|store| store.value.known == Some(0) && run.is_shared_store(store))
    else {
        return Ok(false);
    };
    let in_allocator = run
        .activations(store.at, 1)
        .first()
        .is_some_and(|it| run.is_allocator(it));
    let Some(address) = store.value.address().filter(|_| in_allocator) else {
        return Ok(false);
    };
    let is_wide = run
        .instruction(store.at.pc)?
        .store()
        .is_some_and(|it| u64::from(it.size) > WORD);
    let written = run.name_written(store.at, address, store.value.size)?;
    let read = run.name(&store.value)?;
    let is_meant = written.is_some_and(|written| match read {
        Some(read) => written.field() == read.field(),
        None => written.has_shape(Shape::Pointer),
    });
    Ok(is_wide || !is_meant)
}

/// The store that a value went to straight from the register in which it was made.
fn first_store(links: &[Link]) -> Option<usize> {
    let is_move = |link: &Link| matches!(link.origin, Origin::Constant | Origin::Copy(_));
    let in_register = |link: &Link| matches!(link.value.location, Location::Register(_));
    let index = links
        .iter()
        .rposition(|link| !(is_move(link) && in_register(link)))?;
    (is_move(&links[index]) && links[index].value.address().is_some()).then_some(index)
}

/// The variable that took the value at the cause, which is the last of these links.
fn name_at(run: &mut Run<'_>, links: &[Link], site: &Site) -> Result<Option<Name>> {
    for link in links.iter().rev().take(FURTHEST_NAME) {
        let is_here = |run: &Run<'_>, pc| {
            run.places(pc)
                .iter()
                .any(|place| place.function == site.place.function)
        };
        let is_named_here = match link.value.address() {
            Some(_) => is_here(run, link.at.pc),
            None => is_here(run, link.value.at.pc),
        };
        if matches!(link.origin, Origin::Argument(_)) {
            break;
        }
        if is_named_here && let Some(name) = run.name_of_result(link)? {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

struct Wording {
    what: String,
    /// The function that returned it.
    source: Option<String>,
    is_null: bool,
    is_input: bool,
    subject: Subject,
}

impl Wording {
    fn summary(&self, born: &Born) -> String {
        let (what, consequence) = (&self.what, self.subject.consequence());
        match (born, &self.source) {
            (Born::Constant | Born::Result, Some(source)) if self.is_null => {
                format!("`{source}` returns null, which is not checked")
            }
            (Born::Constant | Born::Result, Some(source)) => {
                format!("the result of `{source}` is not checked")
            }
            (Born::Constant, None) if self.is_null => format!("{what} is set to null"),
            (Born::Constant, None) => format!("{what} is set to a constant that {consequence}"),
            (Born::Wrapped, _) => format!("the arithmetic for {what} wraps around"),
            (Born::Read, _) | (_, Some(_)) if self.is_input => {
                format!("{what} is read from the input and {consequence}")
            }
            (Born::Read, _) => format!("{what} is read from a buffer and {consequence}"),
            _ if self.is_input => format!("{what} is computed from the input and {consequence}"),
            _ => format!("{what} is computed here and {consequence}"),
        }
    }
}
