//! The client as a timeline, on machines where rr cannot run.

mod exchanges;
mod own_server;
mod questions;
mod tiny;
mod transcript;

use rootward_timeline::{Moment, Timeline};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/tests")
}

fn far_deadline() -> Instant {
    Instant::now() + Duration::from_secs(300)
}

fn compile(source: &Path, flags: &[&str], folder: &Path) -> PathBuf {
    let program = folder
        .canonicalize()
        .unwrap()
        .join(source.file_stem().unwrap());
    let mut compiler = Command::new("cc");
    compiler
        .current_dir(source_folder())
        .args(["-g", "-w"])
        .args(flags);
    assert!(
        compiler
            .arg(source)
            .arg("-o")
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    program
}

fn word(timeline: &mut dyn Timeline, at: Moment, address: u64) -> u64 {
    let mut bytes = [0; 8];
    assert_eq!(timeline.read(at, address, &mut bytes).unwrap(), 8);
    u64::from_le_bytes(bytes)
}
