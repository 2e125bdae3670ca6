//! Keeps relative paths working, although a run starts in a scratch directory.

use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// Makes the paths among `args` absolute.
///
/// Returns false, and changes nothing, if a word may be either a path or not: `test` in
/// `tool test @@`, beside a folder of that name. Only running in `folder` serves both readings.
pub fn anchor(args: &mut [OsString], folder: &Path) -> bool {
    let mut anchored = Vec::new();
    for arg in args.iter() {
        match relative_path(arg.as_bytes(), folder) {
            None => anchored.push(arg.clone()),
            Some((start, path)) if is_plainly_a_path(start, &path, arg.as_bytes()) => {
                let option = &arg.as_bytes()[..start];
                anchored.push(OsString::from_vec(
                    [option, path.as_os_str().as_bytes()].concat(),
                ));
            }
            Some(_) => return false,
        }
    }
    args.clone_from_slice(&anchored);
    true
}

/// Makes absolute the paths in a variable's value, such as `lib:vendor/lib`.
pub fn anchor_list(value: &mut OsString, folder: &Path) {
    let items = value.as_bytes().split(|&byte| byte == b':').map(|item| {
        let path = join(folder, item);
        let is_path = item == b"." || item.contains(&b'/');
        match is_path && path.exists() {
            true => path.into_os_string().into_vec(),
            false => item.to_vec(),
        }
    });
    *value = OsString::from_vec(items.collect::<Vec<_>>().join(&b':'));
}

/// The regular files that arguments name. What they hold may decide what a run does.
pub fn named_files<'a>(
    args: &'a [OsString],
    folder: &'a Path,
) -> impl Iterator<Item = PathBuf> + 'a {
    args.iter()
        .flat_map(|arg| readings(arg.as_bytes()))
        .map(|(_, text)| join(folder, text))
        .filter(|path| path.is_file())
}

/// The part of an argument that reads as an absolute path, if any does.
pub fn paths_in_argument(arg: &OsStr) -> Vec<Range<usize>> {
    let path = readings(arg.as_bytes()).find(|(_, text)| text.starts_with(b"/"));
    Vec::from_iter(path.map(|(start, _)| start..arg.len()))
}

/// The parts of a variable's value that read as absolute paths, as in `a=1:suppressions=/x`.
pub fn paths_in_variable(value: &OsStr) -> Vec<Range<usize>> {
    let (mut paths, mut start) = (Vec::new(), 0);
    for item in value.as_bytes().split(|&byte| byte == b':') {
        let inner = paths_in_argument(OsStr::from_bytes(item));
        paths.extend(inner.iter().map(|it| start + it.start..start + it.end));
        start += item.len() + 1;
    }
    paths
}

/// Where a path could start in an argument: `PATH`, `--option=PATH`, `-oPATH`, `@PATH`.
fn readings(arg: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let after_equals = arg.iter().position(|&byte| byte == b'=').map(|at| at + 1);
    let after_sign = match arg {
        [b'-', letter, ..] if letter.is_ascii_alphabetic() => Some(2),
        [b'@', ..] => Some(1),
        _ => None,
    };
    [Some(0), after_equals, after_sign]
        .into_iter()
        .flatten()
        .map(|start| (start, &arg[start..]))
        .filter(|(_, text)| !text.is_empty())
}

fn relative_path(arg: &[u8], folder: &Path) -> Option<(usize, PathBuf)> {
    readings(arg)
        .filter(|(_, text)| !text.starts_with(b"/"))
        .map(|(start, text)| (start, join(folder, text), text.contains(&b'/')))
        // A file that the target is to write has only its folder yet.
        .find(|(_, path, nested)| {
            path.exists() || *nested && path.parent().is_some_and(Path::is_dir)
        })
        .map(|(start, path, _)| (start, path))
}

fn is_plainly_a_path(start: usize, path: &Path, arg: &[u8]) -> bool {
    let looks_like_one =
        arg[start..].contains(&b'/') || path.is_file() && path.extension().is_some();
    looks_like_one && path.exists()
}

fn join(folder: &Path, text: &[u8]) -> PathBuf {
    folder.join(OsStr::from_bytes(text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    /// The arguments after anchoring in a small project, with its folder written as `HERE`.
    fn anchored(args: &[&str]) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("test")).unwrap();
        fs::write(folder.path().join("test/rules"), "").unwrap();
        fs::write(folder.path().join("app.conf"), "").unwrap();
        let mut args: Vec<OsString> = args.iter().map(Into::into).collect();
        anchor(&mut args, folder.path()).then(|| {
            let line = args.join(OsStr::new(" ")).into_string().unwrap();
            line.replace(folder.path().to_str().unwrap(), "HERE")
        })
    }

    #[test]
    fn plain_paths_become_absolute() {
        assert_eq!(
            anchored(&["app.conf", "--rules=test/rules", "-capp.conf", "@@"]).unwrap(),
            "HERE/app.conf --rules=HERE/test/rules -cHERE/app.conf @@"
        );
    }

    #[test]
    fn other_arguments_stay() {
        let args = ["-v", "s/a/b/", "out.png", "/dev/null", "--in=@@", ""];
        assert_eq!(anchored(&args).unwrap(), args.join(" "));
    }

    #[test]
    fn a_word_that_may_not_be_a_path_is_never_rewritten() {
        assert_eq!(anchored(&["test", "@@"]), None);
        assert_eq!(anchored(&[".", "@@"]), None);
        assert_eq!(anchored(&["test/new-file", "@@"]), None);
    }
}
