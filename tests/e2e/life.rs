//! What a bug's life takes from outside: a schema validator, and a kernel with a whole sandbox.

use crate::support::{Bench, Build, Depth, Outcome, Stop, Suite, check_marks, run_tool};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;

const VALIDATE: &str = "import json, jsonschema, sys
log, schema = (json.load(open(path, encoding='utf-8')) for path in sys.argv[1:])
jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())";

pub fn register(suite: &mut Suite) {
    tests!(suite, "life":
        sarif_fits_its_schema,
        verify_calls_a_flaky_crash_flaky,
        a_harness_with_temporary_files_is_traced,
        a_target_cannot_read_the_store,
    );
}

fn sarif_schema() -> Outcome<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--locked", "--format-version=1"]);
    let metadata: Value =
        serde_json::from_str(&run_tool(cargo.current_dir(env!("CARGO_MANIFEST_DIR")))?)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let package = packages.find(|package| package["name"] == "serde-sarif");
    let manifest = package.and_then(|package| package["manifest_path"].as_str());
    let manifest = manifest.ok_or(Stop::Fail("serde-sarif is no dependency".into()))?;
    Ok(Path::new(manifest).with_file_name("src/schema.json"))
}

fn sarif_fits_its_schema(bench: &Bench) -> Outcome {
    let has_validator =
        |python: &&str| run_tool(Command::new(python).args(["-c", "import jsonschema"])).is_ok();
    let python = ["python3", "/usr/bin/python3"]
        .into_iter()
        .find(has_validator);
    let python = python.ok_or(Stop::Skip("python3-jsonschema is not installed".into()))?;

    let (_, triage) = bench.prepare("one_stack.c", Build::GCC_O0)?;
    let report = triage.store("store").report()?;
    let ignored = &report.bugs[0].id;
    bench.rootward(&["mark", "--store=store", ignored, "ignored", "--note=[a](b)"])?;
    let root = concat!("--source-root=", env!("CARGO_MANIFEST_DIR"));
    let text = bench.rootward(&[
        "export",
        "--store=store",
        "one_stack",
        "--format=sarif",
        root,
    ])?;
    let log = bench.write("log.sarif", &text)?;
    run_tool(
        Command::new(python)
            .args(["-c", VALIDATE])
            .arg(log)
            .arg(sarif_schema()?),
    )?;

    let log: Value = serde_json::from_str(&text)?;
    let results = log["runs"][0]["results"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    ensure_eq!(results.len(), report.bugs.len());
    for result in results {
        let is_ignored = result["partialFingerprints"]["rootwardBug/v1"] == **ignored;
        ensure_eq!(result["suppressions"].is_array(), is_ignored);
        let file = &result["locations"][0]["physicalLocation"]["artifactLocation"];
        ensure_eq!(file["uri"], "tests/programs/one_stack.c");
    }
    Ok(())
}

fn verify_calls_a_flaky_crash_flaky(bench: &Bench) -> Outcome {
    let (program, triage) = bench.prepare("scenarios/flaky.c", Build::GCC_O0)?;
    triage.store("store").writing("work/tally")?.report()?;
    std::fs::remove_file(bench.path("work/tally"))?;
    let binary = Build::GCC_O0.of(&program)?.display().to_string();
    let text = bench.rootward(&["verify", "--store=store", "flaky", "--", &binary])?;
    ensure!(text.ends_with("flaky: 1 flaky\n"), "{text}");
    Ok(())
}

fn require_sandbox() -> Outcome {
    rootward_runner::check_sandbox().map_err(Stop::Skip)
}

fn a_harness_with_temporary_files_is_traced(bench: &Bench) -> Outcome {
    require_sandbox()?;
    let (program, triage) = bench.prepare("scenarios/temporary_files.c", Build::GCC_O0)?;
    check_marks(&program, &triage.report()?, Depth::Traced)
}

fn a_target_cannot_read_the_store(bench: &Bench) -> Outcome {
    require_sandbox()?;
    bench.write("inputs/any", "x")?;
    let script = bench.write_executable("peek", "#!/bin/sh\ncat \"$1\" && kill -SEGV $$\n")?;
    let marker = bench.path("store/format");
    let triage = bench.triage(&script).arg(&marker).store("store");
    ensure_eq!(triage.report()?.bugs.len(), 0);
    ensure_eq!(
        triage.option("--allow-read", marker).report()?.bugs.len(),
        1
    );
    Ok(())
}
