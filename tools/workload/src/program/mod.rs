//! Programs: calls with their arguments, and syzkaller's text form of them.

mod call;
mod layout;
mod parse;
mod print;
mod validate;
mod value;

pub use self::call::Call;
pub use self::layout::{any_type, parts, size_of};
pub(crate) use self::layout::{default_bytes, place_fields};
pub use self::validate::Invalid;
pub(crate) use self::value::repeated_unit;
pub use self::value::{Value, Variable};

/// The address that programs write for the start of the data area, as syzkaller's do.
const ADDRESS_BASE: u64 = 0x7f00_0000_0000;

/// Calls whose arguments fit their types, and whose variables are set before they are used.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Program {
    comments: Vec<String>,
    calls: Vec<Call>,
}

impl Program {
    /// The program of these calls, if they are valid.
    pub fn new(calls: Vec<Call>) -> Result<Self, Invalid> {
        validate::validate(&calls)?;
        Ok(Self { comments: Vec::new(), calls })
    }

    /// Its calls.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// Whether some call runs beside those that follow it.
    pub fn is_concurrent(&self) -> bool {
        self.calls.iter().any(|call| call.is_async)
    }

    /// Its calls, to make another program from.
    pub fn into_calls(self) -> Vec<Call> {
        self.calls
    }

    /// The comment lines above its first call, without `#`.
    pub fn comments(&self) -> &[String] {
        &self.comments
    }

    /// The same program, with each line of `text` as a comment above it in place of those that it had.
    pub fn with_comments(self, text: &str) -> Self {
        Self { comments: text.lines().map(|line| line.trim_end().to_owned()).collect(), ..self }
    }
}
