//! Targets, crashes and bugs on disk.
