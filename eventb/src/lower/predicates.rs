//! Lowers predicates.

use rossi::formula::tag::{AssocPredOp, AtomicOp, BinaryPredOp, LiteralPredOp, QuantPredOp, RelationalOp};
use rossi::formula::{Expression, ExpressionKind, Predicate, PredicateKind};

use super::{Lowered, Lowering, unsupported};
use crate::Site;
use crate::logic::{Formula, Term};

impl Lowering<'_> {
    pub fn predicate(&mut self, predicate: &Predicate) -> Lowered<Formula> {
        let site = self.origin.of(predicate.span());
        let formula = self.nested(site, |this| this.predicate_at(predicate, site))?;
        Self::limit(&formula, site).map(|()| formula)
    }

    fn predicate_at(&mut self, predicate: &Predicate, site: Site) -> Lowered<Formula> {
        Ok(match predicate.kind() {
            PredicateKind::Literal(literal) => Formula::Constant(*literal == LiteralPredOp::BTrue),
            PredicateKind::Not(inner) => !self.predicate(inner)?,
            PredicateKind::Binary { op, left, right } => {
                let (left, right) = (self.predicate(left)?, self.predicate(right)?);
                match op {
                    BinaryPredOp::LImp => Formula::or([!left, right]),
                    BinaryPredOp::LEqv => Formula::Iff([left, right].into()),
                }
            }
            PredicateKind::Associative { op, children } => {
                let parts =
                    children.iter().map(|child| self.predicate(child)).collect::<Lowered<Vec<_>>>()?;
                match op {
                    AssocPredOp::LAnd => Formula::and(parts),
                    AssocPredOp::LOr => Formula::or(parts),
                }
            }
            PredicateKind::Quantified { op, decls, pred } => {
                let (vars, body) = self.under(decls, |this| this.predicate(pred))?;
                match op {
                    QuantPredOp::Exists => Formula::exists(vars, body, site),
                    QuantPredOp::Forall => !Formula::exists(vars, !body, site),
                }
            }
            PredicateKind::Relational { op, left, right } => {
                relation(*op, &self.expression(left)?, &self.expression(right)?, site)
            }
            PredicateKind::Simple(set) => self.finite(set)?,
            PredicateKind::Multiple(sets) => {
                let sets = sets.iter().map(|set| self.column(set)).collect::<Lowered<Vec<_>>>()?;
                sets.split_first()
                    .map_or(Formula::Constant(true), |(whole, parts)| partition(whole, parts, site))
            }
            PredicateKind::PredicateVariable(_)
            | PredicateKind::Application { .. }
            | PredicateKind::Extended { .. } => return Err(unsupported(site)),
        })
    }

    fn finite(&mut self, expression: &Expression) -> Lowered<Formula> {
        let set = self.column(expression)?;
        Ok(match (expression.kind(), &set) {
            (ExpressionKind::Atomic(AtomicOp::Integer | AtomicOp::Natural | AtomicOp::Natural1), _) => {
                Formula::Constant(false)
            }
            // An open carrier set counts as finite, and as too large to be used up.
            _ if !set.ty().has_integers() => Formula::Constant(true),
            (_, Term::Set(set)) if matches!(set.formula, Formula::Stored(..)) => Formula::Constant(true),
            _ => Formula::Finite(set),
        })
    }
}

fn relation(op: RelationalOp, left: &[Term], right: &[Term], site: Site) -> Formula {
    let (one, other) = (|| left[0].clone(), || right[0].clone());
    let subset = || Formula::subset(one(), other(), site);
    let proper_subset = || Formula::and([subset(), !Formula::inclusion(&right[0], &left[0], site)]);
    match op {
        RelationalOp::Equal => Formula::same(left, right),
        RelationalOp::NotEqual => !Formula::same(left, right),
        RelationalOp::Le => Formula::AtMost(one(), other()),
        RelationalOp::Gt => !Formula::AtMost(one(), other()),
        RelationalOp::Ge => Formula::AtMost(other(), one()),
        RelationalOp::Lt => !Formula::AtMost(other(), one()),
        RelationalOp::In => right[0].has(left),
        RelationalOp::NotIn => !right[0].has(left),
        RelationalOp::SubsetEq => subset(),
        RelationalOp::NotSubsetEq => !subset(),
        RelationalOp::Subset => proper_subset(),
        RelationalOp::NotSubset => !proper_subset(),
    }
}

fn partition(whole: &Term, parts: &[Term], site: Site) -> Formula {
    let ty = whole.ty();
    let union = Term::set(ty.member(), site, |row| Formula::or(parts.iter().map(|part| part.has(row))));
    let overlaps = (1..parts.len()).map(|index| {
        Formula::some(ty.member(), site, |row| {
            Formula::and([
                parts[index].has(row),
                Formula::or(parts[..index].iter().map(|part| part.has(row))),
            ])
        })
    });
    Formula::and([Formula::equal(whole.clone(), union), !Formula::or(overlaps)])
}
