//! Chooses how to search for the values that satisfy a formula, as a database plans a query.
//!
//! The variables that have no value yet are *open*. Each step takes the conjunct that gives some of them the fewest values,
//! and tests every other conjunct as soon as it can.

use std::slice;

use crate::logic::{Formula, Node, Operator, Substitution, Term, Var};
use crate::{Elements, Site, Type};

/// What a search is for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aim {
    /// To tell whether there are values. One new element of an open carrier set then stands for all.
    Decide,
    /// To list all values.
    List,
}

/// Which conjunct a search takes next.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    Cheapest,
    /// One that may be ill-defined comes last, as the others may be what makes it well-defined.
    Safest,
}

pub(crate) enum Plan {
    Found,
    Test(Formula, Box<Plan>),
    /// Goes on with each row of a source that matches the columns.
    Scan(Source, Vec<Column>, Box<Plan>),
    Branch(Vec<Plan>),
    /// `P ∨ Q`, where `P` can be tested now: the plans for `P` and for `Q`. If `P` holds, `Q` adds no values, and it may be
    /// ill-defined.
    Either(Formula, Box<[Plan; 2]>),
    /// Nothing bounds some variable.
    Stuck,
}

pub(crate) enum Source {
    Exactly(Term),
    Table(usize),
    Members(Term),
    Range(Term, Term),
    Subsets(Term),
    /// The elements of an open carrier set that have been named, and a new one.
    Carrier(usize),
}

pub(crate) enum Column {
    Given(Term),
    Open(Var),
}

impl Plan {
    /// Whether some branch of it is stuck.
    pub fn may_stick(&self) -> bool {
        match self {
            Self::Found => false,
            Self::Stuck => true,
            Self::Test(_, next) | Self::Scan(.., next) => next.may_stick(),
            Self::Branch(plans) => plans.iter().any(Self::may_stick),
            Self::Either(_, plans) => plans.iter().any(Self::may_stick),
        }
    }

    /// Whether it takes its candidates from a term that may be ill-defined.
    pub fn is_risky(&self) -> bool {
        match self {
            Self::Found | Self::Stuck => false,
            Self::Test(_, next) => next.is_risky(),
            Self::Branch(plans) => plans.iter().any(Self::is_risky),
            Self::Either(_, plans) => plans.iter().any(Self::is_risky),
            Self::Scan(source, columns, next) => is_risky(source, columns) || next.is_risky(),
        }
    }

    /// Whether each branch is stuck.
    pub fn must_stick(&self) -> bool {
        match self {
            Self::Found | Self::Stuck => self.may_stick(),
            Self::Test(_, next) | Self::Scan(.., next) => next.must_stick(),
            Self::Branch(plans) => plans.iter().all(Self::must_stick),
            Self::Either(_, plans) => plans.iter().all(Self::must_stick),
        }
    }
}

fn is_risky(source: &Source, columns: &[Column]) -> bool {
    let is_partial = |term: &Term| {
        Node::from(term).any(&mut |node| {
            matches!(node, Node::Term(Term::The(..) | Term::Arithmetic(..) | Term::Fold(..)))
        })
    };
    columns.iter().any(|column| matches!(column, Column::Given(term) if is_partial(term)))
        || match source {
            Source::Exactly(term) | Source::Members(term) | Source::Subsets(term) => is_partial(term),
            Source::Range(low, high) => is_partial(low) || is_partial(high),
            Source::Table(_) | Source::Carrier(_) => false,
        }
}

/// Rough ranks of how many values a step gives.
mod cost {
    pub const EXACT: u32 = 0;
    pub const LOOKUP: u32 = 6;
    pub const VALUE: u32 = 8;
    pub const RANGE: u32 = 12;
    pub const TABLE: u32 = 20;
    pub const SUBSETS: u32 = 40;
    /// A choice of which some branch gives no value, as in `P ⇒ x = 1`.
    pub const CASES: u32 = 50;
    /// In the safest order, a source that may be ill-defined.
    pub const RISK: u32 = 1000;
}

