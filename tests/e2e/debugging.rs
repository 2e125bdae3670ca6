//! `rootward debug`, with a real gdb.

use crate::rr::require_rr;
use crate::support::{
    Bench, Build, Compiler, Outcome, Program, Report, Running, Stop, Suite, Triage, builds_among,
    run_tool, wait_until,
};
use nix::sys::signal::Signal;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;

const RUSTC: Build = Build::new("rustc-O0-unwind", Compiler::Rustc, "-Cpanic=unwind");
const STORE: &str = "store";
const SEGFAULT: &str = "received signal SIGSEGV";

/// Between them their causes are every sort of step: a call, a store, a release, a branch and a sum.
const SUBJECTS: [&str; 16] = [
    "assertion.c",
    "dangling_reference.cpp",
    "division.c",
    "double_free.c",
    "ignored_error.c",
    "inlined.c",
    "null_through_calls.c",
    "off_by_one.c",
    "one_stack.c",
    "panics.rs",
    "recursion.c",
    "shared_library.c",
    "size_wrapped.c",
    "smashed_return.c",
    "uncaught_exception.cpp",
    "use_after_free.c",
];

pub fn register(suite: &mut Suite) {
    for file in SUBJECTS.map(String::from) {
        let builds = match file.split_once('.') {
            Some((_, "rs")) => &[RUSTC][..],
            Some(("null_through_calls" | "use_after_free" | "size_wrapped", _)) => {
                &[Build::GCC_O0, Build::CLANG_O2, Build::GCC_ASAN]
            }
            _ => &[Build::GCC_O0],
        };
        for build in builds_among(&file, builds) {
            let (file, stem) = (file.clone(), file.split('.').next().unwrap_or_default());
            let name = format!("debugging::cause::{stem}::{}", build.name);
            suite.add(name, move |bench| goes_to_each_cause(bench, &file, build));
        }
    }
    tests!(suite, "debugging":
        watches_back_to_the_cause_and_runs_on_to_the_crash,
        steps_back_by_lines_and_calls,
        breakpoints_take_conditions_and_reads_can_be_watched,
        follows_a_value_into_another_thread,
        follows_a_value_into_a_library_that_was_loaded_late,
        starts_a_panic_before_the_stack_is_unwound,
        uses_the_asan_build_when_only_it_crashes,
        outlasts_a_rebuild_and_an_edit,
        shows_where_a_hang_is,
        says_what_stands_in_the_way,
        serves_one_client_after_another_on_loopback,
        ctrl_c_is_for_gdb,
        uses_rr_for_a_crash_that_rr_triaged,
    );
}

fn triaged(triage: Triage<'_>) -> Outcome<Report> {
    run_tool(Command::new("gdb").arg("--version"))?;
    triage.store(STORE).report()
}

/// The program, and the id of the crash of its first input.
fn crash(bench: &Bench, file: &str, build: Build) -> Outcome<(Program, String)> {
    let (program, triage) = bench.prepare(file, build)?;
    let id = first_crash(&program, &triaged(triage)?)?;
    Ok((program, id))
}

fn first_crash(program: &Program, report: &Report) -> Outcome<String> {
    let input = &program.bugs[0].inputs[0].name;
    let mut crashes = report.bug_of(input)?.crashes.iter();
    let crash = crashes.find(|crash| crash.name() == input);
    Ok(crash.map(|crash| crash.id.clone()).unwrap_or_default())
}

fn batch<'a>(commands: &[&'a str]) -> impl Iterator<Item = &'a str> {
    let commands = commands.iter().flat_map(|command| ["-ex", command]);
    ["-nx", "-batch"].into_iter().chain(commands)
}

fn start(bench: &Bench, id: &str, commands: &[&str]) -> Outcome<Running> {
    let words = ["debug", "--store", STORE, id, "--"];
    bench.start_rootward(&Vec::from_iter(words.into_iter().chain(batch(commands))))
}

/// What gdb printed.
fn debug(bench: &Bench, id: &str, commands: &[&str]) -> Outcome<String> {
    start(bench, id, commands)?.finish()?.success()
}

