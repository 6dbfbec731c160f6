//! Reads the binary form.

use std::io::{self, Read};

use zstd::bulk::Decompressor;
use zstd::zstd_safe::get_frame_content_size;

use super::columns::{Malformed, Source};
use super::wire::Wire;
use super::{FORMAT_VERSION, MAGIC, MAX_FRAME};
use crate::{ReadError, Record};

/// Reads records frame by frame, and stops quietly where the input is cut.
pub(crate) struct FrameReader<R> {
    input: R,
    frame: Source,
    decompressor: Decompressor<'static>,
    buffer: Vec<u8>,
    /// How far into the file `input` is.
    position: u64,
    /// Where `frame` starts in the file.
    frame_start: u64,
}

impl<R: Read> FrameReader<R> {
    /// `input` is past the magic number.
    pub fn new(input: R) -> Result<Self, ReadError> {
        let (decompressor, position) = (Decompressor::new()?, MAGIC.len() as u64);
        let (frame, buffer) = (Source::default(), Vec::new());
        let mut reader = Self { input, frame, decompressor, buffer, position, frame_start: position };
        reader.check_version().map(|()| reader)
    }

    fn check_version(&mut self) -> Result<(), ReadError> {
        match self.word()? {
            Some(version) if version != FORMAT_VERSION => Err(ReadError::Version(version)),
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn read(&mut self) -> Result<Option<Record>, ReadError> {
        while self.frame.remaining() == 0 {
            if !self.next_frame()? {
                return Ok(None);
            }
        }
        match Record::get(&mut self.frame) {
            Ok(record) => Ok(Some(record)),
            Err(Malformed) => Err(ReadError::Damaged(self.frame_start)),
        }
    }

    /// Whether there is more to read.
    fn next_frame(&mut self) -> Result<bool, ReadError> {
        self.frame_start = self.position;
        let Some(length) = self.word()? else { return Ok(false) };
        // Traces may be joined with `cat`. No frame is as long as the start of the magic number says.
        if MAGIC.starts_with(&self.buffer) && self.fill(4)? && MAGIC.ends_with(&self.buffer) {
            return self.check_version().map(|()| true);
        }
        if length as usize > MAX_FRAME {
            return Err(ReadError::Damaged(self.frame_start));
        }
        if !self.fill(length.into())? {
            return Ok(false);
        }
        self.frame = self.decompress().map_err(|Malformed| ReadError::Damaged(self.frame_start))?;
        Ok(true)
    }

    fn decompress(&mut self) -> Result<Source, Malformed> {
        let size = get_frame_content_size(&self.buffer).ok().flatten();
        let size = size.filter(|&size| size <= MAX_FRAME as u64).ok_or(Malformed)?;
        let content = self.decompressor.decompress(&self.buffer, size as usize).map_err(|_| Malformed)?;
        Source::new(content.into())
    }

    fn word(&mut self) -> io::Result<Option<u32>> {
        self.fill(4)?;
        Ok(self.buffer.first_chunk().copied().map(u32::from_le_bytes))
    }

    /// Whether the buffer now holds the next `length` bytes.
    fn fill(&mut self, length: u64) -> io::Result<bool> {
        self.buffer.clear();
        let got = self.input.by_ref().take(length).read_to_end(&mut self.buffer)? as u64;
        self.position += got;
        Ok(got == length)
    }
}
