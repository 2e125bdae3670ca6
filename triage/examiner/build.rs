//! Compiles the library that keeps others loaded, which the crate embeds.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=keep_loaded.rs");
    let variable = |name| env::var_os(name).unwrap_or_default();
    let status = Command::new(variable("RUSTC"))
        .args(["keep_loaded.rs", "--edition=2024", "--crate-type=cdylib"])
        .args(env::var("RUSTC_LINKER").map(|it| format!("-Clinker={it}")))
        .args(["-Copt-level=1", "-Cpanic=abort", "-Cstrip=symbols", "-o"])
        .arg(PathBuf::from(variable("OUT_DIR")).join("keep_loaded.so"))
        .status();
    if !status.as_ref().is_ok_and(|it| it.success()) {
        println!("cargo::error=keep_loaded.rs did not compile: {status:?}");
    }
}
