//! Takes this machine's folders out of a report: they name people and projects, and mean nothing
//! to its reader.

use crate::OsText;
use crate::sources::respell;
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

/// What lies in these is the same on any machine.
const COMMON: [&str; 12] = [
    "/bin",
    "/dev",
    "/lib",
    "/lib64",
    "/proc",
    "/rustc",
    "/sys",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share",
];
/// Where a path in a sentence ends, besides at white space.
const DELIMITERS: &str = "\"'`:,;()[]{}<>|=";

/// Gives the paths in one bug's report names that say nothing of this machine.
#[derive(Default)]
pub struct Paths {
    /// A path is named from the first of these that holds it.
    roots: Vec<PathBuf>,
    /// Paths that are known to be local, and their folders, by each way in which text spells them.
    /// Only so can one with spaces in it be told from the words after it.
    known: BTreeMap<String, PathBuf>,
}

impl Paths {
    pub fn new(root: Option<&Path>) -> Self {
        let mut paths = Self::default();
        paths.roots.extend(root.map(Path::to_owned));
        let home = std::env::home_dir();
        let folders = root.into_iter().chain(home.as_deref());
        folders.for_each(|folder| paths.know(folder));
        paths
    }

    /// Notes a path that text may hold.
    pub fn know(&mut self, path: &Path) {
        let is_telling = |it: &&Path| it.is_absolute() && it.components().count() > 2;
        for path in path.ancestors().filter(is_telling) {
            let lossy = path.to_string_lossy();
            let spellings = [
                // As in a sanitizer's frames, in Rust's `{:?}`, and in our own sentences.
                lossy.replace('\n', "\u{fffd}"),
                lossy.escape_debug().to_string(),
                OsText::from(path).to_string(),
                lossy.into_owned(),
            ];
            (self.known).extend(spellings.map(|text| (text, path.to_owned())));
        }
    }

    /// Notes a file that debug info names. Its checkout, if it is here, becomes a root.
    pub fn know_source(&mut self, file: &str) {
        if self.known.contains_key(file) {
            return;
        }
        let file = respell(Path::new(file));
        self.know(&file);
        let is_checkout = |it: &&Path| it.is_absolute() && it.join(".git").exists();
        let checkout = file.ancestors().find(is_checkout);
        self.roots.extend(checkout.map(tidy));
    }

    /// The name to show for a path: from its root, or else from its `src`, or else its last part.
    pub fn name(&self, path: &Path) -> PathBuf {
        let path = tidy(path);
        let is_near = path.is_relative() && !path.starts_with("..");
        if is_near || is_common(&path) {
            return path;
        }
        let from_root = self.roots.iter().find_map(|it| path.strip_prefix(it).ok());
        let parts = Vec::from_iter(path.iter());
        let name = match (from_root, parts.iter().rposition(|it| *it == "src")) {
            (Some(name), _) => name.to_owned(),
            _ if std::env::home_dir().is_some_and(|home| home == path) => "~".into(),
            (None, Some(source)) => parts[source..].iter().collect(),
            (None, None) => path.file_name().unwrap_or_default().into(),
        };
        match name.as_os_str().is_empty() {
            true => ".".into(),
            false => name,
        }
    }

    /// The text with each absolute path in it replaced by its name.
    pub fn scrub(&self, text: &str) -> String {
        let (mut done, mut at) = (String::new(), 0);
        while let Some(start) = text[at..].find('/').map(|offset| at + offset) {
            done.push_str(&text[at..start]);
            let (before, rest) = text.split_at(start);
            match self.path_at(before, rest) {
                Some((path, length)) => {
                    done.push_str(&match is_common(&tidy(&path)) {
                        true => rest[..length].to_owned(),
                        false => OsText::from(self.name(&path)).to_string(),
                    });
                    at = start + length;
                }
                None => {
                    done.push('/');
                    at = start + 1;
                }
            }
        }
        done + &text[at..]
    }

    /// The path that `rest` starts with, and its length there.
    fn path_at(&self, before: &str, rest: &str) -> Option<(PathBuf, usize)> {
        let ends_word = |c: char| c.is_whitespace() || DELIMITERS.contains(c);
        let last = before.chars().next_back();
        let known = self.known.iter().filter(|it| rest.starts_with(it.0));
        let known = known.max_by_key(|(spelling, _)| spelling.len());
        let (mut path, head) = match known {
            Some((spelling, path)) => (path.clone().into_os_string(), spelling.len()),
            None => {
                // Not `a/b`, `${DIR}/b`, `f(x)/2` or `https://host/b`.
                let goes_on = |c: char| c.is_alphanumeric() || "._-~/)]}".contains(c);
                let is_start = !last.is_some_and(goes_on) || before.ends_with("file://");
                if !is_start || rest.starts_with("//") {
                    return None;
                }
                (Default::default(), 0)
            }
        };
        let tail = &rest[head..];
        let line = tail.lines().next().unwrap_or_default();
        let quoted = last.filter(|c| "\"'`".contains(*c));
        let end = (quoted.and_then(|quote| line.find(quote)))
            .unwrap_or_else(|| tail.find(ends_word).unwrap_or(tail.len()));
        path.push(&tail[..end]);
        let path = PathBuf::from(path);
        (path.components().count() > 2).then_some((path, head + end))
    }
}

pub fn is_common(path: &Path) -> bool {
    COMMON.iter().any(|it| path.starts_with(it)) && !path.starts_with("/dev/shm")
}

/// Without `.`, and without `..` where a name comes before it.
fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => drop(tidied.pop()),
            _ => tidied.push(part),
        }
    }
    tidied
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn local_paths_go_and_what_only_has_slashes_stays() {
        let mut paths = Paths::new(Some("/srv/a b/app".as_ref()));
        paths.know("/mnt/odd\nname/fuzz".as_ref());
        for (text, scrubbed) in [
            ("#0 f /srv/a b/app/lib/x.c:3:9", "#0 f lib/x.c:3:9"),
            ("/srv/a b/app/out/../x.c is -I/srv/a b/app", "x.c is -I."),
            ("(/mnt/odd\u{fffd}name/fuzz+0x1f)", "(fuzz+0x1f)"),
            (r#"open "/mnt/odd\nname/é.txt""#, r#"open "é.txt""#),
            ("no '/opt/some one/key' here", "no 'key' here"),
            ("at /opt/c/zip-1.0/src/read.rs:7", "at src/read.rs:7"),
            ("(lambda at /opt/u/x.cc:1:2)", "(lambda at x.cc:1:2)"),
            ("dir=/dev/shm/u/in file:///opt/u/y", "dir=in file://y"),
            ("/usr/lib/../../opt/u/z", "z"),
        ] {
            assert_eq!(paths.scrub(text), scrubbed);
        }
        for text in [
            "a/b/c / 2 /5 f(x)/y/z ${DIR}/a/b https://example.org/a/b",
            "/usr/include/stdio.h /dev/null /rustc/0f/library/core/src/ops.rs",
        ] {
            assert_eq!(paths.scrub(text), text);
        }
    }
}
