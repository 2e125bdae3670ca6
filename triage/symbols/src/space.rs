//! The files of one process, in that process's addresses.

use crate::elf::layout::load_biases;
use crate::items::Function;
use crate::lazy_module::LazyModule;
use crate::module::{DataObject, Image};
use crate::{Frame, Memory, Type, Variable};
use rootward_finding::Place;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// A line of `/proc/PID/maps` that names a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MappedFile {
    /// The addresses that it covers.
    pub range: Range<u64>,
    /// The offset in the file of the first of them.
    pub file_offset: u64,
    /// Where the file can be read now.
    pub path: PathBuf,
}

/// Says what the addresses of one process mean.
pub struct AddressSpace {
    files: Vec<File>,
    /// Each mapping and its index in `files`, in order of address.
    mappings: Vec<(Range<u64>, usize)>,
}

struct File {
    module: Arc<LazyModule>,
    /// Addresses, and the file offset of the first.
    mappings: Vec<(Range<u64>, u64)>,
    biases: OnceLock<Vec<u64>>,
}

impl File {
    fn images(&self) -> impl Iterator<Item = Image<'_>> {
        self.module.get().into_iter().flat_map(|module| {
            let biases = self
                .biases
                .get_or_init(|| load_biases(&module.elf, &self.mappings));
            biases.iter().map(move |&bias| Image { module, bias })
        })
    }

    fn image_at(&self, address: u64) -> Option<Image<'_>> {
        let holds = |it: &Image<'_>| it.module.elf.segment_at(it.in_file(address).0).is_some();
        self.images().find(holds)
    }
}

impl AddressSpace {
    pub(crate) fn new(
        mapped: impl IntoIterator<Item = MappedFile>,
        load: impl Fn(&Path) -> Arc<LazyModule>,
    ) -> Self {
        let (mut files, mut mappings, mut indices) = (Vec::new(), Vec::new(), HashMap::new());
        for it in mapped {
            let index = *indices.entry(it.path).or_insert_with_key(|path| {
                files.push(File {
                    module: load(path),
                    mappings: Vec::new(),
                    biases: OnceLock::new(),
                });
                files.len() - 1
            });
            files[index]
                .mappings
                .push((it.range.clone(), it.file_offset));
            mappings.push((it.range, index));
        }
        mappings.sort_by_key(|(range, _)| range.start);
        Self { files, mappings }
    }

    pub(crate) fn unmoved(module: Arc<LazyModule>) -> Self {
        let file = File {
            module,
            mappings: Vec::new(),
            biases: vec![0].into(),
        };
        Self {
            files: vec![file],
            mappings: vec![(0..u64::MAX, 0)],
        }
    }

    /// The file mapped at or below `address`. Below counts because `.bss` runs on past a file's last mapping.
    fn file_near(&self, address: u64) -> Option<&File> {
        let last = self
            .mappings
            .partition_point(|(range, _)| range.start <= address)
            .checked_sub(1)?;
        self.files.get(self.mappings[last].1)
    }

