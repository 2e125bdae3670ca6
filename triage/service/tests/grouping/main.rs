//! How findings become bugs, and keep their ids.

mod bench;
mod clean;
mod evidence;
mod merges;
mod moves;

use bench::{Bench, ids, partition};
use rootward_service::{Error, Found, Listing};

#[test]
fn traced_crashes_group_by_cause_and_not_by_stack() {
    assert_eq!(
        partition(&["traced 5 a", "traced 5 b", "traced 6 a"]),
        [0, 0, 1]
    );
    assert_eq!(partition(&["sure 5 a width", "sure 5 a height"]), [0, 1]);
}

#[test]
fn a_variable_without_a_name_joins_the_only_named_one_like_it() {
    assert_eq!(
        partition(&["traced 5 a width 8", "traced 5 b 8", "traced 5 c 16"]),
        [0, 0, 1]
    );
    assert_eq!(
        partition(&["traced 5 a width 8", "traced 5 b depth 8", "traced 5 c 8"]),
        [0, 1, 2]
    );
}

#[test]
fn guesses_from_the_stack_group_by_all_of_it() {
    assert_eq!(
        partition(&["stack 9 a", "stack 9 b", "sanitizer 8 a", "sanitizer 8 b"]),
        [0, 1, 2, 2]
    );
}

#[test]
fn a_guess_joins_the_one_traced_bug_that_agrees() {
    assert_eq!(
        partition(&["traced 5 a", "stack 9 a", "sanitizer 5 b"]),
        [0, 0, 0]
    );
}

#[test]
fn a_guess_that_fits_two_bugs_joins_neither() {
    assert_eq!(
        partition(&["traced 5 a", "traced 6 a", "stack 9 a"]),
        [0, 1, 2]
    );
}

#[test]
fn a_hang_does_not_join_a_fault_at_the_same_place() {
    assert_eq!(partition(&["traced 5 a", "hang 5 a"]), [0, 1]);
}

#[test]
fn order_jobs_and_batches_change_no_id() {
    let mut scripts = [
        "stack 9 a",
        "traced 5 a",
        "stack 9 b",
        "traced 6 b",
        "traced 7 b",
        "hang 5 a",
    ];
    let expected = ids(&Bench::new().triage(&scripts));
    for jobs in 2..=4 {
        scripts.rotate_left(jobs);
        scripts.swap(0, jobs);
        assert_eq!(
            ids(&Bench::new().try_triage(&scripts, jobs).unwrap()),
            expected
        );
        let bench = Bench::new();
        scripts
            .iter()
            .for_each(|script| drop(bench.triage(&[script])));
        assert_eq!(ids(&bench.stored()), expected);
    }
}

/// People keep ids in their trackers, so a change to this value breaks a promise.
#[test]
fn an_id_is_the_same_in_every_version() {
    let listing = Bench::new().triage(&["traced 5 a width"]);
    assert_eq!(listing.bugs[0].id.to_string(), "b-1615f2e213fc9b83");
}

#[test]
fn the_id_of_a_guess_leads_to_the_bug_that_it_later_joined() {
    let bench = Bench::new();
    let guess = bench.triage(&["stack 9 a"]).bugs[0].id;
    let traced = bench.triage(&["traced 5 a"]).bugs[0].id;
    assert_ne!(guess, traced);
    let found = bench
        .service
        .find(&guess.to_string().parse().unwrap())
        .unwrap();
    assert!(matches!(found, Found::Bug(bug) if bug.id == traced && bug.crash_count == 2));
}

#[test]
fn only_new_inputs_are_examined() {
    let bench = Bench::new();
    bench.triage(&["traced 5 a", "clean"]);
    let listing = bench.triage(&["traced 5 a", "clean", "traced 5 b"]);
    assert_eq!(listing.reused_count, 2);
    assert_eq!(bench.examined.into_inner().len(), 3);
}

#[test]
fn a_batch_lists_every_crash_and_the_store_fifty() {
    let scripts: Vec<_> = (0..52)
        .map(|number| format!("traced 5 s{}-{number}", number % 3))
        .collect();
    let bench = Bench::new();
    let batch = bench.triage(&scripts.iter().map(String::as_str).collect::<Vec<_>>());
    let sizes = |listing: Listing| (listing.bugs[0].crash_count, listing.bugs[0].crashes.len());
    assert_eq!((sizes(batch), sizes(bench.stored())), ((52, 52), (52, 50)));
}

#[test]
fn a_panic_on_one_input_leaves_it_pending_and_spares_the_rest() {
    let bench = Bench::new();
    let listing = bench.triage(&["panic", "traced 5 a"]);
    assert_eq!((listing.skipped.len(), listing.crash_count()), (1, 1));
    assert_eq!(bench.stored().pending_count, 1);
}

#[test]
fn a_target_that_cannot_start_ends_the_batch_and_keeps_what_was_done() {
    let bench = Bench::new();
    // The smallest come first.
    let ended = bench.try_triage(&["traced 5 a", "unstartable", "traced 6 later"], 1);
    assert!(matches!(ended, Err(Error::Start(_))));
    assert_eq!(bench.stored().crash_count(), 1);
}
