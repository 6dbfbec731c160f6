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
    /// One that had not ended was followed by another.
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
        match reader {
            Ok(reader) => {
                Ok(Self { path: path.into(), reader, is_empty: true, open: false, interrupted: false })
            }
            Err(cause) => Err(failed(path, cause)),
        }
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The next record.
    #[inline]
    pub fn read(&mut self) -> Result<Option<Record>, Error> {
        let record = self.reader.read().map_err(|cause| failed(&self.path, cause))?;
        if let Some(record) = &record {
            self.interrupted |= self.open && matches!(record, Record::Initial(_));
            self.open = !matches!(record, Record::End { .. });
            self.is_empty = false;
        }
        Ok(record)
    }

    /// Once all is read: whether the trace stops short of its end.
    pub fn is_cut(&self) -> bool {
        self.is_empty || self.open || self.interrupted
    }
}

fn failed(path: &Path, cause: ReadError) -> Error {
    match cause {
        ReadError::Io(cause) => Error::Open { path: path.into(), cause },
        cause => Error::Read { path: path.into(), cause },
    }
}
