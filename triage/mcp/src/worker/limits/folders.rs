//! The folders from which an agent may hand over inputs and builds.

use crate::answer::Refusal;
use rootward_runner::LIBTOOL;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

/// Every run can read these, so a link to one of them opens nothing.
const PACKAGED: [&str; 6] = ["/usr", "/lib", "/lib64", "/bin", "/nix/store", "/gnu/store"];
const EMPTY_DEVICES: [&str; 2] = ["/dev/null", "/dev/zero"];

/// The folders that the user has given to an agent, without links.
#[derive(Clone, Debug)]
pub struct Folders {
    roots: Vec<PathBuf>,
    store: PathBuf,
}

impl Folders {
    /// Fails on a folder that is missing, or that holds all sorts of things as a home folder does.
    pub fn new(named: &[PathBuf], store: &Path) -> Result<Self, String> {
        let checked = |folder: &PathBuf| match folder.canonicalize() {
            Ok(real) if rootward_runner::is_common(&real) => Err(format!(
                "{} holds all sorts of things; give the agent a project's folder",
                real.display()
            )),
            Ok(real) if real.is_dir() => Ok(real),
            Ok(_) => Err(format!("{} is no folder", folder.display())),
            Err(error) => Err(format!("cannot use {}: {error}", folder.display())),
        };
        Ok(Self {
            roots: named.iter().map(checked).collect::<Result<_, _>>()?,
            store: store.canonicalize().unwrap_or_else(|_| store.to_owned()),
        })
    }

    /// The folders.
    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// Whether a path without links is in one of them, and is neither hidden nor the store's.
    pub(crate) fn holds(&self, real: &Path) -> bool {
        let mut within = self
            .roots
            .iter()
            .filter_map(|it| real.strip_prefix(it).ok());
        !real.starts_with(&self.store) && within.any(|it| !it.iter().any(is_hidden))
    }

    /// A path that an agent has handed over, without links. Outside the folders, a file that is
    /// there gets the same answer as one that is not.
    pub(crate) fn admit(&self, path: &Path) -> Result<PathBuf, Refusal> {
        let whole = std::path::absolute(path).unwrap_or_default();
        let nearest = whole.ancestors().find_map(|it| it.canonicalize().ok());
        let shown = path.display();
        match whole.canonicalize() {
            Ok(real) if self.holds(&real) => Ok(real),
            Err(_) if nearest.is_some_and(|it| self.holds(&it)) => Err(Refusal::new(format!(
                "there is no file {shown}; check the path, or build it first"
            ))),
            _ => Err(Refusal::new(format!(
                "{shown} is outside the folders that an agent may use, or hidden in one; \
                 list_targets names them, and the user can add one with `rootward mcp --folder`"
            ))),
        }
    }

    /// A file, or the files directly in a folder.
    pub(crate) fn admit_inputs(&self, path: &Path, most: usize) -> Result<Vec<PathBuf>, Refusal> {
        let real = self.admit(path)?;
        let Ok(entries) = fs::read_dir(&real) else {
            return Ok(vec![real]);
        };
        let files = entries
            .flatten()
            .filter(|it| it.file_type().is_ok_and(|it| it.is_file()));
        // AFL++ leaves a note among its crashes.
        let inputs = files
            .filter(|it| it.file_name() != "README.txt")
            .map(|it| it.path());
        let mut inputs = Vec::from_iter(inputs.filter(|it| self.holds(it)).take(most + 1));
        inputs.sort();
        Ok(inputs)
    }

    /// Whether a path enters the folders, and then a link takes it elsewhere.
    pub(crate) fn leads_out(&self, path: &Path) -> bool {
        let escapes = |link: &Path| {
            let folder = link.parent()?.canonicalize().ok()?;
            let end = link.canonicalize().ok()?;
            let is_agents = self.roots.iter().any(|it| folder.starts_with(it));
            let is_open = self.holds(&end)
                || is_packaged(&end)
                || EMPTY_DEVICES.iter().any(|it| end == Path::new(it))
                || (end.parent() == Some(&folder) && end.is_file() && !is_hidden(end.file_name()?));
            Some(is_agents && !is_open && !folder.starts_with(&self.store))
        };
        let mut links = path.ancestors().filter(|it| it.is_symlink());
        links.any(|it| escapes(it) == Some(true))
    }

    pub(crate) fn check_stays_inside(&self, path: &Path) -> Result<(), Refusal> {
        match self.leads_out(path) {
            false => Ok(()),
            true => Err(Refusal::new(format!(
                "{} is a link out of the folders that an agent may use; \
                 the user can add its end with `rootward mcp --folder`",
                path.display()
            ))),
        }
    }
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") && name != LIBTOOL
}

pub fn is_packaged(real: &Path) -> bool {
    PACKAGED.iter().any(|it| real.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn neither_links_nor_dots_lead_out_of_a_folder() {
        let top = tempfile::tempdir().unwrap();
        let path = |name: &str| top.path().join(name);
        for file in ["work/in/a", "work/.git/config", "work/store/key", "other/b"] {
            fs::create_dir_all(path(file).parent().unwrap()).unwrap();
            fs::write(path(file), "").unwrap();
        }
        let links = [
            ("in", "same"),
            ("../other", "away"),
            (".git", "git"),
            ("../../other/b", "in/b"),
        ];
        for (end, link) in links {
            symlink(end, path("work").join(link)).unwrap();
        }
        let folders = Folders::new(&[path("work")], &path("work/store")).unwrap();
        let inputs = folders.admit_inputs(&path("work/same"), 9).unwrap();
        assert_eq!(inputs, [path("work/in/a").canonicalize().unwrap()]);
        for name in [
            "../other/b",
            "../other/none",
            "away/b",
            "in/b",
            "git/config",
            "store/key",
        ] {
            let refusal = folders.admit(&path("work").join(name)).unwrap_err();
            assert!(format!("{refusal:?}").contains("outside"), "{name}");
        }
        let leads_out = |name: &str| folders.leads_out(&path("work").join(name));
        assert!(["away/b", "in/b", "git/config"].into_iter().all(leads_out));
        assert!(!["same/a", "../other/b", "none"].into_iter().any(leads_out));
    }
}
