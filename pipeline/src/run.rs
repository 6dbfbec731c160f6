//! What judging a live trace and a saved one have in common.

use std::collections::BTreeSet;

use mediator::{Checker, Mediator, ModelTraceConsumer, Violation};
use model::BrokenInvariant;
use monitor_common::calls::ROWS;
use trace::{Bytes, CallResult, Case, CommandStatus, Effect, Ending, Environment, Initial, Record, Seq};

use crate::{ClosingScans, Error};

/// A consumer of the model trace that also hears of parts and cases, and can influence the pipeline.
pub trait Consumer: ModelTraceConsumer {
    /// The target has started, or a saved trace has turned out to have a valid header. An error here ends the
    /// run.
    fn started(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// A trace begins, or the next part of one.
    fn enter_part(&mut self, _initial: &Initial) {}

    /// The next steps belong to this case of the sandbox, or to none. A case comes before its calls, and again
    /// before the closing scan of its directory.
    fn enter_case(&mut self, _case: Option<&Case>) {}

    /// Whether the consumer has seen something, since it was last asked, that makes the latest calls worth
    /// saving.
    fn take_alarm(&mut self) -> bool {
        false
    }

    /// If it judges by a model of its own, what it has made of the step that was applied last.
    fn take_ruling(&mut self) -> Option<crate::Ruling> {
        None
    }

    /// Something has gone wrong outside any call, in the case that was entered last.
    fn incident(&mut self, _violation: &Violation) {}

    /// Whether it has no use for the rest of a saved trace.
    fn has_given_up(&self) -> bool {
        false
    }
}

impl Consumer for () {}

impl<C: Consumer + ?Sized> Consumer for &mut C {
    fn started(&mut self) -> Result<(), Error> {
        (**self).started()
    }

    fn enter_part(&mut self, initial: &Initial) {
        (**self).enter_part(initial);
    }

    fn enter_case(&mut self, case: Option<&Case>) {
        (**self).enter_case(case);
    }

    fn take_alarm(&mut self) -> bool {
        (**self).take_alarm()
    }

    fn take_ruling(&mut self) -> Option<crate::Ruling> {
        (**self).take_ruling()
    }

    fn incident(&mut self, violation: &Violation) {
        (**self).incident(violation);
    }

    fn has_given_up(&self) -> bool {
        (**self).has_given_up()
    }
}

impl Consumer for Checker {
    fn enter_part(&mut self, initial: &Initial) {
        self.expect_scopes(&initial.scopes);
        self.expect_kernel(&initial.kernel);
    }
}

/// Whether the machine's invariants are checked after each call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariants {
    /// They are not.
    Trusted,
    /// They are, which takes time in proportion to the state.
    Checked,
}

/// What is known of a run apart from the verdicts on its calls.
#[derive(Debug, Default)]
pub struct Run {
    /// The kernel's release.
    pub kernel: String,
    /// The traced command.
    pub command: Vec<Bytes>,
    /// How it ended, if it had.
    pub status: Option<CommandStatus>,
    /// There was a scope.
    pub has_scopes: bool,
    /// Whether the scopes were read at the end.
    pub closing_scans: ClosingScans,
    /// The calls that the model judges, and that a header does not list as traced.
    pub untraced: BTreeSet<&'static str>,
    /// Events were lost.
    pub has_gaps: bool,
    /// The trace stops short of its end.
    pub is_cut: bool,
    /// A signal stopped it before all its cases had run.
    pub was_interrupted: bool,
    /// Something else did, for this reason.
    pub stopped_by: Option<String>,
    /// How many cases of the sandbox it has.
    pub cases: u64,
    /// How often one of them hung, was killed or had a call refused.
    pub mishap_count: u64,
    /// The first of those.
    pub mishaps: Vec<Mishap>,
    /// The live trace could not be stored to its end. The error has been logged.
    pub store_failed: bool,
    /// The first invariant that did not hold, and after which call.
    pub broken_invariant: Option<(Seq, BrokenInvariant)>,
}

/// Why a case did not run as it was written.
#[derive(Clone, Debug)]
pub struct Mishap {
    /// Its name.
    pub case: String,
    /// What happened.
    pub message: String,
}

