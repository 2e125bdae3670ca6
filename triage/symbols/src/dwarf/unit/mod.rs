//! The units of one file, each parsed on first use.

pub(super) mod index;
pub(super) mod lines;
pub(super) mod scopes;
pub(super) mod split;

use super::text;
use crate::Reader;
use crate::memo::Memo;
use gimli::{
    DebugInfoOffset, DebugTypeSignature, DebuggingInformationEntry, Dwarf, UnitHeader, UnitOffset,
    UnitRef, UnitType,
};
use index::Index;
use lines::Lines;
use scopes::Scopes;
use split::Split;
use std::collections::HashMap;
use std::iter::from_fn;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub(super) type Entry = DebuggingInformationEntry<Reader>;

/// Which file a unit is in, which decides what its references to other units mean.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Main,
    Supplement,
    Split,
}

/// A field or base class.
pub(super) struct Member {
    pub entry: UnitOffset,
    pub start: u64,
    /// Absent for a flexible array, which holds whatever follows.
    pub size: Option<u64>,
    pub bits: Option<Range<u64>>,
}

pub(crate) struct Unit {
    pub(super) origin: Origin,
    pub(super) dwarf: Arc<Dwarf<Reader>>,
    pub(super) split: OnceLock<Option<Split>>,
    pub(super) members: Memo<UnitOffset, Arc<[Member]>>,
    parsed: gimli::Unit<Reader>,
    index: OnceLock<Index>,
    lines: OnceLock<Option<Lines>>,
    scopes: Memo<UnitOffset, Arc<Scopes>>,
}

impl Unit {
    pub(super) fn new(
        dwarf: Arc<Dwarf<Reader>>,
        parsed: gimli::Unit<Reader>,
        origin: Origin,
    ) -> Arc<Self> {
        Arc::new(Self {
            origin,
            dwarf,
            parsed,
            split: OnceLock::new(),
            members: Memo::default(),
            index: OnceLock::new(),
            lines: OnceLock::new(),
            scopes: Memo::default(),
        })
    }

    pub fn get(&self) -> UnitRef<'_, Reader> {
        self.parsed.unit_ref(&self.dwarf)
    }

    pub(super) fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::build(self))
    }

    pub(super) fn lines(&self) -> Option<&Lines> {
        self.lines.get_or_init(|| Lines::load(self)).as_ref()
    }

    pub(super) fn scopes(&self, function: UnitOffset) -> Arc<Scopes> {
        self.scopes
            .get(function, || Arc::new(Scopes::build(self, function)))
    }

    fn root(&self) -> Option<Entry> {
        self.parsed.entry(self.parsed.root_offset()).ok()
    }

    pub(super) fn string(&self, entry: &Entry, name: gimli::DwAt) -> Option<String> {
        Some(text(&self.get().attr_string(entry.attr_value(name)?).ok()?))
    }

    pub(super) fn ranges(&self) -> Vec<Range<u64>> {
        self.root()
            .map(|root| self.ranges_of(&root))
            .unwrap_or_default()
    }

    pub(super) fn ranges_of(&self, entry: &Entry) -> Vec<Range<u64>> {
        let Ok(mut ranges) = self.get().die_ranges(entry) else {
            return Vec::new();
        };
        from_fn(|| ranges.next().ok().flatten())
            .map(|range| range.begin..range.end)
            .collect()
    }

    /// `None` for the units that dwz makes, which name no language.
    pub(super) fn is_c(&self) -> Option<bool> {
        use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99};
        Some(matches!(
            self.root()?.attr_value(gimli::DW_AT_language)?,
            gimli::AttributeValue::Language(
                DW_LANG_C | DW_LANG_C89 | DW_LANG_C99 | DW_LANG_C11 | DW_LANG_C17
            )
        ))
    }

    /// The compiler, in its own words.
    pub(super) fn producer(&self) -> Option<String> {
        self.string(&self.root()?, gimli::DW_AT_producer)
    }

    pub(super) fn source_path(&self) -> String {
        let parts = [&self.parsed.comp_dir, &self.parsed.name]
            .map(|part| part.as_deref().map(text).unwrap_or_default());
        parts.join("/")
    }
}

/// Parsed on first use. `None` if it is damaged.
type LazyUnit = OnceLock<Option<Arc<Unit>>>;

pub(super) struct Units {
    pub dwarf: Arc<Dwarf<Reader>>,
    origin: Origin,
    /// The units of `.debug_info` in order, then those of `.debug_types`.
    slots: Vec<(UnitHeader<Reader>, LazyUnit)>,
    signatures: HashMap<DebugTypeSignature, (usize, UnitOffset)>,
}

impl Units {
    pub fn new(dwarf: Arc<Dwarf<Reader>>, origin: Origin) -> Self {
        let (mut units, mut type_units) = (dwarf.units(), dwarf.type_units());
        let headers = from_fn(|| units.next().ok().flatten())
            .chain(from_fn(|| type_units.next().ok().flatten()));
        let slots: Vec<_> = headers.map(|header| (header, OnceLock::new())).collect();
        let signatures =
            slots
                .iter()
                .enumerate()
                .filter_map(|(index, (header, _))| match header.type_() {
                    UnitType::Type {
                        type_signature,
                        type_offset,
                    } => Some((type_signature, (index, type_offset))),
                    _ => None,
                });
        Self {
            signatures: signatures.collect(),
            dwarf,
            origin,
            slots,
        }
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn get(&self, index: usize) -> Option<&Arc<Unit>> {
        let (header, unit) = self.slots.get(index)?;
        let parse = || {
            Some(Unit::new(
                self.dwarf.clone(),
                self.dwarf.unit(header.clone()).ok()?,
                self.origin,
            ))
        };
        unit.get_or_init(parse).as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Unit>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    pub fn index_of(&self, offset: DebugInfoOffset) -> Option<usize> {
        let started = self.slots.partition_point(|(header, _)| {
            header
                .debug_info_offset()
                .is_some_and(|start| start <= offset)
        });
        started.checked_sub(1)
    }

    pub fn entry_at(&self, offset: DebugInfoOffset) -> Option<(&Arc<Unit>, UnitOffset)> {
        let unit = self.get(self.index_of(offset)?)?;
        Some((unit, offset.to_unit_offset(&unit.parsed.header)?))
    }

    pub fn type_signed(&self, signature: DebugTypeSignature) -> Option<(&Arc<Unit>, UnitOffset)> {
        let &(index, offset) = self.signatures.get(&signature)?;
        Some((self.get(index)?, offset))
    }
}
