//! Rounds of kills, full disks, cut files and damaged bytes. `scripts/check-faults` runs many.
//!
//! In each round a `child` process works on a store of its own, a `fault` strikes, and the
//! `verdict` compares the store with what the child was promised. A round follows from its seed,
//! but for the instant at which a kill lands.

mod child;
#[path = "../common/mod.rs"]
mod common;
mod fault;
mod verdict;

use child::{Child, Work};
use fastrand::Rng;
use fault::{Fault, Harm};
use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};
use verdict::Ending;

const TEST: &str = "after_any_fault_the_store_is_whole_or_says_what_is_missing";

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

#[test]
fn after_any_fault_the_store_is_whole_or_says_what_is_missing() {
    child::work_if_asked();
    let first = setting("FAULT_SEED", 0);
    let mut tally = BTreeMap::<_, BTreeMap<Ending, u64>>::new();
    for seed in first..first + setting("FAULT_ROUNDS", 48) {
        // Any 16 rounds in a row have each fault in each kind of work.
        let work = Work::ALL[seed as usize % 4];
        let fault = Fault::ALL[seed as usize / 4 % 4];
        let ending = std::panic::catch_unwind(|| round(seed, work, fault));
        let ending = ending.unwrap_or_else(|_| panic!("seed {seed} failed: {fault:?} in {work:?}"));
        let endings = tally.entry((fault, work)).or_default();
        *endings.entry(ending).or_default() += 1;
    }
    for ((fault, work), endings) in tally {
        println!("{fault:?} in {work:?}: {endings:?}");
    }
}

fn round(seed: u64, work: Work, fault: Fault) -> Ending {
    let mut rng = Rng::with_seed(seed);
    let disk = fault::small_disk().unwrap_or_else(env::temp_dir);
    let folder = tempfile::tempdir_in(disk).unwrap();
    let folder = folder.path();
    fs::create_dir(folder.join("backups")).unwrap();
    let is_old = rng.u8(..5) == 0;
    if is_old {
        common::unpack_format_1(&folder.join("store"));
    }
    // With no step before it, the fault strikes the making or the upgrade of the store.
    let steps = match fault {
        Fault::Kill | Fault::FullDisk if rng.u8(..3) == 0 => 0,
        _ => rng.u64(1..8),
    };
    let mut child = Child::start(folder, work);
    assert_eq!(child.take_steps(steps), 0, "a step failed before any fault");
    let harm = strike(fault, &mut child, folder, &mut rng);
    verdict::judge(folder, &child.promised, &harm, is_old)
}

fn strike(fault: Fault, child: &mut Child, folder: &Path, rng: &mut Rng) -> Harm {
    match fault {
        Fault::Kill => {
            child.kill_at_work(rng);
            Harm::default()
        }
        Fault::FullDisk => {
            let full = fault::fill_disk(folder, child.id(), rng);
            let failures = child.take_steps(rng.u64(1..6));
            if rng.u8(..4) == 0 {
                drop(full);
                child.kill();
            } else {
                drop(full);
                assert_eq!(child.take_steps(2), 0, "it did not recover by itself");
                child.close();
            }
            Harm {
                was_refused: failures > 0,
                ..Harm::default()
            }
        }
        Fault::Cut | Fault::Damage => {
            let spoil = |rng: &mut Rng| fault::spoil(&folder.join("store"), fault, rng);
            match rng.u8(..4) {
                0 => {
                    child.close();
                    return Harm {
                        was_closed: true,
                        ..spoil(rng)
                    };
                }
                1 => {
                    child.kill_at_work(rng);
                    return spoil(rng);
                }
                _ => {}
            }
            let harm = spoil(rng);
            child.take_steps(rng.u64(1..4));
            if rng.bool() {
                child.close();
            } else {
                child.kill();
            }
            harm
        }
    }
}
