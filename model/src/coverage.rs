//! How much of the model the judged calls have exercised.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{Check, EventKind, Guard, Guards, Outcome, Outline, WALK};

/// How often something was seen true, and how often false.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// True.
    #[serde(rename = "true")]
    pub held: u64,
    /// False.
    #[serde(rename = "false")]
    pub failed: u64,
}

impl Counts {
    /// Counts one value.
    pub fn count(&mut self, value: bool) {
        *if value { &mut self.held } else { &mut self.failed } += 1;
    }

    fn merge(&mut self, other: Self) {
        (self.held, self.failed) =
            (self.held.saturating_add(other.held), self.failed.saturating_add(other.failed));
    }

    fn seen(self) -> usize {
        usize::from(self.held > 0) + usize::from(self.failed > 0)
    }
}

/// The coverage of one atomic condition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AtomCoverage {
    /// Its values.
    pub values: Counts,
    /// Its values when changing it alone would have changed the guard.
    pub deciding: Counts,
}

/// The coverage of one guard in one event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GuardCoverage {
    /// Its values.
    pub values: Counts,
    /// Its values when every other guard of the call was true.
    pub deciding: Counts,
    /// How often it was the only false guard to give the errno that the call returned. Without the guard,
    /// each such call would have been a violation.
    pub explained: u64,
    /// Its atoms, by name.
    pub atoms: BTreeMap<String, AtomCoverage>,
}

/// The coverage of one event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventCoverage {
    /// How many judged calls it had.
    pub calls: u64,
    /// The guards that were evaluated, by name.
    pub guards: BTreeMap<String, GuardCoverage>,
}

/// What the judged calls of one or more runs exercised.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    /// The events that occurred, by name.
    pub events: BTreeMap<String, EventCoverage>,
    /// The user's own model that they are events of, unless they are of the built-in one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<Outline>,
}

/// The score by one criterion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Criterion {
    /// Its name.
    pub name: &'static str,
    /// How many of its obligations are met.
    pub covered: usize,
    /// How many it has.
    pub total: usize,
}

impl AtomCoverage {
    fn merge(&mut self, other: &Self) {
        self.values.merge(other.values);
        self.deciding.merge(other.deciding);
    }
}

impl GuardCoverage {
    fn merge(&mut self, other: &Self) {
        self.values.merge(other.values);
        self.deciding.merge(other.deciding);
        self.explained = self.explained.saturating_add(other.explained);
        other.atoms.iter().for_each(|(name, atom)| self.atoms.entry(name.clone()).or_default().merge(atom));
    }
}

impl Coverage {
    /// Adds the counts of another run.
    pub fn merge(&mut self, other: &Self) {
        for (name, theirs) in &other.events {
            let event = self.events.entry(name.clone()).or_default();
            event.calls = event.calls.saturating_add(theirs.calls);
            for (name, theirs) in &theirs.guards {
                event.guards.entry(name.clone()).or_default().merge(theirs);
            }
        }
    }

    /// What there is to cover.
    pub fn outline(&self) -> Outline {
        self.model.clone().unwrap_or_else(Outline::built_in)
    }

    /// The scores by the five criteria.
    ///
    /// A check on a result is false only in a violation, so it has one obligation, to be seen true, and
    /// takes no part in the criteria on atoms and MC/DC.
    pub fn criteria(&self) -> [Criterion; 5] {
        let names =
            ["events", "guards true and false", "atoms true and false", "MC/DC of guards", "MC/DC of atoms"];
        let mut scores = names.map(|name| Criterion { name, covered: 0, total: 0 });
        let mut score = |criterion: usize, covered: usize, total: usize| {
            scores[criterion].covered += covered;
            scores[criterion].total += total;
        };
        let (no_event, no_guard) = (EventCoverage::default(), GuardCoverage::default());
        for info in self.outline().events {
            let event = self.events.get(&info.name).unwrap_or(&no_event);
            score(0, usize::from(event.calls > 0), 1);
            for definition in info.guards {
                let guard = event.guards.get(&definition.name).unwrap_or(&no_guard);
                if !definition.may_be_false {
                    score(1, usize::from(guard.values.held > 0), 1);
                    continue;
                }
                score(1, guard.values.seen(), 2);
                score(3, guard.deciding.seen() / 2, 1);
                for name in &definition.atoms {
                    let atom = guard.atoms.get(name).copied().unwrap_or_default();
                    score(2, atom.values.seen(), 2);
                    score(4, atom.deciding.seen() / 2, 1);
                }
            }
        }
        scores
    }
}

/// Counts coverage as calls are judged.
#[derive(Debug, Default)]
pub struct CoverageCounter {
    /// The walk is the event `None`.
    calls: FxHashMap<Option<EventKind>, u64>,
    /// By the event and the address of the guard.
    guards: FxHashMap<(Option<EventKind>, usize), Tally>,
}

#[derive(Debug)]
struct Tally {
    guard: &'static Guard,
    counts: GuardCoverage,
    atoms: Vec<AtomCoverage>,
}

impl Tally {
    fn new(guard: &'static Guard) -> Self {
        Self {
            guard,
            counts: GuardCoverage::default(),
            atoms: vec![AtomCoverage::default(); guard.atoms.len()],
        }
    }
}

