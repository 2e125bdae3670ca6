//! A person's way through the browser, in real Chromium.

use super::harness::{Server, eventually, text};
use super::pages::markup_workdir;
use super::webdriver::Chromium;
use serde_json::json;
use std::collections::BTreeSet;
use std::fs;

const NAME: &str = "<img src=x onerror=alert(2)>.bin";
const DROP: &str = "
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([arguments[1]], arguments[0]));
    const drop = new DragEvent('drop', {dataTransfer, bubbles: true, cancelable: true});
    document.querySelector('main').dispatchEvent(drop);";

#[test]
fn from_an_upload_to_a_merged_bug_and_its_input() {
    let work = markup_workdir();
    let token = work.run("token add person --scope manage");
    let server = Server::start(&work, "--jobs 1");
    let page = Chromium::start(&work);
    page.open(&format!("http://{}/targets/app", server.address));
    page.type_into("[name=token]", &format!("{}\n", token.ok().trim()));
    page.wait_for(1, "#bugs h2", "No bugs yet");
    page.wait_for(1, "#connection", "Live");
    page.wait_for(1, "#who", "Signed in as person may manage");
    assert_eq!(page.run("return document.cookie", json!([])), "");

    // Both bugs appear in the page as it was loaded.
    page.run("window.isSamePage = true", json!([]));
    page.run(DROP, json!([NAME, "n1 and some more"]));
    page.wait_for(1, "#bugs a.title", "pixels is set to null");
    work.write("zero", "d0");
    page.type_into("[type=file]", work.path("zero").to_str().unwrap());
    page.wait_for(2, "#bugs tbody tr", "Division by zero");
    page.type_into("#search", "pixels null");
    page.wait_for(1, "#bugs a.title", "pixels is set to null");
    let place = page.run("return [window.isSamePage, location.search]", json!([]));
    assert_eq!(place, json!([true, "?q=pixels+null"]));

    page.click("#bugs a.title");
    let marked = page.wait_for(1, "#cause mark", "pixels");
    assert_eq!(marked[0].trim(), "pixels = NULL; /* </code><img src=x> */");
    page.wait_for(1, "#cause .tag", "Traced by reverse execution");
    page.type_into("#note textarea", "<img src=x> mine");
    page.click("#note button");
    page.wait_for(1, "#history .note", "<img src=x> mine");
    page.wait_for(1, "#crashes a.name", NAME);

    page.click("#crashes a.name");
    assert_eq!(page.wait_for(1, "#name", ""), [NAME]);
    let output = page.wait_for(1, "#output pre", "");
    assert_eq!(output, ["<img src=x onerror=alert(1)></pre>"]);
    page.click("#input a[download]");
    let id = page.run("return location.pathname.split('/').pop()", json!([]));
    let download = work.path("downloads").join(text(&id));
    eventually("the download", || {
        fs::read(&download)
            .ok()
            .filter(|it| it == b"n1 and some more")
    });
    page.click("#repeat form button");
    page.wait_for(
        1,
        "#repeat [role=status]",
        "Shrank from 16 bytes to 0 bytes",
    );

    page.click("nav a[href='/targets/app']");
    page.wait_for(2, "#bugs tbody tr", "");
    page.click("#bugs tr:nth-child(1) [type=checkbox]");
    page.click("#bugs tr:nth-child(2) [type=checkbox]");
    page.click("#merge [data-needs-ticks]:enabled");
    page.wait_for(1, "#together .reasons", "merged in by hand");
    let bugs = work.run("bugs app --json").json()["bugs"].take();
    assert_eq!(
        (bugs[0]["crash_count"].as_u64(), bugs.get(1)),
        (Some(3), None)
    );

    page.wait_for(1, "#crashes header:has(button:disabled)", "Tick crashes");
    page.click("#crashes tr:nth-child(1) [type=checkbox]");
    page.click("[data-opens=split-dialog]:enabled");
    page.click("#split .primary:enabled");
    page.wait_for(1, "#together .reasons", "by a split");
    page.click("[value=fixed]");
    page.wait_for(1, "#heading .tag:not(.doubt)", "Fixed");

    page.click("a.brand");
    page.wait_for(3, ".chart .key", "Crashes 3");
    page.click("[action='/sign-out'] button");
    page.wait_for(1, "h1", "Sign in");
    assert_eq!(page.console(), json!([]));
}

/// Drops a tree of names, in which a text is a file. WebDriver cannot drop a real folder.
const DROP_FOLDER: &str = "
    const entry = ([name, inside]) => typeof inside === 'string'
        ? {name, isDirectory: false, file: (give) => give(new File([inside], name))}
        : {name, isDirectory: true, createReader() {
              const rest = Object.entries(inside).map(entry);
              return {readEntries: (give) => give(rest.splice(0))};
          }};
    const items = [{webkitGetAsEntry: () => entry(['out', arguments[0]])}];
    const drop = new DragEvent('drop', {bubbles: true, cancelable: true});
    Object.defineProperty(drop, 'dataTransfer', {value: {types: ['Files'], items}});
    document.querySelector('main').dispatchEvent(drop);";

#[test]
fn of_a_fuzzers_folder_that_is_dropped_only_the_crashes_are_sent() {
    let work = markup_workdir();
    let server = Server::start(&work, "--jobs 0");
    let page = Chromium::start(&work);
    page.open(&format!("http://{}/targets/app", server.address));
    page.wait_for(1, "#connection", "Live");
    let fuzzer = json!({"crashes": {"README.txt": "0", "found": "1"}, "queue": {"seed": "2"}});
    page.run(DROP_FOLDER, json!([{"a": fuzzer, "z": {"loose": "3"}}]));
    let names = eventually("the last file", || {
        let crashes = server.all_crashes("targets/app/crashes", 10);
        let names = BTreeSet::from_iter(crashes.iter().map(|it| text(&it["input"])));
        (names.contains("loose") && names.contains("found")).then_some(names)
    });
    assert_eq!(names.len(), 2, "{names:?}");
}
