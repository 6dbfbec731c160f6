//! Known violations that should not fail a check.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use trace::text::Escaped;

use super::Cause;
use crate::waivers::{Table, WaiverFile};

/// The waivers of a check.
pub type Waivers = WaiverFile<Waiver>;

/// One `[[waiver]]` table.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    event: String,
    guard: String,
    /// Any, if there is none.
    filesystem: Option<String>,
    reason: String,
}

impl Table for Waiver {
    const NOUN: &str = "violation";
    const KEYS: &str = "event, guard, reason and perhaps filesystem";

    fn reason(&self) -> &str {
        &self.reason
    }
}

impl Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", Escaped(self.event.as_bytes()), Escaped(self.guard.as_bytes()))?;
        self.filesystem.iter().try_for_each(|name| write!(f, " on {}", Escaped(name.as_bytes())))?;
        write!(f, " ({})", Escaped(self.reason.as_bytes()))
    }
}

impl Waivers {
    /// Whether any waiver covers this cause.
    pub fn cover(&self, cause: &Cause) -> bool {
        self.0.iter().any(|waiver| waiver.covers(cause))
    }
}

impl Waiver {
    pub(super) fn covers(&self, cause: &Cause) -> bool {
        (&self.event, &self.guard) == (&cause.event, &cause.guard)
            && (self.filesystem.is_none() || self.filesystem == cause.filesystem)
    }
}
