//! The batches that have left the ring and wait to be decoded.
//!
//! A program can read and write bytes several times faster than they are judged, and many processors can make calls
//! faster than one judges them. So in a burst the newest batches wait in a temporary file. A thread of its own writes them
//! there: the one that empties the rings must never wait for a disk, and the checker may get no processor while the burst
//! lasts.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use bytes::{Bytes, BytesMut};

/// The longest batch. It has room for two of the largest chunks of payload, and some events.
pub(crate) const BATCH_BYTES: usize = 68 << 10;

/// Work that gets further ahead than this is no burst, and the checker would fall ever further behind it.
const LARGEST_BURST: u64 = 1 << 30;

/// How many bytes may wait in memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    /// Beyond this the ring is left to fill, and the probes count what is lost.
    pub most: usize,
    /// Beyond this they go to the file, if they ever do.
    pub spills_from: Option<usize>,
}

/// One batch.
pub(crate) enum Waiting {
    InMemory(Bytes),
    InFile { position: u64, length: usize },
}

/// Counts the batches in memory, and holds the others. The batches themselves pass from thread to thread.
#[derive(Debug)]
pub(crate) struct Backlog {
    pub bounds: Bounds,
    in_memory: AtomicUsize,
    /// Payload is dropped from when the file is three quarters full until it is empty. The rest is for events.
    drops_payload: AtomicBool,
    /// It holds `None` if the file could not be made.
    file: OnceLock<Option<SlotFile>>,
}

impl Backlog {
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, in_memory: 0.into(), drops_payload: false.into(), file: OnceLock::new() }
    }

    pub fn in_memory(&self) -> usize {
        self.in_memory.load(Ordering::Relaxed)
    }

    pub fn drops_payload(&self) -> bool {
        self.drops_payload.load(Ordering::Relaxed)
    }

    pub fn add(&self, batch: Bytes) -> Waiting {
        self.in_memory.fetch_add(batch.len(), Ordering::Relaxed);
        Waiting::InMemory(batch)
    }

    /// Moves a batch to the file, if too many are in memory and the file has room.
    pub fn spill(&self, waiting: &mut Waiting) {
        let Waiting::InMemory(batch) = waiting else { return };
        if self.bounds.spills_from.is_none_or(|most| self.in_memory() <= most) {
            return;
        }
        let open = || support::spill::temporary_file().map(SlotFile::new).inspect_err(complain).ok();
        let Some(SlotFile { file, slots }) = self.file.get_or_init(open) else { return };
        let Some(position) = self.with_slots(slots, Slots::take) else { return };
        match file.write_all_at(batch, position) {
            Ok(()) => {
                self.in_memory.fetch_sub(batch.len(), Ordering::Relaxed);
                *waiting = Waiting::InFile { position, length: batch.len() };
            }
            Err(error) => {
                complain(&error);
                self.with_slots(slots, Slots::close);
            }
        }
    }

    /// The bytes of a batch, which then no longer waits.
    pub fn take(&self, waiting: Waiting) -> io::Result<Bytes> {
        match waiting {
            Waiting::InMemory(batch) => {
                self.in_memory.fetch_sub(batch.len(), Ordering::Relaxed);
                Ok(batch)
            }
            Waiting::InFile { position, length } => {
                let SlotFile { file, slots } =
                    self.file.get().and_then(Option::as_ref).expect("it has this batch");
                let mut batch = BytesMut::zeroed(length);
                file.read_exact_at(&mut batch, position)?;
                self.with_slots(slots, |slots| slots.give_back(position));
                Ok(batch.freeze())
            }
        }
    }

    fn with_slots<T>(&self, slots: &Mutex<Slots>, change: impl FnOnce(&mut Slots) -> T) -> T {
        let mut slots = slots.lock().unwrap_or_else(PoisonError::into_inner);
        let result = change(&mut slots);
        if slots.used == 0 || slots.used * 4 >= slots.most * 3 {
            self.drops_payload.store(slots.used != 0, Ordering::Relaxed);
        }
        result
    }
}

