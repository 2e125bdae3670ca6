//! Reads the values of options. Each error says what would be right.

use bstr::ByteSlice;
use rootward_service::{OsText, SourceMap, TargetName};
use std::ffi::{OsStr, OsString};
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Component, Path, PathBuf};
use std::time::Duration;

const MAX_JOBS: usize = 1024;
const MAX_SUFFIX_BYTES: usize = 64;
const WEEK_MS: f64 = 7.0 * 24.0 * 3600.0 * 1000.0;
const YEAR_MS: f64 = 365.0 * 24.0 * 3600.0 * 1000.0;
const MIB: f64 = 1024.0 * 1024.0;

/// Splits `1.5 GiB` into its number and its unit, in lower case.
fn quantity(text: &str) -> Option<(f64, String)> {
    let text = text.trim();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    Some((number.trim_end().parse().ok()?, unit.to_lowercase()))
}

/// In milliseconds, from 1 to `most`.
fn time(text: &str, most: f64) -> Option<u64> {
    let value = quantity(text).and_then(|(number, unit)| match unit.as_str() {
        "ms" => Some(number),
        "" | "s" => Some(number * 1e3),
        "m" | "min" => Some(number * 60e3),
        "h" => Some(number * 3600e3),
        "d" => Some(number * 24.0 * 3600e3),
        _ => None,
    });
    let value = value.filter(|value| (1.0..=most).contains(value));
    value.map(|value| value.round() as u64)
}

pub fn milliseconds(text: &str) -> Result<u64, &'static str> {
    time(text, WEEK_MS).ok_or("give a time from 1ms to a week, such as 10, 0.5, 250ms or 2m")
}

pub fn long_time(text: &str) -> Result<Duration, &'static str> {
    (time(text, YEAR_MS).map(Duration::from_millis))
        .ok_or("give a time from 1ms to a year, such as 180, 90m, 8h or 3d")
}

fn mebibytes(text: &str) -> Option<f64> {
    quantity(text).and_then(|(number, unit)| match unit.as_str() {
        "k" | "kb" | "kib" => Some(number / 1024.0),
        "" | "m" | "mb" | "mib" => Some(number),
        "g" | "gb" | "gib" => Some(number * 1024.0),
        "t" | "tb" | "tib" => Some(number * MIB),
        _ => None,
    })
}

pub fn disk_space(text: &str) -> Result<u64, &'static str> {
    let value = mebibytes(text).filter(|mebibytes| *mebibytes >= 0.0);
    (value.map(|mebibytes| (mebibytes * MIB) as u64))
        .ok_or("give a size such as 512M or 2G; a bare number counts MiB")
}

pub fn bytes(text: &str) -> Result<u64, &'static str> {
    let value = mebibytes(text).filter(|mebibytes| (1.0..=MIB).contains(mebibytes));
    (value.map(|mebibytes| (mebibytes * MIB) as u64))
        .ok_or("give a size from 1M to 1T, such as 512M or 2G; a bare number counts MiB")
}

/// `none` is zero, which lifts a limit that a fuzzer's folder or an earlier command set.
pub fn bytes_or_none(text: &str) -> Result<u64, &'static str> {
    match text {
        "none" | "0" => Ok(0),
        _ => bytes(text),
    }
}

pub fn processes(text: &str) -> Result<u64, &'static str> {
    let count = text.parse().ok().filter(|count| *count > 0);
    count.ok_or("give a number from 1 up")
}

pub fn jobs(text: &str) -> Result<NonZeroUsize, String> {
    let jobs = jobs_or_none(text).ok().and_then(NonZeroUsize::new);
    jobs.ok_or_else(|| format!("give a number from 1 to {MAX_JOBS}"))
}

pub fn jobs_or_none(text: &str) -> Result<usize, String> {
    let jobs = text.parse().ok().filter(|jobs| *jobs <= MAX_JOBS);
    jobs.ok_or_else(|| format!("give a number from 0 to {MAX_JOBS}"))
}

/// A port by itself is on loopback, as is `localhost`.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse();
    let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into());
    (address.or_else(|_| text.parse()))
        .map_err(|_| "give an IP address and a port, such as 127.0.0.1:7878 or [::]:7878")
}

