//! What `doctor` found.

use super::page::{Page, plain, style};
use rootward_service::Engine;

pub struct Check {
    pub name: &'static str,
    /// What works, or else what is wrong and its remedy.
    pub result: Result<String, String>,
    /// Whether causes cannot be traced without it.
    pub is_required: bool,
}

impl Check {
    pub fn new(name: &'static str, is_required: bool, result: Result<String, String>) -> Self {
        Self {
            name,
            result,
            is_required,
        }
    }
}

pub fn page(checks: &[Check], engine: &Engine) -> Page {
    let row = |check: &Check| {
        let (style, verdict, text) = match &check.result {
            Ok(text) => (style::GOOD, "ok", text),
            Err(text) if check.is_required => (style::BAD, "failed", text),
            Err(text) => (style::WARNING, "limited", text),
        };
        vec![(style, verdict.to_owned()), plain(check.name), plain(text)]
    };
    let mut page = Page::default();
    page.table("", &checks.iter().map(row).collect::<Vec<_>>())
        .end();
    page.line(format_args!("engine: {} ({})", engine.name, engine.reason));
    page
}
