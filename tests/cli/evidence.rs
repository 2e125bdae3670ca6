//! How a finding with all of its evidence is shown. It is spelt out here, so that no change to the
//! analysis alters what is expected.

use crate::workdir::{Workdir, assert_has};
use rootward_finding::Value::Unsigned;
use rootward_finding::{
    Access, Cause, Condition, Confidence, Ending, Evidence, Fact, Finding, Guard, Harm, Kind,
    Level, Manner, Method, Object, Operand, OtherCause, Outcome, Place, Runs, Severity, Step,
    Storage, Subject, Support, Usual,
};
use rootward_service::{Batch, Engine, Service};
use serde_json::json;
use std::num::NonZeroUsize;

const SOURCE: &str = "#include <stdlib.h>
int read_byte(void) { return 77; }
int main(void) {
    char *rows = malloc(4);
    int count = read_byte();
    if (count > 200) return 1;
    rows[count] = 0;
}
";

fn finding(work: &Workdir, confidence: Confidence, discriminator: &str) -> Finding {
    let at = |line| Place {
        module: "app".into(),
        function: Some("Table<std::pair<int, char>>::load".into()),
        file: Some(work.path("app.c").display().to_string()),
        line: Some(line),
        ..Place::default()
    };
    let count = || (Some("count".to_owned()), Some(Unsigned(77)));
    let step = |line, (variable, value), fact| Step {
        place: at(line),
        variable,
        value,
        fact,
        evidence: Evidence::Replay,
    };
    let taken = Fact::TakenFrom {
        function: "read_byte".into(),
    };
    let check = Fact::Compared {
        left: Unsigned(77),
        right: Unsigned(200),
    };
    let object = Some(Object {
        storage: Storage::Heap,
        start: 0x1000,
        size: 4,
        is_gone: false,
    });
    let write = Fact::BadAccess {
        access: Access::Write,
        address: 0x1000 + 77,
        length: Some(1),
        object,
        function: None,
    };
    let runs = Runs {
        clean: 212,
        neighbours: 0,
    };
    let runtime = |name: &str| Place {
        module: "libc.so.6".into(),
        function: Some(name.into()),
        ..Place::default()
    };
    Finding {
        other_causes: vec![OtherCause {
            joins: None,
            place: at(6),
            fact: check.clone(),
            variable: None,
            value: None,
        }],
        guard: Some(Guard {
            place: at(5),
            variable: Some("count".into()),
            condition: Condition::Above(Unsigned(3)),
            subject: Subject {
                module: "app".into(),
                offset: 0,
                operand: Operand::Result,
                size: 4,
            },
            runs,
            exceptions: 0,
        }),
        steps: vec![
            step(4, (None, None), Fact::Allocated { size: 4 }),
            step(5, count(), taken.clone()),
            step(6, count(), check),
            step(7, (None, None), write),
        ],
        partly_replayed: true,
        engine: "native".into(),
        ..Finding::new(
            Kind::OutOfBounds,
            Cause {
                variables: vec!["count".into()],
                confidence,
                step: Some(1),
                support: vec![
                    Support::Contrast {
                        here: Unsigned(77),
                        usual: Usual::Between(Unsigned(1), Unsigned(3)),
                        runs,
                        exceptions: 0,
                    },
                    Support::Replaced { with: Unsigned(3) },
                ],
                discriminator: Some(discriminator.into()),
                ..Cause::new(at(5), Method::ReverseExecution, taken)
            },
            Ending {
                manner: Manner::Signal("SIGABRT".into()),
                site: at(7),
                signature: discriminator.into(),
                stack: vec![runtime("kill"), runtime("raise"), runtime("abort"), at(7)],
                runtime_frames: vec![0, 1, 2],
                registers: Default::default(),
                output: String::new(),
                last_words: Some("<b>bad row</b>".into()),
            },
            Severity {
                level: Level::High,
                harm: Harm::OutsideObject(Some(Access::Write)),
            },
        )
    }
}

/// A folder with two bugs on one line, and the ids of the sure one and the likely one.
pub fn explained() -> (Workdir, [String; 2]) {
    let work = Workdir::empty();
    work.build(SOURCE);
    work.run("target add app -- ./app @@").ok();
    let service = Service::open(&work.path(".rootward")).unwrap();
    let target = service.target(&"app".parse().unwrap()).unwrap();
    let ids =
        [("sure", Confidence::High), ("likely", Confidence::Medium)].map(|(name, confidence)| {
            work.write(name, name);
            let finding = Box::new(finding(&work, confidence, name));
            let batch = Batch {
                inputs: &[work.path(name)],
                jobs: NonZeroUsize::MIN,
                fresh: false,
                engine: &Engine {
                    name: "native",
                    reason: String::new(),
                    has_watchpoints: true,
                },
                examine: &|_, _| Ok(Outcome::Crashed(finding.clone()).into()),
                screen: None,
                on_done: &|| {},
            };
            service.intake().triage(&target, &batch).unwrap().bugs[0]
                .id
                .to_string()
        });
    (work, ids)
}

#[test]
fn the_terminal_and_markdown_show_what_was_compared() {
    let (work, [sure, likely]) = explained();
    let printed = |line: String| {
        work.run(&line)
            .ok()
            .replace(work.path("").to_str().unwrap(), "WORK")
    };
    insta::assert_snapshot!("sure", printed(format!("show {sure}")));
    // The compiler is the machine's own.
    let markdown = printed(format!("export app --format markdown --bug {likely}"));
    let lines = markdown.lines().filter(|it| !it.contains("**Build:**"));
    insta::assert_snapshot!("markdown", Vec::from_iter(lines).join("\n"));
    let doubted = printed(format!("show {likely}"));
    assert_has(&doubted, "the likely cause");
    assert!(!doubted.contains("the cause"), "{doubted}");
}

#[test]
fn json_and_sarif_have_the_confidence_the_other_causes_and_the_guard() {
    let (work, [sure, likely]) = explained();
    let bug = work.run(&format!("show --json {sure}")).json();
    let guard = "`count > 3` in this crash, and in none of 212 clean runs";
    for (path, expected) in [
        ("/cause/confidence", json!("high")),
        ("/cause/step", json!(1)),
        (
            "/cause/support/0",
            json!("77 here; 1 to 3 in 212 clean runs"),
        ),
        ("/steps/1/value", json!("77")),
        ("/other_causes/0/line", json!(6)),
        ("/guard/line", json!(5)),
        ("/guard/text", json!(guard)),
        (
            "/related",
            json!([{"id": likely, "shares": ["cause-line", "crash-site"]}]),
        ),
        ("/ending/last_words", json!("<b>bad row</b>")),
    ] {
        assert_eq!(bug.pointer(path), Some(&expected), "{path}");
    }
    let sarif = work
        .run(&format!("export app --format sarif --bug {likely}"))
        .json();
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(
        [
            &result["properties"]["confidence"],
            &result["properties"]["guard"]
        ],
        ["medium", guard]
    );
    assert_eq!(
        result["relatedLocations"][1]["physicalLocation"]["region"]["startLine"],
        6
    );
}
