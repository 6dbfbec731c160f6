//! Passes the model's steps on to a consumer, and shows each to a closure with the case and the call that it belongs to.

use mediator::{ModelTraceConsumer, Notice, Step, Violation};
use model::Verdict;
use pipeline::{Consumer, Ruling};
use rustc_hash::FxHashMap;
use trace::Seq;

/// What a step of the model belongs to.
#[derive(Clone, Copy, Debug)]
pub struct At<'a> {
    /// Which of the cases that were given, from 0.
    pub case: usize,
    /// Which of its calls, from 0. `None` for the executor's own calls, those that a function or a
    /// pseudo-call makes (but for a mapped read or write), and the closing scan.
    pub call: Option<usize>,
    /// If the consumer has a model of its own, each step that is an event of that is shown once more, with this.
    pub ruling: Option<&'a Ruling>,
    is_alarming: bool,
}

impl At<'_> {
    /// The violation that the step is, if it has alarmed the consumer.
    pub fn alarm(self, step: &Step<'_>) -> Option<Violation> {
        self.is_alarming
            .then(|| self.ruling.map_or_else(|| Violation::of(step), |it| it.violation.clone()))?
    }
}

pub(super) struct Watcher<'a, C, F> {
    consumer: &'a mut C,
    watch: F,
    /// The index of each case, by the name of its directory.
    numbers: FxHashMap<&'a str, usize>,
    case: Option<usize>,
    calls: FxHashMap<Seq, usize>,
    /// The incidents that have alarmed the consumer, each with the index of its case.
    pub incidents: Vec<(usize, Violation)>,
}

impl<'a, C, F> Watcher<'a, C, F> {
    /// For a batch whose first case has the index `first`.
    pub fn new(consumer: &'a mut C, watch: F, cases: &'a [trace::Case], first: usize) -> Self {
        let numbers = cases.iter().map(|case| case.directory.as_str()).zip(first..).collect();
        Self { consumer, watch, numbers, case: None, calls: FxHashMap::default(), incidents: Vec::new() }
    }

    fn call_of(&self, step: &Step<'_>) -> Option<usize> {
        self.calls.get(&step.judgement()?.call?.0.seq).copied()
    }

    /// The case whose own directory the closing scan compares in this step. That is an entry of the root.
    fn case_scanned(&self, step: &Step<'_>, event: &model::Event) -> Option<usize> {
        let model::Event::Rescan(scan) = event else { return None };
        self.numbers
            .get(format!("/{}", str::from_utf8(&step.entities.text(scan.name)).ok()?).as_str())
            .copied()
    }
}

impl<C: Consumer, F: FnMut(At, &Step<'_>)> Watcher<'_, C, F> {
    #[inline]
    fn show_ruling(&mut self, step: &Step<'_>) {
        let Some(ruling) = self.consumer.take_ruling() else { return };
        let (call, is_alarming) = (self.call_of(step), self.consumer.take_alarm());
        if let Some(case) = self.case {
            (self.watch)(At { case, call, ruling: Some(&ruling), is_alarming }, step);
        }
    }
}

impl<C: Consumer, F: FnMut(At, &Step<'_>)> ModelTraceConsumer for Watcher<'_, C, F> {
    #[inline]
    fn consume(&mut self, step: &Step<'_>) {
        self.consumer.consume(step);
        let Some(judgement) = step.judgement() else { return self.show_ruling(step) };
        let is_alarming = judgement.verdict == Verdict::Violation && self.consumer.take_alarm();
        if let Some(case) =
            self.case.or_else(|| is_alarming.then(|| self.case_scanned(step, judgement.event))?)
        {
            let call = self.call_of(step);
            (self.watch)(At { case, call, ruling: None, is_alarming }, step);
        }
    }

    #[inline]
    fn applied(&mut self, step: &Step<'_>) {
        self.consumer.applied(step);
        self.show_ruling(step);
    }

    fn lost(&mut self, count: u64) {
        self.consumer.lost(count);
    }

    fn notice(&mut self, notice: Notice<'_>) {
        self.consumer.notice(notice);
    }
}

impl<C: Consumer, F: FnMut(At, &Step<'_>)> Consumer for Watcher<'_, C, F> {
    fn enter_part(&mut self, initial: &trace::Initial) {
        self.consumer.enter_part(initial);
        // An alarm about the part as a whole is no step's.
        self.consumer.take_alarm();
    }

    fn incident(&mut self, violation: &Violation) {
        self.consumer.incident(violation);
        self.incidents
            .extend(self.case.filter(|_| self.consumer.take_alarm()).map(|case| (case, violation.clone())));
    }

    fn enter_case(&mut self, case: Option<&trace::Case>) {
        self.consumer.enter_case(case);
        self.case = case.and_then(|case| self.numbers.get(case.directory.as_str()).copied());
        self.calls.clear();
        let calls = case.iter().flat_map(|case| case.calls.iter().enumerate());
        self.calls.extend(calls.filter_map(|(index, call)| Some((call.operation?, index))));
    }
}
