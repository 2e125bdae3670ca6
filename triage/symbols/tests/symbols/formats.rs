//! One program gives the same lines and values however it was compiled, linked and packaged.

use crate::harness::{Build, Crash};
use rootward_symbols::{FileAddress, Storage, Symbols};

fn check_lines(build: &Build, crash: &Crash) {
    let frames = crash.frames();
    assert_eq!(crash.functions(&frames), ["poke", "paint", "draw", "main"]);
    let places = frames
        .iter()
        .flat_map(|frame| crash.space.places(frame.instruction()));
    let expected = [
        ("shapes.h", "fault"),
        ("shapes.c", "inlined"),
        ("shapes.c", "call"),
        ("shapes.c", "main"),
    ];
    for (place, (source, mark)) in places.zip(expected) {
        assert_eq!(
            (place.file.as_deref(), place.line),
            (build.path(source).to_str(), build.line(source, mark))
        );
    }
}

fn check(build: &Build, crash: &Crash) {
    check_lines(build, crash);
    let frames = crash.frames();
    let (paint, draw) = (&frames[0], &frames[1]);
    let declared: Vec<_> = crash
        .space
        .places(paint.pc)
        .iter()
        .map(|place| place.function_line)
        .collect();
    assert_eq!(
        declared,
        [
            build.line("shapes.h", "poke"),
            build.line("shapes.c", "paint")
        ]
    );
    assert!(crash.space.return_type(paint.pc, 0).is_none());
    assert_eq!(
        crash.space.return_type(paint.pc, 1).unwrap().name(),
        "struct image *"
    );

    let scope = |frame, name| {
        let variable = crash.variable(frame, name);
        (variable.inline_depth, variable.is_parameter)
    };
    assert_eq!(
        [
            scope(paint, "value"),
            scope(paint, "img"),
            scope(draw, "kept")
        ],
        [(0, true), (1, true), (0, false)]
    );
    assert_eq!(crash.value(paint, "value", 0, 4), 41);
    assert_eq!(
        [
            crash.value(paint, "span", 0, 8),
            crash.value(paint, "span", 8, 8)
        ],
        [11, 21]
    );
    assert_eq!(crash.value(draw, "kept", 0, 8), 1234);
    assert_eq!(crash.value(draw, "canvas", 32, 8), 99);
    assert_eq!(
        crash.variable(draw, "canvas").pieces[0].storage,
        Storage::Memory(crash.value(paint, "img", 0, 8))
    );

    let only = crash
        .space
        .data_object(crash.value(draw, "canvas", 56, 8) + 9)
        .unwrap();
    assert_eq!(
        (only.name.as_str(), only.range.end - only.range.start),
        ("only", 16)
    );
    let declared = only.declared.unwrap();
    assert_eq!(declared.file.as_deref(), build.path("vault.c").to_str());
    assert_eq!(declared.line, build.line("vault.c", "only"));
    assert_eq!(only.ty.unwrap().name(), "struct vault");
}

macro_rules! formats {
    ($($name:ident: $compiler:literal $(then $script:literal)?;)*) => {$(
        #[test]
        fn $name() {
            let build = Build::shapes($compiler);
            $(build.run($script);)?
            check(&build, &build.crash());
        }
    )*};
}

formats! {
    gcc_unoptimised: "gcc -g -O0";
    gcc_optimised: "gcc -g -O2";
    gcc_dwarf_4: "gcc -gdwarf-4 -O2";
    gcc_link_time_optimised: "gcc -g -O0 -flto";
    gcc_asan_unoptimised: "gcc -g -O0 -fsanitize=address";
    clang_unoptimised: "clang -g -O0";
    clang_optimised: "clang -g -O2";
    clang_dwarf_4: "clang -gdwarf-4 -O2";
    clang_asan_unoptimised: "clang -g -O0 -fsanitize=address";
    clang_asan_optimised: "clang -g -O1 -fsanitize=address";
    clang_asan_fake_stack: "clang -g -O1 -fsanitize=address -fsanitize-address-use-after-return=always";
    type_units: "gcc -g -O2 -fdebug-types-section";
    type_units_dwarf_4: "gcc -gdwarf-4 -O2 -fdebug-types-section";
    fixed_address: "gcc -g -O2 -no-pie";
    static_link: "gcc -g -O2 -static";
    static_pie: "gcc -g -O2 -static-pie";
    code_in_first_segment: "gcc -g -O2 -Wl,-z,noseparate-code";
    debug_frame_only: "gcc -g -O2 -fno-asynchronous-unwind-tables";
    zlib: "gcc -g -O2" then "objcopy --compress-debug-sections=zlib program";
    zlib_gnu: "gcc -g -O2" then "objcopy --compress-debug-sections=zlib-gnu program";
    zstd: "gcc -g -O2" then "objcopy --compress-debug-sections=zstd program";
    gcc_dwo: "gcc -g -O2 -gsplit-dwarf";
    gcc_dwo_dwarf_4: "gcc -gdwarf-4 -O2 -gsplit-dwarf";
    clang_dwo: "clang -g -O2 -gsplit-dwarf";
    gcc_dwp: "gcc -gdwarf-4 -O2 -gsplit-dwarf" then "dwp -o program.dwp *.dwo; rm *.dwo";
    clang_dwp: "clang -g -O2 -gsplit-dwarf" then "llvm-dwp -o program.dwp *.dwo; rm *.dwo";
    debug_link: "gcc -g -O2" then
        "mkdir .debug; objcopy --only-keep-debug program .debug/info; objcopy -S --add-gnu-debuglink=.debug/info program";
    shared_library: "gcc -g -O2 -shared -fPIC" then "mv program libshapes.so; gcc -L. -lshapes -Wl,-rpath,'$ORIGIN' -o program";
    lld: "clang -g -O2 -fuse-ld=lld";
    mold: "clang -g -O2 -fuse-ld=mold";
    dwz: "gcc -g -O2" then "cp program twin; dwz -m shared.debug -M shared.debug program twin; test -f shared.debug";
}

