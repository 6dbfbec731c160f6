//! The third truth value: why a formula has no value.

use crate::Site;

/// Why a formula has no value. If there are several reasons, the first of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    /// The [`World`](crate::World) does not know, for the reason that it numbers so.
    Unknown(u8),
    /// It rests on an omitted parameter to which the guards give no single value.
    Unsolved,
    /// It rests on a variable to which `:∈` or `:∣` may have given several values.
    Unchosen,
    /// It rests on a result that a failed call lacks.
    Absent,
    /// The model is at fault.
    Flawed(Flaw, Site),
}

/// A value, or why there is none.
pub type Known<T> = Result<T, Stop>;

/// What is wrong with an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Flaw {
    /// `f(x)` has no value.
    #[error("is ill-defined: a function is applied outside its domain")]
    OutsideDomain,
    /// `f(x)` has several.
    #[error("is ill-defined: a relation is applied where it has several values")]
    NoFunction,
    /// `÷` by 0.
    #[error("is ill-defined: it divides by zero")]
    DivisionByZero,
    /// `mod` or `^` outside its domain.
    #[error("is ill-defined: `mod` and `^` take no negative number, and `mod` takes no divisor of 0")]
    Negative,
    /// `min`, `max` or `inter` of `∅`.
    #[error("is ill-defined: `min`, `max` and `inter` take no empty set")]
    Empty,
    /// An integer needs more than 64 bits.
    #[error("cannot be evaluated: an integer needs more than 64 bits")]
    Overflow,
    /// A variable ranges over an infinite set.
    #[error(
        "cannot be evaluated: it ranges over a set without end; bound it, or list the members of its carrier set"
    )]
    Unbounded,
    /// The evaluation met its limit.
    #[error("cannot be evaluated: it takes more than 16 million steps")]
    TooLong,
}

impl Flaw {
    /// Whether Event-B itself gives the expression no meaning.
    pub fn is_ill_defined(self) -> bool {
        self < Self::Overflow
    }
}

/// Kleene's "or" over values that are worked out one at a time.
#[derive(Default)]
pub(crate) struct Any(Option<Stop>);

impl Any {
    /// Takes the next value, and says whether it settles the whole.
    #[inline]
    pub fn take(&mut self, value: Known<bool>) -> bool {
        value.unwrap_or_else(|stop| {
            self.0 = Some(self.0.map_or(stop, |earlier| earlier.min(stop)));
            false
        })
    }

    /// The value, if none was true.
    #[inline]
    pub fn otherwise(self) -> Known<bool> {
        self.0.map_or(Ok(false), Err)
    }

    #[inline]
    pub fn of(values: impl IntoIterator<Item = Known<bool>>) -> Known<bool> {
        let mut any = Self::default();
        if values.into_iter().any(|value| any.take(value)) { Ok(true) } else { any.otherwise() }
    }
}

/// Kleene's "and".
#[inline]
pub(crate) fn all(values: impl IntoIterator<Item = Known<bool>>) -> Known<bool> {
    Any::of(values.into_iter().map(|value| value.map(|value| !value))).map(|failed| !failed)
}
