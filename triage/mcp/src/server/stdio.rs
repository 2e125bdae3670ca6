//! A message a line, on standard input and output.
//!
//! The SDK's own transport says nothing to a line that is no JSON, and the client is left waiting.

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorCode, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::io::{self, BufRead, Read, Write};
use tokio::sync::mpsc;

const LONGEST_LINE: u64 = 16 << 20;
const WAITING_MESSAGES: usize = 16;

pub struct Stdio(mpsc::Receiver<ClientJsonRpcMessage>);

impl Stdio {
    pub fn start() -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel(WAITING_MESSAGES);
        std::thread::Builder::new().spawn(move || read_all(&sender))?;
        Ok(Self(receiver))
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        // The thread finishes its line even if the future is dropped.
        let writing = move || write(&message);
        async move { tokio::task::spawn_blocking(writing).await? }
    }

    fn receive(&mut self) -> impl Future<Output = Option<ClientJsonRpcMessage>> + Send {
        self.0.recv()
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write(message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    let mut output = io::stdout().lock();
    output.write_all(&line).and_then(|()| output.flush())
}

fn refuse(id: &Value, code: ErrorCode, message: &str) -> io::Result<()> {
    write(&json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}))
}

fn read_all(messages: &mpsc::Sender<ClientJsonRpcMessage>) -> io::Result<()> {
    let mut input = io::stdin().lock();
    loop {
        let mut line = Vec::new();
        let length = (&mut input)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line)?;
        if length == 0 {
            return Ok(());
        } else if length as u64 == LONGEST_LINE && !line.ends_with(b"\n") {
            let message = format!("a message can have up to {} MiB", LONGEST_LINE >> 20);
            refuse(&Value::Null, ErrorCode::INVALID_REQUEST, &message)?;
            input.skip_until(b'\n')?;
        } else if let Some(message) = parse(&line)? {
            messages.blocking_send(message).map_err(io::Error::other)?;
        }
    }
}

/// None for a line that has been dealt with.
fn parse(line: &[u8]) -> io::Result<Option<ClientJsonRpcMessage>> {
    let value = match serde_json::from_slice::<Value>(line) {
        Ok(value) => value,
        Err(_) if line.trim_ascii().is_empty() => return Ok(None),
        Err(error) => {
            let message = format!("the line is not JSON: {error}");
            return refuse(&Value::Null, ErrorCode::PARSE_ERROR, &message).map(|()| None);
        }
    };
    let has = |field| value.get(field).is_some();
    match ClientJsonRpcMessage::deserialize(&value) {
        Ok(it @ ClientJsonRpcMessage::Request(_)) => Ok(Some(it)),
        Ok(it @ ClientJsonRpcMessage::Notification(_)) if !has("id") => Ok(Some(it)),
        // This server asks nothing, and to answer an answer could go on for ever.
        _ if has("result") || has("error") || (value["method"].is_string() && !has("id")) => {
            Ok(None)
        }
        _ => {
            let id = Some(&value["id"]).filter(|it| it.is_string() || it.is_number());
            let id = id.unwrap_or(&Value::Null);
            let message = "a request is an object with `jsonrpc` \"2.0\", an `id`, a `method`, and that method's `params`";
            refuse(id, ErrorCode::INVALID_REQUEST, message).map(|()| None)
        }
    }
}
