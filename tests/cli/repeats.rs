//! Crashes that are filed by a known bug's guard, with no analysis of their own.

use crate::desk::{Desk, assert_has, each, finish};
use crate::server::harness::{Server, eventually, text};
use serde_json::Value;
use std::collections::BTreeSet;
use std::fs;

const BUGS: [u8; 6] = *b"nsfgij";
const CRASHES_A_BUG: u8 = 8;

/// The bugs that come first in each pair have the smaller inputs, and so are known first.
fn desk() -> Desk {
    let desk = Desk::empty();
    desk.write("app.c", include_str!("repeats.c"));
    desk.shell("cc -g -O0 -fsanitize=address -o app app.c").ok();
    desk.shell("mkdir in clean").ok();
    for (size, bug) in (3..).zip(BUGS) {
        for number in 0..CRASHES_A_BUG {
            let (name, bad) = (format!("{}{number}", bug as char), 128 + number);
            let mut input = vec![bug, bad, 1];
            input.resize(size, 0);
            fs::write(desk.path(format!("in/{name}")), input).unwrap();
            fs::write(desk.path(format!("clean/{name}")), [bug, b'x', number]).unwrap();
        }
    }
    desk
}

/// The report, and how many crashes were analysed for it.
fn triage(desk: &Desk, words: &str) -> (Value, usize) {
    let mut command = desk.command(&format!("triage --json --clean clean {words} -- ./app"));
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
    let desk = desk();
    let (quick, analysed) = triage(&desk, "--jobs 2 in");
    assert_eq!((bugs(&quick).len(), analysed), (BUGS.len(), BUGS.len()));
    for (_, inputs) in bugs(&quick) {
        let letters = BTreeSet::from_iter(inputs.iter().map(|it| &it[..4]));
        assert_eq!((letters.len(), inputs.len()), (1, CRASHES_A_BUG.into()));
    }

    let backwards = desk.shell("ls -r in/*").stdout;
    let (alone, _) = triage(&desk, &format!("--store other --jobs 1 {backwards}"));
    assert_eq!(bugs(&alone), bugs(&quick));

    // Repeats are not reused for it, and the others are.
    let (whole, analysed) = triage(&desk, "--whole in/n0 in/n1 in/j0 in/j1");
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
    let desk = desk();
    let (first, _) = triage(&desk, "in/i0");
    let (later, analysed) = triage(&desk, "in/i5");
    let (known, bug) = (&first["bugs"][0], &later["bugs"][0]);
    assert_eq!((analysed, &bug["id"]), (0, &known["id"]));
    // The bug's steps are those of a crash that had them.
    assert_eq!(
        (&bug["reproduce"], &bug["repeat"]),
        (&known["reproduce"], &Value::Null)
    );

    let shown = desk.run(&format!("show {} --json", text(&bug["crashes"][0]["id"])));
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
    let desk = desk();
    desk.run("target add app --clean clean -- ./app").ok();
    let server = Server::start(&desk, "--jobs 1");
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
