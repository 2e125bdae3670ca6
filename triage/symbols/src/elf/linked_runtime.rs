//! Finds the runtimes inside an executable by where the linker puts them, which needs no names.
//!
//! Code lies in the order of the link: cold parts, `_start`, libFuzzer and a sanitizer's runtime,
//! the program's own objects, and last a static glibc.

use super::Elf;
use super::symbol_table::SymbolTable;
use std::collections::HashSet;
use std::ops::Range;

/// Functions that a sanitizer's runtime exports, so that they outlast stripping.
const SANITIZER_EXPORTS: &[&str] = &["__interceptor_", "___interceptor_", "__ubsan_handle_"];

/// `_start` calls glibc within this many bytes.
const START_LENGTH: usize = 48;

#[derive(Default)]
pub(crate) struct LinkedRuntime {
    libc: Range<u64>,
    /// Where libc's code jumps to among the cold parts, as it does to `abort`.
    cold_libc: HashSet<u64>,
    /// `main`, where it only starts a fuzzer's driver.
    driver: Option<u64>,
    sanitizer: Range<u64>,
    /// From `_start` to the sanitizer's first export. Only convention keeps the user's code out.
    before_sanitizer: Range<u64>,
}

impl LinkedRuntime {
    pub fn find(elf: &Elf, symbols: &SymbolTable) -> Self {
        let mut found = Self::default();
        let Some((main, libc_start_main)) = read_start(elf) else {
            return found;
        };
        found.driver = symbols.mentions("LLVMFuzzerRunDriver").then_some(main);
        // Link-time optimisation may put the program after its libraries.
        if let Some(start) = libc_start_main.filter(|&start| main < start) {
            let code = elf.bytes(start);
            found.libc = super::span(start, code.len() as u64);
            found.cold_libc = targets(code, start).filter(|&to| to < elf.entry).collect();
        }
        if let Some(sanitizer) = sanitizer_exports(symbols) {
            if !(elf.entry..sanitizer.start).contains(&main) || elf.has_libfuzzer() {
                found.before_sanitizer = elf.entry..sanitizer.start;
            }
            found.sanitizer = sanitizer;
        }
        found
    }

    /// Whether the function that starts at `entry` belongs to a runtime.
    pub fn holds(&self, entry: u64, is_named: bool) -> bool {
        self.libc.contains(&entry)
            || self.cold_libc.contains(&entry)
            || self.driver == Some(entry)
            || self.sanitizer.contains(&entry)
            || (!is_named && self.before_sanitizer.contains(&entry))
    }
}

/// The address of `main`, and that of `__libc_start_main` if it is linked in, from glibc's `_start`.
fn read_start(elf: &Elf) -> Option<(u64, Option<u64>)> {
    let code = elf.bytes(elf.entry);
    (0..START_LENGTH).find_map(|offset| {
        let (load, call) = code.get(offset..)?.split_first_chunk::<7>()?;
        let next = elf.entry.wrapping_add(offset as u64 + 7);
        // `mov rdi, main` or `lea rdi, [main]`.
        let main = match load {
            [0x48, 0xc7, 0xc7, absolute @ ..] => relative(0, absolute)?,
            [0x48, 0x8d, 0x3d, distance @ ..] => relative(next, distance)?,
            _ => return None,
        };
        let callee = match call {
            [0x67, 0xe8, distance @ ..] => relative(next.wrapping_add(6), distance),
            [0xe8, distance @ ..] => relative(next.wrapping_add(5), distance),
            _ => None,
        };
        Some((main, callee.filter(|_| elf.interpreter.is_none())))
    })
}

/// Where each byte would lead if a long call or jump began at it. Few false ones land on a function.
fn targets(code: &[u8], address: u64) -> impl Iterator<Item = u64> {
    (address..u64::MAX)
        .zip(code.windows(6))
        .filter_map(|(at, bytes)| match bytes {
            [0xe8 | 0xe9, distance @ ..] => relative(at.wrapping_add(5), distance),
            [0x0f, 0x80..=0x8f, distance @ ..] => relative(at.wrapping_add(6), distance),
            _ => None,
        })
}

fn relative(base: u64, distance: &[u8]) -> Option<u64> {
    base.checked_add_signed(i32::from_le_bytes(*distance.first_chunk()?).into())
}

fn sanitizer_exports(symbols: &SymbolTable) -> Option<Range<u64>> {
    // A program may bring a few handlers of its own, but not this.
    symbols.entries_of("__sanitizer_set_report_path").first()?;
    let is_export = |name: &String| SANITIZER_EXPORTS.iter().any(|it| name.starts_with(it));
    let functions = symbols.functions().iter();
    let exports = functions.filter(|function| function.names.iter().any(is_export));
    let mut entries = exports.map(|function| function.entry);
    let first = entries.next()?;
    Some(first..entries.next_back()?.saturating_add(1))
}
