//! The limits that several parts of the sandbox must agree on.

use std::time::Duration;

/// The most calls that a program may have.
pub const MOST_CALLS: usize = 100_000;

/// The largest file that a case can fill, and so the most that one call can add to the disk.
pub(super) const LARGEST_DENSE_FILE: u64 = 64 << 20;

/// The largest file of a case that can only leave most of it a hole.
pub(super) const LARGEST_SPARSE_FILE: u64 = 16 << 30;

/// The most bytes that a case may move if it can keep files in memory.
pub(super) const MOST_BYTES_IN_MEMORY: u64 = 1 << 30;

/// How long a killed process gets to end, and a call of kverdict's own to return, given how long a case's call may take.
/// One that takes longer is stuck in the kernel.
pub(super) fn last_wait(patience: Duration) -> Duration {
    patience.saturating_mul(6).max(SHORTEST_LAST_WAIT)
}

/// The least time that a killed process gets to end.
pub const SHORTEST_LAST_WAIT: Duration = Duration::from_secs(3);
