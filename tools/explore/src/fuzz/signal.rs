//! The fuzzer's feedback signal: the features by which it tells that a call did something new.

use std::hash::{BuildHasher, Hash};

use mediator::{Judgement, Step, Violation};
use model::{Check, WALK};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use trace::{CallResult, Case};
use workload::program::{Call, Value};

use super::flows::{self, Flow};
use crate::At;

/// Which signal guides the fuzzer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// The model's event, with the values of its guards and atoms, and the errno.
    Model,
    /// The call and its errno.
    Errno,
    /// None: every program is generated anew.
    None,
}

/// The hash of the name of an event or a guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Name(u64);

/// A guard of an event, with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct GuardValue {
    pub event: Name,
    pub guard: Name,
    pub value: bool,
}

/// One thing that a call did.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Feature {
    Guard(GuardValue),
    /// A guard's value together with the values of its atoms. Each atom is a base-3 digit: false, true or
    /// unknown.
    Atoms(GuardValue, u32),
    /// The hash of an event, its false guards and its errno.
    Outcome(u64),
    /// The hash of a call's name and its errno.
    Result(u64),
}

/// What one run of a program showed.
#[derive(Default)]
pub(super) struct Observation {
    /// The features of each call.
    pub features: Vec<Vec<Feature>>,
    pub flows: Vec<Flow>,
    /// The first violation. Later ones may only be its consequences, and any that is a separate fault will
    /// come first in some other program.
    pub violation: Option<Violation>,
}

/// Turns the steps of a batch into observations.
pub(super) struct Observer {
    signal: Signal,
    pub observations: Vec<Observation>,
    /// Each guard that was seen with each value, whatever the signal.
    pub guards: FxHashSet<GuardValue>,
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

pub(super) fn guard_value(event: &str, guard: &str, value: bool) -> GuardValue {
    GuardValue { event: Name(hash(event)), guard: Name(hash(guard)), value }
}

/// The guard values to cover, as [`model::Coverage`] counts them: true and false for each guard, but only
/// true for a guard on a result.
pub(super) fn obligations(model: &model::Outline) -> FxHashSet<GuardValue> {
    let guards = model.events.iter().flat_map(|event| event.guards.iter().map(|guard| (&event.name, guard)));
    let values = guards.flat_map(|(event, guard)| {
        [true]
            .into_iter()
            .chain(guard.may_be_false.then_some(false))
            .map(move |value| guard_value(event, &guard.name, value))
    });
    values.collect()
}

impl Observer {
    pub fn new(signal: Signal, lengths: impl Iterator<Item = usize>) -> Self {
        let observe = |calls| Observation { features: vec![Vec::new(); calls], ..Observation::default() };
        Self { signal, observations: lengths.map(observe).collect(), guards: FxHashSet::default() }
    }

    pub fn watch(&mut self, at: At, step: &Step<'_>) {
        let observation = &mut self.observations[at.case];
        if observation.violation.is_none() {
            observation.violation = at.alarm(step);
        }
        let Some(judgement) = step.judgement().filter(|_| step.counts_for_coverage()) else { return };
        if at.call.is_none() && judgement.call.is_some() {
            return;
        }
        self.guards.extend(
            valued_checks(judgement).map(|(event, check, value)| guard_value(event, check.guard.name, value)),
        );
        if let (Signal::Model, Some(call)) = (self.signal, at.call) {
            let values = valued_checks(judgement).map(|(event, check, value)| {
                let digits = check.atoms().iter().map(|atom| atom.known().map_or(2, u32::from));
                let atoms = (digits.len() > 1).then(|| digits.fold(0, |all, digit| all * 3 + digit));
                (guard_value(event, check.guard.name, value), atoms)
            });
            add_features(
                judgement.event.kind().name(),
                values,
                step.errno(),
                &mut observation.features[call],
            );
            flows::add(step.machine, judgement, &mut observation.flows);
        }
    }

