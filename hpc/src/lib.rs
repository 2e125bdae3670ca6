//! The catalogue of events, and counting them over a run.
