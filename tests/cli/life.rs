//! A bug from its first crash to its fix, and back.

use crate::desk::{CAUSE, Desk, SOURCE, assert_has, each, finish};
use serde_json::Value;
use std::fs;

const FIX: &str = "image->pixels[0] = 0;";

/// A desk with its inputs triaged, and the ids of its null dereference and its division.
pub fn triaged() -> (Desk, String, String) {
    let desk = Desk::new();
    let report = desk.run("triage --json in -- ./app @@").json();
    let [null, zero] = ["null-dereference", "division-by-zero"].map(|kind| {
        let mut bugs = report["bugs"].as_array().unwrap().iter();
        let bug = bugs.find(|bug| bug["kind"] == kind).unwrap();
        bug["id"].as_str().unwrap().to_owned()
    });
    (desk, null, zero)
}

#[track_caller]
fn bug<'a>(report: &'a Value, id: &str) -> &'a Value {
    let mut bugs = report["bugs"].as_array().unwrap().iter();
    bugs.find(|bug| bug["id"] == id).unwrap()
}

fn show(desk: &Desk, id: &str) -> Value {
    desk.run(&format!("show --json {id}")).json()
}

fn verdict(report: &Value, id: &str) -> [String; 2] {
    ["verdict", "state"].map(|field| bug(report, id)[field].as_str().unwrap().to_owned())
}

#[test]
fn verify_sees_a_fix_and_then_its_undoing() {
    let (desk, null, zero) = triaged();
    let line = show(&desk, &zero)["cause"]["line"].as_u64().unwrap();
    desk.build(&SOURCE.replace(CAUSE, &format!("\n\n\n{FIX}")));
    let report = desk.run("verify app --json -- ./app @@").json();
    assert_eq!(verdict(&report, &null), ["fixed", "fixed"]);
    assert_eq!(bug(&report, &null)["checked_count"], 2);
    assert_eq!(verdict(&report, &zero), ["still-crashing", "open"]);
    assert_eq!(bug(&report, &zero)["now"]["cause"]["line"], line + 3);

    // Without arguments the new build gets the old ones.
    let gate = |what: &str| desk.run(&format!("verify app --fail-on {what} -- ./app"));
    assert_has(gate("regressed").ok(), "1 fixed, 1 still crashing");
    assert_eq!(gate("unfixed").code, Some(1));
    desk.run(&format!("mark {zero} ignored")).ok();
    assert_has(gate("unfixed").ok(), "app: 1 fixed\n");

    desk.build(SOURCE);
    assert_eq!(gate("regressed").code, Some(1));
    let shown = show(&desk, &null);
    assert_eq!(shown["state"], "regressed");
    assert_eq!(each(&shown["history"], "event"), ["fixed", "regressed"]);
}

#[test]
fn a_crash_that_took_a_sanitizer_is_not_fixed_by_leaving_it_out() {
    let desk = Desk::empty();
    desk.build("#include <stdlib.h>\nint main(void) { ((volatile char *)malloc(1))[1] = 0; }");
    desk.shell("cc -g -fsanitize=address -o asan app.c").ok();
    desk.write("input", "");
    desk.run("triage --target app input -- ./asan").ok();
    assert_has(desk.run("verify app -- ./app").ok(), "app: 1 unchecked");
}

#[test]
fn another_crash_is_not_a_fix() {
    let (desk, null, _) = triaged();
    desk.build(&SOURCE.replace(CAUSE, "abort();"));
    let report = desk.run("verify app --json -- ./app @@").json();
    assert_eq!(verdict(&report, &null), ["crashing-differently", "open"]);
    assert_eq!(bug(&report, &null)["now"]["kind"], "abort");

    desk.shell("printf '#!/bin/sh\\nexec ./gone' >wrap; chmod +x wrap")
        .ok();
    let report = desk.run("verify app --json -- ./wrap").json();
    assert_eq!(verdict(&report, &null), ["unchecked", "open"]);
}

#[test]
fn a_fixed_bug_outlives_its_crashes_and_triage_sees_it_come_back() {
    let (desk, null, _) = triaged();
    desk.run(&format!("mark {null} fixed --note done")).ok();
    desk.build(&SOURCE.replace(CAUSE, FIX));
    desk.run("triage in -- ./app @@").ok();
    let listed = desk.run("bugs app --json").json();
    assert_eq!(bug(&listed, &null)["crash_count"], 0);
    let report = desk.run("verify app --json -- ./app").json();
    assert_eq!(bug(&report, &null)["checked_count"], 2);

    desk.build(SOURCE);
    let report = desk.run("triage --json in/null -- ./app @@").json();
    assert_eq!(bug(&report, &null)["state"], "regressed");
    assert_has(desk.run(&format!("show {null}")).ok(), "UTC  done\n");
}

#[test]
fn the_registered_build_may_go_on_crashing_until_it_is_replaced() {
    let desk = Desk::new();
    desk.run("target add app -- ./app @@").ok();
    let state = |input: &str| {
        let report = desk.run(&format!("triage --json --target app {input}"));
        report.json()["bugs"][0]["state"].clone()
    };
    assert_eq!(state("in/null"), "open");
    desk.run("mark b fixed").ok();
    assert_eq!(state("in/null-2"), "fixed");
    desk.build(&format!("\n{SOURCE}"));
    desk.run("target update app").ok();
    assert_eq!(state("in/null-2"), "regressed");
}

