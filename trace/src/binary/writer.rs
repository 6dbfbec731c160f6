//! Writes the binary form.

use std::io::{self, Write};

use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, compress_bound};

use super::columns::Sink;
use super::wire::Wire;
use super::{FORMAT_VERSION, MAGIC, MAX_FRAME, MAX_ITEMS};
use crate::Record;

/// A frame ends with the record that takes it to this size, which still fits a core's cache.
const FRAME: usize = 256 << 10;

/// Higher levels gain little here, since most of what is left is the noise in times.
const LEVEL: i32 = 1;

/// Writes records in the binary form. What was written since the last full frame reaches `out` only
/// on [`flush`](Self::flush).
pub struct BinaryWriter<W> {
    out: W,
    frame: Sink,
    compressor: Compressor<'static>,
    content: Vec<u8>,
    compressed: Vec<u8>,
    written: u64,
}

impl<W: Write> BinaryWriter<W> {
    /// Writes the header.
    pub fn new(mut out: W) -> io::Result<Self> {
        let header = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat();
        out.write_all(&header)?;
        let mut compressor = Compressor::new(LEVEL)?;
        compressor.set_parameter(CParameter::ChecksumFlag(true))?;
        let (content, compressed, written) = (Vec::new(), Vec::new(), header.len() as u64);
        Ok(Self { out, frame: Sink::default(), compressor, content, compressed, written })
    }

    /// Adds a record.
    #[inline]
    pub fn write(&mut self, record: &Record) -> io::Result<()> {
        record.put(&mut self.frame);
        if self.frame.len() >= FRAME { self.flush() } else { Ok(()) }
    }

    /// Ends the frame and writes it, so that every record so far survives a crash.
    pub fn flush(&mut self) -> io::Result<()> {
        if self.frame.len() == 0 {
            return Ok(());
        }
        let items = self.frame.items;
        self.frame.drain_into(&mut self.content);
        let bound = compress_bound(self.content.len());
        if bound > MAX_FRAME || items > MAX_ITEMS {
            return Err(io::Error::other(
                "a directory's listing is larger than 256 MiB or 8,000,000 entries",
            ));
        }
        self.compressed.clear();
        self.compressed.reserve(bound);
        let length = self.compressor.compress_to_buffer(&self.content, &mut self.compressed)? as u32;
        self.out.write_all(&length.to_le_bytes())?;
        self.out.write_all(&self.compressed)?;
        self.written += 4 + u64::from(length);
        self.out.flush()
    }

    /// The bytes that have reached `out`.
    pub fn written(&self) -> u64 {
        self.written
    }

    /// The destination.
    pub fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    /// Flushes, and gives `out` back.
    pub fn finish(mut self) -> io::Result<W> {
        self.flush()?;
        Ok(self.out)
    }
}
