//! What `backup`, `restore`, `check` and `compact` did.

use super::page::Page;
use super::words::{count, near};
use crate::failure::Failure;
use rootward_service::export::date;
use rootward_service::{BackedUp, Checked, Compacted, Contents, Loss, MissingFile, Role};

/// On standard error, because the backup itself may be on standard output.
pub fn copied(verb: &str, contents: &Contents) {
    let records = count(contents.records, "record");
    let files = count(contents.files, "file");
    super::status(verb, format_args!("{records} and {files}"));
}

pub fn left_out(done: &BackedUp) {
    let (losses, files) = (done.losses.iter().map(loss), done.missing.iter().map(file));
    for lost in losses.chain(files) {
        super::warning(format_args!("missing: {lost}"));
    }
}

pub fn checked(done: &Checked) -> Page {
    let mut page = Page::default();
    for repair in &done.repairs {
        page.line(format_args!("repaired: {repair}"));
    }
    if done.mended > 0 {
        let records = count(done.mended, "record");
        page.line(format_args!("repaired: {records} of counts and lists"));
    }
    for replaced in done.replaced.iter().map(file) {
        page.line(format_args!("repaired: {replaced}, from a copy"));
    }
    for lost in (done.losses.iter().map(loss)).chain(done.missing.iter().map(file)) {
        page.line(format_args!("missing: {lost}"));
    }
    if let Some(folder) = done.unclaimed.first().and_then(|path| path.parent()) {
        let files = count(done.unclaimed.len() as u64, "file");
        let folder = near(folder).display();
        page.line(format_args!(
            "kept: {files} that no record names, in {folder}; triage that folder to get lost crashes back"
        ));
    }
    if !done.losses.is_empty() {
        page.line("what was lost may have added or removed a token; see `rootward token list`");
    }
    let (records, files) = (count(done.records, "record"), count(done.files, "file"));
    let verdict = match done.is_whole() {
        true => "nothing is missing",
        false => "the rest is missing",
    };
    page.line(format_args!("{records} and {files} are whole; {verdict}"));
    page
}

fn loss(loss: &Loss) -> String {
    let (after, before) = match *loss {
        Loss::Writes { after, before, .. } => (after, before),
        Loss::Unknown { after } => (after, None),
        Loss::Records { .. } | Loss::Crashes { .. } => (None, None),
    };
    match (after.map(date), before.map(date)) {
        (Some(after), Some(before)) => format!("{loss} between {after} and {before}"),
        (Some(after), None) => format!("{loss} since {after}"),
        (None, Some(before)) => format!("{loss} up to {before}"),
        (None, None) => loss.to_string(),
    }
}

fn file(file: &MissingFile) -> String {
    match &file.role {
        Role::Input(crash, name) => format!("the input of {crash} ({name})"),
        Role::Report(crash) => format!("the report of {crash}"),
        Role::Setup(crash) => format!("the run options of {crash}"),
        Role::Build(target, path) => format!("{} in a build of {target}", path.display()),
        Role::Source(name) => format!("the source file {name}"),
        Role::Clean(target) => format!("the clean inputs of {target}"),
    }
}

pub fn compacted(done: Compacted) -> Result<(), Failure> {
    let size = |bytes: u64| format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
    let freed = size(done.before.saturating_sub(done.after));
    let left = size(done.after);
    super::print_line(format_args!("freed {freed}; the store takes {left}"))
}
