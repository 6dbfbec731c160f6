//! State that is kept outside the animator.

use smallvec::SmallVec;

use crate::{Known, Stop, Value};

/// Rows, end to end.
pub type Rows = SmallVec<[Value; 8]>;

/// The system that a model describes, as far as it is known apart from the model's events. `()` knows nothing.
///
/// A variable is given by its index. `given` has an item for each of its columns: the value that is looked for, or none.
pub trait World {
    /// Adds at least those rows of a mirrored variable that match. An error says that there may be more of them.
    fn rows(&self, _variable: usize, _given: &[Option<Value>], _rows: &mut Rows) -> Known<()> {
        Ok(())
    }

    /// A faster way to the same, for a mirrored variable that is a set of single values or a function of one: the last
    /// column of the row that begins with `key`, if it has that row. Any other variable has no answer.
    fn row_at(&self, _variable: usize, _key: &Value) -> Option<Known<Option<Value>>> {
        None
    }

    /// Why the matching rows of any other variable may be out of date, if they may.
    fn doubt(&self, _variable: usize, _given: &[Option<Value>]) -> Option<Stop> {
        None
    }

    /// The name of one of its own elements, escaped.
    fn name(&self, element: i64) -> String {
        format!("#{element}")
    }
}

impl World for () {}
