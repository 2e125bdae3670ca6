use crate::support::{AFL_TARGET, Followed, compile, failure, plan, wait_for, with_crashes};
use rootward_fuzzer_bridge::{Fuzzer, Fuzzers, Plan, collect, queues};
use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

#[test]
fn turns_follow_the_weights_under_every_scheduler() {
    for options in [&[][..], &["-p", "rare"], &["-L", "-1"], &["-Z"]] {
        let (_root, plan) = plan(&AFL_TARGET, options);
        let (_fuzzers, mut followed) = Followed::start(&plan);
        for (wanted, refused) in [(0, 1), (1, 0)] {
            followed.want_only(&Vec::from_iter((wanted..100).step_by(2)));
            let turns = followed.next_turns(4);
            let to_refused: u64 = turns.iter().skip(refused).step_by(2).sum();
            assert_eq!(to_refused, 0, "{options:?}: {turns:?}");
        }
        let counters = followed.counters();
        assert_eq!(counters.generation, 2, "{options:?}");
        assert!(0 < counters.vetoed && counters.vetoed < counters.asked);
    }
}

#[test]
fn refusing_everything_leaves_it_executing_to_its_own_limit_with_no_favourite_pending() {
    let (_root, plan) = plan(&AFL_TARGET, &["-E", "30000"]);
    let mut fuzzers = Fuzzers::start(&plan).unwrap();
    let mut instance = fuzzers.instances().remove(0);
    wait_for("the limit", || {
        instance.look();
        instance.publish(&Default::default(), 0.0).unwrap();
        (!fuzzers.poll().unwrap()).then_some(())
    });
    let counters = instance.report().unwrap().counters;
    assert!(
        counters.floor_turns > 0 && counters.vetoed > 1000,
        "{counters:?}"
    );

    let stats = fs::read_to_string(instance.folder().join("fuzzer_stats")).unwrap();
    let stat = |key| -> u64 {
        let line = stats.lines().find(|line| line.starts_with(key)).unwrap();
        line.rsplit(' ').next().unwrap().parse().unwrap()
    };
    assert_eq!(stat("pending_favs"), 0);
    assert!(
        stat("execs_done").abs_diff(counters.executions) < 300,
        "{stats}"
    );
}

#[test]
fn without_a_heartbeat_it_is_unguided_until_the_next() {
    let (_root, plan) = plan(&AFL_TARGET, &[]);
    let (_fuzzers, mut followed) = Followed::start(&plan);
    let generation = followed.want_only(&[]);
    followed.stall();
    let before = followed.counters();
    let executed = || followed.counters().executions - before.executions;
    wait_for("executions", || (executed() > 2000).then_some(()));
    assert_eq!(followed.counters().vetoed, before.vetoed);

    followed.until("vetoes", |f| f.counters().vetoed > before.vetoed);
    assert_eq!(followed.counters().generation, generation);
}

#[test]
fn damaged_weights_are_not_obeyed() {
    let (_root, plan) = plan(&AFL_TARGET, &[]);
    let (_fuzzers, mut followed) = Followed::start(&plan);
    followed.want_only(&[0]);
    let path = followed.instance.folder().join(".rootward/weights");
    let good = fs::read(&path).unwrap();
    let changed = |at: usize| [&good[..at], &[!good[at]], &good[at + 1..]].concat();
    for bad in [good[..20].to_vec(), changed(0), changed(8), changed(16)] {
        fs::write(&path, bad).unwrap();
        followed.until("freedom", |f| f.counters().generation == 0);
        fs::write(&path, &good).unwrap();
        followed.until("obedience", |f| f.counters().generation == 1);
    }
}

