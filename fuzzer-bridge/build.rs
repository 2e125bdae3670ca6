//! Compiles the hook for AFL++, which the library embeds: `cargo install` installs no shared objects.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=hook");
    println!("cargo::rerun-if-changed=src/protocol");
    let variable = |name| env::var_os(name).unwrap_or_default();
    let mut rustc = Command::new(variable("RUSTC"));
    // It runs inside afl-fuzz, so it is optimised whatever the profile, and takes no RUSTFLAGS.
    rustc
        .args([
            "hook/lib.rs",
            "--crate-name=rootward_hook",
            "--edition=2024",
        ])
        .args(["--crate-type=cdylib", "-Copt-level=2", "-Ccodegen-units=1"])
        .args(["-Cpanic=abort", "-Cstrip=symbols", "-o"])
        .arg(PathBuf::from(variable("OUT_DIR")).join("hook.so"));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    match rustc.status() {
        Ok(status) if status.success() => {}
        Ok(status) => println!("cargo::error=the hook for AFL++ did not compile: {status}"),
        Err(reason) => println!("cargo::error=cannot run rustc for the AFL++ hook: {reason}"),
    }
}
