//! How a build was fuzzed, as the build and the folder that holds it tell.

use super::options_file::{self, add_option};
use super::program::Program;
use crate::target_error::{Problem, TargetError};
use rootward_store::{Fuzzing, Settings, SourceMap, with_ending};
use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const OSS_FUZZ_LIMITS: [(&str, i32); 2] = [("rss_limit_mb", 2560), ("timeout", 25)];
/// Those of OSS-Fuzz's options that decide whether a run crashes.
const OSS_FUZZ_OPTIONS: [(&str, &str); 2] = [
    (
        "asan",
        "alloc_dealloc_mismatch=0:check_malloc_usable_size=0:detect_odr_violation=0:\
         detect_stack_use_after_return=1:quarantine_size_mb=10",
    ),
    ("ubsan", "silence_unsigned_overflow=1"),
];
/// OSS-Fuzz's builder leaves this in every `/out`.
const SYMBOLIZER: &str = "llvm-symbolizer";
const SOURCES: &str = "/src";

pub fn of(program: &Program) -> Result<Fuzzing, TargetError> {
    let binary = program.binary();
    Ok(Fuzzing {
        afl_driver: binary.is_some_and(|it| it.afl_driver),
        persistent: binary.is_some_and(|it| it.persistent),
        settings: settings(program)?,
    })
}

fn settings(program: &Program) -> Result<Settings, TargetError> {
    let (path, sections) = (program.path(), sections(program));
    let mut settings = Settings::default();
    if is_harness(program) && has_oss_fuzz_files(path) {
        settings.origin = path.parent().map(Into::into);
        settings.flags = (OSS_FUZZ_LIMITS.map(|(key, value)| (key.into(), value))).into();
    }
    if settings.origin.is_some() && path.with_file_name(SYMBOLIZER).exists() {
        for (section, options) in OSS_FUZZ_OPTIONS {
            if sections.contains(&section) {
                add_option(&mut settings, section, options);
            }
        }
    } else if sections.contains(&"asan") && is_for_afl_or_cargo_fuzz(program) {
        // Both turn this off, so their builds may not even start with it.
        add_option(&mut settings, "asan", "detect_odr_violation=0");
    }
    let file = with_ending(path, ".options");
    if file.exists() {
        let mut with_file = settings.clone();
        with_file.origin = Some((&file).into());
        match options_file::apply(&file, &sections, &mut with_file) {
            Ok(()) if is_harness(program) || with_file.sanitizers != settings.sanitizers => {
                settings = with_file;
            }
            Err(flaw) if is_harness(program) => {
                return Err(TargetError::new(path, Problem::Options(file, flaw)));
            }
            // Any other program may have a file of that name for its own use.
            _ => {}
        }
    }
    let positive = |value: &i32| u64::try_from(*value).ok().filter(|it| *it > 0);
    // The runner keeps the time, because a traced run is slower than libFuzzer would allow.
    let seconds = settings.flags.remove("timeout");
    settings.timeout_ms = seconds.as_ref().and_then(positive).map(|it| it * 1000);
    let mebibytes = settings.flags.get("rss_limit_mb").and_then(positive);
    settings.memory = mebibytes.map(|it| it << 20);
    Ok(settings)
}

/// ASan also reads the other sanitizers' variables, so each build gets only its own.
fn sections(program: &Program) -> Vec<&'static str> {
    let Some(binary) = program.binary() else {
        // A script of Atheris or Jazzer loads ASan itself.
        return vec!["asan"];
    };
    let of = |sanitizer: &&str| match *sanitizer {
        "address" => &["asan", "lsan"][..],
        "leak" => &["lsan"],
        "memory" => &["msan"],
        "thread" => &["tsan"],
        _ => &["ubsan"],
    };
    binary.sanitizers.iter().flat_map(of).copied().collect()
}

fn is_harness(program: &Program) -> bool {
    (program.binary()).is_some_and(|it| it.libfuzzer || it.afl_driver)
}

fn is_for_afl_or_cargo_fuzz(program: &Program) -> bool {
    let triple = program.path().ancestors().nth(2).and_then(Path::file_name);
    let is_cargos = triple.is_some_and(|it| it.as_encoded_bytes().starts_with(b"x86_64-"));
    (program.binary()).is_some_and(|it| it.afl || (it.libfuzzer && is_cargos))
}

fn has_oss_fuzz_files(program: &Path) -> bool {
    let own = [".options", "_seed_corpus.zip"].map(|ending| with_ending(program, ending));
    own.iter().any(|it| it.exists()) || program.with_file_name(SYMBOLIZER).exists()
}

/// Finds on this machine the folders that OSS-Fuzz's builder had under `/src`.
///
/// A name proves little, so a folder must hold at least half of the files that the build names.
pub fn source_maps(program: &Program, given: &[SourceMap]) -> Vec<SourceMap> {
    let path = program.path();
    let mut folders = path.ancestors().skip(1).take(2);
    let is_in_out = folders.any(|it| it.ends_with("out") || it.ends_with("build-out"));
    let is_mapped = given.iter().any(|it| it.from.path().starts_with(SOURCES));
    if is_mapped || !is_harness(program) || !(is_in_out || has_oss_fuzz_files(path)) {
        return Vec::new();
    }
    let files = rootward_symbols::source_files(path);
    let mut projects = BTreeMap::<&OsStr, Vec<&Path>>::new();
    for file in files.iter().map(Path::new).filter(|it| !it.exists()) {
        let mut parts = file.strip_prefix(SOURCES).unwrap_or(Path::new("")).iter();
        match (parts.next(), parts.as_path()) {
            (None, _) => {}
            (Some(name), rest) if rest.as_os_str().is_empty() => {
                (projects.entry(OsStr::new("")).or_default()).push(Path::new(name));
            }
            (Some(project), rest) => projects.entry(project).or_default().push(rest),
        }
    }
    let here = env::current_dir().unwrap_or_default();
    let roots = Vec::from_iter(path.ancestors().skip(1).chain(here.ancestors().take(2)));
    // `helper.py` builds into `build/out/NAME`, from the harnesses in `projects/NAME`.
    let own = path.parent().and_then(Path::file_name).unwrap_or_default();
    let locate = |(project, files): (&OsStr, Vec<&Path>)| {
        let candidates = roots.iter().flat_map(|root| {
            let (lite, recipe) = (
                root.join(".clusterfuzzlite"),
                root.join("projects").join(own),
            );
            let named = [root.join("src").join(project), root.join(project)];
            named.into_iter().chain([root.to_path_buf(), lite, recipe])
        });
        let found = |folder: &PathBuf| files.iter().filter(|it| folder.join(it).is_file()).count();
        let to = (candidates.filter(|it| it.is_dir())).find(|it| found(it) * 2 >= files.len())?;
        let tidy = |path: &Path| PathBuf::from_iter(path.components()).into();
        Some(SourceMap {
            from: tidy(&Path::new(SOURCES).join(project)),
            to: tidy(&to),
        })
    };
    projects.into_iter().filter_map(locate).collect()
}
