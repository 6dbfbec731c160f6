//! How much of a run was judged, as a whole and for the calls that matter most.

use std::fmt;
use std::iter::Sum;

use monitor_common::calls::{Kind, Syscall};
use serde::Deserialize;

/// Modelled calls that change nothing, or only a descriptor table: they must not pad the share of the
/// calls that change files and credentials.
const IDLE: &[&str] = &[
    "access",
    "close",
    "close_range",
    "dup",
    "dup2",
    "dup3",
    "exit",
    "exit_group",
    "faccessat",
    "faccessat2",
    "fcntl",
    "fgetxattr",
    "flistxattr",
    "fstat",
    "getdents",
    "getdents64",
    "getxattr",
    "getxattrat",
    "lgetxattr",
    "listxattr",
    "listxattrat",
    "llistxattr",
    "lstat",
    "newfstatat",
    "readlink",
    "readlinkat",
    "stat",
    "statx",
];

/// Some calls, and how many of them were judged.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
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

impl Sum for Share {
    fn sum<I: Iterator<Item = Self>>(shares: I) -> Self {
        shares.fold(Self::default(), |a, b| Self { calls: a.calls + b.calls, judged: a.judged + b.judged })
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

/// A set of syscalls for which a threshold holds separately.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Calls {
    All,
    TakingAPath,
    ChangingState,
}

impl Calls {
    pub(crate) fn contains(self, name: &str) -> bool {
        let row = Syscall::named(name).and_then(Syscall::row).expect("a report names known syscalls");
        match self {
            Self::All => true,
            Self::TakingAPath => row.params.iter().any(|param| param.kind == Kind::Path),
            Self::ChangingState => !IDLE.contains(&name),
        }
    }
}
