//! The functions and data objects that an ELF file names.

use super::{Elf, Section, c_string, records, span};
use crate::items::Function;
use crate::names::LONGEST_NAME;
use crate::range_map::RangeMap;
use itertools::Itertools;
use object::read::elf::{SectionHeader, Sym};
use object::{LittleEndian as LE, elf};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

pub(crate) struct SymbolTable {
    functions: Vec<Function>,
    by_address: RangeMap<usize>,
    by_name: HashMap<String, Vec<u64>>,
    objects: RangeMap<String>,
    resolvers: HashMap<u64, String>,
    undefined: HashSet<String>,
}

struct Symbol {
    name: String,
    range: Range<u64>,
    section_end: u64,
    /// Local symbols are numbered by their source file. Others have none.
    source_file: Option<usize>,
    is_weak: bool,
}

impl Symbol {
    /// Orders aliases so that `free` comes before `__libc_free` and `cfree`, and `strchr` before `index`.
    fn obscurity(&self) -> impl Ord + use<> {
        let underscores = self.name.bytes().take_while(|&byte| byte == b'_').count();
        (
            underscores,
            self.source_file.is_some(),
            self.is_weak,
            self.name.len(),
        )
    }
}

/// Symbols by address, as the tables list them.
#[derive(Default)]
struct Listed {
    functions: BTreeMap<u64, Vec<Symbol>>,
    objects: BTreeMap<u64, Vec<Symbol>>,
    resolvers: BTreeMap<u64, Vec<Symbol>>,
    undefined: HashSet<String>,
}

impl SymbolTable {
    pub fn load<'a>(files: impl IntoIterator<Item = &'a Elf>) -> Self {
        let mut listed = Listed::default();
        for file in files {
            for kind in [elf::SHT_SYMTAB, elf::SHT_DYNSYM] {
                let mut sections = file.sections.iter();
                if let Some(table) = sections.find(|it| it.header.sh_type(LE) == kind) {
                    listed.read(file, table);
                }
            }
        }
        let functions = join_cold_parts(listed.functions);
        let (mut by_name, mut by_address) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (index, function) in functions.iter().enumerate() {
            for name in function.names.iter().cloned() {
                by_name.entry(name).or_default().push(function.entry);
            }
            by_address.extend(function.ranges.iter().map(|range| (range.clone(), index)));
        }
        Self {
            functions,
            by_address: by_address.into_iter().collect(),
            by_name,
            objects: best_aliases(listed.objects)
                .map(|symbol| (symbol.range, symbol.name))
                .collect(),
            resolvers: best_aliases(listed.resolvers)
                .map(|symbol| (symbol.range.start, symbol.name))
                .collect(),
            undefined: listed.undefined,
        }
    }

    pub fn function_at(&self, address: u64) -> Option<&Function> {
        self.functions.get(self.by_address.get(address)?.1)
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn entries_of(&self, name: &str) -> &[u64] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn object_at(&self, address: u64) -> Option<&(Range<u64>, String)> {
        self.objects.get(address)
    }

    /// Where the data objects start whose symbols hold this text.
    pub fn objects_like(&self, text: &str) -> impl Iterator<Item = u64> {
        let like = self.objects.iter().filter(move |it| it.1.contains(text));
        like.map(|it| it.0.start)
    }

    /// This reads the whole table.
    pub fn object_named(&self, name: &str) -> Option<u64> {
        let object = self.objects.iter().find(|it| it.1 == name)?;
        Some(object.0.start)
    }

    /// The indirect function whose resolver starts at `address`.
    pub fn resolved_by(&self, address: u64) -> Option<&str> {
        self.resolvers.get(&address).map(String::as_str)
    }

    /// The names that the file needs from others.
    pub fn undefined(&self) -> impl Iterator<Item = &str> {
        self.undefined.iter().map(String::as_str)
    }

    /// Whether the file defines this function or needs it.
    pub fn mentions(&self, name: &str) -> bool {
        self.by_name.contains_key(name) || self.undefined.contains(name)
    }
}

