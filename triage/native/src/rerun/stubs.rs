//! The machine code that patched instructions jump to.

use super::sites::{Detour, Site};
use rootward_tracee::INT3;
use rootward_x86::JUMP;

/// Runs the site, counts down, and traps at zero.
pub(super) fn tick(site: &Site, address: u64, saved_rcx: u64, counter: u64) -> Option<Vec<u8>> {
    const SWAP_RAX_RCX: [u8; 2] = [0x48, 0x91];
    const LOAD_RCX: [u8; 3] = [0x48, 0x8b, 0x0d];
    let mut code = Code::at(address);
    if site.detour != Detour::Retargeted {
        code.put(&site.bytes);
        if let Detour::Moved {
            displacement: Some(at),
        } = site.detour
        {
            let field: &mut [u8; 4] = code.bytes.get_mut(at..)?.first_chunk_mut()?;
            let shift = site.address.wrapping_sub(address) as i64;
            *field = i32::try_from(i64::from(i32::from_le_bytes(*field)) + shift)
                .ok()?
                .to_le_bytes();
        }
    }
    code.relative(&[0x48, 0x89, 0x0d], saved_rcx)?; // mov [saved], rcx
    code.put(&SWAP_RAX_RCX);
    code.put(&[0x48, 0xa1]).put(&counter.to_le_bytes()); // mov rax, [counter]
    code.put(&[0x48, 0x8d, 0x40, 0xff]); // lea rax, [rax - 1]
    code.put(&[0x48, 0xa3]).put(&counter.to_le_bytes()); // mov [counter], rax
    code.put(&SWAP_RAX_RCX);
    code.put(&[0xe3, 12]); // jrcxz over the next two
    code.relative(&LOAD_RCX, saved_rcx)?;
    code.relative(&[JUMP], site.continuation)?;
    code.relative(&LOAD_RCX, saved_rcx)?;
    code.put(&[INT3]);
    Some(code.bytes)
}

/// Machine code being written for a known address.
pub(super) struct Code {
    address: u64,
    pub bytes: Vec<u8>,
}

impl Code {
    pub(super) fn at(address: u64) -> Self {
        Self {
            address,
            bytes: Vec::new(),
        }
    }

    fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    /// An instruction that ends in the distance to `target`.
    pub(super) fn relative(&mut self, opcode: &[u8], target: u64) -> Option<()> {
        let end = self.address + (self.bytes.len() + opcode.len() + 4) as u64;
        let distance = i32::try_from(target.wrapping_sub(end) as i64).ok()?;
        self.put(opcode).put(&distance.to_le_bytes());
        Some(())
    }
}
