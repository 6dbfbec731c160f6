//! `kverdict model`.

use anyhow::{Result, ensure};
use report::manual;
use support::escape::Quoted;
use support::output::Audience;

use crate::output::FormatOptions;
use crate::status::Status;

#[derive(clap::Args)]
pub struct Options {
    /// Only this event, or the events whose names start so: `unlink`, `open`
    event: Option<String>,

    /// Print the events, parameters and mirrors that a model of your own can use, in Markdown
    #[arg(long, conflicts_with_all = ["event", "format", "json"])]
    vocabulary: bool,

    #[command(flatten)]
    result: FormatOptions<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

pub fn run(options: &Options) -> Result<Status> {
    let mut events = model::catalogue();
    if let Some(wanted) = options.event.as_deref() {
        // A report names this event where a guard of the walk stopped a call.
        let wanted = if wanted == "walk_failed" { model::WALK } else { wanted };
        let is_exact = events.iter().any(|event| event.name == wanted);
        events.retain(|event| if is_exact { event.name == wanted } else { event.name.starts_with(wanted) });
        ensure!(
            !events.is_empty(),
            "the model has no event {}; `kverdict model` lists them all",
            Quoted(wanted)
        );
    }
    options.result.output.open(Audience::Usual)?.deliver(|out| match options.result.format {
        _ if options.vocabulary => binding::write_markdown(out),
        Format::Text => manual::write_text(out, &events),
        Format::Json => manual::write_json(out, &events),
        Format::Markdown => manual::write_markdown(out, &events),
    })?;
    Ok(Status::Success)
}
