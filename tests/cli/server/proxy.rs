//! Signing in behind nginx with TLS, set up as the manual says.

use super::harness::{Running, Server, eventually, workdir};
use super::webdriver::Chromium;
use super::workers::access::CERTIFICATES;
use crate::workdir::{Workdir, finish};
use serde_json::json;
use std::net::{TcpListener, TcpStream};
use std::process::Command;

const MANUAL: &str = include_str!("../../../docs/server.md");
const NAME: &str = "triage.example.org";
const KEY_HASH: &str =
    "openssl pkey -in server.key -pubout -outform der | openssl sha256 -binary | base64";

/// nginx on a free port of loopback, in one process that needs nothing outside the folder.
fn nginx(work: &Workdir, server: &Server) -> (Running, u16) {
    let example = MANUAL.split("```nginx").nth(1).unwrap().split("```").next();
    let example = (example.unwrap().replace("/etc/ssl/triage", "server"))
        .replace("127.0.0.1:7878", &server.address);
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let folders = folders.map(|it| format!("{it}_temp_path {it};")).concat();
    let free = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let site = example.replace("listen 443", &format!("listen {free}"));
    let main = "daemon off; master_process off; pid pid; error_log stderr; events {}";
    work.write(
        "nginx.conf",
        &format!("{main} http {{ access_log off; {folders} {site} }}"),
    );
    // Debian puts it where only root looks.
    let script = "PATH=$PATH:/usr/sbin; exec nginx -e stderr -p \"$PWD\" -c nginx.conf";
    let mut nginx = Running::start(
        Command::new("sh")
            .args(["-c", script])
            .current_dir(work.path("")),
    );
    eventually("nginx", || {
        let status = nginx.0.try_wait().unwrap();
        assert_eq!(
            status, None,
            "nginx ended; `scripts/set-up test` installs it"
        );
        TcpStream::connect(free).ok()
    });
    (nginx, free.port())
}

#[test]
fn a_person_signs_in_sees_an_upload_live_and_changes_its_bug() {
    let work = workdir();
    work.shell(CERTIFICATES).ok();
    let token = work.run("token add person --scope manage");
    let token = token.ok().trim();
    let server = Server::start(&work, &format!("--jobs 1 --host {NAME}"));
    let (_nginx, port) = nginx(&work, &server);
    let key = work.shell(KEY_HASH);
    let flags = [
        format!("--host-resolver-rules=MAP {NAME} 127.0.0.1"),
        format!("--ignore-certificate-errors-spki-list={}", key.ok().trim()),
    ];
    let page = Chromium::start_with(&work, &flags);
    let bugs = format!("https://{NAME}:{port}/targets/app");
    page.open(&bugs);
    page.type_into("[name=token]", &format!("{token}\n"));
    page.wait_for(1, "#connection", "Live");
    assert_eq!(page.run("return location.href", json!([])), bugs);
    let cookie = &page.cookies()[0];
    assert_eq!([&cookie["secure"], &cookie["httpOnly"]], [true; 2]);

    let upload = |authority: &str| {
        let line = format!("upload app --server https://127.0.0.1:{port} in/zero");
        let variables = [("ROOTWARD_TOKEN", token), ("SSL_CERT_FILE", authority)];
        finish(work.command(&line).envs(variables))
    };
    upload("other.pem").refused(2, "cannot connect securely");
    upload("ca.pem").ok();
    page.click("#bugs a.title");
    page.wait_for(1, "#heading", "Division by zero");
    page.click("[value=ignored]");
    page.wait_for(1, "#history li", "Ignored");

    page.click("[action='/sign-out'] button");
    page.wait_for(1, "h1", "Sign in");
    page.open(&bugs);
    page.wait_for(1, "h1", "Sign in");
}
