use crate::support::{Followed, LIBFUZZER_TARGET, SEEDS, failure, plan, with_crashes};
use rootward_fuzzer_bridge::{Fuzzer, collect, queues};
use std::fs;

#[test]
fn it_carries_on_after_crashes_even_a_seeds_and_resumes() {
    assert_eq!(Fuzzer::of(&LIBFUZZER_TARGET).unwrap(), Fuzzer::LibFuzzer);
    let (_root, mut plan) = plan(&LIBFUZZER_TARGET, &["-max_len=8"]);
    with_crashes(&mut plan);
    fs::write(plan.seeds.join("crashing"), b"c00\xff").unwrap();
    let (mut fuzzers, mut followed) = Followed::start(&plan);
    followed.until("three crashes", |f| f.crashes.len() >= 3);
    fuzzers.stop();
    assert!(!followed.is_alive() && followed.counters().executions > 0);

    let before = queues(&plan.output).unwrap().remove(0);
    assert_eq!(fs::read(&before.crashes[0].path).unwrap(), b"c00\xff");
    assert!(before.entry(before.crashes[1].parent.unwrap()).is_some());
    let collected = collect(&plan.output).unwrap();
    assert_eq!(collected.inputs.len(), before.crashes.len());
    assert_eq!(fs::read_dir(&plan.seeds).unwrap().count(), SEEDS.len() + 1);

    plan.seeds = "-".into();
    let (_fuzzers, mut followed) = Followed::start(&plan);
    followed.until("another", |f| f.crashes.len() > before.crashes.len());
    assert!(followed.entries.starts_with(&before.entries));
}

#[test]
fn refused_entries_stay_out_of_its_corpus_but_are_kept() {
    // Inputs of one byte reach nothing new, so the queue stays small.
    let (_root, plan) = plan(&LIBFUZZER_TARGET, &["-max_len=1"]);
    let (_fuzzers, mut followed) = Followed::start(&plan);
    let corpus = followed.instance.folder().join(".rootward/corpus");
    let loaded = || {
        let files = fs::read_dir(&corpus).unwrap().flatten();
        let contents = files.filter_map(|file| fs::read(file.path()).ok());
        contents
            .filter(|content| content.len() == 4)
            .collect::<Vec<_>>()
    };
    followed.want_only(&[2]);
    assert_eq!(loaded(), [b"c000"]);

    followed.want_only(&[]);
    assert_eq!(followed.counters().floor_turns, 1);
    let queue = queues(&plan.output).unwrap().remove(0);
    for (entry, seed) in queue.entries.iter().zip(SEEDS) {
        assert_eq!(fs::read_to_string(&entry.path).unwrap(), seed);
    }
}

#[test]
fn each_obstacle_is_named_with_its_remedy() {
    for (option, expected) in [
        ("-fork=2", "--jobs"),
        ("-x", "options look like -dict=FILE"),
        ("-dict=absent", "libFuzzer stopped"),
    ] {
        let (_root, plan) = plan(&LIBFUZZER_TARGET, &[option]);
        let message = failure(&plan).to_string();
        assert!(message.contains(expected), "{message}");
    }
}
