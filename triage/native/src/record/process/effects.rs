//! Logs what a finished system call did to memory.

use super::Process;
use crate::log::Change;
use crate::record::outputs::{Call, Output};
use crate::record::{Surroundings, outputs};
use rootward_timeline::KernelWrite;
use rootward_tracee::{PAGE, Tracee, procfs, syscall_failed};
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;

/// Up to this length a mapped file is saved. Beyond it, the file is trusted to stay as it is.
const MOST_SAVED_BYTES: u64 = 16 << 20;
const MOST_SAVED_IN_ALL: u64 = 256 << 20;
const MOST_VECTORS: u64 = 1024;

impl Process {
    pub(super) fn log_effects(
        &mut self,
        call: &Call,
        result: u64,
        around: &mut Surroundings<'_>,
    ) -> io::Result<()> {
        let tracee = self.tracee();
        let Some((name, outputs)) = outputs::of(call) else {
            return self.log_differences(call);
        };
        let mut places = Vec::new();
        for &output in outputs {
            locate(tracee, call, result, output, &mut places)?;
        }
        let mut written = Vec::new();
        for (address, length) in places.into_iter().filter(|&(address, _)| address != 0) {
            written.push((address, tracee.bytes(address, length)?));
        }
        let source = around.input.source(tracee, call, result, &written);
        self.may_vary |= source.varies;
        let mut offset = source.offset;
        for (address, bytes) in written {
            let next = offset.map(|offset| offset + bytes.len() as u64);
            self.log_bytes(name, address, bytes, std::mem::replace(&mut offset, next));
        }
        if syscall_failed(result) {
            return Ok(());
        }
        match call.number {
            libc::SYS_clone | libc::SYS_clone3 => {
                let request = call.clone_request(tracee)?;
                if request.has(libc::CLONE_PARENT_SETTID) {
                    let id = (result as u32).to_le_bytes();
                    self.log_bytes("clone", request.parent_word, id.into(), None);
                }
            }
            libc::SYS_mmap => self.log_mapping(call.arguments, result, around)?,
            _ => self.log_reshaping(call, result),
        }
        Ok(())
    }

    pub(super) fn log_bytes(
        &mut self,
        call: &'static str,
        address: u64,
        bytes: Vec<u8>,
        input_offset: Option<u64>,
    ) {
        if !bytes.is_empty() {
            self.logged_bytes += bytes.len();
            self.log_write(
                call,
                address..address.saturating_add(bytes.len() as u64),
                input_offset,
                None,
            );
            self.log_change(Change::Bytes { address, bytes });
        }
    }

    pub(super) fn log_change(&mut self, change: Change) {
        if let Some(event) = self.event() {
            event.changes.push(change);
        }
    }

    fn log_write(
        &mut self,
        call: &'static str,
        range: Range<u64>,
        input_offset: Option<u64>,
        moved_from: Option<u64>,
    ) {
        if let Some(event) = self.event().filter(|_| !range.is_empty()) {
            event.writes.push(KernelWrite {
                call,
                range,
                input_offset,
                moved_from,
            });
        }
    }

    fn log_differences(&mut self, call: &Call) -> io::Result<()> {
        for (address, before) in &call.before {
            let after = self.tracee().bytes(*address, before.len() as u64)?;
            let mut changed = (0..after.len()).filter(|&at| before[at] != after[at]);
            if let Some(first) = changed.next() {
                let bytes = after[first..=changed.next_back().unwrap_or(first)].to_vec();
                self.log_bytes("a system call", address + first as u64, bytes, None);
            }
        }
        Ok(())
    }

    /// In a re-run every mapping is private, or copies would write into each other.
    fn log_mapping(
        &mut self,
        arguments: [u64; 6],
        address: u64,
        around: &mut Surroundings<'_>,
    ) -> io::Result<()> {
        let [_, length, protection, flags, descriptor, offset] = arguments;
        let kept = flags & (libc::MAP_NORESERVE | libc::MAP_GROWSDOWN | libc::MAP_STACK) as u64;
        let private = kept | (libc::MAP_PRIVATE | libc::MAP_FIXED) as u64;
        let mut input_offset = None;
        let mut file = None;
        if flags & libc::MAP_ANONYMOUS as u64 == 0 {
            let link = procfs::path(self.tracee(), &format!("fd/{}", descriptor as i32));
            input_offset = around.input.is_at(&link).then_some(offset);
            file = preserve(link, offset, length, around)?;
        }
        self.log_change(match file {
            Some((path, offset)) => Change::MapFile {
                path,
                arguments: [address, length, protection, private, 0, offset],
            },
            None => Change::Call {
                number: libc::SYS_mmap,
                arguments: [
                    address,
                    length,
                    protection,
                    private | libc::MAP_ANONYMOUS as u64,
                    u64::MAX,
                    0,
                ],
                result: address,
            },
        });
        self.log_write(
            "mmap",
            address..address + whole_pages(length),
            input_offset,
            None,
        );
        Ok(())
    }

