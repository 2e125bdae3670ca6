//! A process that cleans up after Rootward, however Rootward ends.
//!
//! It is told of each process group and scratch directory through a pipe. The kernel closes that
//! pipe when Rootward dies, even by SIGKILL, and the cleaner then removes what is still listed.
//! It is a shell, because a fork of Rootward would keep Rootward's memory alive.

use parking_lot::Mutex;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

const SCRIPT: &str = r#"
trap '' HUP INT QUIT TERM
live=' '
while read -r change item; do
    case $change in
        add) live="$live$item " ;;
        remove) live="${live%% $item *} ${live#* $item }" ;;
    esac
done
for item in $live; do
    case $item in [1-9]*) kill -s KILL -- "-$item" ;; esac
done
for item in $live; do
    case $item in rootward-*) chmod -R u+rwX -- "$1/$item"; rm -rf -- "$1/$item" ;; esac
done
"#;

static TEMPORARY: LazyLock<PathBuf> = LazyLock::new(|| {
    std::path::absolute(std::env::temp_dir()).unwrap_or_else(|_| PathBuf::from("/tmp"))
});

/// Without a shell there is no cleaner, and only the parent-death signal is left.
static CLEANER: LazyLock<Mutex<Option<Child>>> = LazyLock::new(|| {
    let cleaner = Command::new("/bin/sh")
        .args(["-c", SCRIPT, "rootward-cleaner"])
        .arg(temporary_folder())
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .current_dir("/")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn();
    Mutex::new(cleaner.ok())
});

/// The folder that holds the scratch directories.
pub(crate) fn temporary_folder() -> &'static Path {
    &TEMPORARY
}

/// Keeps one item on the cleaner's list until it is dropped.
#[derive(Debug)]
pub(crate) struct Cleanup(String);

impl Cleanup {
    /// `item` is a process group's id, or the name of a directory in [`temporary_folder`].
    pub(crate) fn new(item: String) -> Self {
        tell("add", &item);
        Self(item)
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        tell("remove", &self.0);
    }
}

fn tell(change: &str, item: &str) {
    let mut cleaner = CLEANER.lock();
    if let Some(pipe) = cleaner.as_mut().and_then(|child| child.stdin.as_mut()) {
        // Runs still clean up after themselves if someone has killed the cleaner.
        let _ = pipe.write_all(format!("{change} {item}\n").as_bytes());
    }
}
