//! The binary form: a magic number, a version, then frames.
//!
//! A frame is a 32-bit length and that many bytes of zstd, checksum included. It holds whole records
//! and refers to no other frame, so a cut file loses only its tail.

mod columns;
mod operation;
mod reader;
mod records;
mod wire;
mod writer;

pub(crate) use reader::FrameReader;
pub use writer::BinaryWriter;

/// Like PNG's: not ASCII, so that no tool takes it for text, and broken by any newline conversion.
pub(crate) const MAGIC: &[u8; 8] = b"\x89KVT\r\n\x1a\n";

/// The version that this build reads and writes.
pub const FORMAT_VERSION: u32 = 1;

/// The most bytes in a frame, compressed or not. Only the listing of a huge directory comes near.
const MAX_FRAME: usize = 256 << 20;

/// The most items in all the lists of a frame. One that takes a byte there may take a hundred in memory.
const MAX_ITEMS: u64 = 8_000_000;
