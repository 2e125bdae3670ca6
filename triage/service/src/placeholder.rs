//! The `@@` that stands for an input's path.

use std::ffi::OsString;

pub(crate) const PLACEHOLDER: &[u8] = b"@@";

pub(crate) fn takes_path(args: &[OsString]) -> bool {
    let mut pairs = args
        .iter()
        .flat_map(|arg| arg.as_encoded_bytes().windows(2));
    pairs.any(|pair| pair == PLACEHOLDER)
}
