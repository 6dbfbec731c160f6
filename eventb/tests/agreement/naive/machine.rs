//! A machine's invariants and actions.

use std::collections::BTreeMap;
use std::rc::Rc;

use rossi::formula::tag::RelationalOp;
use rossi::formula::{Assignment, AssignmentKind, Expression, ExpressionKind, Predicate, PredicateKind};
use rossi_build::sc_model::{EventDecl, MachineRecord};
use rossi_build::{Project, ProjectComponent};

use super::{Evaluated, Evaluator, Names, Value, evaluate};

pub struct Machine {
    pub record: MachineRecord,
    /// An invariant's truth, by its position and the values of all the identifiers in it. Some range over
    /// thousands of subsets, and a walk meets the same values again and again.
    known: BTreeMap<(usize, Vec<Value>), Evaluated<bool>>,
}

/// The variables that an action assigns, and each list of values that it may give them.
pub struct Effect {
    pub variables: Vec<String>,
    pub choices: Vec<Vec<Value>>,
}

impl Machine {
    /// Reads a text with one machine in it.
    pub fn parse(text: &str) -> Self {
        let components = ProjectComponent::from_eventb("model.eventb", text)
            .unwrap_or_else(|error| panic!("{error}\n{text}"));
        let (result, model) = rossi_build::check_with_model(&Project::new("model", components));
        assert!(result.is_ok(), "{:#?}\n{text}", result.diagnostics);
        let record = model.machines.into_values().next().expect("a machine").record;
        Self { record, known: BTreeMap::new() }
    }

    pub fn event(&self, name: &str) -> Rc<EventDecl> {
        let found = self.record.events.iter().find(|event| event.label == name);
        found.unwrap_or_else(|| panic!("no event is called {name}")).clone()
    }

    /// The truth of each invariant, in the order of the text.
    pub fn invariants(&mut self, state: &Names) -> Vec<Evaluated<bool>> {
        let invariants = self.record.invariants.iter().map(|invariant| &invariant.typed).enumerate();
        let truths = invariants.map(|(position, invariant)| {
            let values = invariant.free_identifiers().iter().map(|name| state[name].clone()).collect();
            *self.known.entry((position, values)).or_insert_with(|| evaluate(state, |it| it.truth(invariant)))
        });
        truths.collect()
    }
}

/// The right side of each `x' = E`, where `x'` is the bound identifier `index`.
fn equated(predicate: &Predicate, index: u32) -> Vec<&Expression> {
    match predicate.kind() {
        PredicateKind::Relational { op: RelationalOp::Equal, left, right } => match left.kind() {
            ExpressionKind::BoundIdentifier(found) if *found == index => vec![right],
            _ => Vec::new(),
        },
        PredicateKind::Binary { right, .. } => equated(right, index),
        PredicateKind::Associative { children, .. } => {
            children.iter().flat_map(|it| equated(it, index)).collect()
        }
        _ => Vec::new(),
    }
}

impl Evaluator<'_> {
    pub fn effect(&mut self, action: &Assignment) -> Option<Effect> {
        let variables: Vec<String> =
            action.assigned_identifiers().iter().map(|it| it.free_identifiers()[0].clone()).collect();
        let choices = match action.kind() {
            AssignmentKind::BecomesEqualTo { values, .. } => vec![self.values(values)?],
            AssignmentKind::BecomesMemberOf { set, .. } => {
                self.value(set)?.members().iter().map(|member| vec![member.clone()]).collect()
            }
            AssignmentKind::BecomesSuchThat { pred, .. } => self.cases(&variables, pred)?,
        };
        Some(Effect { variables, choices })
    }

    /// Tries the old values, and every value that some case names, in the before-after predicate.
    fn cases(&mut self, variables: &[String], predicate: &Predicate) -> Option<Vec<Vec<Value>>> {
        let mut candidates = vec![Vec::new()];
        for (index, variable) in variables.iter().rev().enumerate() {
            let named = equated(predicate, index as u32).into_iter().map(|value| {
                let bound = vec![Value::Bool(false); variables.len()];
                Evaluator { names: self.names, bound, well_defined: true }.value(value)
            });
            let values: Vec<Value> = named.flatten().chain([self.names[variable].clone()]).collect();
            let extend = |value: Value| {
                candidates.iter().map(move |rest| [vec![value.clone()], Vec::clone(rest)].concat())
            };
            candidates = values.into_iter().flat_map(extend).collect();
        }
        let mut choices = Vec::new();
        for candidate in candidates {
            self.bound = candidate;
            if self.truth(predicate)? {
                choices.push(self.bound.clone());
            }
        }
        self.bound.clear();
        choices.sort();
        choices.dedup();
        Some(choices)
    }
}