/// The most mishaps that are kept.
const MISHAPS: usize = 1000;

impl Run {
    /// Merges this run with a later one, for a single report on both.
    pub fn joined(mut self, later: Self) -> Self {
        if !self.kernel.split(" and ").any(|known| known == later.kernel) {
            self.kernel = [self.kernel, later.kernel].join(" and ").trim_start_matches(" and ").into();
        }
        self.mishaps.extend(later.mishaps);
        self.mishaps.truncate(MISHAPS);
        self.closing_scans.join(later.closing_scans);
        self.untraced.extend(later.untraced);
        let failure = self.status.filter(|&status| status != CommandStatus::Exited(0));
        Self {
            kernel: self.kernel,
            command: if failure.is_some() { self.command } else { later.command },
            status: failure.or(later.status),
            has_scopes: self.has_scopes || later.has_scopes,
            closing_scans: self.closing_scans,
            untraced: self.untraced,
            has_gaps: self.has_gaps || later.has_gaps,
            is_cut: self.is_cut || later.is_cut,
            was_interrupted: self.was_interrupted || later.was_interrupted,
            stopped_by: self.stopped_by.or(later.stopped_by),
            cases: self.cases + later.cases,
            mishap_count: self.mishap_count + later.mishap_count,
            mishaps: self.mishaps,
            store_failed: self.store_failed || later.store_failed,
            broken_invariant: self.broken_invariant.or(later.broken_invariant),
        }
    }

    pub(crate) fn begin<'a, C: Consumer, E: Environment>(
        &mut self,
        initial: &Initial,
        consumer: &'a mut C,
        environment: E,
        invariants: Invariants,
    ) -> Mediator<&'a mut C, E> {
        (self.kernel, self.command) = (initial.kernel.clone(), initial.command.clone());
        self.has_scopes |= !initial.scopes.is_empty();
        self.closing_scans.begin(initial);
        let judged = ROWS.iter().filter(|row| row.effect == Effect::Modelled && !row.needs_scope());
        self.untraced.extend(judged.filter(|row| !initial.traced.contains(row.syscall)).map(|row| row.name));
        consumer.enter_part(initial);
        let mut mediator = Mediator::new(consumer, environment, initial);
        if invariants == Invariants::Checked {
            mediator.check_invariants();
        }
        mediator
    }

    #[inline]
    pub(crate) fn note(&mut self, record: &Record) {
        match *record {
            Record::Lost { .. } => self.has_gaps = true,
            Record::Scanned(ref listing) => self.closing_scans.opening(listing),
            Record::Closing(ref listing) => self.closing_scans.closing(listing),
            Record::End { status } => {
                self.status = status;
                self.closing_scans.end();
            }
            Record::Case(ref case) => self.note_case(case),
            // The hang of the last case turns out to be a violation, and no mere mishap.
            Record::Incident(ref incident) if incident.kind == trace::IncidentKind::Hung => {
                self.mishap_count = self.mishap_count.saturating_sub(1);
                self.mishaps.truncate(self.mishap_count as usize);
            }
            _ => {}
        }
    }

    fn note_case(&mut self, case: &Case) {
        let calls = |result| {
            let numbered = (1..).zip(&case.calls).filter(move |(_, call)| call.result == result);
            numbered.map(|(number, call)| format!("call {number} ({})", call.name))
        };
        let refusals = calls(CallResult::Refused).map(|call| format!("the sandbox refused {call}"));
        let ending = matches!(case.ending, Ending::Hung | Ending::Killed(_)).then(|| {
            let during = calls(CallResult::Unfinished).next().map(|call| format!(" in {call}"));
            format!("it {}{}", case.ending, during.unwrap_or_default())
        });
        self.cases += 1;
        for message in refusals.chain(ending) {
            self.mishap_count += 1;
            if self.mishaps.len() < MISHAPS {
                self.mishaps.push(Mishap { case: case.name.clone(), message });
            }
        }
    }

    pub(crate) fn end<C: ModelTraceConsumer, E: Environment>(&mut self, mut mediator: Mediator<C, E>) -> C {
        mediator.flush();
        self.broken_invariant = self.broken_invariant.or(mediator.broken_invariant());
        mediator.finish().0
    }
}
