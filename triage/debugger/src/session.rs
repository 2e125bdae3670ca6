//! One client, from its first packet to its last.

use crate::link::{Link, Stream};
use crate::target::Debuggee;
use crate::{Error, Guide};
use gdbstub::conn::Connection;
use gdbstub::stub::GdbStub;
use gdbstub::stub::state_machine::GdbStubStateMachine as State;
use rootward_native::Recording;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

const PACKET_BYTES: usize = 16 << 10;
const OVERHEARD_BYTES: usize = 100;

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
    let (mut state, mut request) = (stub.run_state_machine(target), String::new());
    loop {
        state = match state {
            Ok(State::Idle(mut idle)) => {
                let Some(byte) = idle.borrow_conn().read() else {
                    return Ok(());
                };
                match byte {
                    b'$' => request.clear(),
                    b'#' => overhear(&request, target, idle.borrow_conn()),
                    _ if request.len() < OVERHEARD_BYTES => request.push(byte.into()),
                    _ => {}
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

/// Looks at the start of a request before gdbstub does.
fn overhear(request: &str, target: &mut Debuggee<'_>, link: &mut Link<impl Stream>) {
    target.is_query = request.starts_with('q');
    if let Some(arguments) = request.strip_prefix("qGetTLSAddr:") {
        let address = target.thread_local(arguments);
        link.answer = Some(address.map_or("E01".into(), |it| format!("{it:x}")));
    }
}
