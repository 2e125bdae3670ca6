//! `serve --nats` and `worker`, with a real NATS on loopback.

pub mod access;
mod answers;
mod beside;
mod jwt;
pub mod nats;
mod setbacks;
mod site;
mod travel;
