//! `serve`, `upload` and `token`, and the browser, over real connections on loopback.

mod access;
mod api;
mod archives;
mod browser;
mod browser_faults;
mod browser_lists;
mod campaign;
mod disk;
pub mod harness;
mod killed;
mod limits;
mod lost_tokens;
mod news;
mod pages;
mod proxy;
mod queue;
mod reports;
mod secrets;
mod streams;
mod upload;
mod watch;
mod webdriver;
mod workers;
