//! A resumed campaign counts as its fuzzer does.

use super::rig::{self, Fuzzing, Witness, number};
use crate::server::harness::eventually;
use rootward_service::Service;
use serde_json::Value;
use std::fs;

#[test]
fn executions_agree_with_afls_own_although_the_campaign_missed_some() {
    let work = rig::workdir();
    let (witness, log) = (Witness::of(&work), work.path("fuzz.log"));
    let fuzz = |greeting| {
        let fuzzing = Fuzzing::start_afl(&work, "--strategy off");
        eventually("the campaign", || {
            let log = fs::read_to_string(&log).unwrap();
            (log.contains(greeting) && witness.is_alive()).then_some(())
        });
        fuzzing.interrupt()
    };
    let id = fuzz("Fuzzing")["id"].take();

    // As if `fuzz` had been killed a moment before its fuzzer ended.
    let service = Service::open(&work.path(".rootward")).unwrap();
    let records = service.collection(&"app".parse().unwrap(), "campaigns");
    let key = format!("status/{}", id.as_str().unwrap());
    let mut status: Value = records.get(&key).unwrap().unwrap();
    for count in ["/executions", "/instances/0/executions"] {
        let count = status.pointer_mut(count).unwrap();
        *count = (number(count) - 50).into();
    }
    records.put(&key, &status).unwrap();

    let ours = number(&fuzz("Resuming")["executions"]);
    let afls = work.shell("sed -n 's/^execs_done *: //p' out/default/fuzzer_stats");
    let afls: u64 = afls.ok().trim().parse().unwrap();
    // The hook also sees the run that AFL++ breaks off as it ends.
    assert!(ours.abs_diff(afls) < 10, "{ours} and {afls}");
}
