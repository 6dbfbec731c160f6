//! Turns the checker's verdicts into the findings of a report, as they come.

mod branches;
mod own;

use std::collections::{BTreeMap, HashMap};
use std::mem;

use binding::Judge;
use mediator::{ModelTraceConsumer, Notice, Step, Violation};
use model::{Coverage, CoverageCounter, Verdict};
use pipeline::{Consumer, Run};
use report::check::{Acceptance, Cases, Findings, Problem};
use trace::{Case, Initial, Operation, Seq};

use self::branches::{Counts, Note, Place};
use self::own::{Feed, Own};
use crate::evidence;

pub struct Collector<'a> {
    counts: Counts,
    /// Only its violations and its filesystem are filled in.
    pub findings: Findings,
    acceptance: &'a Acceptance,
    /// The cases are made at random, so that their names mean nothing to a baseline.
    has_random_cases: bool,
    is_alarmed: bool,
    /// The cases of this part of the trace so far.
    cases: Vec<SeenCase>,
    /// The index of each, by its directory.
    directories: HashMap<String, usize>,
    /// The index of the one that the steps belong to.
    case: Option<usize>,
}

struct SeenCase {
    name: String,
    directory: String,
    /// The number of each call, by its operation.
    calls: BTreeMap<Seq, usize>,
    /// It has asked for a feature that the filesystem lacks, so that the rest of it tests nothing.
    is_skipped: bool,
}

/// All that a report is made from.
pub struct Judged {
    pub findings: Findings,
    pub coverage: Option<Coverage>,
    pub store_failed: bool,
}

impl ModelTraceConsumer for Collector<'_> {
    #[inline]
    fn consume(&mut self, step: &Step<'_>) {
        self.count(step);
        self.feed_own(step);
    }

    #[inline]
    fn applied(&mut self, step: &Step<'_>) {
        self.complete_own(step);
    }

    #[inline]
    fn reads_true_guards(&self) -> bool {
        let own_reads_them = self.counts.own.as_ref().is_some_and(|own| match &own.feed {
            Feed::Calls(judge) => judge.reads_true_guards(),
            Feed::Mediator(_) | Feed::Nothing => true,
        });
        self.counts.checker.reads_true_guards() || self.counts.coverage.reads_true_guards() || own_reads_them
    }

    fn lost(&mut self, count: u64) {
        self.counts.checker.lost(count);
        self.counts.own.as_mut().and_then(Own::judge).into_iter().for_each(Judge::lost);
    }

    fn notice(&mut self, notice: Notice<'_>) {
        let case = self.case.map(|index| &self.cases[index]);
        if !matches!(notice, Notice::Unjudged(operation) if case.is_some_and(|case| !case.has(operation))) {
            self.counts.checker.notice(notice);
        }
    }
}

impl Consumer for Collector<'_> {
    fn enter_part(&mut self, initial: &Initial) {
        (self.case, self.cases, self.directories) = Default::default();
        self.counts.checker.enter_part(initial);
        match self.counts.own.as_mut().map(|own| &mut own.feed) {
            Some(Feed::Calls(judge)) => judge.enter_part(initial),
            Some(Feed::Mediator(mediator)) => mediator.enter_part(initial),
            Some(Feed::Nothing) | None => {}
        }
        self.note(Note::Part(initial.clone().into()));
    }

    fn enter_case(&mut self, case: Option<&Case>) {
        self.case = case.map(|case| {
            let known =
                self.directories.get(&case.directory).filter(|&&index| self.cases[index].name == case.name);
            known.copied().unwrap_or_else(|| self.add_case(case))
        });
    }

    fn incident(&mut self, violation: &Violation) {
        self.add_violation(violation.clone(), Note::Incident);
    }

    fn take_ruling(&mut self) -> Option<pipeline::Ruling> {
        self.counts.own.as_mut()?.judge()?.take_ruling()
    }

    fn take_alarm(&mut self) -> bool {
        mem::take(&mut self.is_alarmed)
    }
}

impl SeenCase {
    /// The calls that the sandbox makes around those of a case would pad the counts and the coverage.
    #[inline]
    fn has(&self, operation: &Operation) -> bool {
        self.calls.contains_key(&operation.seq)
    }
}

