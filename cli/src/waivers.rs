//! The waivers of a check or a comparison.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;
use support::diagnostic::Diagnostic;

use crate::acceptance::parse;

#[derive(clap::Args)]
pub struct WaiverOptions {
    /// A TOML file of known findings and accepted excuses, which are counted but do not fail the run
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,
    /// Be inconclusive if a waiver covers nothing
    #[arg(long, requires = "waivers")]
    pub fail_on_unused_waivers: bool,
}

impl WaiverOptions {
    pub fn path(&self) -> Option<&Path> {
        self.waivers.as_deref()
    }

    pub fn read<W: Default + FromStr<Err = Diagnostic>>(&self) -> Result<W> {
        Ok(parse(self.path(), "waiver file")?.unwrap_or_default())
    }
}
