//! An ELF file's headers, and its contents on demand.
//!
//! Contents are read, not mapped: a rebuild that truncates a mapped file would kill this process with SIGBUS.

pub(crate) mod debug_file;
pub(crate) mod imports;
pub(crate) mod layout;
pub(crate) mod linked_runtime;
pub(crate) mod symbol_table;

use crate::{InspectError, PAGE, Reader};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{CompressedData, CompressionFormat, LittleEndian as LE, ReadCache, elf, pod};
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// A section or segment beyond this size, once decompressed, is treated as absent.
const LARGEST_PART: u64 = 4 << 30;

pub(crate) struct Elf {
    pub path: PathBuf,
    pub is_relocatable: bool,
    pub is_program: bool,
    /// The loadable segments.
    pub segments: Vec<Segment>,
    pub sections: Vec<Section>,
    /// The address of the unwind table's header, which outlives the section headers.
    pub eh_frame_hdr: Option<u64>,
    entry: u64,
    interpreter: Option<(u64, u64)>,
    /// The address of each table of instructions to the loader.
    dynamic: Vec<u64>,
    file: File,
    length: u64,
}

pub(crate) struct Segment {
    pub addresses: Range<u64>,
    pub offset: u64,
    pub file_size: u64,
    pub is_code: bool,
    contents: OnceLock<Vec<u8>>,
}

pub(crate) struct Section {
    pub name: String,
    pub addresses: Range<u64>,
    pub header: elf::SectionHeader64<LE>,
}

impl Elf {
    pub fn open(path: &Path) -> Result<Self, InspectError> {
        let unreadable = |source| InspectError::Unreadable {
            path: path.into(),
            source,
        };
        let damaged = |reason: String| InspectError::Damaged {
            path: path.into(),
            reason,
        };
        // Opening a pipe or a device could block.
        if !fs::metadata(path).map_err(unreadable)?.is_file() {
            return Err(InspectError::NotElf { path: path.into() });
        }
        let file = File::open(path).map_err(unreadable)?;
        let length = file.metadata().map_err(unreadable)?.len();
        check_identity(path, &file)?;

        let data = &ReadCache::new(&file);
        let header =
            elf::FileHeader64::<LE>::parse(data).map_err(|error| damaged(error.to_string()))?;
        let programs = header
            .program_headers(LE, data)
            .map_err(|error| damaged(error.to_string()))?;
        let of_type = |kind| {
            programs
                .iter()
                .filter(move |program| program.p_type(LE) == kind)
        };
        // The loader needs no section headers, so a file whose are damaged still runs.
        let table = header.sections(LE, data).unwrap_or_default();
        let sections = table.iter().map(|header| Section {
            name: String::from_utf8_lossy(table.section_name(LE, header).unwrap_or_default())
                .into_owned(),
            addresses: span(header.sh_addr(LE), header.sh_size(LE)),
            header: *header,
        });
        let segments = of_type(elf::PT_LOAD).map(|program| Segment {
            addresses: span(program.p_vaddr(LE), program.p_memsz(LE)),
            offset: program.p_offset(LE),
            file_size: program.p_filesz(LE),
            is_code: program.p_flags(LE).contains(elf::PF_X),
            contents: OnceLock::new(),
        });
        Ok(Self {
            path: path.into(),
            is_relocatable: header.e_type(LE) == elf::ET_DYN,
            is_program: [elf::ET_DYN, elf::ET_EXEC].contains(&header.e_type(LE)),
            segments: segments.collect(),
            sections: sections.collect(),
            eh_frame_hdr: of_type(elf::PT_GNU_EH_FRAME)
                .next()
                .map(|program| program.p_vaddr(LE)),
            entry: header.e_entry(LE),
            interpreter: of_type(elf::PT_INTERP)
                .next()
                .map(|program| program.file_range(LE)),
            dynamic: Vec::from_iter(of_type(elf::PT_DYNAMIC).map(|program| program.p_vaddr(LE))),
            file: file.try_clone().map_err(unreadable)?,
            length,
        })
    }

    pub fn is_cut_short(&self) -> bool {
        self.segments
            .iter()
            .any(|segment| segment.file_size > self.length.saturating_sub(segment.offset))
    }

    pub fn interpreter(&self) -> Option<PathBuf> {
        let (offset, size) = self.interpreter?;
        Some(debug_file::path_from(c_string(
            &self.read(offset, size)?,
            0,
        )?))
    }

    /// A table that has no end, or that two segments map, may read differently to the loader.
    pub fn may_name_auditor(&self) -> bool {
        const AUDIT_TAGS: [u64; 2] = [0x6fff_fefb, 0x6fff_fefc];
        const ENTRY: usize = 16;
        self.dynamic.iter().any(|&start| {
            let entries = self.bytes(start).chunks_exact(ENTRY);
            let tags = entries.filter_map(|it| Some(u64::from_le_bytes(*it.first_chunk()?)));
            let mut tags = tags.enumerate();
            let Some((count, 0)) = tags.find(|(_, it)| *it == 0 || AUDIT_TAGS.contains(it)) else {
                return true;
            };
            let last = start.saturating_add(((count + 1) * ENTRY - 1) as u64);
            let maps_it = |it: &&Segment| {
                let end = (it.addresses.start.saturating_add(it.file_size)).max(it.addresses.end);
                it.addresses.start / PAGE <= last / PAGE && start / PAGE < end.div_ceil(PAGE)
            };
            self.segments.iter().filter(maps_it).count() > 1
        })
    }

