//! The server's side. One task, the `event_loop`, talks to NATS and keeps the `assignments`. Whatever waits
//! for the store is done by the two threads of `store_threads`.

mod assignments;
mod event_loop;
mod store_threads;
mod transfers;

use crate::link::Link;
use crate::protocol::{self, BEAT, CONSUMER, Id, LEASE_BEATS, PRESENCE_SUBJECT};
use crate::{Endpoint, Error, objects};
use async_nats::jetstream::consumer::pull;
use async_nats::jetstream::stream::{Config, RetentionPolicy, StorageType};
use event_loop::EventLoop;
use rootward_service::remote::Dispatcher;
use std::thread;
use std::time::Duration;

/// Only the jobs of a server that has gone wait this long. Others are offered again.
const JOB_LIFETIME: Duration = Duration::from_secs(3600);
const MAX_IDLE_SLOTS: i64 = 1 << 16;

/// Has workers examine a queue's inputs, until the process ends. `engine` is the one that they
/// must use, if any.
pub fn coordinate(
    endpoint: &Endpoint,
    dispatcher: Dispatcher,
    engine: Option<&str>,
) -> Result<(), Error> {
    let (runtime, link) = Link::open(endpoint, "rootward server")?;
    let id = Id::random();
    let subscribe = async {
        set_up(&link).await?;
        let calls = link.client.subscribe(protocol::server_subject(id)).await?;
        Ok((calls, link.client.subscribe(PRESENCE_SUBJECT).await?))
    };
    let (calls, presences) = (runtime.block_on(subscribe))
        .map_err(|error: async_nats::Error| Error::JetStream(error.to_string()))?;
    let (event_loop, events) = EventLoop::open(id, link, dispatcher, engine.map(str::to_owned))?;
    thread::Builder::new()
        .spawn(move || runtime.block_on(event_loop.run(calls, presences, events)))?;
    Ok(())
}

/// Makes what NATS lacks, and leaves alone what an administrator has made otherwise.
async fn set_up(link: &Link) -> Result<(), async_nats::Error> {
    let jobs = |storage| {
        link.streams.get_or_create_stream(Config {
            name: protocol::jobs_stream(),
            subjects: vec![protocol::jobs_subject()],
            retention: RetentionPolicy::WorkQueue,
            max_age: JOB_LIFETIME,
            storage,
            ..Config::default()
        })
    };
    // Jobs need not outlast NATS, and a queue in memory never comes back half written.
    let stream = match jobs(StorageType::Memory).await {
        Ok(stream) => stream,
        Err(_) => jobs(StorageType::File).await?,
    };
    let consumer = pull::Config {
        durable_name: Some(CONSUMER.to_owned()),
        ack_wait: BEAT * LEASE_BEATS,
        max_waiting: MAX_IDLE_SLOTS,
        max_ack_pending: -1,
        ..pull::Config::default()
    };
    stream.get_or_create_consumer(CONSUMER, consumer).await?;
    objects::set_up(link).await
}
