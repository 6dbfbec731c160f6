//! Turns the checker's verdicts into the findings of a report, as they come.

use std::collections::BTreeMap;
use std::mem;

use mediator::{Checker, ModelTraceConsumer, Notice, Step};
use model::{CoverageCounter, Verdict};
use pipeline::{Consumer, Run};
use report::check::{Cases, Cause, Findings, Problem, Violation, Waivers};
use trace::{Case, Initial, Operation, Seq};

use crate::evidence;
use crate::guest::Lookout;

pub struct Collector<'a> {
    checker: Checker,
    coverage: Option<CoverageCounter>,
    /// Only its violations are filled in.
    findings: Findings,
    waivers: &'a Waivers,
    is_alarmed: bool,
    lookout: Lookout,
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
        self.lookout.see(step);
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
        Self { checker, coverage, findings, waivers, is_alarmed: false, lookout: Lookout::new(), case: None }
    }

    pub fn finish(self, run: Run) -> Judged {
        let mut evidence = evidence::gather(self.checker.summary(), &run);
        evidence.gaps.extend(self.lookout.finish());
        let problems =
            run.mishaps.into_iter().map(|one| Problem { case: one.case, message: one.message }).collect();
        let findings = Findings {
            kernel: run.kernel,
            command: run.command,
            status: run.status,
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
        let (cause, mut violation) = (Cause::from(found), Violation::from(found));
        if let Some((name, calls)) = &self.case {
            violation.case = Some(name.clone());
            violation.case_call = calls.get(&found.seq).copied();
        }
        self.is_alarmed |= !self.waivers.cover(&cause);
        self.findings.add(cause, violation);
    }
}
