//! What one pass over a unit finds, so that later questions need no search.

use super::{Entry, Unit};
use crate::range_map::RangeMap;
use gimli::{AttributeValue, DwTag, Operation, UnitOffset};
use std::collections::HashMap;
use std::ops::Range;

pub(crate) struct Index {
    pub functions: RangeMap<UnitOffset>,
    /// Variables at fixed addresses.
    pub globals: HashMap<u64, UnitOffset>,
    /// Definitions of structs, classes and unions by their own, unqualified names.
    pub types: HashMap<String, Vec<UnitOffset>>,
    /// The first typedef of each type.
    pub typedefs: HashMap<UnitOffset, UnitOffset>,
    /// The stretch of the unit that each namespace or class encloses.
    pub namespaces: RangeMap<UnitOffset>,
    pub has_types: bool,
}

pub(crate) fn is_aggregate(tag: DwTag) -> bool {
    matches!(
        tag,
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type
    )
}

#[derive(Default)]
struct Builder {
    functions: Vec<(Range<u64>, UnitOffset)>,
    globals: HashMap<u64, UnitOffset>,
    types: HashMap<String, Vec<UnitOffset>>,
    typedefs: HashMap<UnitOffset, UnitOffset>,
    namespaces: Vec<(Range<u64>, UnitOffset)>,
    has_types: bool,
}

impl Index {
    pub fn build(unit: &Unit) -> Self {
        let mut builder = Builder::default();
        // What was read before any damage is still good.
        let _ = builder.scan(unit);
        Self {
            functions: builder.functions.into_iter().collect(),
            namespaces: builder.namespaces.into_iter().collect(),
            globals: builder.globals,
            types: builder.types,
            typedefs: builder.typedefs,
            has_types: builder.has_types,
        }
    }
}

impl Builder {
    fn scan(&mut self, unit: &Unit) -> gimli::Result<()> {
        let parsed = unit.get();
        let mut entries = parsed.entries_raw(None)?;
        let mut entry = Entry::null();
        let mut open_namespaces: Vec<(isize, UnitOffset)> = Vec::new();
        while !entries.is_empty() {
            let (offset, depth) = (entries.next_offset(), entries.next_depth());
            let Some(abbreviation) = entries.read_abbreviation()? else {
                if let Some((_, start)) = open_namespaces.pop_if(|(outer, _)| *outer + 1 == depth) {
                    self.namespaces
                        .push((start.0 as u64 + 1..offset.0 as u64, start));
                }
                continue;
            };
            let (tag, attributes) = (abbreviation.tag(), abbreviation.attributes());
            let has = |name| attributes.iter().any(|attribute| attribute.name() == name);
            self.has_types = self.has_types || has(gimli::DW_AT_type);
            if abbreviation.has_children() && (tag == gimli::DW_TAG_namespace || is_aggregate(tag))
            {
                open_namespaces.push((depth, offset));
            }
            let is_wanted = match tag {
                gimli::DW_TAG_subprogram => has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges),
                gimli::DW_TAG_variable => has(gimli::DW_AT_location),
                gimli::DW_TAG_typedef => true,
                _ => is_aggregate(tag) && !has(gimli::DW_AT_declaration),
            };
            if is_wanted {
                (entry.tag, entry.offset) = (tag, offset);
                entry.attrs.clear();
                entries.read_attributes(attributes, &mut entry.attrs)?;
                self.add(unit, &entry);
            } else {
                entries.skip_attributes(attributes)?;
            }
        }
        Ok(())
    }

    fn add(&mut self, unit: &Unit, entry: &Entry) {
        match entry.tag {
            gimli::DW_TAG_subprogram => {
                for range in unit.ranges_of(entry) {
                    self.functions.push((range, entry.offset));
                }
            }
            gimli::DW_TAG_variable => self
                .globals
                .extend(fixed_address(unit, entry).map(|address| (address, entry.offset))),
            gimli::DW_TAG_typedef => {
                if let Some(AttributeValue::UnitRef(target)) = entry.attr_value(gimli::DW_AT_type) {
                    self.typedefs.entry(target).or_insert(entry.offset);
                }
            }
            _ => {
                if let Some(name) = unit.string(entry, gimli::DW_AT_name) {
                    self.types.entry(name).or_default().push(entry.offset);
                }
            }
        }
    }
}

fn fixed_address(unit: &Unit, variable: &Entry) -> Option<u64> {
    let mut operations = variable
        .attr(gimli::DW_AT_location)?
        .exprloc_value()?
        .operations(unit.get().encoding());
    let address = match operations.next().ok()?? {
        Operation::Address { address } => address,
        Operation::AddressIndex { index } => unit.get().address(index).ok()?,
        _ => return None,
    };
    // With more operations the address is only a part of the variable, or its value.
    operations.next().ok()?.is_none().then_some(address)
}
