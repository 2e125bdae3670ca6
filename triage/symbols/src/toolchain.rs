//! What a build records of how it was compiled: its compilers, and UBSan's checks in its code.

use crate::FileAddress;
use crate::elf::debug_file::SYSTEM_ROOT;
use crate::module::Module;
use iced_x86::{Decoder, DecoderOptions, Mnemonic, Register};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

const HANDLER: &str = "__ubsan_handle_";

/// One kind of UBSan's checks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    /// It calls this handler, such as `add_overflow`.
    Reported(String),
    /// It ends in clang's trap of this number.
    Trapped(u8),
}

/// The compilers of a build's own code, the most used first. gcc records its flags too.
///
/// Without debug info they are those of `.comment`, which also has the C library's start-up code's.
pub fn compilers(path: &Path) -> Vec<String> {
    let Some(module) = open(path) else {
        return Vec::new();
    };
    let mut all = module.debug().map(|it| it.producers()).unwrap_or_default();
    if all.is_empty() {
        let comment = module.elf.contents_of(".comment");
        let entries = comment.split(|&byte| byte == 0).filter(|it| !it.is_empty());
        all.extend(entries.map(|it| String::from_utf8_lossy(it).into_owned()));
    }
    let counts = all.into_iter().counts().into_iter();
    let counted = counts.map(|(name, it)| (Reverse(it), name)).sorted();
    counted.map(|(_, name)| name).collect()
}

/// UBSan's checks in a build, each with its address. A handler that is imported has none.
pub fn checks(path: &Path) -> Vec<(Check, Option<FileAddress>)> {
    let Some(module) = open(path) else {
        return Vec::new();
    };
    reported(&module).chain(trapped(&module)).collect()
}

fn open(path: &Path) -> Option<Module> {
    Module::open(path, Path::new(SYSTEM_ROOT).into()).ok()
}

fn code(module: &Module) -> impl Iterator<Item = (u64, &[u8])> {
    let segments = module.elf.segments.iter().filter(|it| it.is_code);
    segments.map(|it| (it.addresses.start, module.elf.bytes(it.addresses.start)))
}

/// One check has a handler that returns, one that aborts, and those of the minimal runtime.
fn handler(symbol: &str) -> Option<Check> {
    let name = symbol.strip_prefix(HANDLER)?;
    let endings = ["_abort", "_minimal", "_v1"].into_iter();
    let name = endings.fold(name, |name, it| name.strip_suffix(it).unwrap_or(name));
    Some(Check::Reported(name.to_owned()))
}

/// clang links UBSan's handlers in with every other runtime and with libFuzzer, so only calls to them count.
pub(crate) fn reported(module: &Module) -> impl Iterator<Item = (Check, Option<FileAddress>)> {
    const CALL: u8 = 0xe8;
    let symbols = module.symbols();
    let imported = symbols.undefined().filter_map(handler).map(|it| (it, None));
    let handlers = symbols.functions().iter().filter_map(|function| {
        let check = function.names.iter().find_map(|name| handler(name))?;
        Some((function.entry, check))
    });
    let handlers: HashMap<_, _> = handlers.collect();
    let in_runtime = |address| {
        let function = symbols.function_at(address);
        function.is_some_and(|it| it.names.iter().any(|name| name.contains("__ubsan")))
    };
    let segments = (!handlers.is_empty()).then(|| code(module));
    let calls = segments.into_iter().flatten().flat_map(|(start, bytes)| {
        memchr::memchr_iter(CALL, bytes).filter_map(move |offset| {
            let distance = i32::from_le_bytes(*bytes[offset + 1..].first_chunk()?);
            let call = start.wrapping_add(offset as u64);
            let callee = call.wrapping_add(5).wrapping_add_signed(distance.into());
            Some((call, callee))
        })
    });
    imported.chain(calls.filter_map(move |(call, callee)| {
        let check = handlers.get(&callee).filter(|_| !in_runtime(call))?;
        Some((check.clone(), Some(FileAddress(call))))
    }))
}

/// The trap is `ud1 N(%eax), %eax`.
fn trapped(module: &Module) -> impl Iterator<Item = (Check, Option<FileAddress>)> {
    const OPENING: &[u8] = &[0x67, 0x0f, 0xb9];
    code(module).flat_map(|(start, bytes)| {
        memchr::memmem::find_iter(bytes, OPENING).filter_map(move |offset| {
            let it = Decoder::new(64, &bytes[offset..], DecoderOptions::NONE).decode();
            let is_trap = it.mnemonic() == Mnemonic::Ud1
                && [it.op0_register(), it.memory_base()] == [Register::EAX; 2];
            let number = u8::try_from(it.memory_displacement64()).ok();
            let address = FileAddress(start.wrapping_add(offset as u64));
            Some((Check::Trapped(number.filter(|_| is_trap)?), Some(address)))
        })
    })
}
