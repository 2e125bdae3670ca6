//! `NAME.options`, in which OSS-Fuzz and ClusterFuzz keep a harness's settings.

use crate::read;
use crate::target_error::Flaw;
use configparser::ini::Ini;
use rootward_store::Settings;
use std::collections::BTreeMap;
use std::path::Path;

const MAX_BYTES: u64 = 1 << 20;
/// The flags that decide how one input ends. The others steer fuzzing, name files or hide output.
const FLAGS: [&str; 5] = [
    "detect_leaks",
    "malloc_limit_mb",
    "max_len",
    "rss_limit_mb",
    "timeout",
];
/// Ends the name of each sanitizer's variable.
pub const SAN_OPTIONS: &str = "SAN_OPTIONS";
const SANITIZERS: [&str; 5] = ["asan", "lsan", "msan", "tsan", "ubsan"];
const SWITCHES: [&str; 4] = ["true", "false", "yes", "no"];

/// Lays the file over `settings`. Of the sanitizers' sections, only those in `sections` count.
pub fn apply(path: &Path, sections: &[&str], settings: &mut Settings) -> Result<(), Flaw> {
    let bytes = read::bounded(path, MAX_BYTES)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace('\r', "\n");
    let file = Ini::new().read(text).map_err(Flaw::Syntax)?;
    for (section, keys) in BTreeMap::from_iter(file) {
        for (key, value) in BTreeMap::from_iter(keys) {
            let is_name = key
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'_');
            let Some(value) = value.filter(|_| is_name) else {
                return Err(Flaw::NoSetting(key));
            };
            let value = value.trim_matches(['"', '\'']).to_ascii_lowercase();
            match section.as_str() {
                "default" => return Err(Flaw::NoSection(key)),
                "libfuzzer" if is_taken_flag(&key, &value) => {
                    let Ok(number) = value.parse() else {
                        return Err(Flaw::NotANumber(key, value));
                    };
                    settings.flags.insert(key, number);
                }
                name if SANITIZERS.contains(&name) && !sections.contains(&name) => {}
                // Any other value may be a path, which would open the sandbox to it.
                name if sections.contains(&name) && is_number_or_switch(&value) => {
                    add_option(settings, name, &format!("{key}={value}"));
                }
                name => settings.left_out.push(format!("[{name}] {key}")),
            }
        }
    }
    Ok(())
}

/// Adds to the options of the sanitizer that has this section.
pub fn add_option(settings: &mut Settings, section: &str, option: &str) {
    let variable = format!("{}_OPTIONS", section.to_ascii_uppercase());
    let list = settings.sanitizers.entry(variable).or_default();
    if !list.is_empty() {
        list.push(':');
    }
    list.push_str(option);
}

/// ClusterFuzz draws `random(1, 100)` anew for each session.
fn is_taken_flag(key: &str, value: &str) -> bool {
    (FLAGS.contains(&key) || key.starts_with("handle_")) && !value.starts_with("random(")
}

fn is_number_or_switch(value: &str) -> bool {
    value.parse::<i64>().is_ok() || SWITCHES.contains(&value)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAIN: &str = "[libfuzzer]\nmax_len = 64\n[asan]\ndetect_leaks = 0\n";

    fn read(content: impl AsRef<[u8]>) -> Result<Settings, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let mut settings = Settings::default();
        apply(file.path(), &["asan"], &mut settings).map_err(|flaw| flaw.to_string())?;
        Ok(settings)
    }

    #[test]
    fn a_file_means_the_same_however_it_is_saved() {
        let plain = read(PLAIN).unwrap();
        assert_eq!(plain.flags["max_len"], 64);
        assert_eq!(plain.sanitizers["ASAN_OPTIONS"], "detect_leaks=0");
        let marked = format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"));
        let wide = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
        let typed = b"# caf\xe9\r[LibFuzzer]\r  MAX_LEN: '64' ; why\r[asan]\rdetect_leaks=0";
        for content in [marked.as_bytes(), &wide, typed] {
            assert_eq!(read(content).as_ref(), Ok(&plain));
        }
    }

    #[test]
    fn what_could_name_a_file_is_left_out() {
        let text = "[libfuzzer]\ndict=a.dict\n[asan]\nsuppressions=/a\n[env]\nA=1\n[msan]\nb=1";
        let settings = read(text).unwrap();
        assert!(settings.flags.is_empty() && settings.sanitizers.is_empty());
        let expected = ["[asan] suppressions", "[env] a", "[libfuzzer] dict"];
        assert_eq!(settings.left_out, expected);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, phrase) in [
            ("max_len = 1", "max_len comes before any section"),
            ("[libfuzzer]\ntimeout = 1,5", "timeout is \"1,5\""),
            ("[asan]\ndetect_leaks 0", "\"detect_leaks 0\" is neither"),
        ] {
            assert!(read(text).unwrap_err().contains(phrase), "{text}");
        }
    }
}
