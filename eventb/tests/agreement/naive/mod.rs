//! The oracle: an evaluator that walks rossi's syntax tree and takes each operator from its definition.
//! It shares no code with the crate under test.
//!
//! An ill-defined formula has the value `None`, and the connectives follow Kleene's logic. They stop at
//! the first operand that decides them, and quantifiers try every instance. So the evaluator meets an
//! ill-defined subexpression where Event-B's well-definedness condition is false.
//!
//! Every set is finite here. `ℤ` ends at [`INTEGERS_END`], and an unbounded carrier set is a pool with
//! elements to spare. The tests use such sets only where the missing members make no difference.

mod expression;
mod machine;
mod predicate;
mod quantifier;
mod sets;
mod value;

use std::collections::BTreeMap;

pub use machine::{Effect, Machine};
pub use value::Value;

/// The values of carrier sets, constants, variables and parameters.
pub type Names = BTreeMap<String, Value>;

/// Arithmetic beyond this counts as ill-defined, which keeps every value far from the ends of `ℤ`.
const LARGEST_RESULT: i64 = 30;
const INTEGERS_END: i64 = 50;

/// What a formula came to.
#[derive(Clone, Copy, Debug)]
pub struct Evaluated<T> {
    pub value: Option<T>,
    /// No subexpression on the way was ill-defined.
    pub well_defined: bool,
}

pub struct Evaluator<'a> {
    names: &'a Names,
    /// The values of the bound identifiers, innermost last.
    bound: Vec<Value>,
    well_defined: bool,
}

pub fn evaluate<T>(names: &Names, formula: impl FnOnce(&mut Evaluator) -> Option<T>) -> Evaluated<T> {
    let mut evaluator = Evaluator { names, bound: Vec::new(), well_defined: true };
    let value = formula(&mut evaluator);
    Evaluated { value, well_defined: evaluator.well_defined }
}
