//! The values given with `--env` are for the store's owner alone, even when the target prints them.

use super::harness::{PATIENCE, Server, text};
use super::news::webhook;
use crate::workdir::{Workdir, assert_has};

const KEY: &str = "made-up-4f9a1c77e2";
/// It is in the key, and in no id.
const PIECE: &str = "up-4f9a1";
const SOURCE: &str = r#"#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    const char *key = getenv("API_KEY");
    int command = fgetc(fopen(argv[1], "rb"));
    if (!key)
        return 0;
    fprintf(stderr, "cannot log in with %.14s...\n", key);
    if (command == 'a')
        __assert_fail(key, __FILE__, __LINE__, __func__);
    return 127;
}"#;

#[test]
fn no_export_webhook_event_or_page_has_a_value_and_the_owner_still_does() {
    let work = Workdir::empty();
    work.build(SOURCE);
    work.run(&format!(
        "target add app --timeout 600 --env API_KEY={KEY} -- ./app @@"
    ))
    .ok();
    let (url, calls) = webhook(&[200]);
    let server = Server::start(&work, &format!("--jobs 1 --webhook {url}"));
    let events = server.events().filter(|(name, _)| name == "crash");
    let [crash, other] = ["a", "x"].map(|input| server.upload(input));
    let events = Vec::from_iter(events.take(2).map(|(_, data)| data.to_string()));
    let call = calls.recv_timeout(PATIENCE).unwrap();
    let bug = text(&call["bug"]["id"]);
    // Results keep the secrets of the setup that they came from.
    work.run("target update app --env API_KEY=another").ok();

    let mut shown = vec![events.concat(), call.to_string()];
    for format in ["sarif", "markdown", "json"] {
        shown.push(work.run(&format!("export app --format {format}")).stdout);
    }
    for path in [
        "/api/v1/targets/app/bugs",
        "/api/v1/targets/app/crashes",
        "/api/v1/targets/app/export?format=sarif",
        &format!("/api/v1/bugs/{bug}"),
        &format!("/api/v1/crashes/{crash}"),
        &format!("/api/v1/crashes/{other}"),
        "/",
        "/targets/app",
        "/targets/app/inputs",
        &format!("/bugs/{bug}"),
        &format!("/crashes/{crash}"),
        &format!("/crashes/{other}"),
    ] {
        shown.push(String::from_utf8(server.get(path).body).unwrap());
    }
    for text in shown {
        assert!(!text.contains(PIECE), "{text}");
        let ids = [&bug, &crash, &other];
        assert!(ids.iter().any(|id| text.contains(*id)), "{text}");
    }
    let hidden = server.api(&format!("crashes/{crash}"));
    assert_has(
        &text(&hidden["ending"]["output"]),
        "log in with ${API_KEY}...",
    );
    assert_has(
        &text(&server.api(&format!("crashes/{other}"))["reason"]),
        "${API_KEY}",
    );

    let reproduce = text(&server.api(&format!("bugs/{bug}"))["reproduce"]);
    assert_has(&work.shell(&reproduce).stderr, "API_KEY");
    assert_has(
        &work.shell(&format!("API_KEY=mine; {reproduce}")).stderr,
        "`mine' failed",
    );
    let own = work.run(&format!("show {crash} --json")).json();
    assert_has(&text(&own["reproduce"]), KEY);
    assert_has(&text(&own["ending"]["output"]), KEY);
}
