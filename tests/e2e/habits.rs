//! What harnesses do to their own output, time and life changes neither a crash's kind nor its place.

use crate::fuzzer_setups::{has, run, tool};
use crate::support::{Bench, Outcome, Report, Suite};

pub fn register(suite: &mut Suite) {
    tests!(suite, "habits":
        a_silenced_harness_keeps_its_reports,
        a_program_that_ends_itself_has_a_place,
        asan_runs_after_a_preload_and_an_exit_is_no_bug,
    );
}

/// Each input is its name's one letter, and a bug of its own with this kind and line.
fn expect(report: &Report, bugs: &[(&str, &str, u32)]) -> Outcome {
    ensure!(report.bugs.len() == bugs.len(), "{report}");
    for (input, kind, line) in bugs {
        let bug = report.bug_of(input)?;
        let is_right = bug.kind == *kind && bug.cause.place.line == Some(*line);
        ensure!(
            is_right,
            "expected {kind} at {line} for {input} in\n{report}"
        );
    }
    Ok(())
}

fn write_inputs(bench: &Bench, bugs: &[(&str, &str, u32)]) -> Outcome {
    (bugs.iter())
        .try_for_each(|(input, ..)| bench.write(&format!("inputs/{input}"), input).map(drop))
}

const SILENCED: &str = r#"#include <stdio.h>
#include <stdlib.h>
char *volatile kept;
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    freopen("/dev/null", "w", stderr);
    if (size && *data == 'h') free(kept = malloc(1ul << 50));
    if (size && *data == 'u') {
        free(kept = malloc(4));
        kept[malloc(1ul << 50) != NULL] = 1;
    }
    return 0;
}
"#;

/// A huge allocation is the crash only of an input that has no other.
fn a_silenced_harness_keeps_its_reports(bench: &Bench) -> Outcome {
    let bugs = [("h", "out-of-memory", 6), ("u", "use-after-free", 8)];
    write_inputs(bench, &bugs)?;
    bench.write("app.c", SILENCED)?;
    tool(bench, "clang -g -fsanitize=fuzzer,address app.c -o app")?;
    expect(&bench.triage(&bench.path("app")).report()?, &bugs)
}

const ENDS_ITSELF: &str = r#"#include <signal.h>
#include <stdio.h>
#include <unistd.h>
namespace testing::internal { void Fail() { raise(SIGTRAP); } }
volatile int turns;
void one() { raise(SIGKILL); }
void other() { kill(getpid(), SIGKILL); }
void spin() { for (ualarm(200000, 0);;) turns++; }
void check_size() { testing::internal::Fail(); }
void check_name() { testing::internal::Fail(); }
void trap() {
    asm("int3");
    turns++;
}
int main() {
    void (*actions[])() = {one, other, spin, check_size, check_name, trap};
    actions[getchar() - 'a']();
}
"#;

fn a_program_that_ends_itself_has_a_place(bench: &Bench) -> Outcome {
    let bugs = [
        ("a", "other", 6),
        ("b", "other", 7),
        ("c", "timeout", 8),
        ("d", "abort", 9),
        ("e", "abort", 10),
        ("f", "abort", 12),
    ];
    write_inputs(bench, &bugs)?;
    bench.write("app.cc", ENDS_ITSELF)?;
    tool(bench, "g++ -g app.cc -o app")?;
    expect(&bench.triage(&bench.path("app")).report()?, &bugs)
}

const USES_FREED: &str = r#"#include <stdio.h>
#include <stdlib.h>
int main(void) {
    char *block = malloc(4);
    if (getchar() == 'u') free(block); else _Exit(23);
    return *block;
}
"#;

fn asan_runs_after_a_preload_and_an_exit_is_no_bug(bench: &Bench) -> Outcome {
    let bugs = [("u", "use-after-free", 5)];
    write_inputs(bench, &bugs)?;
    bench.write("app.c", USES_FREED)?;
    bench.write("shim.c", "int shim;")?;
    tool(bench, "gcc -g -fsanitize=address app.c -o app")?;
    tool(bench, "gcc -shared shim.c -o shim.so")?;
    let triage = bench.triage(&bench.path("app"));
    bench.write("inputs/exits", "e")?;
    let (report, said) = run(&triage.option("--env", "LD_PRELOAD=./shim.so"))?;
    has(&said, &["exit status 23 for a crash"])?;
    expect(&report, &bugs)
}
