//! What the browser's pages hold, and who may see them.

use super::harness::{Answer, Server, eventually, rest, text, workdir};
use crate::workdir::{Workdir, assert_has, each};
use serde_json::Value;

/// A folder whose `app` is `markup.c`.
pub fn markup_workdir() -> Workdir {
    let work = Workdir::empty();
    work.build(include_str!("markup.c"));
    work.run("target add app --timeout 600 -- ./app @@").ok();
    work
}

/// Triages inputs that are named by their content, and returns the bugs.
pub fn triage(work: &Workdir, inputs: &[&str]) -> Value {
    inputs.iter().for_each(|input| work.write(input, input));
    let line = format!("triage --json --target app {}", inputs.join(" "));
    work.run(&line).json()["bugs"].take()
}

#[track_caller]
fn html(answer: &Answer, status: u16) -> String {
    let html = String::from_utf8(answer.body.clone()).unwrap();
    assert_eq!(answer.status, status, "{html}");
    let policy = answer.headers["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    html
}

/// A page's text, without its tags.
#[track_caller]
fn read(server: &Server, path: &str) -> String {
    let html = html(&server.get(path), 200);
    let pieces = html.split('<').filter_map(|piece| piece.split_once('>'));
    pieces.map(|(_, text)| text).collect()
}

fn page_of(bug: &Value) -> String {
    format!("/bugs/{}", text(&bug["id"]))
}

#[test]
fn a_bug_shows_its_block_its_sites_and_the_bytes_to_blame() {
    let work = markup_workdir();
    let bugs = triage(&work, &["oA", "f", "n1", "n2"]);
    let of_kind = |kind: &str| {
        let mut bugs = bugs.as_array().unwrap().iter();
        bugs.find(|bug| bug["kind"] == kind).unwrap()
    };
    // Neither the source nor the program that is there now is what was triaged.
    work.build("int main(void) { return 0; }");
    let server = Server::start(&work, "--jobs 0");

    let overflow = read(&server, &page_of(of_kind("out-of-bounds")));
    assert_has(&overflow, "row[column &lt;&lt; 24] = 1;");
    assert_has(
        &overflow,
        "1,090,519,024 bytes past the end of the 16-byte block",
    );
    let stale = read(&server, &page_of(of_kind("use-after-free")));
    for stage in ["Allocated step 1app.c:19", "app.c:20 in mainUsed step"] {
        assert_has(&stale, stage);
    }
    let null = read(&server, &page_of(of_kind("null-dereference")));
    assert_has(&null, "They end in 2 distinct stacks");
    assert_has(&null, "2 crashes led back to the same line");

    let crash = format!(
        "/crashes/{}",
        text(&of_kind("out-of-bounds")["crashes"][0]["id"])
    );
    let crash = html(&server.get(&crash), 200);
    assert_has(&crash, "<u>6f</u> <mark>41</mark>");
    assert_has(&crash, "<mark>mov    byte ptr [r");

    let listed = |query: &str| {
        let list = html(&server.get(&format!("/targets/app?{query}")), 200);
        let rows = list.split("<tr id=\"").skip(1);
        Vec::from_iter(rows.map(|row| row[..18].to_owned()))
    };
    let id = |kind| text(&of_kind(kind)["id"]);
    let by_kind = ["null-dereference", "out-of-bounds", "use-after-free"].map(id);
    assert_eq!(listed("sort=kind&state=&page=9"), by_kind);
    assert_eq!(listed("sort=crashes&reverse=true")[2], by_kind[0]);
    assert_eq!(listed("severity=high"), [id("out-of-bounds")]);
    assert_eq!(listed("q=FREED+main"), [id("use-after-free")]);
    assert_eq!(listed("state=fixed"), [""; 0]);

    let export = format!("targets/app/export?format=json&bug={}", by_kind[1]);
    assert_eq!(each(&server.api(&export)["bugs"], "id"), [&by_kind[1]]);
}

#[test]
fn a_sorted_list_of_inputs_has_each_once_and_follows_the_store() {
    let server = Server::start(&workdir(), "--jobs 0");
    let listed = |query: &str| {
        let list = html(&server.get(&format!("/targets/app/inputs?{query}")), 200);
        let rows = list.split("<tr id=\"").skip(1);
        Vec::from_iter(rows.map(|row| row[..18].to_owned()))
    };
    let mut by_size = Vec::from_iter((1..=104).map(|size| server.upload("x".repeat(size))));
    let pages = |order| {
        [1, 2, 3]
            .map(|page| listed(&format!("{order}&page={page}")))
            .concat()
    };
    assert_eq!(pages("sort=size"), by_size);
    by_size.insert(0, server.upload(""));
    by_size.reverse();
    assert_eq!(pages("sort=size&reverse=true&standing=pending"), by_size);
    assert_eq!(listed("page=18446744073709551615").len(), 5);
    assert_eq!(listed(&format!("q={}", &by_size[7][..12])), [&*by_size[7]]);
    assert_eq!(listed("standing=unreproduced"), [""; 0]);
    let wordy = server.get(&format!("/targets/app/inputs?q={}", "a+".repeat(17)));
    assert_has(&html(&wordy, 400), "up to 16 words");
}

#[test]
fn a_guess_says_so_and_missing_source_gives_way_to_instructions() {
    let work = markup_workdir();
    work.shell("rm app.c").ok();
    let traced = triage(&work, &["n1"]);
    work.shell("echo 'int main(void) { for (;;); }' | cc -x c -o hangs -")
        .ok();
    let guessed = work.run("triage --json --timeout 0.2 n1 -- ./hangs").json()["bugs"].take();
    let server = Server::start(&work, "--jobs 0");
    let page = html(&server.get(&page_of(&traced[0])), 200);
    assert_has(&page, "The source was not found");
    assert_has(&page, "<mark>mov    qword ptr [0x");
    assert!(!page.contains("guess"));
    let page = read(&server, &page_of(&guessed[0]));
    assert_has(&page, "From the stackNot traced: ");
    assert!(!page.contains("The cause") && !page.contains("to the crash"));
}

#[test]
fn a_wrong_address_gets_a_page_and_a_program_gets_json() {
    let server = Server::start(&workdir(), "--jobs 0");
    let by_person = |path| server.send("GET", path, &[("accept", "text/html")], b"");
    for (path, status, phrase) in [
        ("/nowhere", 404, "no such page"),
        ("/bugs/b-1234", 404, "No bug or crash has an id"),
        ("/targets/none", 404, "no target"),
        ("/targets/app?sort=%3Cb%3E", 400, "&lt;b&gt;"),
    ] {
        assert_has(&html(&by_person(path), status), phrase);
    }
    by_person("/api/v1/nowhere").refused(404, "no such route");
    server.get("/nowhere").refused(404, "no such route");
    let waiting = format!("/crashes/{}?offset=99999", server.upload(""));
    assert_has(&read(&server, &waiting), "Waiting to be triaged");
}

#[test]
fn a_cookie_has_its_token_s_scope_and_changes_nothing_for_another_site() {
    let work = workdir();
    let bug = page_of(&work.run("triage --json --target app in/null").json()["bugs"][0]);
    let [upload, read, manage] = ["upload", "read", "manage"].map(|scope| {
        let added = work.run(&format!("token add {scope} --scope {scope}"));
        added.ok().trim().to_owned()
    });
    let server = Server::start(&work, "--jobs 0");
    let sign_in = |token: &str, next: &str| {
        let form = format!("token={token}&next={next}");
        let head = format!(
            "Host: {}\r\nConnection: close\r\nContent-Length: {}",
            server.address,
            form.len()
        );
        rest(server.open(&format!("POST /sign-in HTTP/1.1\r\n{head}\r\n\r\n{form}")))
    };
    let cookie = |token| {
        let answer = sign_in(token, &bug);
        assert_has(&answer, &format!("location: {bug}\r\n"));
        assert_has(&answer, "; HttpOnly; SameSite=Lax");
        let cookie = answer.split("set-cookie: ").nth(1).unwrap();
        cookie.split(';').next().unwrap().to_owned()
    };
    let page = |cookie: &str| html(&server.send("GET", &bug, &[("cookie", cookie)], b""), 200);
    assert_has(&page("none=0"), "<h1>Sign in");
    assert_has(&sign_in(&upload, "/"), "may only upload");
    assert_has(&sign_in("rw_0", "/"), "token is wrong");
    for elsewhere in [
        "//other.test",
        "/%5Cother.test",
        "/%09/other.test",
        "http://other.test",
    ] {
        assert_has(&sign_in(&read, elsewhere), "location: /\r\n");
    }

    let (reader, manager) = (cookie(&read), cookie(&manage));
    assert_has(&page(&reader), "From cause to crash");
    assert_has(&page(&reader), "sign in with a token that may manage");
    for offer in ["data-post", "data-drop", "data-upload"] {
        assert!(!page(&reader).contains(offer) && page(&manager).contains(offer));
    }
    let own = format!("http://{}", server.address);
    let note = |headers: &[_]| {
        server.send(
            "POST",
            &format!("/api/v1{bug}/notes"),
            headers,
            br#"{"text": "a"}"#,
        )
    };
    note(&[("cookie", &*reader), ("origin", &own)]).refused(403, "scope");
    note(&[("cookie", &manager), ("origin", "http://other.test")]).refused(403, "other sites");
    note(&[("cookie", &manager)]).refused(403, "Origin");
    note(&[("cookie", &manager), ("origin", &own)]).json(200);

    work.run("token remove read").ok();
    let head = format!(
        "Host: {}\r\nConnection: close\r\nCookie: {manager}",
        server.address
    );
    rest(server.open(&format!("POST /sign-out HTTP/1.1\r\n{head}\r\n\r\n")));
    for ended in [reader, manager] {
        assert_has(&page(&ended), "<h1>Sign in");
    }
}

#[test]
fn minimizing_is_one_at_a_time_and_outlives_the_server() {
    let work = Workdir::new();
    work.write("work/go", "");
    work.write("waits", "w and some more");
    let line =
        "triage --json --timeout 600 --cwd work --allow-write work waits in/zero -- ./app @@";
    let crashes = work.run(line).json()["bugs"].take();
    let route = |name: &str| {
        let mut crashes = crashes
            .as_array()
            .unwrap()
            .iter()
            .map(|bug| &bug["crashes"][0]);
        let crash = crashes.find(|crash| crash["input"] == name).unwrap();
        format!("/api/v1/crashes/{}/minimize", text(&crash["id"]))
    };
    let (waits, zero) = (route("waits"), route("in/zero"));
    work.shell("rm work/go work/started").ok();
    let server = Server::start(&work, "--jobs 0");
    assert_eq!(server.get(&waits).json(200)["state"], "idle");
    server
        .post(&waits, r#"{"seconds": 601}"#)
        .refused(400, "from 1 to 600");
    let pending = format!("/api/v1/crashes/{}/minimize", server.upload("x"));
    server.post(&pending, "{}").refused(409, "has not crashed");

    for _ in 0..2 {
        assert_eq!(
            server.post(&waits, r#"{"seconds": 600}"#).json(202)["state"],
            "running"
        );
    }
    server.post(&zero, "{}").refused(429, "is minimizing");
    eventually("the target", || {
        work.path("work/started").exists().then_some(())
    });
    drop(server);
    work.release();
    eventually("the result", || {
        work.run("bugs app --json")
            .ok()
            .contains(".min")
            .then_some(())
    });
}

#[test]
fn the_demo_serves_its_results() {
    let work = Workdir::empty();
    let server = Server::launch(&work, "demo --serve --listen 127.0.0.1:0");
    let overview = read(&server, "/");
    for total in ["Crashes 10", "Bugs 4"] {
        assert_has(&overview, total);
    }
    let target = text(&server.api("targets")["targets"][0]["name"]);
    let bugs = server.api(&format!("targets/{target}/bugs"))["bugs"].take();
    assert_eq!(bugs.as_array().unwrap().len(), 4);
    for bug in bugs.as_array().unwrap() {
        let page = html(&server.get(&page_of(bug)), 200);
        let glimpse = page.split_once("class=\"glimpse\">").unwrap().1;
        assert_has(glimpse.split_once("</code>").unwrap().0, "<mark>");
    }
}

#[test]
fn a_bug_shows_its_evidence_and_how_sure_it_is() {
    let (work, [sure, likely]) = crate::evidence::explained();
    let server = Server::start(&work, "--jobs 0");
    let page = read(&server, &format!("/bugs/{sure}"));
    for phrase in [
        "The cause",
        "212 passing runs1 to 3This crash77",
        "77 here; 1 to 3 in 212 clean runs",
        "The bad value was not traced to bytes of the input",
        "Suggested checkafter app.c:5",
        "read_byte();+Refuse the input if count &gt; 3",
        "It stops the crash; refuses 0 of 212 clean runs. This is a suggestion",
        "Related bugs",
        "Other possible causes",
        "73 bytes past the end of the 4-byte block",
        "&lt;b&gt;bad row&lt;/b&gt;",
        "blames the same line, crashes at the same site",
    ] {
        assert_has(&page, phrase);
    }
    let page = read(&server, &format!("/bugs/{likely}"));
    assert!(page.contains("The likely cause") && !page.contains("The cause"));
    let crash = text(&server.api(&format!("bugs/{sure}"))["crashes"][0]["id"]);
    let page = read(&server, &format!("/crashes/{crash}"));
    assert_has(&page, "2 frames of runtimes");
    assert_has(&page, "count &gt; 3 in this crash");
}

#[test]
fn a_pooled_block_is_taken_and_given_back() {
    let work = Workdir::empty();
    work.write("input.h", include_str!("../../programs/input.h"));
    work.write("app.c", include_str!("../../programs/pool_poisoned.c"));
    work.shell("cc -g -fsanitize=address app.c -o app").ok();
    work.run("target add app --timeout 600 -- ./app").ok();
    let bugs = triage(&work, &["c"]);
    let page = read(&Server::start(&work, "--jobs 0"), &page_of(&bugs[0]));
    assert_has(&page, "within the 16-byte pooled block that was given back");
    assert_has(&page, "Given back step");
    assert!(!page.contains("Allocated") && !page.contains("Freed"));
}
