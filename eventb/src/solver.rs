//! Finds the values of parameters that a trace does not give.

use std::slice;
use std::sync::Arc;

use crate::compile::{Compiler, Env, Goal, Operand};
use crate::logic::{Formula, Node, Var};
use crate::plan::Aim;
use crate::{Elements, Event, Flaw, Known, Row, Site, Stop};

/// What a search has found.
pub(crate) enum Solutions {
    None,
    /// Any negative element in it stands for a new one.
    One(Row),
    Several,
    Unknown(Stop),
}

/// A search for the values of some slots.
pub(crate) struct Search {
    pub slots: Vec<usize>,
    /// There is none if the formula is too complex.
    goal: Option<Goal>,
}

impl Search {
    /// With `takes_new`, a new element of an open carrier set is as good as any other, and so counts as the only solution.
    pub fn new(elements: &Elements, event: &Event, vars: &[Var], formula: &Formula, takes_new: bool) -> Self {
        let mut compiler = Compiler::new(elements, &event.vars);
        let slots = Vec::from_iter(vars.iter().map(|var| compiler.slot(var)));
        let is_element = Vec::from_iter(vars.iter().map(|var| matches!(var.ty, crate::Type::Carrier(_))));
        let kept = slots.clone();
        let keep: Goal = Arc::new(move |env| {
            // With nothing to solve, the formula is only checked.
            if kept.is_empty() {
                return Ok(true);
            }
            env.keep(&kept)?;
            let found = &mut env.scratch.found;
            if found.len() == kept.len() {
                if !found.iter().zip(&is_element).any(|(value, &is_element)| is_element && value.atom() < 0) {
                    return Ok(false);
                }
                // There are as many solutions as there are new elements.
                found.extend_from_within(..if takes_new { 0 } else { kept.len() });
                return Ok(true);
            }
            let is_other = found[..kept.len()] != found[kept.len()..];
            found.truncate(kept.len() << usize::from(is_other));
            Ok(is_other)
        });
        let goal = compiler.search(vars, vars, formula, Aim::Decide, event.site, Some(keep));
        Self { slots, goal: (!compiler.is_exhausted()).then_some(goal) }
    }

    pub fn run(&self, env: &mut Env<'_>) -> Solutions {
        let outcome =
            self.goal.as_ref().map_or(Err(Stop::Flawed(Flaw::TooLong, Site::default())), |goal| goal(env));
        let found = Row::from_iter(env.scratch.found.drain(..));
        match outcome {
            _ if found.len() > self.slots.len() => Solutions::Several,
            Err(stop) => Solutions::Unknown(stop),
            Ok(false) if found.is_empty() => Solutions::None,
            Ok(_) => Solutions::One(found),
        }
    }
}

/// Parameters that guards tie together.
pub(crate) struct Group {
    pub search: Search,
    /// Each guard that mentions them, with a search for what satisfies it and those before it.
    stages: Vec<(usize, Search)>,
}

impl Group {
    /// If there is no solution, the first guard that leaves none.
    pub fn culprit(&self, env: &mut Env<'_>) -> Option<usize> {
        let found = self.stages.iter().find(|(_, search)| matches!(search.run(env), Solutions::None));
        found.or(self.stages.last()).map(|stage| stage.0)
    }
}

/// How to solve some parameters of an event.
#[derive(Default)]
pub(crate) struct Solver {
    /// The slots that an equation gives, in an order in which they can be worked out.
    pub equations: Vec<(usize, Operand)>,
    pub groups: Vec<Group>,
}

impl Solver {
    /// `missing` has a bit for each parameter that is to be solved, and `inapplicable` for each that only an equation may give.
    pub fn new(elements: &Elements, event: &Event, missing: u128, inapplicable: u128) -> Self {
        let vars = |bits: u128| {
            (0..event.guarded)
                .filter(move |index| bits >> index & 1 == 1)
                .flat_map(|index| event.vars_of(index))
        };
        let mut open = Vec::from_iter(vars(missing | inapplicable).cloned());
        let mut solver = Self::default();
        let conjuncts =
            Vec::from_iter(event.guards.iter().flat_map(|guard| guard.formula.clone().conjuncts()));
        let equations = || conjuncts.iter().flat_map(Formula::equations);
        while let Some((var, term)) =
            equations().find(|&(var, term)| open.contains(var) && !Node::from(term).mentions(&open))
        {
            let mut compiler = Compiler::new(elements, &event.vars);
            let equation = (compiler.slot(var), compiler.term(term));
            solver.equations.extend((!compiler.is_exhausted()).then_some(equation));
            open.retain(|other| other != var);
        }
        open.retain(|var| vars(missing).any(|it| it == var));
        while let Some(first) = open.pop() {
            let (mut vars, mut size) = (vec![first], 0);
            while std::mem::replace(&mut size, vars.len()) < size {
                for conjunct in conjuncts.iter().map(Node::from) {
                    if conjunct.mentions(&vars) {
                        vars.extend(open.extract_if(.., |var| conjunct.mentions(slice::from_ref(var))));
                    }
                }
            }
            solver.groups.push(group(elements, event, &vars));
        }
        solver
    }
}

fn group(elements: &Elements, event: &Event, vars: &[Var]) -> Group {
    let is_about = |formula: &Formula| Node::from(formula).mentions(vars);
    let parts =
        event.guards.iter().map(|guard| guard.formula.clone().conjuncts().into_iter().filter(is_about));
    let parts = Vec::from_iter(parts.map(Formula::and).enumerate().filter(|(_, part)| is_about(part)));
    let first = |count: usize| Formula::and(parts[..count].iter().map(|(_, part)| part.clone()));
    let whole = first(parts.len());
    // `id ∉ Used` asks for a new element if the event goes on to change `Used`.
    let takes_new =
        Node::from(&whole).reads(|variable| event.actions.iter().any(|it| it.variable == variable));
    let hinted = Formula::and(event.hints.iter().filter(|hint| is_about(hint)).cloned().chain([whole]));
    let stage = |at: usize| (parts[at].0, Search::new(elements, event, vars, &first(at + 1), true));
    Group {
        search: Search::new(elements, event, vars, &hinted, takes_new),
        stages: (0..parts.len()).map(stage).collect(),
    }
}

/// Why a parameter has no value, after a search that has not found one. `otherwise` is for one that is simply not defined.
pub(crate) fn reason(solutions: &Solutions, otherwise: Stop) -> Known<crate::Value> {
    Err(match *solutions {
        Solutions::Unknown(Stop::Flawed(flaw, _)) if !flaw.is_ill_defined() => otherwise,
        Solutions::Unknown(stop) => stop,
        Solutions::None => Stop::Absent,
        Solutions::One(_) | Solutions::Several => otherwise,
    })
}
