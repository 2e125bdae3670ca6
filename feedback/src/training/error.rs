use rootward_model::{MIN_EXAMPLES, SET_SIZE};
use rootward_service::StoreError;

/// Why a model could not be trained or applied.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store failed, or the target is unknown.
    #[error(transparent)]
    Service(#[from] rootward_service::Error),
    /// The target could not be run, or its events could not be counted.
    #[error(transparent)]
    Count(#[from] rootward_hpc::Error),
    /// No thread could be started.
    #[error("cannot start a thread: {0}; lower --jobs")]
    Thread(std::io::Error),
    /// There are too few distinct inputs that crash.
    #[error(
        "training needs {MIN_EXAMPLES} different inputs that crash, and has {0}; \
         triage more crashes of this build, or name a folder of them with --crashes"
    )]
    TooFewCrashes(usize),
    /// Too few entries are known to have led to a bug.
    #[error(
        "training on parents needs {MIN_EXAMPLES} entries that led to a bug's first crashes, and \
         has {0}; triage the fuzzer's output folder and give it to --clean, or use --labels crashes"
    )]
    TooFewParents(usize),
    /// There are too few distinct inputs that do not crash.
    #[error(
        "training needs {MIN_EXAMPLES} different inputs that do not crash, and has {0}; \
         give --clean a fuzzer's queue, or fuzz for longer"
    )]
    TooFewClean(usize),
    /// Input after input passes the time limit.
    #[error(
        "the first {0} inputs all passed the time limit; check the target's arguments, \
         or raise the limit with `rootward target update NAME --timeout SECS`"
    )]
    AllHang(usize),
    /// No event tells any two inputs apart.
    #[error(
        "every event is constant or mostly noise, whatever the input; check that the target reads \
         it (`@@`, or standard input), or use an AFL++ build, whose edges can be counted"
    )]
    Constant,
    /// There are not enough events for one set.
    #[error(
        "only {0} events can be counted steadily, and a set needs {SET_SIZE}; \
         `rootward profile` says why the others cannot"
    )]
    TooFewEvents(usize),
    /// The model needs an event that this machine or build lacks.
    #[error(
        "the model needs the event {event}, which cannot be counted here: {reason}. \
         `rootward train` makes one that suits this machine and build"
    )]
    Uncountable {
        /// The event's name.
        event: String,
        /// Why not.
        reason: String,
    },
    /// None of the model's sets is good enough.
    #[error(
        "the model's F-measure is under {}; train it on more inputs",
        super::LEAST_F_MEASURE
    )]
    Unusable,
    /// The samples were refused for another reason.
    #[error("cannot learn from the profiles: {0}")]
    Learning(rootward_model::Error),
    /// The caller asked to stop.
    #[error("training was cancelled")]
    Cancelled,
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Service(error.into())
    }
}

impl From<rootward_model::Error> for Error {
    fn from(error: rootward_model::Error) -> Self {
        match error {
            rootward_model::Error::Constant => Self::Constant,
            rootward_model::Error::TooFewEvents(events) => Self::TooFewEvents(events),
            rootward_model::Error::Cancelled => Self::Cancelled,
            error => Self::Learning(error),
        }
    }
}