#[test]
fn line_tables_alone_give_lines() {
    for compiler in ["gcc -g1 -O2", "clang -gline-tables-only -O2"] {
        let build = Build::shapes(compiler);
        let crash = build.crash();
        check_lines(&build, &crash);
        let draw = crash.space.places(crash.frames()[1].instruction());
        assert_eq!(draw[0].function_line, build.line("shapes.c", "draw"));
    }
}

#[test]
fn a_debug_file_is_found_by_build_id() {
    let build = Build::shapes("gcc -g -O2 -Wl,--build-id=0xab0123456789");
    build.run("mkdir -p root/.build-id/ab; objcopy --only-keep-debug program root/.build-id/ab/0123456789.debug; strip program");
    check(
        &build,
        &build.crash_with(&Symbols::with_debug_root(&build.path("root"))),
    );
}

#[test]
fn a_debug_file_with_the_wrong_checksum_is_not_believed() {
    let build = Build::shapes("gcc -g -O2");
    build.run("objcopy --only-keep-debug program info; objcopy -S --add-gnu-debuglink=info program; echo >>info");
    let crash = build.crash();
    assert_eq!(crash.space.places(crash.pc())[0].line, None);
}

#[test]
fn a_dwo_file_of_another_build_is_not_believed() {
    let build =
        Build::new("gcc -g -gsplit-dwarf -c shapes.c; gcc shapes.o vault.c pause.c -o program");
    build.run("gcc -g -gsplit-dwarf -Dimg=other -c shapes.c");
    let crash = build.crash();
    assert!(
        crash
            .space
            .variables(&crash.frames()[0], &mut |_, _| false)
            .is_empty()
    );
    assert_eq!(
        crash.space.places(crash.pc())[0].line,
        build.line("shapes.h", "fault")
    );
}

#[test]
fn a_file_that_was_overwritten_is_read_again() {
    let (build, symbols) = (Build::shapes("gcc -g"), Symbols::new());
    let before = build.crash_with(&symbols);
    let place = before.space.places(before.pc()).remove(0);
    drop(before);
    let function = || {
        symbols
            .places_in_file(&build.path("program"), FileAddress(place.offset))
            .remove(0)
            .function
    };
    assert_eq!(function().unwrap(), "poke");
    build.run("gcc -g -Dpoke=prod shapes.c vault.c pause.c -o next; cat next >program");
    assert_eq!(function().unwrap(), "prod");
}

#[test]
fn threads_share_one_cache() {
    let (build, symbols) = (Build::shapes("gcc -g -O2"), Symbols::new());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| check(&build, &build.crash_with(&symbols)));
        }
    });
}

#[test]
fn code_without_a_line_borrows_one_from_its_own_function() {
    let build = Build::shapes("clang -g -O2 -fsanitize=address");
    let crash = build.crash();
    for pc in crash
        .space
        .function(crash.pc())
        .unwrap()
        .ranges
        .into_iter()
        .flatten()
    {
        for place in crash.space.places(pc) {
            let source = if place.function.as_deref() == Some("poke") {
                "shapes.h"
            } else {
                "shapes.c"
            };
            assert_eq!(place.file.as_deref(), build.path(source).to_str());
            assert!(
                place.line >= place.function_line && place.line.is_some(),
                "{place:?}"
            );
        }
    }
}

/// Apart from the table, since gcc writes no location for the locals that ASan guards.
#[test]
fn gcc_asan_optimised() {
    let build = Build::shapes("gcc -g -O1 -fsanitize=address");
    let crash = build.crash();
    check_lines(&build, &crash);
    assert_eq!(crash.value(&crash.frames()[1], "kept", 0, 8), 1234);
}
