//! Requests that Rootward makes: uploads to a server, and calls to a webhook.

mod upload;
mod webhook;

pub use upload::{Receipt, Uploader};
pub use webhook::start as start_webhook;

use std::net::IpAddr;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

const MAX_ANSWER_BYTES: u64 = 64 << 10;

/// An `http` or `https` address.
#[derive(Clone)]
pub struct Url(Uri);

impl FromStr for Url {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_web = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https"));
        let url = text.parse().ok().filter(is_web).map(Self);
        url.ok_or("give a URL that starts with http:// or https://")
    }
}

impl Url {
    /// Whether others on the network could read what is sent there.
    pub fn is_exposed(&self) -> bool {
        !self.is_tls() && !self.is_loopback()
    }

    fn is_tls(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }

    fn is_loopback(&self) -> bool {
        let host = self.0.host().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// Follows no redirect, so that what is sent goes only where the user said.
    fn agent(&self, patience: Duration) -> ureq::Agent {
        let mut config = ureq::Agent::config_builder()
            .user_agent(concat!("rootward/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_age(crate::body::STALL / 2)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_recv_response(Some(Duration::from_secs(60)))
            .timeout_global(Some(patience));
        if self.is_loopback() {
            config = config.proxy(None);
        }
        if self.is_tls() {
            config = config.tls_config(system_trust());
        }
        config.build().into()
    }
}

/// Trusts what the system does, or what `SSL_CERT_FILE` holds.
fn system_trust() -> TlsConfig {
    let found = rustls_native_certs::load_native_certs().certs;
    let roots = found
        .iter()
        .map(|der| Certificate::from_der(der).to_owned());
    #[allow(
        deprecated,
        reason = "it has no post-quantum key exchange, but aws-lc takes minutes to build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    TlsConfig::builder()
        .root_certs(RootCerts::Specific(Arc::new(roots.collect())))
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .build()
}

/// Why something that was sent was not accepted.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// The receiver is down, busy or full. The same may succeed later.
    #[error("{0}")]
    Passing(String),
    /// The receiver will not take this one, but may take others.
    #[error("{0}")]
    Unfit(String),
    /// The address, the target or the token is wrong.
    #[error("{0}")]
    Denied(String),
}

/// The body of a successful answer.
fn outcome(sent: Result<Response<ureq::Body>, ureq::Error>) -> Result<Vec<u8>, SendError> {
    let mut response = sent.map_err(|error| match &error {
        // This is how a certificate that is not trusted shows.
        ureq::Error::Io(io) if io.kind() == std::io::ErrorKind::InvalidData => {
            SendError::Denied(format!("cannot connect securely ({io})"))
        }
        ureq::Error::Io(io) => SendError::Passing(format!("no answer came ({io})")),
        _ => SendError::Passing(format!("no answer came ({error})")),
    })?;
    let status = response.status();
    let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES);
    let body = body.read_to_vec().unwrap_or_default();
    if status.is_success() {
        return Ok(body);
    }
    let answer: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let message = match answer["error"].as_str() {
        Some(reason) => format!("{reason} ({status})"),
        None => format!("the answer was {status}"),
    };
    Err(match status {
        StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => SendError::Passing(message),
        StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE => SendError::Unfit(message),
        _ if status.is_server_error() => SendError::Passing(message),
        _ => SendError::Denied(message),
    })
}
