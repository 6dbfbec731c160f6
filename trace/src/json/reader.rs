//! Reads JSON Lines, however an editor saved them.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use serde::de::{DeserializeOwned, IgnoredAny};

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
        // Each of several files that were joined may have begun with the mark.
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        let record = match serde_json::from_slice(line) {
            Ok(keys) => parse(line, &keys),
            Err(error) if error.is_eof() && !line.ends_with(b"\n") => return Ok(None),
            Err(error) if error.is_eof() => Err((
                line.trim_ascii_end().len() + 1,
                "the record does not end on its line (`jq -c` joins one)".into(),
            )),
            Err(_) if line.contains(&0) => Err((1, "this is not text in UTF-8; save it as that".into())),
            Err(error) => Err((error.column().max(1), "this is not a JSON object".into())),
        };
        record.map(Some).map_err(|(column, problem)| ReadError::Line { number: self.number, column, problem })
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
                    return Err(ReadError::Line { number: self.number, column: 1, problem });
                }
                _ if self.line.trim_ascii().is_empty() => {}
                _ => return Ok(true),
            }
        }
    }
}

/// A column, and what is wrong there.
type Mistake = (usize, String);

fn parse(line: &[u8], keys: &BTreeMap<String, IgnoredAny>) -> Result<Record, Mistake> {
    let record = if keys.contains_key("op") {
        typed::<OperationObject>(line)?.into_operation().map(Record::Operation)
    } else if keys.len() == 1 {
        typed::<Tagged>(line)?.into_record()
    } else {
        Err("this is no record of a trace: it has neither `op` nor a single key".into())
    };
    record.map_err(|problem| (1, problem))
}

/// An error names the key that it is about.
fn typed<T: DeserializeOwned>(line: &[u8]) -> Result<T, Mistake> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(line)).map_err(|error| {
        let (message, column) = (error.to_string(), error.inner().column());
        (column.max(1), message.trim_end_matches(&format!(" at line 1 column {column}")).into())
    })
}
