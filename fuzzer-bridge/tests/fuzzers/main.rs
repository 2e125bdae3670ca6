//! Real fuzzers on a tiny target: started, attached, steered and stopped.

mod afl;
mod attach;
mod libfuzzer;
mod support;
