//! Reads a trace in either stored form.

use std::io::{self, Cursor, Read};

use crate::Record;
use crate::binary::{FORMAT_VERSION, FrameReader, MAGIC};
use crate::json::LineReader;

/// Why a trace cannot be read. A cut is no error: the records just stop before [`Record::End`].
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// The system refused.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// There is nothing in it.
    #[error("it is empty; make a trace with `kverdict record`")]
    Empty,
    /// It is something else.
    #[error("it is not a trace; give what `kverdict record` or `kverdict show --json` wrote")]
    NotATrace,
    /// It has this other version.
    #[error(
        "its format is version {0}, and this kverdict reads version {FORMAT_VERSION}; \
         use the kverdict that recorded it"
    )]
    Version(u32),
    /// The frame at this offset fails its checksum, or holds no records.
    #[error("it is damaged at byte {0}; copy it again, or cut it there with `head -c {0}` to read the rest")]
    Damaged(u64),
    /// A line of JSON is not a record.
    #[error("line {number}: {problem}")]
    Line {
        /// Which one, from 1.
        number: u64,
        /// What is wrong with it.
        problem: String,
    },
}

type Input = Box<dyn Read + Send>;

/// The records of a binary or JSON Lines trace.
pub struct Reader(Form);

enum Form {
    Binary(Box<FrameReader<Input>>),
    Json(Box<LineReader<Input>>),
}

impl Reader {
    /// Tells the form by the first bytes. `input` needs no buffer.
    pub fn new(mut input: impl Read + Send + 'static) -> Result<Self, ReadError> {
        let mut start = Vec::new();
        input.by_ref().take(MAGIC.len() as u64).read_to_end(&mut start)?;
        if start.is_empty() {
            return Err(ReadError::Empty);
        }
        Ok(Self(if MAGIC.starts_with(&start) {
            Form::Binary(Box::new(FrameReader::new(Box::new(input) as Input)?))
        } else {
            Form::Json(Box::new(LineReader::new(Box::new(Cursor::new(start).chain(input)) as Input)))
        }))
    }

    /// The next record. Its byte strings share the memory of a whole frame, so copy those that you keep.
    #[inline]
    pub fn read(&mut self) -> Result<Option<Record>, ReadError> {
        match &mut self.0 {
            Form::Binary(frames) => frames.read(),
            Form::Json(lines) => lines.read(),
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Record, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
