//! Whether a new build has lost the check of UBSan's that caught a bug. A trap leaves no runtime
//! to look for, and a runtime does not say which checks call it.

use rootward_finding::{Finding, Kind, Manner, Place};
use rootward_symbols::{Check, FileAddress, Symbols};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// What has become of the source of a crash site.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edit {
    None,
    /// The file has changed or cannot be compared, and nothing says that the line has.
    Elsewhere,
    OfTheLine,
}

/// `old` and `new` are the programs and libraries of the two builds.
pub(super) fn is_lost(
    before: &Finding,
    old: &[PathBuf],
    new: &[PathBuf],
    edit: impl FnOnce() -> Edit,
) -> bool {
    let label = match (before.kind, &before.ending.manner) {
        (Kind::UndefinedBehavior, Manner::Reported { label, .. }) => Some(label),
        // gcc's trap is a plain `ud2`.
        (_, Manner::Signal(signal)) if signal == "SIGILL" => None,
        _ => return false,
    };
    let (old, new, edit) = (Checks::of(old), Checks::of(new), edit());
    let is_trap = |check: &&Check| match check {
        Check::Trapped(number) => label == Some(&rootward_sanitizer::trapped_check(*number)),
        Check::Reported(_) => false,
    };
    let site = &before.ending.site;
    match old.kinds().into_iter().find(is_trap) {
        Some(trap) => !new.reports() && lacks_trap(trap, site, (&old, &new), edit),
        None if label.is_none() && old.reports() => false,
        None => {
            let is_fewer = old.reports() && !old.kinds().is_subset(&new.kinds());
            lacks_flag(&old, &new) || (is_fewer && edit == Edit::None)
        }
    }
}

/// A fix can take a trap away too, by removing the operation or by making it safe.
fn lacks_trap(trap: &Check, site: &Place, (old, new): (&Checks, &Checks), edit: Edit) -> bool {
    let is_in =
        |places: &[Place], test: fn(&Place, &Place) -> bool| places.iter().any(|it| test(it, site));
    if new.kinds().contains(trap) {
        let mut sites = new.places(trap);
        return edit == Edit::None && !sites.any(|it| is_in(&it, |a, b| a.file == b.file));
    }
    let was_elsewhere = (old.places(trap)).any(|it| !is_in(&it, |a, b| a.function == b.function));
    let may_be_fixed = match edit {
        Edit::None => false,
        Edit::Elsewhere => !new.sites.is_empty(),
        Edit::OfTheLine => !new.sites.is_empty() || old.kinds().len() == 1,
    };
    was_elsewhere || !may_be_fixed
}

/// Only gcc records its flags.
fn lacks_flag(old: &Checks, new: &Checks) -> bool {
    let (had, has) = (old.flags(), new.flags());
    let is_of_another_compiler = has.is_empty() && !new.sites.is_empty();
    !had.is_subset(&has) && !has.contains("undefined") && !is_of_another_compiler
}

struct Checks<'a> {
    files: &'a [PathBuf],
    sites: Vec<(Check, &'a Path, Option<FileAddress>)>,
    symbols: Symbols,
}

impl<'a> Checks<'a> {
    fn of(files: &'a [PathBuf]) -> Self {
        let sites = files.iter().flat_map(|file| {
            let checks = rootward_symbols::checks(file).into_iter();
            checks.map(|(check, address)| (check, file.as_path(), address))
        });
        Self {
            files,
            sites: sites.collect(),
            symbols: Symbols::new(),
        }
    }

    fn kinds(&self) -> BTreeSet<&Check> {
        self.sites.iter().map(|it| &it.0).collect()
    }

    fn reports(&self) -> bool {
        (self.sites.iter()).any(|it| matches!(it.0, Check::Reported(_)))
    }

    /// Each site of a check, with the functions that it was inlined into.
    fn places(&self, check: &Check) -> impl Iterator<Item = Vec<Place>> {
        let sites = self.sites.iter().filter(move |it| it.0 == *check);
        sites.filter_map(|(_, file, at)| Some(self.symbols.places_in_file(file, (*at)?)))
    }

    /// What `-fsanitize=` named, but for the sanitizers that are not UBSan.
    fn flags(&self) -> BTreeSet<String> {
        let compilers = self.files.iter().map(|it| rootward_symbols::compilers(it));
        let compilers = Vec::from_iter(compilers.flatten());
        let words = compilers.iter().flat_map(|it| it.split(' '));
        let lists = words.filter_map(|it| it.strip_prefix("-fsanitize="));
        let names = lists.flat_map(|it| it.split(','));
        let of_ubsan = names.filter(|it| !["address", "leak", "thread"].contains(it));
        of_ubsan.map(str::to_owned).collect()
    }
}
