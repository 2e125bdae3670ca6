//! How the kernel is asked for an event.

use perf_event::events::{Event, Raw};
use perf_event::{Builder, ReadFormat};

/// What the kernel is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Encoding {
    pub kind: u32,
    pub config: u64,
    /// The values of the further registers that some events take.
    pub extra: [u64; 2],
}

impl Encoding {
    /// Of an event that takes no further register.
    pub(crate) fn of(event: impl Event) -> Self {
        let builder = Builder::new(event);
        Self {
            kind: builder.attrs().type_,
            config: builder.attrs().config,
            extra: [0; 2],
        }
    }

    pub(crate) fn builder(self) -> Builder<'static> {
        let [first, second] = self.extra;
        let mut builder = Builder::new(Raw::new(self.config).config1(first).config2(second));
        builder.attrs_mut().type_ = self.kind;
        builder
            .exclude_kernel(true)
            .exclude_hv(true)
            .read_format(ReadFormat::TOTAL_TIME_ENABLED | ReadFormat::TOTAL_TIME_RUNNING);
        builder
    }
}
