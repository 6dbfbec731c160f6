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

pub(crate) const MAX_NAME: usize = 100;

/// A name in quotes, which stays one line of plain text in every report and export.
pub(crate) fn plain_name(name: &str, offset: usize) -> Result<String, Mistake> {
    require!((1..=MAX_NAME).contains(&name.chars().count()), offset, "a name has 1 to {MAX_NAME} characters");
    // These break a line or reorder the text after them, and XML has no way to write the last two.
    let is_odd = |c: &char| {
        c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
    };
    match name.chars().find(is_odd) {
        Some(odd) => {
            Err(Mistake::at(offset, format!("a name cannot hold control characters; remove {odd:?}")))
        }
        None => Ok(name.into()),
    }
}
