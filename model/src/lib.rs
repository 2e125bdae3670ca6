//! Event selection, the MLP and cross-validation.
