//! The `kverdict` command.

mod acceptance;
mod calibration;
mod clashes;
mod collector;
mod commands;
mod comparing;
mod evidence;
mod guest;
mod input;
#[cfg(test)]
mod manual;
mod output;
mod own_model;
mod parsers;
mod progress;
mod reporting;
mod reproducers;
mod runs;
mod sandbox;
mod status;
mod target;
mod waivers;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use log::{Level, LevelFilter};
use support::escape::Printable;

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
    guest::announce_batches();
    if let Some(status) = guest::run_trial_if_asked() {
        return status.into();
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return refuse_usage(&error).into(),
    };
    env_logger::Builder::new()
        .filter_level(if cli.verbose { LevelFilter::Debug } else { LevelFilter::Warn })
        // aya logs every relocation.
        .filter_module("aya_obj", LevelFilter::Warn)
        .format(|out, record| match record.level() {
            Level::Error | Level::Warn => writeln!(out, "kverdict: {}", Printable(record.args().to_string())),
            _ => writeln!(out, "kverdict: [{}] {}", record.target(), Printable(record.args().to_string())),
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

/// Shows the help that was asked for, or says what is wrong with the command line as any other error is said.
fn refuse_usage(error: &clap::Error) -> Status {
    let text = error.to_string();
    let Some(message) = text.strip_prefix("error: ") else { error.exit() };
    _ = write!(std::io::stderr(), "kverdict: {}", Printable(message));
    commands::regress::status_of_bad_usage()
}
