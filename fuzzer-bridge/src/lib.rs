//! Each fuzzer's folders.
