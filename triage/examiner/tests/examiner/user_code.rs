//! No cause lies in a runtime, however it was linked, or in what the user ignores.

use crate::target::{Target, identity};
use std::collections::BTreeSet;
use std::process::Command;

const BUILDS: [&str; 5] = [
    "gcc -g -O2",
    "gcc -g -O2 -D_FORTIFY_SOURCE=2 -static",
    "clang -g -O1 -fsanitize=address",
    "clang -g -O1 -DFUZZER -fsanitize=fuzzer",
    "clang -g -O1 -DFUZZER -fsanitize=fuzzer,address",
];

#[test]
fn causes_lie_at_the_same_instructions_after_stripping() {
    for compiler in BUILDS {
        let target = Target::build("faults.c", compiler);
        let faults = [
            ("mz", "copy"),
            ("a1", "assert"),
            ("h1", "abort"),
            ("b1", "abort"),
        ];
        let findings = || faults.map(|(input, _)| target.finding(input.as_bytes()));
        let named = findings();
        let strip = Command::new("strip").arg(&target.launch.program).status();
        assert!(strip.unwrap().success());
        let stripped = findings();

        for ((named, stripped), (_, mark)) in named.iter().zip(&stripped).zip(faults) {
            target.assert_at(&named.cause.place, mark);
            let place = &stripped.cause.place;
            let expected = format!("program+{:#x}", named.cause.place.offset);
            assert_eq!(place.to_string(), expected, "{compiler}: {mark}");
        }
        for findings in [named, stripped] {
            let bugs: BTreeSet<_> = findings.iter().map(identity).collect();
            assert_eq!(bugs.len(), faults.len(), "{compiler}: {bugs:?}");
        }
    }
}

#[test]
fn a_signature_is_the_same_under_any_driver() {
    let signature = |compiler| {
        Target::build("faults.c", compiler)
            .finding(b"h1")
            .ending
            .signature
    };
    for compiler in [BUILDS[0], BUILDS[3]] {
        assert_eq!(signature(compiler), "abort in die < refuse_header");
    }
}

#[test]
fn an_ignored_function_passes_the_blame_to_its_caller() {
    let mut target = Target::build("faults.c", "gcc -g");
    target.ignore.push("d?e".into());
    target.assert_at(&target.finding(b"h1").cause.place, "refuse");
}
