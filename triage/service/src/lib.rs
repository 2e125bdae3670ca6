//! Crash in, bug out: intake, workers and grouping.
