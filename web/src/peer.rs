//! Which user of this machine is at the other end of a connection.
//!
//! The kernel says so through `sock_diag`, as it does to `ss`. `/proc/net/tcp` has the same, but
//! takes a walk over every socket of the machine.

use socket2::{Domain, Protocol, Socket, Type};
use std::io::Read;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::ops::Range;

const AF_INET: u8 = 2;
const AF_INET6: u8 = 10;
const AF_NETLINK: i32 = 16;
const IPPROTO_TCP: u8 = 6;
const NETLINK_SOCK_DIAG: i32 = 4;
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
/// A `nlmsghdr` and an `inet_diag_req_v2`.
const REQUEST_BYTES: u32 = 72;
/// The fields of a `nlmsghdr` and an `inet_diag_msg`.
const TYPE: Range<usize> = 4..6;
const PORTS: Range<usize> = 20..24;
const USER: Range<usize> = 80..84;
const INODE: Range<usize> = 84..88;

/// Whose process made a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    /// This user's, over loopback.
    User(u32),
    /// It is elsewhere or has gone, or the kernel does not say.
    Unknown,
}

impl Peer {
    pub fn of(client: SocketAddr, server: SocketAddr) -> Self {
        let is_local = client.ip().to_canonical().is_loopback();
        let user = is_local.then(|| owner(client, server)).flatten();
        user.map_or(Self::Unknown, Self::User)
    }

    /// The user who listens on an address.
    pub fn listening_on(address: SocketAddr) -> Self {
        let anywhere = match address.ip().to_canonical() {
            IpAddr::V4(_) => IpAddr::from(Ipv4Addr::UNSPECIFIED),
            IpAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        owner(address, (anywhere, 0).into()).map_or(Self::Unknown, Self::User)
    }
}

/// The owner of the TCP socket that is bound to `near` and connected to `far`.
fn owner(near: SocketAddr, far: SocketAddr) -> Option<u32> {
    let addresses = [near, far].map(|it| it.ip().to_canonical());
    let ports = [near, far].map(|it| it.port().to_be_bytes()).concat();
    let family = match addresses[0] {
        IpAddr::V4(_) => AF_INET,
        IpAddr::V6(_) => AF_INET6,
    };
    let addresses = addresses.map(padded);
    let (any_state, any_interface, no_cookie) = ([0xff; 4], [0; 4], [0xff; 8]);
    let request = [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &[0; 8],
        &[family, IPPROTO_TCP, 0, 0],
        &any_state,
        &ports,
        addresses.as_flattened(),
        &any_interface,
        &no_cookie,
    ];
    let protocol = Some(Protocol::from(NETLINK_SOCK_DIAG));
    // The kernel has answered by the time that `send` returns.
    let mut socket = Socket::new(
        Domain::from(AF_NETLINK),
        Type::DGRAM.nonblocking(),
        protocol,
    )
    .ok()?;
    socket.send(&request.concat()).ok()?;
    let mut answer = [0; 1024];
    let length = socket.read(&mut answer).ok()?;
    let field = |range| answer[..length].get(range);
    // Without a match the kernel offers a listener, and it calls a closed socket root's.
    let is_the_one = field(TYPE)? == SOCK_DIAG_BY_FAMILY.to_ne_bytes()
        && field(PORTS)? == ports
        && field(INODE)? != [0; 4];
    let user = u32::from_ne_bytes(field(USER)?.try_into().ok()?);
    is_the_one.then_some(user)
}

fn padded(address: IpAddr) -> [u8; 16] {
    match address {
        IpAddr::V4(address) => (u128::from(address.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(address) => address.octets(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::{TcpListener, TcpStream};
    use std::os::unix::fs::MetadataExt;

    #[test]
    fn a_client_is_known_only_while_it_is_there() {
        let me = Peer::User(tempfile::tempfile().unwrap().metadata().unwrap().uid());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let client = TcpStream::connect(server).unwrap();
        let (_accepted, from) = listener.accept().unwrap();
        assert_eq!(
            [Peer::listening_on(server), Peer::of(from, server)],
            [me; 2]
        );
        drop(client);
        assert_eq!(Peer::of(from, server), Peer::Unknown);
        assert_eq!(Peer::of(server, server), Peer::Unknown);
    }
}
