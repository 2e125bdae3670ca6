//! Which folders are the system's, which are the user's, and which hold credentials.

use crate::Launch;
use nix::unistd::{AccessFlags, User, access, geteuid};
use std::env;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const SYSTEM: [&str; 16] = [
    "/bin",
    "/etc",
    // A link into `/run` on many systems.
    "/etc/resolv.conf",
    "/gnu/store",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/opt",
    "/proc",
    "/run/systemd/userdb",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
    "/var/cache/fontconfig",
];
const SYSTEM_SECRETS: [&str; 2] = ["/run/secrets", "/run/credentials"];
const HOME_SECRETS: [&str; 12] = [
    ".aws",
    ".azure",
    ".cargo/credentials.toml",
    ".config/gcloud",
    ".config/gh",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".password-store",
    ".ssh",
];
const COMMON: [&str; 10] = [
    "/", "/dev", "/home", "/media", "/mnt", "/root", "/run", "/srv", "/var", "/var/lib",
];
const COMMON_IN_HOME: [&str; 8] = [
    "",
    ".cache",
    ".config",
    ".local",
    ".local/share",
    "Desktop",
    "Documents",
    "Downloads",
];
const STICKY: u32 = 0o1000;

/// The system's folders, without links.
pub fn system() -> &'static [PathBuf] {
    static FOLDERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let mut folders = present(SYSTEM.map(PathBuf::from));
        folders.sort();
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        folders
    });
    &FOLDERS
}

/// The user's home by the environment and by the account. A system account's may be `/` or `/bin`.
pub fn homes() -> &'static [PathBuf] {
    static HOMES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let account = User::from_uid(geteuid()).ok().flatten().map(|it| it.dir);
        let mut homes = present(
            env::var_os("HOME")
                .map(PathBuf::from)
                .into_iter()
                .chain(account),
        );
        let is_own = |it: std::fs::Metadata| it.uid() != 0 || geteuid().is_root();
        homes.retain(|it| it.parent().is_some() && it.metadata().is_ok_and(is_own));
        homes.dedup();
        homes
    });
    &HOMES
}

/// The usual places of credentials.
pub fn secrets() -> Vec<PathBuf> {
    let in_home = (homes().iter()).flat_map(|home| HOME_SECRETS.map(|it| home.join(it)));
    present(in_home.chain(SYSTEM_SECRETS.map(PathBuf::from)))
}

/// What this user can read in `/etc` and others cannot. For root that is every key and password.
pub fn private_settings() -> &'static [PathBuf] {
    static PRIVATE: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let (mut private, mut pending) = (Vec::new(), present([PathBuf::from("/etc")]));
        while let Some(folder) = pending.pop() {
            for entry in entries(&folder) {
                match entry.metadata() {
                    Ok(it) if it.mode() & 0o004 == 0 => private.push(entry.path()),
                    Ok(it) if it.is_dir() => pending.push(entry.path()),
                    _ => {}
                }
            }
        }
        private.retain(|it| access(it, AccessFlags::R_OK).is_ok());
        private
    });
    &PRIVATE
}

/// Whether a folder holds all sorts of things, so that a build or a mention says nothing of the rest.
pub fn is_common(folder: &Path) -> bool {
    let in_home = |home: &PathBuf| COMMON_IN_HOME.iter().any(|it| home.join(it) == folder);
    let is_shared = |it: std::fs::Metadata| {
        it.is_dir() && (it.mode() & STICKY != 0 || folder.parent() == Some(Path::new("/home")))
    };
    COMMON.iter().any(|it| folder == Path::new(it))
        || homes().iter().any(in_home)
        || folder.metadata().is_ok_and(is_shared)
}

/// Whether a path names a device or the kernel's state, and no stored file.
pub fn is_kernels(path: &Path) -> bool {
    let trees = ["/dev", "/proc", "/sys"];
    trees.iter().any(|it| path.starts_with(it)) && !path.starts_with("/dev/shm")
}

/// The input's absolute name, without links.
pub(super) fn input_place(launch: &Launch) -> Option<PathBuf> {
    let name = launch.absolute_input_name()?;
    let folder = nearest_folder(name)?;
    Some(real(folder).join(name.strip_prefix(folder).ok()?))
}

pub(super) fn nearest_folder(file: &Path) -> Option<&Path> {
    file.ancestors().skip(1).find(|it| it.is_dir())
}

fn present(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let present = paths.into_iter().filter(|it| it.exists());
    present.filter_map(|it| it.canonicalize().ok()).collect()
}

/// A link needs no rule of its own.
pub(super) fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(|it| it.file_type().is_ok_and(|kind| !kind.is_symlink()))
}

pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
