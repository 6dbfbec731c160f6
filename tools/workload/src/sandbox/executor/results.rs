//! Shared memory in which a case leaves its results for the server.
#![expect(unsafe_code, reason = "other processes write to this memory")]

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{ptr, slice};

use rustix::io::{Errno, Result};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};

use crate::sandbox::raw::now;
use crate::sandbox::{Attempt, MOST_CALLS, Progress};

/// Memory that the server shares with each case. A pipe would not do, because the case's program could close
/// it.
pub(crate) struct SharedResults {
    head: &'static Head,
    entries: &'static [Entry],
}

#[repr(C)]
struct Head {
    last_progress: AtomicU64,
    /// The errno with which the case failed to enter its directory.
    failed_start: AtomicU64,
    is_complete: AtomicU64,
}

#[repr(C)]
pub(super) struct Entry {
    state: AtomicU64,
    value: AtomicU64,
    launched: AtomicU64,
    before: AtomicU64,
    after: AtomicU64,
    /// Where a child that could not execute a program leaves the errno.
    pub child_errno: AtomicU64,
}

const NOT_REACHED: u64 = 0;
const UNFINISHED: u64 = 1;
const REFUSED: u64 = 2;
const RETURNED: u64 = 3;
const FAILED: u64 = 4;

impl SharedResults {
    pub(super) fn map() -> Result<Self> {
        let size = size_of::<Head>() + MOST_CALLS * size_of::<Entry>();
        // SAFETY: the mapping is new, large enough, aligned and never removed, and zeros are valid atomics.
        unsafe {
            let protection = ProtFlags::READ | ProtFlags::WRITE;
            let head: *const Head =
                mmap_anonymous(ptr::null_mut(), size, protection, MapFlags::SHARED)?.cast();
            Ok(Self { head: &*head, entries: slice::from_raw_parts(head.add(1).cast(), MOST_CALLS) })
        }
    }

    pub(super) fn reset(&self, calls: usize) {
        self.head.last_progress.store(now(), SeqCst);
        self.head.failed_start.store(0, SeqCst);
        self.head.is_complete.store(0, SeqCst);
        for entry in &self.entries[..calls] {
            entry.state.store(NOT_REACHED, SeqCst);
            entry.launched.store(u64::MAX, SeqCst);
            entry.child_errno.store(0, SeqCst);
        }
    }

    pub(super) fn launch(&self, index: usize) {
        self.entries[index].launched.store(now(), SeqCst);
    }

    pub(super) fn begin(&self, index: usize) -> &Entry {
        let entry = &self.entries[index];
        entry.before.store(now(), SeqCst);
        entry.state.store(UNFINISHED, SeqCst);
        entry
    }

    pub(super) fn end(&self, entry: &Entry, progress: Progress) {
        let (state, value) = match progress {
            Progress::NotReached => (NOT_REACHED, 0),
            Progress::Unfinished => (UNFINISHED, 0),
            Progress::Refused => (REFUSED, 0),
            Progress::Returned(value) => (RETURNED, value as u64),
            Progress::Failed(errno) => (FAILED, errno.into()),
        };
        let time = now();
        entry.after.store(time, SeqCst);
        entry.value.store(value, SeqCst);
        entry.state.store(state, SeqCst);
        self.head.last_progress.store(time, SeqCst);
    }

    pub(super) fn fail_start(&self, cause: Errno) {
        self.head.failed_start.store(cause.raw_os_error() as u64, SeqCst);
    }

    pub(super) fn complete(&self) {
        self.head.is_complete.store(1, SeqCst);
    }

    /// When the case started, or a call of it last returned.
    pub(crate) fn last_progress(&self) -> u64 {
        self.head.last_progress.load(SeqCst)
    }

    pub(crate) fn failed_start(&self) -> Option<Errno> {
        let errno = self.head.failed_start.load(SeqCst);
        (1..4096).contains(&errno).then(|| Errno::from_raw_os_error(errno as i32))
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.head.is_complete.load(SeqCst) != 0
    }

    /// What came of the calls of a case that has ended.
    pub(crate) fn attempts(&self, calls: usize) -> Vec<Attempt> {
        let attempt = |entry: &Entry| {
            let (value, after) = (entry.value.load(SeqCst), entry.after.load(SeqCst));
            let launched = entry.launched.load(SeqCst);
            let (progress, after) = match entry.state.load(SeqCst) {
                UNFINISHED => (Progress::Unfinished, now()),
                REFUSED => (Progress::Refused, after),
                RETURNED => (Progress::Returned(value as i64), after),
                FAILED => (Progress::Failed(value as u32), after),
                _ => return Attempt { progress: Progress::NotReached, launched, before: 0, after: 0 },
            };
            Attempt { progress, launched, before: entry.before.load(SeqCst), after }
        };
        self.entries[..calls].iter().map(attempt).collect()
    }
}
