//! A run that is made only to learn whether a program reads its input.

use crate::confined::{Role, standard_input};
use crate::scratch::Scratch;
use crate::{Confined, Error, Launch, Mode, plain};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use std::fs::FileTimes;
use std::time::UNIX_EPOCH;

/// Whether any process of a run reads or maps the input's file.
pub fn reads_input(launch: &Launch, input: &[u8]) -> Result<bool, Error> {
    let scratch = Scratch::of(launch, input)?;
    let stdin = standard_input(launch, &scratch)?;
    // Only the time shows a mapping or the read of an empty file, and only inotify works under `noatime`.
    let file = std::fs::File::open(&scratch.input)?;
    file.set_times(FileTimes::new().set_accessed(UNIX_EPOCH))?;
    let reads = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC)?;
    reads.add_watch(&scratch.input, AddWatchFlags::IN_ACCESS)?;

    let mut confined = Confined::start_in(scratch, launch, &stdin, Role::Once(Mode::Plain))?;
    plain::finish(&mut confined)?;
    let events = reads.read_events().unwrap_or_default();
    Ok(events
        .iter()
        .any(|it| it.mask.contains(AddWatchFlags::IN_ACCESS))
        || file.metadata()?.accessed()? != UNIX_EPOCH)
}
