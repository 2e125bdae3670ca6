//! A port on loopback, for a debugger that someone else starts.

use crate::{Error, Guide, link, session};
use rootward_native::Recording;
use std::net::{SocketAddr, TcpListener, TcpStream};

/// A port that only this machine can reach.
#[derive(Debug)]
pub struct Listener(TcpListener);

impl Listener {
    /// Port 0 stands for any free one.
    pub fn bind(address: SocketAddr) -> Result<Self, Error> {
        if !address.ip().is_loopback() {
            return Err(Error::NotLoopback(address));
        }
        let listener = TcpListener::bind(address).map_err(|it| Error::Listen(address, it))?;
        Ok(Self(listener))
    }

    /// Where it listens.
    pub fn address(&self) -> Result<SocketAddr, Error> {
        Ok(self.0.local_addr()?)
    }

    /// Waits for a client, and serves it from the crash until it leaves.
    pub fn serve(&self, recording: &mut Recording, guide: &Guide) -> Result<(), Error> {
        session::run(recording, guide, None, self.0.accept()?.0)
    }

    /// Waits for a client, and connects it to rr's server until either leaves.
    pub fn relay(&self, server: TcpStream) -> Result<(), Error> {
        Ok(link::relay(self.0.accept()?.0, server)?)
    }
}
