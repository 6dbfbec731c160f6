//! Expressions. One with an ill-defined operand is ill-defined itself.

use rossi::formula::tag::{AssocExprOp, AtomicOp, BinaryExprOp, QuantExprOp, UnaryExprOp};
use rossi::formula::{Expression, ExpressionKind, Type};

use super::quantifier::conjuncts;
use super::sets::{self, Arrow, Space};
use super::{Evaluator, INTEGERS_END, LARGEST_RESULT, Value};

fn integer(number: i64) -> Option<Value> {
    (number.abs() <= LARGEST_RESULT).then_some(Value::Int(number))
}

impl Evaluator<'_> {
    pub fn value(&mut self, expression: &Expression) -> Option<Value> {
        let value = self.compute(expression);
        self.well_defined &= value.is_some();
        value
    }

    pub fn values(&mut self, expressions: &[Expression]) -> Option<Vec<Value>> {
        expressions.iter().map(|expression| self.value(expression)).collect()
    }

    pub(super) fn space(&mut self, set: &Expression) -> Option<Space> {
        let mut inner = |set| self.space(set).map(Box::new);
        Some(match set.kind() {
            ExpressionKind::Unary { op: UnaryExprOp::Pow, child } => Space::Subsets(inner(child)?),
            ExpressionKind::Unary { op: UnaryExprOp::Pow1, child } => Space::NonEmptySubsets(inner(child)?),
            ExpressionKind::Binary { op: BinaryExprOp::CProd, left, right } => {
                Space::Product(inner(left)?, inner(right)?)
            }
            ExpressionKind::Binary { op, left, right } if let Some(arrow) = Arrow::of(*op) => {
                Space::Relations(arrow, inner(left)?, inner(right)?)
            }
            _ => Space::Listed(self.value(set)?),
        })
    }

    fn compute(&mut self, expression: &Expression) -> Option<Value> {
        match expression.kind() {
            ExpressionKind::FreeIdentifier(name) => {
                Some(self.names.get(name).unwrap_or_else(|| panic!("{name} has no value")).clone())
            }
            ExpressionKind::BoundIdentifier(index) => {
                Some(self.bound[self.bound.len() - 1 - *index as usize].clone())
            }
            ExpressionKind::IntegerLiteral(number) => integer(number.try_into().ok()?),
            ExpressionKind::SetExtension(members) => self.values(members).map(Value::set),
            ExpressionKind::Bool(predicate) => self.truth(predicate).map(Value::Bool),
            ExpressionKind::Ascription { expr, .. } => self.value(expr),
            ExpressionKind::Atomic(op) => Some(self.atom(*op, expression.ty())),
            ExpressionKind::Unary { op: UnaryExprOp::Pow | UnaryExprOp::Pow1, .. } => {
                Some(self.space(expression)?.list())
            }
            ExpressionKind::Binary { op, .. } if Arrow::of(*op).is_some() => {
                Some(self.space(expression)?.list())
            }
            ExpressionKind::Unary { op, child } => unary(*op, &self.value(child)?),
            // The graphs of `id` and the projections are too large to list for most types.
            ExpressionKind::Binary { op, left, right } => match (op, left.kind()) {
                (BinaryExprOp::FunImage, ExpressionKind::Atomic(AtomicOp::KIdGen)) => self.value(right),
                (BinaryExprOp::FunImage, ExpressionKind::Atomic(AtomicOp::KPrj1Gen)) => {
                    Some(self.value(right)?.halves().0.clone())
                }
                (BinaryExprOp::FunImage, ExpressionKind::Atomic(AtomicOp::KPrj2Gen)) => {
                    Some(self.value(right)?.halves().1.clone())
                }
                (BinaryExprOp::SetMinus, _) => self.select(left, right, |set, it| !set.contains(it)),
                (BinaryExprOp::DomRes, _) => self.select(right, left, |set, it| set.contains(it.halves().0)),
                (BinaryExprOp::DomSub, _) => self.select(right, left, |set, it| !set.contains(it.halves().0)),
                (BinaryExprOp::RanRes, _) => self.select(left, right, |set, it| set.contains(it.halves().1)),
                (BinaryExprOp::RanSub, _) => self.select(left, right, |set, it| !set.contains(it.halves().1)),
                _ => binary(*op, &self.value(left)?, &self.value(right)?),
            },
            ExpressionKind::Associative { op, children } => {
                let first = self.value(&children[0])?;
                children[1..].iter().try_fold(first, |left, right| self.associative(*op, &left, right))
            }
            ExpressionKind::Quantified { op, decls, pred, expr, .. } => {
                let instances = self.instances(decls, &conjuncts(pred), |this| {
                    Some(if this.truth(pred)? { Some(this.value(expr)?) } else { None })
                })?;
                let set =
                    Value::set(instances.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten());
                match op {
                    QuantExprOp::CSet => Some(set),
                    QuantExprOp::QUnion => Some(sets::union(set.members())),
                    QuantExprOp::QInter => sets::intersection(&set),
                }
            }
            ExpressionKind::Extended { .. } => panic!("not an expression of plain Event-B: {expression:?}"),
        }
    }

    /// The members of a set that pass a test against a space.
    fn select(
        &mut self,
        set: &Expression,
        by: &Expression,
        keep: fn(&Space, &Value) -> bool,
    ) -> Option<Value> {
        let (set, space) = (self.value(set)?, self.space(by)?);
        Some(sets::filter(&set, |member| keep(&space, member)))
    }

    fn associative(&mut self, op: AssocExprOp, left: &Value, right: &Expression) -> Option<Value> {
        Some(match op {
            AssocExprOp::BUnion => sets::union([left, &self.value(right)?]),
            AssocExprOp::BInter => {
                let space = self.space(right)?;
                sets::filter(left, |member| space.contains(member))
            }
            AssocExprOp::FComp => sets::compose(left, &self.value(right)?),
            AssocExprOp::BComp => sets::compose(&self.value(right)?, left),
            AssocExprOp::Ovr => sets::override_with(left, &self.value(right)?),
            AssocExprOp::Plus => integer(left.int() + self.value(right)?.int())?,
            AssocExprOp::Mul => integer(left.int() * self.value(right)?.int())?,
        })
    }

    fn atom(&self, op: AtomicOp, ty: Option<&Type>) -> Value {
        let graph = |image: fn(&Value) -> Value| {
            let domain = self.whole(ty.and_then(Type::source).expect("the type of a relation"));
            Value::set(domain.members().iter().map(|x| Value::pair(x, &image(x))))
        };
        match op {
            AtomicOp::Integer => self.whole(&Type::Int),
            AtomicOp::Natural => sets::interval(0, INTEGERS_END),
            AtomicOp::Natural1 => sets::interval(1, INTEGERS_END),
            AtomicOp::Bool => self.whole(&Type::Bool),
            AtomicOp::True => Value::Bool(true),
            AtomicOp::False => Value::Bool(false),
            AtomicOp::EmptySet => Value::set([]),
            AtomicOp::KPred => graph(|x| Value::Int(x.int() - 1)),
            AtomicOp::KSucc => graph(|x| Value::Int(x.int() + 1)),
            AtomicOp::KPrj1Gen => graph(|pair| pair.halves().0.clone()),
            AtomicOp::KPrj2Gen => graph(|pair| pair.halves().1.clone()),
            AtomicOp::KIdGen => graph(Value::clone),
        }
    }
}

