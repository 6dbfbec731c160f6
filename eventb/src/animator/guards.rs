//! Evaluates and explains the guards of an event.

use super::{Animator, Part, Verdict};
use crate::{Kept, Known, Occurrence, Residual, Role, Row, Stop, Value, World};

impl Animator<'_> {
    /// Solves the parameters that are missing, evaluates the guards, and works out what the actions will do.
    pub fn decide(&mut self, occurrence: &Occurrence, world: &dyn World) -> Verdict {
        let event = &self.model.events[occurrence.event];
        self.forget_changes();
        self.breaches.clear();
        (self.event, self.is_pending) = (Some(event), occurrence.expected);
        let unsatisfiable = self.set_parameters(occurrence, world);
        let mut env = self.state.env(world);
        self.guards.clear();
        self.guards.extend(
            event
                .guards
                .iter()
                .map(|it| if it.role == Role::Typing { Ok(true) } else { (it.goal)(&mut env) }),
        );
        unsatisfiable.into_iter().for_each(|guard| self.guards[guard] = Ok(false));
        let verdict = by_guards(&self.guards, occurrence.expected);
        if !occurrence.expected {
            return verdict;
        }
        let verdict = verdict.and(self.choose(occurrence, world));
        let mut env = self.state.env(world);
        for action in &event.actions {
            action.prepare(&mut env, &mut self.deltas[action.variable]);
            self.changed.push(action.variable);
        }
        verdict
    }

    /// It is not known whether the event that has just been decided is the right one. What it would change becomes unknown.
    pub fn doubt_actions(&mut self, stop: Stop, world: &dyn World) {
        let mut env = self.state.env(world);
        for action in self.event.iter().filter(|_| self.is_pending).flat_map(|event| &event.actions) {
            self.deltas[action.variable].clear();
            action.doubt(stop, &mut env, &mut self.deltas[action.variable]);
        }
    }

    /// The values of a guard's atoms. This and the next two are right only until the event is applied.
    pub fn atoms(&mut self, guard: usize, world: &dyn World, values: &mut Vec<Known<bool>>) {
        values.clear();
        let (goals, mut env) =
            (self.event.map_or(&[][..], |event| &event.guards[guard].atom_goals), self.state.env(world));
        values.extend(goals.iter().map(|goal| goal(&mut env)));
    }

    /// What a guard reads of the state, such as `Owner(file) = ann`.
    pub fn explain(&mut self, guard: usize, world: &dyn World) -> Vec<String> {
        let mut env = self.state.env(world);
        self.event
            .iter()
            .flat_map(|event| &event.guards[guard].exhibits)
            .filter_map(|it| it.line(&mut env))
            .collect()
    }

    /// Keeps what is needed to evaluate some guards of the event again.
    pub fn keep(&mut self, residual: &Residual, world: &dyn World) -> Kept {
        let (count, mut env) = (self.model.events[residual.event].vars.len(), self.state.env(world));
        let mut kept = Vec::with_capacity(count + residual.parts.len());
        kept.extend_from_slice(&env.scratch.slots[..count]);
        kept.extend(residual.parts.iter().map(|part| part.get(&mut env)));
        Kept(kept.into())
    }

    /// The first of those guards that is false if the parameter with this index had another value.
    pub fn reconsider(
        &mut self,
        residual: &Residual,
        Kept(kept): &Kept,
        parameter: usize,
        value: &[Value],
    ) -> Known<Option<usize>> {
        let (slots, mut env) =
            (self.model.events[residual.event].parameters[parameter].slots.clone(), self.state.env(&()));
        let outer = env.scratch.slots.clone();
        env.scratch.slots[..kept.len()].clone_from_slice(kept);
        env.scratch.slots[slots].iter_mut().zip(value).for_each(|(slot, value)| *slot = Ok(value.clone()));
        let values = residual
            .guards
            .iter()
            .map(|(_, goal)| goal.as_ref().map_or(Err(Stop::Unsolved), |goal| goal(&mut env)));
        let verdict = by_guards(&Vec::from_iter(values), true);
        env.scratch.slots = outer;
        match verdict {
            Verdict::Breaks(Part::Guard(index)) => Ok(Some(residual.guards[index].0)),
            Verdict::Undetermined(_, stop) => Err(stop),
            _ => Ok(None),
        }
    }

    /// The columns of the parameter with this index, given or solved.
    pub fn parameter(&self, index: usize) -> Known<Row> {
        let slots = self.event.map_or(0..0, |event| event.parameters[index].slots.clone());
        self.state.scratch.slots[slots].iter().cloned().collect()
    }
}

fn by_guards(values: &[Known<bool>], expected: bool) -> Verdict {
    let mut verdict = Verdict::Conforms;
    let mut has_doubt = false;
    for (index, value) in values.iter().enumerate() {
        match *value {
            Ok(true) => {}
            Ok(false) if expected => return Verdict::Breaks(Part::Guard(index)),
            // A guard has to be well defined only where those before it hold.
            Ok(false) if matches!(verdict, Verdict::Undetermined(_, Stop::Flawed(flaw, _)) if flaw.is_ill_defined()) =>
            {
                return verdict;
            }
            Ok(false) => return Verdict::Conforms,
            Err(Stop::Absent) => {}
            Err(Stop::Flawed(flaw, _)) if flaw.is_ill_defined() && has_doubt => {}
            Err(stop) => {
                verdict = verdict.and(Verdict::Undetermined(Part::Guard(index), stop));
                has_doubt = true;
            }
        }
    }
    if expected || has_doubt { verdict } else { Verdict::Refused }
}