    /// Whether the text is anywhere in what gets loaded. Messages outlast stripping, unlike symbols.
    pub fn holds(&self, text: &str) -> bool {
        let starts = self.segments.iter().map(|segment| segment.addresses.start);
        let mut contents = starts.map(|start| self.bytes(start));
        contents.any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some())
    }

    pub fn has_libfuzzer(&self) -> bool {
        self.holds("ERROR: libFuzzer: deadly signal")
    }

    pub fn segment_at(&self, address: u64) -> Option<&Segment> {
        self.segments
            .iter()
            .find(|segment| segment.addresses.contains(&address))
    }

    pub fn is_code(&self, address: u64) -> bool {
        self.segment_at(address)
            .is_some_and(|segment| segment.is_code)
    }

    /// The bytes from `address` to the end of what the file holds of its segment.
    pub fn bytes(&self, address: u64) -> &[u8] {
        let rest = self.segment_at(address).and_then(|segment| {
            let contents = segment.contents.get_or_init(|| {
                self.read(segment.offset, segment.file_size)
                    .unwrap_or_default()
            });
            contents.get(usize::try_from(address - segment.addresses.start).ok()?..)
        });
        rest.unwrap_or_default()
    }

    /// The section of that name, if the file holds its contents.
    pub fn section(&self, name: &str) -> Option<&Section> {
        let legacy_name = name
            .strip_prefix(".debug")
            .map(|rest| format!(".zdebug{rest}"));
        self.sections.iter().find(|section| {
            (section.name == name || Some(&section.name) == legacy_name.as_ref())
                && section.header.file_range(LE).is_some()
        })
    }

    /// A section's contents, decompressed. Empty if they are missing or damaged.
    pub fn contents(&self, section: &Section) -> Vec<u8> {
        let read = || {
            let (offset, size) = section.header.file_range(LE)?;
            let stored = self.read(offset, size)?;
            if section.header.sh_flags(LE).contains(elf::SHF_COMPRESSED) {
                let (header, data) =
                    pod::from_bytes::<elf::CompressionHeader64<LE>>(&stored).ok()?;
                let format = match header.ch_type.get(LE) {
                    elf::ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
                    elf::ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
                    _ => return None,
                };
                decompress(format, data, header.ch_size.get(LE))
            } else if section.name.starts_with(".zdebug") {
                let (size, data) = stored.strip_prefix(b"ZLIB")?.split_first_chunk()?;
                decompress(CompressionFormat::Zlib, data, u64::from_be_bytes(*size))
            } else {
                Some(stored)
            }
        };
        read().unwrap_or_default()
    }

    pub fn contents_of(&self, name: &str) -> Vec<u8> {
        self.section(name)
            .map(|section| self.contents(section))
            .unwrap_or_default()
    }

    /// The section that `section` names as its string or symbol table.
    pub fn linked(&self, section: &Section) -> Option<&Section> {
        self.sections.get(section.header.sh_link(LE) as usize)
    }

    /// The contents of that table. Empty if there is none.
    pub fn linked_contents(&self, section: &Section) -> Vec<u8> {
        self.linked(section)
            .map_or(Vec::new(), |it| self.contents(it))
    }

    fn read(&self, offset: u64, size: u64) -> Option<Vec<u8>> {
        if size > LARGEST_PART || offset.checked_add(size)? > self.length {
            return None;
        }
        let mut bytes = vec![0; usize::try_from(size).ok()?];
        self.file.read_exact_at(&mut bytes, offset).ok()?;
        Some(bytes)
    }
}

fn check_identity(path: &Path, file: &File) -> Result<(), InspectError> {
    let mut start = [0; 20];
    if file.read_exact_at(&mut start, 0).is_err() || !start.starts_with(b"\x7fELF") {
        return Err(InspectError::NotElf { path: path.into() });
    }
    let [.., low, high] = start;
    let (is_64_bit, is_little_endian) = (start[4] == 2, start[5] == 1);
    let machine = if is_little_endian {
        u16::from_le_bytes([low, high])
    } else {
        u16::from_be_bytes([low, high])
    };
    let architecture = match machine {
        62 if is_64_bit && is_little_endian => return Ok(()),
        3 | 62 => "32-bit x86".into(),
        8 => "MIPS".into(),
        20 | 21 => "PowerPC".into(),
        40 => "32-bit Arm".into(),
        183 => "AArch64".into(),
        243 => "RISC-V".into(),
        other => format!("ELF machine {other}"),
    };
    Err(InspectError::WrongArchitecture {
        path: path.into(),
        architecture,
    })
}

fn decompress(format: CompressionFormat, data: &[u8], uncompressed_size: u64) -> Option<Vec<u8>> {
    if uncompressed_size > LARGEST_PART {
        return None;
    }
    let compressed = CompressedData {
        format,
        data,
        uncompressed_size,
    };
    Some(compressed.decompress().ok()?.into_owned())
}

pub(crate) fn span(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

pub(crate) fn reader(bytes: impl Into<Arc<[u8]>>) -> Reader {
    Reader::new(bytes.into(), gimli::LittleEndian)
}

fn c_string(table: &[u8], offset: usize) -> Option<&[u8]> {
    let rest = table.get(offset..)?;
    rest.get(..memchr::memchr(0, rest)?)
}

/// The whole records in a table.
fn records<T: pod::Pod>(table: &[u8]) -> &[T] {
    pod::slice_from_bytes(table, table.len() / size_of::<T>()).map_or(&[], |(records, _)| records)
}