pub fn watch(text: OsString) -> Result<(TargetName, PathBuf), String> {
    let (name, folder) = pair(&text)
        .filter(|(_, folder)| !folder.is_empty())
        .ok_or("write it as NAME=DIR, such as parser=afl-out")?;
    Ok((name.to_string_lossy().parse()?, folder.into()))
}

fn pair(text: &OsStr) -> Option<(&OsStr, &OsStr)> {
    let (name, value) = text.as_bytes().split_once_str("=")?;
    (!name.is_empty()).then(|| (OsStr::from_bytes(name), OsStr::from_bytes(value)))
}

pub fn variable(text: OsString) -> Result<(OsText, OsText), &'static str> {
    let (name, value) = pair(&text).ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

pub fn folder(text: OsString) -> Result<OsText, String> {
    let path = path::absolute(&text).ok().filter(|path| path.is_dir());
    (path.map(Into::into)).ok_or_else(|| format!("there is no folder {:?}", Path::new(&text)))
}

pub fn existing(text: OsString) -> Result<OsText, String> {
    let path = Path::new(&text);
    let real = path.canonicalize();
    (real.map(Into::into)).map_err(|error| format!("cannot find {path:?}: {}", error.kind()))
}

pub fn source_map(text: OsString) -> Result<SourceMap, String> {
    let (from, to) = pair(&text).ok_or("write it as FROM=TO, such as /build/src=./src")?;
    Ok(SourceMap {
        from: from.into(),
        to: folder(to.into())?,
    })
}

/// A name that stays within the run's scratch folder, or an absolute one.
pub fn input_name(text: OsString) -> Result<OsText, &'static str> {
    let parts = Path::new(&text).components();
    let name = PathBuf::from_iter(parts.filter(|part| *part != Component::CurDir));
    let stays = (name.components()).all(|part| part != Component::ParentDir);
    match stays && name.file_name().is_some() {
        true => Ok(name.into()),
        false => Err("give a file's path without `..`, such as data/app.cfg"),
    }
}

/// `png` means `.png`.
pub fn suffix(text: &str) -> Result<String, String> {
    if text.len() > MAX_SUFFIX_BYTES || text.contains('/') {
        return Err(format!(
            "give up to {MAX_SUFFIX_BYTES} bytes without `/`, such as .png"
        ));
    }
    match text.starts_with(char::is_alphanumeric) {
        true => Ok(format!(".{text}")),
        false => Ok(text.to_owned()),
    }
}

pub fn ignore_pattern(text: &str) -> Result<String, String> {
    rootward_examiner::check_ignore_pattern(text).map(|()| text.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_seconds_unless_marked() {
        for (text, expected) in [
            ("10", 10_000),
            ("0.5", 500),
            ("250ms", 250),
            ("2 min", 120_000),
        ] {
            assert_eq!(milliseconds(text), Ok(expected), "{text}");
        }
        for bad in ["", "0", "-1", "nan", "inf", "1e99", "1,5", "5x", "0.0001"] {
            assert!(milliseconds(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn sizes_are_mebibytes_unless_marked() {
        for (text, expected) in [("200", 200 << 20), ("1.5G", 3 << 29), ("4096 KiB", 4 << 20)] {
            assert_eq!(bytes(text), Ok(expected), "{text}");
        }
        // The last is a count of bytes, which as MiB would be no limit at all.
        for bad in ["", "0", "-1", "none", "1k", "2GG", "2147483648"] {
            assert!(bytes(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_value_may_hold_the_equals_sign() {
        let (name, value) = variable("ASAN_OPTIONS=a=1:b=2".into()).unwrap();
        assert_eq!((name, value), ("ASAN_OPTIONS".into(), "a=1:b=2".into()));
        assert!(variable("=x".into()).is_err());
    }

    #[test]
    fn a_bare_extension_gets_its_dot() {
        for (text, expected) in [("png", ".png"), (".png", ".png"), ("_test.go", "_test.go")] {
            assert_eq!(suffix(text).as_deref(), Ok(expected));
        }
    }
}
