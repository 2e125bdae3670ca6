//! Jobs, builds and results over NATS JetStream.
