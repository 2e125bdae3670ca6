//! Decides which crashes of a batch are analysed, and which are filed as their repeats.
//!
//! Crashes are taken smallest first, in rounds. Once a round's shapes are known, each shape goes on
//! by itself: it analyses its first few crashes, tries the rest against those, and starts over with
//! what is left. No step depends on which worker was quicker, so neither do the bugs.

use super::examination::{Examination, Examined};
use super::precedents::{Precedent, Precedents, Screen};
use crate::Error;
use rootward_finding::Shape;
use rootward_store::Crash;
use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

/// No result comes until a round's shapes are known, and this many take a few seconds.
const ROUND: usize = 2048;

/// What a worker is asked to do with a crash.
pub enum Task {
    /// Find its earlier result, or else its shape.
    Look,
    Analyse(Option<Shape>),
    Try(Shape, Arc<[Arc<Precedent>]>),
}

/// What came of a task.
pub enum Done {
    Examined(Examined, Option<Precedent>),
    /// It has no result yet.
    Open(Crash, Option<Shape>),
    /// It stays pending.
    Failed,
}

impl Task {
    pub fn shape(&self) -> Option<u64> {
        match self {
            Self::Look | Self::Analyse(None) => None,
            Self::Analyse(Some(shape)) | Self::Try(shape, _) => Some(shape.key),
        }
    }

    pub fn run(
        self,
        crash: Crash,
        examination: &Examination<'_>,
        screen: Option<&mut (dyn Screen + '_)>,
    ) -> Result<Done, Error> {
        Ok(match (self, screen) {
            (Self::Look, screen) => match (examination.earlier(&crash)?, screen) {
                (Some(earlier), _) => Done::Examined(earlier, None),
                (None, Some(screen)) => {
                    let shape = screen.shape(&examination.input(&crash)?);
                    Done::Open(crash, shape)
                }
                (None, None) => Done::Examined(examination.analyse(crash)?, None),
            },
            (Self::Try(shape, precedents), Some(screen)) => {
                match examination.as_repeat(&crash, (shape, screen), &precedents)? {
                    Some(repeat) => Done::Examined(repeat, None),
                    None => Done::Open(crash, Some(shape)),
                }
            }
            (Self::Analyse(Some(shape)), Some(screen)) => {
                let mut examined = examination.analyse(crash)?;
                let precedent = examination.as_precedent(&mut examined, (shape, screen))?;
                Done::Examined(examined, precedent)
            }
            _ => Done::Examined(examination.analyse(crash)?, None),
        })
    }
}

/// The workers, as the rounds see them.
pub trait Workers {
    fn give(&mut self, crash: Crash, task: Task);
    fn count(&self) -> usize;
    fn has_idle(&self) -> bool;
    /// Waits for any task that was given, and says which shape it had.
    fn take(&mut self) -> (Option<u64>, Done);
    fn file(&mut self, examined: Examined);
}

/// The crashes of one shape.
#[derive(Default)]
struct Alike {
    precedents: Precedents,
    /// What the tasks under way have offered.
    offered: Vec<(Order, Precedent)>,
    has_changed: bool,
    waiting: Vec<(Crash, Shape)>,
    /// How many of the precedents in force have been tried on all that wait.
    tried: usize,
    analysed: usize,
    under_way: usize,
}

type Order = (u64, rootward_store::CrashId);

fn order(crash: &Crash) -> Order {
    (crash.size, crash.id)
}

pub fn run(
    mut crashes: Vec<Crash>,
    examination: &Examination<'_>,
    workers: &mut impl Workers,
) -> Result<(), Error> {
    crashes.sort_by_key(order);
    let (mut crashes, mut shapes) = (crashes.into_iter(), BTreeMap::<u64, Alike>::new());
    while crashes.len() > 0 {
        // The tasks under way that belong to no shape.
        let mut loose = crashes.len().min(ROUND);
        (crashes.by_ref().take(loose)).for_each(|crash| workers.give(crash, Task::Look));
        let mut shapeless = Vec::new();
        for _ in 0..loose {
            match workers.take().1 {
                Done::Examined(examined, _) => workers.file(examined),
                Done::Open(crash, None) => shapeless.push(crash),
                Done::Open(crash, Some(shape)) => {
                    let alike = match shapes.entry(shape.key) {
                        Entry::Occupied(entry) => entry.into_mut(),
                        Entry::Vacant(entry) => entry.insert(Alike {
                            precedents: examination.precedents_of(shape)?,
                            ..Alike::default()
                        }),
                    };
                    alike.waiting.push((crash, shape));
                    alike.tried = 0;
                }
                Done::Failed => {}
            }
        }
        loose = shapeless.len();
        shapeless.sort_by_key(order);
        let mut shapeless = shapeless.into_iter();
        // These may be slow or hang. Left to the end they would keep one worker busy and the rest
        // idle, so they start at once, but on no more than half the workers while others wait.
        let share = workers.count() / 2;
        (shapeless.by_ref().take(share)).for_each(|it| workers.give(it, Task::Analyse(None)));
        // A shape's steps follow one another, so the longest begin first, and go before new ones.
        let mut unstarted = Vec::from_iter(shapes.keys().copied());
        unstarted.sort_by_cached_key(|it| shapes[it].weight());
        let mut busy = 0;
        loop {
            while workers.has_idle()
                && let Some(alike) = unstarted.pop().and_then(|it| shapes.get_mut(&it))
            {
                busy += usize::from(alike.go_on(workers));
            }
            if loose + busy == 0 {
                break;
            }
            while (workers.has_idle() || loose - shapeless.len() < share)
                && let Some(crash) = shapeless.next()
            {
                workers.give(crash, Task::Analyse(None));
            }
            let (shape, done) = workers.take();
            match (shape.and_then(|it| shapes.get_mut(&it)), done) {
                (Some(alike), done) => {
                    alike.note(done, workers);
                    busy -= usize::from(alike.under_way == 0 && !alike.go_on(workers));
                }
                (None, Done::Examined(examined, _)) => {
                    workers.file(examined);
                    loose -= 1;
                }
                (None, _) => loose -= 1,
            }
        }
        let changed = shapes.iter_mut().filter_map(|(shape, alike)| {
            std::mem::take(&mut alike.has_changed).then_some((*shape, &alike.precedents))
        });
        examination.precedents.save(changed)?;
    }
    Ok(())
}

impl Alike {
    /// A guess at how long it will take, for comparing with others.
    fn weight(&self) -> (Option<u32>, usize) {
        let slowest = self.waiting.iter().map(|it| it.1.ticks).max();
        (slowest, self.waiting.len())
    }

