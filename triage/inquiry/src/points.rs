//! Points in time, and the names by which an asker knows them.

use crate::{Error, Inquiry};
use rootward_finding::Place;
use rootward_slice::{Slice, Time};
use rootward_timeline::{Moment, Timeline};
use rustc_hash::FxHashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

/// A time in the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    /// Just before a step of the slice.
    Step(Time),
    /// The end of the recording.
    End,
    /// Just after a write that a watchpoint saw.
    Written(Moment),
}

/// A point, and the user's line that was running then.
#[derive(Clone, Debug)]
pub struct Site {
    /// What [`Inquiry::find`] takes for this point.
    pub handle: String,
    /// The line.
    pub place: Place,
}

/// The innermost of the user's places of a step's own instruction.
pub(crate) fn own_place(slice: &Slice<'_>, at: Time) -> Option<Place> {
    Some(slice.user_places(slice.pc(at)).last()?.1.clone())
}

impl<'a> Inquiry<'a> {
    /// The point that is called `crash`, `cause`, `step:N`, `FILE:LINE`, `FILE:LINE#N` or by its
    /// handle. Also says whether it is sure to be the turn of a loop that was meant.
    pub fn find(&self, name: &str) -> Result<(Point, bool), Error> {
        let number = |text: &str| text.parse::<usize>().map_err(|_| Error::NoSuchPoint);
        let finding = self.run.finding;
        let (point, is_sure) = match (name, name.rsplit_once(':')) {
            ("crash", _) => (self.crash(), true),
            ("cause", _) => self.step(finding.cause.step.ok_or(Error::StepNotFound)?)?,
            (_, Some(("step", index))) => self.step(number(index)?.wrapping_sub(1))?,
            (_, Some((rest, last))) => {
                let (last, turn) = last.split_once('#').unwrap_or((last, "1"));
                // A column may follow, as in the places that answers give.
                let with_column = rest.rsplit_once(':').filter(|it| number(it.1).is_ok());
                let (file, line) = with_column.unwrap_or((rest, last));
                self.line(Path::new(file), number(line)?, number(turn)?)?
            }
            (_, None) => (self.by_handle(name)?, true),
        };
        Ok((point, is_sure && self.has_sure_moment(point)))
    }

    /// The point at which a point's line has run, and whether it is sure to be found again.
    pub fn after_line(&self, point: Point) -> Result<(Point, bool), Error> {
        let (slice, at) = self.time(point)?;
        let at = self.own_step(slice, at);
        let last = self.visit(slice, at).last().copied().unwrap_or(at);
        let next = self.own_steps_after(slice, last).next();
        let next = Point::Step(next.ok_or(Error::NothingAfter)?);
        Ok((next, self.has_sure_moment(next)))
    }

    pub(crate) fn moment(&self, point: Point) -> Result<Moment, Error> {
        let at = match point {
            Point::End => return Ok(self.run.timeline.end().0),
            Point::Written(moment) => return Ok(moment),
            Point::Step(at) => at,
        };
        if let Some(known) = self.moments.borrow().get(&point) {
            return Ok(*known);
        }
        let moment = self.slice()?.moment(at).ok_or(Error::Lost)?;
        self.moments.borrow_mut().insert(point, moment);
        Ok(moment)
    }

    fn has_sure_moment(&self, point: Point) -> bool {
        let step = self.time(point).ok().filter(|_| point != self.crash());
        step.is_none_or(|(slice, at)| slice.has_sure_moment(at))
    }

    /// `turn` counts back from the crash, starting at 1.
    fn line(&self, file: &Path, line: usize, turn: usize) -> Result<(Point, bool), Error> {
        let slice = self.slice()?;
        let is_on_line = |place: &Place| {
            place.line.is_some_and(|it| it as usize == line)
                && (place.file.as_ref()).is_some_and(|it| Path::new(it).ends_with(file))
        };
        let (end, mut count) = (slice.end().0, 0);
        let runs = self.runs_of_line(slice, end, &is_on_line);
        let index = turn.checked_sub(1).ok_or(Error::NoSuchPoint)?;
        let at = runs.inspect(|_| count += 1).nth(index);
        let at = at.ok_or(Error::LineNotRun(count))?;
        let is_sure = !slice.lacks_steps(at, end) || slice.earlier_runs(at).next().is_none();
        Ok((Point::Step(at), is_sure))
    }

