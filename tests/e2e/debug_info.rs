//! The forms that debug info takes. Less of it narrows a report, and changes no group.

use crate::support::Compiler::{Clang, Gcc};
use crate::support::{Bench, Build, Depth, Outcome, Program, Suite, check_marks, run_tool};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Follows a store, a release and a return.
const SUBJECTS: [&str; 3] = ["one_stack", "use_after_free", "null_returned"];

const WITH_VARIABLES: [Build; 8] = [
    Build::new("gcc-dwarf4", Gcc, "-O2 -gdwarf-4"),
    Build::new("clang-dwarf4", Clang, "-O2 -gdwarf-4"),
    Build::new("gcc-compressed", Gcc, "-O2 -gz"),
    Build::new("gcc-split", Gcc, "-O2 -gsplit-dwarf"),
    Build::new("gcc-split-dwarf4", Gcc, "-O2 -gsplit-dwarf -gdwarf-4"),
    Build::new("clang-split", Clang, "-O2 -gsplit-dwarf"),
    Build::new("gcc-no-pie", Gcc, "-O2 -fno-pie -no-pie"),
    Build::new("gcc-static", Gcc, "-O2 -static"),
];

const LINES_ONLY: [Build; 2] = [
    Build::new("gcc-lines", Gcc, "-O2 -g1"),
    Build::new("clang-lines", Clang, "-O2 -gline-tables-only"),
];

const SECTIONS: [&str; 4] = ["debug_info", "debug_abbrev", "debug_line", "debug_loclists"];

pub fn register(suite: &mut Suite) {
    for build in WITH_VARIABLES {
        add(suite, build.name, move |b, p| complete(b, p, &build.of(p)?));
    }
    for build in LINES_ONLY {
        add(suite, build.name, move |b, p| lines_only(b, p, build));
    }
    add(suite, "debuglink", debuglink);
    add(suite, "stripped", stripped);
    for section in SECTIONS {
        suite.add(format!("debug_info::damaged::{section}"), move |b| {
            damaged(b, section)
        });
    }
    suite.add("debug_info::damaged::section_table", cut_short);
}

fn add(
    suite: &mut Suite,
    form: &str,
    check: impl Fn(&Bench, &Program) -> Outcome + Copy + Send + 'static,
) {
    for subject in SUBJECTS {
        suite.add(format!("debug_info::{form}::{subject}"), move |bench| {
            let program = Program::load(format!("{subject}.c"))?;
            program.write_inputs(bench)?;
            check(bench, &program)
        });
    }
}

fn complete(bench: &Bench, program: &Program, binary: &Path) -> Outcome {
    let report = bench.triage(binary).report()?;
    check_marks(program, &report, Depth::Traced)?;
    if program.stem() == "one_stack" {
        ensure_eq!(
            report.bug_of("reset-1")?.cause.variables,
            ["stream->buffer"]
        );
    }
    Ok(())
}

fn lines_only(bench: &Bench, program: &Program, build: Build) -> Outcome {
    check_marks(
        program,
        &bench.triage(&build.of(program)?).report()?,
        Depth::Traced,
    )
}

/// Writes an edited copy of the optimised build to the test's folder.
fn objcopy(bench: &Bench, program: &Program, args: &[&str], name: &str) -> Outcome<PathBuf> {
    let mut command = Command::new("objcopy");
    command.args(args).arg(Build::GCC_O2.of(program)?).arg(name);
    run_tool(command.current_dir(&bench.folder))?;
    Ok(bench.path(name))
}

fn debuglink(bench: &Bench, program: &Program) -> Outcome {
    objcopy(bench, program, &["--only-keep-debug"], "app.debug")?;
    let args = ["--strip-all", "--add-gnu-debuglink=app.debug"];
    complete(bench, program, &objcopy(bench, program, &args, "app")?)
}

/// The offset that the report gives must lead to the marked line in the unstripped build.
fn stripped(bench: &Bench, program: &Program) -> Outcome {
    let report = bench
        .triage(&objcopy(bench, program, &["--strip-all"], "app")?)
        .report()?;
    check_marks(program, &report, Depth::Groups)?;
    for mark in &program.bugs {
        let bug = report.bug_of(&mark.inputs[0].name)?;
        let place = &bug.cause.place;
        ensure!(bug.is_traced(), "expected a traced cause\n{report}");
        ensure_eq!((place.module.as_deref(), place.line), (Some("app"), None));
        let mut addr2line = Command::new("addr2line");
        addr2line
            .args(["-s", "-e"])
            .arg(Build::GCC_O2.of(program)?)
            .args(&place.offset);
        let found = run_tool(&mut addr2line)?;
        let expected = mark
            .lines
            .first()
            .map(|line| format!("{}:{line}", program.file_name()));
        ensure_eq!(found.split_whitespace().next(), expected.as_deref());
    }
    Ok(())
}

fn damaged(bench: &Bench, section: &str) -> Outcome {
    let program = Program::load("one_stack.c")?;
    program.write_inputs(bench)?;
    objcopy(
        bench,
        &program,
        &[&format!("--dump-section=.{section}=section")],
        "app",
    )?;
    let mut bytes = fs::read(bench.path("section"))?;
    // The header is spared, so that the reader gets as far as the damage.
    bytes
        .iter_mut()
        .skip(16)
        .step_by(7)
        .for_each(|byte| *byte ^= 0xa5);
    bench.write("section", bytes)?;
    let binary = objcopy(
        bench,
        &program,
        &[&format!("--update-section=.{section}=section")],
        "app",
    )?;
    check_marks(&program, &bench.triage(&binary).report()?, Depth::Groups)
}

/// The section table ends the file, and the kernel runs a program without it.
fn cut_short(bench: &Bench) -> Outcome {
    let program = Program::load("one_stack.c")?;
    program.write_inputs(bench)?;
    let bytes = fs::read(Build::GCC_O2.of(&program)?)?;
    let binary = bench.write_executable("app", &bytes[..bytes.len() - 1000])?;
    check_marks(&program, &bench.triage(&binary).report()?, Depth::Groups)
}
