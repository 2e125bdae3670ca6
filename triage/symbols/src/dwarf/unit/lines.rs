//! A unit's line table.

use super::Unit;
use crate::Reader;
use crate::dwarf::text;
use crate::elf::{reader, span};
use crate::memo::Memo;
use addr2line::{Context, Location};
use gimli::{Dwarf, Reader as _, Section};
use parking_lot::Mutex;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Default)]
pub(crate) struct Position {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

/// addr2line's context cannot be shared between threads, so each unit has its own and threads seldom meet at one.
pub(crate) struct Lines {
    context: Mutex<Context<Reader>>,
    tidy_paths: Memo<String, String>,
}

impl Lines {
    pub fn load(unit: &Unit) -> Option<Self> {
        let (whole, header) = (&unit.dwarf, &unit.get().unit.header);
        let mut own_entries = whole.debug_info.reader().clone();
        own_entries.skip(header.debug_info_offset()?.0).ok()?;
        own_entries.truncate(header.length_including_self()).ok()?;
        let blank = || Dwarf::load(|_| Ok::<_, ()>(reader([]))).ok();
        let shared_strings = whole.sup().and_then(|shared| {
            Some(Dwarf {
                debug_str: shared.debug_str.clone(),
                ..blank()?
            })
        });
        let alone = Dwarf {
            debug_info: own_entries.into(),
            debug_abbrev: whole.debug_abbrev.clone(),
            debug_addr: whole.debug_addr.clone(),
            debug_line: whole.debug_line.clone(),
            debug_line_str: whole.debug_line_str.clone(),
            debug_str: whole.debug_str.clone(),
            debug_str_offsets: whole.debug_str_offsets.clone(),
            ranges: whole.ranges.clone(),
            sup: shared_strings.map(Arc::new),
            ..blank()?
        };
        Some(Self {
            context: Mutex::new(Context::from_dwarf(alone).ok()?),
            tidy_paths: Memo::default(),
        })
    }

    pub fn at(&self, address: u64) -> Option<Position> {
        let context = self.context.lock();
        let Location { file, line, column } = context.find_location(address).ok()??;
        let file = file.map(|file| self.tidy_paths.get(file.into(), || tidy(Path::new(file))));
        Some(Position {
            file,
            line: line.filter(|&line| line > 0),
            column: column.filter(|&column| column > 0),
        })
    }

    /// The stretches of code around `window` that have a line.
    pub fn numbered_rows(&self, window: Range<u64>) -> Vec<Range<u64>> {
        let context = self.context.lock();
        let rows = context
            .find_location_range(window.start, window.end)
            .into_iter()
            .flatten();
        rows.filter(|(_, _, location)| location.line.is_some_and(|line| line > 0))
            .map(|(start, size, _)| span(start, size))
            .collect()
    }
}

/// The full path of a file of the unit's line table, spelled as [`Lines::at`] spells it.
pub(crate) fn file_path(unit: &Unit, index: u64) -> Option<String> {
    let unit = unit.get();
    let header = unit.line_program.as_ref()?.header();
    let file = header
        .file(index)
        .filter(|_| index > 0 || header.version() >= 5)?;
    let mut path = PathBuf::from(unit.comp_dir.as_deref().map(text).unwrap_or_default());
    // Directory 0 is the compilation directory again.
    for part in file
        .directory(header)
        .filter(|_| file.directory_index() != 0)
        .into_iter()
        .chain([file.path_name()])
    {
        path.push(text(&unit.attr_string(part).ok()?));
    }
    Some(tidy(&path))
}

/// Removes `.` and `..`, so that a header has one name however it was included.
fn tidy(path: &Path) -> String {
    let mut tidied = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidied.file_name().is_some() => {
                // `..` leaves the folder that a link points to, not the one that holds the link.
                if tidied.is_absolute() && tidied.is_symlink() {
                    tidied = tidied.canonicalize().unwrap_or(tidied);
                }
                tidied.pop();
            }
            _ => tidied.push(component),
        }
    }
    tidied.to_string_lossy().into_owned()
}
