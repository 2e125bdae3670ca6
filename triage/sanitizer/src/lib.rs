//! Reads the reports that sanitizers and language runtimes print.
