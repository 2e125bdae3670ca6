//! Makes a copy of a program start under another dynamic loader.
//!
//! A C library works only with the loader that it was built with. The kernel reads the loader's
//! path from the file and not from memory, so a new path can go at the file's end, where it moves
//! nothing that the program loads.

use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// Where fields are in a 64-bit ELF header, and in one of its program headers.
const E_PHOFF: u64 = 32;
const E_PHENTSIZE: u64 = 54;
const E_PHNUM: u64 = 56;
const P_OFFSET: u64 = 8;
const P_FILESZ: u64 = 32;
const PT_INTERP: u32 = 3;

pub fn replace(program: &File, loader: &Path) -> io::Result<()> {
    let header = interpreter_header(program)?;
    let path = [loader.as_os_str().as_bytes(), b"\0"].concat();
    let end = program.metadata()?.len();
    program.write_all_at(&path, end)?;
    program.write_all_at(&end.to_le_bytes(), header + P_OFFSET)?;
    program.write_all_at(&(path.len() as u64).to_le_bytes(), header + P_FILESZ)
}

fn interpreter_header(program: &File) -> io::Result<u64> {
    let table = u64::from_le_bytes(read(program, E_PHOFF)?);
    let size = u64::from(u16::from_le_bytes(read(program, E_PHENTSIZE)?));
    for number in 0..u16::from_le_bytes(read(program, E_PHNUM)?) {
        let header = table.saturating_add(u64::from(number) * size);
        if u32::from_le_bytes(read(program, header)?) == PT_INTERP {
            return Ok(header);
        }
    }
    Err(io::Error::other("the program names no loader"))
}

fn read<const N: usize>(file: &File, at: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    file.read_exact_at(&mut bytes, at).map(|()| bytes)
}
