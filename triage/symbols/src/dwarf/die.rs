//! A debugging information entry that can follow its references on its own.

use super::Debug;
use super::unit::{Entry, Origin, Unit};
use crate::Reader;
use gimli::{AttributeValue, DwAt, DwTag, UnitOffset};
use std::iter::{from_fn, successors};
use std::sync::Arc;

/// Chains of references are short, unless damage has made a cycle of them.
pub(super) const LONGEST_CHAIN: usize = 32;

#[derive(Clone)]
pub(crate) struct Die {
    pub(super) debug: Arc<Debug>,
    pub(super) unit: Arc<Unit>,
    entry: Arc<Entry>,
}

impl Die {
    pub(super) fn at(debug: &Arc<Debug>, unit: &Arc<Unit>, offset: UnitOffset) -> Option<Self> {
        Some(Self {
            debug: debug.clone(),
            unit: unit.clone(),
            entry: Arc::new(unit.get().entry(offset).ok()?),
        })
    }

    /// Another entry of the same unit.
    pub(super) fn neighbour(&self, offset: UnitOffset) -> Option<Self> {
        Self::at(&self.debug, &self.unit, offset)
    }

    /// The unit whose line table numbers this entry's files. A split unit uses its skeleton's.
    pub(super) fn unit_with_lines(&self) -> Option<&Arc<Unit>> {
        if self.unit.origin != Origin::Split {
            return Some(&self.unit);
        }
        let id = self.unit.get().dwo_id;
        self.debug.units.iter().find(|unit| unit.get().dwo_id == id)
    }

    pub(super) fn tag(&self) -> DwTag {
        self.entry.tag()
    }

    pub(super) fn offset(&self) -> UnitOffset {
        self.entry.offset()
    }

    pub(super) fn value(&self, name: DwAt) -> Option<AttributeValue<Reader>> {
        self.entry.attr_value(name)
    }

    pub(super) fn has(&self, name: DwAt) -> bool {
        self.entry.has_attr(name)
    }

    pub(super) fn number(&self, name: DwAt) -> Option<u64> {
        self.entry.attr(name)?.udata_value()
    }

    pub(super) fn string(&self, name: DwAt) -> Option<String> {
        self.unit.string(&self.entry, name)
    }

    pub(super) fn follow(&self, name: DwAt) -> Option<Self> {
        let supplement = self.debug.supplement.as_ref().map(|(units, _)| units);
        let (unit, offset) = match (self.value(name)?, self.unit.origin) {
            (AttributeValue::UnitRef(offset), _) => (&self.unit, offset),
            (AttributeValue::DebugInfoRef(offset), Origin::Main) => {
                self.debug.units.entry_at(offset)?
            }
            (AttributeValue::DebugInfoRef(offset), Origin::Split) => {
                (&self.unit, offset.to_unit_offset(&self.unit.get().header)?)
            }
            (AttributeValue::DebugInfoRef(offset) | AttributeValue::DebugInfoRefSup(offset), _) => {
                supplement?.entry_at(offset)?
            }
            (AttributeValue::DebugTypesRef(signature), _) => {
                self.debug.units.type_signed(signature)?
            }
            _ => return None,
        };
        Self::at(&self.debug, unit, offset)
    }

    /// This entry, then the abstract instance and the declaration that it takes its other attributes from.
    pub(super) fn lineage(&self) -> impl Iterator<Item = Self> + use<> {
        let origin = |die: &Self| {
            die.follow(gimli::DW_AT_abstract_origin)
                .or_else(|| die.follow(gimli::DW_AT_specification))
        };
        successors(Some(self.clone()), origin).take(LONGEST_CHAIN)
    }

    pub fn name(&self) -> Option<String> {
        self.lineage().find_map(|die| die.string(gimli::DW_AT_name))
    }

    pub(super) fn linkage_name(&self) -> Option<String> {
        self.lineage().find_map(|die| {
            die.string(gimli::DW_AT_linkage_name)
                .or_else(|| die.string(gimli::DW_AT_MIPS_linkage_name))
        })
    }

    /// The name behind those of the namespaces and classes that declare it.
    pub(super) fn qualified_name(&self) -> Option<String> {
        let mut parts = vec![self.name()?];
        let declaration = self.lineage().last()?;
        let namespaces = &declaration.unit.index().namespaces;
        let enclosing = namespaces.holding(declaration.offset().0 as u64);
        for outer in enclosing
            .take(LONGEST_CHAIN)
            .filter_map(|(_, offset)| declaration.neighbour(*offset))
        {
            let anonymous =
                || (outer.tag() == gimli::DW_TAG_namespace).then(|| "(anonymous namespace)".into());
            parts.extend(outer.name().or_else(anonymous));
        }
        parts.reverse();
        Some(parts.join("::"))
    }

    pub(super) fn children(&self) -> Vec<Self> {
        let unit = self.unit.get();
        let Ok(mut tree) = unit.entries_tree(Some(self.offset())) else {
            return Vec::new();
        };
        let Ok(root) = tree.root() else {
            return Vec::new();
        };
        let mut children = root.children();
        from_fn(|| Some(children.next().ok()??.entry().clone()))
            .map(|entry| Self {
                debug: self.debug.clone(),
                unit: self.unit.clone(),
                entry: Arc::new(entry),
            })
            .collect()
    }
}
