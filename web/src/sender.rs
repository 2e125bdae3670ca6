//! Who has sent a request, as far as the request says.

use crate::peer::Peer;
use std::convert::Infallible;
use warp::Filter;
use warp::http::HeaderMap;

/// What a request shows of who sent it.
pub struct Sender {
    pub headers: HeaderMap,
    pub peer: Peer,
}

pub fn sender() -> impl Filter<Extract = (Sender,), Error = Infallible> + Copy {
    let sender = |headers, peer: Option<Peer>| Sender {
        headers,
        peer: peer.unwrap_or(Peer::Unknown),
    };
    (warp::header::headers_cloned().and(warp::ext::optional())).map(sender)
}
