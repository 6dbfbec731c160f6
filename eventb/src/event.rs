//! An event, put together from what it says itself and what it takes from the events that it refines.

use std::ops::Range;

use rossi::formula::{Assignment, AssignmentKind, ExpressionKind};
use rossi_build::sc_model::{CheckedMachine, EventDecl};

use crate::action::{Action, Choice};
use crate::builder::Builder;
use crate::guard::Written;
use crate::logic::{Formula, Var, terms};
use crate::lower::lower_type;
use crate::source::{Mistake, Origin};
use crate::{Guard, Role, Site, Specification, Type, pointwise};

/// A set of an event's parameters is kept as this many bits.
const MOST_PARAMETERS: usize = u128::BITS as usize;

/// A parameter of an event.
#[derive(Debug)]
pub struct Parameter {
    /// Its name. `x'` is the value that `:∈` or `:∣` gives the variable `x`.
    pub name: String,
    /// Its type.
    pub ty: Type,
    pub(crate) slots: Range<usize>,
}

/// An event of a machine.
pub struct Event {
    /// Its name.
    pub name: String,
    /// Where it is.
    pub site: Site,
    /// The parameters of its [`Signature`](crate::Signature), then those of abstract events that it needs, and then the
    /// values that it chooses.
    pub parameters: Vec<Parameter>,
    /// Its guards, those that it inherits first.
    pub guards: Vec<Guard>,
    /// Its actions, one for each variable that it assigns.
    pub actions: Vec<Action>,
    pub(crate) choices: Vec<Choice>,
    /// The columns of the parameters, by their slots.
    pub(crate) vars: Vec<Var>,
    /// How many of the parameters are no choices.
    pub(crate) guarded: usize,
    /// Formulas that help to solve parameters, and follow from the guards.
    pub(crate) hints: Vec<Formula>,
}

/// An event at one level of refinement.
type Level<'a> = (&'a CheckedMachine, &'a EventDecl);

/// An event, and those that it refines, up to the most abstract. Events that are merged have the same actions.
fn levels<'a>(specification: &'a Specification, event: &'a EventDecl) -> Vec<Level<'a>> {
    let checked = &specification.checked;
    let above = |&(machine, event): &Level<'a>| {
        Some((
            checked.refined_machine(machine)?,
            &**checked.abstract_events(machine, event).into_iter().next()?,
        ))
    };
    std::iter::successors(Some((specification.chosen(), event)), above).collect()
}

fn assigned(assignment: &Assignment) -> impl Iterator<Item = &str> {
    assignment.assigned_identifiers().iter().filter_map(|target| match target.kind() {
        ExpressionKind::FreeIdentifier(name) => Some(name.as_str()),
        _ => None,
    })
}

/// An assignment, and those of its variables that it counts for.
pub(crate) struct Assigning<'a> {
    pub label: &'a str,
    pub assignment: &'a Assignment,
    pub origin: Origin,
    /// For each variable that it assigns, the index of that, unless a refinement assigns it or it is left alone.
    pub targets: Vec<Option<usize>>,
}

impl Event {
    pub(crate) fn new(builder: &mut Builder<'_>, declared: &EventDecl) -> Result<Self, Mistake> {
        let specification = builder.specification;
        let (levels, name) = (levels(specification, declared), &declared.label);
        let origin = |(machine, event): Level<'_>, label: &str| {
            specification.sources.origin(machine.name(), &[&event.label, label])
        };
        let inherited = 1 + levels.iter().take_while(|(_, event)| event.inherited.is_some()).count();
        let (own, abstractions) = levels.split_at(inherited.min(levels.len()));

