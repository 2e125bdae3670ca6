//! One worker, as the server holds it.

use super::Progress;
use crate::answer::{Refusal, Reply};
use serde_json::Value;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::thread;
use tokio::sync::{mpsc, watch};

/// Dropping it kills it. The runner's cleaner then ends its targets and removes its files.
pub struct Process {
    child: Child,
    calls: std::sync::mpsc::Sender<String>,
    replies: mpsc::UnboundedReceiver<Reply>,
}

impl Process {
    pub fn start(mut command: Command) -> io::Result<Self> {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (calls, unsent) = std::sync::mpsc::channel();
        let (received, replies) = mpsc::unbounded_channel();
        let process = Self {
            child,
            calls,
            replies,
        };
        let (mut input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        let write = move || unsent.iter().try_for_each(|it| writeln!(input, "{it}"));
        let read = move || {
            let lines = BufReader::new(output).lines();
            let mut all = lines.map_while(|it| serde_json::from_str(&it.ok()?).ok());
            all.try_for_each(|it| received.send(it).ok())
        };
        thread::Builder::new().spawn(write)?;
        thread::Builder::new().spawn(read)?;
        Ok(process)
    }

    /// None if the worker has died.
    pub async fn ask(
        &mut self,
        call: String,
        progress: &watch::Sender<Progress>,
    ) -> Option<Result<Value, Refusal>> {
        self.calls.send(call).ok()?;
        loop {
            match self.replies.recv().await? {
                Reply::Progress(done, total) => drop(progress.send_replace((done, total))),
                Reply::Done(outcome) => return Some(outcome),
            }
        }
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
