//! The `@@` that stands for an input's path among a program's arguments.

use bstr::ByteSlice;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// It may be a whole argument, or a part of one.
pub const PLACEHOLDER: &str = "@@";

/// Whether any of these arguments holds the placeholder.
pub fn takes_path(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> bool {
    (args.into_iter()).any(|arg| arg.as_ref().as_bytes().contains_str(PLACEHOLDER))
}

/// An argument with `input` in place of each placeholder.
pub fn with_path(arg: &OsStr, input: &Path) -> OsString {
    let input = input.as_os_str().as_bytes();
    OsString::from_vec(arg.as_bytes().replace(PLACEHOLDER, input))
}
