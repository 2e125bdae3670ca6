//! Starts a gdb that is set up for a recording.

use crate::{Error, Guide, link, session};
use rootward_native::Recording;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::net::TcpStream;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;
use std::{env, fs, thread};
use tempfile::TempDir;

const POLL_EVERY: Duration = Duration::from_millis(10);
/// A socket's whole path must be shorter than 108 bytes.
const LONGEST_FOLDER: usize = 70;

const PAGE_BYTES: u64 = 4096;
const DEEPEST_FRAME: usize = 200;

const COMMON_SETTINGS: &str = "\
set remotetimeout unlimited
set non-stop off
set sysroot /
define hook-quit
set confirm off
end
";

/// A recording takes no signal and no change.
const NATIVE_SETTINGS: &str = "\
set may-call-functions off
set remote p-packet off
handle all nopass
";

/// A gdb that is about to be started.
#[derive(Debug)]
pub struct Gdb {
    program: PathBuf,
    arguments: Vec<OsString>,
    /// Private to the user. It holds the script, the socket and copies of source files.
    folder: TempDir,
    script: Vec<u8>,
    sources: usize,
    /// Runs once gdb is at the crash.
    selection: String,
}

/// A gdb at work.
#[derive(Debug)]
pub struct Running {
    gdb: Gdb,
    child: Child,
    socket: Option<UnixListener>,
}

impl Gdb {
    /// `program` is a path, or a name on `PATH`. The user's `arguments` act once it is at the crash.
    pub fn new(program: &Path, arguments: Vec<OsString>) -> Result<Self, Error> {
        let places: Vec<PathBuf> = match program.components().count() {
            1 => env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect(),
            _ => vec![PathBuf::new()],
        };
        let mut candidates = places.iter().map(|place| place.join(program));
        let found = candidates.find(|path| path.is_file());
        Ok(Self {
            program: found.ok_or_else(|| Error::Missing(program.into()))?,
            arguments,
            folder: private_folder()?,
            script: COMMON_SETTINGS.into(),
            sources: 0,
            selection: String::new(),
        })
    }

    /// Says that source which was compiled at one path is now at another. The first match counts.
    pub fn map_source(&mut self, from: &Path, to: &Path) {
        if let Some((from, to)) = quote(from).zip(quote(to)) {
            self.script
                .extend([b"set substitute-path ", &from[..], b" ", &to, b"\n"].concat());
        }
    }

    /// Has gdb show this text for a source file, whatever the file holds now.
    pub fn replace_source(&mut self, file: &Path, text: &[u8]) -> Result<(), Error> {
        self.sources += 1;
        let folder = self.folder.path().join(self.sources.to_string());
        let copy = folder.join(file.file_name().unwrap_or(OsStr::new("source")));
        fs::create_dir(folder)?;
        fs::write(&copy, text)?;
        // gdb warns of source that is newer than the program.
        fs::File::open(&copy)?.set_modified(std::time::UNIX_EPOCH)?;
        self.map_source(file, &copy);
        Ok(())
    }

    /// Has gdb select the innermost frame that is at `offset` in its module, and then go up
    /// through so many functions that are inlined there.
    ///
    /// gdb has frames of its own for tail calls, so a frame's number is no way to find it. A module
    /// may be loaded anywhere, but an address keeps its place in the page.
    pub fn open_in(&mut self, offset: u64, inlined: usize) {
        let mask = PAGE_BYTES - 1;
        let is_there = format!("(((unsigned long) $pc - {offset:#x}) & {mask:#x}) <= 1",);
        self.selection = format!(
            "set language c\n\
             set $rootward_depth = 0\n\
             while $rootward_depth++ < {DEEPEST_FRAME} && !({is_there})\nup-silently 1\nend\n\
             if {is_there}\nup-silently {inlined}\nelse\nselect-frame 0\nend\n\
             set language auto\n\
             frame\n"
        );
    }

