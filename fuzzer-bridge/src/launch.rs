//! Starts fuzzers, and sees that they end.

mod afl;
mod child;
mod libfuzzer;
mod refusals;

pub use child::end_with_this_thread;

use crate::afl::invocation::Invocation;
use crate::folder::is_executable;
use crate::guards::Preload;
use crate::listing::{children, is_hidden};
use crate::{Instance, StartError, protocol};
use bstr::ByteSlice;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

/// As AFL++ names a lone instance.
const FIRST_INSTANCE: &str = "default";

/// What to fuzz, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Plan {
    /// A folder of seeds, which is only read. It is not needed to resume, and may then be `-`.
    pub seeds: PathBuf,
    /// Gets a folder for each instance. What is there already is resumed.
    pub output: PathBuf,
    /// The instrumented target. A bare name is looked for on `PATH`.
    pub program: PathBuf,
    /// Its arguments, with `@@` for the input's path.
    pub args: Vec<OsString>,
    /// How many fuzzers to run side by side. By default, one.
    pub instances: usize,
    /// The fuzzer's own options, one word each.
    pub options: Vec<OsString>,
    /// Variables for the fuzzer and the target, beyond this process's.
    pub env: Vec<(OsString, OsString)>,
    /// The afl-fuzz to run. By default, the one on `PATH`.
    pub afl_fuzz: PathBuf,
    /// If not, afl-fuzz runs without the hook: it cannot be steered, and makes no report.
    pub has_hook: bool,
    /// Whether the target loads the library that obeys a [`GuardFile`](crate::GuardFile).
    pub has_guards: bool,
    /// Whether turns will be cut short. AFL++ then does without trimming and its deterministic stage.
    pub has_short_turns: bool,
}

impl Plan {
    /// One instance with the hook, and no options.
    pub fn new(seeds: &Path, output: &Path, program: &Path, args: &[OsString]) -> Self {
        Self {
            seeds: seeds.into(),
            output: output.into(),
            program: program.into(),
            args: args.into(),
            instances: 1,
            options: Vec::new(),
            env: Vec::new(),
            afl_fuzz: "afl-fuzz".into(),
            has_hook: true,
            has_guards: false,
            has_short_turns: false,
        }
    }

    /// The variable as the fuzzer would get it.
    fn variable(&self, name: &str) -> Option<OsString> {
        let planned = self.env.iter().rfind(|(key, _)| key == name);
        let planned = planned.map(|(_, value)| value.clone());
        planned.or_else(|| std::env::var_os(name))
    }

    /// The target's arguments, with `@@` too for the file that AFL++'s `-f` names.
    pub fn args_with_placeholder(&self) -> Vec<OsString> {
        let words = self.words_if_afl();
        let options = Invocation::parse(&words);
        Vec::from_iter(self.args.iter().map(|arg| options.with_placeholder(arg)))
    }

    /// How `-e` or `-f` has the input's file name end.
    pub fn input_suffix(&self) -> Option<String> {
        Some(Invocation::parse(&self.words_if_afl()).input_suffix()).filter(|it| !it.is_empty())
    }

    /// The name under which `-f` has the target find its input, if no argument names it.
    pub fn input_name(&self) -> Option<PathBuf> {
        let here = Vec::from_iter(std::env::current_dir());
        Invocation::parse(&self.words_if_afl()).input_name(&self.program, &self.args, &here)
    }

    /// The options, after a word in place of the fuzzer's name.
    fn afl_words(&self) -> Vec<OsString> {
        [&[OsString::new()], &self.options[..]].concat()
    }

    /// Telling the fuzzer means reading the whole program, so that is spared without options.
    fn words_if_afl(&self) -> Vec<OsString> {
        match self.options.is_empty() || matches!(Fuzzer::of(&self.program), Ok(Fuzzer::LibFuzzer))
        {
            true => Vec::new(),
            false => self.afl_words(),
        }
    }

    /// Why the target cannot load the library that applies guards, if it cannot.
    pub fn bar_to_guards(&self) -> Option<&'static str> {
        let has = |marker: &[u8]| {
            let program = find_program(&self.program);
            program.is_some_and(|it| contains(&it, marker).unwrap_or(false))
        };
        let words = self.words_if_afl();
        let options = Invocation::parse(&words).options;
        if options
            .iter()
            .any(|(letter, _)| b"AOQUWXY".contains(letter))
        {
            Some("AFL++ does not run it directly")
        } else if !has(b"/ld-linux-x86-64.so") {
            Some("it is not a program that glibc loads")
        } else if has(b"libasan.so.")
            || has(b"libclang_rt.asan-x86_64.so")
            || has(b"libclang_rt.asan.so")
        {
            Some(
                "its ASan is a shared library, which must be loaded first; link it with -static-libasan",
            )
        } else {
            None
        }
    }

    /// The library for an instance whose folder has been made.
    fn preload(&self, instance: &Path) -> Result<Option<Preload>, StartError> {
        let preload = self.has_guards.then(|| Preload::new(instance)).transpose();
        preload.map_err(StartError::writing(instance))
    }

    /// The program's file.
    pub fn program_file(&self) -> Result<PathBuf, StartError> {
        find_program(&self.program).ok_or_else(|| StartError::NoTarget(self.program.clone()))
    }

    /// The seeds that are not empty, in subfolders too. There is at least one.
    pub fn seed_files(&self) -> Result<Vec<PathBuf>, StartError> {
        let (mut files, mut folders) = (Vec::new(), vec![self.seeds.clone()]);
        while let Some(folder) = folders.pop() {
            for path in children(&folder) {
                match fs::metadata(&path) {
                    Ok(found) if found.is_file() && found.len() > 0 => files.push(path),
                    Ok(found) if found.is_dir() && !is_hidden(&path) && !path.is_symlink() => {
                        folders.push(path);
                    }
                    _ => {}
                }
            }
        }
        if files.is_empty() {
            return Err(StartError::NoSeeds(self.seeds.clone()));
        }
        Ok(files)
    }
}

