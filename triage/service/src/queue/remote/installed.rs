//! Files that a target uses at fixed paths. They do not travel, so a worker may lack one that the
//! server has, or have another version, and its result would then not be the server's.

use crate::{OsText, read};
use rootward_runner::{Purpose, Touch};
use rootward_store::Digest;
use serde::{Deserialize, Serialize};
use std::path::Path;

const MOST_FILES: usize = 200;
/// What the user installs. Two machines must agree on these byte for byte.
const OWN_TREES: [&str; 2] = ["/opt", "/usr/local"];
/// What the system installs. Their versions may differ.
const SYSTEM_TREES: [&str; 2] = ["/etc", "/usr/share"];

/// One such file, as a worker found it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    path: OsText,
    /// None if it is not there.
    content: Option<Digest>,
}

/// Those that a run on a worker asked for. `bundle` holds the files that did travel.
pub(super) fn asked_for(touches: &[Touch], bundle: &Path) -> Vec<Installed> {
    let is_read = |it: &&Touch| it.purpose == Purpose::Read && !it.path.starts_with(bundle);
    let paths = touches.iter().filter(is_read).map(|it| &it.path);
    let files = paths.filter(|it| is_compared(it)).map(|path| Installed {
        path: path.into(),
        content: read::digest(path),
    });
    let is_telling = |it: &Installed| it.content.is_none() || is_under(it.path.path(), &OWN_TREES);
    files.filter(is_telling).take(MOST_FILES).collect()
}

/// The first that this machine has, and has otherwise.
pub(super) fn first_unlike(files: &[Installed]) -> Option<&OsText> {
    let is_unlike = |it: &&Installed| {
        let here = is_compared(it.path.path()).then(|| read::digest(it.path.path()));
        here.flatten().is_some_and(|here| Some(here) != it.content)
    };
    files
        .iter()
        .take(MOST_FILES)
        .find(is_unlike)
        .map(|it| &it.path)
}

/// The loader and the C library look for many files that a program does not need.
fn is_compared(path: &Path) -> bool {
    let is_optional = is_under(
        path,
        &[
            "/usr/share/locale",
            "/etc/ld.so.cache",
            "/etc/ld.so.preload",
        ],
    );
    let stays_below = !path
        .components()
        .any(|it| it == std::path::Component::ParentDir);
    stays_below && !is_optional && (is_under(path, &OWN_TREES) || is_under(path, &SYSTEM_TREES))
}

fn is_under(path: &Path, trees: &[&str]) -> bool {
    trees.iter().any(|it| path.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_only_the_server_has_is_noticed() {
        let reads = |path: &str| Touch {
            path: path.into(),
            purpose: Purpose::Read,
            is_refused: false,
        };
        let touches = [
            "/etc/passwd",
            "/opt/none/rules",
            "/opt/bundle/x",
            "/home/none",
        ]
        .map(reads);
        let mut files = asked_for(&touches, "/opt/bundle".as_ref());
        let missing = |path: &str| Installed {
            path: Path::new(path).into(),
            content: None,
        };
        assert_eq!(files, [missing("/opt/none/rules")]);
        files.push(missing("/etc/../proc/version"));
        assert_eq!(first_unlike(&files), None);
        files.push(missing("/etc/passwd"));
        assert_eq!(first_unlike(&files), Some(&files[2].path));
    }
}
