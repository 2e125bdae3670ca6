//! Keeps a fault in Rootward from ending a whole batch.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Turns a panic into its message.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or("no message").to_owned()
    })
}
