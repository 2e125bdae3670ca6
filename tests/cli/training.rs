//! `profile` and `train`, on a program whose crashes come after many words.

use crate::workdir::{Workdir, assert_has, each};
use rootward_feedback::training::{Error, Judge, Model, Progress, Request, train};
use rootward_service::{Service, TargetName};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::ops::ControlFlow;

const WORDS: &str = include_str!("words.c");
const MODEL_1: &str = include_str!("model-1.json");
const DENY: &str = include_str!("../programs/scenarios/deny.c");
const EXAMPLES: usize = 12;
const TRAIN: &str = "train app --crashes crashes --clean clean --json";

fn words(count: usize) -> String {
    (1..=count).map(|n| "x".repeat(n) + " ").collect()
}

fn crash(number: usize) -> String {
    words(30 + number) + ["!", "/0"][number % 2]
}

/// Has the target `app`, and just enough inputs in `crashes/` and `clean/`.
fn workdir() -> Workdir {
    let work = Workdir::empty();
    work.build(WORDS);
    work.run("target add app -- ./app @@").ok();
    for number in 0..EXAMPLES {
        work.write(format!("crashes/{number}"), &crash(number));
        work.write(format!("clean/{number}"), &words(number));
    }
    work
}

fn names(list: &Value) -> BTreeSet<&str> {
    let names = list.as_array().unwrap().iter();
    names.map(|name| name.as_str().unwrap()).collect()
}

#[test]
fn profile_counts_each_input_and_names_each_source() {
    let work = workdir();
    let report = work
        .run("profile app clean/2 clean/7 crashes/0 --json")
        .json();
    let inputs = &report["inputs"];
    assert_eq!(each(inputs, "ending"), ["clean", "clean", "crashed"]);
    let events = report["events"].as_array().unwrap();
    match events.iter().find(|it| it["name"] == "realloc.calls") {
        Some(event) => {
            assert_eq!(event["source"], "breakpoint");
            let calls = [0, 1, 2].map(|at| inputs[at]["counts"]["realloc.calls"].as_u64());
            assert_eq!(calls, [2, 7, 31].map(Some));
        }
        None => assert!(each(&report["lacking"], "name").contains(&"realloc.calls")),
    }
    let text = work.run("profile app clean");
    for phrase in ["MEDIAN", "does not crash", "software", "lacking: "] {
        assert_has(text.ok(), phrase);
    }
    work.run("profile other clean")
        .refused(2, "no target named other");
    work.run("profile app missing").refused(2, "cannot read");
}

#[test]
fn a_model_is_stored_repeatable_and_applies_to_a_later_build() {
    let work = workdir();
    let first = work.run(TRAIN).json();
    let [best, next] = &first["sets"].as_array().unwrap()[..] else {
        panic!("there are not two sets in {first}");
    };
    assert_eq!([best, next].map(|set| names(&set["events"]).len()), [4, 4]);
    assert!((&names(&next["classes"]) - &names(&best["classes"])).len() >= 2);
    assert!(best["f_measure"].as_f64() >= next["f_measure"].as_f64());
    assert!(best["f_measure"].as_f64() > Some(0.9), "{first}");
    assert_eq!(
        (&first["stored"], &first["reused"]),
        (&json!(true), &json!(0))
    );

    let again = work.run(TRAIN).json();
    assert_eq!(again["reused"], 2 * EXAMPLES);
    assert_eq!(again["sets"], first["sets"]);

    work.build(&WORDS.replace("100 /", "200 /"));
    work.run("target update app").ok();
    work.write("new/long", &words(40));
    work.write("new/short", "some new words");
    let inputs = &work.run("profile app new --json").json()["inputs"];
    let scores = [0, 1].map(|at| inputs[at]["scores"][0].as_f64().unwrap());
    assert!(scores[0] > 0.5 && scores[1] < 0.5, "{scores:?}");
    assert_eq!(work.run(TRAIN).json()["reused"], 0);
}

