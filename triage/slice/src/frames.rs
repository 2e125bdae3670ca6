//! The calls of a run, as a tree.

use crate::window::What;
use crate::{Slice, Time};
use rootward_tracer::library::Routine;
use rootward_x86::RED_ZONE;

/// One call of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameId {
    window: u8,
    index: u32,
}

/// What is known of one call.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    /// The caller.
    pub parent: Option<FrameId>,
    /// An address within the instruction that made the call.
    pub call_pc: u64,
    /// That step, if it is in the window.
    pub call: Option<Time>,
    /// Its last step, unless it was still running at the crash.
    pub last: Option<Time>,
    /// The function.
    pub entry: u64,
    /// Where its return address lies.
    pub return_slot: u64,
    /// The library routine that it is.
    pub routine: Option<Routine>,
}

impl Slice<'_> {
    /// The call in which a step ran.
    pub fn frame_of(&self, at: Time) -> FrameId {
        FrameId {
            window: at.window,
            index: self.with_step(at, |_, step| step.frame),
        }
    }

    /// What is known of it.
    pub fn frame(&self, id: FrameId) -> Frame {
        let window = self.window(id.window);
        let it = window.frames[id.index as usize];
        let kept = |tick| {
            let at = window.at_tick(tick);
            let step = &window.steps[at.index as usize];
            (step.tick == tick && !matches!(step.what, What::Mark(_))).then_some(at)
        };
        Frame {
            parent: it.parent.map(|index| FrameId { index, ..id }),
            call_pc: it.call_pc,
            call: it.called.and_then(kept),
            last: it.ended.map(|tick| window.at_tick(tick)),
            entry: it.entry,
            return_slot: it.sp,
            routine: it.routine,
        }
    }

    /// A call and those around it, the innermost first.
    pub fn ancestors(&self, id: FrameId) -> impl Iterator<Item = FrameId> + use<> {
        let window = self.window(id.window);
        std::iter::successors(Some(id), move |id| {
            let index = window.frames[id.index as usize].parent?;
            Some(FrameId { index, ..*id })
        })
    }

    /// What is known of the calls that are running at a step, the innermost first.
    pub fn calls_around(&self, at: Time) -> impl Iterator<Item = Frame> {
        self.ancestors(self.frame_of(at)).map(|it| self.frame(it))
    }

    /// The step that made the call in which a step ran, if it is in the window.
    pub fn caller(&self, at: Time) -> Option<Time> {
        self.frame(self.frame_of(at)).call
    }

    /// Every call on the way to the crash that is no understood routine's, the latest first.
    pub fn frames(&self) -> impl Iterator<Item = FrameId> + use<> {
        let count = self.window(0).frames.len() as u32;
        (0..count).rev().map(|index| FrameId { window: 0, index })
    }

    /// Whether a step ran in a call, or in one that it made.
    pub fn is_within(&self, at: Time, id: FrameId) -> bool {
        at.window == id.window
            && self.with_step(at, |window, step| {
                let frame = &window.frames[id.index as usize];
                frame.called.is_none_or(|called| called < step.tick)
                    && frame.ended.is_none_or(|ended| step.tick <= ended)
            })
    }

    /// The steps of a step's own call that came before it, the nearest first.
    pub fn own_steps_before(&self, at: Time) -> impl Iterator<Item = Time> + use<> {
        let window = self.window(at.window);
        let own = window.steps[at.index as usize].frame;
        let called = window.frames[own as usize].called;
        let mut index = at.index as usize;
        std::iter::from_fn(move || {
            loop {
                index = index.checked_sub(1)?;
                let step = &window.steps[index];
                if called.is_some_and(|called| step.tick <= called) {
                    return None;
                } else if step.frame == own {
                    return Some(window.time(index));
                } else if let Some(tick) = window.frames[step.frame as usize].called {
                    index = index.min(window.at_tick(tick).index as usize + 1);
                }
            }
        })
    }

    /// A step, and those before it whose line it may take if the optimiser has left it none.
    pub fn steps_near(&self, at: Time) -> impl Iterator<Item = Time> + use<> {
        const NEAREST_LINE: usize = 24;
        std::iter::once(at).chain(self.own_steps_before(at).take(NEAREST_LINE))
    }

    /// The call, among those running at a step, whose part of the stack holds an address.
    pub fn stack_owner(&self, at: Time, address: u64) -> Option<FrameId> {
        let sp = self.stack_pointer(at)?;
        let window = self.window(at.window);
        let mut around = self.ancestors(self.frame_of(at));
        around
            .find(|id| address < window.frames[id.index as usize].sp.saturating_add(8))
            .filter(|_| address >= sp.saturating_sub(RED_ZONE))
    }
}
