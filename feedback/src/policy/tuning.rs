//! Every number that shapes a campaign, each with its reason.

use super::{KnownBugs, Strategy};
use std::time::Duration;

/// What a campaign follows unless told otherwise. In `docs/benchmarks.md` no model adds to it.
pub const STRATEGY: Strategy = Strategy::Even;
/// What the target of `rootward fuzz` does unless told otherwise.
pub const KNOWN_BUGS: KnownBugs = KnownBugs::Skip;
/// Where the fuzzers leave no core free, triage rests this many times as long as it has worked. It
/// shares the core meanwhile, so it gets about a tenth of it.
pub const REST_PER_TRIAGE: u32 = 4;
/// With more clean inputs, a young queue doubles again before triage has got through them.
pub const MOST_CLEAN_WHILE_PACED: usize = 100;

// The gate

/// An entry whose score reaches this behaves like past crashes. Models are trained on balanced sets.
pub const SIMILAR_FROM: f64 = 0.5;
/// The chance that a vetoed entry is mutated all the same, and the least that any entry gets. A
/// model can be wrong, and AFL++ neglects its whole queue while a favoured entry waits unfuzzed.
pub const LEAST_WEIGHT: f32 = 0.05;
/// The share of a queue that stays wanted, whatever the model says.
pub const FLOOR_SHARE: f64 = 0.25;
/// So that a small queue still has some variety.
pub const FLOOR_ENTRIES: usize = 3;
/// How many known bugs an entry's offspring may hit in a row at no cost. One can be bad luck.
pub const FREE_REPEATS: u32 = 1;
/// An entry rests while it has had over one part in this many of its instance's time.
pub const SHARES_OF_TIME: u32 = 500;
/// But it always gets this long, which is some hundred executions under ASan.
pub const SHORTEST_SHARE: Duration = Duration::from_millis(200);
/// The seeds have the fuzzer to themselves for this long. From then on their time grows with the
/// root of the campaign's: to a quarter of five minutes, and a sixtieth of a day.
pub const SEEDS_ALONE: Duration = Duration::from_secs(20);
/// That time is split into at least this many parts, since a lone seed is often a mere stub.
pub const LEAST_SEED_PARTS: usize = 8;

// Switching

/// How long to go without a crash before a switch. Cached measurements make a switch free, so this
/// need only be long enough for the fuzzer to visit the entries that it is now allowed.
pub const SWITCH_AFTER: Duration = Duration::from_secs(30);
/// How many of the latest crashes count as recent.
pub const RECENT_CRASHES: usize = 8;
/// How many of them must share a cause. It is also over half of them.
pub const SHARING_CRASHES: usize = 5;
/// An event set gets this long before repeats can end its turn, or a rich bug would make it flap.
pub const SHORTEST_TURN: Duration = Duration::from_secs(5);

// Training

/// The data must grow by this factor to be worth another training, unless it has a new bug.
pub const GROWTH: f64 = 1.5;
/// After a training, rest this many times as long as it took: it gets under 5% of one CPU.
pub const REST_PER_TRAINING: u32 = 20;
/// And at least this long, so that a burst of new bugs makes one training.
pub const SHORTEST_REST: Duration = Duration::from_secs(5);
/// The most crashes in one training. A network of 30 weights learns little from more.
pub const MOST_CRASHES: usize = 96;
/// How many queue entries a training takes for each crash. Profiling them is most of its cost, and
/// the first model should come early.
pub const CLEAN_PER_CRASH: usize = 4;
/// The most that it takes.
pub const MOST_CLEAN: usize = 192;

// Measuring

/// An input that runs for longer stays unmeasured, unless the target has a time limit of its own.
/// It is twice what AFL++ calls a hang.
pub const LONGEST_RUN: Duration = Duration::from_secs(2);
/// Measuring may run flat out for this long, which covers the rush at a campaign's start.
pub const MEASURING_BURST: Duration = Duration::from_secs(5);
/// Beyond that it gets one part in this many of one CPU.
pub const MEASURING_SHARE: u32 = 20;
