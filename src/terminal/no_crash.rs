//! Says once why a batch's inputs may not have crashed, and what to try.

use super::advice::ALLOW;
use super::page::{Page, style};
use super::{note, warning};
use rootward_finding::Hindrance;
use rootward_service::{Crash, Listing, Standing, Target};

/// AFL++ has LeakSanitizer and MSan exit with these, and cannot tell them from a program's own.
const AFL_CRASH_STATUSES: [i32; 2] = [23, 86];

pub fn explain(listing: &Listing, target: &Target) {
    let mut statuses = listing.conduct.iter().filter_map(|it| it.exit_status);
    if let Some(status) = statuses.find(|it| AFL_CRASH_STATUSES.contains(it))
        && target.setup.build.shadow_memory
    {
        note(format!(
            "AFL++ takes a sanitized build's exit status {status} for a crash, even if no \
             sanitizer reported anything; have the program exit with another"
        ));
    }
    if !listing.bugs.is_empty() {
        return suggest_asan(target);
    }
    let all_met = |wanted| {
        let met = |crash: &Crash| matches!(crash.standing, Standing::Unreproduced { hindrance, .. } if hindrance == Some(wanted));
        listing.unreproduced.iter().all(met)
    };
    let is_unread = listing.conduct.iter().all(|it| it.left_input_unread);
    warning(match is_unread {
        true if all_met(Hindrance::NotStarted) => {
            "the target does not start, so no input was tried"
        }
        true => "the target ends without reading its input",
        false => "no input showed a bug",
    });
    quote_output(listing);
    if listing.used_standard_input && is_unread {
        note("the inputs went to standard input; if the target reads a file, add `@@`");
    }
    if is_unread {
        note(
            "give it the arguments that the fuzzer did, its variables with --env NAME=VALUE, \
             and its folder with --cwd DIR",
        );
    } else if !all_met(Hindrance::LackedFile) {
        note("check that this is the build that was fuzzed, with the same arguments");
        suggest_asan(target);
    }
    if !target.setup.options.no_sandbox {
        note(format!("the target runs in a sandbox; {ALLOW}"));
    }
}

fn suggest_asan(target: &Target) {
    let mut builds = target.setup.builds();
    if !builds.any(|build| build.shadow_memory || build.script) {
        note("ASan may catch the inputs that did not crash; give such a build with --asan");
    }
}

/// Shows what it printed for the first input that had it print anything.
fn quote_output(listing: &Listing) {
    let mut inputs = listing.unreproduced.iter().zip(&listing.conduct);
    let Some((crash, conduct)) = inputs.find(|(_, it)| !it.printed.is_empty()) else {
        return;
    };
    if matches!(&crash.standing, Standing::Unreproduced { reason, .. } if reason.contains(&conduct.printed))
    {
        return;
    }
    note(format_args!("for {} it printed:", crash.name));
    let mut page = Page::default();
    for line in conduct.printed.lines() {
        page.put(style::MARGIN, "  | ").line(line);
    }
    page.eprint();
}
