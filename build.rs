//! Refuses other platforms in plain words, and lists the demo's crashes for embedding.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let variable = |name| env::var(name).unwrap_or_default();
    let (os, arch) = (
        variable("CARGO_CFG_TARGET_OS"),
        variable("CARGO_CFG_TARGET_ARCH"),
    );
    if os != "linux" || arch != "x86_64" {
        println!(
            "cargo::error=Rootward runs only on x86-64 Linux, whose ptrace and debug registers it \
             uses, and this is {arch} {os}; build it on an x86-64 Linux machine"
        );
        return Ok(());
    }

    println!("cargo::rerun-if-changed=demo/crashes");
    let mut names = fs::read_dir("demo/crashes")?
        .map(|entry| entry.map(|entry| entry.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    names.sort();
    let entry = |name| {
        let path = Path::new("/demo/crashes").join(name);
        format!("({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))),")
    };
    let entries: String = names.iter().map(entry).collect();
    let out = PathBuf::from(variable("OUT_DIR")).join("demo_crashes.rs");
    fs::write(out, format!("&[{entries}]"))
}
