//! Values and their types.
//!
//! A maplet is no value of its own. It is a *row* of values, one for each leaf of its type, so `a ↦ (b ↦ c)` has three
//! *columns*. A set is its members' rows, sorted and laid end to end.

use std::sync::Arc;

use smallvec::SmallVec;

/// One column of a row. Its type says what it means.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value {
    /// An integer, a boolean as 0 or 1, or the number of an element of a carrier set.
    Atom(i64),
    /// A set, from [`Value::set`].
    Set(Arc<[Value]>),
}

/// The columns of a value.
pub type Row = SmallVec<[Value; 3]>;

impl Value {
    /// The set of the rows in `columns`, each of which has `width` of them.
    pub fn set(width: usize, columns: &[Value]) -> Self {
        let mut rows: SmallVec<[&[Value]; 16]> = columns.chunks(width).collect();
        rows.sort_unstable();
        rows.dedup();
        Self::Set(rows.into_iter().flatten().cloned().collect())
    }

    /// The number, or 0 for a set.
    #[inline]
    pub fn atom(&self) -> i64 {
        if let Self::Atom(atom) = self { *atom } else { 0 }
    }

    /// The rows of a set, end to end.
    #[inline]
    pub fn members(&self) -> &[Value] {
        if let Self::Set(columns) = self { columns } else { &[] }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Atom(value.into())
    }
}

/// The type of an expression.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    /// `ℤ`.
    Integer,
    /// `BOOL`.
    Boolean,
    /// The carrier set with this index.
    Carrier(usize),
    /// `ℙ(T)`.
    Set(Arc<Type>),
    /// `T × U`.
    Pair(Arc<[Type; 2]>),
}

impl Type {
    /// The types of its columns.
    pub fn columns(&self) -> Vec<Type> {
        match self {
            Self::Pair(sides) => sides.iter().flat_map(Self::columns).collect(),
            other => vec![other.clone()],
        }
    }

    /// How many columns it has.
    pub fn width(&self) -> usize {
        if let Self::Pair(sides) = self { sides[0].width() + sides[1].width() } else { 1 }
    }

    /// The type of a set's members, or else the type itself.
    pub fn member(&self) -> &Type {
        if let Self::Set(member) = self { member } else { self }
    }

    /// The types of the two sides of a maplet.
    pub(crate) fn sides(&self) -> [&Type; 2] {
        if let Self::Pair(sides) = self { [&sides[0], &sides[1]] } else { [self; 2] }
    }

    pub(crate) fn has_integers(&self) -> bool {
        match self {
            Self::Integer => true,
            Self::Boolean | Self::Carrier(_) => false,
            Self::Set(member) => member.has_integers(),
            Self::Pair(sides) => sides.iter().any(Self::has_integers),
        }
    }
}
