//! `cargo xtask bench`. docs/reference/performance.md describes the method.

mod commands;
mod cores;
mod costs;
mod growth;
mod lab;
mod own_model;
mod replay;
mod sample;
mod slowdown;
mod system_wide;
mod timing;
mod tool;

use std::env;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use xshell::cmd;

use self::lab::{Lab, Work};
use self::tool::Tool;
use crate::host::{self, Profile};
use crate::packages;

#[derive(clap::Args)]
pub struct Options {
    /// What to measure [default: everything]
    measurements: Vec<Measurement>,
    /// The tracers to measure, where a measurement compares them [default: all]
    #[arg(long, value_delimiter = ',')]
    tools: Vec<Tool>,
    /// Pairs of runs for each figure [default: 7 for kverdict, up to 3 for a peer]
    #[arg(long)]
    rounds: Option<NonZeroUsize>,
    /// The binary to measure [default: a release build]
    #[arg(long)]
    binary: Option<PathBuf>,
    /// An earlier binary, whose processor time `offline` compares with this one's
    #[arg(long, value_name = "BINARY")]
    against: Option<PathBuf>,
    /// Set by the task itself, once it is root in a mount namespace of its own
    #[arg(long, hide = true)]
    prepared: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Measurement {
    /// Slowdown of an openat+close loop
    Loop,
    /// Slowdown of tar xf and rm -r of /usr/include
    Tar,
    /// Slowdown of find /usr -xdev -ls
    Find,
    /// Slowdown of two threads that write and rename small files, each in its own directory
    TwoWriters,
    /// Slowdown of two such tars at once
    TwoTars,
    /// Slowdown of two such finds at once
    TwoFinds,
    /// Slowdown of a loop of 4 KiB writes and reads in a scope
    Blocks,
    /// Slowdown of the same tar in a scope, with its contents
    ScopedTar,
    /// Cost to a process that is not traced
    Untraced,
    /// Rate and loss of the loop over 30 s
    FlatOut,
    /// Rate of checking a saved trace
    Offline,
    /// Start and stop around `true`
    StartUp,
    /// Slowdown of the whole command on grep -r in /usr/include
    ShortJob,
    /// Time of the suite, the fuzzer and a check of several traces, on all cores against one
    Cores,
    /// Cost of a check at ten times the size
    Growth,
    /// Time and memory of the other commands, on a small and a large trace
    Commands,
    /// Rate of checking a saved trace against an Event-B model
    OwnModel,
    /// Peak memory of check --all, in a guest
    SystemWide,
    /// Bytes of trace for each event
    Size,
    /// Peak memory as calls, processes and bytes grow in number
    Memory,
    /// Time to verify timing constraints, beside z3
    Timing,
    /// Slowdown of gzip, gcc and tar under replay record and run
    Replay,
    /// Time to restore the last checkpoint of a 30 s run
    Restore,
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(kverdict) = &options.prepared {
        return measure(options, kverdict);
    }
    packages::ensure(packages::BENCHMARKS)?;
    if or_all(&options.measurements).contains(&Measurement::SystemWide) {
        packages::ensure(packages::GUESTS)?;
    }
    let kverdict = match &options.binary {
        Some(binary) => std::path::absolute(binary)?,
        None => host::build_kverdict(Profile::Release)?,
    };
    let sh = host::shell()?;
    let private = host::as_root(&sh, "unshare")?.arg("--mount").arg(env::current_exe()?);
    let again = private.args(env::args_os().skip(1)).arg("--prepared").arg(kverdict);
    Ok(again.env_remove("LD_LIBRARY_PATH").quiet().run()?)
}

fn measure(options: &Options, kverdict: &Path) -> Result<()> {
    let lab = Lab::new(kverdict, options.against.as_deref(), or_all(&options.tools), options.rounds)?;
    let sh = host::shell()?;
    let (kernel, cores) = (cmd!(sh, "uname -r").read()?, cmd!(sh, "nproc").read()?);
    println!("Linux {kernel}, {cores} cores, load {}", sh.read_file("/proc/loadavg")?.trim());
    println!("Each figure is a median, with the least and the greatest value in brackets.");
    for measurement in or_all(&options.measurements) {
        let title = measurement.to_possible_value().and_then(|value| value.get_help().cloned());
        println!("\n{}", title.unwrap_or_default());
        match measurement {
            Measurement::Loop => slowdown::measure(&lab, &lab.tools, Work::LOOP),
            Measurement::Tar => slowdown::measure(&lab, &lab.tools, Work::Tar),
            Measurement::Find => slowdown::measure(&lab, &lab.tools, Work::Find),
            Measurement::TwoWriters => slowdown::measure(&lab, &lab.tools, Work::TWO_WRITERS),
            Measurement::TwoTars => slowdown::measure(&lab, &lab.tools, Work::TwoTars),
            Measurement::TwoFinds => slowdown::measure(&lab, &lab.tools, Work::TwoFinds),
            Measurement::Blocks => {
                slowdown::measure(&lab, &[Tool::CheckScope], Work::Blocks { calls: 1_000_000 })
            }
            Measurement::ScopedTar => slowdown::measure(&lab, &[Tool::CheckScope], Work::Tar),
            Measurement::Untraced => costs::untraced(&lab),
            Measurement::FlatOut => costs::flat_out(&lab),
            Measurement::Offline => costs::offline(&lab),
            Measurement::StartUp => costs::start_up(&lab),
            Measurement::ShortJob => costs::short_job(&lab),
            Measurement::Cores => cores::measure(&lab),
            Measurement::Growth => growth::measure(&lab),
            Measurement::Commands => commands::measure(&lab),
            Measurement::OwnModel => own_model::measure(&lab),
            Measurement::SystemWide => system_wide::measure(),
            Measurement::Size => costs::size(&lab),
            Measurement::Memory => costs::memory(&lab),
            Measurement::Timing => timing::measure(kverdict),
            Measurement::Replay => replay::slowdown(&lab),
            Measurement::Restore => replay::restore(&lab),
        }?;
    }
    Ok(())
}

fn or_all<T: ValueEnum>(chosen: &[T]) -> Vec<T> {
    if chosen.is_empty() { T::value_variants() } else { chosen }.to_vec()
}

/// Prints one line of a table.
fn row(label: impl std::fmt::Display, figures: impl std::fmt::Display) {
    println!("  {:<34}{figures}", label.to_string());
}
