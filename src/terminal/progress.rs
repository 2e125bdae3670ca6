use super::words::count;
use indicatif::{ProgressBar, ProgressStyle};
use rootward_service::TargetName;
use std::time::Duration;

const TEMPLATE: &str = "{spinner} [{bar:30}] {pos}/{len} in {elapsed}";

/// A bar on standard error, if that is a terminal. It is gone once dropped.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn of(verb: &str, target: &TargetName, inputs: usize) -> Self {
        super::status(
            verb,
            format!("{} of {target}", count(inputs as u64, "input")),
        );
        Self::bar(inputs)
    }

    pub fn bar(steps: usize) -> Self {
        let bar = ProgressBar::new(steps as u64);
        if let Ok(style) = ProgressStyle::with_template(TEMPLATE) {
            bar.set_style(style.progress_chars("=> "));
        }
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self(bar)
    }

    pub fn advance(&self) {
        self.0.inc(1);
    }

    pub fn reach(&self, done: usize, steps: usize) {
        self.0.set_length(steps as u64);
        self.0.set_position(done as u64);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
