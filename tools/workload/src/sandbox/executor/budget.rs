//! Bounds the memory that a case takes through files of its own: a memfd, or a tmpfs or ramfs that it has mounted.
//!
//! No resource limit counts those, and a cgroup would have to be made in the machine's hierarchy. So the bytes that the
//! calls of such a case move are counted, wherever they go.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use monitor_common::calls::Syscall as S;

use crate::executable::{Callee, DATA_LENGTH, Executable, Pseudo};
use crate::sandbox::Progress;
use crate::sandbox::limits::{LARGEST_DENSE_FILE, MOST_BYTES_IN_MEMORY};

/// What a case may still take, if it can make such files.
pub(super) struct Budget(Option<AtomicU64>);

/// The most that a call can take.
enum Cost {
    /// Its result says how much it took.
    Returned(u64),
    Whole(u64),
}

impl Budget {
    pub fn of(program: &Executable) -> Self {
        let makes_files = program.makes_any(&[S::MOUNT, S::MEMFD_CREATE]);
        Self(makes_files.then(|| MOST_BYTES_IN_MEMORY.into()))
    }

    /// Makes a call, unless it could take more than is left.
    pub fn spend(&self, callee: &Callee, registers: [u64; 6], call: impl FnOnce() -> Progress) -> Progress {
        let Some((left, cost)) = self.0.as_ref().zip(cost_of(callee, registers)) else { return call() };
        let (Cost::Returned(most) | Cost::Whole(most)) = cost;
        if left.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(most)).is_err() {
            return Progress::Refused;
        }
        let progress = call();
        let taken = match (progress, cost) {
            (Progress::Returned(count), Cost::Returned(_)) => most.min(count as u64),
            (Progress::Returned(_), Cost::Whole(_)) => most,
            _ => 0,
        };
        left.fetch_add(most - taken, SeqCst);
        progress
    }
}

/// Reads count too, since ramfs gives a page to each part of a hole that is read.
fn cost_of(callee: &Callee, registers: [u64; 6]) -> Option<Cost> {
    let up_to = |index: usize, most: u64| registers[index].min(most);
    let call = match *callee {
        Callee::Syscall(number) => S(number),
        Callee::Pseudo(Pseudo::MappedRead | Pseudo::MappedWrite) => S::WRITE,
        Callee::Pseudo(_) | Callee::Function(_) => return None,
    };
    Some(match call {
        S::READ | S::WRITE | S::PREAD64 | S::PWRITE64 => Cost::Returned(up_to(2, DATA_LENGTH)),
        S::READV | S::WRITEV | S::PREADV | S::PWRITEV | S::PREADV2 | S::PWRITEV2 => {
            Cost::Returned(up_to(2, MOST_BYTES_IN_MEMORY / DATA_LENGTH / 2) * DATA_LENGTH)
        }
        S::SENDFILE => Cost::Returned(up_to(3, LARGEST_DENSE_FILE)),
        S::COPY_FILE_RANGE => Cost::Returned(up_to(4, LARGEST_DENSE_FILE)),
        S::FALLOCATE => Cost::Whole(up_to(3, LARGEST_DENSE_FILE)),
        S::SETXATTR | S::LSETXATTR | S::FSETXATTR | S::SETXATTRAT => Cost::Whole(64 << 10),
        S::MMAP | S::MADVISE => Cost::Whole(up_to(1, MOST_BYTES_IN_MEMORY)),
        _ => return None,
    })
}
