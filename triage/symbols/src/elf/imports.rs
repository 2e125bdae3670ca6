//! How a file reaches functions elsewhere: slots in its GOT, and the PLT stubs that jump through them.

use super::symbol_table::{SymbolTable, name_of};
use super::{Elf, records, span};
use object::read::elf::SectionHeader;
use object::{LittleEndian as LE, elf};
use std::collections::HashMap;
use std::ops::Range;

pub(crate) const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];

/// The symbol that the loader binds to each slot.
pub(crate) fn bound_slots(file: &Elf, symbols: &SymbolTable) -> HashMap<u64, String> {
    let mut slots = HashMap::new();
    for section in &file.sections {
        if section.header.sh_type(LE) != elf::SHT_RELA
            || !section.header.sh_flags(LE).contains(elf::SHF_ALLOC)
        {
            continue;
        }
        let table = file.linked_contents(section);
        let strings = file.linked(section).map(|it| file.linked_contents(it));
        let strings = strings.unwrap_or_default();
        for relocation in records::<elf::Rela64<LE>>(&file.contents(section)) {
            let name = match relocation.r_type(LE, false) {
                elf::R_X86_64_JUMP_SLOT | elf::R_X86_64_GLOB_DAT => records(&table)
                    .get(relocation.r_sym(LE, false) as usize)
                    .and_then(|symbol| name_of(symbol, &strings)),
                elf::R_X86_64_IRELATIVE => symbols
                    .resolved_by(relocation.r_addend.get(LE) as u64)
                    .map(String::from),
                _ => None,
            };
            slots.extend(name.map(|name| (relocation.r_offset.get(LE), name)));
        }
    }
    slots
}

pub(crate) struct Stub {
    pub range: Range<u64>,
    /// Absent for the parts of a PLT that call the lazy binder.
    pub slot: Option<u64>,
}

pub(crate) fn stub_at(file: &Elf, address: u64) -> Option<Stub> {
    let section = file.sections.iter().find(|section| {
        section.addresses.contains(&address)
            && (section.name.starts_with(".plt") || section.name == ".iplt")
    })?;
    // Linkers leave the entry size unset too often to rely on. A short stub is a jump and two bytes of padding.
    let size = match file.bytes(section.addresses.start) {
        [0xff, 0x25, _, _, _, _, 0x66, 0x90, ..]
        | [0xff, 0x25, _, _, _, _, 0xcc, 0xcc, 0xff, ..] => 8,
        [0xf2, 0xff, 0x25, _, _, _, _, 0x90, ..] => 8,
        _ => 16,
    };
    let start = address - (address - section.addresses.start) % size;
    Some(Stub {
        range: span(start, size),
        slot: jump_slot(file.bytes(start), start),
    })
}

fn jump_slot(stub: &[u8], address: u64) -> Option<u64> {
    let code = stub.strip_prefix(ENDBR64).unwrap_or(stub);
    let code = match code {
        // mold loads the import's index into r11 first; 0xf2 is the `bnd` prefix.
        [0x41, 0xbb, _, _, _, _, rest @ ..] | [0xf2, rest @ ..] => rest,
        _ => code,
    };
    let (displacement, rest) = code.strip_prefix(&[0xff, 0x25])?.split_first_chunk()?;
    let next_instruction = address.checked_add((stub.len() - rest.len()) as u64)?;
    next_instruction.checked_add_signed(i32::from_le_bytes(*displacement).into())
}
