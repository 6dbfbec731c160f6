//! Actions, as the rows that they add to a variable and take from it.
//!
//! `V ≔ E` adds the members that `E` would have if `V` were empty at that row, and removes those of `V` that `E` lacks.
//! For `V ∪ {a}`, `f(x) ≔ y` and the like, those formulas simplify to a lookup, so that the size of `V` does not matter.

use rossi::PrettyPrinter;
use rossi::formula::AssignmentKind;

use crate::builder::Builder;
use crate::compile::{Env, Goal, Operand};
use crate::event::Assigning;
use crate::logic::{Formula, Node, Substitution, Term, Var, terms};
use crate::source::Mistake;
use crate::{Event, Known, Mirror, Site, Stop, Type, Value};

/// What an event does to one variable.
pub struct Action {
    /// Its label.
    pub label: String,
    /// Its assignment, on one line.
    pub text: String,
    /// Where it is.
    pub site: Site,
    /// The index of that variable.
    pub variable: usize,
    added: Goal,
    removed: Removed,
    /// The only values that the rows which change can begin with, if there are a fixed few.
    anchors: Option<Vec<Operand>>,
}

enum Removed {
    Nothing,
    Rows(Goal),
    /// The new value does not depend on the old.
    AllOthers,
}

/// The condition of `:∈` or `:∣`. Its values are parameters, which a trace may give.
pub(crate) struct Choice {
    /// The index of an action that has its label.
    pub action: usize,
    pub parameters: Vec<usize>,
    pub formula: Formula,
}

/// How a variable changes in one event.
#[derive(Debug, Default)]
pub(crate) struct Delta {
    pub added: Vec<Value>,
    pub removed: Vec<Value>,
    /// `added` is the whole new value.
    pub replaces: bool,
    /// Why more may change, with the values that those rows begin with unless it may be any row.
    pub doubt: Option<(Stop, Option<Vec<Value>>)>,
}

impl Delta {
    pub fn clear(&mut self) {
        self.added.clear();
        self.removed.clear();
        (self.replaces, self.doubt) = (false, None);
    }
}

impl Action {
    /// Works out the change, in the state before the event.
    pub(crate) fn prepare(&self, env: &mut Env<'_>, delta: &mut Delta) {
        let mut list = |goal: &Goal, rows: &mut Vec<Value>| {
            env.listing(goal, |found, whole| {
                rows.extend_from_slice(found);
                whole
            })
        };
        let added = list(&self.added, &mut delta.added);
        let removed =
            if let Removed::Rows(goal) = &self.removed { list(goal, &mut delta.removed) } else { Ok(()) };
        delta.replaces = matches!(self.removed, Removed::AllOthers);
        added.and(removed).unwrap_or_else(|stop| self.doubt(stop, env, delta));
    }

    /// Notes that any of the rows which it can change may change.
    pub(crate) fn doubt(&self, stop: Stop, env: &mut Env<'_>, delta: &mut Delta) {
        let anchors = self.anchors.as_ref().filter(|_| !matches!(self.removed, Removed::AllOthers));
        let firsts =
            anchors.and_then(|all| all.iter().map(|anchor| anchor.get(env)).collect::<Known<_>>().ok());
        delta.doubt = Some((stop, firsts));
    }
}

/// The terms that a formula allows as the value of a variable, if it says which in terms of the parameters.
fn anchors(formula: &Formula, var: &Var, parameters: &[Var]) -> Option<Vec<Term>> {
    match formula {
        Formula::Constant(false) => Some(Vec::new()),
        Formula::And(parts) => parts.iter().find_map(|part| anchors(part, var, parameters)),
        Formula::Or(parts) => parts
            .iter()
            .map(|part| anchors(part, var, parameters))
            .collect::<Option<Vec<_>>>()
            .map(|it| it.concat()),
        Formula::Exists(_, body, _) => anchors(body, var, parameters),
        _ => (formula.equations().find(|&(own, term)| own == var && Node::from(term).needs_only(parameters)))
            .map(|(_, term)| vec![term.clone()]),
    }
}

