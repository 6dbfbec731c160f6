//! Steers the fuzzer towards its *goals*: the values of guards that no call has produced yet.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};
use workload::description::Signature;

use super::signal::{Feature, GuardValue, Name, obligations};

/// How many programs are aimed at a goal before it is left to chance. There must be a limit, because some
/// goals are unreachable.
const PATIENCE: u32 = 1000;

pub(super) struct Goals {
    total: usize,
    /// The goals that are not yet reached, each with the number of programs that have been aimed at it.
    open: BTreeMap<GuardValue, u32>,
    /// The calls that have led to each event, and to each guard of an event.
    callers: FxHashMap<(Name, Option<Name>), Vec<Arc<Signature>>>,
}

impl Goals {
    pub fn of(model: &model::Outline) -> Self {
        let open: BTreeMap<_, _> = obligations(model).into_iter().map(|goal| (goal, 0)).collect();
        Self { total: open.len(), open, callers: FxHashMap::default() }
    }

    pub fn total(&self) -> usize {
        self.total
    }

    pub fn reached(&self) -> usize {
        self.total - self.open.len()
    }

    pub fn reach(&mut self, seen: &FxHashSet<GuardValue>) {
        self.open.retain(|goal, _| !seen.contains(goal));
    }

    /// Notes which events and guards a call has led to, so that it can be aimed at their other values.
    pub fn note(&mut self, call: &Arc<Signature>, features: &[Feature]) {
        for feature in features {
            let Feature::Guard(GuardValue { event, guard, .. }) = *feature else { continue };
            for key in [(event, None), (event, Some(guard))] {
                let callers = self.callers.entry(key).or_default();
                if callers.iter().all(|known| known.name != call.name) {
                    callers.push(call.clone());
                }
            }
        }
    }

    /// Whether a program with these features has come near a goal.
    pub fn is_any_near(&self, features: &[Feature]) -> bool {
        self.pursued().any(|goal| is_near(goal, features))
    }

    /// Picks a goal for a program with these features, preferring one that it is near. Returns the calls that
    /// are known to lead to the goal's guard, or else to its event.
    pub fn aim(&mut self, rng: &mut Rng, features: &[Feature]) -> &[Arc<Signature>] {
        let (near, far): (Vec<_>, Vec<_>) = self.pursued().partition(|&goal| is_near(goal, features));
        let goals = if near.is_empty() { far } else { near };
        let draws = [rng.choice(&goals), rng.choice(&goals)];
        let Some(&goal) = draws.into_iter().flatten().min_by_key(|goal| self.open[goal]) else { return &[] };
        self.open.entry(goal).and_modify(|aimed| *aimed += 1);
        let keys = [(goal.event, Some(goal.guard)), (goal.event, None)];
        keys.iter().find_map(|key| self.callers.get(key)).map_or(&[], Vec::as_slice)
    }

    /// The goals that are worth a try, and that some known call can be aimed at.
    fn pursued(&self) -> impl Iterator<Item = GuardValue> {
        let goals = self.open.iter().filter(|&(_, &aimed)| aimed < PATIENCE).map(|(&goal, _)| goal);
        goals.filter(|goal| self.callers.contains_key(&(goal.event, None)))
    }
}

/// A program is near a goal in two cases. It may have given the wanted value to the same guard of another
/// event, so that it already builds the right state, such as an immutable file. Or it may have reached the
/// goal's own guard in a new way.
fn is_near(goal: GuardValue, features: &[Feature]) -> bool {
    features.iter().any(|feature| match *feature {
        Feature::Guard(seen) | Feature::Atoms(seen, _) => {
            seen.guard == goal.guard && (seen.value == goal.value || seen.event == goal.event)
        }
        Feature::Outcome(_) | Feature::Result(_) => false,
    })
}

#[cfg(test)]
mod tests {
    use workload::Descriptions;

    use super::super::signal::guard_value;
    use super::*;

    /// The only goal is a rename on a read-only mount.
    fn goals() -> Goals {
        let mut goals = Goals::of(&model::Outline::built_in());
        goals.open.retain(|&goal, _| goal == guard_value("rename", "writable_mount", false));
        for name in ["rename", "unlink"] {
            let feature = Feature::Guard(guard_value(name, "writable_mount", true));
            goals.note(Descriptions::builtin().call(name).unwrap(), &[feature]);
        }
        goals
    }

    #[test]
    fn a_program_is_near_if_another_event_had_the_wanted_value() {
        let is_near =
            |value| goals().is_any_near(&[Feature::Guard(guard_value("unlink", "writable_mount", value))]);
        assert!(is_near(false) && !is_near(true));
    }

    #[test]
    fn the_calls_that_came_to_a_guard_are_aimed_at_it_until_patience_ends() {
        let (mut goals, rng) = (goals(), &mut Rng::with_seed(1));
        for _ in 0..PATIENCE {
            assert!(matches!(goals.aim(rng, &[]), [call] if call.name == "rename"));
        }
        assert!(goals.aim(rng, &[]).is_empty());
    }
}
