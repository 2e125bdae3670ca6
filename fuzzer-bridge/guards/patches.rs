//! Puts the detours of Rootward's file into the program, and takes them out again.

use crate::format::{self, Action, Record};
use crate::sys::{self, EXECUTE, Object, PAGE, PRIVATE, READ, Status, WRITE};
use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};
use core::{ptr, slice};

const JUMP: u8 = 0xe9;
const JUMP_LENGTH: usize = 5;
const RETURN: u8 = 0xc3;
const TRAP: u8 = 0xcc;
const LOADED_SEGMENT: u32 = 1;
const ANONYMOUS_AT_FREE_ADDRESS: c_int = 0x20 | 0x10_0000;
/// How far below a module room is sought.
const FARTHEST: usize = 1 << 26;

/// The file in use, which stays mapped, and its inode.
static FILE: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
static INODE: AtomicU64 = AtomicU64::new(0);
/// For each of its records, the site and the detour's address if it is in place.
static PLACED: [[AtomicUsize; 2]; format::MOST_GUARDS] =
    [const { [const { AtomicUsize::new(0) }; 2] }; format::MOST_GUARDS];

unsafe extern "C" {
    fn rootward_guard_holds();
}

fn records() -> impl Iterator<Item = (Record<'static>, &'static [AtomicUsize; 2])> {
    let file = match FILE.each_ref().map(|it| it.load(Relaxed)) {
        [0, _] => &[][..],
        // SAFETY: `renew` has mapped it, and Rootward never changes a file in place.
        [address, length] => unsafe { slice::from_raw_parts(address as *const u8, length) },
    };
    format::records(file).zip(&PLACED)
}

pub fn action_of(detour: usize) -> Option<Action> {
    let mut all = records();
    all.find_map(|(record, [_, at])| (at.load(Relaxed) == detour).then_some(record.action))
}

pub fn has_cures() -> bool {
    records().any(|(record, _)| record.action == Action::Cure)
}

fn is_fresh(status: &Status) -> bool {
    (sys::milliseconds() / 1000).abs_diff(status.written_seconds()) <= format::LIFETIME_SECONDS
}

/// False once Rootward has other guards, or has fallen silent.
pub fn are_current(path: *const c_char) -> bool {
    let status = Status::of_path(path);
    status.inode() == INODE.load(Relaxed) && is_fresh(&status)
}

/// No other thread may run the program's code meanwhile.
pub fn renew(path: *const c_char) {
    if are_current(path) {
        return;
    }
    // SAFETY: these are the places that `place` noted and the mappings that were made here.
    unsafe {
        for (record, placed) in records() {
            if let [site @ 1..=usize::MAX, detour] = placed.each_ref().map(|it| it.swap(0, Relaxed))
            {
                overwrite(site, record.original);
                sys::munmap(detour, PAGE);
            }
        }
        if let [address @ 1..=usize::MAX, length] = FILE.each_ref().map(|it| it.swap(0, Relaxed)) {
            sys::munmap(address, length);
        }
        INODE.store(0, Relaxed);
        let file = sys::open(path, 0);
        let status = Status::of_descriptor(file);
        let address =
            is_fresh(&status).then(|| sys::mmap(0, status.length(), READ, PRIVATE, file, 0));
        sys::close(file);
        if let Some(address) = address.filter(|it| *it != usize::MAX) {
            FILE[0].store(address, Relaxed);
            FILE[1].store(status.length(), Relaxed);
            INODE.store(status.inode(), Relaxed);
            sys::dl_iterate_phdr(patch_object, ptr::null_mut());
        }
    }
}

