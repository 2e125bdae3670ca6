//! Ctrl-C. There is nothing to save: results are stored as they come, and the runner's cleaner
//! ends the targets. It remains to say so. Only a campaign has fuzzers to stop first.

use crate::terminal;
use nix::sys::signal::{SigSet, Signal, raise};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

const ECHO_TIME: Duration = Duration::from_millis(200);

static IS_LEFT_TO_CHILD: AtomicBool = AtomicBool::new(false);
static IS_ASKED: AtomicBool = AtomicBool::new(false);

/// Call this before any other thread starts, so that they all leave the signal to this one.
pub fn reassure_on_ctrl_c() {
    on_ctrl_c(terminal::interrupted);
}

/// Makes [`leave_ctrl_c_to`] possible. It too must be called before any other thread starts.
pub fn prepare_to_share_ctrl_c() {
    on_ctrl_c(|| {});
}

/// Starts a program that shares the terminal and has its own use for Ctrl-C. This one lives on.
pub fn leave_ctrl_c_to<T>(start: impl FnOnce() -> T) -> T {
    IS_LEFT_TO_CHILD.store(true, Ordering::Relaxed);
    // A child inherits the mask.
    let signals = SigSet::from(Signal::SIGINT);
    let _ = signals.thread_unblock();
    let child = start();
    let _ = signals.thread_block();
    child
}

/// Makes the first Ctrl-C or SIGTERM only a request, and the second fatal. It too must be called
/// before any other thread starts.
pub fn ask_to_stop_on_signal() {
    let mut signals = SigSet::from(Signal::SIGTERM);
    if !is_ignored() {
        signals.add(Signal::SIGINT);
    }
    let wait = move || {
        let _ = signals.wait();
        IS_ASKED.store(true, Ordering::Relaxed);
        // `timeout` signals its child and then the whole group, which is one request.
        let asked = Instant::now();
        while let Ok(signal) = signals.wait() {
            if asked.elapsed() > ECHO_TIME {
                let _ = signals.thread_unblock().and_then(|()| raise(signal));
            }
        }
    };
    leave_to_thread(signals, wait);
}

/// Whether that request has come.
pub fn is_asked() -> bool {
    IS_ASKED.load(Ordering::Relaxed)
}

fn on_ctrl_c(last_words: fn()) {
    if is_ignored() {
        return;
    }
    let signals = SigSet::from(Signal::SIGINT);
    let wait = move || {
        while signals.wait().is_ok() {
            if !IS_LEFT_TO_CHILD.load(Ordering::Relaxed) {
                last_words();
                break;
            }
        }
        // Dying of the signal, unlike exiting, also stops a shell's loop.
        let _ = signals
            .thread_unblock()
            .and_then(|()| raise(Signal::SIGINT));
    };
    leave_to_thread(signals, wait);
}

/// Without a thread to wait for them, the signals keep their usual effect.
fn leave_to_thread(signals: SigSet, wait: impl FnOnce() + Send + 'static) {
    if signals.thread_block().is_ok() && thread::Builder::new().spawn(wait).is_err() {
        let _ = signals.thread_unblock();
    }
}

/// A script's background jobs are deaf to Ctrl-C, and must stay so.
fn is_ignored() -> bool {
    let stat = procfs::process::Process::myself().and_then(|it| it.stat());
    stat.is_ok_and(|it| it.sigignore & 1 << (Signal::SIGINT as u32 - 1) != 0)
}
