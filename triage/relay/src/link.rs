//! A connection to NATS that comes back by itself.

use crate::{Endpoint, Error};
use async_nats::connection::State;
use async_nats::jetstream::{self, Context};
use async_nats::{Client, ConnectErrorKind, Event};
use std::error::Error as _;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::runtime::{Builder, Runtime};

const REQUEST_TIME: Duration = Duration::from_secs(5);
/// A connection that has gone dead is noticed after three of these, which is before any lease ends.
const PING_PAUSE: Duration = Duration::from_secs(2);
const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
/// Room for what a message holds besides its content.
const ENVELOPE_BYTES: usize = 1024;

#[derive(Clone)]
pub struct Link {
    pub client: Client,
    pub streams: Context,
    breaks: Arc<AtomicU64>,
}

impl Link {
    /// The link works for as long as the runtime lives.
    pub fn open(endpoint: &Endpoint, name: &str) -> Result<(Runtime, Self), Error> {
        let runtime = (Builder::new_multi_thread().worker_threads(2))
            .enable_all()
            .build()?;
        let link = runtime.block_on(Self::connect(endpoint, name))?;
        Ok((runtime, link))
    }

    async fn connect(endpoint: &Endpoint, name: &str) -> Result<Self, Error> {
        let breaks = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&breaks);
        let options = (endpoint.options()?.name(name))
            .request_timeout(Some(REQUEST_TIME))
            .ping_interval(PING_PAUSE)
            .reconnect_delay_callback(|tries| {
                RECONNECT_PAUSE * (tries as u32).min(6).saturating_sub(1)
            })
            .event_callback(move |event| {
                note(&event, &counter);
                async {}
            });
        let client = options.connect(endpoint.servers.as_slice()).await;
        let client = client.map_err(|error| Error::Connect {
            address: endpoint.to_string(),
            reason: error.to_string(),
            remedy: remedy(&error),
        })?;
        let link = Self {
            streams: jetstream::new(client.clone()),
            client,
            breaks,
        };
        link.check_account().await.map_err(Error::JetStream)?;
        Ok(link)
    }

    /// The client's own `query_account` cannot read the reply of NATS 2.9.
    pub async fn check_account(&self) -> Result<(), String> {
        let reply = self.streams.request("INFO", &()).await;
        let reply: serde_json::Value = reply.map_err(|error| error.to_string())?;
        let refusal = reply["error"]["description"].as_str();
        refusal.map_or(Ok(()), |why| Err(why.to_owned()))
    }

    pub fn is_up(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    /// How often the connection has broken. Each time, NATS may have lost all that it held.
    pub fn breaks(&self) -> u64 {
        self.breaks.load(Relaxed)
    }

    /// How many bytes of content one message can carry.
    pub fn message_room(&self) -> usize {
        (self.client.max_payload().saturating_sub(ENVELOPE_BYTES)).max(1)
    }
}

fn note(event: &Event, breaks: &AtomicU64) {
    match event {
        Event::Disconnected => {
            breaks.fetch_add(1, Relaxed);
            tracing::warn!("the connection to NATS is lost; trying again");
        }
        Event::Connected if breaks.load(Relaxed) > 0 => tracing::warn!("NATS is back"),
        Event::ServerError(error) => tracing::warn!("NATS says: {error}"),
        other => tracing::debug!("NATS: {other}"),
    }
}

fn remedy(error: &async_nats::ConnectError) -> &'static str {
    use ConnectErrorKind::{Authentication, AuthorizationViolation, Tls};
    use async_nats::rustls::Error::{AlertReceived, InvalidCertificate};
    // A handshake that fails is mostly reported as a failure to read.
    let failure = error
        .source()
        .and_then(|it| it.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref());
    let is_about_tls =
        error.kind() == Tls || matches!(failure, Some(InvalidCertificate(_) | AlertReceived(_)));
    match error.kind() {
        Authentication | AuthorizationViolation => {
            "give a login in the URL, --nats-creds or --nats-nkey"
        }
        _ if is_about_tls => "check --nats-ca, --nats-cert and --nats-key",
        _ => {
            "check the URL, that nats-server runs, and that it takes TLS if it is on another machine"
        }
    }
}
