//! The lines of a file of JSON Lines, however an editor saved it.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::ReadError;

pub(crate) struct Lines<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    line: Vec<u8>,
    number: u64,
    /// The limit of a line.
    mebibytes: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R, mebibytes: u64) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        Self { input: BufReader::new(text), line: Vec::new(), number: 0, mebibytes }
    }

    /// The next byte that is not white space, if one read shows it.
    pub fn peek(&mut self) -> io::Result<Option<u8>> {
        Ok(self.input.fill_buf()?.trim_ascii_start().first().copied())
    }

    /// The next line that is not blank, with its line end if it has one.
    pub fn read(&mut self) -> Result<Option<&[u8]>, ReadError> {
        let limit = self.mebibytes << 20;
        loop {
            self.line.clear();
            self.number += 1;
            match self.input.by_ref().take(limit).read_until(b'\n', &mut self.line)? as u64 {
                0 => return Ok(None),
                length if length == limit => {
                    return Err(self.error(1, format!("the line is longer than {} MiB", self.mebibytes)));
                }
                _ if self.line.trim_ascii().is_empty() => {}
                // Each of several files that were joined may have begun with the mark.
                _ => return Ok(Some(self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line))),
            }
        }
    }

    /// An error in the line that was read last.
    pub fn error(&self, column: usize, problem: String) -> ReadError {
        ReadError::Line { number: self.number, column, problem }
    }
}
