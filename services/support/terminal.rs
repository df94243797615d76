//! What long commands show while they run.

use indicatif::{ProgressBar, ProgressStyle};

/// A counter on standard error, drawn only when that is a terminal.
pub fn progress(unit: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {human_pos} {msg} in {elapsed}")
        .expect("the template is valid");
    ProgressBar::new_spinner().with_style(style).with_message(unit)
}
