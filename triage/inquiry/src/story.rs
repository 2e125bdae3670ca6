//! Finds the steps of a stored finding in a new recording, without repeating its experiments.

use crate::{Error, Inquiry, Point};
use rootward_diagnose::{Trials, diagnose};
use rootward_finding::{Kind, Place, Step};
use rootward_slice::{Slice, Time};

pub(crate) struct Story {
    crash: Time,
    /// Each of the finding's steps that the rules came to again.
    steps: Vec<Option<Time>>,
}

impl<'a> Inquiry<'a> {
    fn story(&self, slice: &'a Slice<'a>) -> &Story {
        self.story.get_or_init(|| {
            let finding = self.run.finding;
            let mut diagnosis = diagnose(slice, self.run.symptom, &|_| None);
            let told = diagnosis.as_mut().map(|it| {
                it.favour(&finding.cause.place);
                it.explain(Trials::default())
            });
            let mut told = told.map_or(Vec::new(), |it| {
                Vec::from_iter(it.steps.into_iter().zip(it.times))
            });
            let find = |step: &Step| {
                let is_it = |it: &Step| {
                    it.place.is_same_line(&step.place)
                        && std::mem::discriminant(&it.fact) == std::mem::discriminant(&step.fact)
                };
                told.remove(told.iter().position(|it| is_it(&it.0))?).1
            };
            Story {
                steps: finding.steps.iter().map(find).collect(),
                crash: diagnosis.map_or(slice.end().0, |it| it.crash()),
            }
        })
    }

    /// The last of the user's own steps before the failure.
    pub(crate) fn crash(&self) -> Point {
        let Some(slice) = self.run.slice else {
            return Point::End;
        };
        // Only a run that unwinds its stack goes on after it has failed.
        let last = match self.run.symptom.kind {
            Kind::Panic | Kind::UncaughtException => self.story(slice).crash,
            _ => slice.end().0,
        };
        Point::Step(self.own_step(slice, last))
    }

    /// The finding's step with this index, and whether it is sure to be the run of its line that triage meant.
    pub(crate) fn step(&self, index: usize) -> Result<(Point, bool), Error> {
        let steps = &self.run.finding.steps;
        let step = steps.get(index).ok_or(Error::NoSuchStep(steps.len()))?;
        if index + 1 == steps.len() {
            return Ok((self.crash(), true));
        }
        let slice = self.slice()?;
        let known = &self.story(slice).steps;
        if let Some(at) = known[index] {
            return Ok((Point::Step(at), true));
        }
        let next = known[index..].iter().find_map(|it| *it);
        let is_on_line = |place: &Place| place.is_same_line(&step.place);
        let mut runs = self.runs_of_line(slice, next.unwrap_or(slice.end().0), &is_on_line);
        let at = runs.next().ok_or(Error::StepNotFound)?;
        Ok((Point::Step(at), false))
    }
}
