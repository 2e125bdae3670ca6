//! Symbolises the stacks that a report prints.

use rootward_finding::Place;
use rootward_sanitizer::{Frame, Report, SourceLocation};
use rootward_symbols::{FileAddress, Symbols};
use rootward_timeline::Timeline;
use std::fmt::Write;
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub(crate) struct Symboliser<'a> {
    pub symbols: &'a Symbols,
    /// The files known to be in the process, for where only a module's name is given.
    modules: Vec<PathBuf>,
}

impl<'a> Symboliser<'a> {
    pub(crate) fn new(symbols: &'a Symbols, program: &Path) -> Self {
        let modules = vec![program.canonicalize().unwrap_or_else(|_| program.into())];
        Self { symbols, modules }
    }

    /// These come first, since a wrapper script may share its name with the program that it starts.
    pub(crate) fn add_modules(&mut self, timeline: &dyn Timeline) {
        let code = timeline.mappings().iter().filter(|at| at.executable);
        self.modules.splice(..0, code.map(|at| at.path.clone()));
    }

    pub(crate) fn is_linked_runtime(&self, place: &Place) -> bool {
        let is_runtime = |path| {
            self.symbols
                .is_linked_runtime(path, FileAddress(place.offset))
        };
        self.file(Path::new(&place.module)).is_some_and(is_runtime)
    }

    pub(crate) fn stack(&self, frames: &[Frame]) -> Vec<Place> {
        let places = |frame| {
            self.look_up(frame)
                .unwrap_or_else(|| vec![as_printed(frame)])
        };
        frames.iter().flat_map(places).collect()
    }

    /// The report's text, with functions and lines in place of bare offsets.
    pub(crate) fn text(&self, report: &Report) -> String {
        let mut text = String::new();
        let mut number = 0;
        for line in report.text.lines() {
            let Some((index, frame)) = Frame::parse(line) else {
                text.extend([line, "\n"]);
                continue;
            };
            if index == 0 {
                number = 0;
            }
            for place in self.stack(&[frame]) {
                let function = place.function.as_deref().unwrap_or("??");
                let _ = writeln!(text, "    #{number} {function} {place}");
                number += 1;
            }
        }
        text
    }

    fn look_up(&self, frame: &Frame) -> Option<Vec<Place>> {
        if frame.location.is_some() {
            return None;
        }
        let path = self.file(frame.module.as_deref()?)?;
        let places = self
            .symbols
            .places_in_file(path, FileAddress(frame.offset?));
        let is_better = frame.function.is_none() || places.first()?.function.is_some();
        (is_better && !places.is_empty()).then_some(places)
    }

    /// The path is the target's word, and may have been mangled on its way through UTF-8.
    fn file<'p>(&'p self, printed: &'p Path) -> Option<&'p Path> {
        if printed.is_absolute() && printed.is_file() {
            return Some(printed);
        }
        let mut known = self.modules.iter().map(PathBuf::as_path);
        known.find(|path| file_name(path) == file_name(printed))
    }
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

fn as_printed(frame: &Frame) -> Place {
    Place {
        module: frame.module.as_deref().map(file_name).unwrap_or_default(),
        offset: frame.offset.or(frame.pc).unwrap_or_default(),
        function: frame.function.clone(),
        ..frame.location.as_ref().map(place_of).unwrap_or_default()
    }
}

pub(crate) fn place_of(location: &SourceLocation) -> Place {
    Place {
        file: Some(location.file.clone()),
        line: Some(location.line),
        column: location.column,
        ..Place::default()
    }
}