fn complain(error: &io::Error) {
    log::warn!(
        "cannot keep a burst of calls in a temporary file: {error}. Set TMPDIR to a directory with room"
    );
}

/// A file with a slot for each batch. Slots are used again, since writing to new pages takes three times as long.
#[derive(Debug)]
struct SlotFile {
    file: File,
    slots: Mutex<Slots>,
}

impl SlotFile {
    fn new((file, room): (File, u64)) -> Self {
        let most = room.min(LARGEST_BURST) as usize / BATCH_BYTES;
        Self { file, slots: Mutex::new(Slots { free: Vec::new(), used: 0, most }) }
    }
}

#[derive(Debug)]
struct Slots {
    /// The positions of those that have been given back.
    free: Vec<u64>,
    used: usize,
    most: usize,
}

impl Slots {
    fn take(&mut self) -> Option<u64> {
        (self.used < self.most).then(|| {
            let position = self.free.pop().unwrap_or((self.used * BATCH_BYTES) as u64);
            self.used += 1;
            position
        })
    }

    fn give_back(&mut self, position: u64) {
        self.used -= 1;
        self.free.push(position);
    }

    /// Gives up the slot that was just taken, and all later ones.
    fn close(&mut self) {
        (self.used, self.most) = (self.used - 1, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn backlog(spills_from: usize, file: File, slots: usize) -> Backlog {
        let file = Some(SlotFile::new((file, (slots * BATCH_BYTES) as u64))).into();
        Backlog { file, ..Backlog::new(Bounds { most: usize::MAX, spills_from: Some(spills_from) }) }
    }

    fn push(backlog: &Backlog, text: &'static str) -> Waiting {
        let mut waiting = backlog.add(text.into());
        backlog.spill(&mut waiting);
        waiting
    }

    fn temporary_file() -> File {
        support::spill::temporary_file().unwrap().0
    }

    #[test]
    fn batches_come_back_whole_and_those_in_the_file_take_no_memory() {
        let backlog = backlog(6, temporary_file(), 100);
        let [one, two, three, four] = ["one", "two", "three", "four"].map(|text| push(&backlog, text));
        assert_eq!(backlog.in_memory(), "onetwo".len());

        assert_eq!(backlog.take(three).unwrap(), "three");
        let [five, six] = ["five", "six"].map(|text| push(&backlog, text));
        assert!(matches!(five, Waiting::InFile { position: 0, .. }), "the free slot is used again");
        let rest = [one, two, four, five, six].map(|waiting| backlog.take(waiting).unwrap());
        assert_eq!(rest, ["one", "two", "four", "five", "six"]);
        assert_eq!(backlog.in_memory(), 0);
    }

    #[test]
    fn payload_is_dropped_from_when_the_file_is_nearly_full_until_it_is_empty() {
        let backlog = backlog(0, temporary_file(), 4);
        let pushed = ["a", "b", "c", "d", "e"].map(|text| (push(&backlog, text), backlog.drops_payload()));
        assert_eq!(pushed.each_ref().map(|(_, drops)| *drops), [false, false, true, true, true]);
        assert_eq!(backlog.in_memory(), "e".len());

        let taken = pushed.map(|(waiting, _)| (backlog.take(waiting).unwrap(), backlog.drops_payload()));
        assert_eq!(taken.each_ref().map(|(_, drops)| *drops), [true, true, true, false, false]);
        assert_eq!(taken.map(|(text, _)| text), ["a", "b", "c", "d", "e"]);
    }

    #[test]
    fn a_batch_that_cannot_be_written_stays_in_memory() {
        let backlog = backlog(0, File::create("/dev/full").unwrap(), 4);
        let waiting = ["a", "b"].map(|text| push(&backlog, text));
        assert_eq!((backlog.in_memory(), backlog.drops_payload()), (2, false));
        assert_eq!(waiting.map(|waiting| backlog.take(waiting).unwrap()), ["a", "b"]);
    }
}
