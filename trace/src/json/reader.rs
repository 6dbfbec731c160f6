//! Reads the records of a trace from JSON Lines.

use std::collections::BTreeMap;
use std::io::Read;

use serde::de::{DeserializeOwned, IgnoredAny};

use super::call::OperationObject;
use super::{Lines, Tagged};
use crate::{ReadError, Record};

/// The limit of a line. Only the listing of a huge directory comes near.
const LINE_MEBIBYTES: u64 = 256;

pub(crate) struct LineReader<R> {
    lines: Lines<R>,
    started: bool,
}

impl<R: Read> LineReader<R> {
    pub fn new(input: R) -> Self {
        Self { lines: Lines::new(input, LINE_MEBIBYTES), started: false }
    }

    pub fn read(&mut self) -> Result<Option<Record>, ReadError> {
        // Looking before reading refuses a large file of another kind at once.
        if !self.started && self.lines.peek()?.is_some_and(|first| first != b'{') {
            return Err(ReadError::NotATrace);
        }
        let Some(line) = self.lines.read()? else {
            return if self.started { Ok(None) } else { Err(ReadError::Empty) };
        };
        self.started = true;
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
        record.map(Some).map_err(|(column, problem)| self.lines.error(column, problem))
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
