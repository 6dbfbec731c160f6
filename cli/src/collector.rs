//! Turns the checker's verdicts into the findings of a report, as they come.

use std::collections::BTreeMap;
use std::mem;

use mediator::{Checker, ModelTraceConsumer, Notice, StateLine, Step};
use model::{CoverageCounter, Outcome, Verdict};
use pipeline::{Consumer, Run};
use report::check::{Cases, Cause, Findings, Part, Problem, Violation, Waivers};
use trace::{Case, Initial, Operation, Seq};

use crate::evidence::{self, tally};

pub struct Collector<'a> {
    checker: Checker,
    coverage: Option<CoverageCounter>,
    /// Only its violations are filled in.
    findings: Findings,
    waivers: &'a Waivers,
    is_alarmed: bool,
    /// The case of the sandbox that the steps belong to: its name, and the number of each call by its operation.
    case: Option<(String, BTreeMap<Seq, usize>)>,
}

/// All that a report is made from.
pub struct Judged {
    pub findings: Findings,
    pub coverage: Option<CoverageCounter>,
    pub store_failed: bool,
}

impl ModelTraceConsumer for Collector<'_> {
    #[inline]
    fn consume(&mut self, step: &Step<'_>) {
        let Some(judgement) = step.judgement() else { return };
        let is_remarkable = judgement.verdict == Verdict::Violation || judgement.suspect.is_some();
        if !is_remarkable && judgement.call.is_some_and(|(operation, _)| self.is_executors(operation)) {
            return;
        }
        self.checker.consume(step);
        self.coverage.consume(step);
        if judgement.verdict == Verdict::Violation {
            self.checker.take_violations().iter().for_each(|found| self.add_violation(found));
        }
    }

    fn lost(&mut self, count: u64) {
        self.checker.lost(count);
    }

    fn notice(&mut self, notice: Notice<'_>) {
        if !matches!(notice, Notice::Unjudged(operation) if self.is_executors(operation)) {
            self.checker.notice(notice);
        }
    }
}

impl Consumer for Collector<'_> {
    fn enter_part(&mut self, initial: &Initial) {
        self.case = None;
        self.checker.enter_part(initial);
    }

    fn enter_case(&mut self, case: Option<&Case>) {
        self.case = case.map(|case| {
            let calls =
                case.calls.iter().zip(1..).filter_map(|(call, number)| Some((call.operation?, number)));
            (case.name.clone(), calls.collect())
        });
    }

    fn take_alarm(&mut self) -> bool {
        mem::take(&mut self.is_alarmed)
    }
}

impl<'a> Collector<'a> {
    pub fn new(waivers: &'a Waivers, coverage: Option<CoverageCounter>) -> Self {
        let (checker, findings) = Default::default();
        Self { checker, coverage, findings, waivers, is_alarmed: false, case: None }
    }

    pub fn finish(self, run: Run) -> Judged {
        let summary = self.checker.summary();
        let evidence = evidence::gather(&summary, &run);
        let part = |tally: &mediator::Tally| Part { calls: tally.calls, judged: tally.judged };
        let problems =
            run.mishaps.into_iter().map(|one| Problem { case: one.case, message: one.message }).collect();
        let findings = Findings {
            kernel: run.kernel,
            command: run.command,
            status: run.status,
            total: tally(&summary.all),
            by_op: summary.by_op.iter().map(|(&op, calls)| (op.into(), tally(calls))).collect(),
            path_calls: part(&summary.with_path),
            changing_calls: part(&summary.changing),
            in_scope: run.has_scopes.then(|| part(&summary.in_scope)),
            lost: summary.lost,
            cases: (run.cases > 0).then_some(Cases {
                count: run.cases,
                problem_count: run.mishap_count,
                problems,
            }),
            evidence,
            causes: self.findings.causes,
        };
        Judged { findings, coverage: self.coverage, store_failed: run.store_failed }
    }

    /// The calls that the sandbox makes around those of a case would pad the counts and the coverage.
    #[inline]
    fn is_executors(&self, operation: &Operation) -> bool {
        self.case.as_ref().is_some_and(|(_, calls)| !calls.contains_key(&operation.seq))
    }

    fn add_violation(&mut self, found: &mediator::Violation) {
        let (cause, mut violation) = (cause_of(found), describe(found));
        if let Some((name, calls)) = &self.case {
            violation.case = Some(name.clone());
            violation.case_call = calls.get(&found.seq).copied();
        }
        self.is_alarmed |= !self.waivers.cover(&cause);
        self.findings.add(cause, violation);
    }
}

pub fn cause_of(found: &mediator::Violation) -> Cause {
    Cause {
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

fn describe(found: &mediator::Violation) -> Violation {
    let line = |StateLine { role, what, state, since }: &StateLine| {
        let since = since.as_ref().map(|since| format!("since {since}")).unwrap_or_default();
        let parts: Vec<_> =
            [what, state, &since].into_iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
        format!("{role:<7} {}", parts.join("  "))
    };
    let mut state: Vec<_> = found.state.iter().map(line).collect();
    if found.atoms.len() > 1 {
        let value = |truth: model::Truth| truth.known().map_or("unknown".into(), |value| value.to_string());
        let atoms: Vec<_> =
            found.atoms.iter().map(|&(atom, truth)| format!("{atom} {}", value(truth))).collect();
        state.push(format!("atoms   {}", atoms.join(", ")));
    }
    Violation {
        seq: found.seq.0,
        case: None,
        case_call: None,
        message: found.headline.clone(),
        call: found.operation.as_ref().map(mediator::call_in_words),
        rule: found.meaning.into(),
        state,
    }
}
