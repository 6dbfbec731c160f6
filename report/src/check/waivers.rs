//! Known violations that should not fail a check.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Cause;

/// The content of a waiver file.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waivers {
    #[serde(default)]
    waiver: Vec<Waiver>,
}

/// One `[[waiver]]` table.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    pub(super) event: String,
    pub(super) guard: String,
    /// Any, if there is none.
    pub(super) filesystem: Option<String>,
    pub(super) reason: String,
}

/// What is wrong with a waiver file.
#[derive(Debug, thiserror::Error)]
pub enum WaiverError {
    /// It is not TOML, or not a list of waivers.
    #[error("line {line}: {message}; each [[waiver]] has event, guard, reason and perhaps filesystem")]
    Malformed {
        /// Where, from 1.
        line: usize,
        /// What.
        message: String,
    },
    /// The waiver with this number, from 1, has an empty reason.
    #[error("waiver {0} has an empty reason; say why the violation is accepted")]
    NoReason(usize),
}

impl FromStr for Waivers {
    type Err = WaiverError;

    fn from_str(text: &str) -> Result<Self, WaiverError> {
        let waivers: Self = toml::from_str(text).map_err(|error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            WaiverError::Malformed { line: before.split('\n').count(), message: error.message().into() }
        })?;
        match waivers.waiver.iter().position(|waiver| waiver.reason.trim().is_empty()) {
            Some(index) => Err(WaiverError::NoReason(index + 1)),
            None => Ok(waivers),
        }
    }
}

impl Waivers {
    pub(super) fn iter(&self) -> impl Iterator<Item = &Waiver> {
        self.waiver.iter()
    }

    /// Whether any waiver covers this cause.
    pub fn cover(&self, cause: &Cause) -> bool {
        self.iter().any(|waiver| waiver.covers(cause))
    }
}

impl Waiver {
    pub(super) fn covers(&self, cause: &Cause) -> bool {
        (&self.event, &self.guard) == (&cause.event, &cause.guard)
            && (self.filesystem.is_none() || self.filesystem == cause.filesystem)
    }
}
