//! Tokens, and the Host and Origin checks.

use super::harness::{CRASHES, Server, text, workdir};

#[test]
fn each_documented_route_exists_and_takes_its_scope() {
    let work = workdir();
    work.run("triage --target app in/null").ok();
    let bug = &work.run("bugs app --json").json()["bugs"][0];
    let tokens = ["upload", "read", "manage"].map(|scope| {
        let added = work.run(&format!("token add {scope}er --scope {scope}"));
        (scope, format!("Bearer {}", added.ok().trim()))
    });
    let server = Server::start(&work, "--jobs 0");
    let document = server.api("openapi.json");
    let mut checked = 0;
    for (path, operations) in document["paths"].as_object().unwrap() {
        let named = if path.contains("/bugs/") {
            bug
        } else {
            &bug["crashes"][0]
        };
        let path = path
            .replace("{name}", "app")
            .replace("{id}", &text(&named["id"]));
        for (method, operation) in operations.as_object().unwrap() {
            let method = method.to_uppercase();
            let send = |token| server.send(&method, &path, &[("authorization", token)], b"");
            let needed = operation["security"][0]["token"][0].as_str();
            for (scope, token) in &tokens {
                match needed.is_none_or(|needed| [needed, "manage"].contains(scope)) {
                    true if path.contains("/campaigns/") => send(token).refused(404, "no campaign"),
                    // Some want a body or a query, and are past the gate when they say so.
                    true => assert!([200, 202, 400].contains(&send(token).status), "{path}"),
                    false => send(token).refused(403, "scope"),
                }
            }
            if needed.is_some() {
                server
                    .send(&method, &path, &[], b"")
                    .refused(401, "takes a token");
                send("Bearer rw_0").refused(401, "token is wrong");
            }
            checked += 1;
        }
    }
    assert_eq!(checked, 25);
}

#[test]
fn tokens_count_at_once_and_removing_the_last_opens_nothing() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0");
    server.upload("n");
    let secret = work
        .run("token add fuzzer --scope upload")
        .ok()
        .trim()
        .to_owned();
    let bearer = format!("Bearer {secret}");
    let upload = || server.send("POST", CRASHES, &[("authorization", &bearer)], b"n");
    assert_eq!(
        (upload().status, server.post(CRASHES, "n").status),
        (202, 401)
    );
    assert_eq!(work.run("token list").ok(), "upload  fuzzer\n");
    assert_eq!(
        work.shell(&format!("grep -r -D skip {secret} .rootward"))
            .code,
        Some(1)
    );
    work.run("token add fuzzer --scope read")
        .refused(2, "already a token");

    work.run("token remove fuzzer").ok();
    assert_eq!(
        (upload().status, server.post(CRASHES, "n").status),
        (401, 401)
    );
    work.run("token remove fuzzer").refused(2, "no token named");
}

#[test]
fn a_server_that_others_can_reach_needs_tokens() {
    let work = workdir();
    for options in [
        "--listen 0.0.0.0:0",
        "--listen 127.0.0.1:0 --host triage.test",
    ] {
        work.run(&format!("serve {options}"))
            .refused(2, "needs tokens");
    }
}

#[test]
fn other_sites_pages_are_refused() {
    let work = workdir();
    let server = Server::start(&work, "--jobs 0");
    let upload = |header| server.send("POST", CRASHES, &[header], b"n");
    for host in [
        "rebound.test",
        "localhost.rebound.test",
        "127.0.0.1.rebound.test:80",
    ] {
        upload(("host", host)).refused(403, "--host");
    }
    for origin in ["http://other.test", "http://127.0.0.1:1", "null"] {
        upload(("origin", origin)).refused(403, "other sites");
    }
    assert_eq!(server.api("targets/app")["pending_count"], 0);
    let own = format!("http://{}", server.address);
    for header in [
        ("origin", &*own),
        ("host", "LocalHost:1"),
        ("host", "[::1]:1"),
    ] {
        upload(header).json(202);
    }
    drop(server);

    work.run("token add proxy --scope read").ok();
    let server = Server::start(&work, "--jobs 0 --host triage.test");
    for header in [("host", "triage.test"), ("origin", "https://triage.test")] {
        server.send("GET", "/healthz", &[header], b"").json(200);
    }
}

#[test]
fn a_secret_option_does_not_stay_on_the_command_line() {
    let work = super::harness::workdir();
    let hook = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hush", hook.local_addr().unwrap());
    let server = Server::start(&work, &format!("--webhook {url}"));
    let line = std::fs::read_to_string(format!("/proc/{}/cmdline", server.process.0.id())).unwrap();
    assert!(
        line.contains("--webhook") && !line.contains("hush"),
        "{line}"
    );
}
