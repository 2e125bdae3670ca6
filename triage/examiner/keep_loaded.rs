//! Preloaded into a target, this keeps every library that it opens loaded.

#![no_std]

#[unsafe(no_mangle)]
extern "C" fn dlclose(_library: *mut core::ffi::c_void) -> core::ffi::c_int {
    0
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {}
}
