//! Reads the binary form.

use std::io::Read;

use support::frames::FrameReader;

use super::FORMAT;
use super::columns::{Malformed, Source};
use super::wire::Wire;
use crate::{Call, Operation, ReadError, Record};

pub(crate) struct BinaryReader<R> {
    frames: FrameReader<R>,
    frame: Source,
    /// The last operation, the last call in flight and the last other record. The next of each kind takes its place.
    records: [Record; 3],
}

impl<R: Read> BinaryReader<R> {
    pub fn new(input: R) -> Result<Self, ReadError> {
        let records =
            [Record::Operation(Operation::blank()), Record::InFlight(Call::blank()), Record::Remounted];
        Ok(Self { frames: FrameReader::new(input, FORMAT)?, frame: Source::default(), records })
    }

    #[inline]
    pub fn read(&mut self) -> Result<Option<&mut Record>, ReadError> {
        while self.frame.remaining() == 0 {
            let Some(content) = self.frames.read()? else { return Ok(None) };
            self.frame =
                Source::new(content.into(), self.frames.version()).map_err(|Malformed| self.damaged())?;
        }
        // The first two variants are stored under the numbers of their places here.
        let kind = usize::from(self.frame.peek().min(2));
        let read = match (kind, &mut self.records[kind]) {
            (0, Record::Operation(operation)) => {
                self.frame.number().and_then(|_| operation.overwrite(&mut self.frame))
            }
            (1, Record::InFlight(call)) => self.frame.number().and_then(|_| call.overwrite(&mut self.frame)),
            (_, other) => Record::get(&mut self.frame).map(|record| *other = record),
        };
        read.map_err(|Malformed| self.damaged())?;
        Ok(Some(&mut self.records[kind]))
    }

    fn damaged(&self) -> ReadError {
        ReadError::Damaged(self.frames.frame_start())
    }
}
