//! What goes in comes out: uploads, lists, downloads and actions.

use super::harness::{CRASHES, MULTIPART, Server, multipart, rest, text, workdir};
use crate::workdir::{assert_has, each};
use serde_json::{Value, json};

#[test]
fn raw_chunked_and_multipart_uploads_of_one_content_are_one_crash() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0");
    let first = server
        .post(&format!("{CRASHES}?name=first"), "null")
        .json(202);
    let id = text(&first["id"]);
    assert_eq!(
        first["crashes"],
        json!([{"id": id, "input": "first", "new": true}])
    );

    let chunked = rest(server.open(&format!(
        "POST {CRASHES} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\
         Transfer-Encoding: chunked\r\n\r\n1\r\nn\r\n3\r\null\r\n0\r\n\r\n"
    )));
    assert_has(&chunked, "202 Accepted");
    assert_has(&chunked, &id);

    let files = multipart(&[("again", "null"), ("empty", ""), ("twin", "")]);
    let many = server.send("POST", CRASHES, &[MULTIPART], &files).json(202);
    let crashes = many["crashes"].as_array().unwrap();
    assert_eq!(each(&many["crashes"], "input"), ["again", "empty", "twin"]);
    assert_eq!(
        Vec::from_iter(crashes.iter().map(|it| it["new"] == true)),
        [false, true, false]
    );
    assert_eq!(
        (&crashes[0]["id"], &crashes[1]["id"]),
        (&first["id"], &crashes[2]["id"])
    );
    assert_eq!(server.api(&format!("crashes/{id}"))["input"], "first");
    assert_eq!(server.api("targets/app")["queue"]["queued"], 2);
}

#[test]
fn an_input_comes_back_whole_and_its_name_stays_text() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0");
    let content: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    let path = format!("{CRASHES}?name=..%2F..%2Fid:1%22%0D%0AX-Added:%20%3Cb%3E");
    let id = text(&server.post(&path, &content).json(202)["id"]);
    let name = &server.api(&format!("crashes/{}", &id[..6]))["input"];
    assert_eq!(name, "../../id:1\"\r\nX-Added: <b>");
    let download = server.get(&format!("/api/v1/crashes/{id}/input"));
    assert!(download.body == content);
    assert_eq!(
        download.headers["content-disposition"],
        format!("attachment; filename=\"{id}\"")
    );
    assert_eq!(download.headers["x-content-type-options"], "nosniff");
}

#[test]
fn the_api_and_the_commands_agree_while_the_server_holds_the_store() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 2");
    let uploaded = server.upload("n3");
    server.upload("c2");
    work.run("triage --target app in").ok();
    work.run("target add später -- ./app").ok();
    let target = server.drain();
    assert_eq!(
        (&target["crash_count"], &target["unreproduced_count"]),
        (&json!(4), &json!(2))
    );
    assert_eq!(
        each(&server.api("targets")["targets"], "name"),
        ["app", "später"]
    );
    assert_eq!(server.api("targets/sp%C3%A4ter")["crash_count"], 0);

    let (listed, printed) = (
        server.api("targets/app/bugs"),
        work.run("bugs app --json").json(),
    );
    for (field, value) in printed.as_object().unwrap() {
        assert_eq!(&listed[field], value, "{field}");
    }
    let bug = text(&listed["bugs"][0]["id"]);
    for (kind, id) in [("bugs", &bug), ("crashes", &uploaded)] {
        let shown = work.run(&format!("show {id} --json")).json();
        assert_eq!(server.api(&format!("{kind}/{id}")), shown);
    }
    assert_eq!(
        server.api("targets/app/export?format=sarif")["version"],
        "2.1.0"
    );

    work.run("backup saved.tar").ok();
    work.run("compact").ok();
    assert_eq!(server.input(&uploaded), b"n3");

    let metrics = String::from_utf8(server.get("/metrics").body).unwrap();
    for line in [
        "rootward_bugs{target=\"app\",state=\"open\"} 2\n",
        "rootward_triaged_total 2\n",
        "rootward_uploads_total{new=\"true\"} 2\n",
        "rootward_http_responses_total{code=\"202\"} 2\n",
    ] {
        assert_has(&metrics, line);
    }
}

#[test]
fn lists_are_paged_and_filtered() {
    let work = workdir();
    work.write("in/null-3", "nnn");
    work.run("triage --target app in").ok();
    let server = Server::start(&work, "--jobs 0");
    let waiting = server.upload("later");
    let kinds = |query: &str| {
        let page = server.api(&format!("targets/app/bugs?{query}"));
        each(&page["bugs"], "kind").join(" ")
    };
    assert_eq!(
        kinds("limit=1") + " " + &kinds("limit=1&offset=1"),
        kinds("")
    );
    assert_eq!(kinds("kind=division-by-zero"), "division-by-zero");
    assert_eq!(
        kinds("q=RESET&state=open&method=reverse-execution"),
        "null-dereference"
    );
    for query in [
        "state=fixed",
        "severity=critical",
        "method=stack",
        "offset=9",
    ] {
        assert_eq!(kinds(query), "", "{query}");
    }
    let page = server.api("targets/app/bugs?limit=1");
    assert_eq!(
        (&page["bug_count"], &page["next_offset"]),
        (&json!(2), &json!(1))
    );

    let bug = &server.api("targets/app/bugs?q=reset&crashes=1")["bugs"][0];
    assert_eq!(each(&bug["crashes"], "input"), ["in/null"]);
    let paged = server.all_crashes(&format!("bugs/{}/crashes", text(&bug["id"])), 2);
    assert_eq!(
        each(&paged.into(), "input"),
        ["in/null", "in/null-2", "in/null-3"]
    );
    assert_eq!(server.all_crashes("targets/app/crashes", 1).len(), 6);
    let pending = server.api("targets/app/crashes?standing=pending");
    assert_eq!(each(&pending["crashes"], "id"), [waiting]);
}

#[test]
fn bugs_are_marked_noted_merged_and_split() {
    let work = workdir();
    work.run("triage --target app in").ok();
    let server = Server::start(&work, "--jobs 0");
    let find = |kind| server.api(&format!("targets/app/bugs?kind={kind}"))["bugs"][0].clone();
    let (reset, zero) = (find("null-dereference"), find("division-by-zero"));
    let act = |bug: &Value, action: &str, body: Value| {
        server.post(
            &format!("/api/v1/bugs/{}/{action}", text(&bug["id"])),
            body.to_string(),
        )
    };
    assert_eq!(
        act(&reset, "state", json!({"state": "ignored"})).json(200)["state"],
        "ignored"
    );
    let noted = act(&reset, "notes", json!({"text": "<b>later</b>"})).json(200);
    assert_eq!(noted["history"][1]["text"], "<b>later</b>");

    let merge = || act(&reset, "merge", json!({"bugs": [zero["id"]]}));
    assert_eq!(merge().json(200)["crash_count"], 3);
    merge().refused(409, "already part");
    assert_eq!(act(&zero, "split", json!({})).json(200)["id"], zero["id"]);
    let crashes = json!({"crashes": [reset["crashes"][1]["id"]]});
    act(&zero, "split", crashes.clone()).refused(409, "not a crash of");
    assert_eq!(act(&reset, "split", crashes).json(200)["crash_count"], 1);
    assert_eq!(
        each(&work.run("bugs app --json").json()["bugs"], "id").len(),
        3
    );

    act(&reset, "state", json!({"state": "done"})).refused(400, "expected one of `open`");
    act(&reset, "notes", json!({"text": ""})).refused(400, "some text");
}
