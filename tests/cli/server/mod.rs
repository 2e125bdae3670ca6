//! `serve`, `upload` and `token`, and the browser, over real connections on loopback.

mod access;
mod api;
mod browser;
mod campaign;
mod disk;
mod harness;
mod killed;
mod limits;
mod news;
mod pages;
mod queue;
mod upload;
mod watch;
mod webdriver;
mod workers;
