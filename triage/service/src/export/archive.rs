//! One bug's report with its input, as a `.tar.gz` to unpack beside a build.

use super::repro_kit::ReproKit;
use flate2::Compression;
use flate2::write::GzEncoder;
use std::io;
use std::path::Path;

const REPORT: &str = "report.md";
pub const SCRIPT: &str = "reproduce.sh";

pub fn pack(report: &str, repro_kit: &ReproKit, input: &[u8]) -> io::Result<Vec<u8>> {
    let script = format!(
        "#!/bin/sh\n# Repeats the crash of {REPORT} with the build in this folder.\n\
         cd \"$(dirname \"$0\")\" || exit\n{}\n",
        repro_kit.command.text
    );
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, mode, content) in [
        (Path::new(REPORT), 0o644, report.as_bytes()),
        (Path::new(SCRIPT), 0o755, script.as_bytes()),
        (&repro_kit.file_name, 0o644, input),
    ] {
        // It names no owner.
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(repro_kit.crash.received);
        archive.append_data(&mut header, name, content)?;
    }
    archive.into_inner()?.finish()
}
