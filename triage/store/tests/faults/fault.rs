//! What can happen to a store.

use crate::common::files_below;
use fastrand::Rng;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    FullDisk,
    Cut,
    Damage,
}

impl Fault {
    pub const ALL: [Self; 4] = [Self::Kill, Self::FullDisk, Self::Cut, Self::Damage];
}

/// What a fault did.
#[derive(Debug, Default)]
pub struct Harm {
    /// The files that were cut or damaged, from the store's folder.
    pub spoilt: Vec<PathBuf>,
    /// Whether the store had been closed before that, so that both copies had every record.
    pub was_closed: bool,
    /// Whether a full disk made a step fail.
    pub was_refused: bool,
}

/// A file system that may be filled, if the script has mounted one.
pub fn small_disk() -> Option<PathBuf> {
    std::env::var_os("FAULT_DISK").map(Into::into)
}

/// There is room again when this is dropped.
pub enum Full {
    Disk(PathBuf),
    /// Without a disk of its own, a process gets a limit on the size of its files.
    Process(u32),
}

pub fn fill_disk(folder: &Path, process: u32, rng: &mut Rng) -> Full {
    let most = 1 << rng.u32(8..20);
    let room = rng.u64(..most);
    if small_disk().is_none() {
        limit_files(process, &room.to_string());
        return Full::Process(process);
    }
    let path = folder.join("filler");
    let mut filler = File::create(&path).unwrap();
    let error = io::copy(&mut io::repeat(0), &mut filler).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);
    let length = filler.metadata().unwrap().len();
    filler.set_len(length.saturating_sub(room)).unwrap();
    Full::Disk(path)
}

impl Drop for Full {
    fn drop(&mut self) {
        match self {
            Self::Disk(filler) => fs::remove_file(filler).unwrap(),
            Self::Process(id) => limit_files(*id, "unlimited"),
        }
    }
}

fn limit_files(process: u32, size: &str) {
    let mut command = Command::new("prlimit");
    command.args([format!("--pid={process}"), format!("--fsize={size}:")]);
    assert!(command.status().unwrap().success());
}

/// Cuts or damages one file, or both copies of the records, or a few files at random.
pub fn spoil(store: &Path, fault: Fault, rng: &mut Rng) -> Harm {
    let all = files_below(store);
    let pick = |start: &str, rng: &mut Rng| {
        let files = Vec::from_iter(all.iter().filter(|file| file.starts_with(start)));
        rng.choice(files).cloned()
    };
    let starts: &[&str] = match rng.u8(..10) {
        0 | 1 => &["journal"],
        2 => &["records/db"],
        3 | 4 => &["records"],
        5 => &["files"],
        6 => &[["format", "acknowledged"][rng.usize(..2)]],
        7 | 8 => &["journal", "records/db"],
        _ => &["", "", ""],
    };
    let mut spoilt = Vec::from_iter(starts.iter().filter_map(|start| pick(start, rng)));
    spoilt.retain(|file| spoil_file(&store.join(file), fault, rng).is_ok());
    Harm {
        spoilt,
        ..Harm::default()
    }
}

/// Fails if the file has gone, as sled's come and go.
fn spoil_file(path: &Path, fault: Fault, rng: &mut Rng) -> io::Result<()> {
    use std::os::unix::fs::FileExt;
    let content = fs::read(path)?;
    // sled pads its log with zeros, in which a fault would change nothing.
    let used = content.iter().rposition(|byte| *byte != 0).unwrap_or(0);
    let at = rng.usize(..=used);
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    let file = File::options().write(true).open(path)?;
    let rest = content[at..].iter();
    let bytes: Vec<u8> = match (fault, rng.u8(..6)) {
        (Fault::Cut, 0) => return fs::remove_file(path),
        (Fault::Cut, 1) => return file.set_len(0),
        (Fault::Cut, _) => return file.set_len(at as u64),
        (_, 0) => rest.take(4096).map(|_| 0).collect(),
        (_, _) => rest.take(4).map(|byte| byte ^ rng.u8(0x80..)).collect(),
    };
    file.write_all_at(&bytes, at as u64)
}
