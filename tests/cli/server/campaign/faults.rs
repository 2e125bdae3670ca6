//! The fuzzer keeps executing, whatever becomes of the model or the server.

use super::rig::{self, Fuzzing, QUIET, Witness, campaign, number, wait_for};
use crate::server::harness::{Running, Server, eventually};
use crate::workdir::assert_has;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value, json};
use std::fs;
use std::process::{Command, Stdio};

fn is_vetoing(campaign: &Value) -> bool {
    let instance = &campaign["instances"][0];
    instance["is_steered"] == true
        && number(&campaign["measured"]) >= rig::LIGHT_SEEDS.into()
        && campaign["measured"] == campaign["queue"]
        && instance["vetoed"] != 0
}

#[test]
fn a_model_that_rejects_everything_leaves_a_floor_until_another_process_switches() {
    let work = rig::workdir();
    rig::store_contrary_model(&work);
    let fuzzing = Fuzzing::start_afl(&work, "--strategy 3-a --switch-after 1h");
    let (server, witness) = (Server::start(&work, "--jobs 0"), Witness::of(&work));

    let rejecting = wait_for(&server, "vetoes", is_vetoing);
    let (instance, queue) = (&rejecting["instances"][0], number(&rejecting["queue"]));
    assert_eq!(number(&instance["floored"]), queue.div_ceil(4));
    assert_eq!(number(&instance["vetoed"]), queue - queue.div_ceil(4));
    eventually("a veto", || (witness.vetoes_in_a_while() > 0).then_some(()));

    let switch = format!("/api/v1/{}/switch", campaign(&server));
    server.post(&switch, "").json(202);
    let switched = wait_for(&server, "the switch", |it| it["switches"] == 1);
    assert_eq!(switched["last_switch"]["trigger"], "asked");
    assert_eq!(switched["instances"][0]["stance"]["set"], "next");
    assert_eq!(switched["instances"][0]["vetoed"], 0);
    // Only entries that rest are still refused.
    let weights = witness.weights();
    assert!(
        weights.iter().all(|it| matches!(it, 0 | 255)),
        "{weights:?}"
    );

    let ending = fuzzing.interrupt();
    assert_eq!(
        (&ending["trainings"], &ending["bugs"]),
        (&json!(0), &json!(0))
    );
    server.post(&switch, "").refused(409, "not fuzzing");
    server
        .get("/api/v1/campaigns/f-x")
        .refused(404, "no campaign");
}

#[test]
fn even_steers_without_a_model_and_knows_which_stages_must_not_be_cut() {
    for (options, has_long_stages) in [("", false), ("--afl-arg -D", true)] {
        let work = rig::workdir();
        let fuzzing = Fuzzing::start_afl(&work, &format!("--strategy even {options}"));
        let (server, witness) = (Server::start(&work, "--jobs 0"), Witness::of(&work));
        wait_for(&server, "steering", |it| {
            it["instances"][0]["is_steered"] == true
        });
        assert_eq!(witness.has_long_stages(), has_long_stages);
        let ending = fuzzing.interrupt();
        assert_eq!(
            (&ending["trainings"], &ending["measured"]),
            (&json!(0), &json!(0))
        );
    }
}

#[test]
fn afl_comes_back_to_a_seed_that_has_had_its_turn() {
    let work = rig::workdir();
    work.shell("rm seeds/*").ok();
    rig::write_inputs(&work, "seeds", (0..3).map(|first| [first, 0]));
    let (fuzzing, witness) = (Fuzzing::start_afl(&work, ""), Witness::of(&work));
    eventually("only seeds to be wanted", || {
        let weights = witness.weights();
        let (seeds, others) = weights.split_at_checked(3)?;
        let are_others_held = !others.is_empty() && others.iter().all(|it| *it == 0);
        (are_others_held && seeds.contains(&255)).then_some(())
    });
    fuzzing.interrupt();
    let log = fs::read(work.path("out/default/.rootward/log")).unwrap();
    assert_has(&String::from_utf8_lossy(&log), "AFL_DISABLE_TRIM");
}

#[test]
fn an_attached_fuzzer_outlives_its_server_and_reattaches() {
    let work = rig::workdir();
    rig::store_contrary_model(&work);
    let server = Server::start(&work, "--jobs 1");
    let variables = work.run("attach app --strategy 1-a");
    let script = format!(
        "{}exec afl-fuzz -t 5000 -i seeds -o out -- ./maze",
        variables.ok()
    );
    let mut afl = Command::new("sh");
    afl.args(["-c", &script]).current_dir(work.path(""));
    let mut afl = Running::start(afl.envs(QUIET).stdout(Stdio::null()));
    let witness = Witness::of(&work);

    let before = wait_for(&server, "vetoes", is_vetoing);
    let switch = format!("/api/v1/{}/switch", campaign(&server));
    server
        .post(&switch, "")
        .refused(409, "nothing to switch to");

    drop(server);
    work.write("deep", "");
    eventually("unguided fuzzing", || {
        (witness.counters().generation == 0).then_some(())
    });
    assert_eq!(witness.vetoes_in_a_while(), 0);
    eventually("a crash", || {
        (fs::read_dir(work.path("out/default/crashes")).ok()?.count() > 1).then_some(())
    });

    let server = Server::start(&work, "--jobs 1");
    let after = wait_for(&server, "steering, and the crash that it missed", |it| {
        is_vetoing(it) && it["bugs"] == 1
    });
    assert_eq!(after["id"], before["id"]);
    eventually("a veto", || (witness.vetoes_in_a_while() > 0).then_some(()));

    kill(Pid::from_raw(afl.0.id().cast_signed()), Signal::SIGTERM).unwrap();
    afl.0.wait().unwrap();
    let ended = wait_for(&server, "the end", |it| it["phase"] == "stopped");
    assert_eq!(number(&ended["executions"]), witness.counters().executions);
    assert_eq!(ended["pending"], 0);
}
