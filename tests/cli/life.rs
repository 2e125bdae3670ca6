//! A bug from its first crash to its fix, and back.

use crate::workdir::{CAUSE, SOURCE, Workdir, assert_has, each, finish};
use serde_json::Value;
use std::fs;

const FIX: &str = "image->pixels[0] = 0;";

/// A folder with its inputs triaged, and the ids of its null dereference and its division.
pub fn triaged() -> (Workdir, String, String) {
    let work = Workdir::new();
    let report = work.run("triage --json in -- ./app @@").json();
    let [null, zero] = ["null-dereference", "division-by-zero"].map(|kind| {
        let mut bugs = report["bugs"].as_array().unwrap().iter();
        let bug = bugs.find(|bug| bug["kind"] == kind).unwrap();
        bug["id"].as_str().unwrap().to_owned()
    });
    (work, null, zero)
}

#[track_caller]
fn bug<'a>(report: &'a Value, id: &str) -> &'a Value {
    let mut bugs = report["bugs"].as_array().unwrap().iter();
    bugs.find(|bug| bug["id"] == id).unwrap()
}

fn show(work: &Workdir, id: &str) -> Value {
    work.run(&format!("show --json {id}")).json()
}

fn verdict(report: &Value, id: &str) -> [String; 2] {
    ["verdict", "state"].map(|field| bug(report, id)[field].as_str().unwrap().to_owned())
}

#[test]
fn verify_sees_a_fix_and_then_its_undoing() {
    let (work, null, zero) = triaged();
    let line = show(&work, &zero)["cause"]["line"].as_u64().unwrap();
    work.build(&SOURCE.replace(CAUSE, &format!("\n\n\n{FIX}")));
    let report = work.run("verify app --json -- ./app @@").json();
    assert_eq!(verdict(&report, &null), ["fixed", "fixed"]);
    assert_eq!(bug(&report, &null)["checked_count"], 2);
    assert_eq!(verdict(&report, &zero), ["still-crashing", "open"]);
    assert_eq!(bug(&report, &zero)["now"]["cause"]["line"], line + 3);

    // Without arguments the new build gets the old ones.
    let gate = |what: &str| work.run(&format!("verify app --fail-on {what} -- ./app"));
    assert_has(gate("regressed").ok(), "1 fixed, 1 still crashing");
    assert_eq!(gate("unfixed").code, Some(1));
    work.run(&format!("mark {zero} ignored")).ok();
    assert_has(gate("unfixed").ok(), "app: 1 fixed\n");

    work.build(SOURCE);
    assert_eq!(gate("regressed").code, Some(1));
    let shown = show(&work, &null);
    assert_eq!(shown["state"], "regressed");
    assert_eq!(each(&shown["history"], "event"), ["fixed", "regressed"]);
}

#[test]
fn a_crash_that_took_a_sanitizer_is_not_fixed_by_leaving_it_out() {
    let work = Workdir::empty();
    work.build("#include <stdlib.h>\nint main(void) { ((volatile char *)malloc(1))[1] = 0; }");
    work.shell("cc -g -fsanitize=address -o asan app.c").ok();
    work.write("input", "");
    work.run("triage --target app input -- ./asan").ok();
    assert_has(work.run("verify app -- ./app").ok(), "app: 1 unchecked");
}

#[test]
fn another_crash_is_not_a_fix() {
    let (work, null, _) = triaged();
    work.build(&SOURCE.replace(CAUSE, "abort();"));
    let report = work.run("verify app --json -- ./app @@").json();
    assert_eq!(verdict(&report, &null), ["crashing-differently", "open"]);
    assert_eq!(bug(&report, &null)["now"]["kind"], "abort");

    work.shell("printf '#!/bin/sh\\nexec ./gone' >wrap; chmod +x wrap")
        .ok();
    let report = work.run("verify app --json -- ./wrap").json();
    assert_eq!(verdict(&report, &null), ["unchecked", "open"]);
}

#[test]
fn a_fixed_bug_outlives_its_crashes_and_triage_sees_it_come_back() {
    let (work, null, _) = triaged();
    work.run(&format!("mark {null} fixed --note done")).ok();
    work.build(&SOURCE.replace(CAUSE, FIX));
    work.run("triage in -- ./app @@").ok();
    let listed = work.run("bugs app --json").json();
    assert_eq!(bug(&listed, &null)["crash_count"], 0);
    let report = work.run("verify app --json -- ./app").json();
    assert_eq!(bug(&report, &null)["checked_count"], 2);

    work.build(SOURCE);
    let report = work.run("triage --json in/null -- ./app @@").json();
    assert_eq!(bug(&report, &null)["state"], "regressed");
    assert_has(work.run(&format!("show {null}")).ok(), "UTC  done\n");
}

