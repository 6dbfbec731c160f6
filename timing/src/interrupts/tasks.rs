//! The searches that a check of a system consists of.

use super::compile::exceeding;
use super::simulate::Simulation;
use super::{Claim, Compiled, Property, System};
use crate::automata::Bound;
use crate::budget::{Deadline, Stopped};
use crate::check::Task;
use crate::number::Number;
use crate::report::{Extreme, Finding, Outcome, Proof, Response, Schedule, Witness};
use crate::search::{Answer, Question, Search};

/// Decides a property.
pub(crate) struct PropertyTask<'a> {
    system: &'a System,
    property: &'a Property,
    compiled: &'a Compiled,
    bound: &'a Bound,
    search: Search<'a>,
    /// A ceiling on responses that is within the deadline, so that no search is needed.
    ceiling: Option<Number>,
    deadline: Deadline,
}

/// Finds a source's best and worst response.
pub(crate) struct ResponseTask<'a> {
    system: &'a System,
    source: usize,
    compiled: &'a Compiled,
    bound: &'a Bound,
    /// Its questions are `finishing`, the same negated, and `waiting`.
    search: Search<'a>,
}

impl<'a> PropertyTask<'a> {
    pub fn new(
        system: &'a System,
        property: &'a Property,
        compiled: &'a Compiled,
        bound: &'a Bound,
        deadline: Deadline,
    ) -> Self {
        let ceiling = match &property.claim {
            Claim::Response { within } => {
                system.response_ceiling(property.source).filter(|ceiling| ceiling <= within)
            }
            Claim::NeverPreempted { .. } => None,
        };
        let search = Search::new(&compiled.network, bound, compiled.broken.clone(), deadline);
        Self { system, property, compiled, bound, search, ceiling, deadline }
    }

    /// A deadline is missed before the late job ends. This looks a little further, for a run that shows it ending.
    fn late_finish(&self) -> Option<(Search<'a>, Answer)> {
        let Claim::Response { within } = &self.property.claim else { return None };
        let questions = exceeding(&self.compiled.finishing, within);
        let mut search = Search::new(&self.compiled.network, self.bound, questions, self.deadline);
        while search.effort.prefixes < 2 * self.search.effort.prefixes + 5000 && search.advance().ok()? {
            if let Some(answer) = search.best(..) {
                return Some((search, answer));
            }
        }
        None
    }

    fn witness(&mut self, answer: Answer, deadline: Deadline) -> Result<Schedule, Stopped> {
        let mut simulation = Simulation::new(self.system, self.property.source, Some(&self.property.claim));
        let late_finish = self.late_finish();
        let finishes = late_finish.is_some();
        let run = match late_finish {
            Some((mut search, answer)) => search.witness(&answer, deadline)?,
            None => self.search.witness(&answer, deadline)?,
        };
        simulation.play(&self.compiled.actions(&run), &run.duration()).map_err(Stopped::Rejected)?;
        if finishes {
            simulation.finish_job().map_err(Stopped::Rejected)?;
        }
        simulation.into_witness().map_err(Stopped::Rejected)
    }
}

impl Task for PropertyTask<'_> {
    fn advance(&mut self) -> Result<bool, Stopped> {
        Ok(self.ceiling.is_none() && self.search.best(..).is_none() && self.search.advance()?)
    }

    fn bytes(&self) -> usize {
        self.search.bytes()
    }

    fn conclude(mut self: Box<Self>, ending: Result<(), Stopped>, deadline: Deadline) -> Finding {
        let is_deadline = matches!(self.property.claim, Claim::Response { .. });
        let outcome = match (self.search.best(..), self.ceiling.take(), ending) {
            (Some(answer), ..) => self.witness(answer, deadline).map(Witness::Schedule).into(),
            (None, Some(ceiling), _) => Outcome::Holds(Proof::Ceiling(ceiling)),
            (None, None, Ok(())) if is_deadline && self.system.can_overload(self.property.source) => {
                Outcome::Holds(Proof::Overloaded)
            }
            (None, None, Ok(())) => Outcome::Holds(Proof::Search { complete: self.search.is_complete() }),
            (None, None, Err(cause)) => Outcome::Inconclusive { cause, progress: self.search.progress() },
        };
        Finding::property(&self.property.name, self.bound, outcome, self.search.effort)
    }
}

impl<'a> ResponseTask<'a> {
    pub fn new(
        system: &'a System,
        source: usize,
        compiled: &'a Compiled,
        bound: &'a Bound,
        deadline: Deadline,
    ) -> Self {
        let negated = |each: &Question| Question {
            condition: each.condition.clone(),
            objective: each.objective.negated(),
        };
        let least: Vec<_> = compiled.finishing.iter().map(negated).collect();
        let questions = [&compiled.finishing[..], &least, &compiled.waiting].concat();
        Self {
            system,
            source,
            compiled,
            bound,
            search: Search::new(&compiled.network, bound, questions, deadline),
        }
    }

    /// The response that `answer` gives, once the simulation has confirmed a run that has it or comes near it.
    fn confirm(&mut self, answer: Option<Answer>, deadline: Deadline) -> Result<Option<Extreme>, Stopped> {
        let Some(answer) = answer else { return Ok(None) };
        let run = self.search.witness(&answer, deadline)?;
        let mut simulation = Simulation::new(self.system, self.source, None);
        let played = simulation.play(&self.compiled.actions(&run), &run.duration());
        let response = played.and_then(|()| simulation.finish_job()).map_err(Stopped::Rejected)?;
        let time = answer.value.abs();
        if answer.attained != (response == time) {
            return Err(Stopped::Rejected(format!("its response is {response}, not {time}")));
        }
        Ok(Some(Extreme { time, attained: answer.attained }))
    }
}

impl Task for ResponseTask<'_> {
    fn advance(&mut self) -> Result<bool, Stopped> {
        self.search.advance()
    }

    fn bytes(&self) -> usize {
        self.search.bytes()
    }

    fn conclude(mut self: Box<Self>, ending: Result<(), Stopped>, deadline: Deadline) -> Finding {
        let count = self.compiled.finishing.len();
        let (worst, best) = (self.search.best(..count), self.search.best(count..2 * count));
        let oldest = self.search.best(2 * count..).map(|answer| answer.value);
        let unfinished = oldest.filter(|age| worst.as_ref().is_none_or(|worst| *age > worst.value));
        let confirmed =
            self.confirm(best, deadline).and_then(|best| Ok((best, self.confirm(worst, deadline)?)));
        let ((best, worst), stopped) = match confirmed {
            Ok(extremes) => (extremes, ending.err()),
            Err(stopped) => ((None, None), Some(stopped)),
        };
        Finding::Response(Response {
            source: self.system.sources[self.source].name.clone(),
            best,
            worst,
            unfinished,
            ceiling: self.system.response_ceiling(self.source),
            overloaded: self.system.can_overload(self.source),
            horizon: self.bound.time.clone().expect("a system's bound is a time"),
            complete: stopped.is_none() && self.search.is_complete(),
            stopped,
        })
    }
}