fn expect_in_order(output: &str, pieces: &[&str]) -> Outcome {
    pieces.iter().try_fold(output, |rest, piece| {
        let found = rest.split_once(piece).map(|(_, rest)| rest);
        found.ok_or_else(|| Stop::Fail(format!("expected `{piece}` next in\n{output}")))
    })?;
    Ok(())
}

fn goes_to_each_cause(bench: &Bench, file: &str, build: Build) -> Outcome {
    let (program, triage) = bench.prepare(file, build)?;
    for bug in triaged(triage)?.bugs {
        let session = start(
            bench,
            &bug.id,
            &["monitor cause", "echo STACK", "backtrace 8"],
        )?
        .finish()?;
        let line = bug.cause.place.line.unwrap_or_default();
        // Optimised code has several lines for one address, and gdb may choose another.
        let place = match &bug.cause.place.function {
            Some(function) if !build.name.contains("O0") => format!(" {function} ("),
            _ => format!("{}:{line}\n", program.file_name()),
        };
        if session.stderr.contains("no one moment") {
            let text = program.text.lines().nth(line as usize - 1);
            let is_declaration = text.is_some_and(|text| !text.starts_with(' '));
            ensure!(is_declaration, "expected a moment for {bug}");
        } else {
            expect_in_order(&session.success()?, &[" stopped.", "STACK", &place])?;
        }
    }
    Ok(())
}

fn watches_back_to_the_cause_and_runs_on_to_the_crash(bench: &Bench) -> Outcome {
    let (_, id) = crash(bench, "null_store.c", Build::GCC_O0)?;
    let commands = [
        "set $crash = $pc",
        "watch -l image->pixels",
        "reverse-continue",
        "print *image",
        "up",
        "print/c command",
        "delete",
        "continue",
        "print $pc == $crash",
    ];
    expect_in_order(
        &debug(bench, &id, &commands)?,
        &[
            "image->pixels[3]",
            "Old value = 0x0",
            "// cause: cleared",
            "$1 = {width = 0, pixels = 0x",
            "\"pixels\"}",
            "$2 = 99 'c'",
            SEGFAULT,
            "$3 = 1",
        ],
    )
}

fn steps_back_by_lines_and_calls(bench: &Bench) -> Outcome {
    let (_, id) = crash(bench, "null_store.c", Build::GCC_O0)?;
    let commands = [
        ["reverse-finish"; 1].as_slice(),
        &["reverse-next"; 5],
        &["reverse-step"; 2],
        &["print image->width", "reverse-step", "print image->width"],
        &["reverse-continue", "continue"],
    ];
    expect_in_order(
        &debug(bench, &id, &commands.concat())?,
        &[
            "apply(&image, command);",
            "command == 'o'",
            "command == 'c'",
            "read_byte();",
            "more_input()",
            "close_image (",
            "$1 = 0",
            "$2 = 16",
            "No more reverse-execution history",
            SEGFAULT,
        ],
    )
}

fn breakpoints_take_conditions_and_reads_can_be_watched(bench: &Bench) -> Outcome {
    let (program, id) = crash(bench, "null_store.c", Build::GCC_O0)?;
    let on_c = format!(
        "break {} if command == 'c'",
        program.line_of("command == 'c'")?
    );
    let commands = [
        &*on_c,
        "reverse-continue",
        "print input.position",
        "rwatch input.bytes[1]",
        "continue",
        "print $mxcsr",
        "delete 1",
        "reverse-continue",
        "reverse-continue",
    ];
    expect_in_order(
        &debug(bench, &id, &commands)?,
        &[
            "Breakpoint 1, main",
            "$1 = 1",
            "Value = 114 'r'",
            "read_byte",
            "$2 = 8064",
            "Value = 114 'r'",
            // The kernel's write is no read.
            "No more reverse-execution history",
        ],
    )
}

