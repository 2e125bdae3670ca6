//! What `inspect` says of builds, and of files that are none.

use crate::harness::Build;
use rootward_symbols::{Binary, DebugInfo, InspectError, inspect, source_files};

fn inspected(compiler: &str) -> Binary {
    inspect(&Build::shapes(compiler).path("program")).unwrap()
}

#[test]
fn debug_info_is_graded() {
    for (compiler, level) in [
        ("gcc -g", DebugInfo::Full),
        ("gcc -g1", DebugInfo::LinesOnly),
        ("clang -gline-tables-only", DebugInfo::LinesOnly),
        ("gcc", DebugInfo::None),
        ("gcc -fsanitize=address -static-libasan", DebugInfo::None),
    ] {
        assert_eq!(inspected(compiler).debug_info, level, "{compiler}");
    }
    let build = Build::new(
        "rustc -C debuginfo=line-tables-only nested.rs -o lines; rustc nested.rs -o bare",
    );
    let levels = ["lines", "bare"].map(|name| inspect(&build.path(name)).unwrap().debug_info);
    assert_eq!(levels, [DebugInfo::LinesOnly, DebugInfo::None]);
}

#[test]
fn source_files_are_spelled_as_places_spell_them() {
    for compiler in ["gcc -g", "clang -gdwarf-4", "gcc -g -gsplit-dwarf"] {
        let build = Build::shapes(compiler);
        let files = source_files(&build.path("program"));
        for name in ["shapes.c", "shapes.h"] {
            let path = build.path(name).display().to_string();
            assert!(files.contains(&path), "{compiler}: {path} in {files:?}");
        }
    }
    assert!(source_files(&Build::shapes("gcc").path("program")).is_empty());
}

#[test]
fn sanitizers_are_told_apart() {
    for (compiler, expected) in [
        ("gcc", &[][..]),
        (
            "gcc -s -fsanitize=address,undefined",
            &["address", "undefined"],
        ),
        ("gcc -fsanitize=leak", &["leak"]),
        ("gcc -fsanitize=thread", &["thread"]),
        ("clang -s -fsanitize=address", &["address"]),
        ("clang -fsanitize=memory", &["memory"]),
        ("clang -fsanitize=undefined", &["undefined"]),
    ] {
        assert_eq!(inspected(compiler).sanitizers, expected, "{compiler}");
    }
}

#[test]
fn fuzzers_are_recognised() {
    let build = Build::new(
        "echo 'int LLVMFuzzerTestOneInput(){return 0;}' >t.c; clang -s -fsanitize=fuzzer t.c -o program",
    );
    let libfuzzer = inspect(&build.path("program")).unwrap();
    assert_eq!(
        (libfuzzer.libfuzzer, libfuzzer.afl, libfuzzer.sanitizers),
        (true, false, vec![])
    );
    let afl = inspected("afl-clang-fast -s");
    assert_eq!((afl.libfuzzer, afl.afl), (false, true));
}

#[test]
fn the_files_that_a_build_needs_are_listed() {
    assert_eq!(inspected("gcc -static").interpreter, None);
    let build = Build::new(
        "gcc -g -gsplit-dwarf -c shapes.c; gcc shapes.o vault.c -o program
         objcopy --only-keep-debug program info; objcopy -S --add-gnu-debuglink=info program",
    );
    let binary = inspect(&build.path("program")).unwrap();
    assert!(binary.interpreter.unwrap().is_file());
    assert_eq!(
        binary.debug_files,
        [build.path("info"), build.path("shapes.dwo")]
    );
}

#[test]
fn other_files_are_refused_with_their_reason() {
    let build = Build::shapes("gcc");
    build.run("gcc -c vault.c; clang --target=aarch64-linux-gnu -c vault.c -o arm; head -c 5000 program >cut; mkfifo pipe; : >empty");
    let error = |name| inspect(&build.path(name)).unwrap_err();
    for name in ["shapes.c", "empty", "pipe", "."] {
        assert!(matches!(error(name), InspectError::NotElf { .. }), "{name}");
    }
    assert!(matches!(error("missing"), InspectError::Unreadable { .. }));
    assert!(matches!(error("vault.o"), InspectError::NotLinked { .. }));
    assert!(matches!(error("cut"), InspectError::Damaged { .. }));
    assert!(
        error("arm")
            .to_string()
            .ends_with("is built for AArch64; rebuild it for x86-64")
    );
}
