//! Guards on results that only come to light after the event, when the state before it is gone.
//!
//! Each part of such a guard that reads the state, and needs none of those results, is evaluated at the event and kept.

use crate::compile::{Compiler, Goal, Operand};
use crate::logic::{Formula, Node, Substitution, Term, Var};
use crate::{Known, Model, Value};

/// The guards of an event that mention some of its parameters.
pub struct Residual {
    pub(crate) event: usize,
    /// Their values follow those of the parameters.
    pub(crate) parts: Vec<Operand>,
    /// There is no goal for a guard that looks the results up in the state.
    pub(crate) guards: Vec<(usize, Option<Goal>)>,
}

/// What a [`Residual`] needs of one occurrence of its event.
pub struct Kept(pub(crate) Box<[Known<Value>]>);

fn find_parts<'a>(node: Node<'a>, known: &[Var], parts: &mut Vec<Node<'a>>) {
    // A set is left as a formula, since it may be large.
    if !matches!(node, Node::Term(Term::Set(_))) && node.reads(|_| true) && node.needs_only(known) {
        return parts.push(node);
    }
    node.any_part(&mut |part| {
        find_parts(part, known, parts);
        false
    });
}

impl Residual {
    /// For the event with this index, and these of its parameters.
    pub fn new(model: &Model, index: usize, results: &[usize]) -> Self {
        let event = &model.events()[index];
        let late = Vec::from_iter(results.iter().flat_map(|&result| event.vars_of(result)).cloned());
        let known = Vec::from_iter(event.vars.iter().filter(|var| !late.contains(var)).cloned());
        let guards =
            event.guards.iter().enumerate().filter(|(_, guard)| Node::from(&guard.formula).mentions(&late));
        let mut found = Vec::new();
        guards.clone().for_each(|(_, guard)| find_parts((&guard.formula).into(), &known, &mut found));
        let terms = Vec::from_iter(found.iter().map(|&part| match part {
            Node::Term(term) => term.clone(),
            Node::Formula(formula) => Term::Bool(Box::new(Formula::clone(formula))),
        }));
        let names = Vec::from_iter(terms.iter().map(|term| Var::new(term.ty())));
        let mut compiler = Compiler::new(model.elements(), &[&event.vars[..], &names].concat());
        let parts = terms.iter().map(|term| compiler.term(term)).collect();
        let named = Vec::from_iter(found.into_iter().zip(names));
        let mut goal = |formula| {
            let rest = Substitution::naming(&named).formula(formula);
            (!Node::from(&rest).reads(|_| true)).then(|| compiler.formula(&rest))
        };
        let goals = Vec::from_iter(guards.map(|(at, guard)| (at, goal(&guard.formula))));
        match compiler.is_exhausted() {
            true => Self {
                event: index,
                parts: Vec::new(),
                guards: goals.into_iter().map(|(at, _)| (at, None)).collect(),
            },
            false => Self { event: index, parts, guards: goals },
        }
    }
}