fn follows_a_value_into_another_thread(bench: &Bench) -> Outcome {
    let (_, id) = crash(bench, "scenarios/two_threads.c", Build::GCC_O0)?;
    let commands = [
        "thread apply 1 backtrace",
        "watch name",
        "reverse-continue",
        "delete",
        "monitor crash",
        "monitor cause",
        "next",
        "print name",
        "print (char *) &errno < (char *) $fs_base && (char *) &errno > (char *) $sp",
        "thread 1",
        "reverse-stepi",
        "x/i $pc",
    ];
    let cause = "// cause: cleared";
    expect_in_order(
        &debug(bench, &id, &commands)?,
        &[
            "in use (",
            " in main ()",
            cause,
            "name[0]",
            cause,
            "return unused",
            "$1 = 0x0",
            "$2 = 1",
            "syscall",
        ],
    )
}

fn follows_a_value_into_a_library_that_was_loaded_late(bench: &Bench) -> Outcome {
    let (_, id) = crash(bench, "scenarios/late_library.c", Build::GCC_O0)?;
    let commands = [
        "break forget",
        "reverse-continue",
        "print *name",
        "reverse-continue",
        "continue",
        "continue",
    ];
    let cause = "// cause: cleared";
    expect_in_order(
        &debug(bench, &id, &commands)?,
        &[
            cause,
            "\"name\"",
            "No more reverse-execution history",
            cause,
            SEGFAULT,
        ],
    )
}

fn starts_a_panic_before_the_stack_is_unwound(bench: &Bench) -> Outcome {
    let (_, id) = crash(bench, "unwrap.rs", RUSTC)?;
    let commands = ["backtrace", "monitor cause", "up", "print name", "continue"];
    expect_in_order(
        &debug(bench, &id, &commands)?,
        &[
            "unwrap::greet",
            "// cause: lookup",
            "None",
            "No more reverse-execution history",
        ],
    )
}

fn uses_the_asan_build_when_only_it_crashes(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/quiet_overflow.c", Build::GCC_O0)?;
    let report = triaged(triage.option("--asan", Build::GCC_ASAN.of(&program)?))?;
    let output = debug(
        bench,
        &first_crash(&program, &report)?,
        &["backtrace", "monitor cause", "backtrace"],
    )?;
    expect_in_order(
        &output,
        &[
            "__asan_report",
            "copy_cell",
            " stopped.",
            "quiet_overflow.c:14\n",
        ],
    )
}

fn outlasts_a_rebuild_and_an_edit(bench: &Bench) -> Outcome {
    let program = Program::copy("shared_library.c", bench, "")?;
    let folder = bench.path("a \"build\"");
    program.write_inputs(bench)?;
    let report = triaged(bench.triage(&Build::GCC_O0.compile(&program, &folder)?))?;
    let edited = Program::copy("shared_library.c", bench, "\n\n\nint unused[999] = {1};\n")?;
    Build::GCC_O2.compile(&edited, &folder)?;
    let commands = ["monitor cause", "print *archive"];
    expect_in_order(
        &debug(bench, &first_crash(&program, &report)?, &commands)?,
        &[
            "comment[1]",
            "// cause: library",
            "\"comment\", entries = 0}",
        ],
    )
}

fn shows_where_a_hang_is(bench: &Bench) -> Outcome {
    let program = Program::load("scenarios/hang.c")?;
    bench.write("inputs/hang", "f1")?;
    let triage = bench.triage(&Build::GCC_O0.of(&program)?);
    let report = triaged(triage.option("--timeout", "0.5"))?;
    let commands = ["reverse-step", "backtrace"];
    let session = start(bench, &report.only_bug()?.id, &commands)?.finish()?;
    expect_in_order(
        &session.stderr,
        &["cannot be stepped", "cut off at a limit"],
    )?;
    expect_in_order(&session.success()?, &["#0", "find_slot", "#1", "main"])
}

