//! Sets and relations, by their definitions.

use rossi::formula::tag::BinaryExprOp;

use super::{INTEGERS_END, Value};

pub fn interval(first: i64, last: i64) -> Value {
    Value::set((first..=last).map(Value::Int))
}

/// Whether the set stands for an infinite set of integers.
pub fn reaches_an_end_of_the_integers(set: &Value) -> bool {
    set.has(&Value::Int(INTEGERS_END)) || set.has(&Value::Int(-INTEGERS_END))
}

pub fn filter(set: &Value, keep: impl Fn(&Value) -> bool) -> Value {
    Value::set(set.members().iter().filter(|member| keep(member)).cloned())
}

pub fn union<'a>(sets: impl IntoIterator<Item = &'a Value>) -> Value {
    Value::set(sets.into_iter().flat_map(Value::members).cloned())
}

pub fn intersection(sets: &Value) -> Option<Value> {
    Some(filter(sets.members().first()?, |member| sets.members().iter().all(|set| set.has(member))))
}

pub fn subsets(set: &Value) -> Value {
    let members = set.members();
    assert!(members.len() <= 14, "too many subsets to list: {set:?}");
    Value::set((0..1 << members.len()).map(|chosen: u32| {
        Value::set(members.iter().enumerate().filter(|(at, _)| chosen >> at & 1 == 1).map(|it| it.1.clone()))
    }))
}

pub fn product(left: &Value, right: &Value) -> Value {
    Value::set(left.members().iter().flat_map(|x| right.members().iter().map(move |y| Value::pair(x, y))))
}

pub fn domain(relation: &Value) -> Value {
    Value::set(relation.maplets().map(|(x, _)| x.clone()))
}

pub fn range(relation: &Value) -> Value {
    Value::set(relation.maplets().map(|(_, y)| y.clone()))
}

pub fn inverse(relation: &Value) -> Value {
    Value::set(relation.maplets().map(|(x, y)| Value::pair(y, x)))
}

/// Maplets are sorted, so two with the same left side would be neighbours.
fn is_function(relation: &Value) -> bool {
    relation.maplets().zip(relation.maplets().skip(1)).all(|(one, next)| one.0 != next.0)
}

pub fn apply(function: &Value, argument: &Value) -> Option<Value> {
    let (_, image) = function.maplets().find(|(x, _)| *x == argument)?;
    is_function(function).then(|| image.clone())
}

/// What `combine` makes of each maplet of `p` with each maplet of `q`.
pub fn join(
    p: &Value,
    q: &Value,
    combine: impl Fn((&Value, &Value), (&Value, &Value)) -> Option<Value>,
) -> Value {
    let combine = &combine;
    Value::set(p.maplets().flat_map(|one| q.maplets().filter_map(move |other| combine(one, other))))
}

/// `p ; q`
pub fn compose(p: &Value, q: &Value) -> Value {
    join(p, q, |(x, y), (also_y, z)| (y == also_y).then(|| Value::pair(x, z)))
}

pub fn override_with(old: &Value, new: &Value) -> Value {
    let replaced = domain(new);
    union([&filter(old, |maplet| !replaced.has(maplet.halves().0)), new])
}

/// What an arrow demands of a relation.
#[derive(Clone, Copy)]
pub struct Arrow {
    functional: bool,
    injective: bool,
    total: bool,
    surjective: bool,
}

impl Arrow {
    pub fn of(op: BinaryExprOp) -> Option<Self> {
        use BinaryExprOp::*;
        let functional = matches!(op, PFun | TFun | PInj | TInj | PSur | TSur | TBij);
        (functional || matches!(op, Rel | TRel | SRel | STRel)).then_some(Self {
            functional,
            injective: matches!(op, PInj | TInj | TBij),
            total: matches!(op, TRel | STRel | TFun | TInj | TSur | TBij),
            surjective: matches!(op, SRel | STRel | PSur | TSur | TBij),
        })
    }
}

/// A set that may be too large to list, though membership in it is easy to decide.
pub enum Space {
    Listed(Value),
    Subsets(Box<Space>),
    NonEmptySubsets(Box<Space>),
    Product(Box<Space>, Box<Space>),
    Relations(Arrow, Box<Space>, Box<Space>),
}

impl Space {
    pub fn contains(&self, value: &Value) -> bool {
        match self {
            Self::Listed(set) => set.has(value),
            Self::Subsets(of) => value.members().iter().all(|member| of.contains(member)),
            Self::NonEmptySubsets(of) => {
                !value.members().is_empty() && value.members().iter().all(|member| of.contains(member))
            }
            Self::Product(left, right) => left.contains(value.halves().0) && right.contains(value.halves().1),
            Self::Relations(arrow, from, to) => {
                value.maplets().all(|(x, y)| from.contains(x) && to.contains(y))
                    && (!arrow.functional || is_function(value))
                    && (!arrow.injective || is_function(&inverse(value)))
                    && (!arrow.total || domain(value) == from.list())
                    && (!arrow.surjective || range(value) == to.list())
            }
        }
    }

    pub fn list(&self) -> Value {
        let candidates = match self {
            Self::Listed(set) => return set.clone(),
            Self::Product(left, right) => return product(&left.list(), &right.list()),
            Self::Subsets(of) | Self::NonEmptySubsets(of) => subsets(&of.list()),
            Self::Relations(_, from, to) => subsets(&product(&from.list(), &to.list())),
        };
        filter(&candidates, |candidate| self.contains(candidate))
    }
}
