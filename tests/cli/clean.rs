//! `--clean`, and the corpus that stands in for it.

use crate::workdir::{Workdir, assert_has};
use rootward_service::{Found, Service};

/// The clean inputs that a crash was last examined with.
pub fn clean_inputs_of(work: &Workdir, crash: &str) -> Vec<String> {
    let service = Service::open(&work.path(".rootward")).unwrap();
    let Found::Crash(found, _) = service.find(&crash.parse().unwrap()).unwrap() else {
        panic!("{crash} did not crash");
    };
    let plan = service.repeat(&found.crash).unwrap().unwrap().plan;
    let text = |input: &Vec<u8>| String::from_utf8_lossy(input).into_owned();
    plan.clean.iter().map(text).collect()
}

/// Triages one crash. Gives its clean inputs, and whether its result was reused.
fn triage(work: &Workdir, words: &str) -> (Vec<String>, bool) {
    let report = work.run(&format!("triage --json {words}")).json();
    let crash = report["bugs"][0]["crashes"][0]["id"].as_str().unwrap();
    (clean_inputs_of(work, crash), report["reused_count"] == 1)
}

#[test]
fn a_result_depends_on_the_content_of_the_clean_inputs_and_not_on_their_names() {
    let work = Workdir::new();
    for (name, content) in [
        ("a/1", "c2"),
        ("b/1", "c1"),
        ("b/2", "c2"),
        ("other/x", "c1"),
    ] {
        work.write(name, content);
    }
    let with = |folders: &str| triage(&work, &format!("in/null {folders} -- ./app @@"));
    assert_eq!(
        with("--clean a --clean b"),
        (vec!["c1".into(), "c2".into()], false)
    );
    assert!(with("--clean other --clean a").1);
    assert_eq!(with("--clean a"), (vec!["c2".into()], false));
    assert_eq!(with(""), (vec![], false));
}

#[test]
fn a_targets_clean_inputs_outlive_their_folder_a_compaction_and_a_backup() {
    let work = Workdir::new();
    work.write("good/1", "c1");
    assert_has(
        work.run("target add app --clean good -- ./app @@").ok(),
        "# with 1 clean input",
    );
    work.shell("rm -r good").ok();
    for line in ["target update app", "compact", "backup all.tar"] {
        work.run(line).ok();
    }
    work.shell("rm -r .rootward").ok();
    work.run("restore all.tar").ok();
    assert_eq!(triage(&work, "--target app in/null").0, ["c1"]);
}

#[test]
fn a_folder_that_gives_no_clean_input_is_refused_before_a_store_is_made() {
    let work = Workdir::new();
    work.shell("mkdir empty").ok();
    work.write("large/1", &"c".repeat((1 << 20) + 1));
    for (folder, phrase) in [
        ("missing", "cannot read"),
        ("empty", "holds no inputs"),
        ("large", "over the limit of 1 MiB"),
    ] {
        work.run(&format!("triage in --clean {folder} -- ./app @@"))
            .refused(2, phrase);
    }
    assert!(!work.path(".rootward").exists());
    work.write("large/2", "c");
    assert_has(
        &work.run("target add app --clean large -- ./app @@").stderr,
        "left out 1 clean input",
    );
}

#[test]
fn the_queue_of_an_afl_folder_is_used_and_copied_again_once_it_has_doubled() {
    let work = Workdir::new();
    let add = |number: u32| {
        work.write(
            format!("out/default/queue/id:{number:06}"),
            &format!("c{number}"),
        )
    };
    work.write("out/default/fuzzer_stats", "");
    work.write("out/default/crashes/id:000000,sig:11", "n");
    let given = |words: &str| {
        let (clean, is_reused) = triage(&work, &format!("{words} -- ./app @@"));
        (clean.len(), is_reused)
    };
    (0..2).for_each(add);
    assert_eq!(given("out"), (2, false));
    add(2);
    work.run("compact").ok();
    assert_eq!(given("out/default/crashes"), (2, true));
    add(3);
    assert_eq!(given("out"), (4, false));
    add(4);
    assert_eq!(given("in/null --clean out"), (5, false));
}

#[test]
fn a_program_that_opens_a_fixed_name_is_experimented_on() {
    let work = Workdir::empty();
    work.build("#include <stdio.h>\nint main(void) { return 100 / (fgetc(fopen(\"job\", \"r\")) - 48) < 0; }");
    work.write("zero", "0");
    let report = work
        .run("triage --json --input-name job zero -- ./app")
        .json();
    assert_ne!(report["bugs"][0]["cause"]["support"], serde_json::json!([]));
}
