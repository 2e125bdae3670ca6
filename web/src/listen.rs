//! Accepts connections and drives them, with the limits that warp's own server lacks.

use crate::app::App;
use crate::body::STALL;
use crate::peer::Peer;
use crate::problem::Problem;
use crate::routes;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use warp::filters::BoxedFilter;
use warp::http::Request;
use warp::reply::Response;
use warp::{Filter, Reply};

/// With those that are being turned away or closed, this keeps well under the usual 1,024 open files.
const MAX_CONNECTIONS: usize = 512;
const MAX_TURNED_AWAY: usize = 128;
/// Event streams never end by themselves, so they may take only half of the connections.
pub const MAX_STREAMS: usize = MAX_CONNECTIONS / 2;
/// A permit for each connection that has had its last answer.
static CLOSING: Semaphore = Semaphore::const_new(128);
const MAX_HEADER_BYTES: usize = 64 << 10;
const BLOCKING_THREADS: usize = 64;
/// How long a client may leave an answer unread.
const UNREAD: Duration = Duration::from_secs(60);
const LINGER: Duration = Duration::from_secs(5);
const LAST_REQUESTS: Duration = Duration::from_secs(5);

pub struct Listener {
    pub address: SocketAddr,
    socket: TcpListener,
    stop_signals: [Signal; 2],
    runtime: Runtime,
}

impl Listener {
    pub fn new(socket: std::net::TcpListener) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .max_blocking_threads(BLOCKING_THREADS)
            .enable_all()
            .build()?;
        let _context = runtime.enter();
        socket.set_nonblocking(true)?;
        Ok(Self {
            address: socket.local_addr()?,
            socket: TcpListener::from_std(socket)?,
            stop_signals: [
                signal(SignalKind::interrupt())?,
                signal(SignalKind::terminate())?,
            ],
            runtime,
        })
    }

    pub fn run(self, app: &Arc<App>) {
        let accepting = accept(self.socket, self.stop_signals, app);
        self.runtime.block_on(accepting);
        self.runtime.shutdown_background();
    }
}

async fn accept(socket: TcpListener, [mut interrupt, mut terminate]: [Signal; 2], app: &Arc<App>) {
    let routes = routes::all(app);
    let busy = warp::any().map(|| Problem::busy("connections").into_response());
    let (stop, stopped) = watch::channel(());
    let (mut served, mut turned_away) = (JoinSet::new(), JoinSet::new());
    loop {
        let accepted = tokio::select! {
            accepted = socket.accept() => accepted,
            _ = interrupt.recv() => break,
            _ = terminate.recv() => break,
        };
        while served
            .try_join_next()
            .or(turned_away.try_join_next())
            .is_some()
        {}
        match accepted {
            Ok((stream, _)) if served.len() < MAX_CONNECTIONS => {
                served.spawn(drive(stream, routes.clone(), true, stopped.clone()));
            }
            Ok((stream, _)) if turned_away.len() < MAX_TURNED_AWAY => {
                turned_away.spawn(drive(stream, busy.boxed(), false, stopped.clone()));
            }
            Ok(_) => {}
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop((socket, stop));
    app.broadcaster.close();
    let finish = async { while served.join_next().await.is_some() {} };
    let _ = timeout(LAST_REQUESTS, finish).await;
}

async fn drive(
    mut stream: TcpStream,
    routes: BoxedFilter<(Response,)>,
    keep_alive: bool,
    mut stopped: watch::Receiver<()>,
) {
    let _ = stream.set_nodelay(true);
    let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(UNREAD));
    {
        let ends = stream.peer_addr().ok().zip(stream.local_addr().ok());
        let peer = ends.map_or(Peer::Unknown, |(client, server)| Peer::of(client, server));
        let routes = TowerToHyperService::new(warp::service(routes));
        let service = service_fn(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer);
            routes.call(request)
        });
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(STALL)
                .max_buf_size(MAX_HEADER_BYTES)
                .keep_alive(keep_alive)
                .half_close(true)
                .serve_connection(TokioIo::new(&mut stream), service)
        );
        tokio::select! {
            _ = connection.as_mut() => {}
            _ = stopped.changed() => {
                connection.as_mut().graceful_shutdown();
                return drop(connection.await);
            }
        }
    }
    // Closing on a client that is still sending would reset it before it has read why.
    let _ = stream.shutdown().await;
    if let Ok(permit) = CLOSING.try_acquire() {
        tokio::spawn(async move {
            let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
            drop(permit);
        });
    }
}
