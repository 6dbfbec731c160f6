//! Sends the bytes that a call read or wrote, in chunks that go straight from the caller's memory to a ring.
//!
//! The first chunk that finds no room, or cannot be read, ends the payload. That loses no event.

use monitor_common::wire::{Chunk, Extent, MAX_OUTPUT};

use crate::draft::Draft;
use crate::kernel::{Turn, now, read_user, repeat};
use crate::ring::{self, Gaps};
use crate::settings::{plan, settings};

/// More than any ring has room for.
const MOST_CHUNKS: u32 = 1 << 16;

/// How far a payload has come. It is part of the draft, where the verifier does not track it from turn to turn.
#[repr(C)]
pub struct Progress {
    /// The next chunk's head.
    chunk: Chunk,
    /// The bytes still to send.
    left: u64,
    /// The rest of the present buffer.
    address: u64,
    room: u64,
    /// The vectors that describe the later buffers.
    vectors: u64,
    vectors_left: u64,
    word_size: u64,
}

checked_once! {
    /// Sends at most `limit` bytes of the payload of a call with this plan, and says whether there were any.
    pub fn send_payload(draft, index: u32, kind: u32, tid: u32, limit: u64) -> bool {
        let step = &plan(index as usize).payload;
        let (address, count) = (draft.register(step.address), draft.register(step.count));
        let (room, vectors_left) = if step.extent == Extent::Vectors { (0, count) } else { (count, 0) };
        let chunk = Chunk { kind: kind as u16, padding: 0, tid, offset: 0, length: 0 };
        let (left, word_size) = (limit, step.size.into());
        draft.payload = Progress { chunk, left, address, room, vectors: address, vectors_left, word_size };
        // Most calls have one chunk, and are spared the loop.
        if send_next(draft) {
            repeat(MOST_CHUNKS, &mut Chunks(draft));
        }
        draft.payload.chunk.offset != 0
    }
}

struct Chunks<'a>(&'a mut Draft);

impl Turn for Chunks<'_> {
    #[inline(always)]
    fn turn(&mut self, _: u32) -> bool {
        send_next(self.0)
    }
}

checked_once! {
    /// Sends the next chunk, or moves on to the next buffer. Says whether there is more to do.
    fn send_next(draft) -> bool {
        if draft.payload.room == 0 {
            return draft.payload.next_buffer();
        }
        let sent = draft.payload.room.min(draft.payload.left).min(MAX_OUTPUT as u64);
        if sent == 0 || !send(draft, sent) {
            return false;
        }
        let own = &mut draft.payload;
        own.chunk.offset += sent as u32;
        (own.address, own.room, own.left) = (own.address + sent, own.room - sent, own.left - sent);
        own.left != 0
    }
}

impl Progress {
    #[inline(always)]
    fn next_buffer(&mut self) -> bool {
        let word = |address: u64| match self.word_size {
            4 => read_user::<u32>(address).map(u64::from),
            _ => read_user(address),
        };
        if self.vectors_left == 0 {
            return false;
        }
        let Some(address) = word(self.vectors) else { return false };
        let Some(room) = word(self.vectors + self.word_size) else { return false };
        (self.address, self.room) = (address, room);
        (self.vectors, self.vectors_left) = (self.vectors + 2 * self.word_size, self.vectors_left - 1);
        true
    }
}

/// Sends the next `length` bytes, if a ring has room to spare and they can be read.
#[inline(always)]
fn send(draft: &mut Draft, length: u64) -> bool {
    if !ring::take(draft, settings().rings.payload_limit) {
        return false;
    }
    draft.begin(Chunk { length: length as u32, ..draft.payload.chunk });
    if !draft.copy_plain(draft.payload.address, length) {
        ring::release(draft);
        return false;
    }
    ring::send(draft, now(), Gaps::Left);
    true
}