    fn note(&mut self, done: Done, workers: &mut impl Workers) {
        self.under_way -= 1;
        match done {
            Done::Examined(examined, precedent) => {
                (self.offered).extend(precedent.map(|it| (order(&examined.crash), it)));
                workers.file(examined);
            }
            Done::Open(crash, shape) => self.waiting.extend(shape.map(|it| (crash, it))),
            Done::Failed => {}
        }
    }

    /// Hands out the next tasks, and says whether there were any.
    fn go_on(&mut self, workers: &mut impl Workers) -> bool {
        self.offered.sort_by_key(|it| it.0);
        for (_, precedent) in self.offered.drain(..) {
            if !self.precedents.is_full() {
                self.precedents.extend([precedent]);
                self.has_changed = true;
            }
        }
        let untried: Arc<[_]> = self.precedents.in_force[self.tried..].into();
        self.tried += untried.len();
        self.waiting.sort_by_key(|it| order(&it.0));
        self.under_way = match untried.is_empty() {
            // A shape that precedents do not settle soon keeps all the workers busy.
            true => (self.analysed / 2).max(1).min(self.waiting.len()),
            false => self.waiting.len(),
        };
        for (crash, shape) in self.waiting.drain(..self.under_way) {
            self.analysed += usize::from(untried.is_empty());
            let task = match untried.is_empty() {
                true => Task::Analyse(Some(shape)),
                false => Task::Try(shape, Arc::clone(&untried)),
            };
            workers.give(crash, task);
        }
        self.under_way > 0
    }
}
