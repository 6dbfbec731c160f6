//! A stream of bytes in the frames of a trace file: a 32-bit length, then that many bytes of zstd with
//! a checksum. No frame refers to another, so a cut file loses only its tail.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{CParameter, compress_bound};

use super::VERSION;
use crate::error::{Error, Result};

const MAGIC: &[u8; 8] = b"\x89KVR\r\n\x1a\n";
const HEADER: u64 = MAGIC.len() as u64 + 4;
/// The most bytes that a frame holds.
pub(crate) const FRAME: usize = 512 << 10;

/// How hard to compress, as a level of zstd.
#[derive(Clone, Copy)]
pub(crate) enum Effort {
    Usual = 1,
    /// For mapped files: a short command would otherwise end long before its libraries were saved.
    Least = -8,
}

pub(crate) struct FrameWriter {
    path: PathBuf,
    file: File,
    compressor: Compressor<'static>,
    frame: Vec<u8>,
}

impl FrameWriter {
    /// Makes a new file that only its owner can read.
    pub fn create(path: &Path, effort: Effort) -> Result<Self> {
        let create = || {
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
            file.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
            let mut compressor = Compressor::new(effort as i32)?;
            compressor.set_parameter(CParameter::ChecksumFlag(true))?;
            Ok(Self { path: path.into(), file, compressor, frame: Vec::with_capacity(compress_bound(FRAME)) })
        };
        create().map_err(Error::writing(path))
    }

    /// Writes `content` as one frame for each [`FRAME`] bytes or part of that.
    pub fn write(&mut self, content: &[u8]) -> Result<()> {
        let written = content.chunks(FRAME).try_for_each(|part| {
            self.frame.clear();
            let length = self.compressor.compress_to_buffer(part, &mut self.frame)? as u32;
            self.file.write_all(&length.to_le_bytes())?;
            self.file.write_all(&self.frame)
        });
        written.map_err(Error::writing(&self.path))
    }
}

pub(crate) struct FrameReader {
    path: PathBuf,
    file: File,
    decompressor: Decompressor<'static>,
    /// Where the last frame starts, and where the next does.
    start: u64,
    next: u64,
}

impl FrameReader {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(Error::reading(path))?;
        let mut reader =
            Self { path: path.into(), file, decompressor: Decompressor::new()?, start: 0, next: HEADER };
        let header = reader.take(HEADER)?.ok_or_else(|| reader.cut())?;
        match header.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk).copied().map(u32::from_le_bytes) {
            Some(VERSION) => Ok(reader),
            Some(version) => Err(Error::Version { path: path.into(), version }),
            None => Err(reader.damaged()),
        }
    }

    /// The content of the next frame, or `None` where the file ends or is cut.
    pub fn read(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(length) = self.length()? else { return Ok(None) };
        let Some(frame) = self.take(length)? else { return Ok(None) };
        self.decompressor.decompress(&frame, FRAME).map(Some).map_err(|_| self.damaged())
    }

    /// Passes over frames without reading them.
    pub fn skip(&mut self, frames: u64) -> Result<()> {
        for _ in 0..frames {
            let Some(_) = self.length()? else { break };
            self.file.seek(SeekFrom::Start(self.next)).map_err(Error::reading(&self.path))?;
        }
        Ok(())
    }

    /// The error for a fault in the last frame.
    pub fn damaged(&self) -> Error {
        Error::Damaged { path: self.path.clone(), offset: self.start }
    }

    /// The error for a value of more bytes than can be allocated.
    pub fn too_large(&self, bytes: u64) -> Error {
        Error::TooLarge { path: self.path.clone(), bytes }
    }

    /// The error for a file that should not have ended.
    pub fn cut(&self) -> Error {
        Error::Cut(self.path.clone())
    }

    fn length(&mut self) -> Result<Option<u64>> {
        let Some(word) = self.take(4)?.and_then(|word| word.first_chunk().copied()) else { return Ok(None) };
        let length = u32::from_le_bytes(word);
        (self.start, self.next) = (self.next, self.next + 4 + u64::from(length));
        if length as usize > compress_bound(FRAME) { Err(self.damaged()) } else { Ok(Some(length.into())) }
    }

    fn take(&mut self, length: u64) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::with_capacity(length as usize);
        (&self.file).take(length).read_to_end(&mut bytes).map_err(Error::reading(&self.path))?;
        Ok((bytes.len() as u64 == length).then_some(bytes))
    }
}