/// The next step: the conjunct at an index is replaced.
enum Step {
    /// The formulas are what is left to test of it.
    Scan(Source, Vec<Column>, Vec<Formula>),
    Branch(Vec<Formula>),
}

pub(crate) struct Planner<'a> {
    pub elements: &'a Elements,
    pub aim: Aim,
    pub order: Order,
    /// These must get a value even if no conjunct asks for one.
    pub outputs: &'a [Var],
    pub site: Site,
    /// How many more steps may be planned. With none left, the plan is stuck.
    pub budget: &'a mut usize,
}

impl Planner<'_> {
    pub fn plan(&mut self, formulas: Vec<Formula>, mut open: Vec<Var>) -> Plan {
        let Some(left) = self.budget.checked_sub(1) else { return Plan::Stuck };
        *self.budget = left;
        let (mut tests, mut rest) = (Vec::new(), Vec::new());
        formulas.into_iter().for_each(|formula| self.sort(formula, &mut open, &mut tests, &mut rest));
        open.retain(|var| {
            self.outputs.contains(var) || rest.iter().any(|it| Node::from(it).mentions(slice::from_ref(var)))
        });
        match Formula::and(tests) {
            Formula::Constant(false) => Plan::Test(Formula::Constant(false), Plan::Found.into()),
            Formula::Constant(true) => self.bind(rest, open),
            test => Plan::Test(test, self.bind(rest, open).into()),
        }
    }

    /// Splits a formula into conjuncts, and sorts them by whether they can be tested now.
    fn sort(&self, formula: Formula, open: &mut Vec<Var>, tests: &mut Vec<Formula>, rest: &mut Vec<Formula>) {
        match formula {
            _ if !Node::from(&formula).mentions(open) => tests.push(formula),
            Formula::And(parts) => parts.into_iter().for_each(|part| self.sort(part, open, tests, rest)),
            Formula::Exists(vars, body, _) => {
                open.extend(vars);
                self.sort(*body, open, tests, rest);
            }
            other => rest.push(other),
        }
    }

    fn bind(&mut self, mut rest: Vec<Formula>, mut open: Vec<Var>) -> Plan {
        if open.is_empty() {
            return Plan::Found;
        }
        let steps = (0..rest.len()).filter_map(|index| Some((self.step(&rest[index], &rest, &open)?, index)));
        let is_avoidable = || matches!(self.smallest_type(&open), Some((source, _)) if !matches!(source, Source::Subsets(_)));
        let best = steps.min_by_key(|((cost, _), _)| *cost);
        let step = match best.filter(|((cost, _), _)| *cost < cost::RISK || !is_avoidable()) {
            Some(((_, step), index)) => {
                rest.remove(index);
                step
            }
            None => match self.smallest_type(&open) {
                Some((source, var)) => Step::Scan(source, vec![Column::Open(var)], Vec::new()),
                None => return Plan::Stuck,
            },
        };
        match step {
            Step::Scan(source, columns, left) => {
                open.retain(|var| {
                    !columns.iter().any(|column| matches!(column, Column::Open(it) if it == var))
                });
                rest.extend(left);
                Plan::Scan(source, columns, self.plan(rest, open).into())
            }
            Step::Branch(mut branches) => {
                // A list is whole only if every branch has a value. One that may have none is tried only where it is needed.
                for index in (1..branches.len()).rev().filter(|_| self.aim == Aim::List) {
                    if Node::from(&branches[index])
                        .any(&mut |node| matches!(node, Node::Term(Term::The(..) | Term::Fold(..))))
                    {
                        let earlier = Formula::or(
                            branches[..index].iter().map(|it| Substitution::default().formula(it)),
                        );
                        branches[index] = Formula::and([!earlier, branches[index].clone()]);
                    }
                }
                let mut plan =
                    |branch| self.plan([branch].into_iter().chain(rest.clone()).collect(), open.clone());
                let (binding, tests): (Vec<_>, _) =
                    branches.into_iter().partition(|branch| Node::from(branch).mentions(&open));
                let others = Plan::Branch(binding.into_iter().map(&mut plan).collect());
                match Formula::or(tests) {
                    Formula::Constant(false) => others,
                    test => Plan::Either(test, [plan(Formula::Constant(true)), others].into()),
                }
            }
        }
    }

    /// How a conjunct can give values to open variables, if it can. `all` are the conjuncts beside it.
    fn step(&self, formula: &Formula, all: &[Formula], open: &[Var]) -> Option<(u32, Step)> {
        Some(match self.cheap_step(formula, all, open)? {
            (_, Step::Scan(source, columns, left))
                if self.order == Order::Safest && is_risky(&source, &columns) =>
            {
                (cost::RISK, Step::Scan(source, columns, left))
            }
            step => step,
        })
    }

    fn cheap_step(&self, formula: &Formula, all: &[Formula], open: &[Var]) -> Option<(u32, Step)> {
        let is_given = |term: &Term| !Node::from(term).mentions(open);
        let scan = |source, var: &Var, left| Step::Scan(source, vec![Column::Open(var.clone())], left);
        match formula {
            Formula::Equal(left, right) => {
                if let Some((var, term)) = formula.equations().find(|(_, term)| is_given(term)) {
                    return Some((cost::EXACT, scan(Source::Exactly(term.clone()), var, Vec::new())));
                }
                // `f(x) = y` can hold only if `x ↦ y ∈ f`.
                [(left, right), (right, left)].into_iter().find_map(|(one, other)| match one {
                    Term::The(set, 0) if set.row.len() == 1 && is_given(other) => {
                        let maplet = Term::Set(set.clone()).has(slice::from_ref(other));
                        let (cost, Step::Scan(source, columns, _)) = self.step(&maplet, &[], open)? else {
                            return None;
                        };
                        let binds =
                            columns.iter().any(|it| matches!(it, Column::Open(var) if open.contains(var)));
                        binds.then(|| (cost, Step::Scan(source, columns, vec![formula.clone()])))
                    }
                    _ => None,
                })
            }
            Formula::Stored(row, variable) => rows(Source::Table(*variable), cost::TABLE, row, open),
            Formula::In(row, set) if is_given(set) => {
                rows(Source::Members(set.clone()), cost::VALUE, row, open)
            }
            Formula::Subset(Term::Var(var), whole, _) if is_given(whole) && self.can_list(whole) => {
                Some((cost::SUBSETS, scan(Source::Subsets(whole.clone()), var, Vec::new())))
            }
            Formula::Or(branches) => {
                let costs = branches.iter().map(|branch| self.cheapest(branch, open).unwrap_or(cost::CASES));
                Some((costs.max()? + 1, Step::Branch(branches.clone())))
            }
            Formula::Iff(sides) => {
                let both = Formula::and(sides.iter().cloned());
                self.step(
                    &Formula::or([both, Formula::and(sides.iter().map(|side| !side.clone()))]),
                    all,
                    open,
                )
            }
            _ => {
                let (var, low) = self.bound(formula, open, Side::Low)?;
                let highs = all.iter().filter_map(|other| self.bound(other, open, Side::High));
                let (_, high) = { highs }.find(|(other, _)| *other == var)?;
                Some((cost::RANGE, scan(Source::Range(low, high), var, Vec::new())))
            }
        }
    }

    fn cheapest(&self, formula: &Formula, open: &[Var]) -> Option<u32> {
        let (mut open, mut rest) = (open.to_vec(), Vec::new());
        self.sort(formula.clone(), &mut open, &mut Vec::new(), &mut rest);
        rest.iter().filter_map(|conjunct| Some(self.step(conjunct, &rest, &open)?.0)).min()
    }

    /// The open variable of which a comparison gives the least or the greatest value, and that value.
    fn bound<'f>(&self, formula: &'f Formula, open: &[Var], side: Side) -> Option<(&'f Var, Term)> {
        let (less, more, gap) = match formula {
            Formula::AtMost(less, more) => (less, more, 0),
            Formula::Not(inner) if let Formula::AtMost(more, less) = &**inner => (less, more, 1),
            _ => return None,
        };
        let (Term::Var(var), limit, operator) = (match side {
            Side::Low => (more, less, Operator::Add),
            Side::High => (less, more, Operator::Subtract),
        }) else {
            return None;
        };
        (!Node::from(limit).mentions(open))
            .then(|| (var, Term::Arithmetic(operator, [limit.clone(), Term::integer(gap)].into(), self.site)))
    }

    /// An open variable that can range over its whole type. Sets come last, as an equation may yet give them.
    fn smallest_type(&self, open: &[Var]) -> Option<(Source, Var)> {
        let listed = open.iter().filter_map(|var| Some((self.whole_type(&var.ty)?, var.clone())));
        listed.min_by_key(|(source, _)| matches!(source, Source::Subsets(_)))
    }

    fn whole_type(&self, ty: &Type) -> Option<Source> {
        match ty {
            Type::Boolean => Some(Source::Range(Term::integer(0), Term::integer(1))),
            Type::Carrier(index) => match &self.elements.carriers[*index] {
                carrier if let Some(members) = &carrier.members => {
                    Some(Source::Members(Term::Literal(members.clone(), Type::Set(ty.clone().into()))))
                }
                carrier => {
                    (self.aim == Aim::Decide && !carrier.is_foreign).then_some(Source::Carrier(*index))
                }
            },
            Type::Set(member) => {
                let all = Term::set(member, self.site, |_| Formula::Constant(true));
                self.can_list(&all).then_some(Source::Subsets(all))
            }
            Type::Integer | Type::Pair(_) => None,
        }
    }

    fn can_list(&self, set: &Term) -> bool {
        can_list(set, self.elements)
    }
}

