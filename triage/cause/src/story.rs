//! Words a verdict: the cause, and the steps from there to the crash.

use crate::flow::Site;
use crate::names::Name;
use crate::run::{Link, Origin, Point, Run};
use crate::step::Step;
use crate::x86::{signed, truncate};
use crate::{Access, Result, Traced, Untraced};
use rootward_finding::{Cause, Confidence, Evidence, Fact, Kind, Method, Place};
use rootward_symbols::Shape;
use std::ops::Range;

/// Of a longer stretch of copies, only this many are shown at either end.
const SHOWN_AT_EACH_END: usize = 4;

/// A cause, and the chain that has been laid from it so far. Rules add to the chain as they return.
pub struct Verdict {
    pub kind: Kind,
    pub discriminator: Option<String>,
    unnamed_discriminator: Option<String>,
    pub input_offsets: Vec<Range<u64>>,
    pub access: Option<Access>,
    earlier: Vec<Step>,
    cause: Step,
    later: Vec<Beat>,
}

enum Beat {
    Told(Step),
    /// Links, oldest first. Most are not worth showing, so they are named only at the end.
    Carried(Vec<Link>),
}

/// A step at a site, with no variable.
pub fn step(site: &Site, note: impl Into<String>) -> Step {
    Step {
        at: site.at,
        place: site.place.clone(),
        variable: None,
        value: None,
        note: note.into(),
        evidence: site.at.evidence(),
    }
}

/// A name in backticks, or the words that stand in for a missing one.
pub fn quoted(name: Option<&Name>, otherwise: &str) -> String {
    name.map_or_else(
        || otherwise.to_owned(),
        |name| format!("`{}`", without_indexes(&name.text)),
    )
}

/// A name that is the same for every input: `rows[…].width`.
pub fn without_indexes(name: &str) -> String {
    let mut pieces = name.split('[');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |text, piece| {
        format!(
            "{text}[…{}",
            piece.trim_start_matches(|c: char| c.is_ascii_digit())
        )
    })
}

/// A number as a person would write it.
pub fn written(number: u64, size: u8, name: Option<&Name>) -> String {
    const SMALL: u64 = 1 << 24;
    let has_shape = |shape| name.is_some_and(|name| name.has_shape(shape));
    let is_part = name
        .and_then(|name| name.ty.as_ref()?.size())
        .is_some_and(|whole| whole > size.into());
    let (number, with_sign) = (truncate(number, size), signed(number, size));
    match number {
        0 if has_shape(Shape::Pointer) => "null".to_owned(),
        _ if has_shape(Shape::Float) && size == 4 => format!("{:?}", f32::from_bits(number as u32)),
        _ if has_shape(Shape::Float) && size == 8 => format!("{:?}", f64::from_bits(number)),
        _ if has_shape(Shape::Pointer) => format!("{number:#x}"),
        _ if has_shape(Shape::Signed) && !is_part => with_sign.to_string(),
        _ if has_shape(Shape::Unsigned) || number < SMALL => number.to_string(),
        _ if with_sign.unsigned_abs() < SMALL => with_sign.to_string(),
        _ => format!("{number:#x}"),
    }
}

impl Verdict {
    /// The step's note is the summary, so it must hold no number that varies with the input.
    pub fn new(kind: Kind, cause: Step) -> Self {
        Self {
            kind,
            discriminator: None,
            unnamed_discriminator: None,
            input_offsets: Vec::new(),
            access: None,
            earlier: Vec::new(),
            cause,
            later: Vec::new(),
        }
    }

    /// Tells this bug from others on its line by a variable's name, or by what stands in for that.
    pub fn told_apart_by(mut self, name: Option<String>, stand_in: Option<String>) -> Self {
        (self.discriminator, self.unnamed_discriminator) = match name {
            Some(name) => (Some(name), stand_in),
            None => (stand_in, None),
        };
        self
    }

    /// Adds a step that comes before all the others.
    pub fn after(mut self, step: Step) -> Self {
        self.earlier.insert(0, step);
        self
    }

    pub fn then(mut self, step: Step) -> Self {
        self.later.push(Beat::Told(step));
        self
    }

    /// Adds the links that carried the value on, given newest first.
    pub fn via(mut self, links: &[Link]) -> Self {
        self.later
            .push(Beat::Carried(links.iter().rev().cloned().collect()));
        self
    }