#[test]
fn the_users_mutator_is_kept_and_a_resume_loses_nothing() {
    let (_root, mut plan) = plan(&AFL_TARGET, &[]);
    let mutator = compile("clang", "mutator.c", &["-shared", "-fPIC"]);
    plan.env
        .push(("AFL_CUSTOM_MUTATOR_LIBRARY".into(), mutator.into()));
    with_crashes(&mut plan);
    let (mut fuzzers, mut followed) = Followed::start(&plan);
    followed.until("a crash", |f| !f.crashes.is_empty());
    let crash = followed.crashes[0].clone();
    assert!(crash.path.to_str().unwrap().contains("users-own"));
    assert!(
        failure(&plan)
            .to_string()
            .contains("another fuzzer is at work")
    );
    followed.want_only(&[]);
    fuzzers.stop();
    assert!(!followed.is_alive());

    let before = queues(&plan.output).unwrap().remove(0);
    assert_eq!(before.crashes[0], crash);
    assert!(before.entry(crash.parent.unwrap()).is_some());
    let collected = collect(&plan.output).unwrap();
    assert_eq!(collected.inputs.len(), before.crashes.len());
    assert_eq!(collected.skipped, []);

    fs::remove_dir_all(&plan.seeds).unwrap();
    let _fuzzers = Fuzzers::start(&plan).unwrap();
    followed.until("all to be told again", |f| {
        let is_old = |crash: &&rootward_fuzzer_bridge::Crash| crash.parent.is_none();
        let old_crashes = f.crashes.iter().filter(is_old).count();
        f.runs == 2
            && f.entries.len() >= before.entries.len()
            && old_crashes == before.crashes.len()
    });
    let seeds = |all: &[rootward_fuzzer_bridge::Entry]| all.iter().filter(|it| it.is_seed).count();
    let mutants = before.entries.iter().filter(|it| it.parent.is_some());
    let given = before.entries.len() - mutants.count();
    assert_eq!(
        [seeds(&before.entries), seeds(&followed.entries)],
        [given; 2]
    );
    followed.next_turns(1);
    assert_eq!(
        followed.counters().asked,
        0,
        "the old run's weights are void"
    );
}

#[test]
fn instances_are_steered_apart_and_end_with_their_owner() {
    let (_root, mut plan) = plan(&AFL_TARGET, &[]);
    plan.instances = 2;
    let (fuzzers, mut first) = Followed::start(&plan);
    let mut second = Followed::new(fuzzers.instances().remove(1));
    second.until("its start", |f| f.runs == 1);
    second.want_only(&[3]);
    first.next_turns(1);
    assert_eq!(first.counters().generation, 0);
    drop(fuzzers);
    assert!(!first.is_alive() && !second.is_alive());
    assert_eq!(queues(&plan.output).unwrap().len(), 2);
}

#[test]
fn a_child_ends_when_what_started_it_is_gone() {
    let start = || {
        let mut sleep = std::process::Command::new("sleep");
        rootward_fuzzer_bridge::end_with_this_thread(sleep.arg("60"));
        sleep.spawn()
    };
    let mut child = std::thread::spawn(start).join().unwrap().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(15));
}

#[test]
fn each_obstacle_is_named_with_its_remedy() {
    assert_eq!(Fuzzer::of(&AFL_TARGET).unwrap(), Fuzzer::Afl);
    let check = |options: &[&str], change: fn(&mut Plan), expected: &str| {
        let (_root, mut plan) = plan(&AFL_TARGET, options);
        change(&mut plan);
        let message = failure(&plan).to_string();
        assert!(message.contains(expected), "{message}");
        assert!(!message.contains(char::is_control), "{message:?}");
    };
    check(
        &[],
        |p| p.afl_fuzz = "no-afl-fuzz".into(),
        "apt install afl++",
    );
    check(
        &[],
        |p| p.program = "./absent".into(),
        "cannot run \"./absent\"",
    );
    check(
        &[],
        |p| p.program = "cat".into(),
        "No instrumentation detected; build the target with",
    );
    check(&[], |p| p.seeds.push("absent"), "there are no seeds");
    check(&[], |p| only_seed(&p.seeds, b""), "there are no seeds");
    let crashing = |plan: &mut Plan| {
        with_crashes(plan);
        only_seed(&plan.seeds, b"c00\xff");
    };
    check(&[], crashing, "add a seed that neither crashes nor hangs");
    check(&["-L0"], |_| {}, "use -L -1");
    check(&["-DM", "main"], |_| {}, "option -M cannot be used");
    check(&["-x"], |_| {}, "it needs a value");
    check(&["-x", "absent.dict"], |_| {}, "absent.dict");
    check(&["stray"], |_| {}, "\"stray\" cannot be used");
}

fn only_seed(seeds: &Path, content: &[u8]) {
    fs::remove_dir_all(seeds).unwrap();
    fs::create_dir(seeds).unwrap();
    fs::write(seeds.join("seed"), content).unwrap();
}
