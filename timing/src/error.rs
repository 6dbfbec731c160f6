//! Mistakes in a file.

/// A mistake in a file, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct TextError {
    /// From 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    /// What is wrong, and what to write.
    pub message: String,
}

/// A mistake at a byte of the text.
#[derive(Debug)]
pub(crate) struct Mistake {
    offset: usize,
    message: String,
}

impl Mistake {
    pub fn at(offset: usize, message: impl ToString) -> Self {
        Self { offset, message: message.to_string() }
    }

    pub fn locate(self, text: &str) -> TextError {
        let before = &text[..text.floor_char_boundary(self.offset)];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        TextError {
            line: before.matches('\n').count() + 1,
            column: last_line.chars().count() + 1,
            message: self.message,
        }
    }
}

/// Fails at `offset` unless the condition holds.
macro_rules! require {
    ($condition:expr, $offset:expr, $($message:tt)*) => {
        match $condition {
            true => {}
            false => return Err($crate::error::Mistake::at($offset, format!($($message)*))),
        }
    };
}

pub(crate) use require;
