//! Browsers that have signed in. A cookie names a session, so the token itself is never kept in one.

use crate::peer::Peer;
use crate::problem::Problem;
use crate::sender::Sender;
use parking_lot::{Mutex, MutexGuard};
use rootward_service::Digest;
use std::collections::VecDeque;
use std::fs::File;
use std::io::Read;
use std::time::{Duration, Instant};
use warp::http::HeaderMap;
use warp::http::header::{COOKIE, HOST, ORIGIN};

const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// Beyond this many of one token, its oldest session ends.
const MOST_FOR_A_TOKEN: usize = 100;

struct Session {
    /// The hash of the cookie's value.
    key: Digest,
    /// The hash of the token that opened it.
    token: Digest,
    /// A browser shows its cookie to every port of a host, and another user may listen on one.
    peer: Peer,
    opened: Instant,
}

/// Oldest first.
#[derive(Default)]
pub struct Sessions(Mutex<VecDeque<Session>>);

impl Sessions {
    /// Returns the `Set-Cookie` header for a new session.
    pub fn open(&self, token: Digest, sender: &Sender) -> Result<String, Problem> {
        let mut random = [0; 32];
        let read = File::open("/dev/urandom").and_then(|mut file| file.read_exact(&mut random));
        read.map_err(Problem::internal)?;
        let secret = Digest::of(&random).to_string();
        let mut sessions = self.current();
        let is_its = |session: &Session| session.token == token;
        if sessions.iter().filter(|it| is_its(it)).count() >= MOST_FOR_A_TOKEN
            && let Some(oldest) = sessions.iter().position(is_its)
        {
            sessions.remove(oldest);
        }
        sessions.push_back(Session {
            key: Digest::of(secret.as_bytes()),
            token,
            peer: sender.peer,
            opened: Instant::now(),
        });
        Ok(set_cookie(&sender.headers, &secret, LIFETIME))
    }

    /// Ends the request's session, and returns the `Set-Cookie` header that forgets it.
    pub fn close(&self, request: &HeaderMap) -> String {
        let key = key(request);
        self.current().retain(|session| Some(session.key) != key);
        set_cookie(request, "", Duration::ZERO)
    }

    /// The hash of the token with which the request's browser signed in.
    pub fn token(&self, sender: &Sender) -> Option<Digest> {
        let key = key(&sender.headers)?;
        let sessions = self.current();
        let session = sessions.iter().find(|session| session.key == key)?;
        (session.peer == sender.peer).then_some(session.token)
    }

    fn current(&self) -> MutexGuard<'_, VecDeque<Session>> {
        let mut sessions = self.0.lock();
        sessions.retain(|session| session.opened.elapsed() < LIFETIME);
        sessions
    }
}

/// The value of one of a request's cookies. Other programs' cookies may hold any bytes.
pub fn cookie<'a>(request: &'a HeaderMap, name: &str) -> Option<&'a [u8]> {
    let headers = request.get_all(COOKIE).iter();
    let mut pairs = headers.flat_map(|header| header.as_bytes().split(|byte| *byte == b';'));
    pairs.find_map(|pair| {
        let rest = pair.trim_ascii().strip_prefix(name.as_bytes())?;
        rest.strip_prefix(b"=")
    })
}

fn key(request: &HeaderMap) -> Option<Digest> {
    cookie(request, &cookie_name(request)).map(Digest::of)
}

/// Cookies ignore ports, so two servers on one machine would sign each other out.
fn cookie_name(request: &HeaderMap) -> String {
    let host = request.get(HOST).and_then(|host| host.to_str().ok());
    let port = host.and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    format!("rootward-session-{}", port.unwrap_or(0))
}

/// `Lax` lets a link from a tracker open signed in. No `GET` changes anything.
fn set_cookie(request: &HeaderMap, value: &str, lifetime: Duration) -> String {
    let (name, seconds) = (cookie_name(request), lifetime.as_secs());
    let is_secure = (request.get(ORIGIN)).is_some_and(|it| it.as_bytes().starts_with(b"https:"));
    let secure = if is_secure { "; Secure" } else { "" };
    format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Lax{secure}")
}
