//! An archive among the INPUT arguments.

use crate::failure::Failure;
use crate::terminal;
use rootward_fuzzer_bridge::archive::{self, Limits, Unpacked};
use rootward_report::count;
use rootward_runner::SharedFolder;
use rootward_service::{read_input, shell};
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

/// How many members are tried of an archive that crashes the target itself.
const SAMPLE: usize = 8;

pub struct Archive {
    pub path: PathBuf,
    pub unpacked: Result<Unpacked, archive::Error>,
    _folder: SharedFolder,
}

/// Tells whether an input crashes the target.
pub type Probe<'a> = &'a dyn Fn(&[u8]) -> Result<bool, Failure>;

impl Archive {
    /// `None` for anything else.
    pub fn open(path: &Path) -> Result<Option<Self>, Failure> {
        let Some(Ok(file)) = path.is_file().then(|| File::open(path)) else {
            return Ok(None);
        };
        let mut file = BufReader::new(file);
        if !archive::is_archive(path, &mut file) {
            return Ok(None);
        }
        let folder = SharedFolder::new().map_err(Failure::new)?;
        let unpacked = archive::unpack(path, file, Limits::LOCAL, folder.path());
        Ok(unpacked.transpose().map(|unpacked| Self {
            path: path.into(),
            unpacked,
            _folder: folder,
        }))
    }

    /// What a file that was unpacked from it is called.
    pub fn name_of(&self, file: &Path) -> Option<PathBuf> {
        let within = file
            .strip_prefix(&self.unpacked.as_ref().ok()?.folder)
            .ok()?;
        Some(PathBuf::from_iter(self.path.iter().chain(within)))
    }

    /// Its members, itself, or both. Where there is no target to try, nothing is left out.
    pub fn inputs(&self, probe: Option<Probe<'_>>) -> Result<Vec<PathBuf>, Failure> {
        let name = shell::quote(&self.path);
        let crashes = |path: &Path| match (probe, read_input(path)) {
            (_, Err(_)) => Ok(false),
            (Some(probe), Ok(content)) => probe(&content),
            (None, Ok(_)) => Ok(true),
        };
        let itself = vec![self.path.clone()];
        let unpacked = match &self.unpacked {
            Ok(unpacked) => unpacked,
            Err(why) => {
                let may_be_input = probe.is_some() || matches!(why, archive::Error::Unreadable(_));
                if !(may_be_input && crashes(&self.path)?) {
                    return Err(Failure::wrong_call(format!(
                        "cannot unpack {name}: {why}; unpack it yourself and name the folder, or \
                         if it is an input itself, name a folder that holds it"
                    )));
                }
                terminal::note(format!(
                    "{name} is taken as one input, and not unpacked: {why}"
                ));
                return Ok(itself);
            }
        };
        let mut inputs = unpacked.found.inputs.clone();
        let is_input = !unpacked.is_surely_a_bundle && crashes(&self.path)?;
        // Some targets crash on anything, a bundle of their crashes included.
        let mut sample = inputs.iter().take(SAMPLE);
        if is_input && !sample.any(|it| crashes(it).unwrap_or(true)) {
            terminal::note(format!("{name} is taken as one input, and not unpacked"));
            return Ok(itself);
        }
        match inputs.len() as u64 {
            0 => terminal::warning(format!("{name} holds no crashing inputs")),
            number => terminal::note(format!("unpacked {} from {name}", count(number, "input"))),
        }
        inputs.extend(itself.into_iter().filter(|_| is_input));
        Ok(inputs)
    }
}
