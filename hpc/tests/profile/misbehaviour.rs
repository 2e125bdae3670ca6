//! Whatever one input does, the next is measured as if it had not been run.

use crate::support::*;
use rootward_hpc::Source::{Breakpoint, Software};
use rootward_hpc::Status;
use rootward_runner::Launch;
use std::fs;
use std::time::{Duration, Instant};

pub fn register(suite: &mut Suite) {
    suite.add(
        "only_its_own_map_can_be_attached",
        Software,
        only_its_own_map_can_be_attached,
    );
    let builds = [PLAIN, PERSISTENT];
    suite.add_each(
        "limits_hold_for_each_run",
        Breakpoint,
        &builds,
        limits_hold_for_each_run,
    );
    suite.add_each(
        "signals_end_only_the_run",
        Breakpoint,
        &builds,
        signals_end_only_the_run,
    );
    suite.add_each(
        "nothing_is_left_behind",
        Software,
        &builds,
        nothing_is_left_behind,
    );
    suite.add(
        "files_do_not_outlast_a_run",
        Software,
        files_do_not_outlast_a_run,
    );
}

fn limits_hold_for_each_run(mut launch: Launch) {
    let mut hasty = launch.clone();
    hasty.limits.time = Duration::from_millis(100);
    let mut subject = Subject::new(&hasty, "malloc.calls");
    for order in ["hang", "churn"] {
        let measurement = subject.measure(order);
        assert_eq!(
            (measurement.status, measurement.crashed),
            (Status::Timeout, false)
        );
        assert_eq!(measurement.values, [None]);
    }
    // Its breakpoints alone take twice the limit. A busy machine may need several tries.
    assert!((0..20).any(|_| subject.measure("allocate 20000").values == [Some(20_000)]));

    launch.limits.memory = 32 << 20;
    let mut subject = Subject::new(&launch, "malloc.calls");
    assert_eq!(subject.measure("hog 10000").status, Status::OutOfMemory);
    assert_eq!(subject.values("allocate 3"), [3]);
}

fn signals_end_only_the_run(launch: Launch) {
    let mut subject = Subject::new(&launch, "malloc.calls");
    let endings = [
        ("raise 40", Status::Signalled(40)),
        ("raise 5", Status::Signalled(5)),
        ("raise 20", Status::Exited(0)),
        ("signal-group 4", Status::Signalled(4)),
        ("signal-group 9", Status::Signalled(9)),
        ("signal-group 10", Status::Signalled(10)),
        ("signal-group 19", Status::Exited(0)),
        ("linger", Status::Exited(0)),
    ];
    for (order, status) in endings {
        assert_eq!(subject.measure(order).status, status, "{order}");
        assert_eq!(subject.values("allocate 3"), [3], "after {order}");
    }
}

/// Marks a launch, and gives a way to read the environments of its processes.
fn mark(launch: &mut Launch, test: &str) -> impl Fn() -> Vec<String> + use<> {
    let mark = format!("{}-{test}-{}", std::process::id(), launch.program.display());
    launch.env.insert("MARK".into(), mark.clone().into());
    move || {
        let processes = fs::read_dir("/proc").unwrap().flatten();
        let all = processes.filter_map(|it| fs::read_to_string(it.path().join("environ")).ok());
        all.filter(|it| it.contains(&mark)).collect()
    }
}

fn variable<'a>(environment: &'a str, start: &str) -> Option<&'a str> {
    environment
        .split('\0')
        .find_map(|it| it.strip_prefix(start))
}

fn only_its_own_map_can_be_attached() {
    let mut launch = launch(AFL);
    let environments = mark(&mut launch, "attach");
    let [mut one, _other] = [(); 2].map(|()| Subject::new(&launch, "edges.hits"));
    let attach = |environment: String| {
        let order = format!(
            "attach {}",
            variable(&environment, "__AFL_SHM_ID=").unwrap()
        );
        one.measure(&order).status
    };
    let statuses: Vec<_> = environments().into_iter().map(attach).collect();
    assert_eq!(statuses.len(), 2);
    assert!(statuses.contains(&Status::Exited(0)) && statuses.contains(&Status::Exited(1)));
}

fn nothing_is_left_behind(mut launch: Launch) {
    let environments = mark(&mut launch, "behind");
    let mut subject = Subject::new(&launch, "tasks.started");
    assert_eq!(subject.values("linger"), [1]);
    assert_eq!(subject.values(""), [0]);
    let [server] = &environments()[..] else {
        panic!("the server alone should be left");
    };
    let segment =
        variable(server, "__AFL_SHM_ID=").map(|id| id.parse::<u32>().unwrap().to_string());
    let has_segment = || {
        let table = fs::read_to_string("/proc/sysvipc/shm").unwrap();
        table
            .lines()
            .skip(1)
            .any(|row| row.split_whitespace().nth(1) == segment.as_deref())
    };
    assert_eq!(has_segment(), segment.is_some());

    drop(subject);
    assert_eq!(environments().len(), 0);
    assert!(!fs::exists(variable(server, "HOME=").unwrap()).unwrap());
    // Another test's compiler shares this process's memory for a moment as it starts.
    let deadline = Instant::now() + Duration::from_secs(30);
    while has_segment() {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn files_do_not_outlast_a_run() {
    let mut launch = launch(PLAIN);
    launch.args.push("@@".into());
    let mut subject = Subject::new(&launch, "read.bytes");
    // More than the sandbox lets one program make in /tmp.
    for _ in 0..110 {
        assert_eq!(subject.measure("litter 10").status, Status::Exited(0));
    }
    assert_eq!(subject.measure("relink").status, Status::Exited(0));
    assert_eq!(subject.measure("exit 3").status, Status::Exited(3));
}