#[test]
fn later_triage_respects_a_merge_until_it_is_undone() {
    let (desk, null, zero) = triaged();
    desk.run(&format!("note {zero} first")).ok();
    desk.run(&format!("merge {null} {zero}")).ok();
    desk.write("in/zero-2", "d00");
    let report = desk.run("triage --json --fresh in -- ./app @@").json();
    assert_eq!(each(&report["bugs"], "id"), [&null]);
    assert_eq!(report["bugs"][0]["crash_count"], 4);
    let shown = show(&desk, &zero);
    assert_eq!(shown["id"], null);
    assert_eq!(shown["history"][0]["text"], "first");
    desk.run(&format!("merge {zero} {null}"))
        .refused(2, "already");

    desk.run(&format!("split {zero}")).ok();
    assert_eq!(show(&desk, &zero)["crash_count"], 2);
    desk.run(&format!("split {zero}")).refused(2, "not merged");
}

#[test]
fn later_triage_respects_a_split() {
    let (desk, null, _) = triaged();
    let shown = show(&desk, &null);
    let crashes = each(&shown["crashes"], "id");
    for whole in [crashes.join(" "), format!("--alike {}", crashes[0])] {
        desk.run(&format!("split {whole}"))
            .refused(2, "every crash");
    }
    desk.run(&format!("split {}", crashes[1])).ok();
    let new = show(&desk, crashes[1])["bug"].as_str().unwrap().to_owned();

    desk.build(&format!("\n{SOURCE}"));
    desk.write("in/null-3", "nnn");
    let report = desk.run("triage --json in -- ./app @@").json();
    let inputs = |id| each(&bug(&report, id)["crashes"], "input");
    let mut stayed = inputs(&null);
    stayed.sort();
    assert_eq!(stayed, ["in/null", "in/null-3"]);
    assert_eq!(inputs(&new), ["in/null-2"]);
    let report = desk.run("verify app --json -- ./app").json();
    assert_eq!(verdict(&report, &new), ["still-crashing", "open"]);
}

#[test]
fn a_split_of_alike_crashes_takes_later_ones_too() {
    let desk = Desk::empty();
    desk.build(
        "#include <stdio.h>
         int one, *shared = &one;
         int left(void) { return *shared; }
         int right(void) { return *shared + 1; }
         int main(void) {
             shared = 0;
             return getchar() == 'l' ? left() : right();
         }",
    );
    let triage = |names: [&str; 3]| {
        names
            .iter()
            .for_each(|name| desk.write(format!("in/{name}"), name));
        desk.run("triage --json in -- ./app").json()
    };
    let first = triage(["l", "ll", "rrr"]);
    let [old] = each(&first["bugs"], "id")[..] else {
        panic!("{first}")
    };
    let crashes = first["bugs"][0]["crashes"].as_array().unwrap();
    let named = crashes
        .iter()
        .find(|crash| crash["input"] == "in/l")
        .unwrap()["id"]
        .as_str()
        .unwrap();
    desk.run(&format!("split --alike {named}")).ok();
    let new = show(&desk, named)["bug"].as_str().unwrap().to_owned();

    let later = triage(["l", "lll", "r"]);
    let count = |id| &bug(&later, id)["crash_count"];
    assert_eq!([count(&new), count(old)], [3, 2]);
}

#[test]
fn minimize_does_not_slide_to_another_bug() {
    let desk = Desk::empty();
    // An input without `!` dies of the same signal, from another cause.
    desk.build(
        "#include <stdio.h>
         int one, *first = &one, *second = &one, seen;
         int main(void) {
             for (int c; (c = getchar()) != EOF;)
                 seen |= c == '!';
             if (seen)
                 first = 0;
             else
                 second = 0;
             return *first + *second;
         }",
    );
    desk.write("long", &format!("{0}!{0}", "padding".repeat(20)));
    let before = desk.run("triage --json long -- ./app").json();
    assert_has(desk.run("minimize b -o short").ok(), "from 281 to 1 byte");
    assert_eq!(fs::read(desk.path("short")).unwrap(), b"!");
    let after = desk.run("bugs app --json").json();
    assert_eq!(each(&after["bugs"], "id"), each(&before["bugs"], "id"));
    assert_eq!(after["bugs"][0]["crashes"][0]["size"], 1);
}

#[test]
fn names_and_notes_stay_text_in_markdown() {
    let (desk, null, zero) = triaged();
    desk.write("odd/<img src=x> `@all`\n# h", "n!");
    desk.run("triage odd -- ./app @@").ok();
    finish(desk.command(&format!("note {null}")).arg("```\n<b>")).ok();
    let ran = desk.run(&format!("export app --format markdown --bug {null}"));
    assert_has(ran.ok(), r"`` odd/<img src=x> `@all`\n# h ``");
    assert_has(ran.ok(), "````text\n```\n<b>\n````");
    assert_has(ran.ok(), "**Place:** `app.c:11` in `reset`, the ");
    assert!(!ran.ok().contains(&zero));
    assert_eq!(
        desk.run("export app --format json").json(),
        desk.run("bugs app --json").json()
    );
}
