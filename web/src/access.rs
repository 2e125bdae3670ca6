//! Who may ask what: the Host and Origin checks, tokens and sessions.
//!
//! A server on loopback needs no tokens, yet any page in the user's browser can send it requests.
//! The Origin check stops those of other sites, and the Host check those of a site whose name has
//! been pointed at this machine. The machine's other users are told apart by their sockets.

use crate::Error;
use crate::peer::Peer;
use crate::problem::Problem;
use crate::sender::Sender;
use crate::sessions::Sessions;
use rootward_service::{Scope, Service, Token, token_with_secret};
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use warp::http::header::{AUTHORIZATION, HOST, ORIGIN};
use warp::http::uri::Authority;
use warp::http::{HeaderMap, HeaderValue, Method, StatusCode};

/// Root can read the store in any case.
const ROOT: Peer = Peer::User(0);

/// A name by which clients call the server, with a port if browsers give one.
#[derive(Clone, Debug)]
pub struct HostName(Authority);

impl FromStr for HostName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = authority(text).map(Self);
        name.ok_or("give a name without `https://` or a path, such as triage.example.org")
    }
}

fn authority(text: &str) -> Option<Authority> {
    text.parse().ok().filter(|_| !text.contains('@'))
}

/// Who is asking.
pub enum Caller {
    /// The user who runs a server that has no tokens.
    Owner,
    Bearer(Token),
    /// A browser, by the cookie that it got for this token.
    SignedIn(Token),
}

impl Caller {
    pub fn may(&self, needed: Scope) -> bool {
        self.scope().allows(needed)
    }

    fn scope(&self) -> Scope {
        match self {
            Self::Owner => Scope::Manage,
            Self::Bearer(token) | Self::SignedIn(token) => token.scope,
        }
    }
}

pub struct Access {
    pub sessions: Sessions,
    hosts: Vec<HostName>,
    machine: String,
    owner: Peer,
    /// Never unset, so that removing the last token does not open the server to all.
    needs_token: AtomicBool,
}

impl Access {
    pub fn new(service: &Service, listen: IpAddr, hosts: Vec<HostName>) -> Result<Self, Error> {
        let has_tokens = !service.tokens().all()?.is_empty();
        // A name of its own means a proxy, which lets others reach even loopback.
        let is_private = listen.to_canonical().is_loopback() && hosts.is_empty();
        if !is_private && !has_tokens {
            return Err(Error::NoTokens);
        }
        let has_lost_tokens = service.tokens().are_lost()?;
        if has_lost_tokens {
            tracing::warn!(
                "the store has lost its tokens, so nobody is let in until `rootward token add` makes one"
            );
        }
        let machine = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        Ok(Self {
            sessions: Sessions::default(),
            hosts,
            machine: machine.trim().to_owned(),
            owner: Peer::Unknown,
            needs_token: (has_tokens || has_lost_tokens).into(),
        })
    }

    /// Asking for the server's own socket also shows whether the kernel answers at all.
    pub fn learn_owner(&mut self, address: SocketAddr) {
        self.owner = Peer::listening_on(address);
        if self.owner == Peer::Unknown && !self.needs_token.load(Relaxed) {
            tracing::warn!(
                "this kernel does not say who connects, so all its users are let in until `rootward token add` makes a token"
            );
        }
    }

    pub fn check_site(&self, headers: &HeaderMap) -> Result<(), Problem> {
        let forbidden = |message| Err(Problem::new(StatusCode::FORBIDDEN, message));
        let Some(host) = headers.get(HOST).and_then(text).and_then(authority) else {
            return Err(Problem::bad_request("the request has no valid Host header"));
        };
        if !self.answers_to(host.host()) {
            return forbidden(format!(
                "this server does not answer to the name {0}; start it with `--host {0}`",
                host.host()
            ));
        }
        let is_ours = |origin: &HeaderValue| {
            let site = text(origin).and_then(|origin| authority(origin.split_once("://")?.1));
            site.is_some_and(|site| site == host || self.hosts.iter().any(|name| name.0 == site))
        };
        match headers.get_all(ORIGIN).iter().all(is_ours) {
            true => Ok(()),
            false => forbidden("requests from other sites' pages are refused".to_owned()),
        }
    }

    fn answers_to(&self, name: &str) -> bool {
        let given = self.hosts.iter().map(|host| host.0.host());
        // Whoever runs the local network can point the machine's name anywhere.
        let machine = Some(&*self.machine).filter(|_| self.needs_token.load(Relaxed));
        let mut names = given.chain(machine).chain(["localhost"]);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || names.any(|known| known.eq_ignore_ascii_case(name))
    }

    /// Reads the store, so that a token counts from when it is added until it is removed.
    pub fn identify(&self, service: &Service, sender: &Sender) -> Result<Caller, Problem> {
        self.identify_among(&service.tokens().all()?, sender)
    }

    /// Who a sender is while the store has these tokens.
    pub fn identify_among(&self, tokens: &[Token], sender: &Sender) -> Result<Caller, Problem> {
        let unauthorized = |message| Problem::new(StatusCode::UNAUTHORIZED, message);
        if !self.needs_token.fetch_or(!tokens.is_empty(), Relaxed) && tokens.is_empty() {
            let is_owner = self.owner == Peer::Unknown || [self.owner, ROOT].contains(&sender.peer);
            return is_owner.then_some(Caller::Owner).ok_or_else(|| {
                unauthorized(
                    "another user runs this server, and can make you a token with `rootward token add`",
                )
            });
        }
        let bearer = (sender.headers.get(AUTHORIZATION).and_then(text))
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let caller = if let Some((_, secret)) = bearer {
            let token = token_with_secret(tokens, secret.trim());
            token.cloned().map(Caller::Bearer)
        } else if let Some(hash) = self.sessions.token(sender) {
            let token = tokens.iter().find(|token| token.hash == hash);
            token.cloned().map(Caller::SignedIn)
        } else {
            return Err(unauthorized(
                "this takes a token; send `Authorization: Bearer TOKEN`",
            ));
        };
        caller.ok_or_else(|| unauthorized("the token is wrong, or has been removed"))
    }

    pub fn check_token(
        &self,
        service: &Service,
        method: &Method,
        sender: &Sender,
        needed: Scope,
    ) -> Result<(), Problem> {
        let caller = self.identify(service, sender)?;
        // A browser sends its cookie unasked, so a change must show that our own page wanted it.
        if matches!(caller, Caller::SignedIn(_))
            && !method.is_safe()
            && !sender.headers.contains_key(ORIGIN)
        {
            let message = "a change by cookie takes an Origin header; send a token instead";
            return Err(Problem::new(StatusCode::FORBIDDEN, message));
        }
        if caller.may(needed) {
            return Ok(());
        }
        let (has, needed) = (caller.scope().name(), needed.name());
        let message = format!("the token has the scope `{has}`, and this takes `{needed}`");
        Err(Problem::new(StatusCode::FORBIDDEN, message))
    }
}

fn text(value: &HeaderValue) -> Option<&str> {
    value.to_str().ok()
}
