//! Counts which guards and atoms of a user's model the judged events have exercised.

use eventb::{Animator, Event, Known, Role, Stop, World};
use model::{AtomCoverage, Coverage, EventCoverage, GuardCoverage};
use pipeline::RuledGuard;

use crate::Binding;

/// The values of the guards of one event, and of their atoms.
#[derive(Clone, Default)]
pub(crate) struct Sample {
    guards: Vec<Known<bool>>,
    atoms: Vec<Vec<Known<bool>>>,
}

impl Sample {
    /// Takes those of the event that has just been decided.
    pub fn take(&mut self, animator: &mut Animator<'_>, world: &dyn World) {
        animator.guards().clone_into(&mut self.guards);
        self.atoms.resize_with(self.atoms.len().max(self.guards.len()), Vec::new);
        self.atoms
            .iter_mut()
            .take(self.guards.len())
            .enumerate()
            .for_each(|(guard, atoms)| animator.atoms(guard, world, atoms));
    }

    /// The guards that there is something to cover of, and that have a value.
    fn conditions(&self, event: &Event) -> impl Iterator<Item = (usize, bool)> {
        let guards = event.guards.iter().zip(&self.guards).enumerate();
        guards
            .filter(|(_, (guard, _))| guard.role == Role::Condition)
            .filter_map(|(index, (_, value))| Some((index, value.ok()?)))
    }

    pub fn for_the_fuzzer(&self, event: &'static Event) -> Vec<RuledGuard> {
        let guard = |(index, value): (usize, bool)| {
            let digits = self.atoms[index].iter().map(|atom| atom.map_or(2, u32::from));
            let atoms = (digits.len() > 1)
                .then(|| digits.fold(0_u32, |all, digit| all.wrapping_mul(3).wrapping_add(digit)));
            RuledGuard { name: &event.guards[index].label, value, atoms }
        };
        self.conditions(event).map(guard).collect()
    }
}

/// The counts of a guard, and of its atoms in order.
type GuardCounts = (GuardCoverage, Vec<AtomCoverage>);

/// By event: its calls, and its guards.
pub(crate) struct Counter(Vec<(u64, Vec<GuardCounts>)>);

impl Counter {
    pub fn new(binding: &Binding) -> Self {
        let guards = |event: &Event| {
            event
                .guards
                .iter()
                .map(|it| (GuardCoverage::default(), vec![AtomCoverage::default(); it.atoms.len()]))
                .collect()
        };
        Self(binding.model.events().iter().map(|event| (0, guards(event))).collect())
    }

    pub fn count(&mut self, index: usize, event: &Event, sample: &Sample, was_refused: bool) {
        let (calls, guards) = &mut self.0[index];
        *calls += 1;
        // A guard on a result that a failed call lacks cannot have failed it.
        let obstacles =
            sample.guards.iter().filter(|value| !matches!(value, Ok(true) | Err(Stop::Absent))).count();
        for (index, value) in sample.conditions(event) {
            let (guard, atoms) = &mut guards[index];
            guard.values.count(value);
            if obstacles == usize::from(!value) {
                guard.deciding.count(value);
                guard.explained += u64::from(was_refused && !value);
            }
            for (at, atom) in atoms.iter_mut().enumerate() {
                let Ok(value) = sample.atoms[index][at] else { continue };
                atom.values.count(value);
                if event.guards[index].rests_on(at, &sample.atoms[index]) {
                    atom.deciding.count(value);
                }
            }
        }
    }

    pub fn coverage(&self, binding: &Binding) -> Coverage {
        let events = binding.model.events().iter().zip(&self.0).filter(|(_, (calls, _))| *calls > 0);
        let events = events.map(|(event, (calls, counts))| {
            let guards = event.guards.iter().zip(counts).filter(|(guard, _)| guard.role == Role::Condition);
            let guards = guards.map(|(guard, (counts, atoms))| {
                let atoms = guard.atoms.iter().cloned().zip(atoms.iter().copied()).collect();
                (guard.label.clone(), GuardCoverage { atoms, ..counts.clone() })
            });
            (event.name.clone(), EventCoverage { calls: *calls, guards: guards.collect() })
        });
        Coverage { events: events.collect(), model: None }
    }
}
