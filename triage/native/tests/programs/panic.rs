//! Stores each input byte in `SEEN` on a second thread, which then panics or overflows its stack.

use std::collections::HashSet;
use std::hint::black_box;
use std::io::Read;
use std::sync::atomic::{AtomicU64, Ordering};

static SEEN: AtomicU64 = AtomicU64::new(0);

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(recurse(depth + 1)) + 1 }
}

fn main() {
    eprintln!("seen={:p}", &SEEN);
    let work = std::thread::spawn(|| {
        let mut known = HashSet::new();
        for byte in std::io::stdin().lock().bytes().flatten() {
            known.insert(byte);
            SEEN.store(byte.into(), Ordering::Relaxed);
        }
        if std::env::args().len() > 1 {
            recurse(0);
        }
        assert!(known.is_empty());
    });
    work.join().unwrap();
}
