//! Files named by their content.

use crate::error::{At, Error};
use crate::layout::{FILES, INPUTS, publish, sync_file};
use crate::records::{decode, encode};
use crate::{Crash, CrashId, Digest, Report, Setup, Store};
use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

pub(crate) const READ_ONLY: u32 = 0o444;

impl Store {
    /// Where a file is. Whoever reads it there must check it against its name.
    pub fn file_path(&self, digest: Digest) -> PathBuf {
        self.layout.file_path(digest)
    }

    /// The name of every file.
    pub(crate) fn file_names(&self) -> impl Iterator<Item = Result<Digest, Error>> {
        let list = |first: u8| {
            let folder = self.layout.join(format!("{FILES}/{first:02x}"));
            let entries = match fs::read_dir(&folder) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
                entries => entries.and_then(Iterator::collect),
            };
            let digest = |entry: &fs::DirEntry| entry.file_name().to_str()?.parse().ok();
            match entries.at(&folder) {
                Ok(entries) => entries.iter().filter_map(digest).map(Ok).collect(),
                Err(error) => vec![Err(error)],
            }
        };
        (0..=u8::MAX).flat_map(list)
    }

    /// Whether the file is there and whole. Whoever wrote it may not have synced it yet.
    pub(crate) fn has_file(&self, digest: Digest) -> Result<bool, Error> {
        let path = self.file_path(digest);
        // Compaction spares a file that was touched lately.
        let now = TimeSpec::UTIME_NOW;
        let _ = utimensat(AT_FDCWD, &path, &now, &now, UtimensatFlags::FollowSymlink);
        if !self.is_whole(digest) {
            return Ok(false);
        }
        sync_file(&path).map(|()| true)
    }

    pub(crate) fn is_whole(&self, digest: Digest) -> bool {
        digest_at(&self.file_path(digest)) == Some(digest)
    }

    fn publish_file(&self, draft: tempfile::NamedTempFile, digest: Digest) -> Result<(), Error> {
        let path = self.file_path(digest);
        self.layout.make_parent(&path)?;
        publish(draft, &path)
    }

    /// Stores some content, and returns its name.
    pub fn put_file(&self, content: &[u8]) -> Result<Digest, Error> {
        let digest = Digest::of(content);
        if !self.has_file(digest)? {
            let mut draft = self.layout.draft(READ_ONLY)?;
            draft.as_file_mut().write_all(content).at(self.path())?;
            self.publish_file(draft, digest)?;
        }
        Ok(digest)
    }

    /// Copies in a file of any size, such as a binary.
    pub fn copy_file(&self, file: &mut File) -> Result<Digest, Error> {
        let hash = |mut file: &File| file.rewind().and_then(|()| Digest::of_reader(file));
        let digest = hash(file).at(self.path())?;
        if self.has_file(digest)? {
            return Ok(digest);
        }
        let mut draft = self.layout.draft(READ_ONLY)?;
        // The copy is hashed afresh, in case the original is being rewritten.
        let digest = file
            .rewind()
            .and_then(|()| io::copy(file, draft.as_file_mut()))
            .and_then(|_| hash(draft.as_file()))
            .at(self.path())?;
        self.publish_file(draft, digest)?;
        Ok(digest)
    }

    /// Reads a file, and checks it against its name.
    pub fn read_file(&self, digest: Digest) -> Result<Vec<u8>, Error> {
        let path = self.file_path(digest);
        let content = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(Error::Damaged(format!("{} is missing", path.display())));
            }
            read => read.at(&path)?,
        };
        if Digest::of(&content) != digest {
            return Err(Error::Damaged(format!("{} has changed", path.display())));
        }
        Ok(content)
    }

    /// Stores a report, and returns its name.
    pub fn put_report(&self, report: &Report) -> Result<Digest, Error> {
        self.put_file(&encode(report))
    }

    /// Reads a report.
    pub fn report(&self, digest: Digest) -> Result<Report, Error> {
        decode(digest, &self.read_file(digest)?)
    }

    /// The report of a crash, once it has been run.
    pub fn report_of(&self, crash: &Crash) -> Result<Option<Report>, Error> {
        let name = crash.standing.report();
        name.map(|it| self.report(it)).transpose()
    }

    /// The setup under which a crash was last run, if it has been.
    pub fn setup_of(&self, crash: &Crash) -> Result<Option<Setup>, Error> {
        let report = self.report_of(crash)?;
        report.map(|it| self.setup(it.setup)).transpose()
    }

    /// Stores a setup, and returns its name.
    pub fn put_setup(&self, setup: &Setup) -> Result<Digest, Error> {
        self.put_file(&encode(setup))
    }

    /// Reads a setup.
    pub fn setup(&self, digest: Digest) -> Result<Setup, Error> {
        decode(digest, &self.read_file(digest)?)
    }

    /// A short path at which the crash's input can be read, ending in `suffix`.
    pub fn input_path(&self, crash: &Crash, suffix: &str) -> Result<PathBuf, Error> {
        let name = format!("{INPUTS}/{}{}", crash.id, suffix.replace('/', "_"));
        let path = self.layout.join(name);
        if !path.exists() {
            // A copy and not a link, because the target may write to its input.
            self.layout.make_parent(&path)?;
            let mut draft = self.layout.draft(0o666)?;
            let content = self.read_file(crash.input)?;
            draft.as_file_mut().write_all(&content).at(&path)?;
            publish(draft, &path)?;
        }
        Ok(path)
    }
}

/// The crash after which a runnable input or a trace is named.
pub(crate) fn crash_of_copy(path: &Path) -> Option<CrashId> {
    let name = path.file_name()?.to_string_lossy();
    name.get(..CrashId::LENGTH)?.parse().ok()
}

/// Opens only a plain file, since a device or a pipe may never end.
pub(crate) fn digest_at(path: &Path) -> Option<Digest> {
    let file = File::open(Some(path).filter(|path| path.is_file())?);
    file.and_then(Digest::of_reader).ok()
}
