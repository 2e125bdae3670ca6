//! Where a thread's own variables, such as `errno`, lie. The layouts are glibc's.

use super::Debuggee;
use rootward_timeline::ThreadId;

/// Offsets in the loader's record of a module.
const LOAD_BIAS: u64 = 0;
const PREVIOUS_MODULE: u64 = 32;
/// Offsets in an ELF header and in a program header.
const HEADERS_OFFSET: u64 = 32;
const HEADERS_COUNT: u64 = 56;
const HEADER_BYTES: u64 = 56;
const MEMORY_SIZE: u64 = 40;
const ALIGNMENT: u64 = 48;
/// The offset from the thread pointer of its table of blocks, and the size of an entry there.
const BLOCK_TABLE: u64 = 8;
const ENTRY_BYTES: u64 = 16;
const MOST_MODULES: usize = 4096;

impl Debuggee<'_> {
    /// Answers `qGetTLSAddr:THREAD,OFFSET,MODULE`, which gdbstub does not know.
    pub(crate) fn thread_local(&mut self, arguments: &str) -> Option<u64> {
        let mut fields = arguments.split(',');
        let mut number = || u64::from_str_radix(fields.next()?.rsplit('.').next()?, 16).ok();
        let (tid, offset, module) = (number()?, number()?, number()?);
        let thread = ThreadId(tid.checked_sub(1)?.try_into().ok()?);
        let thread_pointer = self.playhead.registers(thread)?.fs_base;

        // The modules that have a block are numbered from 1 as they are loaded.
        let sizes = self.block_sizes_up_to(module)?;
        let table = self.word(thread_pointer, BLOCK_TABLE)?;
        let block = self.word(table, ENTRY_BYTES * sizes.len() as u64)?;
        // That holds for those of the start, whose blocks lie just below the thread pointer.
        let room = sizes.into_iter().fold(0, u64::saturating_add);
        (thread_pointer.checked_sub(block)? <= room).then(|| block.wrapping_add(offset))
    }

    fn block_sizes_up_to(&mut self, mut module: u64) -> Option<Vec<u64>> {
        let mut sizes = Vec::new();
        for _ in 0..MOST_MODULES {
            let previous = self.word(module, PREVIOUS_MODULE).unwrap_or(0);
            if previous == 0 {
                let (headers, count) = self.given(libc::AT_PHDR).zip(self.given(libc::AT_PHNUM))?;
                sizes.extend(self.block_size(headers, count));
                return Some(sizes);
            }
            let base = self.word(module, LOAD_BIAS)?;
            let headers = base.wrapping_add(self.word(base, HEADERS_OFFSET)?);
            let count = self.word(base, HEADERS_COUNT)? & 0xffff;
            sizes.extend(self.block_size(headers, count));
            module = previous;
        }
        None
    }

    /// The most room that a module's block takes, if it has one.
    fn block_size(&mut self, headers: u64, count: u64) -> Option<u64> {
        let mut all = (0..count).map(|index| headers.wrapping_add(index * HEADER_BYTES));
        let header =
            all.find(|&at| self.word(at, 0).is_some_and(|it| it as u32 == libc::PT_TLS))?;
        let size = self.word(header, MEMORY_SIZE).filter(|&size| size > 0)?;
        size.checked_add(self.word(header, ALIGNMENT)?)
    }

    /// An entry of the auxiliary vector.
    fn given(&self, key: u64) -> Option<u64> {
        let vector = self.playhead.auxiliary_vector().ok()?;
        let value = |entry: &[u8]| entry.strip_prefix(&key.to_le_bytes())?.try_into().ok();
        vector.chunks(16).find_map(value).map(u64::from_le_bytes)
    }

    fn word(&mut self, address: u64, offset: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        let count = self.read(address.checked_add(offset)?, &mut bytes);
        (count == bytes.len()).then(|| u64::from_le_bytes(bytes))
    }
}
