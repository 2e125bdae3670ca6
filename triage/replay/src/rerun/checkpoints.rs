//! Stopped copies from which re-runs start.

use super::sensors::PERIOD;
use super::{Cursor, Point, Script};
use crate::Error;
use crate::log::Trigger;
use crate::process::{ARCH_SET_CPUID, Fork, Parent, RawRegisters, Tracee};
use std::collections::BTreeMap;

const MOST_CHECKPOINTS: u64 = 48;
const FEWEST_CHECKPOINTS: u64 = 3;
/// What the checkpoints would take if they shared no page.
const MEMORY_ALLOWANCE: u64 = 2 << 30;

struct Checkpoint {
    fork: Fork,
    registers: RawRegisters,
    last_use: u64,
}

pub(super) struct Checkpoints {
    kept: BTreeMap<Point, Checkpoint>,
    /// The parent of every copy, and the checkpoint at the start. It is dropped last.
    origin: Checkpoint,
    capacity: usize,
    uses: u64,
}

impl Checkpoints {
    pub(super) fn new(fork: Fork, script: &Script, resident: u64) -> Result<Self, Error> {
        let (tracee, gadget, registers) = (fork.tracee, script.gadget, script.log.start.registers);
        let call = |number, arguments: &[u64]| gadget.call(tracee, &registers, number, arguments);
        let stage =
            |words: [u64; 4]| gadget.stage(tracee, words.map(u64::to_le_bytes).as_flattened());
        tracee.swap_signal_mask(0)?;
        // Dead copies then vanish at once.
        let ignore = stage([libc::SIG_IGN as u64, 0, 0, 0])?;
        call(
            libc::SYS_rt_sigaction,
            &[libc::SIGCHLD as u64, ignore, 0, 8],
        )?;
        // Trapping these makes every context switch dearer.
        if script
            .log
            .events
            .iter()
            .all(|event| event.trigger != Trigger::Emulated)
        {
            let _ = call(
                libc::SYS_prctl,
                &[libc::PR_SET_TSC as u64, libc::PR_TSC_ENABLE as u64],
            );
            let _ = call(libc::SYS_arch_prctl, &[ARCH_SET_CPUID, 1]);
        }
        gadget.set_timer_period(tracee, PERIOD.as_micros() as u64)?;

        let capacity =
            (MEMORY_ALLOWANCE / resident.max(1)).clamp(FEWEST_CHECKPOINTS, MOST_CHECKPOINTS);
        Ok(Self {
            kept: BTreeMap::new(),
            origin: Checkpoint {
                fork,
                registers,
                last_use: 0,
            },
            capacity: capacity as usize,
            uses: 0,
        })
    }

    /// The points of the checkpoints up to and including `point`, the latest first.
    pub(super) fn back_from(&self, point: Point) -> impl Iterator<Item = Point> {
        let kept = self.kept.range(..=point).rev().map(|(&at, _)| at);
        kept.chain([Point::default()])
    }

    /// The latest checkpoint that is not after `point`, for reading only.
    pub(super) fn latest_process(&self, point: Point) -> Tracee {
        let kept = self.kept.range(..=point).next_back();
        kept.map_or(&self.origin, |(_, kept)| kept).fork.tracee
    }

    /// A copy of the latest checkpoint that is not after `point`.
    pub(super) fn start_before(&mut self, point: Point, script: &Script) -> Result<Cursor, Error> {
        let (at, checkpoint, parent) = match self.kept.range_mut(..=point).next_back() {
            Some((&at, checkpoint)) => (at, checkpoint, Parent::Shared),
            None => (Point::default(), &mut self.origin, Parent::Original),
        };
        self.uses += 1;
        checkpoint.last_use = self.uses;
        let (gadget, registers) = (script.gadget, &checkpoint.registers);
        let fork = Fork::of(checkpoint.fork.tracee, gadget, registers, parent)?;
        Ok(Cursor::new(fork, at, registers, script)?)
    }

    /// Keeps a copy that stands at a point, in place of the least recently used if need be.
    pub(super) fn keep(&mut self, cursor: Cursor) -> Result<(), Error> {
        if self.kept.len() >= self.capacity {
            let oldest = self.kept.iter().min_by_key(|(_, kept)| kept.last_use);
            let oldest = oldest.map(|(&at, _)| at).unwrap_or_default();
            self.kept.remove(&oldest);
        }
        let (at, fork) = cursor.into_checkpoint();
        self.uses += 1;
        let registers = fork.tracee.registers()?;
        self.kept.insert(
            at,
            Checkpoint {
                fork,
                registers,
                last_use: self.uses,
            },
        );
        Ok(())
    }
}
