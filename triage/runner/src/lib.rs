//! Starts programs under limits and in a sandbox, and leaves nothing of them behind.
//!
//! [`run`] is one plain run. A tracer starts from [`Confined`] and waits for the processes itself.
//! A [`Resident`] is started once, and forked for many inputs. [`survey`] says which files a run uses.

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
compile_error!("Rootward runs on x86-64 Linux only");

mod confined;
mod environment;
mod error;
mod guardian;
mod launch;
mod output;
mod plain;
mod processors;
mod reading;
mod resident;
mod sandbox;
mod scratch;
mod survey;
#[allow(unsafe_code)]
mod sys;
mod usage;
mod watchdog;

pub use confined::{Confined, Mode};
pub use error::Error;
pub use launch::{Launch, Limits, Quota};
pub use plain::{RUST_PANIC_STATUS, Run, Status, run};
pub use processors::Processor;
pub use reading::reads_input;
pub use resident::{Channel, Resident};
pub use sandbox::{Access, INSTALLED_PARTS, check_sandbox, has_sandbox, is_common, opened_by};
pub use scratch::SharedFolder;
pub use survey::{Purpose, Survey, Touch, survey};
pub use usage::resident_bytes;
pub use watchdog::{Breach, Watch};