    /// The first step of each run of a line up to `last`, the latest first.
    pub(crate) fn runs_of_line(
        &self,
        slice: &'a Slice<'a>,
        last: Time,
        is_on_line: &dyn Fn(&Place) -> bool,
    ) -> impl Iterator<Item = Time> {
        let mut known = FxHashMap::default();
        let mut holds = move |at: &Time| {
            let pc = slice.pc(*at);
            let look = || slice.user_places(pc).iter().any(|it| is_on_line(&it.1));
            *known.entry(pc).or_insert_with(look)
        };
        let mut start = move |from: Time| {
            let mut steps = std::iter::once(from).chain(slice.steps_before(from));
            let at = steps.find(&mut holds)?;
            let run = self.steps_on_line(slice, at, is_on_line);
            Some(run.first().copied().unwrap_or(at))
        };
        let first = start(last);
        std::iter::successors(first, move |it| start(slice.steps_before(*it).next()?))
    }

    /// A step of the main stretch is named by its number, which is the same in the next recording.
    pub(crate) fn handle(&self, point: Point) -> String {
        let tick = self.time(point).ok().and_then(|(it, at)| it.tick(at));
        let (letter, number) = tick.map(|it| ('m', it as usize)).unwrap_or_else(|| {
            let mut known = self.handed_out.borrow_mut();
            let index = known.iter().position(|it| *it == point);
            known.extend(index.is_none().then_some(point));
            ('x', index.unwrap_or(known.len() - 1))
        });
        let mut check = DefaultHasher::new();
        (self.run.input, self.run.slice.map(Slice::length), number).hash(&mut check);
        tick.is_none().then(std::process::id).hash(&mut check);
        format!("{letter}{number}-{:04x}", check.finish() as u16)
    }

    fn by_handle(&self, name: &str) -> Result<Point, Error> {
        let parts = name.split_once('-').and_then(|it| it.0.split_at_checked(1));
        let point = match parts.map(|(letter, number)| (letter, number.parse::<u32>())) {
            Some(("m", Ok(tick))) => self.slice()?.at_tick(tick).map(Point::Step),
            Some(("x", Ok(index))) => self.handed_out.borrow().get(index as usize).copied(),
            _ => return Err(Error::NoSuchPoint),
        };
        (point.filter(|it| self.handle(*it) == name)).ok_or(Error::StaleHandle)
    }

    /// Names a point, and says where the user's code was.
    pub fn site(&self, point: Point) -> Result<Site, Error> {
        if let Ok((slice, at)) = self.time(point) {
            return Ok(self.site_of(slice, at));
        }
        let mut stack = self.stack(point)?;
        let own = stack.iter().position(|it| it.is_own).unwrap_or(0);
        Ok(Site {
            handle: self.handle(point),
            place: (stack.drain(..).nth(own)).map_or_else(Place::default, |it| it.place),
        })
    }

    pub(crate) fn site_of(&self, slice: &'a Slice<'a>, at: Time) -> Site {
        Site {
            handle: self.handle(Point::Step(at)),
            place: self.line_of(slice, at),
        }
    }

    /// Code that the optimiser has merged has no line, so a step there takes that of the one before.
    pub(crate) fn line_of(&self, slice: &'a Slice<'a>, at: Time) -> Place {
        let own = self.own_step(slice, at);
        let mut places = slice.steps_near(own).filter_map(|it| own_place(slice, it));
        (places.find(|it| !it.lacks_line())).unwrap_or_else(|| slice.place(slice.pc(own)))
    }

    /// A step itself if it is the user's, or else the user's call that it ran in.
    pub(crate) fn own_step(&self, slice: &'a Slice<'a>, at: Time) -> Time {
        let caller = |it: &Time| slice.caller(*it);
        let own = std::iter::successors(Some(at), caller).find(|it| slice.is_user(*it));
        own.unwrap_or(at)
    }

    pub(crate) fn time(&self, point: Point) -> Result<(&'a Slice<'a>, Time), Error> {
        match (self.slice()?, point) {
            (slice, Point::Step(at)) => Ok((slice, at)),
            _ => Err(Error::OutsideSlice),
        }
    }
}
