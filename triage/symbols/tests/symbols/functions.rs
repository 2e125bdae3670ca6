//! Functions, stubs and imports, with and without a symbol table.

use crate::harness::{Build, Crash};
use rootward_symbols::{FileAddress, MappedFile, Symbols};

/// The PLT stubs that the function at `pc` calls, each with its name.
fn stubs_called(crash: &Crash, pc: u64) -> Vec<(u64, String)> {
    let code = crash.space.function(pc).unwrap().ranges.remove(0);
    let targets = code.filter_map(|address| match *crash.space.bytes(address) {
        [0xe8, a, b, c, d, ..] => {
            (address + 5).checked_add_signed(i32::from_le_bytes([a, b, c, d]).into())
        }
        _ => None,
    });
    let named =
        targets.filter_map(|target| Some((target, crash.space.places(target).remove(0).function?)));
    named.filter(|(_, name)| name.ends_with("@plt")).collect()
}

fn check_stubs(compiler: &str) {
    let build = Build::shapes(compiler);
    let crash = build.crash();
    let stubs = stubs_called(&crash, crash.frames()[1].instruction());
    let names: Vec<_> = stubs.iter().map(|(_, name)| name.as_str()).collect();
    let is_in_order = names
        .windows(2)
        .any(|pair| pair == ["strlen@plt", "memcpy@plt"]);
    assert!(is_in_order, "{compiler}: {names:?}");
    for (stub, _) in stubs {
        let function = crash.space.function(stub + 1).unwrap();
        assert_eq!((function.entry, function.names.len()), (stub, 0));
        let mut registers = crash.at_fault;
        registers[16] = stub;
        assert_eq!(crash.space.cfa(&registers), Some(registers[7] + 8));
    }
}

#[test]
fn each_stub_is_its_own_function() {
    for compiler in [
        "gcc",
        "gcc -s",
        "gcc -static",
        "gcc -fcf-protection -Wl,-z,ibtplt",
    ] {
        check_stubs(compiler);
    }
}

#[test]
fn other_linkers_stubs_are_understood() {
    for compiler in ["clang -fuse-ld=lld", "clang -fuse-ld=mold"] {
        check_stubs(compiler);
    }
}

#[test]
fn a_stripped_build_keeps_its_functions_and_its_stack() {
    let build = Build::shapes("gcc -g -O2");
    let outline = || {
        let crash = build.crash();
        let of_frame = |pc| {
            let function = crash.space.function(pc).unwrap();
            let place = crash.space.places(pc).pop().unwrap();
            (
                place.module,
                place.offset,
                pc - function.entry,
                function.ranges[0].end - pc,
            )
        };
        crash.frames()[..3]
            .iter()
            .map(|frame| of_frame(frame.instruction()))
            .collect::<Vec<_>>()
    };
    let full = outline();
    build.run("strip program");
    assert_eq!(outline(), full);
    // Zeroes the offset of the section headers.
    build.run("dd if=/dev/zero of=program bs=1 seek=40 count=8 conv=notrunc");
    assert_eq!(outline(), full);
}

#[test]
fn lookup_finds_definitions_but_not_resolvers() {
    let crash = Build::shapes("gcc").crash();
    let [malloc] = crash.space.lookup("malloc")[..] else {
        panic!("libc alone defines malloc")
    };
    let function = crash.space.function(malloc).unwrap();
    assert_eq!(function.names[0], "malloc");
    assert!(function.names.contains(&"__libc_malloc".into()));
    assert_eq!(
        crash
            .space
            .lookup("strlen")
            .iter()
            .filter(|&&pc| crash.space.places(pc)[0].module.starts_with("libc"))
            .count(),
        0
    );

    let mut running = [0; 32];
    assert!(crash.read(malloc, &mut running));
    assert_eq!(crash.space.bytes(malloc)[..32], running);
}

#[test]
fn a_program_that_maps_itself_as_data_is_loaded_once() {
    let build = Build::shapes("gcc -g");
    let crash = build.crash();
    let length = build
        .path("program")
        .metadata()
        .unwrap()
        .len()
        .next_multiple_of(4096);
    let copy = MappedFile {
        range: 0x10000..0x10000 + length,
        file_offset: 0,
        path: build.path("program"),
    };
    let space = Symbols::new().address_space(crash.files.iter().cloned().chain([copy]));
    assert_eq!(
        space.lookup("paint"),
        [crash.space.function(crash.pc()).unwrap().entry]
    );
}

#[test]
fn a_file_that_is_gone_still_gives_module_and_offset() {
    let gone = MappedFile {
        range: 0x5000..0x6000,
        file_offset: 0x1000,
        path: "/nowhere/libgone.so".into(),
    };
    assert_eq!(
        Symbols::new().address_space([gone]).places(0x5010)[0].to_string(),
        "libgone.so+0x1010"
    );
}

#[test]
fn a_system_runtime_reads_the_same_with_its_debug_file_installed() {
    let build = Build::shapes("gcc -g -shared -fPIC -Wl,--build-id=0xab01");
    build.run(
        "mkdir -p root/.build-id/ab; objcopy --only-keep-debug program root/.build-id/ab/01.debug
         strip program; cp program libstdc++.so.6; cp program libshapes.so
         gcc -L. -lshapes -Wl,-rpath,'$ORIGIN' -o program",
    );
    let installed = Symbols::with_debug_root(&build.path("root"));
    let crash = build.crash_with(&installed);
    let handler = crash.space.places(crash.in_handler[16]).remove(0);
    assert_eq!(handler.function.as_deref(), Some("hold"));

    let address = FileAddress(handler.offset);
    let in_runtime = installed.places_in_file(&build.path("libstdc++.so.6"), address);
    assert_eq!((&in_runtime[0].function, in_runtime[0].line), (&None, None));
}