/// Whether the members of a set can be listed, whatever the state.
pub(crate) fn can_list(set: &Term, elements: &Elements) -> bool {
    let Term::Set(set) = set else { return true };
    let mut planner = Planner {
        elements,
        aim: Aim::List,
        order: Order::Cheapest,
        outputs: &set.row,
        site: set.site,
        budget: &mut 1000,
    };
    !planner.plan(vec![set.formula.clone()], set.row.clone()).may_stick()
}

#[derive(Clone, Copy)]
enum Side {
    Low,
    High,
}

/// The step for a row that is in a table or a set. `whole` is its cost if no column is given.
fn rows(source: Source, whole: u32, row: &[Term], open: &[Var]) -> Option<(u32, Step)> {
    let (mut columns, mut left) = (Vec::new(), Vec::new());
    for (index, term) in row.iter().enumerate() {
        columns.push(match term {
            _ if !Node::from(term).mentions(open) => Column::Given(term.clone()),
            Term::Var(var) if !row[..index].contains(term) => Column::Open(var.clone()),
            _ => {
                let column = Var::new(term.ty());
                left.push(Formula::Equal(Term::Var(column.clone()), term.clone()));
                Column::Open(column)
            }
        });
    }
    let is_given = |column: &Column| matches!(column, Column::Given(_));
    let given = columns.iter().filter(|column| is_given(column)).count();
    let cost = match given + left.len() {
        // It would bind no variable that was open.
        all if all == row.len() => cost::CASES,
        _ if given == 0 => whole,
        _ => cost::LOOKUP - given.min(3) as u32 - u32::from(is_given(&columns[0])),
    };
    Some((cost, Step::Scan(source, columns, left)))
}
