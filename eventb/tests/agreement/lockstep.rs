//! Gives the same events to both evaluators, and panics where they disagree.
//!
//! Where the oracle meets nothing ill-defined, they must agree exactly. Elsewhere the evaluator under test
//! may be lazier or stricter than the oracle, so they must agree only if both give a value.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use fastrand::Rng;
use kverdict_eventb::{Animator, Model, Occurrence, Part, Role, Setup, Source, Specification, Verdict};
use rossi::PrettyPrinter;
use rossi::formula::{Assignment, AssignmentKind, Predicate};
use rossi_build::sc_model::EventDecl;
use serde_json::json;

use crate::naive::{Effect, Evaluated, Machine, Names, Value, evaluate};
use crate::tally::Tally;

pub fn load(text: &str, values: Option<String>) -> Model {
    let files = vec![Source { path: "model.eventb".into(), text: text.into() }];
    let specification = Specification::read(files, None).unwrap_or_else(|error| panic!("{error}"));
    let values = values.map(|text| Source { path: "values.toml".into(), text });
    Model::new(specification, &Setup { values: values.as_ref(), ..Setup::default() })
        .unwrap_or_else(|error| panic!("{error}"))
}

/// Whether an event takes place.
#[derive(Clone, Copy, PartialEq)]
pub enum Take {
    IfEnabled,
    /// As when a system does what its model forbids.
    Regardless,
}

pub struct Lockstep<'a> {
    model: &'a Model,
    animator: Animator<'a>,
    oracle: &'a mut Machine,
    initial: &'a Names,
    state: Names,
    /// By invariant: whether it was false or reported at some time since it was last true.
    is_broken: Vec<bool>,
    tally: &'a mut Tally,
    rng: Rng,
}

/// The values that a formula reads, for a failure's message.
fn operands<'n>(identifiers: &[String], names: &'n Names) -> Vec<(&'n String, &'n Value)> {
    identifiers.iter().filter_map(|name| names.get_key_value(name)).collect()
}

impl<'a> Lockstep<'a> {
    pub fn new(model: &'a Model, oracle: &'a mut Machine, initial: &'a Names, tally: &'a mut Tally) -> Self {
        let (animator, rng) = (Animator::start(model).0, Rng::with_seed(0));
        let mut this =
            Self { model, animator, oracle, initial, state: Names::new(), is_broken: vec![], tally, rng };
        this.restart();
        this
    }

    /// Goes back to the initial state.
    pub fn restart(&mut self) {
        let verdict;
        (self.animator, verdict) = Animator::start(self.model);
        self.state = self.initial.clone();
        self.is_broken = vec![false; self.model.invariants().len()];
        assert_eq!(self.compare_state(&"at the start"), [""; 0], "these variables start without a value");
        self.compare_invariants(self.initial, verdict, &"at the start");
    }

    pub fn state(&self) -> &Names {
        &self.state
    }

    pub fn all_invariants_hold(&self) -> bool {
        !self.is_broken.contains(&true)
    }

    /// Says whether the event was enabled. One whose actions the oracle cannot run is always refused.
    pub fn step(&mut self, event: &EventDecl, parameters: &Names, take: Take) -> bool {
        let mut names = self.state.clone();
        names.extend(parameters.clone());
        let is_given = |guard: &Predicate| guard.free_identifiers().iter().all(|it| names.contains_key(it));
        let guards: Vec<_> = (event.guards.iter())
            .map(|it| {
                (!it.is_theorem && is_given(&it.typed)).then(|| evaluate(&names, |e| e.truth(&it.typed)))
            })
            .collect();
        let is_enabled = guards.iter().flatten().all(|guard| guard.value == Some(true));
        let actions: Vec<&Assignment> = event.actions.iter().flat_map(|action| &action.typed).collect();
        let effects: Vec<_> = actions.iter().map(|it| evaluate(&names, |e| e.effect(it))).collect();
        let can_run = effects.iter().all(|it| it.value.as_ref().is_some_and(|it| !it.choices.is_empty()));
        let takes_place = can_run && (is_enabled || take == Take::Regardless);

        let (before, mut arguments) = (self.state.clone(), parameters.clone());
        if takes_place {
            actions
                .iter()
                .zip(&effects)
                .for_each(|(action, effect)| self.apply(action, effect, &mut arguments));
        }
        let arguments: serde_json::Map<_, _> =
            arguments.into_iter().map(|(name, it)| (name, it.to_json())).collect();
        let line =
            json!({ "event": event.label, "parameters": arguments, "expected": takes_place }).to_string();
        let mut occurrence = Occurrence::default();
        self.animator
            .read(line.as_bytes(), &mut occurrence)
            .unwrap_or_else(|error| panic!("{error}: {line}"));

        let decided = self.animator.decide(&occurrence, &());
        self.compare_guards(event, &guards, &names);
        let applied = self.animator.apply(&());
        let context = fmt::from_fn(|out| {
            write!(out, "after {line}")?;
            actions.iter().try_for_each(|action| {
                let text = PrettyPrinter::new().print_formula_assignment(action);
                write!(out, "\n  {text} with {:?}", operands(action.free_identifiers(), &before))
            })
        });
        let unknown = self.compare_state(&context);
        for effect in effects.iter().filter(|effect| effect.well_defined) {
            let mut assigned = effect.value.iter().flat_map(|effect| &effect.variables);
            let lost = assigned.find(|variable| unknown.contains(&variable.as_str()));
            assert_eq!(lost, None, "a variable has no value: {decided:?}, {applied:?} {context}");
        }
        if unknown.is_empty() {
            let verdict = self.animator.recheck(&());
            self.compare_invariants(&before, verdict, &context);
        } else {
            assert!(
                takes_place && effects.iter().any(|it| !it.well_defined),
                "{unknown:?} got lost {context}"
            );
            self.restart();
        }
        is_enabled
    }

