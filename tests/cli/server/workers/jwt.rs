//! A NATS that takes TLS and an operator's signed users, as hosted ones do.

use super::super::harness::Server;
use super::access::CERTIFICATES;
use super::nats::Nats;
use super::site::Site;
use crate::workdir::assert_has;
use data_encoding::BASE64URL_NOPAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

fn jwt(issuer: &KeyPair, subject: &KeyPair, kind: &str, mut details: Value) -> String {
    (details["type"], details["version"]) = (kind.into(), 2.into());
    let header = json!({"typ": "JWT", "alg": "ed25519-nkey"});
    let claims = json!({"iss": issuer.public_key(), "sub": subject.public_key(), "nats": details});
    let parts = [header, claims].map(|it| BASE64URL_NOPAD.encode(it.to_string().as_bytes()));
    let signed = parts.join(".");
    let signature = issuer.sign(signed.as_bytes()).unwrap();
    format!("{signed}.{}", BASE64URL_NOPAD.encode(&signature))
}

/// The `.creds` file of a new user of an account.
fn credentials(account: &KeyPair) -> String {
    let user = KeyPair::new_user();
    let unlimited = json!({"subs": -1, "data": -1, "payload": -1});
    let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n");
    block("NATS USER JWT", jwt(account, &user, "user", unlimited))
        + &block("USER NKEY SEED", user.seed().unwrap())
}

#[test]
fn a_worker_with_signed_credentials_triages_over_tls() {
    let site = Site::new();
    site.far.shell(CERTIFICATES).ok();
    let operator = KeyPair::new_operator();
    let [system, team, strangers] = [(); 3].map(|()| KeyPair::new_account());
    let limits = json!({
        "subs": -1, "data": -1, "payload": -1, "conn": -1, "imports": -1, "exports": -1,
        "mem_storage": -1, "disk_storage": -1, "streams": -1, "consumer": -1,
    });
    let accounts =
        [(&system, json!({})), (&team, json!({"limits": limits}))].map(|(key, details)| {
            format!(
                "{}: '{}'",
                key.public_key(),
                jwt(&operator, key, "account", details)
            )
        });
    let here = site.far.path("").display().to_string();
    let nats = Nats::start(&format!(
        "tls {{ cert_file: '{here}/server.pem', key_file: '{here}/server.key', timeout: 60 }}
         authorization {{ timeout: 60 }}
         operator: '{}', system_account: '{}', resolver: MEMORY, resolver_preload: {{ {} }}",
        jwt(&operator, &operator, "operator", json!({})),
        system.public_key(),
        accounts.join(", "),
    ));
    let login = |name: &str, account| {
        site.far.write(name, &credentials(account));
        let address = &nats.address;
        format!("--nats tls://{address} --nats-ca {here}/ca.pem --nats-creds {here}/{name}")
    };
    let refused = site
        .far
        .run(&format!("worker {}", login("stranger.creds", &strangers)));
    assert_eq!(refused.code, Some(1));
    assert_has(&refused.stderr, "authorization violation");

    let server = Server::start(
        &site.work,
        &format!("--jobs 0 {}", login("server.creds", &team)),
    );
    let _worker = site.worker("ann", &format!("--jobs 1 {}", login("ann.creds", &team)));
    server.upload("n1");
    assert_eq!(server.drain()["crash_count"], 1);
}
