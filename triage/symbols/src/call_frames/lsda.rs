//! The call-site table of a function's language-specific data area, which C++ and Rust lay out alike.

use gimli::{DwEhPe, EndianSlice, Error, LittleEndian, Reader};
use std::ops::Range;

type Input<'a> = EndianSlice<'a, LittleEndian>;

/// Reads the table in `bytes`, which lie at `address` and describe the code from `code_start` on.
pub(crate) fn landing_pads(
    bytes: &[u8],
    address: u64,
    code_start: u64,
) -> gimli::Result<Vec<(Range<u64>, u64)>> {
    let mut input = Input::new(bytes, LittleEndian);
    let pads_start = match DwEhPe(input.read_u8()?) {
        gimli::DW_EH_PE_omit => code_start,
        encoding if encoding.application() == gimli::DW_EH_PE_pcrel => address
            .wrapping_add(1)
            .wrapping_add(number(&mut input, encoding)?),
        encoding => number(&mut input, encoding)?,
    };
    if DwEhPe(input.read_u8()?) != gimli::DW_EH_PE_omit {
        let _type_table = input.read_uleb128()?;
    }
    let encoding = DwEhPe(input.read_u8()?);
    let length = input.read_uleb128()?;
    let mut table = input.split(usize::try_from(length).unwrap_or(usize::MAX))?;

    let mut pads = Vec::new();
    while !table.is_empty() {
        let start = code_start.wrapping_add(number(&mut table, encoding)?);
        let end = start.wrapping_add(number(&mut table, encoding)?);
        let pad = number(&mut table, encoding)?;
        let _action = table.read_uleb128()?;
        if pad != 0 {
            pads.push((start..end, pads_start.wrapping_add(pad)));
        }
    }
    Ok(pads)
}

fn number(input: &mut Input<'_>, encoding: DwEhPe) -> gimli::Result<u64> {
    match encoding.format() {
        gimli::DW_EH_PE_uleb128 => input.read_uleb128(),
        gimli::DW_EH_PE_sleb128 => input.read_sleb128().map(i64::cast_unsigned),
        gimli::DW_EH_PE_udata4 => input.read_u32().map(u64::from),
        gimli::DW_EH_PE_sdata4 => input
            .read_i32()
            .map(|number| i64::from(number).cast_unsigned()),
        gimli::DW_EH_PE_absptr | gimli::DW_EH_PE_udata8 | gimli::DW_EH_PE_sdata8 => {
            input.read_u64()
        }
        _ => Err(Error::UnknownPointerEncoding(encoding)),
    }
}
