//! `kverdict diff`.

use std::path::PathBuf;

use anyhow::Result;

use crate::comparing::ComparisonOptions;
use crate::runs::read_runs;
use crate::status::Status;

#[derive(clap::Args)]
pub struct Options {
    /// A saved trace, or - for standard input
    a: PathBuf,

    /// Another, of the same command or programs
    b: PathBuf,

    #[command(flatten)]
    comparison: ComparisonOptions,
}

pub fn run(options: &Options) -> Result<Status> {
    let paths = [&*options.a, &*options.b];
    options.comparison.open(&paths, &[])?.deliver(&read_runs(paths)?)
}
