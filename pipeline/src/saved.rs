//! A trace in a file.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use trace::{ReadError, Reader, Record};

use crate::Error;

/// The records of a saved trace, with errors that name the file.
pub struct SavedTrace {
    path: PathBuf,
    reader: Reader,
    is_empty: bool,
    /// A trace has begun, and not ended.
    open: bool,
    /// A trace that had not ended was followed by another.
    interrupted: bool,
}

impl SavedTrace {
    /// Opens a binary or JSON Lines trace. `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let reader = if path == "-" {
            Reader::new(io::stdin())
        } else {
            Reader::new(File::open(path).map_err(|cause| Error::Open { path: path.into(), cause })?)
        };
        let reader = reader.map_err(|cause| failed(path, cause))?;
        Ok(Self { path: path.into(), reader, is_empty: true, open: false, interrupted: false })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The next record.
    #[inline]
    pub fn read(&mut self) -> Result<Option<&Record>, Error> {
        let Some(record) = self.reader.lend().map_err(|cause| failed(&self.path, cause))? else {
            return Ok(None);
        };
        self.interrupted |= self.open && matches!(record, Record::Initial(_));
        self.open = !matches!(record, Record::End { .. });
        self.is_empty = false;
        Ok(Some(record))
    }

    /// Whether the trace stops short of its end. The answer holds once all records have been read.
    pub fn is_cut(&self) -> bool {
        self.is_empty || self.open || self.interrupted
    }
}

fn failed(path: &Path, cause: ReadError) -> Error {
    match cause {
        ReadError::Io(cause) => Error::Open { path: path.into(), cause },
        ReadError::Line(mistake) => Error::Line(mistake.in_file(path)),
        cause => Error::Read { path: path.into(), cause },
    }
}
