//! Some runs hide what the analysis needs, and the same crash can be had without that.
//!
//! | The run | Hides | The plainer run |
//! |---|---|---|
//! | Unloads a library | Its code, and whose its addresses were | Has a `dlclose` that does nothing |
//! | Uses ASan's fake stack | Which call a local belongs to | Keeps locals on the thread's stack |
//! | Unwinds allocations by frame pointers | The callers of code that has none | Unwinds by tables |
//!
//! The first two may be what makes the crash, so the plainer run counts only if it ends alike.

use crate::observation::Observation;
use crate::stack;
use rootward_experiment::Site;
use rootward_finding::Kind;
use rootward_runner::{Launch, SharedFolder};
use rootward_sanitizer::{Frame, Report};
use rootward_symbols::Symbols;
use std::any::Any;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::sync::OnceLock;

const KEEP_LOADED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/keep_loaded.so"));
/// Instrumented code reads this variable of ASan's on entering a function.
const FAKE_STACK_SWITCH: &str = "__asan_option_detect_stack_use_after_return";

#[derive(Default)]
pub(crate) struct Simplifier {
    keep_loaded: OnceLock<Option<(SharedFolder, PathBuf)>>,
}

impl Simplifier {
    /// None if the run hides nothing.
    pub fn launch_for(
        &self,
        launch: &Launch,
        observation: &mut Observation,
        symbols: &Symbols,
    ) -> Option<Launch> {
        let mut changed = launch.clone();
        let mut add = |name: &str, more: &OsStr| {
            let value = changed.env.entry(name.into()).or_default();
            value.extend([":".as_ref(), more]);
        };
        let kind = observation.report.as_ref().map(|it| it.kind);
        let is_unreplayed = matches!(kind, Some(Kind::Leak | Kind::UninitializedValue));
        let allocated = observation
            .report
            .as_ref()
            .map_or(&[][..], |it| &it.allocated);
        if is_unreplayed && !allocated.is_empty() {
            for name in ["LSAN_OPTIONS", "MSAN_OPTIONS"] {
                add(name, "fast_unwind_on_malloc=0".as_ref());
            }
        }
        // A short stack may not even reach the library.
        let may_have_unloaded = kind == Some(Kind::Leak) && allocated.iter().any(is_nowhere);
        let library = (may_have_unloaded || has_unloaded_code(observation, launch, symbols))
            .then(|| self.library())
            .flatten();
        if let Some(library) = library {
            add(rootward_runner::PRELOAD, library.as_os_str());
            // gcc's runtime is a library too, and asks to be the first.
            add("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref());
        }
        if kind != Some(Kind::UseAfterScope) && has_fake_stack(observation, symbols) {
            add("ASAN_OPTIONS", "detect_stack_use_after_return=0".as_ref());
        }
        changed
            .access
            .read
            .extend(library.map(|it| it.to_path_buf()));
        (changed.env != launch.env).then_some(changed)
    }

    fn library(&self) -> Option<&PathBuf> {
        let write = || {
            let folder = SharedFolder::new().ok()?;
            let path = folder.path().join("keep_loaded.so");
            std::fs::write(&path, KEEP_LOADED).ok()?;
            Some((folder, path))
        };
        Some(&self.keep_loaded.get_or_init(write).as_ref()?.1)
    }
}

fn is_nowhere(frame: &Frame) -> bool {
    frame.module.is_none() && frame.function.is_none()
}

/// Only the native engine notes what was loaded. Under another, a program that can unload is taken to.
fn has_unloaded_code(observation: &Observation, launch: &Launch, symbols: &Symbols) -> bool {
    let Some(recording) = observation.recording.as_deref() else {
        return false;
    };
    match (recording as &dyn Any).downcast_ref::<rootward_native::Recording>() {
        Some(native) => native.has_unloaded_code(),
        None => symbols.imports(&launch.program, "dlclose"),
    }
}

fn has_fake_stack(observation: &mut Observation, symbols: &Symbols) -> bool {
    let recording = observation.recording.as_deref_mut();
    let Some(recording) = recording.filter(|it| rootward_slice::has_shadow(it.mappings())) else {
        return false;
    };
    let switches =
        stack::address_space(symbols, recording).variables_beside("__asan_init", FAKE_STACK_SWITCH);
    switches.into_iter().any(|address| {
        let mut value = [0];
        recording
            .read(recording.end().0, address, &mut value)
            .is_ok()
            && value != [0]
    })
}

/// Whether two runs failed in the same way, at the same instruction.
pub(crate) fn end_alike(one: &Observation, other: &Observation) -> bool {
    let last = |it: &Observation| {
        let recording = it.recording.as_ref()?;
        Some(Site::of(
            recording.registers(recording.end().0).pc,
            recording.mappings(),
        ))
    };
    let is_same_place = match (&one.report, &other.report) {
        (Some(one), Some(other)) => are_alike(one, other),
        (None, None) => last(one) == last(other),
        _ => false,
    };
    one.status == other.status && is_same_place
}

fn are_alike(one: &Report, other: &Report) -> bool {
    // The frame within the runtime, and the first of the program's.
    let frames = one.stack.iter().zip(&other.stack).take(2);
    let is_same = |(one, other): (&Frame, &Frame)| {
        is_nowhere(one) || (&one.module, one.offset) == (&other.module, other.offset)
    };
    (&one.label, &one.location) == (&other.label, &other.location) && { frames }.all(is_same)
}
