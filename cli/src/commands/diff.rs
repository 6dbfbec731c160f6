//! `kverdict diff`.

use std::path::PathBuf;

use anyhow::Result;

use crate::comparing::ComparisonOptions;
use crate::evidence::IdleScopeOption;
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

    #[command(flatten)]
    idle_scope: IdleScopeOption,
}

pub fn run(options: &Options) -> Result<Status> {
    let paths = [&*options.a, &*options.b];
    let mut comparing = options.comparison.open(&paths, &[])?;
    comparing.demands.of_runs = options.idle_scope.added_to(comparing.demands.of_runs);
    comparing.deliver(&read_runs(paths)?)
}