impl Listed {
    fn read(&mut self, file: &Elf, table: &Section) {
        let strings = file.linked_contents(table);
        let mut source_file = 0;
        for symbol in records::<elf::Sym64<LE>>(&file.contents(table)) {
            if symbol.st_type() == elf::STT_FILE {
                source_file += 1;
            }
            let Some(name) = name_of(symbol, &strings) else {
                continue;
            };
            if symbol.is_undefined(LE) {
                if !symbol.is_weak() {
                    self.undefined.insert(name);
                }
                continue;
            }
            let list = match symbol.st_type() {
                elf::STT_FUNC => &mut self.functions,
                elf::STT_OBJECT => &mut self.objects,
                elf::STT_GNU_IFUNC => &mut self.resolvers,
                _ => continue,
            };
            let Some(section) = file.sections.get(usize::from(symbol.st_shndx(LE).0)) else {
                continue;
            };
            list.entry(symbol.st_value(LE)).or_default().push(Symbol {
                name,
                range: span(symbol.st_value(LE), symbol.st_size(LE)),
                section_end: section.addresses.end,
                source_file: symbol.is_local().then_some(source_file),
                is_weak: symbol.is_weak(),
            });
        }
    }
}

/// The symbol's name without its version.
pub(super) fn name_of(symbol: &elf::Sym64<LE>, strings: &[u8]) -> Option<String> {
    let name = c_string(strings, symbol.st_name(LE) as usize)?;
    let length = memchr::memchr(b'@', name).unwrap_or(name.len());
    let name = &name[..length.min(LONGEST_NAME)];
    (!name.is_empty()).then(|| String::from_utf8_lossy(name).into_owned())
}

fn best_aliases(symbols: BTreeMap<u64, Vec<Symbol>>) -> impl Iterator<Item = Symbol> {
    symbols.into_values().filter_map(|aliases| {
        aliases
            .into_iter()
            .min_by_key(|symbol| (symbol.range.is_empty(), symbol.obscurity()))
    })
}

/// `parse` for `parse.cold` and `parse.cold.2`.
fn hot_name(name: &str) -> Option<&str> {
    name.trim_end_matches(|c: char| c.is_ascii_digit())
        .trim_end_matches('.')
        .strip_suffix(".cold")
}

fn join_cold_parts(mut symbols: BTreeMap<u64, Vec<Symbol>>) -> Vec<Function> {
    symbols
        .values_mut()
        .for_each(|aliases| aliases.sort_by_key(Symbol::obscurity));
    let mut namesakes: HashMap<&str, Vec<&Symbol>> = symbols
        .values()
        .flatten()
        .filter_map(|symbol| Some((hot_name(&symbol.name)?, Vec::new())))
        .collect();
    for symbol in symbols.values().flatten() {
        if let Some(list) = namesakes.get_mut(symbol.name.as_str()) {
            list.push(symbol);
        }
    }
    // Static functions of several source files may share a name.
    let parent_of = |cold: &Symbol| {
        let candidates = namesakes.get(hot_name(&cold.name)?)?.iter();
        candidates.min_by_key(|hot| {
            (
                hot.source_file != cold.source_file,
                hot.source_file.is_some(),
            )
        })
    };

    let mut functions = BTreeMap::new();
    for (&start, aliases) in &symbols {
        let parent = aliases
            .iter()
            .find_map(parent_of)
            .map(|parent| parent.range.start);
        let entry = parent.unwrap_or(start);
        let function = functions.entry(entry).or_insert(Function {
            entry,
            ranges: Vec::new(),
            names: Vec::new(),
        });
        let range = start..end_of(start, aliases, &symbols);
        if parent.is_some() {
            function.ranges.push(range);
        } else {
            function.ranges.insert(0, range);
            let names = aliases.iter().map(|alias| &alias.name);
            function.names.extend(names.unique().cloned());
        }
    }
    functions.into_values().collect()
}

/// Start-up code and hand-written assembly often give no size. Such a function ends at the next, or with its section.
fn end_of(start: u64, aliases: &[Symbol], symbols: &BTreeMap<u64, Vec<Symbol>>) -> u64 {
    aliases
        .iter()
        .map(|alias| alias.range.end)
        .filter(|&end| end > start)
        .max()
        .unwrap_or_else(|| {
            let next = symbols
                .range(start..)
                .nth(1)
                .map_or(u64::MAX, |(&next, _)| next);
            aliases
                .iter()
                .map(|alias| alias.section_end)
                .fold(next, u64::min)
        })
}
