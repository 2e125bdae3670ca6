//! What a build's instructions see on the user's clean inputs. That does not depend on any crash, so
//! it is measured once and shared.

use parking_lot::{Mutex, RwLock};
use rootward_experiment::{Lab, Profile, Setup};
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// For all the inputs together, in equal shares. It is a count, so that load cannot change a profile.
const MOST_STEPS: u64 = 20_000_000_000;
const MOST_STEPS_A_RUN: u64 = 100_000_000;
const KEPT_PROFILES: usize = 4;

#[derive(Default)]
pub(crate) struct Profiles(Mutex<VecDeque<(u64, Arc<Measured>)>>);

/// Every thread that needs a profile helps to measure it. The order of its runs does not matter.
#[derive(Default)]
struct Measured {
    next: AtomicUsize,
    /// Held for reading by each thread that is measuring.
    work: RwLock<()>,
    profile: Mutex<Arc<Profile>>,
}

impl Profiles {
    pub(crate) fn of(&self, setup: &Setup<'_>, clean: &[Vec<u8>]) -> Arc<Profile> {
        let key = key(setup, clean);
        let measured = {
            let mut kept = self.0.lock();
            let known = kept
                .iter()
                .position(|it| it.0 == key)
                .and_then(|at| kept.remove(at));
            kept.push_front(known.unwrap_or((key, Arc::default())));
            kept.truncate(KEPT_PROFILES);
            kept[0].1.clone()
        };
        let working = measured.work.read();
        measured.help(setup, clean);
        drop(working);
        drop(measured.work.write());
        measured.profile.lock().clone()
    }
}

fn key(setup: &Setup<'_>, clean: &[Vec<u8>]) -> u64 {
    let version = setup.launch.program.metadata().ok();
    let version = version.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
    let mut hasher = DefaultHasher::new();
    (format!("{:?}", setup.launch), version, clean).hash(&mut hasher);
    hasher.finish()
}

impl Measured {
    /// An input that crashes, or runs past its share, is left out.
    fn help(&self, setup: &Setup<'_>, clean: &[Vec<u8>]) {
        let share = (MOST_STEPS / clean.len().max(1) as u64).min(MOST_STEPS_A_RUN);
        let mut inputs =
            std::iter::from_fn(|| clean.get(self.next.fetch_add(1, Ordering::Relaxed))).peekable();
        // A run that passes the limit on time or memory ends its lab.
        while let Some(input) = inputs.peek() {
            let Ok(mut lab) = Lab::open(&Setup { input, ..*setup }) else {
                self.next.store(clean.len(), Ordering::Relaxed);
                return;
            };
            for input in inputs.by_ref() {
                lab.observe(input, share);
                if !lab.is_open() {
                    break;
                }
            }
            let mut profile = self.profile.lock();
            lab.add_to(Arc::make_mut(&mut profile));
        }
    }
}
