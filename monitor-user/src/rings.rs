//! Reads the probes' rings, and merges their records into one sequence. `monitor_common::wire` describes the rings.
//!
//! The sequence keeps this promise: a record that was in its ring before the order of another was taken comes before that
//! one. So a call's entry precedes the exit of every call that saw its effect.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::ControlFlow;
use std::os::fd::BorrowedFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, mem, slice};

use memmap2::{MmapOptions, MmapRaw};
use monitor_common::wire::{Frame, HELD, LONGEST_FRAME, RingHead, Rings};
use rustix::time::{ClockId, clock_getres};
use zerocopy::FromBytes;

/// The verifier allows no offset of 2²⁹ or more into a value.
const LARGEST_RING: u64 = 1 << 28;
/// A ring must have room for the longest frame beyond its share of the buffer.
const SMALLEST_RING: u64 = 256 << 10;

/// Divides a buffer of `bytes`, a power of two, among the processors.
pub(crate) fn divide(bytes: u64, processors: usize, has_payload: bool) -> Rings {
    // A probe may be preempted by another, so even one processor needs two.
    let count = (processors as u64).max(2).next_power_of_two().max(bytes / LARGEST_RING);
    let share = bytes / count;
    let size = share.max(SMALLEST_RING);
    let limit = share.min(size - LONGEST_FRAME as u64);
    Rings {
        count: count as u32,
        // The resolution is a tick unless the kernel has found a clock that is fit for fine timers.
        counts: (clock_getres(ClockId::Monotonic).tv_nsec > 1).into(),
        size,
        limit,
        entry_limit: limit - share / 8,
        payload_limit: if has_payload { limit - share / 4 } else { 0 },
        wake_bytes: share / 8,
    }
}

/// The rings, mapped into this process.
pub(crate) struct MappedRings {
    memory: MmapRaw,
    rings: Rings,
}

#[expect(unsafe_code, reason = "the rings are memory that is shared with the kernel")]
impl MappedRings {
    /// Maps the array of rings, which has this shape and no other reader.
    pub fn new(array: BorrowedFd<'_>, rings: Rings) -> io::Result<Self> {
        Ok(Self {
            memory: MmapOptions::new().len(rings.count as usize * rings.value_size()).map_raw(&array)?,
            rings,
        })
    }

    fn value(&self, ring: usize) -> *mut u8 {
        assert!(ring < self.rings.count as usize);
        self.memory.as_mut_ptr().wrapping_add(ring * self.rings.value_size())
    }

    /// A word of a ring's head, by its offset.
    fn word(&self, ring: usize, offset: usize) -> &AtomicU64 {
        // SAFETY: the callers pass offsets of words in `RingHead`, which the probes load and store whole.
        unsafe { AtomicU64::from_ptr(self.value(ring).add(offset).cast()) }
    }

    /// The bytes from a position on. They must lie in one frame between `read` and `written`.
    #[inline]
    fn bytes(&self, ring: usize, position: u64, length: usize) -> &[u8] {
        assert!(length <= LONGEST_FRAME);
        let offset = size_of::<RingHead>() + (position & (self.rings.size - 1)) as usize;
        // SAFETY: a value has `LONGEST_FRAME` bytes beyond the ring. No probe writes to a frame until `read` has passed it,
        // which takes `&mut self`.
        unsafe { slice::from_raw_parts(self.value(ring).add(offset), length) }
    }
}