    fn log_reshaping(&mut self, call: &Call, result: u64) {
        let Call {
            number,
            mut arguments,
            ..
        } = *call;
        let [address, length, third, ..] = arguments;
        match number {
            libc::SYS_munmap | libc::SYS_mprotect => {}
            libc::SYS_brk => {
                let old_end = self.heap_end.replace(result).unwrap_or(result);
                self.log_write("brk", whole_pages(old_end)..whole_pages(result), None, None);
                if address != result {
                    return;
                }
            }
            libc::SYS_mremap => {
                let (old, new) = (whole_pages(length), whole_pages(third));
                if result != address {
                    arguments[3] |= (libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED) as u64;
                    arguments[4] = result;
                    self.log_write("mremap", result..result + old.min(new), None, Some(address));
                }
                self.log_write("mremap", result + old..result + new, None, None);
            }
            libc::SYS_madvise => match third as i32 {
                libc::MADV_DONTNEED => {
                    self.log_write(
                        "madvise",
                        address..address + whole_pages(length),
                        None,
                        None,
                    );
                }
                libc::MADV_NOHUGEPAGE => {}
                _ => return,
            },
            _ => return,
        }
        self.log_change(Change::Call {
            number,
            arguments,
            result,
        });
    }
}

fn whole_pages(length: u64) -> u64 {
    length.checked_next_multiple_of(PAGE).unwrap_or(length)
}

/// Gives a file, and an offset in it, that will hold the mapped bytes for as long as re-runs need them.
fn preserve(
    link: PathBuf,
    offset: u64,
    length: u64,
    around: &mut Surroundings<'_>,
) -> io::Result<Option<(PathBuf, u64)>> {
    let metadata = fs::metadata(&link)?;
    if !metadata.is_file() {
        return Ok(None);
    }
    let length = whole_pages(length).min(metadata.len().saturating_sub(offset));
    let original = fs::read_link(&link)?;
    if length > MOST_SAVED_BYTES && original.is_file() {
        return Ok(Some((original, offset)));
    }
    if around.saved_bytes + length > MOST_SAVED_IN_ALL {
        return Ok(original.is_file().then_some((original, offset)));
    }
    around.saved_files += 1;
    around.saved_bytes += length.max(PAGE);
    let path = around
        .confined
        .directory()
        .join(format!("mapped-{}", around.saved_files));
    let mut file = File::open(link)?;
    file.seek(SeekFrom::Start(offset))?;
    io::copy(&mut file.take(length), &mut File::create(&path)?)?;
    Ok(Some((path, 0)))
}

/// Adds the addresses and lengths that one output stands for.
fn locate(
    tracee: Tracee,
    call: &Call,
    result: u64,
    output: Output,
    places: &mut Vec<(u64, u64)>,
) -> io::Result<()> {
    let argument = call.arguments;
    let int = |address| tracee.word(address).map(|word| word & 0xffff_ffff);
    match output {
        Output::Remainder(at, size) if syscall_failed(result) => places.push((argument[at], size)),
        Output::Remainder(..) => {}
        _ if syscall_failed(result) => {}
        Output::Fixed(at, size) => places.push((argument[at], size)),
        Output::Returned(at, size) => places.push((argument[at], result.saturating_mul(size))),
        Output::Counted(at, count, size) => {
            places.push((argument[at], (argument[count] & 0xffff_ffff) * size))
        }
        Output::Descriptors(at) => {
            places.push((argument[at], (argument[0] & 0xffff_ffff).div_ceil(64) * 8))
        }
        Output::Scattered(at) => scatter(tracee, argument[at], argument[at + 1], result, places)?,
        Output::Sized(at) => {
            places.extend([
                (argument[at], int(argument[at + 1])?),
                (argument[at + 1], 4),
            ]);
        }
        Output::Message(at) => {
            let field = |offset| tracee.word(argument[at].wrapping_add(offset));
            scatter(tracee, field(16)?, field(24)?, result, places)?;
            places.push((field(0)?, field(8)? & 0xffff_ffff));
            places.push((field(32)?, field(40)?));
            places.push((argument[at], size_of::<libc::msghdr>() as u64));
        }
    }
    Ok(())
}

fn scatter(
    tracee: Tracee,
    vectors: u64,
    count: u64,
    mut left: u64,
    places: &mut Vec<(u64, u64)>,
) -> io::Result<()> {
    for vector in (0..count.min(MOST_VECTORS)).map(|at| vectors.wrapping_add(16 * at)) {
        let length = tracee.word(vector.wrapping_add(8))?.min(left);
        places.push((tracee.word(vector)?, length));
        left -= length;
    }
    Ok(())
}
