//! One executable or library, in its own addresses. Each table is loaded when first needed.

use crate::call_frames::{CallFrames, Row, lsda};
use crate::dwarf::{Debug, Locals, Site};
use crate::elf::linked_runtime::LinkedRuntime;
use crate::elf::symbol_table::SymbolTable;
use crate::elf::{Elf, debug_file, imports, span};
use crate::memo::Memo;
use crate::{FileAddress, Function, InspectError, Type, names};
use rootward_finding::Place;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

/// A cause never lies in these libraries. Their DWARF is large, and their separate debug files are
/// installed on some machines only, so neither is read: answers are quick and the same everywhere.
const RUNTIMES: &[&str] = &[
    "ld",
    "ld-linux-x86-64",
    "libc",
    "libm",
    "libdl",
    "librt",
    "libpthread",
    "libgcc_s",
    "libstdc++",
    "libc++",
    "libc++abi",
    "libasan",
    "liblsan",
    "libtsan",
    "libubsan",
];

/// A global or static variable.
#[derive(Clone, Debug)]
pub struct DataObject {
    /// Its demangled name.
    pub name: String,
    /// Its bytes.
    pub range: Range<u64>,
    /// Its type, given debug info.
    pub ty: Option<Type>,
    /// The line that declares it, given debug info.
    pub declared: Option<Place>,
}

pub(crate) struct Module {
    pub elf: Elf,
    debug_root: Arc<Path>,
    separate: OnceLock<Option<Elf>>,
    symbols: OnceLock<SymbolTable>,
    imports: OnceLock<HashMap<u64, String>>,
    linked_runtime: OnceLock<LinkedRuntime>,
    debug: OnceLock<Option<Arc<Debug>>>,
    eh_frame: OnceLock<Option<CallFrames>>,
    debug_frame: OnceLock<Option<CallFrames>>,
    rows: Memo<FileAddress, Option<Arc<Row>>>,
    places: Memo<FileAddress, Vec<Place>>,
    locals: Memo<FileAddress, Option<Arc<Locals>>>,
    objects: Memo<u64, DataObject>,
}

impl Module {
    pub fn open(path: &Path, debug_root: Arc<Path>) -> Result<Self, InspectError> {
        Ok(Self {
            elf: Elf::open(path)?,
            debug_root,
            separate: OnceLock::new(),
            symbols: OnceLock::new(),
            imports: OnceLock::new(),
            linked_runtime: OnceLock::new(),
            debug: OnceLock::new(),
            eh_frame: OnceLock::new(),
            debug_frame: OnceLock::new(),
            rows: Memo::default(),
            places: Memo::default(),
            locals: Memo::default(),
            objects: Memo::default(),
        })
    }

    pub fn separate_file(&self) -> Option<&Elf> {
        if self.is_runtime() {
            return None;
        }
        let find = || debug_file::separate(&self.elf, &self.debug_root);
        self.separate.get_or_init(find).as_ref()
    }

    pub fn symbols(&self) -> &SymbolTable {
        self.symbols.get_or_init(|| {
            let is_stripped = self.elf.section(".symtab").is_none();
            let separate = is_stripped.then(|| self.separate_file()).flatten();
            SymbolTable::load([&self.elf].into_iter().chain(separate))
        })
    }

    pub fn debug(&self) -> Option<&Arc<Debug>> {
        let load = || Debug::load(&self.elf, self.file_with(".debug_info")?, &self.debug_root);
        self.debug.get_or_init(load).as_ref()
    }

    fn file_with(&self, debug_section: &str) -> Option<&Elf> {
        let has_section = |file: &&Elf| file.section(debug_section).is_some();
        if self.is_runtime() {
            None
        } else if has_section(&&self.elf) {
            Some(&self.elf)
        } else {
            self.separate_file().filter(has_section)
        }
    }

