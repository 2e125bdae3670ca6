//! Whether a program reads its input.

use crate::confined::standard_input;
use crate::mode::Role;
use crate::scratch::Scratch;
use crate::{Confined, Error, Launch, Mode, plain};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use nix::sys::statvfs::{FsFlags, fstatvfs};
use std::fs::{File, FileTimes};
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

/// Whether any process of a run reads or maps the input's file.
pub fn reads_input(launch: &Launch, input: &[u8]) -> Result<bool, Error> {
    let scratch = Scratch::of(launch, input)?;
    let stdin = standard_input(launch, &scratch)?;
    let reads = Reads::by_every_means(&scratch.input)?;
    let mut confined = Confined::start_in(scratch, launch, &stdin, Role::Once(Mode::Plain))?;
    plain::finish(&mut confined)?;
    Ok(reads.have_happened()?)
}

/// A watch on one file. Only its time shows a mapping or the read of an empty file, and only
/// inotify works under `noatime`.
pub(crate) struct Reads {
    file: File,
    events: Option<Inotify>,
}

impl Reads {
    /// Closing an inotify instance takes milliseconds, so this has one only where it must.
    pub(crate) fn cheaply(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let is_untimed = fstatvfs(&file)?.flags().contains(FsFlags::ST_NOATIME);
        file.set_times(FileTimes::new().set_accessed(UNIX_EPOCH))?;
        let events = is_untimed.then(|| events_of(path).ok()).flatten();
        Ok(Self { file, events })
    }

    fn by_every_means(path: &Path) -> io::Result<Self> {
        let mut reads = Self::cheaply(path)?;
        if reads.events.is_none() {
            reads.events = Some(events_of(path)?);
        }
        Ok(reads)
    }

    pub(crate) fn have_happened(&self) -> io::Result<bool> {
        let events = self.events.iter().flat_map(Inotify::read_events);
        let is_told = (events.flatten()).any(|it| it.mask.contains(AddWatchFlags::IN_ACCESS));
        Ok(is_told || self.file.metadata()?.accessed()? != UNIX_EPOCH)
    }
}

fn events_of(path: &Path) -> io::Result<Inotify> {
    let events = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
    events.add_watch(path, AddWatchFlags::IN_ACCESS)?;
    Ok(events)
}
