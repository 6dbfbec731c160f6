//! How much of a run was judged.

use std::fmt;

use serde::Deserialize;

/// Some calls, and how many of them were judged.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
pub struct Share {
    /// The calls.
    pub calls: u64,
    /// Those that conform or are violations.
    pub judged: u64,
}

impl Share {
    /// Whether there are calls, and at least `percent` of them were judged.
    pub fn reaches(self, percent: f64) -> bool {
        self.percent() >= percent
    }

    fn percent(self) -> f64 {
        100.0 * self.judged as f64 / self.calls as f64
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} calls judged ({:.2}%)",
            self.judged,
            self.calls,
            (self.percent() * 100.0).floor() / 100.0
        )
    }
}
