//! Damage to a store lets nobody in.

use super::harness::{Server, desk, log_of};
use crate::desk::assert_has;

#[test]
fn a_store_that_has_lost_its_tokens_lets_nobody_in_until_it_has_one() {
    let desk = desk();
    desk.run("token add admin --scope manage").ok();
    desk.shell("rm -r .rootward/records .rootward/journal").ok();
    desk.run("check --accept-loss").ok();
    let server = Server::start(&desk, "--jobs 0");
    server.get("/api/v1/targets").refused(401, "takes a token");
    assert_has(&log_of(&desk), "lost its tokens");

    let token = format!(
        "Bearer {}",
        desk.run("token add new --scope read").ok().trim()
    );
    (server.send("GET", "/api/v1/targets", &[("authorization", &token)], b"")).json(200);
    drop(server);
    desk.run("token remove new").ok();
    Server::start(&desk, "--jobs 0").api("targets");
}

#[test]
fn a_token_stays_removed_when_the_write_that_removed_it_is_lost() {
    let desk = desk();
    desk.run("token add admin --scope manage").ok();
    desk.run("token add gone --scope read").ok();
    desk.shell("cp .rootward/journal earlier").ok();
    desk.run("token remove gone").ok();
    desk.shell("rm -r .rootward/records; cp earlier .rootward/journal")
        .ok();
    let listed = desk.run("token list");
    assert_has(&listed.stderr, "has lost");
    assert_eq!(listed.ok(), "manage  admin\n");
}
