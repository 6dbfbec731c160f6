//! The options that say which violations do not fail a run.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::Result;
use model::Feature;
use report::check::{Acceptance, Profile, Waivers};
use support::diagnostic::Diagnostic;
use trace::Offer;

use crate::clashes::is_same_file;
use crate::input::read_text;

#[derive(clap::Args)]
pub struct AcceptanceOptions {
    /// Do not fail on the faults that stock kernels are known to have
    #[arg(long)]
    allow_known: bool,

    /// Fail only on violations that FILE does not list, and name those of its lines that are fixed
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Accept this run's violations, and list them in FILE for --baseline. With that option too, its lines on cases
    /// that do not run are kept
    #[arg(long, value_name = "FILE")]
    pub write_baseline: Option<PathBuf>,

    /// A TOML file of the features that the filesystem under test is meant to offer and to lack
    #[arg(long, value_name = "FILE")]
    pub profile: Option<PathBuf>,
}

impl AcceptanceOptions {
    /// The files that must not be written. A baseline may be replaced by a new one.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        let kept = self
            .baseline
            .iter()
            .filter(|&old| !self.write_baseline.as_ref().is_some_and(|new| is_same_file(old, new)));
        kept.chain(&self.profile).map(PathBuf::as_path)
    }

    pub fn read(&self, waivers: Waivers) -> Result<Acceptance> {
        Ok(Acceptance {
            waivers,
            profile: parse(self.profile.as_deref(), "profile")?.unwrap_or_default(),
            allows_known: self.allow_known,
            baseline: parse(self.baseline.as_deref(), "baseline")?,
            writes_baseline: self.write_baseline.is_some(),
        })
    }
}

/// The content of an option's file, if that was given. `what` names its kind.
pub fn parse<T: FromStr<Err = Diagnostic>>(path: Option<&Path>, what: &str) -> Result<Option<T>> {
    path.map(|path| Ok(T::from_str(&read_text(path, what)?).map_err(|mistake| mistake.in_file(path))?))
        .transpose()
}

/// What a trace is to say about features: what trials have shown, and for the others what the profile says.
pub fn offers(profile: &Profile, tried: &[(Feature, model::Support)]) -> Vec<Offer> {
    let offer = |&feature: &Feature| match tried.iter().find(|(one, _)| *one == feature) {
        Some(&(_, support)) => Some(mediator::offer_of(feature, support, true)),
        None => Some(mediator::offer_of(feature, profile.meant(feature)?, false)),
    };
    Feature::ALL.iter().filter_map(offer).collect()
}
