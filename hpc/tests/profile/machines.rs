//! What a machine or a target allows, and what is said of the rest.

use crate::support::*;
use rootward_hpc::Source::{Breakpoint, EdgeMap, Hardware, Software};
use rootward_hpc::{Catalogue, Error, Event, Profiler, Status};
use rootward_runner::Launch;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter, TargetArch};
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

pub fn register(suite: &mut Suite) {
    suite.add(
        "instructions_follow_the_work",
        Hardware,
        instructions_follow_the_work,
    );
    suite.add(
        "hardware_events_take_turns",
        Hardware,
        hardware_events_take_turns,
    );
    suite.add(
        "a_plain_target_has_enough_stand_ins",
        Breakpoint,
        a_plain_target_has_enough_stand_ins,
    );
    suite.add(
        "an_uncountable_event_is_refused",
        Breakpoint,
        an_uncountable_event_is_refused,
    );
    suite.add(
        "without_perf_events_the_rest_works",
        EdgeMap,
        without_perf_events_the_rest_works,
    );
    suite.add(
        "a_script_is_measured_whole",
        Software,
        a_script_is_measured_whole,
    );
    suite.add(
        "a_target_that_cannot_start_says_why",
        Software,
        a_target_that_cannot_start_says_why,
    );
}

fn instructions_follow_the_work() {
    let mut subject = Subject::new(&launch(PLAIN), "instructions branches");
    // Another user of the counters may cost a run its values.
    let mut values = |order| {
        let whole = |_| {
            subject
                .measure(order)
                .values
                .into_iter()
                .collect::<Option<Vec<_>>>()
        };
        (0..20)
            .find_map(whole)
            .expect("counters that run throughout")
    };
    let (short, long) = (values("spin 1000000"), values("spin 2000000"));
    assert!(
        (3_000_000..20_000_000).contains(&(long[0] - short[0])),
        "{short:?} {long:?}"
    );
    assert!(
        (long[1] - short[1]).abs_diff(1_000_000) < 10_000,
        "{short:?} {long:?}"
    );
}

fn hardware_events_take_turns() {
    let mut events = Catalogue::for_machine().countable;
    events.retain(|event| event.source == Hardware);
    let measurement = Profiler::new(&launch(PLAIN), &events)
        .unwrap()
        .measure(b"spin 1000")
        .unwrap();
    assert_eq!(measurement.runs, events.len().div_ceil(4));
    let counted = Vec::from_iter(measurement.values.iter().flatten());
    assert!(counted.len() > events.len() / 2, "{:?}", measurement.values);
    assert!(counted.iter().any(|count| **count > 0));
}

fn a_plain_target_has_enough_stand_ins() {
    let launch = launch(PLAIN);
    let catalogue = Catalogue::for_launch(&launch).unwrap();
    assert_eq!(
        catalogue.countable.len() + catalogue.lacking.len(),
        Event::all().count()
    );
    assert!(!catalogue.forkserver);
    let mut events = catalogue.countable;
    events.retain(|event| event.source != Hardware);
    let classes: BTreeSet<_> = events.iter().map(|event| event.class).collect();
    assert!(events.len() >= 24 && classes.len() >= 8);
    let measurement = Profiler::new(&launch, &events)
        .unwrap()
        .measure(b"allocate 3")
        .unwrap();
    assert!(
        measurement.values.iter().all(Option::is_some),
        "{measurement:?}"
    );
}

fn refusal(launch: &Launch, name: &str) -> String {
    let error = Profiler::new(launch, &events(name)).unwrap_err();
    assert!(matches!(&error, Error::Uncountable { event, .. } if event.name == name));
    error.to_string()
}

fn an_uncountable_event_is_refused() {
    assert!(refusal(&launch(PLAIN), "edges.hits").contains("afl-clang-fast"));
    assert!(refusal(&launch(("stripped", "gcc -static -s")), "free.calls").contains("stripped"));
}

fn without_perf_events_the_rest_works() {
    let launch = launch(AFL);
    let denied = move || {
        let calls = [(libc::SYS_perf_event_open, Vec::new())].into();
        let refuse = SeccompAction::Errno(libc::EACCES as u32);
        let filter = SeccompFilter::new(calls, SeccompAction::Allow, refuse, TargetArch::x86_64);
        seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();

        let catalogue = Catalogue::for_launch(&launch).unwrap();
        assert!(catalogue.warning.unwrap().contains("perf_event_paranoid"));
        assert!(refusal(&launch, "malloc.calls").contains("perf_event_paranoid"));
        let sources: BTreeSet<_> = catalogue.countable.iter().map(|it| it.source).collect();
        assert_eq!(sources, [Software, EdgeMap].into());
        let mut subject = Subject::new(&launch, "edges.hits memory.peak-mapped");
        let (few, many) = (subject.values("touch 10"), subject.values("touch 20"));
        assert!(many[0] > few[0] && many[1] > few[1], "{few:?} {many:?}");
    };
    // The filter stays with this thread and those that it starts.
    std::thread::spawn(denied).join().unwrap();
}

fn a_script_is_measured_whole() {
    let script = scratch("script");
    let text = format!(
        "#!/bin/sh\n'{}'\nexit $?\n",
        launch(PLAIN).program.display()
    );
    fs::write(&script, text).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    let launch = Launch::new(script);
    let mut subject = Subject::new(&launch, "tasks.started");
    assert_eq!(subject.values("fork"), [2]);
    let fault = subject.measure("fault");
    assert_eq!((fault.status, fault.crashed), (Status::Exited(139), true));
    let catalogue = Catalogue::for_launch(&launch).unwrap();
    assert!(catalogue.countable.iter().all(|it| it.source != Breakpoint));
}

fn a_target_that_cannot_start_says_why() {
    let failure = |launch: &Launch| Catalogue::for_launch(launch).unwrap_err().to_string();
    assert!(failure(&Launch::new(scratch("absent"))).contains("check its path"));

    let mut launch = launch(PLAIN);
    let mut bytes = fs::read(&launch.program).unwrap();
    let at = bytes.windows(9).position(|it| it == b"libc.so.6").unwrap();
    bytes[at + 8] = b'0';
    let unlinked = scratch("unlinked");
    fs::copy(&launch.program, &unlinked).unwrap();
    fs::write(&unlinked, bytes).unwrap();
    launch.program = unlinked;
    assert!(failure(&launch).contains("libc.so.0"));
}
