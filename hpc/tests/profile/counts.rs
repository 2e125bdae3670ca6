//! Known amounts of work give known values.

use crate::support::*;
use rootward_hpc::Source::{Breakpoint, Software};
use rootward_hpc::{Catalogue, MOSTLY_NOISE, Profiler, Status};
use rootward_runner::Launch;
use std::time::Duration;

const ALL: [Build; 8] = [
    PLAIN, FIXED, STATIC, ASAN, LIBFUZZER, AFL, PERSISTENT, AFL_DRIVER,
];

pub fn register(suite: &mut Suite) {
    suite.add_each(
        "calls_are_counted_exactly",
        Breakpoint,
        &ALL,
        calls_are_counted_exactly,
    );
    let bare = [PLAIN, AFL, PERSISTENT];
    suite.add_each(
        "arguments_are_summed_up",
        Breakpoint,
        &bare,
        arguments_are_summed_up,
    );
    suite.add_each(
        "threads_and_children_count",
        Breakpoint,
        &bare,
        threads_and_children_count,
    );
    let reporting = [PLAIN, STATIC, ASAN, LIBFUZZER, PERSISTENT];
    suite.add_each(
        "a_crashs_report_is_left_out",
        Breakpoint,
        &reporting,
        a_crashs_report_is_left_out,
    );
    let endings = [PLAIN, STATIC, LIBFUZZER, AFL, PERSISTENT];
    suite.add_each(
        "the_ending_leaves_no_mark",
        Breakpoint,
        &endings,
        the_ending_leaves_no_mark,
    );
    let whole = [PLAIN, ASAN, AFL];
    suite.add_each(
        "company_changes_no_value",
        Breakpoint,
        &whole,
        company_changes_no_value,
    );
    suite.add(
        "a_sanitizers_report_is_left_out",
        Breakpoint,
        a_sanitizers_report_is_left_out,
    );
    suite.add(
        "a_handled_fault_is_no_crash",
        Breakpoint,
        a_handled_fault_is_no_crash,
    );
    suite.add("a_count_has_a_ceiling", Breakpoint, a_count_has_a_ceiling);
    suite.add(
        "the_kernel_counts_pages",
        Breakpoint,
        the_kernel_counts_pages,
    );
    suite.add(
        "noise_is_told_from_signal",
        Breakpoint,
        noise_is_told_from_signal,
    );
    suite.add(
        "the_input_is_a_file_or_standard_input",
        Software,
        the_input_is_a_file_or_standard_input,
    );
}

fn calls_are_counted_exactly(launch: Launch) {
    let mut subject = Subject::new(&launch, "malloc.calls free.calls memcpy.calls strlen.calls");
    // A harness's driver makes calls of its own.
    let mut extra = |order: &str| {
        let idle = subject.values(&order.replace(|it: char| it.is_ascii_digit(), "0"));
        let busy = subject.values(order).into_iter().zip(idle);
        busy.map(|(busy, idle)| busy - idle).collect::<Vec<_>>()
    };
    assert_eq!(extra("allocate 1234"), [1234, 1234, 0, 0]);
    assert_eq!(extra("copy 77"), [0, 0, 77, 0]);
    assert_eq!(extra("measure 5"), [0, 0, 0, 5]);
}

fn arguments_are_summed_up(launch: Launch) {
    let names = "malloc.calls malloc.bytes malloc.largest malloc.smallest malloc.sizes malloc.callers memcpy.bytes";
    let mut subject = Subject::new(&launch, names);
    assert_eq!(subject.values("allocate 10"), [10, 55, 10, 1, 10, 1, 0]);
    assert_eq!(subject.measure("allocate 10").runs, 1);
    assert_eq!(
        subject.values("allocate 1000"),
        [1000, 500_500, 1000, 1, 1000, 1, 0]
    );
    assert_eq!(subject.measure("allocate 1000").runs, 1);
    assert_eq!(subject.values("copy 30"), [0, 0, 0, 0, 0, 0, 900]);
}

fn threads_and_children_count(launch: Launch) {
    let mut subject = Subject::new(&launch, "malloc.calls malloc.bytes tasks.started");
    assert_eq!(subject.values("thread 10"), [10, 55, 1]);
    assert_eq!(subject.values("fork 10"), [10, 55, 1]);
    assert_eq!(subject.values("allocate 10"), [10, 55, 0]);
}