    pub(crate) fn image_at(&self, address: u64) -> Option<Image<'_>> {
        self.file_near(address)?.image_at(address)
    }

    /// Where `pc` is in the source: the innermost inlined function first, the physical one last. Never empty.
    pub fn places(&self, pc: u64) -> Vec<Place> {
        let in_file = self.file_near(pc).and_then(|file| match file.image_at(pc) {
            Some(image) => Some(file.module.places(image.in_file(pc))),
            None => {
                let (range, start) = file.mappings.iter().find(|it| it.0.contains(&pc))?;
                let offset = start.wrapping_add(pc - range.start);
                Some(vec![file.module.bare_place(offset)])
            }
        });
        in_file.unwrap_or_else(|| {
            vec![Place {
                offset: pc,
                ..Place::default()
            }]
        })
    }

    /// The physical function that holds `pc`, from the symbol table or else the unwind table.
    pub fn function(&self, pc: u64) -> Option<Function> {
        let image = self.image_at(pc)?;
        let mut function = image.module.function(image.in_file(pc))?;
        function.entry = image.in_process(function.entry);
        for range in &mut function.ranges {
            *range = image.range_in_process(range);
        }
        Some(function)
    }

    /// The file's bytes from `address` to the end of the segment, before any relocation. Empty if there are none.
    pub fn bytes(&self, address: u64) -> &[u8] {
        self.image_at(address).map_or(&[], |image| {
            image.module.elf.bytes(image.in_file(address).0)
        })
    }

    /// The entries of the functions defined under a linkage name, in every module. Resolvers of indirect functions
    /// are left out, since calls do not go through them.
    pub fn lookup(&self, name: &str) -> Vec<u64> {
        let images = self.files.iter().flat_map(File::images);
        images
            .flat_map(|image| {
                let entries = image.module.symbols().entries_of(name);
                entries.iter().map(move |&entry| image.in_process(entry))
            })
            .collect()
    }

    /// The addresses of the global variables with a linkage name, in the modules that have a function too.
    pub fn variables_beside(&self, function: &str, name: &str) -> Vec<u64> {
        let images = self.files.iter().flat_map(File::images);
        let beside = images.filter(|it| it.module.symbols().mentions(function));
        beside
            .filter_map(|it| Some(it.in_process(it.module.symbols().object_named(name)?)))
            .collect()
    }

    /// The symbol that the loader binds to a slot of a global offset table.
    pub fn import_at(&self, slot: u64) -> Option<&str> {
        let image = self.image_at(slot)?;
        image.module.import_at(image.in_file(slot))
    }

    /// The global or static variable that holds `address`.
    pub fn data_object(&self, address: u64) -> Option<DataObject> {
        let image = self.image_at(address)?;
        let object = image.module.data_object(image.in_file(address))?;
        let bare = self
            .file_near(address)?
            .module
            .bare_place(object.range.start);
        Some(DataObject {
            range: image.range_in_process(&object.range),
            declared: object
                .declared
                .map(|Place { file, line, .. }| Place { file, line, ..bare }),
            ..object
        })
    }

    /// The global and static variables of this name in the file that holds `pc`.
    pub fn data_objects_named(&self, pc: u64, name: &str) -> Vec<DataObject> {
        let Some(image) = self.image_at(pc) else {
            return Vec::new();
        };
        let last_part = name.rsplit("::").next().unwrap_or(name);
        let is_it = |it: &DataObject| {
            let path = it.name.strip_suffix(name);
            path.is_some_and(|it| it.is_empty() || it.ends_with("::"))
        };
        let like = image.module.symbols().objects_like(last_part);
        let like = like.filter_map(|it| self.data_object(image.in_process(it)));
        like.filter(is_it).collect()
    }

    /// The stretches of the function at `pc` in which an exception or panic may arrive, each with where it lands.
    pub fn landing_pads(&self, pc: u64) -> Vec<(Range<u64>, u64)> {
        let Some(image) = self.image_at(pc) else {
            return Vec::new();
        };
        let pads = image.module.landing_pads(image.in_file(pc));
        pads.iter()
            .map(|(calls, pad)| (image.range_in_process(calls), image.in_process(*pad)))
            .collect()
    }

    /// The variables in scope in `frame`, innermost scope first. One that was optimised away has no pieces.
    pub fn variables(&self, frame: &Frame, memory: Memory<'_>) -> Vec<Variable> {
        let pc = frame.instruction();
        let Some(image) = self.image_at(pc) else {
            return Vec::new();
        };
        let locals = image.module.locals(image.in_file(pc));
        let row = || image.module.unwind_row(image.in_file(pc));
        locals.map_or(Vec::new(), |it| it.locate(frame, image.bias, row, memory))
    }

    /// What the function of one of the places at `pc` returns. `None` for `void` too.
    pub fn return_type(&self, pc: u64, inline_depth: usize) -> Option<Type> {
        let image = self.image_at(pc)?;
        image.module.return_type(image.in_file(pc), inline_depth)
    }
}
