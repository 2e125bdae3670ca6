//! Which clean inputs an examination is given, and when they make a result stale.

use crate::bench::Bench;
use rootward_service::{Clean, Definition};
use std::fs;
use std::path::PathBuf;

impl Bench {
    /// Files that hold the numbers below `count`.
    fn corpus(&self, count: u8) -> Vec<PathBuf> {
        let write = |number: u8| {
            let path = self.folder.path().join(format!("entry-{number}"));
            fs::write(&path, [number]).unwrap();
            path
        };
        (0..count).rev().map(write).collect()
    }

    /// What a triage gives its one examination. `None` if it reuses the result.
    fn given(&self) -> Option<Vec<u8>> {
        self.triage(&["sure 5 a"]);
        self.examined.lock().pop().map(|it| it.concat())
    }
}

#[test]
fn a_growing_corpus_makes_results_stale_only_when_it_has_doubled() {
    let bench = Bench::new();
    assert_eq!(bench.given(), Some(vec![]));
    let after = |count| {
        let corpus = bench.corpus(count);
        bench
            .service
            .intake()
            .offer_corpus(&bench.target.name, &corpus)
            .unwrap();
        bench.given()
    };
    assert_eq!(after(2), Some(vec![0, 1]));
    assert_eq!([after(3), after(1)], [None, None]);
    assert_eq!(after(4), Some(vec![0, 1, 2, 3]));
}

#[test]
fn a_targets_own_clean_inputs_beat_a_corpus_and_last_until_a_reset() {
    let mut bench = Bench::new();
    let (name, corpus) = (bench.target.name.clone(), bench.corpus(3));
    bench.service.intake().offer_corpus(&name, &corpus).unwrap();
    let mut update = |clean, reset| {
        let definition = Definition {
            clean,
            ..Definition::default()
        };
        bench.target = bench
            .service
            .targets()
            .update(name.clone(), definition, reset)
            .unwrap();
        bench.given()
    };
    let mut own = Clean::default();
    own.read(&corpus[0]).unwrap();
    assert_eq!(update(own, false), Some(vec![2]));
    assert_eq!(update(Clean::default(), false), None);
    assert_eq!(update(Clean::default(), true), Some(vec![]));
}
