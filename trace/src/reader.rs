//! Reads a trace in either stored form.

use std::io::{self, Cursor, Read};

use support::diagnostic::Diagnostic;
use support::frames::FrameError;
use support::input::LineError;

use crate::Record;
use crate::binary::{BinaryReader, FORMAT};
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
        "its format is version {0}, and this kverdict reads up to version {current}; \
         use the kverdict that recorded it", current = FORMAT.version
    )]
    Version(u32),
    /// The frame at this offset fails its checksum, holds no records, or is past a limit.
    #[error(
        "it is damaged at byte {0}, or has a frame there of over 256 MiB or 8,000,000 items; \
         copy it again, or cut it there with `head -c {0}` to read the rest"
    )]
    Damaged(u64),
    /// A line of JSON is not a record.
    #[error(transparent)]
    Line(Box<Diagnostic>),
}

impl From<LineError> for ReadError {
    fn from(error: LineError) -> Self {
        match error {
            LineError::Io(cause) => Self::Io(cause),
            LineError::Mistake(mistake) => Self::Line(mistake.into()),
        }
    }
}

impl From<FrameError> for ReadError {
    fn from(error: FrameError) -> Self {
        match error {
            FrameError::Io(cause) => Self::Io(cause),
            FrameError::Version(version) => Self::Version(version),
            FrameError::Damaged(offset) => Self::Damaged(offset),
        }
    }
}

type Input = Box<dyn Read + Send>;

/// The records of a binary or JSON Lines trace.
pub struct Reader(Form);

enum Form {
    Binary(Box<BinaryReader<Input>>),
    /// With the last record.
    Json(Box<(LineReader<Input>, Option<Record>)>),
}

impl Reader {
    /// Tells the form by the first bytes. `input` needs no buffer.
    pub fn new(mut input: impl Read + Send + 'static) -> Result<Self, ReadError> {
        let mut start = Vec::new();
        input.by_ref().take(FORMAT.magic.len() as u64).read_to_end(&mut start)?;
        if start.is_empty() {
            return Err(ReadError::Empty);
        }
        let is_binary = FORMAT.magic.starts_with(&start);
        let input: Input = Box::new(Cursor::new(start).chain(input));
        Ok(Self(if is_binary {
            Form::Binary(Box::new(BinaryReader::new(input)?))
        } else {
            Form::Json(Box::new((LineReader::new(input), None)))
        }))
    }

    /// The next record. Its byte strings share the memory of a whole frame, so copy those that you keep.
    #[inline]
    pub fn read(&mut self) -> Result<Option<Record>, ReadError> {
        Ok(self.lend()?.map(|record| std::mem::replace(record, Record::Remounted)))
    }

    /// The next record, in a place that a later one will take. That is faster than [`read`](Self::read).
    #[inline]
    pub fn lend(&mut self) -> Result<Option<&mut Record>, ReadError> {
        match &mut self.0 {
            Form::Binary(frames) => frames.read(),
            Form::Json(lines) => {
                lines.1 = lines.0.read()?;
                Ok(lines.1.as_mut())
            }
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Record, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}