#[test]
fn the_registered_build_may_go_on_crashing_until_it_is_replaced() {
    let work = Workdir::new();
    work.run("target add app -- ./app @@").ok();
    let state = |input: &str| {
        let report = work.run(&format!("triage --json --target app {input}"));
        report.json()["bugs"][0]["state"].clone()
    };
    assert_eq!(state("in/null"), "open");
    work.run("mark b fixed").ok();
    assert_eq!(state("in/null-2"), "fixed");
    work.build(&format!("\n{SOURCE}"));
    work.run("target update app").ok();
    assert_eq!(state("in/null-2"), "regressed");
}

#[test]
fn later_triage_respects_a_merge_until_it_is_undone() {
    let (work, null, zero) = triaged();
    work.run(&format!("note {zero} first")).ok();
    work.run(&format!("merge {null} {zero}")).ok();
    work.write("in/zero-2", "d00");
    let report = work.run("triage --json --fresh in -- ./app @@").json();
    assert_eq!(each(&report["bugs"], "id"), [&null]);
    assert_eq!(report["bugs"][0]["crash_count"], 4);
    let shown = show(&work, &zero);
    assert_eq!(shown["id"], null);
    assert_eq!(shown["history"][0]["text"], "first");
    work.run(&format!("merge {zero} {null}"))
        .refused(2, "already");

    work.run(&format!("split {zero}")).ok();
    assert_eq!(show(&work, &zero)["crash_count"], 2);
    work.run(&format!("split {zero}")).refused(2, "not merged");
}

#[test]
fn later_triage_respects_a_split() {
    let (work, null, _) = triaged();
    let shown = show(&work, &null);
    let crashes = each(&shown["crashes"], "id");
    for whole in [crashes.join(" "), format!("--alike {}", crashes[0])] {
        work.run(&format!("split {whole}"))
            .refused(2, "every crash");
    }
    work.run(&format!("split {}", crashes[1])).ok();
    let new = show(&work, crashes[1])["bug"].as_str().unwrap().to_owned();

    work.build(&format!("\n{SOURCE}"));
    work.write("in/null-3", "nnn");
    let report = work.run("triage --json in -- ./app @@").json();
    let inputs = |id| each(&bug(&report, id)["crashes"], "input");
    let mut stayed = inputs(&null);
    stayed.sort();
    assert_eq!(stayed, ["in/null", "in/null-3"]);
    assert_eq!(inputs(&new), ["in/null-2"]);
    let report = work.run("verify app --json -- ./app").json();
    assert_eq!(verdict(&report, &new), ["still-crashing", "open"]);
}

#[test]
fn a_split_of_alike_crashes_takes_later_ones_too() {
    let work = Workdir::empty();
    work.build(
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
            .for_each(|name| work.write(format!("in/{name}"), name));
        work.run("triage --json in -- ./app").json()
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
    work.run(&format!("split --alike {named}")).ok();
    let new = show(&work, named)["bug"].as_str().unwrap().to_owned();

    let later = triage(["l", "lll", "r"]);
    let count = |id| &bug(&later, id)["crash_count"];
    assert_eq!([count(&new), count(old)], [3, 2]);
}

#[test]
fn minimize_does_not_slide_to_another_bug() {
    let work = Workdir::empty();
    // An input without `!` dies of the same signal, from another cause.
    work.build(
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
    work.write("long", &format!("{0}!{0}", "padding".repeat(20)));
    let before = work.run("triage --json long -- ./app").json();
    assert_has(work.run("minimize b -o short").ok(), "from 281 to 1 byte");
    assert_eq!(fs::read(work.path("short")).unwrap(), b"!");
    let after = work.run("bugs app --json").json();
    assert_eq!(each(&after["bugs"], "id"), each(&before["bugs"], "id"));
    assert_eq!(after["bugs"][0]["crashes"][0]["size"], 1);
}

#[test]
fn names_and_notes_stay_text_in_markdown() {
    let (work, null, zero) = triaged();
    work.write("odd/<img src=x> `@all`\n# h", "n!");
    work.run("triage odd -- ./app @@").ok();
    finish(work.command(&format!("note {null}")).arg("```\n<b>")).ok();
    let ran = work.run(&format!("export app --format markdown --bug {null}"));
    assert_has(ran.ok(), r"`` odd/<img src=x> `@all`\n# h ``");
    assert_has(ran.ok(), "````text\n```\n<b>\n````");
    assert_has(ran.ok(), "**Place:** `app.c:11` in `reset`, the ");
    assert!(!ran.ok().contains(&zero));
    assert_eq!(
        work.run("export app --format json").json(),
        work.run("bugs app --json").json()
    );
}
