//! A module's DWARF. Units are parsed one by one as questions reach them, so damage in one spares the others.

mod die;
mod members;
mod site;
mod types;
mod unit;
mod variables;

pub use members::{Field, Part, Selector};
pub(crate) use site::{Site, declaration};
pub use types::{Shape, Type};
pub(crate) use variables::Locals;
pub use variables::{Piece, Variable};

use crate::elf::{Elf, debug_file, reader, span};
use crate::memo::Memo;
use crate::range_map::RangeMap;
use crate::{DebugInfo, Reader};
use die::Die;
use gimli::{Dwarf, SectionId, UnitOffset};
use itertools::Itertools;
use std::collections::HashSet;
use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use unit::split::SplitFiles;
use unit::{Origin, Unit, Units, lines};

/// Parts of the source paths of runtimes that bring debug info of their own into a build.
const RUNTIME_SOURCES: &[&str] = &[
    "compiler-rt",
    "libsanitizer",
    "/rustc/",
    "/rust/deps",
    "sysdeps/",
    "/libgcc/",
    "aflpp_driver",
];

pub(crate) struct Debug {
    units: Units,
    /// What dwz moved out, and from which file it was read.
    supplement: Option<(Units, PathBuf)>,
    split_files: SplitFiles,
    /// Linkers leave the addresses of dropped code at or near 0, below this.
    code_start: u64,
    by_address: OnceLock<RangeMap<usize>>,
    definitions: Memo<String, Option<(Arc<Unit>, UnitOffset)>>,
}

impl Debug {
    /// Reads the DWARF of `module` out of `file`, which may be the module itself.
    pub fn load(module: &Elf, file: &Elf, debug_root: &Path) -> Option<Arc<Self>> {
        let mut dwarf = sections(file, |id| Some(id.name()));
        let supplement = debug_file::supplementary(file, debug_root).map(|shared| {
            let sections = Arc::new(sections(&shared, |id| Some(id.name())));
            dwarf.sup = Some(sections.clone());
            (Units::new(sections, Origin::Supplement), shared.path)
        });
        let code = module.segments.iter().filter(|segment| segment.is_code);
        Some(Arc::new(Self {
            units: Units::new(Arc::new(dwarf), Origin::Main),
            supplement,
            split_files: SplitFiles::beside(&module.path),
            code_start: code.map(|segment| segment.addresses.start).min()?.max(2),
            by_address: OnceLock::new(),
            definitions: Memo::default(),
        }))
    }

    /// The units of the main file that claim `address`.
    fn units_at(&self, address: u64) -> impl Iterator<Item = &Arc<Unit>> {
        let by_address = self.by_address.get_or_init(|| self.index_units());
        by_address
            .holding(address)
            .filter_map(|(_, index)| self.units.get(*index))
    }

    /// `.debug_aranges` saves parsing a unit to learn its addresses, but clang does not write it.
    fn index_units(&self) -> RangeMap<usize> {
        let mut ranges = Vec::new();
        let mut headers = self.units.dwarf.debug_aranges.headers();
        while let Ok(Some(header)) = headers.next() {
            let Some(index) = self.units.index_of(header.debug_info_offset()) else {
                continue;
            };
            let mut entries = header.entries();
            while let Ok(Some(entry)) = entries.next() {
                ranges.push((span(entry.address(), entry.length()), index));
            }
        }
        let listed: HashSet<usize> = ranges.iter().map(|(_, index)| *index).collect();
        for index in (0..self.units.len()).filter(|index| !listed.contains(index)) {
            let own = self.units.get(index).map(|unit| unit.ranges());
            ranges.extend(own.into_iter().flatten().map(|range| (range, index)));
        }
        ranges
            .into_iter()
            .filter(|(range, _)| range.start >= self.code_start)
            .collect()
    }

