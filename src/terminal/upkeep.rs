//! What `backup`, `restore` and `compact` did.

use super::page::Page;
use super::words::count;
use rootward_service::{Compacted, Contents};

/// On standard error, because the backup itself may be on standard output.
pub fn copied(verb: &str, contents: &Contents) {
    let (records, files) = (
        count(contents.records, "record"),
        count(contents.files, "file"),
    );
    super::status(verb, format_args!("{records} and {files}"));
    if contents.damaged > 0 {
        let damaged = count(contents.damaged, "damaged file");
        super::warning(format_args!("the backup leaves out {damaged} of the store"));
    }
}

pub fn compacted(done: Compacted) -> Page {
    let size = |bytes: u64| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    let (freed, left) = (
        size(done.before.saturating_sub(done.after)),
        size(done.after),
    );
    let mut page = Page::default();
    page.line(format_args!("freed {freed}; the store takes {left}"));
    page
}