impl CoverageCounter {
    /// Counts one judged call.
    pub fn count(&mut self, event: EventKind, guards: &Guards, outcome: Outcome) {
        let checks = guards.checks();
        *self.calls.entry(Some(event)).or_default() += 1;
        if checks.iter().any(|check| check.in_walk) {
            *self.calls.entry(None).or_default() += 1;
        }
        for check in checks {
            let Ok(value) = check.truth.known() else { continue };
            let (guard, owner) = (check.guard, Some(event).filter(|_| !check.in_walk));
            let address = std::ptr::from_ref(guard).addr();
            let tally = self.guards.entry((owner, address)).or_insert_with(|| Tally::new(guard));
            tally.counts.values.count(value);
            if guards.rest_on(check) {
                tally.counts.deciding.count(value);
            }
            let returned = guard.errno.is_some_and(|errno| outcome == Outcome::Failed(errno));
            if !value && returned && !guards.obstacles(check).any(|other| other.errno == guard.errno) {
                tally.counts.explained += 1;
            }
            count_atoms(check, &mut tally.atoms);
        }
    }

    /// Adds what another has counted.
    pub fn absorb(&mut self, other: Self) {
        other.calls.into_iter().for_each(|(event, calls)| *self.calls.entry(event).or_default() += calls);
        for (key, theirs) in other.guards {
            let own = self.guards.entry(key).or_insert_with(|| Tally::new(theirs.guard));
            own.counts.merge(&theirs.counts);
            own.atoms.iter_mut().zip(&theirs.atoms).for_each(|(own, theirs)| own.merge(theirs));
        }
    }

    /// What has been counted.
    pub fn coverage(&self) -> Coverage {
        let name = |event: Option<EventKind>| event.map_or(WALK, EventKind::name).to_owned();
        let mut coverage = Coverage::default();
        for (&event, &calls) in &self.calls {
            coverage.events.entry(name(event)).or_default().calls = calls;
        }
        for (&(event, _), tally) in &self.guards {
            let atoms =
                tally.guard.atoms.iter().map(|&atom| atom.to_owned()).zip(tally.atoms.iter().copied());
            let guard = GuardCoverage { atoms: atoms.collect(), ..tally.counts.clone() };
            let guards = [(tally.guard.name.to_owned(), guard)].into();
            let events = [(name(event), EventCoverage { calls: 0, guards })].into();
            coverage.merge(&Coverage { events, model: None });
        }
        coverage
    }
}

fn count_atoms(check: &Check, coverage: &mut [AtomCoverage]) {
    for (at, (atom, coverage)) in check.atoms().iter().zip(coverage).enumerate() {
        let Ok(value) = atom.known() else { continue };
        coverage.values.count(value);
        if check.rests_on(at) {
            coverage.deciding.count(value);
        }
    }
}

impl Guards {
    /// Whether one of the checks decides the call: every other guard is true.
    pub fn rest_on(&self, check: &Check) -> bool {
        self.obstacles(check).next().is_none()
    }

    /// The other guards of the call that are false or unknown, and so could have failed it. A guard may be
    /// checked twice, as for both names of a rename.
    fn obstacles(&self, check: &Check) -> impl Iterator<Item = &'static Guard> {
        let open = self.checks().iter().filter(|other| !other.truth.is_true() && other.guard.errno.is_some());
        open.map(|other| other.guard).filter(|other| check.truth.is_true() || other.name != check.guard.name)
    }
}

impl Check {
    /// Whether changing this atom alone would change the guard.
    pub fn rests_on(&self, atom: usize) -> bool {
        let (atoms, evaluate) = (self.atoms(), self.guard.evaluate);
        let bits = atoms.iter().rev().fold(0, |bits, atom| bits << 1 | u16::from(atom.is_true()));
        atoms.iter().all(|atom| atom.known().is_ok()) && evaluate(bits) != evaluate(bits ^ 1 << atom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Errno;
    use crate::guard::guard;

    fn count(counter: &mut CoverageCounter, [a, b, other]: [bool; 3]) {
        let mut guards = Guards::default();
        guards.require(guard!(either, EPERM, "", { a = a, b = b } => a | b));
        guards.require(guard!(other, EACCES, "", other));
        let outcome = if a || b { Outcome::Succeeded } else { Outcome::Failed(Errno::EPERM) };
        counter.count(EventKind::Chmod, &guards, outcome);
    }

    fn either(calls: &[[bool; 3]]) -> GuardCoverage {
        let mut counter = CoverageCounter::default();
        calls.iter().for_each(|&call| count(&mut counter, call));
        counter.coverage().events["chmod"].guards["either"].clone()
    }

    #[test]
    fn a_guard_decides_only_while_the_others_hold() {
        let guard = either(&[[false, false, false], [true, false, true]]);
        assert_eq!(
            (guard.values.seen(), guard.deciding, guard.explained),
            (2, Counts { held: 1, failed: 0 }, 1)
        );
        assert_eq!(either(&[[false, false, true]]).deciding, Counts { held: 0, failed: 1 });
    }

    #[test]
    fn an_atom_decides_only_while_no_other_masks_it() {
        let guard = either(&[[true, true, true], [true, false, true], [false, false, true]]);
        assert_eq!(guard.atoms["a"].deciding, Counts { held: 1, failed: 1 });
        assert_eq!(guard.atoms["b"].deciding, Counts { held: 0, failed: 1 });
    }

    #[test]
    fn nothing_is_covered_without_calls() {
        assert!(Coverage::default().criteria().iter().all(|score| score.covered == 0 && score.total > 0));
    }
}
