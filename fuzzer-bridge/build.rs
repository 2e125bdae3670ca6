//! Compiles three shared objects, which the library embeds: `cargo install` installs none.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/protocol");
    println!("cargo::rerun-if-changed=src/guards");
    compile("guards");
    compile("hook");
    compile("replay");
}

fn compile(name: &str) {
    println!("cargo::rerun-if-changed={name}");
    let variable = |name| env::var_os(name).unwrap_or_default();
    let mut rustc = Command::new(variable("RUSTC"));
    // It runs inside another program, so it is optimised whatever the profile, and takes no RUSTFLAGS.
    rustc
        .arg(format!("{name}/lib.rs"))
        .arg(format!("--crate-name=rootward_{name}"))
        .args(["--edition=2024", "--crate-type=cdylib"])
        .args(["-Copt-level=2", "-Ccodegen-units=1"])
        .args(["-Cpanic=abort", "-Cstrip=symbols", "-o"])
        .arg(PathBuf::from(variable("OUT_DIR")).join(format!("{name}.so")));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    match rustc.status() {
        Ok(status) if status.success() => {}
        Ok(status) => println!("cargo::error=the {name} library did not compile: {status}"),
        Err(reason) => println!("cargo::error=cannot run rustc for the {name} library: {reason}"),
    }
}