impl MappedRings {
    /// Passes on the records that were in the rings when this was called, until `take` breaks after one.
    #[inline]
    pub fn drain(&mut self, mut take: impl FnMut(&[u8]) -> ControlFlow<()>) {
        let all = 0..self.rings.count as usize;
        let load = |ring, offset| self.word(ring, offset).load(Ordering::Acquire);
        // Every order up to this was taken before the positions below are read, so these cover all that must come before
        // a record of such an order. A later record waits, since what precedes it may not have been seen.
        let horizon =
            all.clone().map(|ring| load(ring, mem::offset_of!(RingHead, latest))).max().unwrap_or(0);
        let unread = |ring| {
            load(ring, mem::offset_of!(RingHead, read))
                ..load(ring, mem::offset_of!(RingHead, written)) & !HELD
        };
        let mut unread: Vec<_> = all.clone().map(unread).collect();
        let frame = |ring, position| {
            Frame::read_from_bytes(self.bytes(ring, position, size_of::<Frame>())).expect("it has that size")
        };
        let next_order = |ring, unread: &std::ops::Range<u64>| {
            (!unread.is_empty()).then(|| frame(ring, unread.start).order).filter(|&order| order <= horizon)
        };
        let mut next: BinaryHeap<_> =
            all.clone().filter_map(|ring| Some(Reverse((next_order(ring, &unread[ring])?, ring)))).collect();
        while let Some(mut first) = next.peek_mut() {
            let Reverse((_, ring)) = *first;
            let Frame { length, loss_length, .. } = frame(ring, unread[ring].start);
            let size = size_of::<Frame>() + length as usize + loss_length as usize;
            let (record, loss) =
                self.bytes(ring, unread[ring].start, size)[size_of::<Frame>()..].split_at(length as usize);
            if !loss.is_empty() {
                _ = take(loss);
            }
            unread[ring].start += size as u64;
            if take(record).is_break() {
                break;
            }
            match next_order(ring, &unread[ring]) {
                Some(order) => first.0.0 = order,
                None => _ = PeekMut::pop(first),
            }
        }
        for ring in all {
            self.word(ring, mem::offset_of!(RingHead, read)).store(unread[ring].start, Ordering::Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::fd::AsFd;
    use std::os::unix::fs::FileExt;

    use zerocopy::IntoBytes;

    use super::*;

    /// Rings in a file, and what a probe would do to them.
    struct Bench {
        file: File,
        rings: Rings,
        written: [u64; 4],
    }

    impl Bench {
        fn new() -> (Self, MappedRings) {
            let (file, rings) = (support::spill::temporary_file().unwrap().0, divide(1 << 20, 4, false));
            file.set_len(4 * rings.value_size() as u64).unwrap();
            let mapped = MappedRings::new(file.as_fd(), rings).unwrap();
            (Self { file, rings, written: [0; 4] }, mapped)
        }

        fn put(&self, ring: usize, offset: usize, bytes: &[u8]) {
            self.file.write_all_at(bytes, (ring * self.rings.value_size() + offset) as u64).unwrap();
        }

        /// Adds a frame, and leaves `latest` as it is.
        fn add(&mut self, ring: usize, order: u64, record: &[u8], loss: &[u8]) {
            let frame = Frame { order, length: record.len() as u32, loss_length: loss.len() as u32 };
            let bytes = [frame.as_bytes(), record, loss].concat();
            self.put(ring, size_of::<RingHead>() + (self.written[ring] % self.rings.size) as usize, &bytes);
            self.written[ring] += bytes.len() as u64;
            self.put(ring, mem::offset_of!(RingHead, written), (self.written[ring] | HELD).as_bytes());
        }

        fn send(&mut self, ring: usize, order: u64, record: &[u8]) {
            self.add(ring, order, record, b"");
            self.put(ring, mem::offset_of!(RingHead, latest), order.as_bytes());
        }
    }

    fn drain(rings: &mut MappedRings, most: usize) -> Vec<Vec<u8>> {
        let mut records = Vec::new();
        rings.drain(|record| {
            records.push(record.to_vec());
            if records.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        records
    }

    #[test]
    fn records_are_merged_by_order_and_a_loss_comes_before_its_record() {
        let (mut bench, mut rings) = Bench::new();
        bench.send(3, 1, b"first   ");
        bench.add(0, 2, b"third   ", b"second  ");
        bench.send(3, 3, b"fourth  ");
        bench.send(1, 4, b"fifth   ");
        assert_eq!(drain(&mut rings, 2), [b"first   ", b"second  ", b"third   "]);
        assert_eq!(drain(&mut rings, 9), [b"fourth  ", b"fifth   "]);
        assert_eq!(drain(&mut rings, 9).len(), 0);
    }

    #[test]
    fn a_record_that_came_after_the_rings_were_looked_at_waits_for_those_that_precede_it() {
        let (mut bench, mut rings) = Bench::new();
        bench.send(0, 1, b"first   ");
        bench.add(1, 3, b"third   ", b"");
        assert_eq!(drain(&mut rings, 9), [b"first   "]);
        bench.send(0, 2, b"second  ");
        bench.send(1, 4, b"fourth  ");
        assert_eq!(drain(&mut rings, 9), [b"second  ", b"third   ", b"fourth  "]);
    }

    #[test]
    fn a_record_at_the_end_of_a_ring_stays_whole() {
        let (mut bench, mut rings) = Bench::new();
        for turn in 0..20 {
            let record = vec![turn; 60_000];
            bench.send(2, turn.into(), &record);
            assert!(drain(&mut rings, 9) == [record], "record {turn}");
        }
    }

    #[test]
    fn each_limit_leaves_room_for_what_is_more_urgent() {
        for (bytes, processors) in (17..=30).flat_map(|power| [1, 2, 6, 512].map(|count| (1 << power, count)))
        {
            let rings = divide(bytes, processors, true);
            assert!(rings.count as usize >= processors.max(2) && rings.size <= LARGEST_RING, "{rings:?}");
            assert!(0 < rings.payload_limit && rings.payload_limit < rings.entry_limit, "{rings:?}");
            assert!(
                rings.entry_limit < rings.limit && rings.limit + LONGEST_FRAME as u64 <= rings.size,
                "{rings:?}"
            );
            assert!(u64::from(rings.count) * rings.limit <= bytes, "{rings:?}");
        }
    }
}