#[test]
fn crashes_come_from_the_store_and_their_parents_from_a_fuzzers_folder() {
    let work = workdir();
    for (instance, half) in [("main", 0), ("second", EXAMPLES)] {
        let write =
            |name: &str, content: &str| work.write(format!("out/{instance}/{name}"), content);
        write("fuzzer_stats", "");
        write(
            "crashes/README.txt",
            "Command line used to find this crash:",
        );
        write("queue/.state/redundant_edges/id:000000", "not an input");
        for id in 0..EXAMPLES {
            write(&format!("queue/id:{id:06},time:0"), &words(half + id));
        }
        for id in 0..EXAMPLES / 2 {
            let name = format!("crashes/id:{id:06},sig:11,src:{:06}", EXAMPLES - 1 - id % 2);
            write(&name, &crash(half + id));
        }
    }
    work.run("triage --target app out").ok();
    let report = work.run("train app --clean out --json").json();
    let counts = ["crashes", "bugs", "clean"].map(|field| report[field].as_u64());
    assert_eq!(counts, [12, 2, 24].map(Some));
    let best = &report["sets"][0];
    assert_eq!(best["bugs_held_out"]["bugs"], 2);
    assert_eq!(best["parents"]["count"], 4);

    let text = work.run("train app --clean out/main/queue --crashes out");
    for phrase in [
        "decision tree",
        "bugs held out",
        "(2 parents",
        "12 clean inputs",
    ] {
        assert_has(text.ok(), phrase);
    }
}

#[test]
fn inputs_that_are_not_what_they_were_given_as_are_left_out() {
    let work = workdir();
    work.run("target update app --timeout 2").ok();
    work.write("clean/crash", "!");
    work.write("clean/hang", "~");
    work.write("clean/copy", &words(3));
    work.write("crashes/fine", "fine");
    let ran = work.run(TRAIN);
    let report = ran.json();
    assert_eq!([&report["crashes"], &report["clean"]], [EXAMPLES; 2]);
    for warning in [
        "clean/crash: given as clean, but it crashes",
        "clean/hang: given as clean, but it hangs",
        "crashes/fine: given as a crash, but it does not crash",
    ] {
        assert_has(&ran.stderr, &format!("warning: left out {warning}"));
    }
    assert_eq!(each(&report["left_out"], "input").len(), 3);
}

#[test]
fn a_model_that_scores_badly_is_not_stored() {
    let work = workdir();
    // Each crash has a clean twin that ends as early. Large blocks drown the page that `_exit` touches.
    let print = r#"printf("%c\n", last[0]);"#;
    let source = WORDS.replace(print, "if (last[0] == '.') _exit(0);");
    work.build(&source.replace("malloc(size)", "memset(malloc(size << 13), 1, size << 13)"));
    work.run("target update app").ok();
    for number in 0..30 {
        work.write(format!("crashes/{number}"), &(words(number) + "!"));
        work.write(format!("clean/{number}"), &(words(number) + "."));
    }
    let ran = work.run(TRAIN);
    assert_eq!(ran.json()["stored"], false, "{}", ran.json()["sets"]);
    assert_has(&ran.stderr, "no set reaches an F-measure of 0.7");
    let profiled = work.run("profile app clean/1 --json").json();
    assert_eq!(profiled["inputs"][0]["scores"], json!([]));
}

#[test]
fn what_cannot_be_trained_on_says_what_to_do() {
    let work = workdir();
    work.run("train app --clean clean")
        .refused(1, "has 0; triage more crashes");
    work.run("train app --crashes crashes --clean clean/1")
        .refused(1, "has 1; give --clean");
    work.run("train app --clean missing")
        .refused(2, "cannot read");
    work.run("train other --clean clean")
        .refused(2, "no target named other");
    let fails = |line: &str, phrase: &str| {
        let ran = work.run(line);
        assert_eq!((ran.code, &*ran.stdout), (Some(1), ""), "{}", ran.stderr);
        assert_has(&ran.stderr, phrase);
    };
    fails(
        "train app --crashes clean --clean clean",
        "inputs that crash, and has 0",
    );
    fails(
        "train app --crashes crashes --clean crashes",
        "do not crash, and has 0",
    );

    work.write("hang", "~");
    work.run("target update app --timeout 1 -- ./app hang").ok();
    fails(&format!("{TRAIN} --jobs 10"), "all passed the time limit");
}

