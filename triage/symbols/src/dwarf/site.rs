//! An instruction as the debug info sees it, and the places in the source that it stands for.

use super::Debug;
use super::die::Die;
use super::unit::Unit;
use super::unit::lines::{Position, file_path};
use super::unit::scopes::Scopes;
use crate::{FileAddress, Function, names};
use gimli::UnitOffset;
use rootward_finding::Place;
use std::sync::Arc;

/// How many bytes to either side an instruction without a line may borrow one from.
const NEARBY: u64 = 4096;

pub(crate) struct Site {
    pub(super) address: u64,
    /// The unit of the main file, which has the line table even when the entries are split off.
    unit: Arc<Unit>,
    /// Absent for assembly, and where clang wrote line tables only and inlined nothing.
    pub(super) function: Option<(Die, Arc<Scopes>)>,
}

impl Site {
    pub fn find(debug: &Arc<Debug>, FileAddress(address): FileAddress) -> Option<Self> {
        let described = debug.units_at(address).find_map(|unit| {
            let contents = debug.contents_of(unit);
            let &(_, offset) = contents
                .index()
                .functions
                .holding(address)
                .find(|(range, _)| range.start >= debug.code_start)?;
            Some((
                unit,
                Some((Die::at(debug, contents, offset)?, contents.scopes(offset))),
            ))
        });
        let (unit, function) =
            described.or_else(|| Some((debug.units_at(address).next()?, None)))?;
        Some(Self {
            address,
            unit: unit.clone(),
            function,
        })
    }

    /// Adds to `known`, which is what the symbol table says, and makes a place for each inlined call.
    pub fn places(&self, known: &Place, physical: Option<&Function>) -> Vec<Place> {
        let mut position = self.row(self.address).unwrap_or_default();
        let Some((function, scopes)) = &self.function else {
            let function_line = physical.and_then(|physical| self.row(physical.entry)?.line);
            let Position { file, line, column } = self.with_line(position, None, physical);
            return vec![Place {
                file,
                line,
                column,
                function_line,
                ..known.clone()
            }];
        };
        let mut places = Vec::new();
        for offset in scopes.frames(self.address) {
            let frame = function.neighbour(offset);
            let physical_here = physical.filter(|_| offset == function.offset());
            let Position { file, line, column } = self.with_line(position, Some(offset), physical);
            let declared = frame
                .iter()
                .flat_map(Die::lineage)
                .find_map(|die| positive(&die, gimli::DW_AT_decl_line));
            let function_line =
                declared.or_else(|| self.position_in(offset, physical_here?.entry)?.line);
            let symbol = physical_here.and_then(|physical| physical.names.first());
            let function = frame
                .as_ref()
                .and_then(|frame| function_name(frame, symbol));
            places.push(Place {
                function,
                file,
                line,
                column,
                function_line,
                ..known.clone()
            });
            position = frame
                .map(|frame| self.call_position(&frame))
                .unwrap_or_default();
        }
        places
    }

    fn row(&self, address: u64) -> Option<Position> {
        self.unit.lines()?.at(address)
    }

    fn call_position(&self, inlined: &Die) -> Position {
        Position {
            file: inlined
                .number(gimli::DW_AT_call_file)
                .and_then(|index| file_path(&self.unit, index)),
            line: positive(inlined, gimli::DW_AT_call_line),
            column: positive(inlined, gimli::DW_AT_call_column),
        }
    }

    /// Where `frame` stands at `address`: at that row, or at the inlined call that the row is part of.
    fn position_in(&self, frame: UnitOffset, address: u64) -> Option<Position> {
        let (function, scopes) = self.function.as_ref()?;
        let frames: Vec<_> = scopes.frames(address).collect();
        match frames
            .iter()
            .position(|&offset| offset == frame)?
            .checked_sub(1)
        {
            Some(callee) => Some(self.call_position(&function.neighbour(frames[callee])?)),
            None => self.row(address),
        }
    }

    /// Code merged from several lines has line 0. It takes the nearest line of the same frame, without a column.
    fn with_line(
        &self,
        position: Position,
        frame: Option<UnitOffset>,
        physical: Option<&Function>,
    ) -> Position {
        let nearest = || {
            let part = physical?
                .ranges
                .iter()
                .find(|range| range.contains(&self.address))?;
            let window = part.start.max(self.address.saturating_sub(NEARBY))
                ..part.end.min(self.address.saturating_add(NEARBY));
            let rows = self.unit.lines()?.numbered_rows(window);
            let mut addresses: Vec<u64> = rows
                .iter()
                .map(|row| self.address.min(row.end.saturating_sub(1)).max(row.start))
                .collect();
            addresses.sort_by_key(|address| address.abs_diff(self.address));
            let mut positions = addresses.into_iter().filter_map(|address| match frame {
                Some(frame) => self.position_in(frame, address),
                None => self.row(address),
            });
            positions
                .find(|found| found.line.is_some())
                .map(|found| Position {
                    column: None,
                    ..found
                })
        };
        if position.line.is_some() {
            position
        } else {
            nearest().unwrap_or(position)
        }
    }
}

/// The line that declares a global variable.
pub(crate) fn declaration(variable: &Die) -> Option<Place> {
    let file = variable
        .lineage()
        .find_map(|die| file_path(die.unit_with_lines()?, die.number(gimli::DW_AT_decl_file)?));
    let line = variable
        .lineage()
        .find_map(|die| positive(&die, gimli::DW_AT_decl_line));
    Some(Place {
        file: Some(file?),
        line: Some(line?),
        ..Place::default()
    })
}

fn positive(die: &Die, name: gimli::DwAt) -> Option<u32> {
    u32::try_from(die.number(name)?)
        .ok()
        .filter(|&number| number > 0)
}

/// A mangled name is the fullest. Line tables alone, and gcc's static functions, have one only in the symbol table.
fn function_name(frame: &Die, symbol: Option<&String>) -> Option<String> {
    let mangled = frame
        .linkage_name()
        .into_iter()
        .chain(symbol.cloned())
        .find(|name| names::is_mangled(name));
    mangled
        .map(|name| names::readable(&name))
        .or_else(|| frame.qualified_name())
        .or_else(|| symbol.map(|name| names::readable(name)))
}
