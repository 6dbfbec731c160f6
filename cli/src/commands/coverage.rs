//! `kverdict coverage`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use model::Coverage;
use report::coverage;
use support::escape::Quoted;
use support::output::Audience;

use crate::clashes::refuse_overwriting;
use crate::input::read_text;
use crate::output::FormatOptions;
use crate::status::Status;

#[derive(clap::Args)]
pub struct Options {
    /// Files from `kverdict check --coverage`, or from this command with --format json
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    result: FormatOptions<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

pub fn run(options: &Options) -> Result<Status> {
    let inputs: Vec<_> = options.files.iter().map(PathBuf::as_path).collect();
    refuse_overwriting(&inputs, &[options.result.output.path()])?;
    let mut merged = Coverage::default();
    for (index, &path) in inputs.iter().enumerate() {
        let read = coverage::parse(&read_text(path, "coverage file")?);
        let read = read.map_err(|mistake| mistake.in_file(path))?;
        ensure!(
            index == 0 || read.model == merged.model,
            "{} and {} cover different models; give only files from one version of one model",
            Quoted(inputs[0]),
            Quoted(path)
        );
        merged.merge(&read);
        merged.model = read.model;
    }
    options.result.output.open(Audience::Usual)?.deliver(|out| match options.result.format {
        Format::Text => coverage::write_text(out, &merged),
        Format::Json => coverage::write_json(out, &merged),
        Format::Html => coverage::write_html(out, &merged),
    })?;
    Ok(Status::Success)
}
