//! Builds, runs, tests and measures kverdict: `cargo xtask --help`.

mod host;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// Builds, runs, tests and measures kverdict.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Builds kverdict and runs it as root; with no arguments it checks a small workload
    #[command(visible_alias = "run")]
    BuildAndRun(run::Options),
}

fn main() -> anyhow::Result<ExitCode> {
    match Task::parse() {
        Task::BuildAndRun(options) => run::run(&options),
    }
}