impl<'a> Collector<'a> {
    pub fn new(acceptance: &'a Acceptance, coverage: Option<CoverageCounter>) -> Self {
        Self::counting(acceptance, Counts::new(coverage))
    }

    fn counting(acceptance: &'a Acceptance, counts: Counts) -> Self {
        let (findings, has_random_cases, is_alarmed, cases, directories) = Default::default();
        Self { counts, findings, acceptance, has_random_cases, is_alarmed, cases, directories, case: None }
    }

    /// For cases that are made at random.
    pub fn with_random_cases(mut self) -> Self {
        if let Some(own) = &mut self.counts.own {
            own.feed = Feed::Calls(Judge::new(own.binding, own.counts_coverage, true).into());
        }
        Self { has_random_cases: true, ..self }
    }

    pub fn finish(mut self, run: Run) -> Judged {
        let mut findings = self.findings;
        findings.evidence = evidence::gather(self.counts.checker.summary(), &run);
        findings.evidence.gaps.extend(mem::take(&mut self.counts.lookout).finish());
        let problems =
            run.mishaps.into_iter().map(|one| Problem { case: one.case, message: one.message }).collect();
        let skipped = findings.filesystem.skipped.values().sum();
        findings.cases = (run.cases > 0).then_some(Cases {
            count: run.cases,
            skipped,
            problem_count: run.mishap_count,
            problems,
        });
        (findings.kernel, findings.command, findings.status) = (run.kernel, run.command, run.status);
        let coverage = self.counts.coverage.take().map(|counter| counter.coverage());
        let mut judged = Judged { findings, coverage, store_failed: run.store_failed };
        self.counts.own.take().into_iter().for_each(|own| judged.replace_by(own));
        judged
    }

    /// Counts the built-in model's verdict.
    #[inline]
    fn count(&mut self, step: &Step<'_>) {
        let Some(judgement) = step.judgement() else { return };
        if let Some(index) = self.case {
            if let Some(feature) = judgement.guards.lacking().filter(|_| !self.cases[index].is_skipped) {
                self.cases[index].is_skipped = true;
                self.note(Note::Skipped(self.cases[index].name.clone(), feature));
            }
            let case = &self.cases[index];
            if case.is_skipped && judgement.verdict == Verdict::Violation {
                self.counts.checker.note_violating(judgement);
            }
            let is_remarkable = judgement.verdict == Verdict::Violation || judgement.suspect.is_some();
            if case.is_skipped || (!is_remarkable && judgement.call.is_some_and(|(call, _)| !case.has(call)))
            {
                return;
            }
        }
        self.counts.checker.consume(step);
        self.counts.lookout.see(step);
        self.counts.coverage.consume(step);
        if judgement.verdict == Verdict::Violation {
            let violations = self.counts.checker.take_violations();
            if self.counts.own.is_none() {
                violations.into_iter().for_each(|found| self.add_violation(found, Note::Violation));
            }
        }
    }

    fn add_case(&mut self, case: &Case) -> usize {
        let calls = case.calls.iter().zip(1..).filter_map(|(call, number)| Some((call.operation?, number)));
        let (name, directory) = (case.name.clone(), case.directory.clone());
        self.note(Note::Case(name.clone()));
        self.counts.own.as_mut().and_then(Own::judge).into_iter().for_each(Judge::enter_case);
        self.directories.insert(directory.clone(), self.cases.len());
        self.cases.push(SeenCase { name, directory, calls: calls.collect(), is_skipped: false });
        self.cases.len() - 1
    }

    fn add_violation(&mut self, found: Violation, as_note: fn(Box<Violation>, Option<Place>) -> Note) {
        // The closing scan compares a case's own directory as an entry of the root, which belongs to no case.
        let scanned = || self.directories.get(found.paths.last()?).copied();
        let case = self.case.or_else(scanned).map(|index| &self.cases[index]);
        if self.case.is_none() && case.is_some_and(|case| case.is_skipped) {
            return;
        }
        let place = case.map(|case| Place {
            name: case.name.clone(),
            directory: case.directory.clone(),
            call: case.calls.get(&found.seq).copied(),
        });
        self.note(as_note(found.into(), place));
    }
}
