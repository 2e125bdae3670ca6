//! What reports say of the engine that examines inputs.

/// The engine behind an [`Examine`].
#[derive(Clone, Debug)]
pub struct Engine {
    /// Its name, or `none` if runs cannot be recorded.
    pub name: &'static str,
    /// Why it was chosen, and how it works here.
    pub reason: String,
    /// Whether it can run a crash backwards here.
    pub has_watchpoints: bool,
}
