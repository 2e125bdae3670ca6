//! `serve --nats` and `worker`, with a real NATS on loopback.

mod access;
mod answers;
mod beside;
mod nats;
mod setbacks;
mod site;
mod travel;
