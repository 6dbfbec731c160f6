//! One module for each command.

mod check;
mod coverage;
mod diff;
mod doctor;
mod extract;
mod fuzz;
mod generate;
mod mediate;
mod model;
mod record;
pub mod regress;
mod replay;
mod repro;
mod robust;
mod run;
mod show;
mod suite;
mod timing;
mod trace;
mod vm;

use std::path::Path;

use anyhow::Result;
use support::escape::Quoted;

use crate::status::{self, Status};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Judge the kernel by the calls of a command, of running tasks, or of a saved trace
    #[command(after_help = status::HELP)]
    Check(check::Options),
    /// Run programs in a sandbox, and judge the kernel by their calls
    #[command(after_help = status::HELP)]
    Run(run::Options),
    /// Judge the kernel by the built-in suite of generated cases
    #[command(after_help = status::HELP)]
    Suite(suite::Options),
    /// Give calls exceptional values, and find the causes of their failures
    #[command(after_help = status::HELP)]
    Robust(robust::Options),
    /// Show system calls as they happen, as strace does
    #[command(after_help = status::HELP_PASSING_ON)]
    Trace(trace::Options),
    /// Save a trace, to be checked later or elsewhere
    #[command(after_help = status::HELP_PASSING_ON)]
    Record(record::Options),
    /// Print a saved trace
    #[command(after_help = status::HELP_LISTING)]
    Show(show::Options),
    /// Print the model's events for a saved trace
    #[command(after_help = status::HELP_LISTING)]
    Mediate(mediate::Options),
    /// Describe the model's events and guards
    Model(model::Options),
    /// Merge coverage files, and show what no call has exercised
    Coverage(coverage::Options),
    /// Get the constants that call descriptions name from the C headers
    Extract(extract::Options),
    /// Decide whether an interrupt-driven system can miss a timing constraint
    #[command(subcommand)]
    Timing(timing::Command),
    /// Boot a kernel in QEMU, and run any other command of kverdict there
    #[command(
        after_help = "Exit status: that of the subcommand, 1 if the guest's kernel oopses, warns or panics or a program is confirmed to hang it, or 2 for bad usage or input"
    )]
    Vm(vm::Options),
    /// Show how two saved traces differ, and whether that breaks a rule
    #[command(after_help = status::HELP)]
    Diff(diff::Options),
    /// Run the suite or a command on two kernels, and show how they differ
    #[command(after_help = status::HELP)]
    Regress(regress::Options),
    /// Record a command once and replay it exactly, with checkpoints and gdb
    #[command(subcommand)]
    Replay(replay::Command),
    /// Search for violations with random programs, guided by the model
    #[command(after_help = status::HELP)]
    Fuzz(fuzz::Options),
    /// Turn a violation in a trace into a minimal program
    #[command(
        after_help = "Exit status: 0 if a rerun confirms the violation, 3 if none does, or 2 for bad usage or input"
    )]
    Repro(repro::Options),
    /// Say what this machine supports, and how to get the rest
    #[command(after_help = "Exit status: 0 if tracing works, and else 3")]
    Doctor(doctor::Options),
    /// Make man pages or shell completions
    #[command(subcommand)]
    Generate(generate::Command),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Check(options) => check::run(&options),
            Self::Run(options) => run::run(&options),
            Self::Suite(options) => suite::run(&options),
            Self::Robust(options) => robust::run(&options),
            Self::Mediate(options) => mediate::run(&options),
            Self::Model(options) => model::run(&options),
            Self::Coverage(options) => coverage::run(&options),
            Self::Extract(options) => extract::run(&options),
            Self::Timing(command) => timing::run(&command),
            Self::Fuzz(options) => fuzz::run(&options),
            Self::Repro(options) => repro::run(&options),
            Self::Trace(options) => trace::run(&options),
            Self::Record(options) => record::run(&options),
            Self::Replay(command) => replay::run(&command),
            Self::Show(options) => show::run(&options),
            Self::Doctor(options) => doctor::run(&options),
            Self::Generate(command) => generate::run(&command),
            Self::Vm(options) => vm::run(&options),
            Self::Diff(options) => diff::run(&options),
            Self::Regress(options) => regress::run(&options),
        }
    }
}

/// The status after listing a trace that is cut.
fn warn_of_cut(trace: &Path) -> Status {
    log::warn!("the trace {} is cut short, so its last calls are missing; record it again", Quoted(trace));
    Status::Inconclusive
}
