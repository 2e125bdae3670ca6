//! Damage to a store lets nobody in.

use super::harness::{Server, log_of, workdir};
use crate::workdir::assert_has;

#[test]
fn a_store_that_has_lost_its_tokens_lets_nobody_in_until_it_has_one() {
    let work = workdir();
    work.run("token add admin --scope manage").ok();
    work.shell("rm -r .rootward/records .rootward/journal").ok();
    work.run("check --accept-loss").ok();
    let server = Server::start(&work, "--jobs 0");
    server.get("/api/v1/targets").refused(401, "takes a token");
    assert_has(&log_of(&work), "lost its tokens");

    let token = format!(
        "Bearer {}",
        work.run("token add new --scope read").ok().trim()
    );
    (server.send("GET", "/api/v1/targets", &[("authorization", &token)], b"")).json(200);
    drop(server);
    work.run("token remove new").ok();
    Server::start(&work, "--jobs 0").api("targets");
}

#[test]
fn a_token_stays_removed_when_the_write_that_removed_it_is_lost() {
    let work = workdir();
    work.run("token add admin --scope manage").ok();
    work.run("token add gone --scope read").ok();
    work.shell("cp .rootward/journal earlier").ok();
    work.run("token remove gone").ok();
    work.shell("rm -r .rootward/records; cp earlier .rootward/journal")
        .ok();
    let listed = work.run("token list");
    assert_has(&listed.stderr, "has lost");
    assert_eq!(listed.ok(), "manage  admin\n");
}
