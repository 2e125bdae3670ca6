//! `serve`, `upload` and `token`, over real connections on loopback.

mod access;
mod api;
mod campaign;
mod harness;
mod killed;
mod limits;
mod news;
mod queue;
mod upload;
mod watch;
mod workers;
