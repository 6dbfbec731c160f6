//! One module for each command.

mod record;
mod show;
mod trace;

use anyhow::Result;

use crate::status::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show system calls as they happen, as strace does
    Trace(trace::Options),
    /// Save a trace, to be checked later or elsewhere
    Record(record::Options),
    /// Print a saved trace
    Show(show::Options),
}

impl Command {
    pub fn run(self) -> Result<Status> {
        match self {
            Self::Trace(options) => trace::run(&options),
            Self::Record(options) => record::run(&options),
            Self::Show(options) => show::run(&options),
        }
    }
}

/// The choice between text and JSON, for commands that print a listing.
#[derive(clap::Args)]
struct ListingFormat {
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// How to write the output
    #[arg(long, value_enum, default_value = "text")]
    format: TextOrJson,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum TextOrJson {
    Text,
    Json,
}

impl ListingFormat {
    fn chosen(&self) -> TextOrJson {
        if self.json { TextOrJson::Json } else { self.format }
    }
}

/// The status after reading a whole file, with a warning if it was cut.
fn status_of_reading(trace: &pipeline::SavedTrace) -> Status {
    if !trace.is_cut() {
        return Status::Success;
    }
    log::warn!("the trace {:?} is cut short, so its last calls are missing; record it again", trace.path());
    Status::Inconclusive
}
