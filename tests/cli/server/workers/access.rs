//! Credentials and TLS, and that the secrets stay secret.

use super::super::harness::{Server, log_of, text};
use super::nats::Nats;
use super::site::Site;
use crate::workdir::{Workdir, assert_has};
use std::fs;

const PASSWORD: &str = "open-sesame";
pub const CERTIFICATES: &str = "set -e
make() { name=$1; shift; openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
    -days 2 -subj /CN=$name -keyout $name.key -out $name.pem \"$@\"; }
make ca; make other
for name in server client; do
    make $name -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 \
        -addext basicConstraints=CA:FALSE
done";

#[test]
fn tls_and_a_password_let_a_worker_in_and_no_secret_gets_out() {
    let site = Site::new();
    site.far.shell(CERTIFICATES).ok();
    // The target is let into the folder, so that only Rootward's hiding keeps the key from it.
    let copy = "mkdir keys && install -m 644 *.pem *.key keys";
    site.far.shell(copy).ok();
    let here = site.far.path("keys").display().to_string();
    let update = format!("target update app --env PATH={here}");
    site.work.run(&update).ok();
    let nats = Nats::start(&format!(
        "tls {{ cert_file: '{here}/server.pem', key_file: '{here}/server.key', \
                ca_file: '{here}/ca.pem', verify: true, timeout: 60 }}
         authorization {{ user: ann, password: '{PASSWORD}@', timeout: 60 }}"
    ));
    let url = format!("tls://ann:{PASSWORD}%40@{}", nats.address);
    let identity = format!("--nats-cert {here}/client.pem --nats-key {here}/client.key");
    let tls = format!("--nats-ca {here}/ca.pem {identity}");
    for (code, options, phrase) in [
        (
            1,
            format!("{url} --nats-ca other.pem {identity}"),
            "--nats-ca",
        ),
        (1, format!("{url} --nats-ca ca.pem"), "TLS"),
        (
            1,
            format!("{} {tls}", url.replace("%40", "")),
            "authorization violation",
        ),
        (2, format!("{url} --nats-ca missing.pem"), "missing.pem"),
        (2, format!("{url} --nats-creds ca.pem"), ".creds"),
        (2, format!("{url}/path"), "--nats takes"),
    ] {
        let ran = site.far.run(&format!("worker --nats {options}"));
        assert_eq!(ran.code, Some(code), "{}", ran.stderr);
        assert!(
            ran.stderr.replace("--nats-cert", "TLS").contains(phrase),
            "{}",
            ran.stderr
        );
        assert!(!ran.stderr.contains(PASSWORD), "{}", ran.stderr);
    }

    let server = Server::start(&site.work, &format!("--jobs 0 --nats {url} {tls}"));
    let mut command = site.worker_command("ann", &format!("--jobs 1 {tls}"));
    command.env("ROOTWARD_NATS", &url);
    command.env("ROOTWARD_LOG", "debug,async_nats::connection=trace");
    let worker = site.start_worker("ann", command);
    let read_by_target = |server: &Server, path: &str| {
        let id = server.upload(format!("s{path}"));
        server.drain();
        text(&server.api(&format!("crashes/{id}"))["ending"]["output"])
    };
    assert_has(
        &read_by_target(&server, &format!("{here}/client.pem")),
        "CERTIFICATE",
    );
    for path in [
        format!("{here}/client.key"),
        format!("/proc/{}/environ", worker.0.id()),
    ] {
        assert_has(&read_by_target(&server, &path), "it is hidden");
    }
    let page = |path| String::from_utf8(server.get(path).body).unwrap();
    for shown in [
        read_by_target(&server, "/proc/self/environ"),
        fs::read_to_string(format!("/proc/{}/cmdline", server.process.0.id())).unwrap(),
        site.log_of("ann"),
        log_of(&site.work),
        page("/"),
        page("/metrics"),
        page("/api/v1/workers"),
    ] {
        assert!(!shown.contains(PASSWORD), "{shown}");
    }

    drop((worker, server));
    let server = Server::start(&site.work, &format!("--jobs 1 --nats {url} {tls}"));
    assert_has(
        &read_by_target(&server, &format!("{here}/./client.key")),
        "it is hidden",
    );
}

#[test]
fn a_token_or_an_nkey_lets_a_server_in() {
    let (work, key) = (Workdir::empty(), nkeys::KeyPair::new_user());
    work.write("user.nk", &format!("{}\n", key.seed().unwrap()));
    let by_key = format!("users: [{{nkey: {}}}]", key.public_key());
    for (rule, login, option) in [
        ("token: abc", "abc@", ""),
        (&by_key, "", "--nats-nkey user.nk"),
    ] {
        let nats = Nats::start(&format!("authorization {{ timeout: 60, {rule} }}"));
        let address = &nats.address;
        let refused = work.run(&format!("worker --nats {address}"));
        assert_eq!(refused.code, Some(1));
        assert_has(&refused.stderr, "give a login");
        let server = Server::start(&work, &format!("--nats nats://{login}{address} {option}"));
        assert_eq!(server.api("workers")["nats"], "connected");
    }
}

#[test]
fn a_worker_needs_nats_and_tls_is_never_dropped() {
    let (work, nats) = (Workdir::empty(), Nats::start(""));
    work.run("worker").refused(2, "give --nats URL");
    let refused = work.run(&format!("worker --nats tls://{}", nats.address));
    assert_eq!(refused.code, Some(1));
    assert_has(&refused.stderr, "TLS");
}
