//! Sends inputs to a server.

use super::{SendError, Url, outcome};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rootward_service::{CrashId, TargetName};
use serde::Deserialize;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(30 * 60);

/// A server's word that it has an input on disk.
#[derive(Debug, Deserialize)]
pub struct Receipt {
    /// The crash that the input is.
    pub id: CrashId,
    /// Whether the server did not have it before.
    pub new: bool,
}

/// Sends inputs to one target of one server.
pub struct Uploader {
    agent: ureq::Agent,
    route: String,
    token: Option<String>,
}

impl Uploader {
    /// `server` may have a path, as when a proxy serves it under one.
    pub fn new(server: &Url, target: &TargetName, token: Option<String>) -> Self {
        let base = server.0.to_string();
        let target = utf8_percent_encode(target.as_str(), NON_ALPHANUMERIC);
        let base = base.trim_end_matches('/');
        Self {
            agent: server.agent(PATIENCE),
            route: format!("{base}/api/v1/targets/{target}/crashes"),
            token,
        }
    }

    /// Tries once to send one input, even if it is an archive. Sending the same content again is harmless.
    pub fn send(&self, name: &str, content: &[u8]) -> Result<Receipt, SendError> {
        #[derive(Deserialize)]
        struct Accepted {
            crashes: [Receipt; 1],
        }
        let query = format!(
            "?unpack=false&name={}",
            utf8_percent_encode(name, NON_ALPHANUMERIC)
        );
        let answer = self.post(&query, "application/octet-stream", content)?;
        match serde_json::from_slice(&answer) {
            Ok(Accepted { crashes: [receipt] }) => Ok(receipt),
            Err(error) if error.is_eof() => Err(SendError::Passing("the answer broke off".into())),
            Err(_) => Err(SendError::Denied(
                "the answer is not a Rootward server's".into(),
            )),
        }
    }

    /// Checks the address, the token and the target, with an upload of no files.
    pub fn check(&self) -> Result<(), SendError> {
        match self.post("", "multipart/form-data; boundary=none", b"--none--") {
            Ok(_) | Err(SendError::Unfit(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn post(&self, query: &str, content_type: &str, body: &[u8]) -> Result<Vec<u8>, SendError> {
        let mut request = self.agent.post(format!("{}{query}", self.route));
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        outcome(request.content_type(content_type).send(body))
    }
}
