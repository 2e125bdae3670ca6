//! One client, from its first packet to its last.

use crate::link::{Link, Stream};
use crate::target::Debuggee;
use crate::{Error, Guide};
use gdbstub::conn::Connection;
use gdbstub::stub::GdbStub;
use gdbstub::stub::state_machine::GdbStubStateMachine as State;
use rootward_replay::Recording;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

const PACKET_BYTES: usize = 16 << 10;

/// `follow_up` is a file of commands that the client runs after each `monitor` command.
pub(crate) fn run(
    recording: &mut Recording,
    guide: &Guide,
    follow_up: Option<&Path>,
    stream: impl Stream,
) -> Result<(), Error> {
    let interrupt = Arc::new(AtomicBool::new(false));
    let target = &mut Debuggee::new(recording, guide, follow_up, interrupt.clone())?;
    let stub = GdbStub::builder(Link::new(stream, interrupt)?)
        .packet_buffer_size(PACKET_BYTES)
        .build()
        .map_err(|error| Error::Protocol(error.to_string()))?;
    let (mut state, mut previous) = (stub.run_state_machine(target), 0);
    loop {
        state = match state {
            Ok(State::Idle(mut idle)) => {
                let Some(byte) = idle.borrow_conn().read() else {
                    return Ok(());
                };
                if std::mem::replace(&mut previous, byte) == b'$' {
                    target.is_query = byte == b'q';
                }
                idle.incoming_data(target, byte)
            }
            Ok(State::Running(mut running)) => {
                // The client waits for its request to be acknowledged, but not for long.
                let link = running.borrow_conn();
                let _ = link.flush();
                let (reason, remark) = target.go();
                let _ = remark.map(|remark| link.say(&remark));
                running.report_stop(target, reason)
            }
            // The link passes on no Ctrl-C.
            Ok(State::Disconnected(_) | State::CtrlCInterrupt(_)) => return Ok(()),
            Err(error) if error.is_connection_error() => return Ok(()),
            Err(error) => return Err(Error::Protocol(error.to_string())),
        };
    }
}
