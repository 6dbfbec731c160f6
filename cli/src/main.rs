//! The `kverdict` command.

mod clashes;
mod collector;
mod commands;
mod comparing;
mod guest;
mod input;
#[cfg(test)]
mod manual;
mod output;
mod parsers;
mod progress;
mod reporting;
mod runs;
mod sandbox;
mod status;
mod target;
mod waivers;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use log::{Level, LevelFilter};

use crate::commands::Command;
use crate::status::Status;

/// Tells whether Linux did what it should have.
///
/// kverdict records a program's system calls with eBPF, and judges each result against a model of the
/// kernel's rules.
#[derive(Parser)]
#[command(version, after_help = format!("{}\n`trace`, `record` and `replay` pass on the command's status.", status::HELP))]
struct Cli {
    /// Show what kverdict and its probes are doing
    #[arg(short, long, global = true, display_order = 900)]
    verbose: bool,

    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    workload::sandbox::serve_if_asked();
    let cli = Cli::try_parse().unwrap_or_else(|error| commands::regress::exit_on_bad_usage(&error));
    env_logger::Builder::new()
        .filter_level(if cli.verbose { LevelFilter::Debug } else { LevelFilter::Warn })
        // aya logs every relocation.
        .filter_module("aya_obj", LevelFilter::Warn)
        .format(|out, record| match record.level() {
            Level::Error | Level::Warn => writeln!(out, "kverdict: {}", printable(record.args())),
            _ => writeln!(out, "kverdict: [{}] {}", record.target(), printable(record.args())),
        })
        .init();
    match cli.command.run() {
        Ok(status) => status.into(),
        Err(error) if error.downcast_ref().is_some_and(pipeline::Error::is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            log::error!("{error}");
            Status::BadInput.into()
        }
    }
}

/// A message may quote a file, which must not control a terminal.
fn printable(message: &impl ToString) -> String {
    let is_shown = |character: char| !character.is_control() || matches!(character, '\n' | '\t');
    let shown = |character| {
        if is_shown(character) { character.into() } else { char::escape_default(character).to_string() }
    };
    message.to_string().chars().map(shown).collect()
}
