//! The values that bound identifiers range over.
//!
//! An identifier of a small type takes every value of that type. Any other takes the values that one of
//! the conditions allows: `x ∈ S`, `x ↦ y ∈ S`, `x ⊆ S` or `x = E`. The caller still evaluates the whole
//! body for each instance, conditions included.

use rossi::formula::tag::{AssocPredOp, BinaryExprOp, RelationalOp};
use rossi::formula::{BoundIdentDecl, Expression, ExpressionKind, Predicate, PredicateKind, Type};

use super::{Evaluator, INTEGERS_END, Value, sets};

const SMALL_TYPE: f64 = 16.0;

pub fn conjuncts(predicate: &Predicate) -> Vec<&Predicate> {
    match predicate.kind() {
        PredicateKind::Associative { op: AssocPredOp::LAnd, children } => {
            children.iter().flat_map(conjuncts).collect()
        }
        _ => vec![predicate],
    }
}

/// The part of `value` that lies where `pattern` has the bound identifier `index`.
fn part<'v>(pattern: &Expression, index: u32, value: &'v Value) -> Option<&'v Value> {
    match pattern.kind() {
        ExpressionKind::BoundIdentifier(found) if *found == index => Some(value),
        ExpressionKind::Binary { op: BinaryExprOp::Mapsto, left, right } => {
            part(left, index, value.halves().0).or_else(|| part(right, index, value.halves().1))
        }
        _ => None,
    }
}

fn is_part(pattern: &Expression, index: u32) -> bool {
    match pattern.kind() {
        ExpressionKind::BoundIdentifier(found) => *found == index,
        ExpressionKind::Binary { op: BinaryExprOp::Mapsto, left, right } => {
            is_part(left, index) || is_part(right, index)
        }
        _ => false,
    }
}

impl Evaluator<'_> {
    /// What `body` gives for each instance that may meet the conditions.
    pub(super) fn instances<T>(
        &mut self,
        decls: &[BoundIdentDecl],
        conditions: &[&Predicate],
        mut body: impl FnMut(&mut Self) -> T,
    ) -> Option<Vec<T>> {
        let outer = self.bound.len();
        self.bound.resize(outer + decls.len(), Value::Bool(false));
        let mut results = Vec::new();
        let listed = self.bind(decls, conditions, &mut |this| results.push(body(this)));
        self.bound.truncate(outer);
        listed.map(|()| results)
    }

    fn bind(
        &mut self,
        unbound: &[BoundIdentDecl],
        conditions: &[&Predicate],
        body: &mut dyn FnMut(&mut Self),
    ) -> Option<()> {
        let Some((next, rest)) = unbound.split_first() else {
            body(self);
            return Some(());
        };
        let slot = self.bound.len() - unbound.len();
        for value in self.candidates(next, rest.len() as u32, conditions)?.members() {
            self.bound[slot] = value.clone();
            self.bind(rest, conditions, body)?;
        }
        Some(())
    }

    /// The values to try for the identifier `index`. Those with a greater index have their values.
    fn candidates(&mut self, decl: &BoundIdentDecl, index: u32, conditions: &[&Predicate]) -> Option<Value> {
        if let Some(ty) = decl.ty().filter(|ty| self.size(ty) <= SMALL_TYPE) {
            return Some(self.whole(ty));
        }
        let is_ready = |used: &[u32]| used.iter().all(|used| *used > index);
        for condition in conditions {
            if is_ready(condition.dangling_bound_indices()) && self.truth(condition) == Some(false) {
                return Some(Value::set([]));
            }
            let PredicateKind::Relational { op, left, right } = condition.kind() else { continue };
            if !is_part(left, index) || !is_ready(right.dangling_bound_indices()) {
                continue;
            }
            let allowed = match op {
                RelationalOp::In => self.value(right)?,
                RelationalOp::Equal => Value::set([self.value(right)?]),
                RelationalOp::SubsetEq | RelationalOp::Subset => sets::subsets(&self.value(right)?),
                _ => continue,
            };
            return Some(Value::set(allowed.members().iter().flat_map(|it| part(left, index, it)).cloned()));
        }
        Some(self.whole(decl.ty().expect("a bound identifier has a type or a bound")))
    }

    fn size(&self, ty: &Type) -> f64 {
        match ty {
            Type::Int => f64::INFINITY,
            Type::Pow(member) => self.size(member).exp2(),
            Type::Prod(left, right) => self.size(left) * self.size(right),
            _ => self.whole(ty).members().len() as f64,
        }
    }

    /// The set of all values of a type.
    pub(super) fn whole(&self, ty: &Type) -> Value {
        match ty {
            Type::Bool => Value::set([false, true].map(Value::Bool)),
            Type::Int => sets::interval(-INTEGERS_END, INTEGERS_END),
            Type::Given(name) => self.names[name].clone(),
            Type::Pow(member) => sets::subsets(&self.whole(member)),
            Type::Prod(left, right) => sets::product(&self.whole(left), &self.whole(right)),
            Type::Parametric { .. } => panic!("not a type of plain Event-B: {ty:?}"),
        }
    }
}