#[test]
fn without_perf_events_it_names_the_remedy_and_counts_what_it_can() {
    let work = workdir();
    work.write("deny.c", DENY);
    work.shell("cc -o deny deny.c").ok();
    let ran = work.shell(&format!(
        "./deny perf {} {TRAIN}",
        env!("CARGO_BIN_EXE_rootward")
    ));
    assert_has(&ran.stderr, "warning: ");
    assert_has(&ran.stderr, "perf_event");
    let report = ran.json();
    assert!(!each(&report["events"], "source").contains(&"hardware"));
    assert_eq!(report["stored"], true);
}

fn open(work: &Workdir) -> (Service, TargetName) {
    let service = Service::open(&work.path(".rootward")).unwrap();
    (service, "app".parse().unwrap())
}

#[test]
fn a_model_of_version_1_applies_unless_its_events_cannot_be_counted() {
    let work = workdir();
    let (service, name) = open(&work);
    let shelve = |key, text: &str| {
        let record: Value = serde_json::from_str(text).unwrap();
        service
            .collection(&name, "models")
            .put(key, &record)
            .unwrap();
    };
    shelve("1", MODEL_1);
    shelve("9", r#"{"version": 2}"#);
    let model = Model::newest(&service, &name).unwrap().unwrap();
    let mut expected: Value = serde_json::from_str(MODEL_1).unwrap();
    expected["labels"] = "crashes".into();
    assert_eq!(json!(model), expected);

    // Its one input is clamped to 4, its neuron gives 3 / 4, and its outputs are 0.5 and 1.5.
    let launch = service
        .plan(&service.target(&name).unwrap())
        .unwrap()
        .launch;
    let judgement = Judge::new(model, &launch).unwrap().judge(b"word").unwrap();
    assert_eq!(judgement.scores, [Some(1.0 / (1.0 + (-1.0_f64).exp()))]);

    shelve("2", &MODEL_1.replace("memory.stack", "edges.taken"));
    let ran = work.run("profile app clean/1 --json");
    assert_eq!(ran.json()["inputs"][0]["scores"], json!([]));
    assert_has(
        &ran.stderr,
        "needs the event edges.taken, which cannot be counted here: ",
    );
    assert_has(&ran.stderr, "the target has no edge map");
}

#[test]
fn only_the_newest_models_are_kept() {
    let work = workdir();
    let (service, name) = open(&work);
    let mut model: Model = serde_json::from_str(MODEL_1).unwrap();
    for seed in 0..10 {
        model.seed = seed;
        model.save(&service, &name).unwrap();
    }
    let stored = Model::stored(&service, &name).unwrap();
    let seeds = Vec::from_iter(stored.iter().map(|model| model.seed));
    assert_eq!(seeds, [9, 8, 7, 6, 5, 4, 3, 2]);
}

#[test]
fn a_cancelled_training_keeps_its_profiles_and_the_next_is_compared_with_a_rival() {
    let work = workdir();
    let (service, name) = open(&work);
    let target = service.target(&name).unwrap();
    let launch = service.plan(&target).unwrap().launch;
    let files = |folder| Vec::from_iter((0..EXAMPLES).map(|n| work.path(format!("{folder}/{n}"))));
    let calls_all_crashes: Model = serde_json::from_str(MODEL_1).unwrap();
    let mut request = Request::new(&service, &target, &launch);
    (request.crashes, request.clean) = (Some(files("crashes")), files("clean"));
    (request.most_clean, request.rival) = (10, Some(&calls_all_crashes));

    let cancelled = train(&request, &mut |progress| match progress {
        Progress::Profiling(5, _) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    });
    assert!(matches!(cancelled, Err(Error::Cancelled)));

    let trained = train(&request, &mut |_| ControlFlow::Continue(())).unwrap();
    assert_eq!(
        (trained.reused, trained.spare, trained.model.clean),
        (5, 2, 10)
    );
    assert_eq!(trained.rival.map(|score| score.f_measure), Some(2.0 / 3.0));
    assert!(trained.beats_rival());
}
