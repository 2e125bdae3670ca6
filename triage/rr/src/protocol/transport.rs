//! One request and its reply over a socket, within a deadline.

use super::{packet, unexpected};
use rootward_timeline::Error;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

/// The time for a request that does not run the program. A server that needs more has stalled.
const QUERY_TIME: Duration = Duration::from_secs(20);
/// The time for running the program, when no deadline is set.
const RUN_TIME: Duration = Duration::from_secs(120);
/// A reply that is under way at the deadline is waited for, so that the connection stays usable.
const GRACE: Duration = Duration::from_secs(1);
const LONGEST_PACKET: usize = 4 << 20;

pub(super) struct Transport {
    stream: TcpStream,
    received: Vec<u8>,
    pub deadline: Option<Instant>,
    pub acknowledges: bool,
    /// A request is unanswered, so the next reply could not be matched to its own.
    is_out_of_step: bool,
}

impl Transport {
    pub(super) fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(QUERY_TIME))?;
        Ok(Self {
            stream,
            received: Vec::new(),
            deadline: None,
            acknowledges: true,
            is_out_of_step: false,
        })
    }

    pub(super) fn exchange(&mut self, request: &str, runs_program: bool) -> Result<Vec<u8>, Error> {
        let now = Instant::now();
        if self.deadline.is_some_and(|deadline| now >= deadline) {
            return Err(Error::OutOfTime);
        }
        if std::mem::replace(&mut self.is_out_of_step, true) {
            return Err(io::Error::other("rr stopped answering").into());
        }
        let limit = match (self.deadline, runs_program) {
            (Some(deadline), true) => deadline + GRACE,
            (Some(deadline), false) => (deadline + GRACE).min(now + QUERY_TIME),
            (None, true) => now + RUN_TIME,
            (None, false) => now + QUERY_TIME,
        };
        self.stream.write_all(&packet::frame(request.as_bytes()))?;
        let reply = self.receive(limit)?;
        if self.acknowledges {
            self.stream.write_all(b"+")?;
        }
        self.is_out_of_step = false;
        let shown = reply[..reply.len().min(60)].escape_ascii();
        tracing::trace!(request, reply = %shown, took = ?now.elapsed());
        Ok(reply)
    }

    fn receive(&mut self, limit: Instant) -> Result<Vec<u8>, Error> {
        loop {
            if let Some(end) = self.received.iter().position(|&byte| byte == b'#')
                && let Some(&sum) = self.received[end + 1..].first_chunk()
            {
                let payload = packet::unframe(&self.received[..end], sum);
                let payload = payload.ok_or_else(|| unexpected("a packet", &self.received));
                self.received.drain(..end + 3);
                return payload;
            }
            if self.received.len() > LONGEST_PACKET {
                return Err(unexpected("a packet", &self.received));
            }
            self.receive_more(limit)?;
        }
    }

    fn receive_more(&mut self, limit: Instant) -> Result<(), Error> {
        let left = limit.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(match self.deadline {
                Some(deadline) if deadline <= limit => Error::OutOfTime,
                _ => io::Error::new(ErrorKind::TimedOut, "rr stopped answering").into(),
            });
        }
        self.stream.set_read_timeout(Some(left))?;
        let mut buffer = [0; 16 << 10];
        match self.stream.read(&mut buffer) {
            Ok(0) => return Err(io::Error::new(ErrorKind::UnexpectedEof, "rr hung up").into()),
            Ok(count) => self.received.extend_from_slice(&buffer[..count]),
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::{Shutdown, TcpListener};

    /// A transport, and the server's end, which has already said this much.
    fn connected(said: &[u8]) -> (Transport, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let mut server = listener.accept().unwrap().0;
        server.write_all(said).unwrap();
        (Transport::new(client).unwrap(), server)
    }

    #[test]
    fn a_late_reply_is_not_taken_for_the_next_one() {
        let (mut transport, mut server) = connected(b"$OK#9");
        transport.deadline = Some(Instant::now() + Duration::from_millis(300));
        assert!(matches!(
            transport.exchange("g", false),
            Err(Error::OutOfTime)
        ));

        server.write_all(b"a").unwrap();
        transport.deadline = None;
        let error = transport.exchange("g", false).unwrap_err();
        assert!(error.to_string().ends_with("rr stopped answering"));
    }

    #[test]
    fn a_deadline_between_requests_leaves_the_connection_usable() {
        let (mut transport, _server) = connected(b"+$OK#9a");
        transport.deadline = Some(Instant::now());
        assert!(matches!(
            transport.exchange("g", false),
            Err(Error::OutOfTime)
        ));
        transport.deadline = None;
        assert_eq!(transport.exchange("g", false).unwrap(), b"OK");
    }

    #[test]
    fn a_server_that_dies_is_an_error() {
        let (mut transport, server) = connected(b"$T0");
        server.shutdown(Shutdown::Write).unwrap();
        let error = transport.exchange("vCont;c", true).unwrap_err();
        assert!(error.to_string().ends_with("rr hung up"));
    }
}
