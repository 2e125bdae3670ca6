//! The connection. A thread of its own reads it, so that Ctrl-C is heard during a search.

use gdbstub::conn::Connection;
use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;

const CTRL_C: u8 = 3;
const UNKNOWN_REQUEST: &[u8] = b"$#00";
const CHUNK_BYTES: usize = 4096;
const QUEUED_CHUNKS: usize = 16;

/// A connected socket.
pub trait Stream: Read + Write + Send + Sized + 'static {
    /// A second handle on it.
    fn duplicate(&self) -> io::Result<Self>;
    /// Ends the connection for both handles.
    fn hang_up(&self);
}

/// Passes bytes both ways, until either side leaves.
pub(crate) fn relay(client: impl Stream, server: impl Stream) -> io::Result<()> {
    fn pump(mut from: impl Stream, mut to: impl Stream) {
        let _ = io::copy(&mut from, &mut to);
        to.hang_up();
    }
    let (requests, replies) = (client.duplicate()?, server.duplicate()?);
    std::thread::scope(|scope| {
        std::thread::Builder::new().spawn_scoped(scope, || pump(requests, server))?;
        pump(replies, client);
        Ok(())
    })
}

impl Stream for TcpStream {
    fn duplicate(&self) -> io::Result<Self> {
        self.set_nodelay(true)?;
        self.try_clone()
    }

    fn hang_up(&self) {
        let _ = self.shutdown(Shutdown::Both);
    }
}

impl Stream for UnixStream {
    fn duplicate(&self) -> io::Result<Self> {
        self.try_clone()
    }

    fn hang_up(&self) {
        let _ = self.shutdown(Shutdown::Both);
    }
}

pub(crate) struct Link<S: Stream> {
    stream: S,
    chunks: Receiver<Vec<u8>>,
    unread: VecDeque<u8>,
    unsent: Vec<u8>,
    /// Sent in place of gdbstub's next reply, if that says that it does not know the request.
    pub answer: Option<String>,
}

impl<S: Stream> Link<S> {
    /// Sets `interrupt` on Ctrl-C, and when the client leaves.
    pub(crate) fn new(stream: S, interrupt: Arc<AtomicBool>) -> io::Result<Self> {
        let (sender, chunks) = mpsc::sync_channel(QUEUED_CHUNKS);
        let reader = stream.duplicate()?;
        thread::Builder::new().spawn(move || {
            listen(reader, &sender, &interrupt);
            interrupt.store(true, Ordering::Relaxed);
        })?;
        Ok(Self {
            stream,
            chunks,
            unread: VecDeque::new(),
            unsent: Vec::new(),
            answer: None,
        })
    }

    /// The next byte, unless the client has left.
    pub(crate) fn read(&mut self) -> Option<u8> {
        while self.unread.is_empty() {
            self.unread = self.chunks.recv().ok()?.into();
        }
        self.unread.pop_front()
    }

    /// Has gdb print a line while the program runs. gdbstub can do so only for `monitor` commands.
    pub(crate) fn say(&mut self, line: &str) -> io::Result<()> {
        let digits = line.bytes().chain(*b"\n").map(|it| format!("{it:02x}"));
        self.queue(&format!("O{}", digits.collect::<String>()));
        self.flush()
    }

    fn queue(&mut self, body: &str) {
        let sum = body.bytes().fold(0, u8::wrapping_add);
        self.unsent.extend(format!("${body}#{sum:02x}").bytes());
    }
}

/// Passes on all but Ctrl-C, which is one only between packets.
fn listen(mut stream: impl Read, sender: &SyncSender<Vec<u8>>, interrupt: &AtomicBool) {
    let (mut buffer, mut is_in_packet) = ([0; CHUNK_BYTES], false);
    loop {
        let mut chunk = match stream.read(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(count) => buffer[..count].to_vec(),
        };
        chunk.retain(|&byte| {
            let is_ctrl_c = byte == CTRL_C && !is_in_packet;
            interrupt.fetch_or(is_ctrl_c, Ordering::Relaxed);
            is_in_packet = byte == b'$' || (is_in_packet && byte != b'#');
            !is_ctrl_c
        });
        if sender.send(chunk).is_err() {
            return;
        }
    }
}

impl<S: Stream> Connection for Link<S> {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.unsent.push(byte);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(answer) = self.answer.take()
            && let Some(acknowledgement) = self.unsent.strip_suffix(UNKNOWN_REQUEST)
        {
            self.unsent.truncate(acknowledgement.len());
            self.queue(&answer);
        }
        self.stream.write_all(&std::mem::take(&mut self.unsent))
    }
}

impl<S: Stream> Drop for Link<S> {
    fn drop(&mut self) {
        self.stream.hang_up();
    }
}
