//! `kverdict repro`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use explore::repro::{Reproduction, activity, reproduce, violations};
use explore::{Runner, RunnerOptions};
use pipeline::Audience;

use crate::output::{Output, Stream, refuse_overwriting};
use crate::status::Status;

#[derive(clap::Args)]
pub struct Options {
    /// A trace from `kverdict record` or --save
    trace: PathBuf,

    /// Write the program to FILE, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Also write it as standalone C
    #[arg(long, value_name = "FILE")]
    c_output: Option<PathBuf>,

    /// Reproduce the violation of the call with this number [default: the first violation]
    #[arg(long, value_name = "N")]
    seq: Option<u64>,

    /// Rerun on the filesystem of DIR, in a new directory there. Otherwise on a private tmpfs
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,

    /// Convert all the trace's file activity, and run nothing. It has no C form
    #[arg(long, conflicts_with_all = ["seq", "dir", "c_output"])]
    all: bool,
}

pub fn run(options: &Options) -> Result<Status> {
    let trace = &*options.trace;
    refuse_overwriting(&[trace], &[options.output.as_deref(), options.c_output.as_deref()])?;
    // A program holds the trace's paths.
    let open = |path| Output::open(path, Stream::Stdout, Audience::Owner);
    if options.all {
        let (activity, output) = (activity(trace)?, open(options.output.as_deref())?);
        output.deliver(|out| write!(out, "{}", activity.program))?;
        if activity.left_out > 0 {
            log::warn!(
                "{} calls on /proc, devices, pipes or unknown descriptors are left out",
                activity.left_out
            );
        }
        return Ok(if activity.is_cut { super::warn_of_cut(trace) } else { Status::Success });
    }

    let (violations, is_cut) = violations(trace)?;
    if violations.is_empty() && is_cut {
        return Ok(super::warn_of_cut(trace));
    }
    let violation = violations.iter().find(|violation| options.seq.is_none_or(|seq| violation.seq.0 == seq));
    let violation = violation.ok_or_else(|| match options.seq {
        Some(seq) => {
            anyhow!("call #{seq} of {trace:?} is no violation; `kverdict check` gives their numbers")
        }
        None => anyhow!("{trace:?} has no violation; use --all to convert its file activity"),
    })?;
    let (output, c_output) = (
        open(options.output.as_deref())?,
        options.c_output.as_deref().map(|path| open(Some(path))).transpose()?,
    );
    let mut runner =
        Runner::start(RunnerOptions { directory: options.dir.clone(), ..RunnerOptions::default() })?;
    let reproduction = reproduce(trace, violation, &mut runner)?;
    runner.finish()?;
    match reproduction {
        Reproduction::Confirmed(reproducer) => {
            let note = "It is confirmed and minimised.";
            output.deliver(|out| write!(out, "{}", reproducer.annotated(note)))?;
            c_output
                .zip(reproducer.to_c(note))
                .map(|(file, source)| file.deliver(|out| write!(out, "{source}")))
                .transpose()?;
            Ok(Status::Success)
        }
        Reproduction::Unconfirmed(program) => {
            let program = program
                .with_comments(&format!("In the trace, {}.\nNo rerun has confirmed it.", violation.headline));
            output.deliver(|out| write!(out, "{program}"))?;
            c_output
                .zip(program.to_c())
                .map(|(file, source)| file.deliver(|out| write!(out, "{source}")))
                .transpose()?;
            let filesystem = violation.filesystem.as_deref().unwrap_or("the same filesystem");
            log::error!(
                "no rerun shows the violation, so the program is not minimised; it may take a race, or else the trace's kernel and --dir on {filesystem}"
            );
            Ok(Status::Inconclusive)
        }
    }
}
