//! A program that is started once, and forked for each input.

use crate::channel::Channel;
use crate::mode::Role;
use crate::scratch::Scratch;
use crate::watchdog::Shift;
use crate::{Breach, Confined, Error, Launch, confined};
use nix::unistd::Pid;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The files made for `/tmp` last as long as the program, and only so many are granted.
const MOST_TEMPORARY_FILES: usize = 250;

/// A confined program whose copies each run one input, under limits of their own.
///
/// Past a limit the whole group is killed, the program included. The caller traces and waits for
/// the processes, on the thread that started it.
#[derive(Debug)]
pub struct Resident {
    confined: Confined,
    home: PathBuf,
    temporary: PathBuf,
    /// The program can put a link in the input's place, so it is never written by name.
    input: File,
    /// Shares its offset with every copy.
    stdin: File,
    /// What the working folder held before the first input.
    furniture: Option<BTreeSet<PathBuf>>,
}

impl Resident {
    /// Starts a program on an empty input. It stops after its `execve`, traced by the calling thread.
    pub fn start(launch: &Launch, channel: Option<Channel<'_>>) -> Result<Self, Error> {
        let scratch = Scratch::of(launch, &[])?;
        let input = File::options().write(true).open(&scratch.input)?;
        let stdin = confined::standard_input(launch, &scratch)?;
        Ok(Self {
            home: scratch.home.clone(),
            temporary: scratch.temporary.clone(),
            confined: Confined::start_in(scratch, launch, &stdin, Role::Resident(channel))?,
            input,
            stdin,
            furniture: None,
        })
    }

    /// The program. Its id is also the group's.
    pub fn pid(&self) -> Pid {
        self.confined.pid()
    }

    /// The file that holds the input.
    pub fn input_path(&self) -> &Path {
        self.confined.input_path()
    }

    /// The folder that holds all of the program's own files.
    pub fn directory(&self) -> &Path {
        self.confined.directory()
    }

    /// Puts an input in place, and removes what earlier copies wrote. If this fails, start afresh.
    pub fn load(&mut self, input: &[u8]) -> io::Result<()> {
        if entries(&self.temporary)?.len() > MOST_TEMPORARY_FILES {
            return Err(io::Error::other("it has made too many temporary files"));
        }
        let present = entries(&self.home)?;
        let furniture = self.furniture.get_or_insert_with(|| present.clone());
        for litter in present.difference(furniture) {
            remove(litter)?;
        }
        self.input.write_all_at(input, 0)?;
        self.input.set_len(input.len() as u64)?;
        self.stdin.rewind()?;

        let path = self.confined.input_path();
        let named = fs::symlink_metadata(path).ok().map(|it| it.ino());
        if named != Some(self.input.metadata()?.ino()) {
            named.map_or(Ok(()), |_| remove(path))?;
            File::create_new(path)?.write_all(input)?;
        }
        Ok(())
    }

    /// Starts the clock afresh, with this limit.
    pub fn allow(&self, limit: Duration) {
        self.confined.watch().change_shift(|shift| {
            *shift = Shift::Working {
                since: Instant::now(),
                limit,
                copy: None,
            }
        });
    }

    /// Names the copy that the clock now runs for. The program's own memory no longer counts.
    pub fn follow(&self, process: Pid) {
        self.confined.watch().change_shift(|shift| {
            if let Shift::Working { copy, .. } = shift {
                *copy = Some(process);
            }
        });
    }

    /// Stops the clock until the next [`Resident::allow`].
    pub fn rest(&self) {
        let watch = self.confined.watch();
        watch.change_shift(|shift| *shift = Shift::Resting);
    }

    /// The limit that was passed, if any.
    pub fn breach(&self) -> Option<Breach> {
        self.confined.watch().breach()
    }

    /// Kills the whole group, and gives what it printed. Later calls give nothing.
    pub fn end(&mut self) -> String {
        self.confined.kill();
        self.confined.take_output()
    }
}

fn entries(folder: &Path) -> io::Result<BTreeSet<PathBuf>> {
    let entries = fs::read_dir(folder)?;
    entries.map(|entry| Ok(entry?.path())).collect()
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path))
}
