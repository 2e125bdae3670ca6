//! From crashes to a model to verdicts, and back to the fuzzer.

use super::rig::{self, Fuzzing, LIGHT_SEEDS, Witness, campaign, number, wait_for};
use crate::clean::clean_inputs_of;
use crate::server::harness::{Server, eventually, text};
use crate::workdir::{Workdir, assert_has, each};
use serde_json::json;
use std::fs;

/// A chance of 0.05, out of 255. An entry that rests has even less.
const VETOED: u8 = 13;

#[test]
fn crashes_train_a_model_and_repeats_switch_what_afl_mutates() {
    let work = rig::workdir();
    work.run("target add app -- ./app").ok();
    work.write("shallow", "");
    let server = Server::start(&work, "--jobs 0");
    // Alone, a portfolio first wants entries unlike crashes, and after a switch the opposite.
    // A guard would stop the repeats that the switch needs.
    let options = "--strategy portfolio --jobs 1 --switch-after 1h --known-bugs crash";
    let fuzzing = Fuzzing::start_afl(&work, options);
    let witness = Witness::of(&work);

    let before = wait_for(&server, "a model's verdicts", |it| {
        !it["model"].is_null() && it["measured"] == it["queue"] && it["pending"] == 0
    });
    assert_eq!(
        (&before["bugs"], &before["switches"]),
        (&json!(1), &json!(0))
    );
    assert_has(&text(&before["found"][0]["title"]), "`shallow`");
    let first_crash = text(&before["found"][0]["crash"]);
    assert_ne!(clean_inputs_of(&work, &first_crash).len(), 0);
    let training = &before["history"]["trainings"][0];
    assert_has(&text(&training["reason"]), "enough to train on");
    assert!(before["model"]["sets"][0]["f_measure"].as_f64().unwrap() >= 0.7);
    assert_eq!(before["instances"][0]["stance"]["wants"], "different");
    // No light seed is like a crash, but those whose offspring kept hitting the bug get less effort.
    let damped = number(&before["instances"][0]["damped"]) as usize;
    let weights = witness.weights();
    let light = weights[..LIGHT_SEEDS.into()].iter();
    assert!(light.filter(|weight| **weight < 255).count() <= damped + 2);

    work.write("deep", "");
    let after = wait_for(&server, "a switch", |it| {
        it["switches"] == 1 && it["pending"] == 0
    });
    let switch = &after["history"]["switches"][0];
    assert_eq!(switch["trigger"], "repeats");
    assert_has(&text(&switch["reason"]), &text(&after["found"][1]["id"]));
    assert_eq!(
        after["instances"][0]["stance"],
        json!({"set": "best", "wants": "similar"})
    );
    assert!(number(&after["instances"][0]["vetoed"]) > u64::from(LIGHT_SEEDS) / 2);
    // Crashes are slow, and have done their part.
    work.shell("rm shallow deep").ok();
    assert_turns_follow_the_weights(&witness);

    let page = server.get(&format!("/{}", campaign(&server)));
    let page = String::from_utf8(page.body).unwrap();
    let event = &after["model"]["sets"][0]["events"][0];
    for shown in [
        &switch["reason"],
        &after["found"][1]["id"],
        &event["source"],
    ] {
        assert_has(&page, &text(shown));
    }

    let ending = fuzzing.interrupt();
    assert!(!witness.is_alive());
    assert_eq!(
        (&ending["bugs"], &ending["switches"]),
        (&json!(2), &json!(1))
    );
    assert!(number(&ending["trainings"]) > 0 && number(&ending["vetoes"]) > 0);
    assert_eq!(server.api(&campaign(&server))["phase"], "stopped");

    // A crash that the campaign has not seen is triaged before the last line, however soon that is due.
    fs::write(work.path("out/default/crashes/id:000900"), b"\xfe\0late").unwrap();
    let resumed = rig::run_afl(&work, &format!("{options} --duration 0.5 --json")).json();
    assert_eq!(
        (&resumed["id"], &resumed["pending"]),
        (&ending["id"], &json!(0))
    );
    assert_eq!(resumed["found"], ending["found"]);
    assert!(number(&resumed["crashes"]) > number(&ending["crashes"]));
    assert!(number(&resumed["executions"]) >= number(&ending["executions"]));
    let bugs = work.run("bugs app --json").json();
    assert_eq!(bugs["pending_count"], 0);
    assert_eq!(each(&bugs["bugs"], "id").len(), 2);
    assert_eq!(
        &server.api(&campaign(&server))["history"]["switches"][0],
        switch
    );
}

