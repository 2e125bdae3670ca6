//! Tells what kind of build a file is.

use crate::elf::debug_file::SYSTEM_ROOT;
use crate::error::InspectError;
use crate::items::DebugInfo;
use crate::module::Module;
use crate::toolchain;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// What a build offers and needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    /// How well its own code is described. Linked-in runtimes do not count.
    pub debug_info: DebugInfo,
    /// Any of `address`, `memory`, `thread`, `leak` and `undefined`.
    pub sanitizers: Vec<&'static str>,
    /// Whether libFuzzer is linked in.
    pub libfuzzer: bool,
    /// Whether it is instrumented for AFL.
    pub afl: bool,
    /// Whether AFL's driver for libFuzzer harnesses is linked in.
    pub afl_driver: bool,
    /// Whether AFL runs many inputs in one of its processes.
    pub persistent: bool,
    /// The dynamic loader that it asks for. A static build has none.
    pub interpreter: Option<PathBuf>,
    /// Whether it may name an audit library, which the loader runs even if it only lists libraries.
    pub has_auditor: bool,
    /// The other files in which its debug info was found.
    pub debug_files: Vec<PathBuf>,
}

/// Reads an executable or shared library to see how it was built.
pub fn inspect(path: &Path) -> Result<Binary, InspectError> {
    let module = Module::open(path, Path::new(SYSTEM_ROOT).into())?;
    let elf = &module.elf;
    if !elf.is_program {
        return Err(InspectError::NotLinked { path: path.into() });
    }
    if elf.segments.is_empty() || elf.is_cut_short() {
        return Err(InspectError::Damaged {
            path: path.into(),
            reason: "its code or data is missing".into(),
        });
    }
    let separate = module.separate_file().map(|file| file.path.clone());
    let others = module.debug().into_iter().flat_map(|it| it.other_files());
    let afl = elf.holds("__AFL_SHM_ID");
    Ok(Binary {
        debug_info: module
            .debug()
            .map_or(DebugInfo::None, |debug| debug.level()),
        sanitizers: sanitizers(&module),
        libfuzzer: elf.has_libfuzzer(),
        afl,
        afl_driver: afl && elf.holds("To run the target function on individual input"),
        persistent: afl && elf.holds("##SIG_AFL_PERSISTENT##"),
        interpreter: elf.interpreter(),
        has_auditor: elf.may_name_auditor(),
        debug_files: separate.into_iter().chain(others).collect(),
    })
}

/// Every source file that a build's debug info names, spelled as its places spell them.
pub fn source_files(path: &Path) -> HashSet<String> {
    let module = Module::open(path, Path::new(SYSTEM_ROOT).into()).ok();
    let debug = module.as_ref().and_then(Module::debug);
    debug.map(|debug| debug.source_files()).unwrap_or_default()
}

fn sanitizers(module: &Module) -> Vec<&'static str> {
    // Each of these has a runtime of its own, and ASan's contains the leak checker's.
    let runtimes = [
        ("address", "__asan_init"),
        ("memory", "__msan_init"),
        ("thread", "__tsan_init"),
        ("leak", "__lsan_init"),
    ];
    let runtime = runtimes
        .into_iter()
        .find(|(_, symbol)| module.symbols().mentions(symbol));
    runtime
        .map(|(name, _)| name)
        .into_iter()
        .chain(toolchain::reported(module).next().map(|_| "undefined"))
        .collect()
}
