//! The consumer that counts verdicts and explains violations.

mod explain;

use std::collections::BTreeMap;

pub use explain::{Blame, StateLine, Violation};
use model::{Reason, Verdict};
use trace::Syscall;

use crate::{ModelTraceConsumer, Step, changes_state};

/// The most violations that are kept with their explanations. The rest are only counted.
pub const MOST_VIOLATIONS: usize = 10_000;

/// The verdicts on some calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many there were.
    pub calls: u64,
    /// How many conform or are violations.
    pub judged: u64,
    /// How many are violations.
    pub violations: u64,
}

impl Tally {
    #[inline]
    fn count(&mut self, verdict: Verdict) {
        self.calls += 1;
        self.judged += u64::from(!matches!(verdict, Verdict::Undetermined(_)));
        self.violations += u64::from(verdict == Verdict::Violation);
    }
}

/// The verdicts on a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    /// Every call of a modelled syscall.
    pub all: Tally,
    /// Those that take a path.
    pub with_path: Tally,
    /// Those that change files, credentials or a task's directories if they succeed.
    pub changing: Tally,
    /// Those that name a file in a scope.
    pub in_scope: Tally,
    /// The same calls, by the name of their syscall.
    pub by_op: BTreeMap<&'static str, Tally>,
    /// The undetermined calls, by reason.
    pub undetermined: BTreeMap<Reason, u64>,
    /// The violations, those that the closing scans found among them.
    pub violations: u64,
    /// The events that the trace lacks.
    pub lost: u64,
}

/// Counts verdicts, and explains violations.
#[derive(Debug, Default)]
pub struct Checker {
    summary: Summary,
    /// By the syscall's number.
    by_syscall: Vec<Tally>,
    violations: Vec<Violation>,
}

impl Checker {
    /// The verdicts so far.
    pub fn summary(&self) -> Summary {
        let named = |(number, &tally): (usize, &Tally)| Some((Syscall(number as u32).row()?.name, tally));
        let by_op = self.by_syscall.iter().enumerate().filter(|(_, tally)| tally.calls > 0).filter_map(named);
        Summary { by_op: by_op.collect(), ..self.summary.clone() }
    }

    /// The first [`MOST_VIOLATIONS`] violations so far, in the order in which they were found.
    pub fn violations(&self) -> &[Violation] {
        &self.violations
    }
}

impl ModelTraceConsumer for Checker {
    #[inline]
    fn consume(&mut self, step: &Step<'_>) {
        let Some(judgement) = step.judgement() else { return };
        let (summary, verdict) = (&mut self.summary, judgement.verdict);
        if verdict == Verdict::Violation {
            summary.violations += 1;
            if self.violations.len() < MOST_VIOLATIONS {
                self.violations.push(Violation::new(step, judgement));
            }
        }
        let Some((operation, _)) = judgement.call else { return };
        summary.all.count(verdict);
        if operation
            .call
            .args
            .iter()
            .any(|argument| matches!(argument, trace::Arg::Bytes(text) if !text.is_empty()))
            && operation.call.syscall.row().is_some_and(|row| row.classes.contains(trace::Classes::FILE))
        {
            summary.with_path.count(verdict);
        }
        if changes_state(operation) {
            summary.changing.count(verdict);
        }
        if judgement.place == crate::CallPlace::InScope {
            summary.in_scope.count(verdict);
        }
        let number = operation.call.syscall.0 as usize;
        if self.by_syscall.len() <= number {
            self.by_syscall.resize(number + 1, Tally::default());
        }
        self.by_syscall[number].count(verdict);
        if let Verdict::Undetermined(reason) = verdict {
            *summary.undetermined.entry(reason).or_default() += 1;
        }
    }

    fn lost(&mut self, count: u64) {
        self.summary.lost = self.summary.lost.saturating_add(count);
    }
}