    /// Matches both `libc.so.6` and `libc-2.31.so` to `libc`.
    fn is_runtime(&self) -> bool {
        let name = self.elf.path.file_name().unwrap_or_default();
        let name = name.to_string_lossy();
        let Some((stem, _)) = name.split_once(".so") else {
            return false;
        };
        let is_version = |text: &str| {
            text.bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'.')
        };
        RUNTIMES.contains(&stem)
            || stem
                .rsplit_once('-')
                .is_some_and(|(stem, version)| is_version(version) && RUNTIMES.contains(&stem))
    }

    /// The table of call frames that covers `address`.
    fn call_frames(&self, address: FileAddress) -> Option<&CallFrames> {
        let covers = |table: &&CallFrames| table.function_at(address).is_some();
        self.eh_frame
            .get_or_init(|| CallFrames::from_eh_frame(&self.elf))
            .as_ref()
            .filter(covers)
            .or_else(|| {
                let load = || {
                    self.file_with(".debug_frame")
                        .map(CallFrames::from_debug_frame)
                };
                self.debug_frame.get_or_init(load).as_ref().filter(covers)
            })
    }

    pub fn unwind_row(&self, address: FileAddress) -> Option<Arc<Row>> {
        self.rows.get(address, || {
            self.call_frames(address)?.row(address).map(Arc::new)
        })
    }

    pub fn landing_pads(&self, address: FileAddress) -> Vec<(Range<u64>, u64)> {
        let ranges = self
            .function(address)
            .map(|function| function.ranges)
            .unwrap_or_default();
        let of_part = |part: &Range<u64>| {
            let (start, table) = self
                .call_frames(FileAddress(part.start))?
                .exception_table(FileAddress(part.start))?;
            lsda::landing_pads(self.elf.bytes(table), table, start).ok()
        };
        ranges.iter().filter_map(of_part).flatten().collect()
    }

    pub fn import_at(&self, slot: FileAddress) -> Option<&str> {
        self.imports().get(&slot.0).map(String::as_str)
    }

    /// The names that it takes from other modules, by their slots.
    pub fn imports(&self) -> &HashMap<u64, String> {
        self.imports
            .get_or_init(|| imports::bound_slots(&self.elf, self.symbols()))
    }

    pub fn function(&self, address: FileAddress) -> Option<Function> {
        let nameless = |range: Range<u64>| Function {
            entry: range.start,
            ranges: vec![range],
            names: Vec::new(),
        };
        if !self.elf.is_code(address.0) {
            return None;
        }
        if let Some(stub) = imports::stub_at(&self.elf, address.0) {
            return Some(nameless(stub.range));
        }
        match self.symbols().function_at(address.0) {
            Some(named) => Some(named.clone()),
            None => self
                .call_frames(address)?
                .function_at(address)
                .map(nameless),
        }
    }

    pub fn is_linked_runtime(&self, address: FileAddress) -> bool {
        let find = || LinkedRuntime::find(&self.elf, self.symbols());
        self.function(address).is_some_and(|function| {
            let runtime = self.linked_runtime.get_or_init(find);
            runtime.holds(function.entry, !function.names.is_empty())
        })
    }

    pub fn places(&self, address: FileAddress, bare: impl FnOnce() -> Place) -> Vec<Place> {
        self.places.get(address, || {
            let mut place = bare();
            if let Some(stub) = imports::stub_at(&self.elf, address.0) {
                let import = stub.slot.and_then(|slot| self.import_at(FileAddress(slot)));
                place.function = import.map(|name| format!("{}@plt", names::readable(name)));
                return vec![place];
            }
            let function = self.function(address);
            place.function = function
                .as_ref()
                .and_then(|function| function.names.first())
                .map(|name| names::readable(name));
            match self.site(address) {
                Some(site) => site.places(&place, function.as_ref()),
                None => vec![place],
            }
        })
    }

    pub fn locals(&self, address: FileAddress) -> Option<Arc<Locals>> {
        self.locals
            .get(address, || Locals::at(&self.site(address)?).map(Arc::new))
    }

    pub fn return_type(&self, address: FileAddress, inline_depth: usize) -> Option<Type> {
        let locals = self.locals(address)?;
        locals.return_types.get(inline_depth)?.clone()
    }

    fn site(&self, address: FileAddress) -> Option<Site> {
        self.elf
            .is_code(address.0)
            .then(|| Site::find(self.debug()?, address))
            .flatten()
    }

    pub fn data_object(&self, address: FileAddress) -> Option<DataObject> {
        let (range, symbol) = self.symbols().object_at(address.0)?;
        let object = self
            .objects
            .get(range.start, || self.describe_object(range.clone(), symbol));
        object.range.contains(&address.0).then_some(object)
    }

    fn describe_object(&self, mut range: Range<u64>, symbol: &str) -> DataObject {
        let variable = self.debug().and_then(|debug| debug.global_at(range.start));
        let ty = variable.as_ref().and_then(Type::of);
        let declaration = variable.as_ref().and_then(crate::dwarf::declaration);
        // A static inside a C function is `count.0` to gcc and `function.count` to clang.
        let declared = variable
            .filter(|_| !names::is_mangled(symbol))
            .and_then(|variable| variable.name());
        // clang counts ASan's red zone into the symbol's size.
        if let Some(size) = ty.as_ref().and_then(Type::size).filter(|&size| size > 0)
            && self.symbols().mentions("__asan_init")
        {
            range.end = range.end.min(span(range.start, size).end);
        }
        DataObject {
            name: declared.unwrap_or_else(|| names::readable(symbol)),
            range,
            ty,
            declared: declaration,
        }
    }
}

/// A module at one load address.
#[derive(Clone, Copy)]
pub(crate) struct Image<'a> {
    pub module: &'a Module,
    pub bias: u64,
}

impl Image<'_> {
    pub fn in_file(self, address: u64) -> FileAddress {
        FileAddress(address.wrapping_sub(self.bias))
    }

    pub fn in_process(self, address: u64) -> u64 {
        address.wrapping_add(self.bias)
    }

    pub fn range_in_process(self, range: &Range<u64>) -> Range<u64> {
        self.in_process(range.start)..self.in_process(range.end)
    }
}
