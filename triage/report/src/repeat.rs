//! What is known of a crash through another bug's guard alone.

use crate::names::function;
use rootward_finding::{Place, Precedent, Proof};

/// Why it is in its bug, and whose steps it shows.
pub fn precedent(Precedent { crash, proof }: &Precedent) -> String {
    let shown = match proof {
        Proof::Cured(_) => "the guard holds, and a clean value stops the crash",
        Proof::NullMoved(_) => "the guard's pointer is the null that it uses",
        Proof::SameFailure(_) => "the same call fails, and its result is ignored",
        Proof::SameAccess => "the same line makes the same bad access, through the same calls",
        Proof::SameRelease => "the same line uses what the same line freed",
    };
    format!("filed as a repeat of {crash}: {shown}; the steps and values here are that crash's")
}

/// A crash that came only with a known bug cured. `label` is ASan's name for it, or the signal's.
pub fn hidden(label: &str, site: &Place) -> String {
    let function = (site.function.as_deref()).map(|it| format!(" in {}", function(it)));
    let function = function.unwrap_or_default();
    format!("{label} at {site}{function}; unconfirmed, since it shows only with a known bug cured")
}