    /// The unit that holds the entries of `unit`: its split half, if it has one that can be found.
    fn contents_of<'a>(&'a self, unit: &'a Arc<Unit>) -> &'a Arc<Unit> {
        unit.split
            .get_or_init(|| self.split_files.load(unit))
            .as_ref()
            .map_or(unit, |split| &split.unit)
    }

    fn all_contents(&self) -> impl Iterator<Item = &Arc<Unit>> {
        let shared = self.supplement.iter().flat_map(|(units, _)| units.iter());
        self.units
            .iter()
            .map(|unit| self.contents_of(unit))
            .chain(shared)
    }

    /// The variable that starts at `address`.
    pub fn global_at(self: &Arc<Self>, address: u64) -> Option<Die> {
        self.all_contents()
            .find_map(|unit| Die::at(self, unit, *unit.index().globals.get(&address)?))
    }

    /// The definition of a struct, class or union that the unit of `declaration` only declares.
    fn definition_of(self: &Arc<Self>, declaration: &Die) -> Option<Die> {
        let (name, full_name) = (declaration.name()?, declaration.qualified_name()?);
        let search = |unit: &Arc<Unit>| {
            let mut namesakes = unit
                .index()
                .types
                .get(&name)?
                .iter()
                .filter_map(|&offset| Die::at(self, unit, offset));
            let found = namesakes.find(|die| die.qualified_name().as_ref() == Some(&full_name))?;
            Some((unit.clone(), found.offset()))
        };
        let (unit, offset) = self
            .definitions
            .get(full_name.clone(), || self.all_contents().find_map(search))?;
        Die::at(self, &unit, offset)
    }

    /// The units that are not a linked-in runtime's.
    fn own_units(&self) -> impl Iterator<Item = &Arc<Unit>> {
        let is_own = |unit: &&Arc<Unit>| {
            let source = unit.source_path();
            unit.get().line_program.is_some()
                && !RUNTIME_SOURCES
                    .iter()
                    .any(|runtime| source.contains(runtime))
        };
        self.units.iter().filter(is_own)
    }

    /// The compiler of each of those.
    pub fn producers(&self) -> Vec<String> {
        let units = self.own_units().map(|unit| self.contents_of(unit));
        units.filter_map(|unit| unit.producer()).collect()
    }

    pub fn level(&self) -> DebugInfo {
        let mut own = self.own_units().peekable();
        if own.peek().is_none() {
            DebugInfo::None
        } else if own.any(|unit| self.contents_of(unit).index().has_types) {
            DebugInfo::Full
        } else {
            DebugInfo::LinesOnly
        }
    }

    /// The files of every line table.
    pub fn source_files(&self) -> HashSet<String> {
        let mut files = HashSet::new();
        for unit in self.units.iter().chain(self.all_contents()) {
            let entries = unit.get();
            let table = entries.line_program.as_ref();
            let count = table.map_or(0, |table| table.header().file_names().len() as u64);
            // Files count from 1 before DWARF 5, and from 0 since.
            files.extend((0..=count).filter_map(|index| lines::file_path(unit, index)));
        }
        files
    }

    /// The `.dwo`, `.dwp` and dwz files that hold parts of this debug info.
    pub fn other_files(&self) -> Vec<PathBuf> {
        let split = self.units.iter().filter_map(|unit| {
            self.contents_of(unit);
            Some(&unit.split.get()?.as_ref()?.path)
        });
        let paths = self.supplement.iter().map(|(_, path)| path).chain(split);
        paths.unique().cloned().collect()
    }
}

fn sections(file: &Elf, name_of: impl Fn(SectionId) -> Option<&'static str>) -> Dwarf<Reader> {
    let Ok(dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(section(file, id, name_of(id))));
    dwarf
}

fn section(file: &Elf, id: SectionId, name: Option<&str>) -> Reader {
    let is_unused = matches!(
        id,
        SectionId::DebugMacinfo | SectionId::DebugMacro | SectionId::DebugNames
    );
    let name = name.filter(|_| !is_unused);
    reader(name.map(|it| file.contents_of(it)).unwrap_or_default())
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
