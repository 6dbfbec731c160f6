//! `kverdict coverage`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use model::Coverage;
use pipeline::Audience;
use report::coverage;

use crate::input::read_text;
use crate::output::{Output, Stream, refuse_overwriting};
use crate::status::Status;

#[derive(clap::Args)]
pub struct Options {
    /// Files from `kverdict check --coverage`, or from this command with --format json
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// How to write the output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Write to FILE, not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

pub fn run(options: &Options) -> Result<Status> {
    let inputs: Vec<_> = options.files.iter().map(PathBuf::as_path).collect();
    refuse_overwriting(&inputs, &[options.output.as_deref()])?;
    let mut merged = Coverage::default();
    for path in inputs {
        let read = coverage::parse(&read_text(path, "coverage file")?);
        merged.merge(&read.map_err(|cause| {
            anyhow!("{path:?} is no coverage file ({cause}); make one with `kverdict check --coverage`")
        })?);
    }
    Output::open(options.output.as_deref(), Stream::Stdout, Audience::Usual)?.deliver(|out| match options
        .format
    {
        Format::Text => coverage::write_text(out, &merged),
        Format::Json => coverage::write_json(out, &merged),
        Format::Html => coverage::write_html(out, &merged),
    })?;
    Ok(Status::Success)
}
