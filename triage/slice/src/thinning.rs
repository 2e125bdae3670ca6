//! Keeps a long window small, by dropping the middle turns of its hot loops.
//!
//! What sets a loop up runs once, and what crashes comes last. So the start and the end stay whole,
//! and in between each instruction keeps its first few runs.

use crate::window::{Mark, Step, What, Window};
use crate::{Node, Slice};
use rootward_timeline::Registers;
use rootward_tracer::KernelEffect;
use rootward_x86::Reg;

const KEPT_AT_START: usize = 1 << 20;
const KEPT_AT_END: usize = 1 << 20;
const MOST_STEPS: usize = 4 << 20;
const KEPT_RUNS: u8 = 16;

#[derive(Default)]
pub(crate) struct Thinning {
    /// The steps before this one have been dealt with.
    done: usize,
    /// How often each instruction has been kept since the start's steps.
    runs: Vec<u8>,
}

impl Thinning {
    pub fn is_due(window: &Window) -> bool {
        window.steps.len() > MOST_STEPS
    }

    /// The steps from this one on have been taken back.
    pub fn rewind(&mut self, index: usize) {
        self.done = self.done.min(index);
    }

    pub fn thin(&mut self, window: &mut Window) {
        let start = self.done.max(KEPT_AT_START);
        let end = (window.steps.len() - KEPT_AT_END).max(start);
        let mut registers = window.general_before(start);
        self.runs.resize(window.instructions.len(), 0);
        let (mut steps, mut values) = (start, window.steps[start].values as usize);
        let (mut is_in_gap, count) = (false, window.steps.len());
        for index in start..count {
            let step = window.steps[index];
            let is_kept = index >= end || self.keeps(&step, is_in_gap);
            // A gap has dropped at least one step, so its mark has room.
            if is_kept && is_in_gap {
                window.steps[steps] = Step {
                    tick: step.tick - 1,
                    what: What::Mark(window.marks.len() as u32),
                    values: values as u32,
                    ..step
                };
                registers.pc = window.pc(&step);
                window.marks.push(Mark {
                    registers,
                    moment: None,
                    effect: KernelEffect::None,
                    follows_gap: true,
                });
                steps += 1;
            }
            is_in_gap = !is_kept;
            if index < end {
                follow(window, &step, &mut registers);
                self.done = steps + usize::from(is_kept);
            }
            if is_kept {
                let width = window.logged(&step).map_or(0, |it| usize::from(it.width));
                let own = step.values as usize;
                window.values.copy_within(own..own + width, values);
                window.steps[steps] = Step {
                    values: values as u32,
                    ..step
                };
                (steps, values) = (steps + 1, values + width);
            }
        }
        window.steps.truncate(steps);
        window.values.truncate(values);
    }

    fn keeps(&mut self, step: &Step, is_in_gap: bool) -> bool {
        match step.what {
            What::Mark(_) => true,
            What::Call(_) => !is_in_gap,
            What::Instruction(number) => {
                let runs = &mut self.runs[number as usize];
                *runs = runs.saturating_add(1);
                *runs <= KEPT_RUNS
            }
        }
    }
}

impl Window {
    pub fn index_thinning(&mut self) {
        let is_thinned = |step: &Step| self.mark(step).is_some_and(|it| it.moment.is_none());
        let steps = (0..).zip(&self.steps);
        self.thinned = steps.filter(|it| is_thinned(it.1)).map(|it| it.0).collect();
    }
}

impl Slice<'_> {
    /// Whether steps were dropped between a value's making and its use. An earlier run of an
    /// instruction may then stand in for the one that counts.
    pub fn may_stand_in(&self, node: &Node) -> bool {
        let thinned = &self.window(node.at.window).thinned;
        let after = thinned.partition_point(|&it| it <= node.at.index);
        node.at.is_beside(node.used.at)
            && thinned
                .get(after)
                .is_some_and(|&it| it <= node.used.at.index)
    }
}

fn follow(window: &Window, step: &Step, registers: &mut Registers) {
    let mut set = |reg: Reg| {
        if let Some(value) = window.register_after(step, reg) {
            registers.general[reg.number()] = value;
        }
    };
    match window.logged(step) {
        Some(logged) => logged.instruction.changes.general().for_each(set),
        None => Reg::general().for_each(&mut set),
    }
}
