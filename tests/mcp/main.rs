//! Runs the Python tests beside it, which drive `rootward mcp` with the official client.
//! It is a program of its own, so that it can show as skipped.

use libtest_mimic::{Arguments, Trial};
use std::path::Path;
use std::process::Command;

fn main() {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("python");
    let has_client = prefix.join("requirements.txt").exists();
    let trial = Trial::test("the_official_client", move || {
        let ran = Command::new(prefix.join("bin/python"))
            .args(["-B", "-m", "unittest", "test_tools", "test_limits"])
            .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp"))
            .env("ROOTWARD", env!("CARGO_BIN_EXE_rootward"))
            .output()?;
        match ran.status.success() {
            true => Ok(()),
            false => Err(String::from_utf8_lossy(&ran.stderr).into()),
        }
    });
    let trial = match has_client {
        true => trial,
        false => (trial.with_kind("needs scripts/set-up test")).with_ignored_flag(true),
    };
    libtest_mimic::run(&Arguments::from_args(), vec![trial]).exit();
}
