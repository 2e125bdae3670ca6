//! The service's jobs that change a store. Each has a handle, which [`Service`] lends.
//!
//! A function that takes a handle can do that job and no other.

use crate::Service;
use rootward_store::Store;

/// Takes in crashes and clean inputs, and has them examined.
#[derive(Clone, Copy)]
pub struct Intake<'a> {
    pub(crate) service: &'a Service,
}

/// Registers programs, and how to run them.
#[derive(Clone, Copy)]
pub struct Targets<'a> {
    pub(crate) service: &'a Service,
    /// Whether it stores a copy of each build that it is given.
    pub(crate) keeps_builds: bool,
}

/// Sees a bug through its life: states, notes, merges, a smaller input and a verified fix.
#[derive(Clone, Copy)]
pub struct Lives<'a> {
    pub(crate) service: &'a Service,
}

/// Backs up, restores, checks and compacts a store.
#[derive(Clone, Copy)]
pub struct Upkeep<'a> {
    pub(crate) store: &'a Store,
}

/// The tokens that let clients into a server.
#[derive(Clone, Copy)]
pub struct Tokens<'a> {
    pub(crate) store: &'a Store,
}

impl Service {
    /// For taking crashes in.
    pub fn intake(&self) -> Intake<'_> {
        Intake { service: self }
    }

    /// For changing targets.
    pub fn targets(&self) -> Targets<'_> {
        Targets {
            service: self,
            keeps_builds: true,
        }
    }

    /// For changing bugs.
    pub fn lives(&self) -> Lives<'_> {
        Lives { service: self }
    }

    /// For looking after the store.
    pub fn upkeep(&self) -> Upkeep<'_> {
        Upkeep { store: &self.store }
    }

    /// For saying who may use a server.
    pub fn tokens(&self) -> Tokens<'_> {
        Tokens { store: &self.store }
    }
}
