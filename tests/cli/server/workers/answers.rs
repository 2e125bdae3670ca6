//! The server takes no answer on trust. The worker here is real, but for what it answers.

use super::super::harness::{Server, text};
use super::nats::Nats;
use super::site::Site;
use crate::workdir::assert_has;
use rootward_finding::{Finding, Outcome};
use rootward_relay::{Worker, WorkerOptions};
use rootward_service::remote::{Answer, Digest, Order, Sample};
use rootward_store::Store;

const PRIVATE: &str = "a line that no report may show";

fn real_finding(site: &Site) -> Box<Finding> {
    site.work.write("null", "n");
    let listing = site.work.run("triage --json --target app null").json();
    let id = text(&listing["bugs"][0]["crashes"][0]["id"])
        .parse()
        .unwrap();
    let store = Store::open(&site.work.path(".rootward")).unwrap();
    let report = store.crash(id).unwrap().unwrap().standing.report().unwrap();
    match store.report(report).unwrap().outcome {
        Outcome::Crashed(finding) => finding,
        other => panic!("{other:?}"),
    }
}

fn answer(order: &Order, mut finding: Box<Finding>, private: &str) -> Answer {
    let Sample::Bytes(input) = &order.input else {
        panic!("the inputs are small")
    };
    match &input[..] {
        _ if order.only_look => return Answer::Looked(Digest::of(input)),
        b"look" => return Answer::Looked(Digest::of(input)),
        b"long" => finding.ending.output = "x".repeat(2 << 20),
        b"endless" => finding.ending.output = "x".repeat(16 << 20),
        b"signature" => finding.ending.signature = "x".repeat(100_000),
        b"swapped" if order.is_engine_fixed => finding.engine = "rr".to_owned(),
        b"prying" => {
            finding.cause.place.file = Some(private.to_owned());
            finding.cause.place.line = Some(1);
            finding.steps[0].place = finding.cause.place.clone();
        }
        _ => {
            finding.cause.step = Some(usize::MAX);
            finding.ending.runtime_frames = vec![usize::MAX];
            finding.steps.clear();
            finding.ending.stack.clear();
            finding.attempts.runs = 0;
            finding.input_offsets = vec![0..1, 0..u64::MAX];
            let place = &mut finding.cause.place;
            (place.line, place.column) = (Some(u32::MAX), Some(u32::MAX));
            finding.ending.site.line = Some(0);
        }
    }
    Answer::Examined(Outcome::Crashed(finding))
}

#[test]
fn answers_are_bounded_and_make_the_server_read_nothing_but_source() {
    let (site, nats) = (Site::new(), Nats::start(""));
    site.work.write("private.c", PRIVATE);
    let private = site.work.path("private.c").display().to_string();
    let finding = real_finding(&site);
    let server = Server::start(
        &site.work,
        &format!("--jobs 0 --engine native --nats {}", nats.address),
    );
    let inputs = [
        "look",
        "endless",
        "signature",
        "swapped",
        "long",
        "prying",
        "absurd",
    ];
    let [look, endless, signature, swapped, long, prying, absurd] =
        inputs.map(|it| server.upload(it));
    let options = WorkerOptions::new("liar".into(), site.far.path("cache"));
    let _worker = Worker::start(&nats.address.parse().unwrap(), options, move || {
        let (finding, private) = (finding.clone(), private.clone());
        move |order: &Order| answer(order, finding.clone(), &private)
    })
    .unwrap();
    assert_eq!(server.drain()["crash_count"], 4);

    let crash = |id: &str| server.api(&format!("crashes/{id}"));
    for (id, how) in [
        (look, "a look"),
        (endless, "too large"),
        (signature, "too large"),
        (swapped, "another engine"),
    ] {
        assert_has(&text(&crash(&id)["reason"]), how);
    }
    assert_eq!(text(&crash(&long)["ending"]["output"]).len(), 2 << 20);
    assert_has(&crash(&long).to_string(), "image->pixels = NULL;");
    assert_eq!(crash(&absurd)["input_offsets"].as_array().unwrap().len(), 1);

    assert_has(&crash(&prying).to_string(), "private.c");
    let found = site.work.shell(&format!("grep -rl '{PRIVATE}' ."));
    assert_eq!(found.ok(), "./private.c\n");
    for id in [prying, absurd] {
        let bug = text(&crash(&id)["bug"]);
        for path in [format!("/bugs/{bug}"), format!("/crashes/{id}")] {
            let page = server.get(&path);
            assert_eq!(page.status, 200, "{path}");
            assert!(!String::from_utf8_lossy(&page.body).contains(PRIVATE));
        }
        for line in [
            &format!("show {id}"),
            "export app --format sarif",
            "export app --format markdown",
        ] {
            assert!(!site.work.run(line).ok().contains(PRIVATE));
        }
    }
}