extern "C" fn patch_object(object: &Object, _: usize, _: *mut c_void) -> c_int {
    let mut real = [0; PAGE];
    // SAFETY: the loader's lists are whole, and the buffer holds the longest path.
    let (path, segments) = unsafe {
        let path = match *object.path {
            0 => c"/proc/self/exe".as_ptr(),
            _ => object.path,
        };
        if sys::realpath(path, real.as_mut_ptr()).is_null() {
            return 0;
        }
        let segments = slice::from_raw_parts(object.segments, object.count.into());
        (CStr::from_ptr(real.as_ptr()).to_bytes(), segments)
    };
    let loaded = || segments.iter().filter(|it| it.kind == LOADED_SEGMENT);
    let lowest = object.bias + loaded().map(|it| it.address).min().unwrap_or(0);
    for (record, placed) in records() {
        let is_code = loaded().any(|it| {
            let ends_within = record.site + record.original.len() <= it.address + it.length;
            it.flags & 1 == 1 && record.site >= it.address && ends_within
        });
        if is_code && path.rsplit(|it| *it == b'/').next() == Some(record.module) {
            let site = object.bias + record.site;
            // SAFETY: the site lies within the module's code.
            if let Some(detour) = unsafe { place(&record, site, lowest & !(PAGE - 1)) } {
                placed[0].store(site, Relaxed);
                placed[1].store(detour, Relaxed);
            }
        }
    }
    0
}

/// # Safety
/// The record's original bytes must fit in code at `site`.
unsafe fn place(record: &Record<'_>, site: usize, module: usize) -> Option<usize> {
    let (access, flags) = (READ | WRITE | EXECUTE, PRIVATE | ANONYMOUS_AT_FREE_ADDRESS);
    let mut jump = [TRAP; 64];
    let jump = jump.get_mut(..record.original.len())?;
    // SAFETY: the caller's promise, and the page is one that was free.
    unsafe {
        // The program may have been rebuilt, or another guard may be there.
        if slice::from_raw_parts(site as *const u8, jump.len()) != record.original {
            return None;
        }
        let mut below = (1..FARTHEST / PAGE).map_while(|it| module.checked_sub(it * PAGE));
        let room =
            below.find(|&it| it > 1 << 20 && sys::mmap(it, PAGE, access, flags, -1, 0) == it)?;
        let shift = i32::try_from(site - room).ok()?;
        let code = slice::from_raw_parts_mut(room as *mut u8, PAGE);
        code.iter_mut()
            .zip(record.code)
            .for_each(|(to, from)| *to = *from);
        for at in record.distances() {
            let field = code.get_mut(at..)?.first_chunk_mut()?;
            *field = i32::from_le_bytes(*field).checked_add(shift)?.to_le_bytes();
        }
        *code.get_mut(format::HANDLER..)?.first_chunk_mut()? =
            (rootward_guard_holds as *const () as usize).to_le_bytes();
        let [a, b, c, d] = ((format::ENTRY - JUMP_LENGTH) as i32 - shift).to_le_bytes();
        *jump.first_chunk_mut()? = [JUMP, a, b, c, d];
        overwrite(site, jump).then_some(room)
    }
}

/// # Safety
/// The bytes must fit in code at `address`.
unsafe fn overwrite(address: usize, bytes: &[u8]) -> bool {
    let (page, length) = (address & !(PAGE - 1), address % PAGE + bytes.len());
    // SAFETY: the caller's promise.
    unsafe {
        let is_writable = sys::mprotect(page, length, READ | WRITE | EXECUTE) == 0;
        if is_writable {
            ptr::copy_nonoverlapping(bytes.as_ptr(), address as *mut u8, bytes.len());
            sys::mprotect(page, length, READ | EXECUTE);
        }
        is_writable
    }
}

/// Has ASan end a run before it prints, which takes longer than many runs. AFL++ reads no report.
pub fn silence_asan() {
    let hook = sys::symbol(c"__asan_on_error");
    // SAFETY: it is a function. One that does anything is the program's own, and stays.
    unsafe {
        if hook != 0 && *(hook as *const u8) == RETURN {
            overwrite(hook, &[TRAP]);
        }
    }
}
