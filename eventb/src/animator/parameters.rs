//! Gives the parameters of an event their values.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Animator, Breach, Part, Verdict};
use crate::solver::{Search, Solutions, Solver, reason};
use crate::{Argument, Event, Occurrence, Row, Stop, Type, Value, World};

/// The parameters for which `test` holds, as bits.
fn those(occurrence: &Occurrence, test: impl Fn(&Argument) -> bool) -> u128 {
    occurrence.arguments.iter().rev().fold(0, |bits, argument| bits << 1 | u128::from(test(argument)))
}

/// Those that are to be solved. One that is absent although the event took place is simply not known.
fn missing(occurrence: &Occurrence) -> u128 {
    those(occurrence, |argument| {
        *argument == Argument::Omitted || (*argument == Argument::Absent && !occurrence.expected)
    })
}

impl Animator<'_> {
    /// Gives the guards that no value of a missing parameter satisfies.
    pub(super) fn set_parameters(&mut self, occurrence: &Occurrence, world: &dyn World) -> Vec<usize> {
        let (model, slots) = (self.model, &mut self.state.scratch.slots);
        let event = &model.events[occurrence.event];
        for (parameter, argument) in event.parameters.iter().zip(&occurrence.arguments) {
            let slots = &mut slots[parameter.slots.clone()];
            match argument {
                Argument::Given(row) => {
                    slots.iter_mut().zip(row).for_each(|(slot, value)| *slot = Ok(value.clone()))
                }
                Argument::Absent if !occurrence.expected => slots.fill(Err(Stop::Absent)),
                Argument::Inapplicable => slots.fill(Err(Stop::Absent)),
                Argument::Omitted | Argument::Absent => slots.fill(Err(Stop::Unsolved)),
                Argument::Unknown(reason) => slots.fill(Err(Stop::Unknown(*reason))),
            }
        }
        let (missing, mut unsatisfiable) = (missing(occurrence), Vec::new());
        let inapplicable = those(occurrence, |argument| *argument == Argument::Inapplicable);
        if missing | inapplicable == 0 {
            return unsatisfiable;
        }
        let solver = self.solvers.entry((occurrence.event, [missing, inapplicable]));
        let solver = solver
            .or_insert_with(|| Solver::new(&model.elements, event, missing, inapplicable).into())
            .clone();
        let mut env = self.state.env(world);
        for (slot, value) in &solver.equations {
            env.scratch.slots[*slot] = value.get(&mut env);
        }
        for group in &solver.groups {
            let mut env = self.state.env(world);
            let is_result =
                group.search.slots.iter().all(|&slot| env.scratch.slots[slot] == Err(Stop::Absent));
            let solutions = group.search.run(&mut env);
            if let Solutions::None = solutions {
                unsatisfiable.extend(group.culprit(&mut env));
            }
            self.take(event, &group.search, solutions, if is_result { Stop::Absent } else { Stop::Unsolved });
        }
        unsatisfiable
    }

    /// Gives the variables of each `:∈` and `:∣` their new values, or checks those that the trace gives.
    pub(super) fn choose(&mut self, occurrence: &Occurrence, world: &dyn World) -> Verdict {
        let (model, mut verdict) = (self.model, Verdict::Conforms);
        let event = &model.events[occurrence.event];
        for (index, choice) in event.choices.iter().enumerate() {
            let missing = missing(occurrence);
            let search = self.choosers.entry((occurrence.event, index, missing)).or_insert_with(|| {
                let open = choice.parameters.iter().filter(|&&parameter| missing >> parameter & 1 == 1);
                let vars = Vec::from_iter(open.flat_map(|&parameter| event.vars_of(parameter)).cloned());
                Arc::new(Search::new(&model.elements, event, &vars, &choice.formula, false))
            });
            let (search, part) = (search.clone(), Part::Action(choice.action));
            let solutions = search.run(&mut self.state.env(world));
            match solutions {
                Solutions::None => {
                    self.breaches.push(Breach { part, values: Vec::new() });
                    verdict = verdict.and(Verdict::Breaks(part));
                }
                Solutions::Unknown(stop) if search.slots.is_empty() => {
                    verdict = verdict.and(Verdict::Undetermined(part, stop))
                }
                _ => {}
            }
            let solutions = if let Solutions::None = solutions { Solutions::Several } else { solutions };
            self.take(event, &search, solutions, Stop::Unchosen);
        }
        verdict
    }

    /// Puts the result of a search into its slots.
    fn take(&mut self, event: &Event, search: &Search, solutions: Solutions, otherwise: Stop) {
        let row = match &solutions {
            // A failed call has made nothing new.
            Solutions::One(row) => self.made_real(event, search, row, otherwise != Stop::Absent),
            _ => None,
        };
        for (column, &slot) in search.slots.iter().enumerate() {
            self.state.scratch.slots[slot] =
                row.as_ref().map_or_else(|| reason(&solutions, otherwise), |row| Ok(row[column].clone()));
        }
    }

    /// A solution, with new elements in the place of those that the search made up.
    fn made_real(&mut self, event: &Event, search: &Search, row: &[Value], may_grow: bool) -> Option<Row> {
        let mut made = FxHashMap::default();
        let real = |(&slot, value): (&usize, &Value)| match event.vars[slot].ty {
            Type::Carrier(carrier) if value.atom() < 0 => may_grow.then(|| {
                Value::Atom(
                    *made
                        .entry((carrier, value.atom()))
                        .or_insert_with(|| self.state.elements.fresh(carrier)),
                )
            }),
            _ => Some(value.clone()),
        };
        search.slots.iter().zip(row).map(real).collect()
    }
}