    pub fn tell(self, run: &mut Run<'_>, crash: Point, with_moments: bool) -> Result<Traced> {
        if !run.is_user(&self.cause.place) {
            return Err(Untraced::Lost(
                "the chain never reaches the program's own code",
            ));
        }
        let cause = Cause {
            place: self.cause.place.clone(),
            variables: Vec::from_iter(self.cause.variable.clone()),
            method: Method::ReverseExecution,
            confidence: Confidence::Medium,
            fact: Fact::Worded {
                sentence: self.cause.note.clone(),
                value: None,
            },
            step: Some(self.earlier.len()),
            support: Vec::new(),
            discriminator: self.discriminator,
            unnamed_discriminator: self.unnamed_discriminator,
        };
        let mut steps = self.earlier;
        steps.push(self.cause);
        for beat in self.later {
            match beat {
                Beat::Told(step) => steps.push(step),
                Beat::Carried(links) => narrate(run, &links, &mut steps)?,
            }
        }
        let located = steps.iter().filter(|_| with_moments);
        let moments = located.map(|it| it.moment(run).ok().flatten()).collect();
        Ok(Traced {
            kind: self.kind,
            cause,
            steps: steps.into_iter().map(Into::into).collect(),
            moments,
            input_offsets: self.input_offsets,
            access: self.access,
            partly_replayed: run.has_skipped_check,
            crash: crash.anchor,
        })
    }
}

fn narrate(run: &mut Run<'_>, links: &[Link], steps: &mut Vec<Step>) -> Result<()> {
    let mut shown: Vec<(Place, &Link)> = Vec::new();
    for link in links {
        let is_notable = match link.origin {
            Origin::Argument(_) | Origin::Returned(_) => true,
            _ => link.value.address().is_some(),
        };
        let place = run
            .places(link.at.pc)
            .into_iter()
            .find(|place| run.is_user(place));
        // A function's prologue only moves its arguments into its frame.
        let Some(place) = place.filter(|place| is_notable && !is_prologue(run, link, place)) else {
            continue;
        };
        let is_same_line = |other: &Place| {
            (&other.file, other.line) == (&place.file, place.line) && place.line.is_some()
        };
        if shown.last().is_some_and(|(last, _)| is_same_line(last)) {
            shown.pop();
        }
        if !shown
            .iter()
            .map(|(place, _)| place)
            .chain(steps.last().map(|it| &it.place))
            .any(is_same_line)
        {
            shown.push((place, link));
        }
    }
    let omitted = SHOWN_AT_EACH_END..shown.len().saturating_sub(SHOWN_AT_EACH_END);
    for (index, (place, link)) in shown.into_iter().enumerate() {
        if omitted.contains(&index) {
            continue;
        }
        let mut step = run.step_of(link, place)?;
        if index == omitted.end && !omitted.is_empty() {
            step.note = format!("{}, after {} more copies", step.note, omitted.len());
        }
        steps.push(step);
    }
    Ok(())
}

fn is_prologue(run: &Run<'_>, link: &Link, place: &Place) -> bool {
    const LONGEST_PROLOGUE: u64 = 64;
    let entry = run.entry(link.at.pc);
    let is_own_slot = link.value.address().is_some() && !run.is_shared_store(link);
    let opens_function = entry.is_some_and(|entry| {
        let is_same_line = run
            .places(entry)
            .last()
            .is_some_and(|first| first.line == place.line);
        is_same_line && (place.line.is_some() || link.at.pc.wrapping_sub(entry) < LONGEST_PROLOGUE)
    });
    is_own_slot && opens_function
}

impl Run<'_> {
    /// The name of what a link's instruction or call set.
    pub fn name_of_result(&mut self, link: &Link) -> Result<Option<Name>> {
        let written = match link.value.address() {
            Some(address) if link.writer.is_none() => {
                self.name_written(link.at, address, link.value.size)?
            }
            _ => None,
        };
        if written.is_some() {
            Ok(written)
        } else {
            self.name(&link.value)
        }
    }

    fn step_of(&mut self, link: &Link, place: Place) -> Result<Step> {
        let function = |run: &Self, at: Point| format!("`{}`", run.function_name(at.pc));
        let (name, note) = match (&link.origin, &link.writer) {
            (Origin::Argument(_), _) => {
                (None, format!("passed to {}", function(self, link.value.at)))
            }
            (Origin::Returned(inner), _) => {
                (None, format!("returned by {}", function(self, inner.at)))
            }
            (_, Some(call)) => (
                self.name_of_result(link)?,
                format!("copied by `{}`", call.name()),
            ),
            _ => {
                let name = self.name_of_result(link)?;
                let note = format!("stored in {}", quoted(name.as_ref(), "memory"));
                (name, note)
            }
        };
        Ok(Step {
            at: link.at,
            place,
            value: self
                .number(&link.value)?
                .map(|number| written(number, link.value.size, name.as_ref())),
            variable: name.map(|name| name.text),
            note,
            evidence: link.evidence,
        })
    }

    /// The step at which the run failed.
    pub fn fault_step(&mut self, at: Point, note: impl Into<String>) -> Step {
        let by_sanitizer = self.report.is_some_and(|report| report.is_memory_error());
        Step {
            evidence: if by_sanitizer {
                Evidence::Sanitizer
            } else {
                Evidence::Fault
            },
            ..step(&self.user_site(at), note)
        }
    }
}