fn unary(op: UnaryExprOp, operand: &Value) -> Option<Value> {
    match op {
        UnaryExprOp::KCard => integer(operand.members().len() as i64),
        UnaryExprOp::KUnion => Some(sets::union(operand.members())),
        UnaryExprOp::KInter => sets::intersection(operand),
        UnaryExprOp::KDom => Some(sets::domain(operand)),
        UnaryExprOp::KRan => Some(sets::range(operand)),
        UnaryExprOp::KMin => integer(operand.members().iter().map(Value::int).min()?),
        UnaryExprOp::KMax => integer(operand.members().iter().map(Value::int).max()?),
        UnaryExprOp::Converse => Some(sets::inverse(operand)),
        UnaryExprOp::UnMinus => integer(-operand.int()),
        UnaryExprOp::Pow | UnaryExprOp::Pow1 => unreachable!("{op:?} makes a space"),
    }
}

fn binary(op: BinaryExprOp, left: &Value, right: &Value) -> Option<Value> {
    use BinaryExprOp::*;
    let pair = Value::pair;
    Some(match op {
        Mapsto => pair(left, right),
        CProd => sets::product(left, right),
        DProd => sets::join(left, right, |(x, y), (also_x, z)| (x == also_x).then(|| pair(x, &pair(y, z)))),
        PProd => sets::join(left, right, |(x, m), (y, n)| Some(pair(&pair(x, y), &pair(m, n)))),
        RelImage => Value::set(left.maplets().filter(|(x, _)| right.has(x)).map(|(_, y)| y.clone())),
        FunImage => sets::apply(left, right)?,
        UpTo => sets::interval(left.int(), right.int()),
        Minus => integer(left.int() - right.int())?,
        // Event-B's division rounds towards zero, as Rust's does.
        Div => integer(left.int().checked_div(right.int())?)?,
        Mod if left.int() >= 0 && right.int() > 0 => integer(left.int() % right.int())?,
        Expn if left.int() >= 0 && right.int() >= 0 => integer(left.int().checked_pow(right.int() as u32)?)?,
        Mod | Expn => return None,
        _ => unreachable!("{op:?} involves a space"),
    })
}