/// Whether a formula that holds without `atom` is sure to hold with it.
fn grows_with(formula: &Formula, atom: &Formula) -> bool {
    match formula {
        Formula::And(parts) | Formula::Or(parts) => parts.iter().all(|part| grows_with(part, atom)),
        _ => formula == atom || !contains(formula, atom),
    }
}

fn contains(formula: &Formula, atom: &Formula) -> bool {
    Node::from(formula).any(&mut |node| matches!(node, Node::Formula(it) if it == atom))
}

impl Event {
    /// Adds the actions of an assignment to the variables with these names.
    pub(crate) fn add_actions(
        &mut self,
        builder: &mut Builder<'_>,
        assigning: &Assigning<'_>,
        names: &[&str],
    ) -> Result<(), Mistake> {
        let &Assigning { label, assignment, origin, ref targets } = assigning;
        let (what, site) = (format!("action `{label}` of {}", self.name), origin.site);
        let chosen = |name| self.parameters.iter().position(|it| it.name.strip_suffix('\'') == Some(name));
        let parameters = Vec::from_iter(names.iter().copied().filter_map(chosen));
        let primed = || Vec::from_iter(parameters.iter().map(|&index| terms(self.vars_of(index))));
        let ((values, condition), _) = builder.lower(origin, &what, |lowering| match assignment.kind() {
            AssignmentKind::BecomesEqualTo { values, .. } => {
                Ok((values.iter().map(|value| lowering.expression(value)).collect::<Result<_, _>>()?, None))
            }
            AssignmentKind::BecomesMemberOf { set, .. } => {
                Ok((primed(), Some(lowering.column(set)?.has(&primed().concat()))))
            }
            AssignmentKind::BecomesSuchThat { pred, .. } => {
                parameters.iter().for_each(|&index| lowering.bind(self.vars_of(index)));
                Ok((primed(), Some(lowering.predicate(pred)?)))
            }
        })?;
        self.choices.extend(condition.map(|formula| Choice {
            action: self.actions.len(),
            parameters,
            formula,
        }));
        for (variable, value) in
            targets.iter().zip(values).filter_map(|(target, value)| Some(((*target)?, value)))
        {
            let (ty, mirror) = (&builder.variables[variable].ty, builder.variables[variable].mirror);
            let row = Var::row(ty.member());
            let stored = Formula::Stored(terms(&row), variable);
            let is_new = match ty {
                Type::Set(_) => value[0].has(&terms(&row)),
                _ => Formula::same(&terms(&row), &value),
            };
            let mut added = Substitution::assuming(&stored, false).formula(&is_new);
            let is_kept = Substitution::assuming(&stored, true).formula(&is_new);
            // `V ≔ S ∖ V` adds only the members of `S` that `V` lacks.
            if !grows_with(&is_new, &stored) {
                added = Formula::and([added, !stored.clone()]);
            }
            let replaces = !contains(&is_new, &stored);
            let removed = Formula::and([!is_kept, stored]);
            let first_columns = anchors(&Formula::or([added.clone(), removed.clone()]), &row[0], &self.vars);
            let (added, removed, anchors) = builder.compile(&self.vars, (&what, site), |compiler| {
                let removed = match removed {
                    _ if mirror == Some(Mirror::Lasting) || (replaces && mirror.is_some()) => {
                        Removed::Nothing
                    }
                    _ if replaces => Removed::AllOthers,
                    Formula::Constant(false) => Removed::Nothing,
                    _ => Removed::Rows(compiler.list(&row, &removed, site)),
                };
                let anchors = first_columns.map(|all| all.iter().map(|term| compiler.term(term)).collect());
                (compiler.list(&row, &added, site), removed, anchors)
            })?;
            let text = PrettyPrinter::new().print_formula_assignment(assignment);
            self.actions.push(Action { label: label.into(), text, site, variable, added, removed, anchors });
        }
        Ok(())
    }
}
