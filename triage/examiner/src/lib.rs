//! Runs one input and says what it found, by the best method that works.
