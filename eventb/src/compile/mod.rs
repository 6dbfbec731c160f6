//! Turns formulas into closures.

mod env;
mod scans;
mod terms;

use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(crate) use self::env::{Env, MOST_STEPS, Scratch};
pub(crate) use self::terms::Operand;
use crate::logic::{Formula, Term, Var};
use crate::plan::{Aim, Order, Plan, Planner, can_list};
use crate::stop::{Any, all};
use crate::{Elements, Flaw, Known, Site, Stop};

/// A compiled formula. In a search it is also *what to do next* with each candidate, and true ends the search.
pub(crate) type Goal = Arc<dyn Fn(&mut Env<'_>) -> Known<bool> + Send + Sync>;

fn goal(run: impl Fn(&mut Env<'_>) -> Known<bool> + Send + Sync + 'static) -> Goal {
    Arc::new(run)
}

/// How many variables the formulas of one compiler may have.
const MOST_SLOTS: usize = 2048;
/// How many steps their searches may have.
const MOST_PLANNED: usize = 20_000;

/// Compiles formulas that share their variables. Each variable gets a *slot* in the [`Env`].
pub(crate) struct Compiler<'a> {
    elements: &'a Elements,
    slots: FxHashMap<u64, usize>,
    budget: usize,
    /// A search inside one in the safest order has that order only, or each level would double the code.
    order: Order,
    /// Where a search was compiled that can never end.
    pub stuck_at: Option<Site>,
}

impl<'a> Compiler<'a> {
    /// The parameters get the first slots.
    pub fn new(elements: &'a Elements, parameters: &[Var]) -> Self {
        let slots = parameters.iter().map(|var| var.id).zip(0..).collect();
        Self { elements, slots, budget: MOST_PLANNED, order: Order::Cheapest, stuck_at: None }
    }

    /// If so, what it has compiled must not run.
    pub fn is_exhausted(&self) -> bool {
        self.budget == 0 || self.slots.len() > MOST_SLOTS
    }

    pub fn slot(&mut self, var: &Var) -> usize {
        let next = self.slots.len();
        *self.slots.entry(var.id).or_insert(next)
    }

    pub fn formula(&mut self, formula: &Formula) -> Goal {
        match formula {
            &Formula::Constant(value) => goal(move |_| Ok(value)),
            Formula::And(parts) => {
                let parts = Vec::from_iter(parts.iter().map(|part| self.formula(part)));
                goal(move |env| all(parts.iter().map(|part| part(env))))
            }
            Formula::Or(parts) => any(parts.iter().map(|part| self.formula(part)).collect()),
            Formula::Not(inner) => {
                let inner = self.formula(inner);
                goal(move |env| inner(env).map(|value| !value))
            }
            Formula::Iff(sides) => {
                let [left, right] = sides.each_ref().map(|side| self.formula(side));
                goal(move |env| Ok(left(env)? == right(env)?))
            }
            Formula::Exists(vars, body, site) => self.search(vars, &[], body, Aim::Decide, *site, None),
            Formula::Equal(left, right) => {
                let endless = [left, right].into_iter().find(|side| !can_list(side, self.elements));
                if let Some(Term::Set(set)) = endless {
                    return self.formula(&Formula::extensionality(left, right, set.site));
                }
                let (left, right) = (self.term(left), self.term(right));
                goal(move |env| Ok(left.get(env)? == right.get(env)?))
            }
            Formula::AtMost(left, right) => {
                let (left, right) = (self.term(left), self.term(right));
                goal(move |env| Ok(left.get(env)?.atom() <= right.get(env)?.atom()))
            }
            Formula::In(row, set) => self.membership(row, set),
            Formula::Stored(row, variable) => self.stored(row, *variable),
            Formula::Subset(part, whole, site) => self.formula(&Formula::inclusion(part, whole, *site)),
            Formula::Finite(set) => {
                let set = self.term(set);
                goal(move |env| set.get(env).map(|_| true))
            }
        }
    }

    /// Searches for values of `open` that satisfy a formula, and runs `next` on each until that is true. It can rely on
    /// the slots of `outputs`.
    pub fn search(
        &mut self,
        open: &[Var],
        outputs: &[Var],
        formula: &Formula,
        aim: Aim,
        site: Site,
        next: Option<Goal>,
    ) -> Goal {
        let mut plan_in = |order| {
            Planner { elements: self.elements, aim, order, outputs, site, budget: &mut self.budget }
                .plan(vec![formula.clone()], open.to_vec())
        };
        let plan = plan_in(self.order);
        let safest = (self.order == Order::Cheapest && plan.is_risky()).then(|| plan_in(Order::Safest));
        self.stuck_at = self.stuck_at.or(plan.must_stick().then_some(site));
        let cheapest = self.plan(&plan, site, next.as_ref());
        let Some(safest) = safest else { return cheapest };
        self.order = Order::Safest;
        let safest = self.plan(&safest, site, next.as_ref());
        self.order = Order::Cheapest;
        // `∃x · x ∈ S ∧ x = f(y)` is well-defined if `S` is empty, but the cheapest search starts with `f(y)`.
        goal(move |env| match cheapest(env) {
            Err(stop @ Stop::Flawed(flaw, _)) if flaw.is_ill_defined() => safest(env).map_err(|_| stop),
            outcome => outcome,
        })
    }

    /// Adds each row of values that satisfies a formula to [`Scratch::found`]. Some may come twice.
    pub fn list(&mut self, row: &[Var], formula: &Formula, site: Site) -> Goal {
        let slots = Vec::from_iter(row.iter().map(|var| self.slot(var)));
        let keep = goal(move |env| env.keep(&slots).map(|()| false));
        self.search(row, row, formula, Aim::List, site, Some(keep))
    }

    fn plan(&mut self, plan: &Plan, site: Site, last: Option<&Goal>) -> Goal {
        match plan {
            Plan::Found => last.cloned().unwrap_or_else(|| goal(|_| Ok(true))),
            Plan::Stuck => goal(move |_| Err(Stop::Flawed(Flaw::Unbounded, site))),
            Plan::Branch(plans) => any(plans.iter().map(|plan| self.plan(plan, site, last)).collect()),
            Plan::Either(test, plans) => {
                let (test, [next, others]) =
                    (self.formula(test), plans.each_ref().map(|plan| self.plan(plan, site, last)));
                goal(move |env| {
                    let first = match test(env) {
                        Ok(true) => match next(env) {
                            Ok(value) => return Ok(value),
                            unfinished => unfinished,
                        },
                        Ok(false) => Ok(false),
                        Err(stop) => env.perhaps(stop, &next),
                    };
                    Any::of([first, others(env)])
                })
            }
            Plan::Test(test, next) if matches!((&**next, last), (Plan::Found, None)) => self.formula(test),
            Plan::Test(test, next) => {
                let (test, next) = (self.formula(test), self.plan(next, site, last));
                goal(move |env| match test(env) {
                    Ok(true) => next(env),
                    Ok(false) => Ok(false),
                    Err(stop) => env.perhaps(stop, &next),
                })
            }
            Plan::Scan(source, columns, next) => {
                let next = self.plan(next, site, last);
                self.scan(source, columns, site, next)
            }
        }
    }
}

fn any(parts: Vec<Goal>) -> Goal {
    goal(move |env| Any::of(parts.iter().map(|part| part(env))))
}
