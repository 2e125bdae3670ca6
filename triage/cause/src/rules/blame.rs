//! Turns the birth of a bad value into a verdict.

use super::unset;
use super::wording::{Subject, Wording};
use crate::flow::{Birth, Born, Lifted, Site};
use crate::names::Name;
use crate::run::{Link, Location, Origin, Run};
use crate::step::Step;
use crate::story::{Verdict, quoted, step, written};
use crate::{Result, Untraced};
use rootward_finding::Kind;
use std::ops::Range;

/// How many links after the cause are searched for the name that the value was given there.
const FURTHEST_NAME: usize = 8;

pub fn birth(run: &mut Run<'_>, birth: &Birth, kind: Kind, subject: Subject) -> Result<Verdict> {
    let (mut links, mut born) = (birth.trail.links.clone(), birth.born.clone());
    if let (Born::Constant | Born::Unset, Some(step)) = (&born, birth.trail.last_step()) {
        // A counter that started well went wrong by counting.
        links.truncate(step + 1);
        born = Born::Computed;
    } else if born == Born::Unset && is_read_only(run, &links) {
        // A constant in the program's file is like one in its code.
        links.pop();
        if let Some(load) = links.last_mut() {
            load.origin = Origin::Constant;
        }
        born = Born::Constant;
    }
    let Some(last) = links.last().filter(|_| born != Born::Unknown) else {
        return Err(Untraced::Lost(
            "the bad value's trail gives out, or is too long to follow",
        ));
    };
    if born == Born::Unset || (born == Born::Constant && unset::clears_a_record(run, &links)?) {
        let oldest_store = links
            .iter()
            .rposition(|link| link.value.address().is_some());
        let store = oldest_store.unwrap_or(links.len() - 1);
        return Ok(unset::filled(run, &links[store], kind)?.via(&links[..store]));
    }
    let (cause, input_offsets) = place(run, &links, &born)?;
    let mut verdict = match from_harness(run, &links[..=cause.link], &cause.site, subject)? {
        Some((index, taken)) => Verdict::new(kind, taken).via(&links[..index]),
        None => {
            // A value from before a loop that was leapt over is not the one that did the harm.
            let is_current = birth.trail.turns.iter().all(|turn| turn.end > cause.link);
            let number = run.number(&links[cause.link].value)?.filter(|_| is_current);
            let name = name_at(run, &links[..=cause.link], &cause.site)?;
            let wording = Wording {
                what: quoted(name.as_ref(), subject.noun()),
                source: cause.helper.clone().or_else(|| library_name(last)),
                is_null: subject == Subject::Pointer && number == Some(0),
                is_input: !input_offsets.is_empty(),
                subject,
            };
            let told = Step {
                value: number
                    .map(|number| written(number, links[cause.link].value.size, name.as_ref())),
                variable: name.map(|name| name.text),
                evidence: links[cause.link].evidence,
                ..step(&cause.site, wording.summary(&born))
            };
            Verdict::new(kind, told).via(&links[..cause.link])
        }
    };
    if cause.helper.is_some() && matches!(born, Born::Constant | Born::Result) {
        let failure = step(&run.user_site(last.at), "the result is made here");
        let value = last
            .value
            .known
            .map(|number| written(number, last.value.size, None));
        verdict = verdict.after(Step { value, ..failure });
    }
    if born == Born::Read && last.writer.is_some() {
        // One call may fill a whole header.
        verdict.discriminator = run.name(&last.value)?.and_then(|name| name.field());
    }
    verdict.input_offsets = input_offsets;
    Ok(verdict)
}

/// The line to blame for the last link's value, and the bytes of the input that it came from.
fn place(run: &mut Run<'_>, links: &[Link], born: &Born) -> Result<(Lifted, Vec<Range<u64>>)> {
    let at_link = |run: &mut Run<'_>, link: usize| Lifted {
        site: run.user_site(links[link].at),
        link,
        helper: None,
    };
    let last = links.len() - 1;
    let lifted = run
        .lift_by_returns(links)?
        .filter(|_| *born != Born::Wrapped);
    // The trail may have gone after one byte of a word, but all of the word is the input's.
    let input_offsets = run.input_offsets(&links[lifted.as_ref().map_or(last, |it| it.link)])?;
    let is_from_helper = matches!(born, Born::Read | Born::Constant | Born::Result)
        || !input_offsets.is_empty()
        || run.is_in_getter(links[last].at.pc);
    let mut cause = lifted
        .filter(|_| is_from_helper)
        .unwrap_or_else(|| at_link(run, last));

    // An optimiser loads one constant for several stores, and gives merged code no line or the
    // wrong one. The store still has its own.
    let is_own_constant = *born == Born::Constant && cause.helper.is_none();
    let is_merged = cause.site.place.column.is_none()
        || (cause.helper.is_none() && run.is_in_getter(cause.site.at.pc));
    if is_own_constant && let Some(store) = first_store(links) {
        cause = at_link(run, store);
    } else if is_merged && let Some(store) = first_store(&links[..cause.link]) {
        let stored = at_link(run, store);
        let (pc, own_pc) = (stored.site.at.pc, cause.site.at.pc);
        if stored.site.place.column.is_some()
            && run.function_name(pc) == run.function_name(own_pc)
            && !run.is_in_getter(pc)
        {
            cause = Lifted {
                helper: cause.helper,
                ..stored
            };
        }
    }
    Ok((cause, input_offsets))
}

/// A value that a fuzzer's driver or harness made is at fault where the code under test first uses
/// it. Gives that use, and the index of its link.
fn from_harness(
    run: &mut Run<'_>,
    links: &[Link],
    made: &Site,
    subject: Subject,
) -> Result<Option<(usize, Step)>> {
    let is_tested =
        |run: &Run<'_>, site: &Site| run.is_user(&site.place) && !run.is_harness(&site.place);
    if is_tested(run, made) {
        return Ok(None);
    }
    for (index, link) in links.iter().enumerate().rev() {
        let is_only_moved = run.is_local(&link.value)
            || (link.value.address().is_none() && link.copied().is_some());
        if index > 0 && is_only_moved {
            continue;
        }
        let used = run.user_site(link.value.at);
        // A harness with no code under test is still better than its driver.
        if is_tested(run, &used) || (index == 0 && !run.is_user(&made.place)) {
            let name = run.name(&link.value)?;
            let what = quoted(name.as_ref(), subject.noun());
            let note = format!("{what} comes from the fuzzer and {}", subject.consequence());
            let variable = name.map(|name| name.text);
            return Ok(Some((
                index,
                Step {
                    variable,
                    ..step(&used, note)
                },
            )));
        }
    }
    Ok(None)
}

/// Whether the last link's value was loaded from memory that the program cannot write.
fn is_read_only(run: &Run<'_>, links: &[Link]) -> bool {
    let [_, .., last] = links else { return false };
    let mapping = last
        .value
        .address()
        .and_then(|address| run.mapping(address));
    mapping.is_some_and(|mapping| !mapping.writable)
}

fn library_name(link: &Link) -> Option<String> {
    match &link.origin {
        Origin::Library(call) => Some(call.name().to_owned()),
        _ => None,
    }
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
