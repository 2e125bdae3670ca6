//! Where NATS is, and how to be let in.

use crate::Error;
use async_nats::{ConnectOptions, ServerAddr};
use percent_encoding::percent_decode_str;
use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

/// A NATS server or cluster. It shows as its hosts and ports, and never with a secret.
#[non_exhaustive]
pub struct Endpoint {
    pub(crate) servers: Vec<ServerAddr>,
    login: Option<Login>,
    /// A `.creds` file, with a user's JWT and key.
    pub credentials: Option<PathBuf>,
    /// A file with the seed of an nkey.
    pub nkey: Option<PathBuf>,
    /// The authorities to trust in place of the system's, as PEM. It makes TLS a must.
    pub authorities: Option<PathBuf>,
    /// A client certificate and its key, as PEM. They make TLS a must.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Whether a NATS on another machine may do without TLS and a login.
    pub trusts_network: bool,
}

#[cfg_attr(test, derive(Debug, PartialEq))]
enum Login {
    Token(String),
    Password(String, String),
}

/// Reads URLs with commas between them.
impl FromStr for Endpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (mut servers, mut login) = (Vec::new(), None);
        for url in text.split(',') {
            let address: ServerAddr = url.trim().parse().map_err(|_| Error::Url)?;
            let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
            login = login.or(match (address.username(), address.password()) {
                (Some(user), Some(password)) => {
                    Some(Login::Password(decode(user), decode(password)))
                }
                (Some(token), None) => Some(Login::Token(decode(token))),
                (None, _) => None,
            });
            servers.push(without_login(address).ok_or(Error::Url)?);
        }
        // A comma in a secret would make its first half pass for a host.
        let before_login = text.rsplit_once('@').map_or("", |(before, _)| before);
        if (before_login.split(',').skip(1)).any(|url| !url.contains("://")) {
            return Err(Error::Url);
        }
        Ok(Self {
            servers,
            login,
            credentials: None,
            nkey: None,
            authorities: None,
            identity: None,
            trusts_network: false,
        })
    }
}

/// `None` unless a host and a port are all that is left.
fn without_login(address: ServerAddr) -> Option<ServerAddr> {
    let is_supported = !address.is_websocket() && !address.host().is_empty();
    let mut url = address.into_inner();
    url.set_password(None).and(url.set_username("")).ok()?;
    let has_more = url.path().len() > 1 || url.query().or(url.fragment()).is_some();
    (ServerAddr::from_url(url).ok()).filter(|_| is_supported && !has_more)
}

impl std::fmt::Display for Endpoint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let urls: Vec<_> = self.servers.iter().map(ServerAddr::as_url_str).collect();
        f.write_str(&urls.join(","))
    }
}

impl Endpoint {
    /// The files that hold its secrets, which no target may read.
    pub fn secret_files(&self) -> impl Iterator<Item = &PathBuf> {
        let key = self.identity.iter().map(|(_, key)| key);
        self.credentials.iter().chain(&self.nkey).chain(key)
    }

    /// Whether others may be able to read or write what goes to it and comes from it.
    fn is_exposed(&self) -> bool {
        let is_local = |server: &ServerAddr| {
            let host = server.host().trim_matches(['[', ']']);
            host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        };
        !self.trusts_network && !self.servers.iter().all(is_local)
    }

    /// Of a cluster, the members that NATS itself names must not be let off.
    fn wants_tls(&self) -> bool {
        self.authorities.is_some()
            || self.identity.is_some()
            || self.servers.iter().any(ServerAddr::tls_required)
            || self.is_exposed()
    }

    pub(crate) fn options(&self) -> Result<ConnectOptions, Error> {
        if self.is_exposed() && self.login.is_none() && self.secret_files().next().is_none() {
            return Err(Error::NoLogin);
        }
        let mut options = match &self.login {
            None => ConnectOptions::new(),
            Some(Login::Token(token)) => ConnectOptions::with_token(token.clone()),
            Some(Login::Password(user, password)) => {
                ConnectOptions::with_user_and_password(user.clone(), password.clone())
            }
        };
        let unfit = |path: &Path, why: &str| Error::Credentials(path.to_owned(), why.to_owned());
        if let Some(path) = &self.credentials {
            options = (options.credentials(&read(path)?))
                .map_err(|_| unfit(path, "it holds no JWT and seed; give a .creds file"))?;
        }
        if let Some(path) = &self.nkey {
            let text = read(path)?;
            let seed = text.split_whitespace().find(|word| word.starts_with("SU"));
            let seed = seed.ok_or_else(|| unfit(path, "it holds no seed that starts with SU"))?;
            options = options.nkey(seed.to_owned());
        }
        let pem = |path: &PathBuf| match read(path)?.contains("-----BEGIN ") {
            true => Ok(path.clone()),
            false => Err(unfit(path, "it is not in PEM format")),
        };
        if let Some(path) = &self.authorities {
            options = options.add_root_certificates(pem(path)?);
        }
        if let Some((certificate, key)) = &self.identity {
            options = options.add_client_certificate(pem(certificate)?, pem(key)?);
        }
        Ok(options.require_tls(self.wants_tls()))
    }
}

fn read(path: &Path) -> Result<String, Error> {
    let bytes = fs::read(path).map_err(|it| Error::Credentials(path.to_owned(), it.to_string()))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_taken_out_of_the_urls() {
        let endpoint: Endpoint = "tls://ann:p%40ss@a:1, tls://b:2".parse().unwrap();
        assert_eq!(endpoint.to_string(), "tls://a:1,tls://b:2");
        let login = Login::Password("ann".into(), "p@ss".into());
        assert_eq!(endpoint.login, Some(login));

        let endpoint: Endpoint = "s3cret@[::1]".parse().unwrap();
        assert_eq!(endpoint.to_string(), "nats://[::1]");
        assert_eq!(endpoint.login, Some(Login::Token("s3cret".into())));
    }

    #[test]
    fn beyond_loopback_it_takes_a_login_and_tls_unless_the_network_is_trusted() {
        let demands = |url: &str, trusts_network| {
            let endpoint = Endpoint {
                trusts_network,
                ..url.parse().unwrap()
            };
            endpoint.options().ok().map(|_| endpoint.wants_tls())
        };
        assert_eq!(demands("127.0.0.1,localhost,[::1]", false), Some(false));
        assert_eq!(demands("localhost,tls://a", false), None);
        assert_eq!(demands("nats://token@a", false), Some(true));
        assert_eq!(demands("a", true), Some(false));
    }

    #[test]
    fn no_part_of_a_secret_is_taken_for_a_host() {
        for url in [
            "nats://se/cret@a",
            "nats://se,cret@a",
            "se#cret@a",
            "se?cret@a",
        ] {
            assert!(url.parse::<Endpoint>().is_err(), "{url}");
        }
        for url in ["", "nats://", "http://a", "ws://a", "a:b", "a,"] {
            assert!(url.parse::<Endpoint>().is_err(), "{url}");
        }
    }
}
