//! From a fuzzer that the user started to a server: here I am.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Names the folder in which to announce.
pub const BRIDGE_VARIABLE: &str = "ROOTWARD_BRIDGE";
/// Names the target whose crashes these are.
pub const TARGET_VARIABLE: &str = "ROOTWARD_TARGET";
/// Names the strategy.
pub const STRATEGY_VARIABLE: &str = "ROOTWARD_STRATEGY";

pub const EXTENSION: &str = "fuzzer";
const FIRST_FIELD: &[u8] = b"rootward-bridge=1";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    pub instance: PathBuf,
    pub cwd: PathBuf,
    pub pid: u32,
    pub target: String,
    pub strategy: String,
    /// The fuzzed program and its arguments, where the instance's folder does not give them.
    pub command: Vec<OsString>,
}

impl Fields {
    #[allow(dead_code, reason = "only the hook announces")]
    pub fn encode(&self) -> Vec<u8> {
        let pid = self.pid.to_string();
        let fields: [(&str, &OsStr); 5] = [
            ("instance", self.instance.as_ref()),
            ("cwd", self.cwd.as_ref()),
            ("pid", pid.as_ref()),
            ("target", self.target.as_ref()),
            ("strategy", self.strategy.as_ref()),
        ];
        let command = self.command.iter().map(|word| ("arg", word.as_ref()));
        let mut bytes = [FIRST_FIELD, b"\0"].concat();
        for (key, value) in fields.into_iter().chain(command) {
            bytes.extend([key.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
        }
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut parts = bytes.strip_suffix(b"\0")?.split(|&byte| byte == 0);
        parts.next().filter(|first| *first == FIRST_FIELD)?;
        let mut fields = Self::default();
        for part in parts {
            let mut halves = part.splitn(2, |&byte| byte == b'=');
            let (key, value) = (halves.next()?, OsStr::from_bytes(halves.next()?));
            match key {
                b"instance" => fields.instance = value.into(),
                b"cwd" => fields.cwd = value.into(),
                b"pid" => fields.pid = value.to_str()?.parse().ok()?,
                b"target" => fields.target = value.to_string_lossy().into(),
                b"strategy" => fields.strategy = value.to_string_lossy().into(),
                b"arg" => fields.command.push(value.into()),
                _ => {}
            }
        }
        (fields.instance.is_absolute() && fields.cwd.is_absolute()).then_some(fields)
    }
}
