//! The symbols of the files that a process has loaded.

use nix::unistd::Pid;
use object::elf::{STT_FUNC, STT_GNU_IFUNC};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSegment, ObjectSymbol};
use rootward_timeline::{Mapping, PAGE};
use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// How the names of the C library's own files start.
const C_LIBRARY: [&str; 6] = ["libc.", "libc-", "libm.", "libm-", "libpthread", "ld-"];

/// One loaded file. It knows only the symbols that it was asked for.
#[derive(Debug)]
pub(super) struct Image {
    pub is_c_library: bool,
    /// Whether it has no symbols from elsewhere.
    pub is_static: bool,
    pub has_symbols: bool,
    pub entry: u64,
    pub defined: HashMap<&'static str, Function>,
    /// A fortified `__name_chk` counts as `name` too, which it runs on into.
    pub imported: HashSet<&'static str>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Function {
    pub address: u64,
    /// Whether this only chooses the real function, by the CPU's features.
    pub is_resolver: bool,
}

/// The names to look for. A leading `*` stands for any prefix.
pub(super) struct Wanted {
    exact: HashMap<&'static [u8], &'static str>,
    endings: Vec<&'static str>,
}

impl Wanted {
    pub(super) fn new(names: impl Iterator<Item = &'static str>) -> Self {
        let (endings, exact): (Vec<_>, Vec<_>) = names.partition(|name| name.starts_with('*'));
        let exact = exact
            .into_iter()
            .map(|name| (name.as_bytes(), name))
            .collect();
        Self { exact, endings }
    }

    fn find(&self, name: &[u8]) -> Option<&'static str> {
        let ends = |pattern: &&&str| name.ends_with(&pattern.as_bytes()[1..]);
        self.exact
            .get(name)
            .or_else(|| self.endings.iter().find(ends))
            .copied()
    }
}

/// The files of a process in the order in which symbols are bound: the program first, and the C
/// library after any that replaces its functions.
pub(super) fn loaded(process: Pid, wanted: &Wanted) -> Vec<Image> {
    let link = PathBuf::from(format!("/proc/{process}/exe"));
    let program = fs::read_link(&link).unwrap_or_default();
    let maps = fs::read(format!("/proc/{process}/maps")).unwrap_or_default();
    let mut files = code_files(&maps);
    // Later libraries lie lower.
    files.reverse();
    files.sort_by_key(|(path, _)| (*path != program, is_c_library(path)));
    let read = |(path, start): (PathBuf, u64)| {
        // The link still leads to a program that has been rebuilt since.
        let bytes = fs::read(if path == program { &link } else { &path }).ok()?;
        parse(
            &bytes,
            start,
            path == program,
            is_c_library(&path) && path != program,
            wanted,
        )
    };
    files.into_iter().filter_map(read).collect()
}

fn is_c_library(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    C_LIBRARY
        .iter()
        .any(|start| name.starts_with(start.as_bytes()))
}

/// The files that have code mapped, each with the address of its start.
fn code_files(maps: &[u8]) -> Vec<(PathBuf, u64)> {
    let mut starts = HashMap::new();
    let mut files = Vec::new();
    for mapping in Mapping::list(maps) {
        let start = *(starts.entry(mapping.path.clone())).or_insert(mapping.range.start);
        let file = (mapping.path, start);
        if mapping.executable && file.0.is_absolute() && !files.contains(&file) {
            files.push(file);
        }
    }
    files
}

fn parse(
    bytes: &[u8],
    start: u64,
    is_program: bool,
    is_c_library: bool,
    wanted: &Wanted,
) -> Option<Image> {
    let elf = ElfFile64::<LittleEndian>::parse(bytes).ok()?;
    let first = elf.segments().map(|segment| segment.address()).min()?;
    let bias = start.wrapping_sub(first & !(PAGE - 1));
    let mut image = Image {
        is_c_library,
        is_static: true,
        has_symbols: elf.symbols().next().is_some(),
        entry: elf.entry().wrapping_add(bias),
        defined: HashMap::new(),
        imported: HashSet::new(),
    };
    for symbol in elf.dynamic_symbols().filter(ObjectSymbol::is_undefined) {
        let name = symbol.name_bytes().unwrap_or_default();
        image.is_static &= name.is_empty() || symbol.is_weak();
        let fortified = name
            .strip_prefix(b"__")
            .and_then(|it| it.strip_suffix(b"_chk"));
        image.imported.extend(
            [Some(name), fortified]
                .into_iter()
                .flatten()
                .filter_map(|it| wanted.find(it)),
        );
    }
    // An old version of a function is hidden, and nothing that is linked today calls it.
    let versions = elf
        .elf_section_table()
        .versions(LittleEndian, bytes)
        .ok()
        .flatten();
    let is_hidden = |index| {
        versions
            .as_ref()
            .is_some_and(|it| it.version_index(LittleEndian, index).is_hidden())
    };
    let exported = elf.dynamic_symbols().filter(|it| !is_hidden(it.index()));
    let own = elf.symbols().take(if is_program { usize::MAX } else { 0 });
    for symbol in exported.chain(own) {
        let kind = symbol.elf_symbol().st_type();
        if !symbol.is_undefined()
            && [STT_FUNC, STT_GNU_IFUNC].contains(&kind)
            && let Some(name) = wanted.find(symbol.name_bytes().unwrap_or_default())
            // A file's private function may have any name. In a static program, so may the C library's.
            && (!symbol.is_local() || image.is_static || name.starts_with(['_', '*']))
        {
            image.defined.entry(name).or_insert(Function {
                address: symbol.address().wrapping_add(bias),
                is_resolver: kind == STT_GNU_IFUNC,
            });
        }
    }
    Some(image)
}
