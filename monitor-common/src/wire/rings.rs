//! The rings through which records reach the reader.
//!
//! They are the values of an array that the reader maps, and not the kernel's ring buffers. So a probe builds its record
//! in place and calls no helper to send it, and processors share no cache line. A probe holds a ring while it writes:
//! that of its processor, or another if that one is held or full.
//!
//! A value is a [`RingHead`], then the ring's bytes, then [`LONGEST_FRAME`] more. A frame that starts near the end of the
//! ring runs on into those, and the bytes at the start that it would have wrapped to stay unused.

use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Loss, MAX_OUTPUT, Piece};

/// No piece starts further into its record than this.
pub const LAST_PIECE: usize = 0x7ff8;

/// The most bytes in a record.
pub const LONGEST_RECORD: usize = LAST_PIECE + size_of::<Piece>() + MAX_OUTPUT;

/// The most bytes that a probe adds to a ring at a time.
pub const LONGEST_FRAME: usize = size_of::<Frame>() + LONGEST_RECORD + size_of::<Loss>();

/// In [`RingHead::written`]: a probe holds the ring.
pub const HELD: u64 = 1;

/// The state of one ring. The probes' words and the reader's are in different cache lines.
#[repr(C)]
pub struct RingHead {
    /// How many bytes have ever been written, which is a multiple of 8, and perhaps [`HELD`].
    pub written: u64,
    /// The [`Frame::order`] of the last frame.
    pub latest: u64,
    /// The value of [`Tally::gaps`](super::Tally::gaps) that a frame of this ring last reported.
    pub gaps: u64,
    /// The value of `written` when the reader was last woken.
    pub announced: u64,
    /// Unused.
    pub before: [u64; 12],
    /// How many bytes the reader has ever taken.
    pub read: u64,
    /// Unused.
    pub after: [u64; 15],
}

/// What stands before each record in a ring.
#[repr(C)]
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
pub struct Frame {
    /// The reader merges the rings by this, which never falls within one. It is a time at which the record was not yet
    /// in the ring, or under [`Rings::counts`] a number that was drawn at such a time.
    pub order: u64,
    /// The length of the record, with the padding to a multiple of 8.
    pub length: u32,
    /// The length of the [`Loss`] that follows the record and belongs before it, or 0.
    pub loss_length: u32,
}

/// The number and sizes of the rings.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, IntoBytes, Immutable)]
pub struct Rings {
    /// How many there are: a power of two.
    pub count: u32,
    /// If not zero, the clock is too coarse to order records, and all processors draw numbers from one counter.
    pub counts: u32,
    /// The bytes of each: a power of two.
    pub size: u64,
    /// Nothing is written to a ring that holds more than this.
    pub limit: u64,
    /// No call is begun in one that holds more than this. The rest is kept for the exits of calls already begun, and for
    /// the starts and ends of tasks.
    pub entry_limit: u64,
    /// No payload goes to one that holds more than this, so that it takes no event's place. It is 0 if none is sent.
    pub payload_limit: u64,
    /// The reader is woken each time that a ring has taken this many bytes.
    pub wake_bytes: u64,
}

impl Rings {
    /// The size of each value of the array.
    pub const fn value_size(&self) -> usize {
        size_of::<RingHead>() + self.size as usize + LONGEST_FRAME.next_multiple_of(size_of::<RingHead>())
    }
}
