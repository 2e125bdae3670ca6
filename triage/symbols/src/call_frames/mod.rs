//! The compiler's call frame information, from `.eh_frame` or `.debug_frame`.

pub(crate) mod lsda;

use crate::elf::{Elf, reader, span};
use crate::range_map::RangeMap;
use crate::{FileAddress, Reader};
use gimli::{
    BaseAddresses, CfaRule, CieOrFde, DebugFrame, EhFrame, EhFrameHdr, Expression,
    FrameDescriptionEntry, Register, RegisterRule, UnwindContext, UnwindSection,
};
use std::ops::Range;

/// How to recover the caller's registers at one instruction.
pub(crate) struct Row {
    pub cfa: Cfa,
    /// Registers that are not listed keep their value if the calling convention preserves them.
    pub registers: Vec<(u16, Recovery)>,
    /// The frame was made by the kernel, so its "caller" was interrupted and made no call.
    pub is_signal_frame: bool,
}

pub(crate) enum Cfa {
    Offset(u16, i64),
    Computed(Expression<Reader>),
}

pub(crate) enum Recovery {
    Lost,
    InRegister(u16),
    /// Stored at this distance from the canonical frame address.
    Saved(i64),
    /// Equal to the canonical frame address plus this.
    Offset(i64),
    SavedAt(Expression<Reader>),
    Computed(Expression<Reader>),
}

pub(crate) struct CallFrames {
    section: Section,
    bases: BaseAddresses,
    /// The offset in the section of each function's entry.
    entries: RangeMap<usize>,
}

enum Section {
    Eh(EhFrame<Reader>),
    Debug(DebugFrame<Reader>),
}

impl CallFrames {
    pub fn from_eh_frame(elf: &Elf) -> Option<Self> {
        let (address, contents) = match elf.section(".eh_frame") {
            Some(section) => (section.addresses.start, reader(elf.contents(section))),
            None => {
                let header = elf.eh_frame_hdr?;
                let bases = BaseAddresses::default().set_eh_frame_hdr(header);
                let header = EhFrameHdr::new(elf.bytes(header), gimli::LittleEndian)
                    .parse(&bases, 8)
                    .ok()?;
                let address = header.eh_frame_ptr().direct().ok()?;
                (address, reader(elf.bytes(address)))
            }
        };
        let (section, bases) = (
            EhFrame::from(contents),
            BaseAddresses::default().set_eh_frame(address),
        );
        Some(Self {
            entries: index(&section, &bases),
            section: Section::Eh(section),
            bases,
        })
    }

    pub fn from_debug_frame(elf: &Elf) -> Self {
        let (section, bases) = (
            DebugFrame::from(reader(elf.contents_of(".debug_frame"))),
            BaseAddresses::default(),
        );
        Self {
            entries: index(&section, &bases),
            section: Section::Debug(section),
            bases,
        }
    }

    pub fn function_at(&self, address: FileAddress) -> Option<Range<u64>> {
        self.entries.get(address.0).map(|(range, _)| range.clone())
    }

    pub fn row(&self, address: FileAddress) -> Option<Row> {
        let entry = self.entry(address)?;
        match &self.section {
            Section::Eh(section) => row(section, &self.bases, &entry, address),
            Section::Debug(section) => row(section, &self.bases, &entry, address),
        }
    }

    /// The start of the code that holds `address`, and the address of its exception table.
    pub fn exception_table(&self, address: FileAddress) -> Option<(u64, u64)> {
        let entry = self.entry(address)?;
        Some((entry.initial_address(), entry.lsda()?.direct().ok()?))
    }

    fn entry(&self, address: FileAddress) -> Option<FrameDescriptionEntry<Reader>> {
        let offset = self.entries.get(address.0)?.1;
        match &self.section {
            Section::Eh(section) => {
                section.fde_from_offset(&self.bases, offset.into(), EhFrame::cie_from_offset)
            }
            Section::Debug(section) => {
                section.fde_from_offset(&self.bases, offset.into(), DebugFrame::cie_from_offset)
            }
        }
        .ok()
    }
}

fn index<S: UnwindSection<Reader>>(section: &S, bases: &BaseAddresses) -> RangeMap<usize> {
    let mut entries = section.entries(bases);
    std::iter::from_fn(|| entries.next().ok().flatten())
        .filter_map(|entry| match entry {
            CieOrFde::Fde(partial) => partial.parse(S::cie_from_offset).ok(),
            CieOrFde::Cie(_) => None,
        })
        // The linker leaves address 0 in the entries of functions that it dropped.
        .filter(|entry| entry.initial_address() != 0)
        .map(|entry| (span(entry.initial_address(), entry.len()), entry.offset()))
        .collect()
}

fn row<S: UnwindSection<Reader>>(
    section: &S,
    bases: &BaseAddresses,
    entry: &FrameDescriptionEntry<Reader>,
    address: FileAddress,
) -> Option<Row> {
    let mut context = UnwindContext::new();
    let row = entry
        .unwind_info_for_address(section, bases, &mut context, address.0)
        .ok()?;
    let cfa = match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => Cfa::Offset(register.0, *offset),
        CfaRule::Expression(expression) => Cfa::Computed(expression.get(section).ok()?),
    };
    let registers = row.registers().map(|(Register(number), rule)| {
        let recovery = match rule {
            RegisterRule::SameValue => Recovery::InRegister(*number),
            RegisterRule::Register(other) => Recovery::InRegister(other.0),
            RegisterRule::Offset(offset) => Recovery::Saved(*offset),
            RegisterRule::ValOffset(offset) => Recovery::Offset(*offset),
            RegisterRule::Expression(expression) => expression
                .get(section)
                .map_or(Recovery::Lost, Recovery::SavedAt),
            RegisterRule::ValExpression(expression) => expression
                .get(section)
                .map_or(Recovery::Lost, Recovery::Computed),
            _ => Recovery::Lost,
        };
        (*number, recovery)
    });
    Some(Row {
        cfa,
        registers: registers.collect(),
        is_signal_frame: entry.is_signal_trampoline(),
    })
}
