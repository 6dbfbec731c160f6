//! What a check found, as plain data.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use trace::{Bytes, CommandStatus};

use super::Cases;
use crate::evidence::{Evidence, Tally};

/// At most this many violations of one cause are kept. The rest are only counted.
const KEPT: usize = 1000;

/// What a check found.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The kernel's release.
    pub kernel: String,
    /// The traced command.
    pub command: Vec<Bytes>,
    /// How it ended, if it had.
    pub status: Option<CommandStatus>,
    /// All recorded calls of modelled syscalls.
    pub total: Tally,
    /// The same by syscall.
    pub by_op: BTreeMap<Cow<'static, str>, Tally>,
    /// Those that take a path.
    pub path_calls: Part,
    /// Those that change state.
    pub changing_calls: Part,
    /// Those inside a scope, if there is one.
    pub in_scope: Option<Part>,
    /// How many events were lost.
    pub lost: u64,
    /// The programs that ran in the sandbox, if any did.
    pub cases: Option<Cases>,
    /// What decides whether the run proves anything.
    pub evidence: Evidence,
    /// The violations.
    pub causes: BTreeMap<Cause, Repeats>,
}

/// Some of the calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Part {
    /// How many.
    pub calls: u64,
    /// How many of them conform or are violations.
    pub judged: u64,
}

/// What makes two violations repeats of one another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Cause {
    /// The syscall.
    pub op: String,
    /// The model's event.
    pub event: String,
    /// The guard.
    pub guard: String,
    /// The type of the filesystem, if the call reached one.
    pub filesystem: Option<String>,
    /// What the call that showed the fault failed with, unless it succeeded.
    pub errno: Option<String>,
}

/// One violation of a [`Cause`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    /// The operation.
    pub seq: u64,
    /// The program that made it, if that ran in the sandbox.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    /// Which of the program's calls it is, from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case_call: Option<usize>,
    /// What happened and what should have, in one line.
    pub message: String,
    /// The call that showed the fault, with its number, process and result. A closing scan has none.
    pub call: Option<String>,
    /// What the guard says.
    pub rule: String,
    /// The state that the guard read, a line for each part.
    pub state: Vec<String>,
}

/// The violations of one cause.
#[derive(Clone, Debug)]
pub struct Repeats {
    pub(crate) count: u64,
    /// Never empty.
    pub(super) kept: Vec<Violation>,
}

impl Repeats {
    pub(super) fn first(&self) -> &Violation {
        &self.kept[0]
    }
}

impl Findings {
    /// Whether the command failed, or a program did not go as it was written.
    pub fn workload_failed(&self) -> bool {
        self.status.is_some_and(|status| status != CommandStatus::Exited(0))
            || self.cases.as_ref().is_some_and(|cases| cases.problem_count > 0)
    }

    /// Adds a violation.
    pub fn add(&mut self, cause: Cause, violation: Violation) {
        let repeats = self.causes.entry(cause).or_insert(Repeats { count: 0, kept: Vec::new() });
        repeats.count += 1;
        if repeats.kept.len() < KEPT {
            repeats.kept.push(violation);
        }
    }
}
