//! The whole store as one tar archive, which owes nothing to sled's own format.
//!
//! Its entries are `format`, `records.jsonl`, `files/HASH` for each file, and last `end`.

use crate::error::{At, Error};
use crate::kv::losses_in;
use crate::layout::{FILES, Layout};
use crate::needs::Needs;
use crate::records::{Records, decode, encode};
use crate::{Digest, FORMAT_VERSION, Loss, MissingFile, Store, kv};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

const FORMAT: &str = "format";
const FORMAT_TEXT: &str = "rootward backup ";
const RECORDS: &str = "records.jsonl";
const END: &str = "end";

/// What a backup holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    /// Its records.
    pub records: u64,
    /// Its inputs, binaries, source files and reports.
    pub files: u64,
    /// The files that its records name and that the store had lost.
    pub damaged: u64,
}

/// What came of writing a backup.
#[derive(Clone, Debug)]
pub struct BackedUp {
    /// What it holds.
    pub contents: Contents,
    /// The records that the store has lost.
    pub losses: Vec<Loss>,
    /// The files that the store has lost.
    pub missing: Vec<MissingFile>,
}

impl BackedUp {
    /// Whether nothing is missing.
    pub fn is_whole(&self) -> bool {
        self.losses.is_empty() && self.missing.is_empty()
    }
}

/// Shows that nothing is missing.
#[derive(PartialEq, Serialize, Deserialize)]
struct End {
    contents: Contents,
    records: Digest,
}

impl Store {
    /// Writes the store as it is at one moment, while other processes go on using it.
    pub fn back_up(&self, out: impl Write) -> Result<BackedUp, Error> {
        let mut archive = tar::Builder::new(out);
        let mut add = |name: &str, size: u64, content: &mut dyn Read| {
            let mut header = tar::Header::new_ustar();
            header.set_size(size);
            header.set_mode(0o600);
            let added = archive.append_data(&mut header, name, content.take(size));
            added.map_err(Error::BackupWrite)
        };
        let format = format!("{FORMAT_TEXT}{FORMAT_VERSION}\n");
        add(FORMAT, format.len() as u64, &mut format.as_bytes())?;

        // A file is written before any record names it, so the files are listed second.
        let records = self.kv.snapshot()?;
        let needs = Needs::of(self, &records)?;
        let mut lines = Vec::new();
        for record in &records {
            lines.extend(encode(&record));
            lines.push(b'\n');
        }
        add(RECORDS, lines.len() as u64, &mut lines.as_slice())?;
        let mut copied = HashSet::new();
        for digest in self.file_names() {
            let path = self.file_path(digest?);
            match open_hashed(&path) {
                Ok((mut file, size, found)) if path == self.file_path(found) => {
                    add(&format!("{FILES}/{found}"), size, &mut file)?;
                    copied.insert(found);
                }
                // A file that has changed or gone matters only if the records need it.
                Ok(_) => {}
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error).at(&path),
            }
        }
        let missing = needs.missing(|digest| copied.contains(&digest));
        let contents = Contents {
            records: records.len() as u64,
            files: copied.len() as u64,
            damaged: missing.len() as u64,
        };
        let end = encode(&End {
            contents: contents.clone(),
            records: Digest::of(&lines),
        });
        add(END, end.len() as u64, &mut end.as_slice())?;
        let finished = archive.into_inner().and_then(|mut out| out.flush());
        finished.map_err(Error::BackupWrite)?;
        Ok(BackedUp {
            contents,
            losses: losses_in(&records)?,
            missing,
        })
    }

    /// Makes a store from a backup, in a missing or empty folder. It appears only if it is whole.
    pub fn restore(path: &Path, backup: impl Read) -> Result<Contents, Error> {
        Layout::assemble(path, |layout| unpack(layout, backup))
    }

    /// Whether what `file` holds starts as a backup does.
    pub(crate) fn is_backup(file: impl Read) -> bool {
        let mut archive = tar::Archive::new(file);
        let entries = archive.entries().ok();
        entries.is_some_and(|mut entries| version(&mut entries).is_some())
    }
}

fn open_hashed(path: &Path) -> io::Result<(File, u64, Digest)> {
    let mut file = File::open(path)?;
    let digest = Digest::of_reader(&file)?;
    let size = file.stream_position()?;
    file.rewind().map(|()| (file, size, digest))
}

fn version<R: Read>(entries: &mut tar::Entries<'_, R>) -> Option<u64> {
    let entry = entries.next()?.ok()?;
    let entry = Some(entry).filter(|entry| *entry.path_bytes() == *FORMAT.as_bytes())?;
    let text = io::read_to_string(entry.take(64)).ok()?;
    text.strip_prefix(FORMAT_TEXT)?.trim_end().parse().ok()
}

/// No name in the archive becomes a path: a file's place follows from its hash.
fn unpack(layout: &Layout, backup: impl Read) -> Result<Contents, Error> {
    let bad = |why: &str| Error::BadBackup(why.to_owned());
    let mut archive = tar::Archive::new(BufReader::new(backup));
    let mut entries = archive.entries().map_err(|error| bad(&error.to_string()))?;
    match version(&mut entries) {
        Some(..=FORMAT_VERSION) => {}
        Some(_) => return Err(bad("a later version of Rootward wrote it")),
        None => {
            return Err(bad(
                "`rootward backup` did not write it, or it is compressed",
            ));
        }
    }
    let (mut contents, mut records) = (Contents::default(), None);
    for entry in entries {
        let mut entry = entry.map_err(|_| bad("it is cut short or damaged"))?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if name == END {
            let end: End =
                serde_json::from_reader(entry.take(4096)).map_err(|_| bad("its end is damaged"))?;
            contents.damaged = end.contents.damaged;
            return match (&end.contents, Some(end.records)) == (&contents, records) {
                true => Ok(contents),
                false => Err(bad("it does not hold what its end says")),
            };
        } else if name == RECORDS && records.is_none() {
            let damaged = || bad("it is cut short, or its records are damaged");
            let mut text = Vec::new();
            entry.read_to_end(&mut text).map_err(|_| damaged())?;
            let lines = text.split_inclusive(|byte| *byte == b'\n');
            let found = lines.map(|line| decode::<(String, String)>(RECORDS, line));
            let mut found: Records = found.collect::<Result<_, _>>().map_err(|_| damaged())?;
            (records, contents.records) = (Some(Digest::of(&text)), found.len() as u64);
            crate::dates::complete(&mut found);
            kv::load(layout, found)?;
        } else {
            let digest =
                (name.strip_prefix(FILES)).and_then(|it| it.strip_prefix('/')?.parse().ok());
            let digest = digest.ok_or_else(|| bad("it holds an unknown entry"))?;
            if extract(layout, entry, &layout.file_path(digest))? != digest {
                return Err(bad(&format!("{FILES}/{digest} is cut short or damaged")));
            }
            contents.files += 1;
        }
    }
    Err(bad("it is cut short"))
}

fn extract(layout: &Layout, mut entry: impl Read, path: &Path) -> Result<Digest, Error> {
    layout.make_parent(path)?;
    let mut write = || {
        let mut options = File::options();
        let mut file = options
            .write(true)
            .create_new(true)
            .mode(layout.mode(crate::files::READ_ONLY))
            .open(path)?;
        io::copy(&mut entry, &mut file)?;
        Digest::of_reader(File::open(path)?)
    };
    write().at(path)
}
