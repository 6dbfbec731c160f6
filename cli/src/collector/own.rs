//! Collects the verdicts of the user's own model, in place of those of the built-in one.

use std::path::Path;

use anyhow::Result;
use binding::{Binding, Judge, Referee, Standing, Tallies};
use mediator::{Step, Violation};
use report::evidence::Gap;

use super::branches::Note;
use super::{Collector, Judged};
use crate::input;
use crate::own_model::{OwnMediator, judge_events};

/// The user's model, and what feeds it.
pub(super) struct Own {
    pub binding: &'static Binding,
    pub counts_coverage: bool,
    pub feed: Feed,
    /// Those of the traces that are done.
    pub tallies: Tallies,
}

pub(super) enum Feed {
    Calls(Box<Judge>),
    Mediator(Box<OwnMediator>),
    Nothing,
}

impl Own {
    pub fn new(binding: &'static Binding, counts_coverage: bool) -> Self {
        let feed = Feed::Calls(Judge::new(binding, counts_coverage, false).into());
        Self { binding, counts_coverage, feed, tallies: Tallies::default() }
    }

    pub fn judge(&mut self) -> Option<&mut Judge> {
        if let Feed::Calls(judge) = &mut self.feed { Some(judge) } else { None }
    }

    pub fn into_tallies(mut self) -> Tallies {
        if let Feed::Calls(judge) = self.feed {
            self.tallies.absorb(judge.finish());
        }
        self.tallies
    }
}

impl Collector<'_> {
    /// Has it judge by a model of the user's, if there is one. It then counts the coverage of that.
    pub fn judging_by(mut self, binding: Option<&'static Binding>) -> Self {
        self.counts.own = binding.map(|binding| Own::new(binding, self.counts.coverage.take().is_some()));
        self
    }

    /// Takes what is wrong with that model's initial state.
    pub fn judge_start(&mut self) {
        let Some(own) = &mut self.counts.own else { return };
        let (violations, tallies) = Referee::judge_start(own.binding);
        own.tallies.absorb(tallies);
        self.add_all(violations);
    }

    /// Judges a model trace.
    pub fn judge_events(&mut self, path: &Path) -> Result<()> {
        let Some(own) = &self.counts.own else { return Ok(()) };
        let mut referee = Referee::new(own.binding, own.counts_coverage);
        let file = input::open(path).map_err(|cause| input::unreadable(path, "model trace", &cause))?;
        judge_events(file, path, &mut referee, |violation| self.add_violation(violation, Note::Violation))?;
        self.counts.own.as_mut().into_iter().for_each(|own| own.feed = Feed::Nothing);
        self.absorb_own(referee.finish());
        Ok(())
    }

    /// Has a command of the user's make the events from now on.
    pub fn start_mediator(&mut self, command: &str, patience: std::time::Duration) -> Result<()> {
        let Some(own) = &mut self.counts.own else { return Ok(()) };
        own.feed =
            Feed::Mediator(OwnMediator::start(command, patience, own.binding, own.counts_coverage)?.into());
        Ok(())
    }

    /// Waits for that command, and says how it has failed, if it has.
    pub fn finish_mediator(&mut self) -> Result<Option<Gap>> {
        let Some(own) = self.counts.own.as_mut().filter(|own| matches!(own.feed, Feed::Mediator(_))) else {
            return Ok(None);
        };
        let Feed::Mediator(mediator) = std::mem::replace(&mut own.feed, Feed::Nothing) else {
            return Ok(None);
        };
        let mediated = mediator.finish()?;
        self.absorb_own(mediated.tallies);
        self.case = None;
        self.add_all(mediated.violations);
        Ok(mediated.failure.map(Gap::FailedMediator))
    }

    pub(super) fn absorb_own(&mut self, tallies: Tallies) {
        if let Some(own) = &mut self.counts.own {
            own.tallies.absorb(tallies);
        }
    }

    fn add_all(&mut self, violations: Vec<Violation>) {
        violations.into_iter().for_each(|violation| self.add_violation(violation, Note::Violation));
    }

    /// Shows the user's model a step, with the state before it.
    #[inline]
    pub(super) fn feed_own(&mut self, step: &Step<'_>) {
        let Some(own) = &mut self.counts.own else { return };
        let case = self.case.map(|index| &self.cases[index]);
        let call = step.judgement().and_then(|judgement| judgement.call);
        let is_aside =
            case.is_some_and(|case| case.is_skipped || call.is_some_and(|(call, _)| !case.has(call)));
        match &mut own.feed {
            Feed::Calls(judge) => {
                judge.before(step, if is_aside { Standing::SetsTheScene } else { Standing::Counts });
                // A step that has a judgement comes again.
                if step.judgement().is_none() {
                    let violations = judge.take_violations();
                    self.add_all(violations);
                }
            }
            Feed::Mediator(mediator) => {
                mediator.consume(step);
                // They are of earlier calls, and so perhaps of an earlier case.
                for violation in mediator.take_violations() {
                    self.note(Note::Violation(violation.into(), None));
                }
            }
            Feed::Nothing => {}
        }
    }

    /// The same, with the state after it.
    #[inline]
    pub(super) fn complete_own(&mut self, step: &Step<'_>) {
        let Some(judge) = self.counts.own.as_mut().and_then(Own::judge) else { return };
        judge.after(step);
        let violations = judge.take_violations();
        self.add_all(violations);
    }
}

impl Judged {
    /// Puts the verdicts and the coverage of the user's model in the place of the built-in ones.
    pub(super) fn replace_by(&mut self, own: Own) {
        let (binding, counts_coverage) = (own.binding, own.counts_coverage);
        self.coverage = Some(own.into_tallies().replace(binding, &mut self.findings.evidence))
            .filter(|_| counts_coverage);
    }
}