    /// Starts gdb on the executable of a recording, which [`Running::serve`] must then be given.
    pub fn start(self, executable: &Path) -> Result<Running, Error> {
        let commands = format!(
            "{NATIVE_SETTINGS}define hookpost-monitor\nsource {}\nend\ntarget remote {}\n",
            self.follow_up().display(),
            self.socket().display()
        );
        self.spawn(&commands, executable)
    }

    /// Starts gdb for rr's server, which [`Running::relay`] must then be given. It runs on to the crash.
    pub fn start_on_rr(self, executable: &Path) -> Result<Running, Error> {
        let commands = format!(
            "handle SIGUSR1 SIGUSR2 SIGPIPE nostop\ntarget extended-remote {}\ncontinue\n",
            self.socket().display()
        );
        self.spawn(&commands, executable)
    }

    fn spawn(self, commands: &str, executable: &Path) -> Result<Running, Error> {
        let socket = UnixListener::bind(self.socket())?;
        socket.set_nonblocking(true)?;
        let script = self.folder.path().join("start.gdb");
        let parts = [&self.script, commands.as_bytes(), self.selection.as_bytes()];
        fs::write(&script, parts.concat())?;
        let mut command = Command::new(&self.program);
        command.arg("-q").arg(executable).arg("-x").arg(script);
        let child = command.args(&self.arguments).spawn();
        Ok(Running {
            child: child.map_err(|error| Error::Start(self.program.clone(), error))?,
            gdb: self,
            socket: Some(socket),
        })
    }

    fn socket(&self) -> PathBuf {
        self.folder.path().join("socket")
    }

    fn follow_up(&self) -> PathBuf {
        self.folder.path().join("after-monitor.gdb")
    }
}

impl Running {
    /// Answers gdb until it exits.
    pub fn serve(self, recording: &mut Recording, guide: &Guide) -> Result<ExitStatus, Error> {
        let follow_up = self.gdb.follow_up();
        self.answer(|stream| session::run(recording, guide, Some(&follow_up), stream))
    }

    /// Connects gdb to rr's server, and waits for it to exit.
    pub fn relay(self, server: TcpStream) -> Result<ExitStatus, Error> {
        let mut server = Some(server);
        self.answer(|stream| Ok(server.take().map_or(Ok(()), |it| link::relay(stream, it))?))
    }

    fn answer(
        mut self,
        mut serve: impl FnMut(UnixStream) -> Result<(), Error>,
    ) -> Result<ExitStatus, Error> {
        let mut served = Ok(());
        while let Some(socket) = &self.socket
            && self.child.try_wait()?.is_none()
        {
            match socket.accept() {
                Ok((stream, _)) => served = serve(stream),
                Err(error) if error.kind() == ErrorKind::WouldBlock => thread::sleep(POLL_EVERY),
                Err(error) => (self.socket, served) = (None, Err(error.into())),
            }
        }
        let status = self.child.wait();
        served.and(Ok(status?))
    }
}

/// A folder whose path gdb takes as it is.
fn private_folder() -> io::Result<TempDir> {
    let is_plain = |path: &PathBuf| {
        let bytes = path.as_os_str().as_bytes();
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
        path.is_absolute() && bytes.len() <= LONGEST_FOLDER && bytes.iter().all(is_plain)
    };
    let parent = Some(env::temp_dir()).filter(is_plain);
    tempfile::Builder::new()
        .prefix("rootward-gdb-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir_in(parent.unwrap_or_else(|| "/tmp".into()))
}

/// A path as one word of a command. A line break would start another command, and has no escape.
fn quote(path: &Path) -> Option<Vec<u8>> {
    let mut word = vec![b'"'];
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'"' | b'\\' => word.extend([b'\\', byte]),
            _ if byte.is_ascii_control() => return None,
            _ => word.push(byte),
        }
    }
    word.push(b'"');
    Some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_from_debug_info_cannot_become_a_command() {
        let quoted = |path: &str| quote(Path::new(path));
        assert_eq!(quoted(r#"/a "b"\"#).unwrap(), br#""/a \"b\"\\""#);
        assert_eq!(quoted("/a\nshell true"), None);
    }
}
