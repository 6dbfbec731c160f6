//! What a check found, as plain data.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use mediator::StateLine;
use model::Outcome;
use serde::Serialize;
use trace::{Bytes, CommandStatus};

use super::groups::Groups;
use super::{Accepted, Cases, Filesystem, Finding, Reproducer};
use crate::evidence::Evidence;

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
    /// The programs that ran in the sandbox, if any did.
    pub cases: Option<Cases>,
    /// The counts of verdicts, and all else that decides whether the run proves anything.
    pub evidence: Evidence,
    /// What is known of the filesystem under test.
    pub filesystem: Filesystem,
    /// The violations that do not fail the run.
    pub accepted: Accepted,
    /// A program for some of the [faults](Self::faults), by their summaries.
    pub reproducers: BTreeMap<String, Reproducer>,
    /// The other violations.
    pub(super) causes: BTreeMap<Cause, Repeats>,
    groups: Groups,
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

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.op, self.guard)?;
        self.errno.iter().try_for_each(|errno| write!(f, " {errno}"))
    }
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
    /// What the call did, as a baseline has it.
    pub result: String,
    /// The name of the known fault that it comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known: Option<&'static str>,
    /// The call that showed the fault, with its number, process and result. A closing scan has none.
    pub call: Option<String>,
    /// What the guard says.
    pub rule: String,
    /// The state that the guard read, a line for each part.
    pub state: Vec<String>,
}

impl From<&mediator::Violation> for Cause {
    fn from(found: &mediator::Violation) -> Self {
        Self {
            op: found.op.into(),
            event: found.event.into(),
            guard: found.guard.into(),
            filesystem: found.filesystem.clone(),
            errno: match found.outcome {
                Outcome::Failed(errno) => Some(errno.to_string()),
                Outcome::Succeeded | Outcome::Unseen(_) => None,
            },
        }
    }
}

/// The caller fills in the case, if there is one.
impl From<&mediator::Violation> for Violation {
    fn from(found: &mediator::Violation) -> Self {
        let line = |StateLine { role, what, state, since }: &StateLine| {
            let since = since.as_ref().map(|since| format!("since {since}")).unwrap_or_default();
            let parts: Vec<_> = [what, state, &since]
                .into_iter()
                .map(String::as_str)
                .filter(|part| !part.is_empty())
                .collect();
            format!("{role:<7} {}", parts.join("  "))
        };
        let mut state: Vec<_> = found.state.iter().map(line).collect();
        if found.atoms.len() > 1 {
            let value =
                |truth: model::Truth| truth.known().map_or("unknown".into(), |value| value.to_string());
            let atoms: Vec<_> =
                found.atoms.iter().map(|&(atom, truth)| format!("{atom} {}", value(truth))).collect();
            state.push(format!("atoms   {}", atoms.join(", ")));
        }
        Self {
            seq: found.seq.0,
            case: None,
            case_call: None,
            message: found.headline.clone(),
            result: found.result.clone(),
            known: found.known.map(|fault| fault.name),
            call: found.operation.as_ref().map(mediator::call_in_words),
            rule: found.meaning.into(),
            state,
        }
    }
}

/// The violations of one cause.
#[derive(Clone, Debug)]
pub struct Repeats {
    pub(crate) count: u64,
    /// The first violations of the cause. There is always at least one.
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

    /// The violations that stand, grouped by the faults that they come from.
    pub fn faults(&self) -> Vec<Finding> {
        self.groups.findings()
    }

    /// The paths of later violations are of other files than those of earlier ones.
    pub fn forget_files(&mut self) {
        self.groups.forget_files();
    }

    /// Forgets the violations that stand.
    pub fn forget_violations(&mut self) {
        (self.causes, self.groups) = Default::default();
    }

    /// Adds a violation that stands, and what a report is to show of it.
    pub fn add(&mut self, found: &mediator::Violation, violation: Violation) {
        self.add_in(None, found, violation);
    }

    /// The same, for a violation in the case that has this directory.
    pub(super) fn add_in(
        &mut self,
        directory: Option<&str>,
        found: &mediator::Violation,
        violation: Violation,
    ) {
        self.groups.add(found, &violation, directory);
        let repeats = self.causes.entry(found.into()).or_insert(Repeats { count: 0, kept: Vec::new() });
        repeats.count += 1;
        if repeats.kept.len() < KEPT {
            repeats.kept.push(violation);
        }
    }
}