fn a_crashs_report_is_left_out(launch: Launch) {
    let mut subject = Subject::new(&launch, "malloc.calls strlen.calls");
    let (fault, assertion) = (subject.measure("fault 9"), subject.measure("assert 9"));
    assert!(
        fault.crashed && assertion.crashed,
        "{fault:?} {assertion:?}"
    );
    assert_eq!(fault.values, [Some(9), Some(0)]);
    assert_eq!(assertion.values, fault.values);
    assert!(!subject.measure("allocate 9").crashed);
}

/// Or a model would learn how runs end, which says nothing of the inputs that lead to crashes.
fn the_ending_leaves_no_mark(launch: Launch) {
    let mut names = "malloc.bytes free.calls printf.calls".to_owned();
    // libFuzzer starts a thread, whose pages come in their own time.
    if !launch.program.ends_with("profile-libfuzzer") {
        names += " minor-faults memory.anonymous memory.data";
    }
    let mut subject = Subject::new(&launch, &names);
    let clean = subject.values("allocate 9");
    assert_eq!(subject.values("fault 9"), clean);
    assert_eq!(subject.values("assert 9"), clean);
}

fn a_sanitizers_report_is_left_out() {
    let mut launch = launch(ASAN);
    launch
        .env
        .insert("ASAN_OPTIONS".into(), "abort_on_error=0".into());
    let mut subject = Subject::new(&launch, "malloc.calls");
    let overflow = subject.measure("overflow 4");
    assert_eq!(
        (overflow.status, overflow.crashed),
        (Status::Exited(1), true)
    );
    assert_eq!(overflow.values, [Some(5)]);
    let refusal = subject.measure("exit 1");
    assert_eq!(
        (refusal.status, refusal.crashed),
        (Status::Exited(1), false)
    );
}

fn a_handled_fault_is_no_crash() {
    let measurement = Subject::new(&launch(PLAIN), "malloc.calls").measure("recover 6");
    assert_eq!(
        (measurement.crashed, measurement.values),
        (false, vec![Some(6)])
    );
}

/// A model is trained on all events, and then asked about four.
fn company_changes_no_value(launch: Launch) {
    let all = Catalogue::for_launch(&launch).unwrap().countable;
    let mut profiler = Profiler::new(&launch, &all).unwrap();
    for order in ["allocate 300", "copy 40", "assert 3"] {
        let together = profiler.measure(order.as_bytes()).unwrap().values;
        let among = |event| together[all.iter().position(|it| *it == event).unwrap()];
        let names = "malloc.bytes memcpy.calls strcmp.calls memory.peak-mapped read.bytes";
        let expected: Vec<_> = events(names).into_iter().map(among).collect();
        assert!(expected.iter().all(Option::is_some));
        assert_eq!(Subject::new(&launch, names).measure(order).values, expected);
    }
}

fn a_count_has_a_ceiling() {
    let mut launch = launch(PLAIN);
    launch.limits.time = Duration::from_secs(30);
    let measurement = Subject::new(&launch, "strlen.calls").measure("measure 20000000");
    assert_eq!(measurement.values, [Some(50_000)]);
    assert_eq!(measurement.costs, [Duration::from_millis(500)]);
}

fn the_kernel_counts_pages() {
    let mut subject = Subject::new(&launch(PLAIN), "minor-faults memory.peak-mapped");
    let (few, many) = (subject.values("touch 1000"), subject.values("touch 3000"));
    assert!((many[0] - few[0]).abs_diff(2000) <= 20, "{few:?} {many:?}");
    assert_eq!(many[1] - few[1], 2000 * 4096);
}

fn noise_is_told_from_signal() {
    let mut profiler = Subject::new(&launch(PLAIN), "malloc.calls read.bytes").0;
    let noise = profiler.noise(&["gamble", "gamble on"], 20).unwrap();
    assert!(noise[0].unwrap() > MOSTLY_NOISE, "{noise:?}");
    assert_eq!(noise[1], Some(0.0));
}

fn the_input_is_a_file_or_standard_input() {
    for args in [vec![], vec!["@@".into()]] {
        for mut launch in [PLAIN, AFL].map(launch) {
            launch.args.clone_from(&args);
            let mut subject = Subject::new(&launch, "read.bytes");
            let statuses = ["exit 123", "exit 4", ""].map(|order| subject.measure(order).status);
            assert_eq!(statuses, [123, 4, 0].map(Status::Exited));
        }
    }
}
