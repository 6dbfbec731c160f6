//! Turns the checker's verdicts into the findings of a report, as they come.

use std::collections::BTreeMap;
use std::mem;

use mediator::{Checker, MOST_VIOLATIONS, ModelTraceConsumer, StateLine, Step};
use model::{CoverageCounter, Outcome, Verdict};
use pipeline::{Consumer, Run};
use report::check::{Cases, Cause, Findings, Part, Problem, Violation, Waivers};
use trace::text::{CallText, SyscallName};
use trace::{Case, Seq};

pub struct Collector<'a> {
    checker: Checker,
    coverage: Option<CoverageCounter>,
    findings: Findings,
    in_scope: Part,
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
        // The executor's own calls would pad the counts and the coverage.
        if let (Some((_, calls)), Some(judgement)) = (&self.case, step.judgement())
            && judgement.verdict != Verdict::Violation
            && judgement.call.is_some_and(|(operation, _)| !calls.contains_key(&operation.seq))
        {
            return;
        }
        self.checker.consume(step);
        self.coverage.consume(step);
        match step.judgement().map(|judgement| (judgement.verdict, judgement.call)) {
            Some((Verdict::Violation, _)) => self.take_violation(),
            Some((Verdict::Undetermined(reason), Some((operation, _)))) => {
                let tally =
                    self.findings.by_op.entry(SyscallName(operation.call.syscall).text()).or_default();
                *tally.undetermined.entry(reason.name()).or_default() += 1;
            }
            _ => {}
        }
    }

    fn lost(&mut self, count: u64) {
        self.findings.lost = self.findings.lost.saturating_add(count);
    }
}

impl Consumer for Collector<'_> {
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
        let (checker, findings, in_scope) = Default::default();
        Self { checker, coverage, findings, in_scope, waivers, is_alarmed: false, case: None }
    }

    pub fn finish(mut self, run: Run) -> Judged {
        self.renew_checker();
        let Run {
            kernel,
            command,
            status,
            has_gaps,
            is_cut,
            outlived_scopes,
            was_interrupted,
            store_failed,
            ..
        } = run;
        let problems =
            run.mishaps.into_iter().map(|one| Problem { case: one.case, message: one.message }).collect();
        let cases =
            (run.cases > 0).then_some(Cases { count: run.cases, problem_count: run.mishap_count, problems });
        let broken_invariant = run
            .broken_invariant
            .map(|(seq, how)| format!("the model broke an invariant at #{}: {how}", seq.0));
        let in_scope = run.has_scopes.then_some(self.in_scope);
        let findings = Findings {
            cases,
            was_interrupted,
            kernel,
            command,
            status,
            has_gaps,
            is_cut,
            outlived_scopes,
            broken_invariant,
            in_scope,
            ..self.findings
        };
        Judged { findings, coverage: self.coverage, store_failed }
    }

    fn take_violation(&mut self) {
        let Some(found) = self.checker.violations().last() else { return };
        let (cause, mut violation) = (cause_of(found), describe(found));
        if let Some((name, calls)) = &self.case {
            violation.case = Some(name.clone());
            violation.case_call = calls.get(&found.seq).copied();
        }
        self.is_alarmed |= !self.waivers.cover(&cause);
        self.findings.add(cause, violation);
        // A full checker explains no more, and a flood of waived violations must not hide a new one.
        if self.checker.violations().len() == MOST_VIOLATIONS {
            self.renew_checker();
        }
    }

    /// Moves the checker's counts into the findings.
    fn renew_checker(&mut self) {
        let (summary, findings) = (mem::take(&mut self.checker).summary(), &mut self.findings);
        let add = |calls: &mut u64, judged: &mut u64, more: mediator::Tally| {
            (*calls, *judged) = (*calls + more.calls, *judged + more.judged);
        };
        add(&mut findings.total.calls, &mut findings.total.judged, summary.all);
        for (part, more) in [
            (&mut findings.path_calls, summary.with_path),
            (&mut findings.changing_calls, summary.changing),
            (&mut self.in_scope, summary.in_scope),
        ] {
            add(&mut part.calls, &mut part.judged, more);
        }
        for (op, more) in summary.by_op {
            let tally = findings.by_op.entry(op.into()).or_default();
            add(&mut tally.calls, &mut tally.judged, more);
        }
        for (reason, count) in summary.undetermined {
            *findings.total.undetermined.entry(reason.name()).or_default() += count;
        }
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
    let call = found.operation.as_ref().map(|operation| {
        format!("#{} pid {}  {}", operation.seq.0, operation.call.pid.0, CallText::of(operation))
    });
    Violation {
        seq: found.seq.0,
        case: None,
        case_call: None,
        message: found.headline.clone(),
        call,
        rule: found.meaning.into(),
        state,
    }
}