fn says_what_stands_in_the_way(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/particular.c", Build::GCC_O0)?;
    let settings = bench.write("home/settings", "")?;
    let triage = triage
        .option("--env", "MODE=strict")
        .option("--cwd", bench.path("home"));
    let id = first_crash(
        &program,
        &triaged(triage.option("--suffix", "png").arg("@@"))?,
    )?;
    fs::remove_file(settings)?;
    for (options, code, message) in [
        (
            &["--gdb", "no-such-gdb"][..],
            1,
            "cannot find no-such-gdb; install gdb",
        ),
        (&["--listen", "0.0.0.0:0"], 2, "is not a loopback address"),
        (
            &[],
            1,
            "cannot be replayed: it exited with status 0 in 5 of 5 runs",
        ),
    ] {
        let words = [&["debug", "--store", STORE, &id], options].concat();
        let refused = bench.start_rootward(&words)?.finish()?;
        expect_in_order(&refused.stderr, &[message])?;
        ensure_eq!(refused.status.code(), Some(code));
    }
    Ok(())
}

fn serves_one_client_after_another_on_loopback(bench: &Bench) -> Outcome {
    let (_, id) = crash(bench, "null_store.c", Build::GCC_O0)?;
    let server = bench.start_rootward(&["debug", "--store", STORE, &id, "--listen"])?;
    let mut address = String::new();
    wait_until("it listens", || {
        let said = server.read("stderr")?;
        let found = said
            .split_once("Listening on ")
            .and_then(|it| it.1.split_once(';'));
        Ok(found.map(|(found, _)| address.push_str(found)).is_some())
    })?;

    let mut socket = BufReader::new(TcpStream::connect(&address)?);
    let mut ask = |request: &str, after: &str| -> Outcome<String> {
        let sum = request.bytes().fold(0, u8::wrapping_add);
        socket
            .get_mut()
            .write_all(format!("${request}#{sum:02x}{after}").as_bytes())?;
        let mut reply = Vec::new();
        socket.read_until(b'#', &mut reply)?;
        Ok(String::from_utf8(reply)?)
    };
    expect_in_order(&ask("bc", "\x03")?, &["$T02"])?;
    expect_in_order(&ask("bc", "")?, &["replaylog:begin"])?;
    let unmapped = bench.write("private", "")?.display().to_string();
    let name: String = unmapped.bytes().map(|byte| format!("{byte:02x}")).collect();
    expect_in_order(&ask(&format!("vFile:open:{name},0,0"), "")?, &["$F-1,"])?;
    drop(socket);

    // Like an IDE's, this gdb has been told nothing but the address.
    let connect = format!("target remote {address}");
    let commands = [&*connect, "monitor cause", "continue", "continue"];
    let output = run_tool(Command::new("gdb").args(batch(&commands)))?;
    expect_in_order(
        &output,
        &["image->pixels[3]", "// cause: cleared", SEGFAULT],
    )
}

fn ctrl_c_is_for_gdb(bench: &Bench) -> Outcome {
    let (_, id) = crash(bench, "null_store.c", Build::GCC_O0)?;
    let pause = "shell touch ready; until [ -e sent ]; do sleep 0.05; done";
    let mut session = start(bench, &id, &[pause, "monitor cause"])?;
    session.run_until("gdb is ready", || bench.path("ready").exists())?;
    session.signal(Signal::SIGINT)?;
    bench.write("sent", "")?;
    expect_in_order(&session.finish()?.success()?, &["// cause: cleared"])
}

fn uses_rr_for_a_crash_that_rr_triaged(bench: &Bench) -> Outcome {
    require_rr(bench)?;
    let (_, triage) = bench.prepare("null_store.c", Build::GCC_O0)?;
    let report = triaged(triage.option("--engine", "rr"))?;
    let bug = report.only_bug()?;
    let back = "reverse-continue";
    let commands = ["watch -l image->pixels", back, back];
    let session = start(bench, &bug.id, &commands)?.finish()?;
    expect_in_order(&session.stderr, &["This is rr's server"])?;
    expect_in_order(&session.success()?, &[SEGFAULT, "// cause: cleared"])?;
    // A crash that has no kept trace is recorded anew.
    for crash in &bug.crashes {
        let output = debug(bench, &crash.id, &["backtrace"])?;
        expect_in_order(&output, &[SEGFAULT, "apply (", "main ("])?;
    }
    Ok(())
}
