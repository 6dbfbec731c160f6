//! Predicates, in Kleene's logic.

use rossi::formula::tag::{AssocPredOp, BinaryPredOp, LiteralPredOp, QuantPredOp, RelationalOp};
use rossi::formula::{Expression, Predicate, PredicateKind};

use super::quantifier::conjuncts;
use super::{Evaluator, Value, sets};

/// False if one is false, else unknown if one is unknown.
pub fn all(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(true);
    for truth in truths {
        match truth {
            Some(false) => return Some(false),
            Some(true) => {}
            None => result = None,
        }
    }
    result
}

fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    not(all(truths.into_iter().map(not)))
}

fn not(truth: Option<bool>) -> Option<bool> {
    truth.map(|truth| !truth)
}

impl Evaluator<'_> {
    pub fn truth(&mut self, predicate: &Predicate) -> Option<bool> {
        match predicate.kind() {
            PredicateKind::Literal(op) => Some(*op == LiteralPredOp::BTrue),
            PredicateKind::Not(inner) => not(self.truth(inner)),
            PredicateKind::Associative { op, children } => {
                let truths = children.iter().map(|child| self.truth(child));
                if *op == AssocPredOp::LAnd { all(truths) } else { any(truths) }
            }
            PredicateKind::Binary { op: BinaryPredOp::LImp, left, right } => match self.truth(left) {
                Some(false) => Some(true),
                antecedent => any([not(antecedent), self.truth(right)]),
            },
            PredicateKind::Binary { op: BinaryPredOp::LEqv, left, right } => {
                Some(self.truth(left)? == self.truth(right)?)
            }
            PredicateKind::Quantified { op: QuantPredOp::Exists, decls, pred } => {
                any(self.instances(decls, &conjuncts(pred), |this| this.truth(pred))?)
            }
            PredicateKind::Quantified { op: QuantPredOp::Forall, decls, pred } => {
                let antecedent = match pred.kind() {
                    PredicateKind::Binary { op: BinaryPredOp::LImp, left, .. } => conjuncts(left),
                    _ => Vec::new(),
                };
                all(self.instances(decls, &antecedent, |this| this.truth(pred))?)
            }
            PredicateKind::Relational { op, left, right } => self.relation(*op, left, right),
            PredicateKind::Simple(set) => Some(!sets::reaches_an_end_of_the_integers(&self.value(set)?)),
            PredicateKind::Multiple(operands) => {
                let operands = self.values(operands)?;
                let (whole, parts) = operands.split_first().expect("a partition has a first operand");
                let sizes: usize = parts.iter().map(|part| part.members().len()).sum();
                Some(sets::union(parts) == *whole && sizes == whole.members().len())
            }
            other => panic!("not a predicate of plain Event-B: {other:?}"),
        }
    }

    fn relation(&mut self, op: RelationalOp, left: &Expression, right: &Expression) -> Option<bool> {
        use RelationalOp::*;
        let left = self.value(left)?;
        let included = |space: sets::Space| left.members().iter().all(|member| space.contains(member));
        let strictly_included = |set: Value| left.members().is_subset(set.members()) && left != set;
        Some(match op {
            Equal => left == self.value(right)?,
            NotEqual => left != self.value(right)?,
            Lt => left.int() < self.value(right)?.int(),
            Le => left.int() <= self.value(right)?.int(),
            Gt => left.int() > self.value(right)?.int(),
            Ge => left.int() >= self.value(right)?.int(),
            In => self.space(right)?.contains(&left),
            NotIn => !self.space(right)?.contains(&left),
            SubsetEq => included(self.space(right)?),
            NotSubsetEq => !included(self.space(right)?),
            Subset => strictly_included(self.value(right)?),
            NotSubset => !strictly_included(self.value(right)?),
        })
    }
}
