//! Invariants, and which part of one a change can break.
//!
//! An invariant is broken if a *query* for a counterexample finds one. A new counterexample must read a row that has just
//! changed. So for each place where a query reads a variable there is a *trigger*: the query, narrowed to the values for which
//! that place reads the changed row.

use rossi::formula::PredicateKind;
use rossi::formula::tag::QuantPredOp;
use rossi_build::sc_model::InvariantDecl;

use crate::builder::{Builder, Shown};
use crate::compile::Goal;
use crate::logic::{Formula, Node, Term, Var};
use crate::lower::text;
use crate::plan::Aim;
use crate::source::{Mistake, Origin};
use crate::{Site, Type};

/// An invariant of the machine, or of one that it refines.
pub struct Invariant {
    /// Its label.
    pub label: String,
    /// Its predicate, on one line.
    pub text: String,
    /// Where it is.
    pub site: Site,
    /// Each is true if there is a counterexample, which is then in the first slots.
    pub(crate) queries: Vec<Goal>,
    /// How many slots that takes. A trigger's changed row comes after them.
    pub(crate) width: usize,
    pub(crate) exhibits: Vec<Shown>,
    pub(crate) reads_a_mirror: bool,
}

/// A check that is due when a variable changes.
pub(crate) struct Trigger {
    pub invariant: usize,
    pub query: usize,
    pub on: Direction,
    /// The query for one changed row. Without it, the whole query is due.
    pub narrowed: Option<Goal>,
}

/// Which changes of a row can make a formula true.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Direction {
    pub added: bool,
    pub removed: bool,
}

const EITHER: Direction = Direction { added: true, removed: true };

/// A place where a query reads a variable. `key` has the columns that the query's own variables determine.
struct Reading {
    variable: usize,
    key: Vec<Option<Term>>,
    on: Direction,
}

/// Splits a query at each `∨`, and makes the variables of each `∃` its own.
fn queries(mut vars: Vec<Var>, formula: Formula, site: Site, all: &mut Vec<(Vec<Var>, Formula)>) {
    let (mut open, mut parts) = (vec![formula], Vec::new());
    while let Some(part) = open.pop() {
        match part {
            Formula::And(inner) => open.extend(inner.into_iter().rev()),
            Formula::Exists(inner, body, _) => {
                vars.extend(inner);
                open.push(*body);
            }
            Formula::Not(ref inner)
                if let Formula::Equal(left, right) = &**inner
                    && is_formula_on_state(left, right) =>
            {
                open.push(!Formula::extensionality(left, right, site));
            }
            other => parts.push(other),
        }
    }
    match Formula::and(parts) {
        Formula::Constant(false) => {}
        Formula::Or(branches) => {
            branches.into_iter().for_each(|branch| queries(vars.clone(), branch, site, all))
        }
        other => all.push((vars, other)),
    }
}

/// Whether two sets are better compared row by row.
fn is_formula_on_state(left: &Term, right: &Term) -> bool {
    matches!(left.ty(), Type::Set(_))
        && [left, right].iter().any(|it| matches!(it, Term::Set(_)) && Node::from(*it).reads(|_| true))
}

fn readings(node: Node<'_>, on: Direction, vars: &[Var], all: &mut Vec<Reading>) {
    let inner = match node {
        Node::Formula(Formula::And(_) | Formula::Or(_) | Formula::Exists(..)) => on,
        Node::Formula(Formula::Not(_)) => Direction { added: on.removed, removed: on.added },
        Node::Formula(&Formula::Stored(ref row, variable)) => {
            let key =
                Vec::from_iter(row.iter().map(|it| Node::from(it).needs_only(vars).then(|| it.clone())));
            match all.iter_mut().find(|known| known.variable == variable && known.key == key) {
                Some(Reading { on: known, .. }) => {
                    *known =
                        Direction { added: known.added || on.added, removed: known.removed || on.removed }
                }
                None => all.push(Reading { variable, key, on }),
            }
            EITHER
        }
        Node::Formula(Formula::Subset(part, whole, site)) => {
            return readings((&Formula::inclusion(part, whole, *site)).into(), on, vars, all);
        }
        _ => EITHER,
    };
    node.any_part(&mut |part| {
        readings(part, inner, vars, all);
        false
    });
}

impl Invariant {
    /// Builds the invariant with this index, and adds its triggers to those of each variable.
    pub(crate) fn new(
        builder: &mut Builder<'_>,
        declared: &InvariantDecl,
        (index, origin): (usize, Origin),
        triggers: &mut [Vec<Trigger>],
    ) -> Result<Self, Mistake> {
        let (what, site) = (format!("invariant `{}`", declared.label), origin.site);
        let ((named, holds), exhibits) = builder.lower(origin, &what, |lowering| {
            let (mut named, mut body) = (Vec::new(), &declared.typed);
            while let PredicateKind::Quantified { op: QuantPredOp::Forall, decls, pred } = body.kind() {
                named.extend(lowering.declare(decls)?);
                body = pred;
            }
            Ok((named, lowering.predicate(body)?))
        })?;
        let mut invariant = Self {
            label: declared.label.clone(),
            text: text(&declared.typed),
            site,
            queries: Vec::new(),
            width: named.len(),
            exhibits: builder.exhibits(exhibits, &named),
            reads_a_mirror: Node::from(&holds).reads(|variable| builder.variables[variable].mirror.is_some()),
        };
        let mut all = Vec::new();
        queries(named.clone(), !holds, site, &mut all);
        for (vars, query) in all {
            let remarks = builder.remarks.len();
            let search = |builder: &mut Builder<'_>, changed: &[Var], query: &Formula| {
                builder.compile(&[&named, changed].concat(), (&what, site), |compiler| {
                    compiler.search(&vars, &[], query, Aim::Decide, site, None)
                })
            };
            let whole = search(builder, &[], &query)?;
            // A theorem follows from the other invariants, so one that cannot be evaluated is not missed.
            if declared.is_theorem && builder.remarks.drain(remarks..).count() > 0 {
                continue;
            }
            let mut found = Vec::new();
            readings((&query).into(), Direction { added: true, removed: false }, &vars, &mut found);
            for Reading { variable, key, on } in found {
                let changed = Var::row(builder.variables[variable].ty.member());
                let columns = key.into_iter().zip(&changed);
                let is_read = Vec::from_iter(
                    columns.filter_map(|(term, var)| Some(Formula::Equal(term?, Term::Var(var.clone())))),
                );
                let narrowed =
                    (!is_read.is_empty()).then(|| Formula::and(is_read.into_iter().chain([query.clone()])));
                let narrowed = narrowed.map(|query| search(builder, &changed, &query)).transpose()?;
                triggers[variable].push(Trigger {
                    invariant: index,
                    query: invariant.queries.len(),
                    on,
                    narrowed,
                });
            }
            invariant.queries.push(whole);
        }
        Ok(invariant)
    }
}
