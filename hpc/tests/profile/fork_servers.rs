//! AFL++'s fork servers and edge maps.

use crate::support::*;
use rootward_hpc::Source::EdgeMap;
use rootward_hpc::{Catalogue, Status};
use rootward_runner::Launch;

const NEW_SERVER: Build = ("new_server", "gcc");

pub fn register(suite: &mut Suite) {
    let builds = [AFL, PERSISTENT, AFL_DRIVER];
    suite.add_each(
        "edges_are_one_inputs_alone",
        EdgeMap,
        &builds,
        edges_are_one_inputs_alone,
    );
    suite.add(
        "a_new_server_with_a_large_map",
        EdgeMap,
        a_new_server_with_a_large_map,
    );
    suite.add(
        "a_server_that_never_starts",
        EdgeMap,
        a_server_that_never_starts,
    );
}

fn edges_are_one_inputs_alone(launch: Launch) {
    assert!(Catalogue::for_launch(&launch).unwrap().forkserver);
    let mut subject = Subject::new(&launch, "edges.hottest edges.hits edges.taken");
    let first = subject.values("remember");
    assert!(first[2] > 10);
    let spun = subject.values("spin 200");
    assert!((200..=201).contains(&spun[0]), "{spun:?}");
    assert!(subject.measure("fault").crashed);
    for _ in 0..3 {
        assert_eq!(subject.values("remember"), first);
    }
    assert_eq!(subject.measure("remember").status, Status::Exited(0));
}

/// This server also keeps dying.
fn a_new_server_with_a_large_map() {
    let mut subject = Subject::new(
        &compile("new_server.c", NEW_SERVER),
        "edges.taken edges.hits",
    );
    for _ in 0..2 {
        assert_eq!(subject.values("abcabd"), [4, 6]);
        assert_eq!(subject.values("z"), [1, 1]);
    }
}

fn a_server_that_never_starts() {
    let mut launch = compile("new_server.c", NEW_SERVER);
    launch.env.insert("NEVER_SERVE".into(), "1".into());
    let catalogue = Catalogue::for_launch(&launch).unwrap();
    assert!(!catalogue.forkserver);
    let edges = catalogue
        .lacking
        .iter()
        .find(|it| it.event.source == EdgeMap);
    assert!(edges.unwrap().reason.contains("without a handshake"));
    assert_eq!(Subject::new(&launch, "tasks.started").values(""), [0]);
}
