//! The folder of one AFL instance: AFL++, afl.rs or classic AFL.

pub mod invocation;
mod notes;
pub mod records;
pub(crate) mod replay;
mod variables;

use crate::folder::{Entry, Folder};
use crate::names::{HANGS, QUEUE, SETUP, STATS};
use crate::{FuzzerCommand, names};
use invocation::Invocation;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

/// AFL cuts runs off after as little as 20 ms, but calls none a hang before it has had this long.
const SHORTEST_HANG: Duration = Duration::from_secs(1);
const MAX_NOTE_BYTES: u64 = 1 << 20;

pub fn is_instance(folder: &Path) -> bool {
    let has = |name: &str| folder.join(name).is_file();
    has(STATS) || has(SETUP) || (has("plot_data") && folder.join(QUEUE).is_dir())
}

/// The instance that holds `path` as its folder of crashes or hangs, or as a file in one.
pub fn enclosing_instance(path: &Path) -> Option<PathBuf> {
    let path = fs::canonicalize(path).ok()?;
    let mut parents = path.ancestors().skip(1).take(2);
    parents.find(|parent| is_instance(parent)).map(Into::into)
}

/// Recognises a queue or hangs outside any instance: a copy, or what another fuzzer syncs through.
pub fn is_queue(path: &Path, folder: &Folder) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    (name == QUEUE.as_bytes() || name.starts_with(HANGS.as_bytes()))
        && folder.has_file(names::is_afl_entry)
}

pub fn is_readme(entry: &Entry, folder: &Folder) -> bool {
    entry.name() == b"README.txt"
        && (folder.has_file(names::is_afl_entry) || notes::is_readme(&read_note(&entry.path)))
}

/// As AFL++ saves them: once a minute, and when it ends.
pub fn executions(instance: &Path) -> Option<u64> {
    notes::executions(&read_note(&instance.join(STATS)))
}

/// CmpLog is never taken up again where it was cut, and the deterministic stages start over.
pub fn has_long_stages(instance: &Path) -> bool {
    let words = notes::setup_command(&read_note(&instance.join(SETUP))).unwrap_or_default();
    let options = Invocation::parse(&words).options;
    options.iter().any(|option| {
        matches!(option, (b'D', _)) || matches!(option, (b'c', Some(value)) if *value != "-")
    })
}

/// How the instance ran its target. `cwd` is the fuzzer's working directory, if that is known.
pub fn command(instance: &Path, cwd: Option<&Path>) -> Option<FuzzerCommand> {
    let stats = read_note(&instance.join(STATS));
    let setup = read_note(&instance.join(SETUP));
    let words = notes::setup_command(&setup)
        .or_else(|| notes::stats_command(&stats))
        .unwrap_or_default();
    let fuzzer = Invocation::parse(&words);

    let listed = notes::cmdline(&read_note(&instance.join("cmdline")));
    let target = if listed.is_empty() {
        fuzzer.target
    } else {
        &listed
    };
    let (program, args) = target.split_first()?;
    let args = Vec::from_iter(args.iter().map(|arg| fuzzer.with_placeholder(arg)));

    let folders = match cwd {
        Some(cwd) => vec![cwd.into()],
        None => working_directories(instance, fuzzer.output),
    };
    let program = Path::new(program);
    let program = locate(program, &folders).unwrap_or_else(|| program.into());
    Some(FuzzerCommand {
        input_name: fuzzer.input_name(&program, &args, &folders),
        program,
        env: variables::of_target(&setup, &folders),
        cwd: folders.into_iter().find(|f| names_a_file_in(&args, f)),
        args,
        input_suffix: fuzzer.input_suffix(),
        time_limit: notes::exec_timeout(&stats).map(|limit| limit.max(SHORTEST_HANG)),
        address_space: match fuzzer.memory_limit {
            Some(limit) => invocation::memory_limit(limit),
            // Classic AFL has a limit by default, which only this file records.
            None => notes::memory_limit(&read_note(&instance.join("crashes/README.txt"))),
        },
    })
}

/// AFL does not record where it ran. These are the candidates, the likeliest first.
fn working_directories(instance: &Path, output: Option<&OsStr>) -> Vec<PathBuf> {
    let instance = fs::canonicalize(instance).unwrap_or_else(|_| instance.into());
    let output: PathBuf = Path::new(output.unwrap_or_default())
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect();
    let depth = output.components().count();
    // `-o` names the instance's parent, or in classic AFL the instance itself.
    let outputs = || instance.parent().into_iter().chain([instance.as_path()]);
    let implied = outputs()
        .filter(|folder| depth > 0 && output.is_relative() && folder.ends_with(&output))
        .filter_map(|folder| folder.ancestors().nth(depth));
    let beside = outputs().filter_map(Path::parent);
    implied
        .map(PathBuf::from)
        .chain(std::env::current_dir())
        .chain(beside.map(PathBuf::from))
        .collect()
}

fn locate(program: &Path, folders: &[PathBuf]) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let is_bare = !program.as_os_str().as_bytes().contains(&b'/');
    std::env::split_paths(&search_path)
        .filter(|_| is_bare)
        .chain(folders.iter().cloned())
        .map(|folder| folder.join(program))
        .find(|candidate| candidate.is_file())
        .and_then(|found| std::path::absolute(found).ok())
}

/// Whether an argument, or the value in a `--name=value`, is a relative path that exists there.
pub fn names_a_file_in(args: &[OsString], folder: &Path) -> bool {
    args.iter()
        .filter_map(|arg| arg.as_bytes().rsplit(|&byte| byte == b'=').next())
        .filter(|value| !value.is_empty() && !value.starts_with(b"/"))
        .any(|value| folder.join(OsStr::from_bytes(value)).exists())
}

/// A note that is missing, unreadable or not a regular file says nothing.
fn read_note(path: &Path) -> Vec<u8> {
    let mut text = Vec::new();
    let read = path.is_file()
        && File::open(path)
            .and_then(|file| file.take(MAX_NOTE_BYTES).read_to_end(&mut text))
            .is_ok();
    if read { text } else { Vec::new() }
}
