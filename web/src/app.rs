//! What every request shares.

use crate::access::Access;
use crate::body::Memory;
use crate::broadcaster::Broadcaster;
use crate::headlines::Headlines;
use crate::metrics::Metrics;
use crate::minimizer::Minimizer;
use crate::problem::Problem;
use rootward_service::{Queue, Service};
use std::sync::Arc;
use tokio::sync::Semaphore;

pub struct App {
    pub queue: Arc<Queue>,
    pub access: Access,
    pub broadcaster: Broadcaster,
    pub metrics: Arc<Metrics>,
    pub memory: Memory,
    /// Apart from `memory`, so that slow readers cannot keep uploads out.
    pub downloads: Memory,
    /// A permit for each event stream.
    pub streams: Arc<Semaphore>,
    pub minimizer: Minimizer,
    pub headlines: Headlines,
}

impl App {
    pub fn service(&self) -> &Service {
        self.queue.service()
    }

    /// Runs work that waits for the store, on a thread that may.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let app = Arc::clone(self);
        let done = tokio::task::spawn_blocking(move || work(&app)).await;
        done.map_err(Problem::internal)?
    }
}
