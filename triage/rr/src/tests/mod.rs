//! The whole analysis through the client, on machines where rr cannot run.

mod exchanges;
mod own_server;
mod transcript;

use rootward_cause::{Case, Traced};
use rootward_finding::Place;
use rootward_symbols::{MappedFile, Symbols};
use rootward_timeline::Timeline;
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

fn analyse(timeline: &mut dyn Timeline, program: &Path) -> Traced {
    let files = timeline.mappings().iter().map(|mapping| MappedFile {
        range: mapping.range.clone(),
        file_offset: mapping.file_offset,
        path: mapping.path.clone(),
    });
    let case = Case {
        space: &Symbols::new().address_space(files),
        timeline,
        is_user_code: &|place: &Place| program.ends_with(&place.module),
        is_harness: &|_| false,
        report: None,
    };
    rootward_cause::trace(case).unwrap()
}

/// The line that a program's source marks as the cause of a bug.
fn marked_line(source: &Path, bug: &str) -> Option<u32> {
    let text = std::fs::read_to_string(source).unwrap();
    let index = text
        .lines()
        .position(|line| line.ends_with(&format!("cause: {bug}")));
    Some(index.unwrap() as u32 + 1)
}
