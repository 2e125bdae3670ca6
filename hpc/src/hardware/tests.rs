use super::*;
use std::collections::BTreeSet;
use std::env;
use std::process::Command;

const RAW: u32 = 4;

/// The type, the configuration and the extra register.
fn encoded(name: &str) -> Option<(u32, u64, u64)> {
    let Recipe::Hardware(aliases) = Event::named(name).unwrap().recipe else {
        panic!("{name} is a stand-in");
    };
    let encoding = encode(name, aliases).ok()?;
    Some((encoding.kind, encoding.config, encoding.extra[0]))
}

fn lacked() -> Vec<&'static str> {
    let names = events().map(|event| event.name);
    names.filter(|name| encoded(name).is_none()).collect()
}

/// libpfm4 chooses its CPU once, from the environment, so the test starts itself again.
fn on_cpu(model: &str, test: impl FnOnce()) {
    const FORCE: &str = "LIBPFM_FORCE_PMU";
    if env::var(FORCE).as_deref() == Ok(model) {
        assert!(libpfm::library().is_some(), "run scripts/set-up test");
        return test();
    }
    let again = Command::new(env::current_exe().unwrap())
        .args([
            "--exact",
            &format!("hardware::tests::encodings_for_{model}"),
        ])
        .env(FORCE, model)
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&again.stdout);
    assert!(report.contains("1 passed"), "{report}");
}

#[test]
fn the_table_has_all_of_the_papers_classes() {
    let classes: BTreeSet<_> = events().map(|event| event.class).collect();
    assert_eq!((events().count(), classes.len()), (94, 65));
    // The paper's columns slip by a row here.
    let class = |name| Event::named(name).unwrap().class;
    assert_eq!(
        class("itlb_misses.walk_active"),
        "itlb_misses_walk_active_cycles"
    );
    assert_eq!(class("mem-loads"), "mem-loads");
}

#[test]
fn generic_events_are_encoded_as_perf_event_open_documents() {
    assert_eq!(encoded("instructions"), Some((0, 1, 0)));
    assert_eq!(encoded("cache-misses"), Some((0, 3, 0)));
    assert_eq!(encoded("branch-misses"), Some((0, 5, 0)));
    assert_eq!(encoded("L1-dcache-stores"), Some((3, 0x100, 0)));
    assert_eq!(encoded("L1-icache-load-misses"), Some((3, 0x1_0001, 0)));
    assert_eq!(encoded("dTLB-store-misses"), Some((3, 0x1_0103, 0)));
    assert_eq!(encoded("iTLB-loads"), Some((3, 4, 0)));
    assert_eq!(encoded("branch-load-misses"), Some((3, 0x1_0005, 0)));
}

/// The paper's names are Skylake's.
#[test]
fn encodings_for_skl() {
    on_cpu("skl", || {
        assert_eq!(lacked(), [""; 0]);
        assert_eq!(encoded("br_inst_retired.near_call"), Some((RAW, 0x02c4, 0)));
        assert_eq!(encoded("mem_load_retired.l3_miss"), Some((RAW, 0x20d1, 0)));
        assert_eq!(encoded("machine_clears.count"), Some((RAW, 0x0104_01c3, 0)));
        let offcore = encoded("offcore_response.demand_code_rd.any_response");
        assert_eq!(offcore, Some((RAW, 0x01b7, 0x1_0004)));
    });
}

/// The paper's machine was a Broadwell server.
#[test]
fn encodings_for_bdw_ep() {
    on_cpu("bdw_ep", || {
        assert_eq!(
            encoded("mem_inst_retired.all_loads"),
            Some((RAW, 0x81d0, 0))
        );
        assert_eq!(encoded("mem_load_retired.fb_hit"), Some((RAW, 0x40d1, 0)));
        assert!(lacked().contains(&"itlb_misses.walk_active"));
        assert!(lacked().len() <= 10, "{:?}", lacked());
    });
}

#[test]
fn encodings_for_amd64_fam19h_zen3() {
    on_cpu("amd64_fam19h_zen3", || {
        let intel = events()
            .map(|it| it.name)
            .filter(|it| generic(it).is_none());
        assert_eq!(lacked(), intel.collect::<Vec<_>>());
    });
}
