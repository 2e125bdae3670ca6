//! When to retrain, which strategy, and when to switch event sets.
