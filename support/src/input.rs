//! Reads a user's text, however an editor saved it.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::diagnostic::Diagnostic;

/// Drops a byte order mark, and turns UTF-16 into UTF-8. Other bytes pass unchecked, so that the caller can
/// point at one that is wrong.
pub fn decoded<R: Read>(input: R) -> DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// Why a file of lines cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum LineError {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A line is wrong.
    #[error(transparent)]
    Mistake(#[from] Diagnostic),
}

/// The lines of a file that may be too large for memory, such as one of JSON Lines.
pub struct Lines<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    line: Vec<u8>,
    number: usize,
    limit_mebibytes: u64,
}

impl<R: Read> Lines<R> {
    /// A line that is longer than the limit is an error.
    pub fn new(input: R, limit_mebibytes: u64) -> Self {
        Self { input: BufReader::new(decoded(input)), line: Vec::new(), number: 0, limit_mebibytes }
    }

    /// The next byte that is not white space, if one read shows it.
    pub fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.input.fill_buf()?.trim_ascii_start().first().copied())
    }

    /// The next line that is not blank, with its line end if it has one.
    pub fn read(&mut self) -> Result<Option<&[u8]>, LineError> {
        let limit = self.limit_mebibytes << 20;
        loop {
            self.line.clear();
            self.number += 1;
            match self.input.by_ref().take(limit).read_until(b'\n', &mut self.line)? as u64 {
                0 => return Ok(None),
                length if length == limit => {
                    let message = format!("the line is longer than {} MiB", self.limit_mebibytes);
                    return Err(self.locate(Diagnostic::new(&self.line, 0, message)));
                }
                _ if self.line.trim_ascii().is_empty() => {}
                _ => return Ok(Some(&self.line)),
            }
        }
    }

    /// The line that was read last, with its number.
    pub fn last(&self) -> (usize, &[u8]) {
        (self.number, &self.line)
    }

    /// Gives a mistake in the line that was read last that line's number in the file.
    pub fn locate(&self, mut mistake: Diagnostic) -> LineError {
        mistake.line = self.number;
        mistake.into()
    }
}
