//! Crashes that are filed by a known bug's guard, with no analysis of their own.

use crate::server::harness::{Server, eventually, text};
use crate::workdir::{Workdir, assert_has, each, finish};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;

const BUGS: [u8; 6] = *b"nsfgij";
const CRASHES_A_BUG: u8 = 8;

/// The bugs that come first in each pair have the smaller inputs, and so are known first.
fn with_inputs() -> Workdir {
    let work = Workdir::empty();
    work.write("app.c", include_str!("repeats.c"));
    work.shell("cc -g -O0 -fsanitize=address -o app app.c").ok();
    work.shell("mkdir in clean").ok();
    for (size, bug) in (3..).zip(BUGS) {
        for number in 0..CRASHES_A_BUG {
            let (name, bad) = (format!("{}{number}", bug as char), 128 + number);
            let mut input = vec![bug, bad, 1];
            input.resize(size, 0);
            fs::write(work.path(format!("in/{name}")), input).unwrap();
            fs::write(work.path(format!("clean/{name}")), [bug, b'x', number]).unwrap();
        }
    }
    work
}

/// The report, and how many crashes were analysed for it.
fn triage(work: &Workdir, words: &str) -> (Value, usize) {
    let mut command = work.command(&format!("triage --json --clean clean {words} -- ./app"));
    let ran = finish(command.env("ROOTWARD_LOG", "rootward_service::batch=debug"));
    (ran.json(), ran.stderr.matches("examined in").count())
}

fn bugs(report: &Value) -> BTreeSet<(String, BTreeSet<&str>)> {
    let bug = |it: &'_ Value| text(&it["id"]);
    let all = report["bugs"].as_array().unwrap().iter();
    (all.map(|it| (bug(it), BTreeSet::from_iter(each(&it["crashes"], "input"))))).collect()
}

#[test]
fn a_new_bug_behind_a_known_stack_is_found_with_one_analysis_for_each() {
    let work = with_inputs();
    let (quick, analysed) = triage(&work, "--jobs 2 in");
    assert_eq!((bugs(&quick).len(), analysed), (BUGS.len(), BUGS.len()));
    for (_, inputs) in bugs(&quick) {
        let letters = BTreeSet::from_iter(inputs.iter().map(|it| &it[..4]));
        assert_eq!((letters.len(), inputs.len()), (1, CRASHES_A_BUG.into()));
    }

    let backwards = work.shell("ls -r in/*").stdout;
    let (alone, _) = triage(&work, &format!("--store other --jobs 1 {backwards}"));
    assert_eq!(bugs(&alone), bugs(&quick));

    // Repeats are not reused for it, and the others are.
    let (whole, analysed) = triage(&work, "--whole in/n0 in/n1 in/j0 in/j1");
    assert!((2..=4).contains(&analysed), "{analysed}");
    for (id, inputs) in bugs(&whole) {
        assert!(
            bugs(&quick)
                .iter()
                .any(|it| it.0 == id && it.1.is_superset(&inputs))
        );
    }
}

#[test]
fn a_later_batch_is_filed_by_what_is_stored_and_show_works_out_a_crash() {
    let work = with_inputs();
    let (first, _) = triage(&work, "in/i0");
    let (later, analysed) = triage(&work, "in/i5");
    let (known, bug) = (&first["bugs"][0], &later["bugs"][0]);
    assert_eq!((analysed, &bug["id"]), (0, &known["id"]));
    // The bug's steps are those of a crash that had them.
    assert_eq!(
        (&bug["reproduce"], &bug["repeat"]),
        (&known["reproduce"], &Value::Null)
    );

    let shown = work.run(&format!("show {} --json", text(&bug["crashes"][0]["id"])));
    let shown = shown.json();
    assert_eq!(
        (&shown["bug"], &shown["repeat"]),
        (&known["id"], &Value::Null)
    );
    assert_eq!(shown["input_offsets"][0]["start"], 1);
    assert_has(&text(&shown["ending"]["sanitizer_report"]), "FPE");
}

#[test]
fn a_server_says_whose_steps_a_repeat_has_until_it_has_its_own() {
    let work = with_inputs();
    work.run("target add app --clean clean -- ./app").ok();
    let server = Server::start(&work, "--jobs 1");
    let [first, repeat] = [[b'i', 128, 1], [b'i', 133, 1]].map(|input| {
        let id = server.upload(input);
        server.drain();
        id
    });
    let path = format!("crashes/{repeat}");
    let filed = server.api(&path);
    assert_eq!(filed["repeat"]["of"], first);
    assert_has(
        &text(&filed["repeat"]["text"]),
        "a clean value stops the crash",
    );
    assert_eq!(filed["input_offsets"], Value::Array(Vec::new()));

    let own = eventually("its own analysis", || {
        Some(server.api(&path)).filter(|it| it["repeat"].is_null())
    });
    assert_eq!(own["bug"], filed["bug"]);
    assert_eq!(own["input_offsets"][0]["start"], 1);
}

#[test]
fn a_crash_with_no_passing_neighbour_gets_a_cure_that_takes_only_its_own_bug() {
    let work = Workdir::empty();
    work.write("app.c", include_str!("no_neighbours.c"));
    work.shell("cc -g -O0 -o app app.c && mkdir in").ok();
    for number in 0..8 {
        for (bug, depth) in [(b'p', 3), (b'q', 5)] {
            let name = format!("in/{}{number}", bug as char);
            fs::write(work.path(name), [depth, bug, number, depth ^ bug]).unwrap();
        }
    }
    let mut command = work.command("triage --json in -- ./app");
    let ran = finish(command.env("ROOTWARD_LOG", "rootward_service::batch=debug"));
    let report = ran.json();
    assert_eq!(bugs(&report).len(), 2);
    for (_, inputs) in bugs(&report) {
        assert!(
            inputs
                .iter()
                .all(|it| it[..4] == inputs.first().unwrap()[..4])
        );
    }
    assert!(
        ran.stderr.matches("examined in").count() <= 4,
        "{}",
        ran.stderr
    );
}

#[test]
fn crashes_that_no_clean_value_cures_are_repeats_once_two_analyses_agree() {
    let work = Workdir::empty();
    work.write("app.c", include_str!("uncurable.c"));
    work.shell("gcc -g -O1 -o app app.c && mkdir in clean").ok();
    for bug in ['p', 'r', 'l'] {
        for name in 'a'..='h' {
            work.write(format!("in/{bug}{name}"), &format!("{bug}{name}"));
            work.write(format!("clean/{bug}{name}"), &format!("{bug}x{name}"));
        }
    }
    work.write("in/cleared", "rx!");
    let (report, analysed) = triage(&work, "in");
    let mut sizes = Vec::from_iter(bugs(&report).into_iter().map(|it| it.1.len()));
    sizes.sort();
    assert_eq!((sizes, analysed), (vec![1, 8, 8, 8], 3 * 2 + 1));
    let titles = each(&report["bugs"], "title").join("\n");
    for cause in ["without having tested", "is ignored", "used untested"] {
        assert_has(&titles, cause);
    }
}
