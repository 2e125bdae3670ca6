//! Starts programs under limits and in a sandbox, and leaves nothing of them behind.
//!
//! [`run`] is one plain run. A tracer starts from [`Confined`] and waits for the processes itself.
//! A [`Resident`] is started once, and forked for many inputs. [`survey`] says which files a run uses.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("Rootward runs on x86-64 Linux only");

mod cache;
mod channel;
mod cleaner;
mod confined;
mod environment;
mod error;
mod job;
mod launch;
mod mode;
mod output;
mod placeholder;
mod plain;
mod processors;
mod reading;
mod resident;
mod sandbox;
mod scratch;
mod survey;
#[allow(unsafe_code)]
mod sys;
mod touch;
mod usage;
mod watchdog;

pub use cache::user_cache;
pub use channel::Channel;
pub use confined::Confined;
pub use error::Error;
pub use job::Job;
pub use launch::{Access, Breach, Launch, Limits, Quota};
pub use mode::Mode;
pub use placeholder::{PLACEHOLDER, takes_path, with_path};
pub use plain::{RUST_PANIC_STATUS, Run, Status, run};
pub use processors::Processor;
pub use reading::reads_input;
pub use resident::Resident;
pub use sandbox::{INSTALLED_PARTS, LIBTOOL, check_sandbox, has_sandbox, is_common, opened_by};
pub use scratch::SharedFolder;
pub use survey::{Survey, survey};
pub use touch::{Purpose, Touch};
pub use usage::resident_bytes;
pub use watchdog::Watch;

/// The function that a libFuzzer harness defines.
pub const HARNESS: &str = "LLVMFuzzerTestOneInput";
/// The variable that names libraries for the loader to load first.
pub const PRELOAD: &str = "LD_PRELOAD";