/// Most light seeds were wanted before the switch. Now they get one turn in twenty offers, however
/// often AFL++ offers each.
fn assert_turns_follow_the_weights(witness: &Witness) {
    let (weights, turns, vetoes) = eventually("many vetoes under the same weights", || {
        let weights = witness.weights();
        let turns = || {
            let each = witness.turns().into_iter().zip(&weights);
            let unwanted = each.filter(|(_, weight)| **weight <= VETOED);
            unwanted.map(|(turns, _)| turns).sum::<u64>()
        };
        let (earlier_vetoes, earlier_turns) = (witness.counters().vetoed, turns());
        let vetoes = eventually("many vetoes", || {
            Some(witness.counters().vetoed - earlier_vetoes).filter(|vetoes| *vetoes >= 50)
        });
        let turns = turns() - earlier_turns;
        (witness.weights() == weights).then_some((weights, turns, vetoes))
    });
    let light = weights[..LIGHT_SEEDS.into()].iter();
    let vetoed = light.filter(|weight| **weight <= VETOED).count();
    assert!(vetoed > usize::from(LIGHT_SEEDS) / 2, "{weights:?}");
    assert!(turns < vetoes / 3, "{turns} turns and {vetoes} vetoes");
}

#[test]
fn libfuzzer_is_triaged_on_its_own_binary_when_the_name_is_new() {
    let work = rig::workdir();
    let build = "clang -g -O0 -fsanitize=fuzzer -o own maze.c";
    work.shell(build).ok();
    let fuzzing = Fuzzing::start(&work, "--afl-arg -max_len=2 --json -- ./own");
    assert_finds_a_bug(&work, fuzzing);
}

#[test]
fn a_harness_that_afl_feeds_through_memory_is_triaged_on_a_path() {
    let work = rig::workdir();
    work.write("shallow", "");
    assert_finds_a_bug(&work, Fuzzing::start_afl(&work, "--strategy off"));
    let report = work.run("triage --target from-folder --json out").json();
    assert_eq!(report["unreproduced_count"], 0);
}

#[test]
fn a_fixed_input_file_is_triaged_under_a_name_that_ends_alike() {
    const SOURCE: &str = r#"#include <stdio.h>
    #include <string.h>
    int main(int argc, char **argv) {
        FILE *file = strstr(argv[1], ".pic") ? fopen(argv[1], "r") : NULL;
        return file && getc(file) > 100 ? *(volatile char *)0 : 0;
    }"#;
    let work = Workdir::empty();
    work.write("maze.c", SOURCE);
    work.shell("afl-clang-fast -g -O0 -o maze maze.c").ok();
    rig::write_inputs(&work, "seeds", (0..LIGHT_SEEDS).map(|first| [first, 0]));
    let words = "--afl-arg -f --afl-arg now.pic --json -- ./maze now.pic";
    assert_finds_a_bug(&work, Fuzzing::start(&work, words));
}

fn assert_finds_a_bug(work: &Workdir, fuzzing: Fuzzing) {
    eventually("a bug", || {
        let log = fs::read_to_string(work.path("fuzz.log")).unwrap();
        log.contains("Found b-").then_some(())
    });
    let ending = fuzzing.interrupt();
    assert!(number(&ending["executions"]) > 0);
    assert!(number(&ending["queue"]) >= LIGHT_SEEDS.into());
    assert_eq!(ending["unreproduced"], 0);
    let shown = work.run(&format!("show {} --json", text(&ending["found"][0]["id"])));
    assert_has(&text(&shown.json()["cause"]["file"]), "maze.c");
}
