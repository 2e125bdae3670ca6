//! Runtimes that are linked into an executable are found with its symbols gone.

use crate::harness::Build;
use object::{Object, ObjectSymbol};
use rootward_symbols::{FileAddress, Symbols};

const OWN: [&str; 3] = ["dive", "check", "jump"];

fn check(compiler: &str, own: &[&str], runtime: &[&str]) {
    let build = Build::new(&format!(
        "{compiler} stacks.c -o program; strip -o stripped program"
    ));
    let (contents, symbols) = (
        std::fs::read(build.path("program")).unwrap(),
        Symbols::new(),
    );
    let file = object::File::parse(&*contents).unwrap();
    for name in OWN.iter().chain(own).chain(runtime) {
        let address = FileAddress(file.symbol_by_name(name).expect(name).address() + 1);
        let is_runtime = symbols.is_linked_runtime(&build.path("stripped"), address);
        assert_eq!(is_runtime, runtime.contains(name), "{compiler}: {name}");
    }
}

#[test]
fn a_static_glibc_is_found_with_its_cold_parts() {
    for compiler in ["gcc -O2 -static", "gcc -O2 -static-pie"] {
        let libc = ["abort", "raise", "_int_free", "__memmove_sse2_unaligned"];
        check(compiler, &["main", "check.cold"], &libc);
    }
}

#[test]
fn a_sanitizer_and_libfuzzer_are_found() {
    let asan = ["__interceptor_free", "__asan_report_store4"];
    check("clang -fsanitize=address", &["main"], &asan);
    check(
        "clang -fsanitize=fuzzer -Dmain=LLVMFuzzerTestOneInput",
        &["LLVMFuzzerTestOneInput"],
        &["main", "LLVMFuzzerRunDriver"],
    );
}

#[test]
fn a_drivers_main_is_not_the_users() {
    for compiler in ["clang", "afl-clang-fast"] {
        let flags = "-fsanitize=fuzzer -Dmain=LLVMFuzzerTestOneInput";
        let path = "program";
        let build = Build::new(&format!("{compiler} {flags} stacks.c -o {path}"));
        let contents = std::fs::read(build.path(path)).unwrap();
        let file = object::File::parse(&*contents).unwrap();
        let is_runtime = |name| {
            let address = FileAddress(file.symbol_by_name(name).unwrap().address());
            Symbols::new().is_linked_runtime(&build.path(path), address)
        };
        assert!(
            is_runtime("main") && !is_runtime("LLVMFuzzerTestOneInput"),
            "{compiler}"
        );
    }
}

#[test]
fn an_ordinary_program_has_none() {
    check("gcc -O2", &["main", "check.cold"], &[]);
    check("clang -no-pie", &["main"], &[]);
}
