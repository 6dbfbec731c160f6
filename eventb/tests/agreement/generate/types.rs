//! The types of random formulas, and random values of them.

use std::fmt;

use fastrand::Rng;

use crate::naive::Value;

pub const CARRIER_SETS: [(&str, &[&str]); 2] = [("A", &["a1", "a2", "a3"]), ("B", &["b1", "b2"])];

#[derive(Clone, PartialEq, Debug)]
pub enum Type {
    Bool,
    Int,
    /// An index into [`CARRIER_SETS`].
    Carrier(usize),
    Pair(Box<Type>, Box<Type>),
    Set(Box<Type>),
}

pub const A: Type = Type::Carrier(0);
pub const B: Type = Type::Carrier(1);

pub fn pair(left: &Type, right: &Type) -> Type {
    Type::Pair(Box::new(left.clone()), Box::new(right.clone()))
}

pub fn set(member: &Type) -> Type {
    Type::Set(Box::new(member.clone()))
}

pub fn relation(from: &Type, to: &Type) -> Type {
    set(&pair(from, to))
}

impl Type {
    /// Whether the type has at most `limit` values.
    pub fn is_within(&self, limit: u32) -> bool {
        self.size() <= f64::from(limit)
    }

    fn size(&self) -> f64 {
        match self {
            Self::Bool => 2.0,
            Self::Int => f64::INFINITY,
            Self::Carrier(index) => CARRIER_SETS[*index].1.len() as f64,
            Self::Pair(left, right) => left.size() * right.size(),
            Self::Set(member) => member.size().exp2(),
        }
    }

    pub fn random_value(&self, rng: &mut Rng) -> Value {
        match self {
            Self::Bool => Value::Bool(rng.bool()),
            Self::Int => Value::Int(if rng.u8(..8) == 0 { rng.i64(-3..8) } else { rng.i64(0..4) }),
            Self::Carrier(index) => Value::element(rng.choice(CARRIER_SETS[*index].1).expect("an element")),
            Self::Pair(left, right) => Value::pair(&left.random_value(rng), &right.random_value(rng)),
            Self::Set(member) => Value::set((0..rng.usize(..5)).map(|_| member.random_value(rng))),
        }
    }

    /// A value in Event-B's notation, whose type needs no context.
    pub fn write(&self, value: &Value) -> String {
        match self {
            Self::Pair(left, right) => {
                format!("({} ↦ {})", left.write(value.halves().0), right.write(value.halves().1))
            }
            Self::Set(_) if value.members().is_empty() => format!("(∅ ⦂ {self})"),
            Self::Set(member) => {
                let members: Vec<String> = value.members().iter().map(|it| member.write(it)).collect();
                format!("{{{}}}", members.join(", "))
            }
            _ => format!("{value:?}"),
        }
    }
}

/// The set of all the type's values.
impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => out.write_str("BOOL"),
            Self::Int => out.write_str("ℤ"),
            Self::Carrier(index) => out.write_str(CARRIER_SETS[*index].0),
            Self::Pair(left, right) => write!(out, "({left} × {right})"),
            Self::Set(member) => write!(out, "ℙ({member})"),
        }
    }
}
