//! libpfm4, which knows each CPU's own events. It is loaded at run time, as few machines have it.

use crate::sensors::Encoding;
use parking_lot::{Mutex, MutexGuard};
use std::ffi::{CString, c_char, c_int};
use std::ptr;
use std::sync::LazyLock;

const PFM_SUCCESS: c_int = 0;
const PFM_PLM3: c_int = 8;
const PFM_OS_PERF_EVENT: c_int = 1;

/// A `perf_event_attr` with room to spare, as words.
type Attributes = [u64; 64];
type Encode = unsafe extern "C" fn(*const c_char, c_int, c_int, *mut Request) -> c_int;

/// `pfm_perf_encode_arg_t`.
#[repr(C)]
struct Request {
    attributes: *mut Attributes,
    full_name: *mut *mut c_char,
    size: usize,
    results: [c_int; 4],
}

pub(crate) struct Libpfm {
    encode: Encode,
    _loaded: libloading::Library,
}

/// The library, for one thread at a time. None if it is not installed.
pub(crate) fn library() -> Option<MutexGuard<'static, Libpfm>> {
    static LIBRARY: LazyLock<Option<Mutex<Libpfm>>> = LazyLock::new(|| load().map(Mutex::new));
    Some(LIBRARY.as_ref()?.lock())
}

fn load() -> Option<Libpfm> {
    // SAFETY: the library runs nothing when loaded, and these are the types of its version 4.
    unsafe {
        let loaded = libloading::Library::new("libpfm.so.4").ok()?;
        let initialize: unsafe extern "C" fn() -> c_int = *loaded.get("pfm_initialize").ok()?;
        // If it fails, so does each encoding.
        initialize();
        Some(Libpfm {
            encode: *loaded.get("pfm_get_os_event_encoding").ok()?,
            _loaded: loaded,
        })
    }
}

impl Libpfm {
    /// None if this CPU has no event of that name.
    pub(crate) fn encode(&self, name: &str) -> Option<Encoding> {
        let name = CString::new(name).ok()?;
        let mut attributes: Attributes = [0; 64];
        let mut request = Request {
            attributes: &mut attributes,
            full_name: ptr::null_mut(),
            size: size_of::<Request>(),
            results: [0; 4],
        };
        // SAFETY: the pointers are to locals, and the attributes exceed any version's structure.
        let result =
            unsafe { (self.encode)(name.as_ptr(), PFM_PLM3, PFM_OS_PERF_EVENT, &mut request) };
        // The words that hold `type`, `config`, `config1` and `config2`.
        (result == PFM_SUCCESS).then(|| Encoding {
            kind: attributes[0] as u32,
            config: attributes[1],
            extra: [attributes[7], attributes[8]],
        })
    }
}
