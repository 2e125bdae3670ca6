//! Follows a crash backwards to its cause.