/// The fuzzer that a program was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fuzzer {
    /// AFL++, which is also given anything unknown: it has modes for plain binaries.
    Afl,
    /// The program is the fuzzer. To run one input, it takes the path as an argument.
    LibFuzzer,
}

impl Fuzzer {
    /// Looks in the program's file for each fuzzer's runtime.
    pub fn of(program: &Path) -> Result<Self, StartError> {
        let missing = || StartError::NoTarget(program.into());
        let path = find_program(program).ok_or_else(missing)?;
        let has = |marker: &[u8]| contains(&path, marker).map_err(|_| missing());
        if has(b"ERROR: libFuzzer: deadly signal")? && !has(b"__AFL_SHM_ID")? {
            Ok(Self::LibFuzzer)
        } else {
            Ok(Self::Afl)
        }
    }
}

/// Running fuzzers. They end when this is dropped, or when the process ends in any way.
///
/// Ctrl-C at the terminal does not reach them by itself.
#[derive(Debug)]
pub struct Fuzzers {
    folders: Vec<PathBuf>,
    stop: Arc<AtomicBool>,
    keepers: Vec<JoinHandle<Result<(), StartError>>>,
}

impl Fuzzers {
    /// Checks the plan and returns at once. What a fuzzer itself objects to comes from [`Self::poll`].
    pub fn start(plan: &Plan) -> Result<Self, StartError> {
        let kind = Fuzzer::of(&plan.program)?;
        let output = path::absolute(&plan.output).map_err(StartError::writing(&plan.output))?;
        if holds_other_files(&output) {
            return Err(StartError::OutputHasFiles(plan.output.clone()));
        }
        let mut fuzzers = Self {
            folders: Vec::new(),
            stop: Arc::default(),
            keepers: Vec::new(),
        };
        for index in 0..plan.instances.max(1) {
            let folder = output.join(match index {
                0 => FIRST_INSTANCE.to_owned(),
                _ => format!("job{}", index + 1),
            });
            if Instance::new(&folder).is_alive() {
                return Err(StartError::OutputInUse(plan.output.clone()));
            }
            let stop = fuzzers.stop.clone();
            // A child is tied to the thread that starts it, so each has a thread for life.
            let keep: Box<dyn FnOnce() -> _ + Send> = match kind {
                Fuzzer::Afl => {
                    let run = afl::Run::prepare(plan, &folder)?;
                    Box::new(move || run.keep(&stop))
                }
                Fuzzer::LibFuzzer => {
                    let run = libfuzzer::Run::prepare(plan, &folder)?;
                    Box::new(move || run.keep(&stop))
                }
            };
            let keeper = thread::Builder::new().name("fuzzer".into()).spawn(keep);
            fuzzers.keepers.push(keeper.map_err(StartError::Spawn)?);
            fuzzers.folders.push(folder);
        }
        Ok(fuzzers)
    }

    /// A new handle on each instance.
    pub fn instances(&self) -> Vec<Instance> {
        self.folders.iter().map(|f| Instance::new(f)).collect()
    }

    /// Whether any still runs, which they do until a limit among their options.
    /// Each one's failure is returned once, and leaves the others running.
    pub fn poll(&mut self) -> Result<bool, StartError> {
        while let Some(index) = self.keepers.iter().position(JoinHandle::is_finished) {
            let ended = self.keepers.swap_remove(index).join();
            ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(!self.keepers.is_empty())
    }

    /// Asks them to save their state and end, and waits. One that has not after five seconds is killed.
    pub fn stop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        for keeper in self.keepers.drain(..) {
            let _ = keeper.join();
        }
    }
}

impl Drop for Fuzzers {
    fn drop(&mut self) {
        self.stop();
    }
}

/// An empty file is let be: it is likely the log that this run's output goes to.
fn holds_other_files(output: &Path) -> bool {
    let is_content = |path: PathBuf| {
        let has_bytes = fs::metadata(&path).is_ok_and(|it| it.is_file() && it.len() > 0);
        has_bytes && !is_hidden(&path)
    };
    !output.join(FIRST_INSTANCE).is_dir() && children(output).into_iter().any(is_content)
}

/// Makes an instance's folder, and gives the path of the log in it.
fn make_folder(instance: &Path) -> Result<PathBuf, StartError> {
    let folder = protocol::folder(instance);
    fs::create_dir_all(&folder).map_err(StartError::writing(instance))?;
    Ok(folder.join("log"))
}

/// As a shell would find it.
fn find_program(program: &Path) -> Option<PathBuf> {
    let is_runnable = |path: &PathBuf| fs::metadata(path).is_ok_and(|it| is_executable(&it));
    if program.components().count() > 1 {
        return Some(program.into()).filter(is_runnable);
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&folders).map(|folder| folder.join(program));
    candidates.find(is_runnable)
}

pub(crate) fn contains(path: &Path, marker: &[u8]) -> io::Result<bool> {
    const CHUNK: u64 = 1 << 20;
    let (file, mut window) = (File::open(path)?, Vec::<u8>::new());
    while (&file).take(CHUNK).read_to_end(&mut window)? > 0 {
        if window.contains_str(marker) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(marker.len()));
    }
    Ok(false)
}
