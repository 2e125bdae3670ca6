//! What C++ and Rust add.

use crate::harness::Build;
use crate::types::path;

#[test]
fn cpp_has_namespaces_references_bases_and_landing_pads() {
    for compiler in ["g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2"] {
        let build = Build::new(&format!(
            "cc -c pause.c; {compiler} -g classes.cpp pause.o -o program"
        ));
        let crash = build.crash();
        let frames = crash.frames();
        let expected = [
            "geo::store",
            "geo::Grid::fill",
            "(anonymous namespace)::run<int>",
            "main",
        ];
        assert_eq!(crash.functions(&frames), expected, "{compiler}");
        assert_eq!(
            crash.space.places(crash.pc())[1].function_line,
            build.line("classes.cpp", "fill")
        );

        let this = crash.variable(&frames[0], "this").ty.unwrap();
        let grid = this.pointee().unwrap();
        assert_eq!(this.name(), "geo::Grid *");
        assert_eq!(
            [path(&grid, 8, 4), path(&grid, 16, 8)],
            [".id: int", ".cells: int *"]
        );
        assert_eq!(grid.path_to(16, 8)[0].owner.name(), "geo::Sized");
        assert!(path(&grid, 0, 8).starts_with("._vptr"));
        assert_eq!(crash.value(&frames[1], "grid", 24, 8), 3);

        let variables = crash.space.variables(&frames[0], &mut |_, _| false);
        let values = variables
            .into_iter()
            .filter(|variable| variable.name == "value");
        assert_eq!(
            values
                .map(|value| value.ty.unwrap().name())
                .collect::<Vec<_>>(),
            ["int", "int &"]
        );

        let call = frames[1].instruction();
        let pads = crash.space.landing_pads(call);
        let (_, pad) = pads
            .iter()
            .find(|(calls, _)| calls.contains(&call))
            .expect("the string needs cleaning up");
        assert_eq!(crash.space.function(*pad), crash.space.function(call));
        assert_eq!(crash.space.landing_pads(crash.pc()), []);
    }
}

#[test]
fn rust_names_have_no_hashes() {
    for flags in [
        "-g",
        "-O -C debuginfo=line-tables-only",
        "-O -g -C symbol-mangling-version=v0",
    ] {
        let build = Build::new(&format!(
            "cc -fPIC -c pause.c; rustc {flags} nested.rs -C link-arg=pause.o -o program"
        ));
        let crash = build.crash();
        let frames = crash.frames();
        let places = frames
            .iter()
            .flat_map(|frame| crash.space.places(frame.instruction()));
        let own: Vec<_> = places
            .filter(|place| place.file.as_deref() == build.path("nested.rs").to_str())
            .collect();
        let names: Vec<_> = own
            .iter()
            .map(|place| place.function.as_deref().unwrap())
            .collect();
        // With line tables only, newer compilers give an inlined function no path.
        assert!(["put", "nested::store::put"].contains(&names[0]), "{flags}");
        assert_eq!(
            names[1..],
            ["nested::store::save", "nested::main"],
            "{flags}"
        );
        assert_eq!(
            [own[0].line, own[1].line],
            ["fault", "inlined"].map(|mark| build.line("nested.rs", mark))
        );
    }
}