    /// Changes the oracle's state. Where the action leaves a choice, the trace has to name the value.
    fn apply(&mut self, action: &Assignment, effect: &Evaluated<Effect>, arguments: &mut Names) {
        let Effect { variables, choices } = effect.value.as_ref().expect("the action can run");
        let chosen = self.rng.choice(choices).expect("the action can run");
        let mut changes = false;
        for (variable, value) in variables.iter().zip(chosen) {
            changes |= self.state.insert(variable.clone(), value.clone()).as_ref() != Some(value);
            if choices.len() > 1 {
                arguments.insert(format!("{variable}'"), value.clone());
            }
        }
        if effect.well_defined {
            let is_choice = !matches!(action.kind(), AssignmentKind::BecomesEqualTo { .. });
            self.tally.exact_actions += 1;
            self.tally.changes += u32::from(changes);
            self.tally.forced_choices += u32::from(is_choice && choices.len() == 1);
            self.tally.free_choices += u32::from(choices.len() > 1);
        }
    }

    fn compare_guards(&mut self, event: &EventDecl, expected: &[Option<Evaluated<bool>>], names: &Names) {
        assert_eq!(self.animator.guards().len(), expected.len(), "the number of {}'s guards", event.label);
        let compiled = &self.model.events()[self.model.event_named(&event.label).expect("an event")];
        for (index, found) in self.animator.guards().iter().enumerate() {
            let (guard, Some(expected)) = (&event.guards[index], expected[index]) else { continue };
            let both_have_values = expected.value.is_some() && found.is_ok();
            assert!(
                found.ok() == expected.value || !(expected.well_defined || both_have_values),
                "{}.{} is {found:?}, and not {expected:?}: {} with {:?}",
                event.label,
                guard.label,
                PrettyPrinter::new().print_formula_predicate(&guard.typed),
                operands(guard.typed.free_identifiers(), names),
            );
            *match (expected.well_defined, found) {
                _ if compiled.guards[index].role == Role::Typing => continue,
                (true, Ok(true)) => &mut self.tally.exact_true_guards,
                (true, _) => &mut self.tally.exact_false_guards,
                _ if both_have_values => &mut self.tally.inexact_guards,
                _ => &mut self.tally.guards_without_value,
            } += 1;
        }
    }

    /// Gives the variables to which the evaluator under test has no value.
    fn compare_state(&self, context: &dyn Display) -> Vec<&'a str> {
        let mut unknown = Vec::new();
        for (index, variable) in self.model.variables().iter().enumerate() {
            let name = variable.name.as_str();
            match self.animator.variable(index) {
                Some(found) => assert_eq!(Value::from_json(&found), self.state[name], "{name} {context}"),
                None => unknown.push(name),
            }
        }
        unknown
    }

    fn compare_invariants(&mut self, before: &Names, verdict: Verdict, context: &dyn Display) {
        let mut reported = BTreeSet::new();
        for breach in self.animator.breaches() {
            let Part::Invariant(index) = breach.part else { panic!("{breach:?} is no breach {context}") };
            reported.insert(index);
        }
        for (index, expected) in self.oracle.invariants(&self.state).into_iter().enumerate() {
            let invariant = &self.oracle.record.invariants[index];
            let (label, formula, reads) =
                (&invariant.label, &invariant.typed, invariant.typed.free_identifiers());
            let is_reported = reported.contains(&index);
            let is_due = expected.well_defined && expected.value == Some(false) && !self.is_broken[index];
            let fault = match verdict {
                _ if is_due && !is_reported => "is broken, but not reported",
                _ if is_reported && expected.value == Some(true) => "holds, but is reported",
                Verdict::Undetermined(part, _) if part == Part::Invariant(index) && expected.well_defined => {
                    "is well-defined, but has no value"
                }
                _ => "",
            };
            assert!(
                fault.is_empty(),
                "{label} {fault}: {} with {:?}, formerly {:?}; {verdict:?} {context}",
                PrettyPrinter::new().print_formula_predicate(formula),
                operands(reads, &self.state),
                operands(reads, before),
            );
            let is_touched = reads.iter().any(|name| before[name] != self.state[name]);
            self.tally.invariants_broken += u32::from(is_due && is_touched);
            self.tally.invariants_kept +=
                u32::from(is_touched && expected.well_defined && expected.value == Some(true));
            self.is_broken[index] =
                expected.value.map_or(self.is_broken[index] || is_reported, |holds| !holds);
        }
    }
}
