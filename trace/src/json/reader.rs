//! Reads JSON Lines, however an editor saved them.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Tagged;
use super::call::OperationObject;
use crate::{ReadError, Record};

/// The most bytes in a line. Only the listing of a huge directory comes near.
const MAX_LINE: u64 = 256 << 20;

pub(crate) struct LineReader<R> {
    input: BufReader<DecodeReaderBytes<R, Vec<u8>>>,
    line: Vec<u8>,
    number: u64,
    started: bool,
}

impl<R: Read> LineReader<R> {
    pub fn new(input: R) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        Self { input: BufReader::new(text), line: Vec::new(), number: 0, started: false }
    }

    pub fn read(&mut self) -> Result<Option<Record>, ReadError> {
        if !self.next_line()? {
            return if self.started { Ok(None) } else { Err(ReadError::Empty) };
        }
        self.started = true;
        let record = match serde_json::from_slice(&self.line) {
            Ok(value) => parse(value),
            Err(error) if error.is_eof() && !self.line.ends_with(b"\n") => return Ok(None),
            Err(error) if error.is_eof() => {
                Err("the record does not end on its line (`jq -c` joins one)".into())
            }
            Err(error) => Err(format!("this is not JSON at column {}", error.column())),
        };
        record.map(Some).map_err(|problem| ReadError::Line { number: self.number, problem })
    }

    /// Reads up to a line that is not blank, and tells whether there was one.
    fn next_line(&mut self) -> Result<bool, ReadError> {
        loop {
            self.line.clear();
            self.number += 1;
            // Looking before reading refuses a large file of another kind at once.
            let first = self.input.fill_buf()?.trim_ascii_start().first();
            if !self.started && first.is_some_and(|&first| first != b'{') {
                return Err(ReadError::NotATrace);
            }
            match self.input.by_ref().take(MAX_LINE).read_until(b'\n', &mut self.line)? as u64 {
                0 => return Ok(false),
                MAX_LINE => {
                    let problem = "the line is longer than 256 MiB".into();
                    return Err(ReadError::Line { number: self.number, problem });
                }
                _ if self.line.trim_ascii().is_empty() => {}
                _ => return Ok(true),
            }
        }
    }
}

fn parse(value: Value) -> Result<Record, String> {
    match value.as_object() {
        Some(object) if object.contains_key("op") => {
            typed::<OperationObject>(value)?.into_operation().map(Record::Operation)
        }
        Some(object) if object.len() == 1 => typed::<Tagged>(value)?.into_record(),
        _ => Err("this is no record of a trace: it has neither `op` nor a single key".into()),
    }
}

/// An error names the key that it is about.
fn typed<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}
