//! `kverdict replay`.

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use pipeline::Audience;
use replay::log::What;
use replay::{
    Binaries, Ending, Error, GdbServer, Listed, RecordOptions, Recording, Replayer, RunOptions, Schedule,
};
use trace::text::Escaped;

use super::{ListingFormat, TextOrJson};
use crate::output::{Output, Stream, refuse_overwriting, resolve};
use crate::status::Status;
use crate::target::parse_seconds;

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run a command, and log all that it takes from outside
    Record(Record),
    /// Run the command again from its log, changing nothing outside
    Run(Run),
    /// List the events of a recording
    Log(Log),
}

#[derive(clap::Args)]
struct Record {
    /// The directory to make for the recording
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,

    /// Record only these programs, by name or path
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    program: Vec<PathBuf>,

    /// Do not record these programs. They still run
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    exclude_program: Vec<PathBuf>,

    /// Go on after an unsupported call, and mark it in the log
    #[arg(long)]
    force: bool,

    /// Save a checkpoint after this time [default: the interval]
    #[arg(long, value_name = "SECS", value_parser = seconds_or_zero)]
    first_checkpoint: Option<Duration>,

    /// Save further checkpoints, this far apart
    #[arg(long, value_name = "SECS", value_parser = parse_seconds)]
    interval: Option<Duration>,

    /// Stop if a thread makes no system call for this long while others wait. 0 lets it spin
    #[arg(long, value_name = "SECS", value_parser = seconds_or_zero, default_value = "60")]
    spin_limit: Duration,

    /// The command and its arguments
    #[arg(value_name = "CMD", last = true, required = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
struct Run {
    /// Start at a checkpoint: its number, its file, or `last`
    #[arg(long, value_name = "CHECKPOINT")]
    restore: Option<PathBuf>,

    /// From the checkpoint on, use real input and really change files
    #[arg(long, requires = "restore", conflicts_with = "gdb")]
    live: bool,

    /// Wait for gdb on this port of 127.0.0.1. 0 picks a free one
    #[arg(long, value_name = "PORT")]
    gdb: Option<u16>,

    /// The recorded process for gdb [default: the first to crash, or else the first]
    #[arg(long, value_name = "PID", requires = "gdb")]
    process: Option<u32>,

    /// If a program has changed, replay the copy that the recording holds
    #[arg(long)]
    saved_binaries: bool,

    /// The recording [default: the one that holds the checkpoint's file]
    #[arg(value_name = "DIR", required_unless_present = "restore")]
    recording: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Log {
    #[command(flatten)]
    format: ListingFormat,

    /// Write to FILE, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The recording
    #[arg(value_name = "DIR")]
    recording: PathBuf,
}

fn seconds_or_zero(text: &str) -> Result<Duration, &'static str> {
    if text.parse() == Ok(0.0) { Ok(Duration::ZERO) } else { parse_seconds(text) }
}

pub fn run(options: &Options) -> Result<Status> {
    match &options.action {
        Action::Record(options) => record(options),
        Action::Log(options) => list(options),
        Action::Run(options) => match replay(options) {
            Err(error @ (Error::Diverged { .. } | Error::ChangedBinary { .. })) => {
                log::error!("{error}");
                Ok(Status::Violation)
            }
            Err(Error::Output(cause)) if cause.kind() == ErrorKind::BrokenPipe => Ok(Status::Success),
            other => Ok(other?),
        },
    }
}

fn record(options: &Record) -> Result<Status> {
    let first = options.first_checkpoint.or(options.interval);
    let chosen = RecordOptions {
        programs: options.program.clone(),
        excluded: options.exclude_program.clone(),
        force: options.force,
        checkpoints: first.map(|first| Schedule { first, interval: options.interval }),
        spin_limit: Some(options.spin_limit).filter(|limit| !limit.is_zero()),
    };
    Ok(Status::PassOn(Some(replay::record(&resolve(&options.output)?, &options.command, &chosen)?)))
}

fn replay(options: &Run) -> Result<Status, Error> {
    let beside = options.restore.as_deref().and_then(Path::parent).filter(|&parent| parent != "");
    let recording = Recording::open(options.recording.as_deref().or(beside).unwrap_or(".".as_ref()))?;
    let checkpoint = options.restore.as_deref().map(|name| recording.find_checkpoint(name)).transpose()?;
    let binaries = if options.saved_binaries { Binaries::Saved } else { Binaries::Checked };
    if let (true, Some(checkpoint)) = (options.live, &checkpoint) {
        return Ok(Status::PassOn(Some(replay::go_live(&recording, checkpoint, binaries)?)));
    }
    let replayer = Replayer::start(&recording, &RunOptions { checkpoint, binaries })?;
    let ending = match options.gdb {
        None => Some(replayer.finish()?),
        Some(port) => {
            let server = GdbServer::new(&recording, replayer, options.process, port)?;
            let ((pid, program), address) = (server.process(), server.address()?);
            log::warn!("process {pid} ({}) waits for: gdb -ex 'target remote {address}'", Escaped(program));
            server.serve()?
        }
    };
    Ok(match ending {
        Some(Ending::Complete(status)) => Status::PassOn(Some(status)),
        Some(Ending::Cut(last)) => warn_of_cut(last),
        None => Status::Success,
    })
}

fn list(options: &Log) -> Result<Status> {
    let recording = Recording::open(&options.recording)?;
    refuse_overwriting(&[&recording.log()], &[options.output.as_deref()])?;
    let (_, events) = recording.events()?;
    let mut output = Output::open(options.output.as_deref(), Stream::Stdout, Audience::Owner)?;
    let (format, palette) = (options.format.chosen(), output.palette());
    let (mut last, mut is_complete) = (0, false);
    output.commit()?;
    for event in events {
        let (number, event) = event?;
        let listed = Listed { number, event: &event, palette };
        output.write(|out| match format {
            TextOrJson::Json => listed.write_json(out),
            TextOrJson::Text => writeln!(out, "{listed}"),
        })?;
        (last, is_complete) = (number, matches!(event.what, What::End(_)));
    }
    output.commit()?;
    Ok(if is_complete { Status::Success } else { warn_of_cut(last) })
}

fn warn_of_cut(last: u64) -> Status {
    log::warn!("the log is cut after event #{last}, as the recording stopped before the command ended");
    Status::Inconclusive
}
