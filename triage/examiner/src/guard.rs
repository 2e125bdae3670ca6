//! Keeps a fault in Rootward from ending a whole batch.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Turns a panic into words for the report.
pub(crate) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied());
        let text = text.unwrap_or("no message");
        format!("the analysis failed, through a fault in Rootward: {text}")
    })
}
