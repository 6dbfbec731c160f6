//! Progress, on standard error if that is a terminal.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar for a number of things, named by a plural. It goes when it is dropped.
pub fn bar(count: usize, things: &'static str) -> Result<ProgressBar> {
    let style =
        ProgressStyle::with_template("{bar:30} {human_pos} of {human_len} {prefix}, {eta} left  {wide_msg}")?;
    Ok(ProgressBar::new(count as u64)
        .with_style(style)
        .with_prefix(things)
        .with_finish(ProgressFinish::AndClear))
}

/// A line for work that has no known end.
pub fn line() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{wide_msg}")?;
    Ok(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear))
}
