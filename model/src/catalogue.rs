//! The events and their guards, in words, as the definitions themselves give them.

use crate::{EventKind, Guard, Guards, Machine, Outcome};

/// The name under which the guards of every path's walk are listed and counted.
pub const WALK: &str = "walk";

/// An event of the model.
#[derive(Clone, Debug)]
pub struct EventInfo {
    /// Its name.
    pub name: &'static str,
    /// What it does.
    pub meaning: &'static str,
    /// Its parameters.
    pub parameters: Vec<&'static str>,
    /// Its guards in the order of evaluation, the checks on its results last.
    pub guards: Vec<&'static Guard>,
}

/// Every judged event, the walk of a path first.
pub fn catalogue() -> Vec<EventInfo> {
    let machine = Machine::default();
    let walk = EventInfo {
        name: WALK,
        meaning: "Finds what a path leads to, for any call that takes one. If a guard stops it, the call's own \
                  event is reported as `walk_failed`.",
        parameters: vec!["proc", "start", "path", "goal", "resolve"],
        guards: crate::walk::describe(&machine).iter().map(|check| check.guard).collect(),
    };
    let events = EventKind::ALL.iter().map(|kind| {
        let (event, mut all) = (kind.sample(), Guards::describing());
        event.evaluate(&machine, Outcome::Succeeded, &mut all);
        let mut guards: Vec<&'static Guard> = Vec::new();
        for check in all.checks() {
            if guards.iter().all(|guard| guard.name != check.guard.name) {
                guards.push(check.guard);
            }
        }
        let parameters = event.parameters().iter().map(|parameter| parameter.0).collect();
        EventInfo { name: kind.name(), meaning: kind.meaning(), parameters, guards }
    });
    [walk].into_iter().chain(events).collect()
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn a_guard_means_the_same_in_every_event() {
        let mut known = HashMap::new();
        for guard in catalogue().iter().flat_map(|event| event.guards.clone()) {
            let definition = (guard.meaning, guard.errno, guard.formula);
            assert_eq!(*known.entry(guard.name).or_insert(definition), definition, "{}", guard.name);
        }
    }

    #[test]
    fn every_atom_can_decide_its_guard() {
        for guard in catalogue().iter().flat_map(|event| event.guards.clone()) {
            for (at, atom) in guard.atoms.iter().enumerate() {
                let decides = |bits| (guard.evaluate)(bits) != (guard.evaluate)(bits ^ 1 << at);
                assert!((0..1 << guard.atoms.len()).any(decides), "{atom} in {}", guard.name);
            }
        }
    }
}
