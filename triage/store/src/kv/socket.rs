//! The holder's socket, in the store's folder.

use crate::error::{At, Error};
use crate::layout::Layout;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::Path;

const NAME: &str = "socket";

/// Listens in place of whatever socket an earlier holder left. Only the holder may call this.
///
/// The socket gets its mode as the journal does, so those who can connect are those who could
/// write the records themselves.
pub fn listen(layout: &Layout) -> io::Result<UnixListener> {
    remove(layout);
    let listener = with_short_path(layout, |path| UnixListener::bind(path))?;
    let path = layout.join(NAME);
    let mode = layout.mode(fs::metadata(&path)?.permissions().mode());
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).map(|()| listener)
}

pub fn connect(layout: &Layout) -> Result<UnixStream, Error> {
    match with_short_path(layout, |path| UnixStream::connect(path)) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(error).at(layout.root()),
        connected => connected.map_err(Error::Unreachable),
    }
}

/// A socket that stays behind does no harm: it refuses connections until it is replaced.
pub fn remove(layout: &Layout) {
    let _ = fs::remove_file(layout.join(NAME));
}

/// A socket's address holds 107 bytes. A longer path is reached through its open folder.
fn with_short_path<T>(layout: &Layout, act: impl Fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = layout.join(NAME);
    if SocketAddr::from_pathname(&path).is_ok() {
        return act(&path);
    }
    let folder = File::open(layout.root())?;
    act(format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd()).as_ref())
}