        // A variable that a refinement has dropped is kept up by the abstract actions, so that gluing invariants are checked.
        let mut assignments = Vec::new();
        for (depth, &level) in levels.iter().enumerate().rev() {
            let is_dropped = |variable: &str| {
                let keeps = |(machine, _): &Level<'_>| {
                    machine.record.variables.iter().any(|it| it.name == variable && it.is_concrete)
                };
                depth < own.len() || !levels[..depth].iter().take(own.len()).any(keeps)
            };
            for action in level.1.own_actions() {
                let Some(assignment) = &action.typed else { continue };
                let index = |variable| {
                    builder.variables.iter().position(|it| it.name == variable && is_dropped(variable))
                };
                let targets = assigned(assignment).map(index).collect();
                assignments.push(Assigning {
                    label: &action.label,
                    assignment,
                    origin: origin(level, &action.label),
                    targets,
                });
            }
        }
        // The most concrete assignment to a variable counts.
        let mut taken = Vec::new();
        for target in assignments.iter_mut().rev().flat_map(|it| &mut it.targets) {
            *target = target.filter(|variable| !taken.contains(variable));
            taken.extend(*target);
        }
        assignments.retain(|it| it.targets.iter().any(Option::is_some));

        let site = specification.sources.origin(&specification.machine, &[name]).site;
        let (parameters, guards, actions, choices, vars, hints) = Default::default();
        let mut event =
            Self { name: name.clone(), site, parameters, guards, actions, choices, vars, guarded: 0, hints };
        let outer = builder.names.clone();
        for parameter in declared.chain_parameters() {
            event.add_parameter(
                builder,
                &parameter.name,
                lower_type(Some(&parameter.ty), builder.elements, site)?,
            );
        }
        let mut written = Vec::new();
        for &level in own.iter().rev() {
            written.extend(level.1.guards.iter().map(|guard| Written {
                label: &guard.label,
                predicate: &guard.typed,
                origin: origin(level, &guard.label),
                role: if guard.is_theorem { Role::Theorem } else { Role::Condition },
            }));
        }
        let mut needed = Vec::from_iter(assignments.iter().flat_map(|it| it.assignment.free_identifiers()));
        for parameter in abstractions.iter().rev().flat_map(|level| level.1.chain_parameters()) {
            if !needed.contains(&&parameter.name)
                || event.parameters.iter().any(|it| it.name == parameter.name)
            {
                continue;
            }
            event.add_parameter(
                builder,
                &parameter.name,
                lower_type(Some(&parameter.ty), builder.elements, site)?,
            );
            for &level in &levels {
                // One that speaks of the state afterwards cannot be evaluated beforehand.
                let witnesses = level.1.witnesses.iter().filter(|witness| {
                    witness.label == parameter.name
                        && witness.typed.free_identifiers().iter().all(|it| !it.ends_with('\''))
                });
                for witness in witnesses {
                    needed.extend(witness.typed.free_identifiers());
                    let origin = origin(level, &witness.label);
                    written.push(Written {
                        label: &witness.label,
                        predicate: &witness.typed,
                        origin,
                        role: Role::Witness,
                    });
                }
            }
        }
        event.guarded = event.parameters.len();
        for assigning in assignments
            .iter()
            .filter(|it| !matches!(it.assignment.kind(), AssignmentKind::BecomesEqualTo { .. }))
        {
            for (target, variable) in
                assigning.assignment.assigned_identifiers().iter().zip(assigned(assigning.assignment))
            {
                event.add_parameter(
                    builder,
                    &format!("{variable}'"),
                    lower_type(target.ty(), builder.elements, site)?,
                );
            }
        }
        if event.parameters.len() > MOST_PARAMETERS {
            return Err(Mistake(
                site,
                format!("event {name} has more than {MOST_PARAMETERS} parameters; split it"),
            ));
        }
        for guard in &written {
            event.guards.push(Guard::new(builder, guard, name, &event.vars)?);
        }
        event.hints = pointwise::definitions(builder, &event, &written)?;
        for assigning in &assignments {
            event.add_actions(builder, assigning, &Vec::from_iter(assigned(assigning.assignment)))?;
        }
        builder.names = outer;
        Ok(event)
    }

    fn add_parameter(&mut self, builder: &mut Builder<'_>, name: &str, ty: Type) {
        let (start, vars) = (self.vars.len(), Var::row(&ty));
        builder.names.insert(name.into(), terms(&vars));
        self.vars.extend(vars);
        self.parameters.push(Parameter { name: name.into(), ty, slots: start..self.vars.len() });
    }

    /// Whether one of its guards reads the variable with this index.
    pub fn reads(&self, variable: usize) -> bool {
        self.guards
            .iter()
            .any(|guard| crate::logic::Node::from(&guard.formula).reads(|read| read == variable))
    }

    pub(crate) fn vars_of(&self, parameter: usize) -> &[Var] {
        &self.vars[self.parameters[parameter].slots.clone()]
    }
}
