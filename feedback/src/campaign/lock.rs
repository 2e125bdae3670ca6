//! The lock of whoever steers a campaign. The kernel frees it when that process dies, which tells a
//! campaign that was killed from one that is stuck.

use super::Error;
use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

const FOLDER: &str = "campaigns";
/// [`is_held`] has the lock for a moment itself.
const TRIES: u32 = 10;
const PAUSE: Duration = Duration::from_millis(10);

fn path(store: &Path, id: &str) -> PathBuf {
    store.join(FOLDER).join(format!("{id}.lock"))
}

/// `None` if another process holds it.
pub fn take(store: &Path, id: &str) -> Result<Option<Flock<File>>, Error> {
    let path = path(store, id);
    let file = fs::create_dir_all(store.join(FOLDER)).and_then(|()| File::create(&path));
    let mut file = file.map_err(|error| Error::Unusable(path, error))?;
    for _ in 0..TRIES {
        match Flock::lock(file, FlockArg::LockExclusiveNonblock) {
            Ok(lock) => return Ok(Some(lock)),
            Err((unlocked, _)) => file = unlocked,
        }
        thread::sleep(PAUSE);
    }
    Ok(None)
}

pub fn is_held(store: &Path, id: &str) -> bool {
    let lock = File::open(path(store, id)).map(|it| Flock::lock(it, FlockArg::LockSharedNonblock));
    matches!(lock, Ok(Err((_, Errno::EWOULDBLOCK))))
}
