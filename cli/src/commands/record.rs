//! `kverdict record`.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use pipeline::{Error, Files, Observer, Scan, Store};
use trace::{CommandStatus, Record};

use crate::status::Status;
use crate::target::TargetOptions;

#[derive(clap::Args)]
pub struct Options {
    /// The command to run and trace
    #[arg(trailing_var_arg = true)]
    command: Vec<OsString>,

    /// Where the trace goes
    #[arg(short, long, value_name = "TRACE")]
    output: PathBuf,

    /// A tree that only traced tasks change: it is read whole, and judged strictly on any filesystem
    #[arg(long, value_name = "DIR")]
    scope: Vec<PathBuf>,

    #[command(flatten)]
    target: TargetOptions,
}

pub fn run(options: &Options) -> Result<Status> {
    let target = options.target.target(&options.command)?;
    let mut recorder = Recorder { files: Files::create(&options.output, None)?, status: None };
    pipeline::follow(&target, &options.target.monitor(), Scan::Scopes(&options.scope), &mut recorder)?;
    recorder.files.close_part()?;
    Ok(Status::PassOn(recorder.status))
}

struct Recorder {
    files: Files,
    status: Option<CommandStatus>,
}

impl Observer for Recorder {
    fn record(&mut self, record: Record) -> Result<(), Error> {
        if let Record::End { status } = record {
            self.status = status;
        }
        self.files.write(&record)
    }

    fn started(&mut self) -> Result<(), Error> {
        self.files.started()
    }

    fn pause(&mut self) -> Result<(), Error> {
        self.files.pause()
    }
}
