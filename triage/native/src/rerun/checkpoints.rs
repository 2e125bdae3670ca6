//! The states from which re-runs start.
//!
//! A search costs as much as the distance from the checkpoint before it. A checkpoint is a stopped fork
//! of the program, or just the registers and pages in which it differs from such a fork. Re-runs leave
//! them where questions cluster, and the one that has gone unused for longest makes room. Losing one
//! loses only time: the recording's own waypoints are always there to start from.

use super::state::State;
use super::{Cursor, Point, Script};
use crate::MEMORY_ALLOWANCE;
use rootward_timeline::Error;
use rootward_tracee::Tracee;
use std::collections::BTreeMap;

const MOST_CHECKPOINTS: u64 = 48;
const FEWEST_CHECKPOINTS: u64 = 3;

struct Checkpoint {
    state: State,
    last_use: u64,
}

/// Those that re-runs have left behind. The script's waypoints count as checkpoints too.
pub(super) struct Checkpoints {
    kept: BTreeMap<Point, Checkpoint>,
    capacity: usize,
    uses: u64,
}

impl Checkpoints {
    pub(super) fn new(resident: u64) -> Self {
        let capacity =
            (MEMORY_ALLOWANCE / resident.max(1)).clamp(FEWEST_CHECKPOINTS, MOST_CHECKPOINTS);
        Self {
            kept: BTreeMap::new(),
            capacity: capacity as usize,
            uses: 0,
        }
    }

    /// The points of the checkpoints up to and including `point`, from the latest back to a waypoint.
    pub(super) fn back_from(&self, point: Point, script: &Script) -> impl Iterator<Item = Point> {
        let (waypoint, _) = script.waypoint_before(point);
        let kept = self.kept.range(waypoint..=point).rev().map(|(&at, _)| at);
        kept.chain([waypoint])
    }

    /// The latest checkpoint that is not after `point`.
    fn latest<'a>(&'a self, point: Point, script: &'a Script) -> (Point, &'a State) {
        let waypoint = script.waypoint_before(point);
        let kept = self.kept.range(waypoint.0..=point).next_back();
        kept.map_or(waypoint, |(&at, kept)| (at, &kept.state))
    }

    /// Its point.
    pub(super) fn latest_point(&self, point: Point, script: &Script) -> Point {
        self.latest(point, script).0
    }

    /// A process with its code and mappings, for reading only.
    pub(super) fn latest_process(&self, point: Point, script: &Script) -> Tracee {
        self.latest(point, script).1.base.tracee()
    }

    /// A copy of it.
    pub(super) fn start_before(&mut self, point: Point, script: &Script) -> Result<Cursor, Error> {
        let (at, state) = self.latest(point, script);
        let cursor = Cursor::new(at, state, script)?;
        self.uses += 1;
        if let Some(kept) = self.kept.get_mut(&at) {
            kept.last_use = self.uses;
        }
        Ok(cursor)
    }

    /// Keeps the state of a copy that stands at a point, in place of the least recently used if need be.
    pub(super) fn keep(&mut self, cursor: Cursor) -> Result<(), Error> {
        if self.kept.len() >= self.capacity {
            let oldest = self.kept.iter().min_by_key(|(_, kept)| kept.last_use);
            let oldest = oldest.map(|(&at, _)| at).unwrap_or_default();
            self.kept.remove(&oldest);
        }
        let (at, state) = cursor.into_state()?;
        self.uses += 1;
        let last_use = self.uses;
        self.kept.insert(at, Checkpoint { state, last_use });
        Ok(())
    }
}