    /// The same, for an event of the consumer's own model.
    pub fn watch_ruling(&mut self, at: At, step: &Step<'_>, ruling: &pipeline::Ruling) {
        let observation = &mut self.observations[at.case];
        if observation.violation.is_none() {
            observation.violation = at.alarm(step);
        }
        let values = ruling.guards.iter().map(|it| (guard_value(ruling.event, it.name, it.value), it.atoms));
        self.guards.extend(values.clone().map(|(guard, _)| guard));
        if let (Signal::Model, Some(call), false) = (self.signal, at.call, ruling.guards.is_empty()) {
            add_features(ruling.event, values, step.errno(), &mut observation.features[call]);
        }
    }

    /// Adds the features of the errno signal, which come from the calls' results and not from the model.
    pub fn finish(&mut self, ran: &[Case]) {
        for (observation, case) in
            self.observations.iter_mut().zip(ran).filter(|_| self.signal == Signal::Errno)
        {
            for (features, call) in observation.features.iter_mut().zip(&case.calls) {
                match call.result {
                    CallResult::Returned(_) => features.push(Feature::Result(hash((&call.name, 0)))),
                    CallResult::Failed(errno) => features.push(Feature::Result(hash((&call.name, errno)))),
                    CallResult::Refused | CallResult::Unfinished | CallResult::NotReached => {}
                }
            }
        }
    }
}

fn valued_checks<'a>(
    judgement: &Judgement<'a>,
) -> impl Iterator<Item = (&'static str, &'a Check, bool)> + use<'a> {
    let event = judgement.event.kind().name();
    let checks = judgement.guards.checks().iter();
    checks.filter_map(move |check| {
        Some((if check.in_walk { WALK } else { event }, check, check.truth.known().ok()?))
    })
}

/// Adds the features of one judged call. One feature for all the atoms together would take too many values to
/// keep a program for each, and would grow with the length of the path. So each guard's atoms make a feature
/// of their own, and the set of false guards makes one more.
fn add_features(
    event: &str,
    guards: impl Iterator<Item = (GuardValue, Option<u32>)>,
    errno: Option<model::Errno>,
    features: &mut Vec<Feature>,
) {
    let mut false_guards = Vec::new();
    for (guard, atoms) in guards {
        features.push(Feature::Guard(guard));
        features.extend(atoms.map(|atoms| Feature::Atoms(guard, atoms)));
        false_guards.extend((!guard.value).then_some(guard));
    }
    false_guards.dedup();
    features.push(Feature::Outcome(hash((event, false_guards, errno))));
    features.sort_unstable();
    features.dedup();
}

/// Ranks the calls that show the same feature, so that the corpus keeps the most useful. A call that succeeds
/// ranks higher. So does one with typed arguments, since raw bytes mutate poorly.
pub(super) fn priority(call: &Call, result: CallResult) -> u8 {
    let mut is_typed = true;
    call.arguments
        .iter()
        .for_each(|argument| argument.visit(&mut |value| is_typed &= !matches!(value, Value::Any(_))));
    2 * u8::from(matches!(result, CallResult::Returned(_))) + u8::from(is_typed)
}

/// The highest priority at which each feature has been seen.
#[derive(Default)]
pub(super) struct Seen(FxHashMap<Feature, u8>);

impl Seen {
    /// Notes features, and gives those that are new or have a higher priority than before.
    pub fn add(&mut self, features: &[Feature], priority: u8) -> Vec<Feature> {
        let is_new = |feature: &Feature| self.0.get(feature).is_none_or(|&known| known < priority);
        let new: Vec<_> = features.iter().copied().filter(is_new).collect();
        self.0.extend(new.iter().map(|&feature| (feature, priority)));
        new
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feature_is_new_again_only_at_a_higher_priority() {
        let (mut seen, feature) = (Seen::default(), [Feature::Outcome(1)]);
        assert_eq!([1, 1, 3, 2].map(|priority| seen.add(&feature, priority).len()), [1, 0, 1, 0]);
    }

    #[test]
    fn the_obligations_are_those_that_coverage_counts() {
        assert_eq!(
            obligations(&model::Outline::built_in()).len(),
            model::Coverage::default().criteria()[1].total
        );
    }
}
