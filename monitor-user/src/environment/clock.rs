//! Tells from a ctime that a file has not changed since a call entered.

use rustix::fs::StatxTimestamp;
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};
use trace::Time;

pub(super) const SECOND: i128 = 1_000_000_000;

/// The time on the probes' clock.
pub fn now() -> Time {
    Time(nanoseconds(clock_gettime(ClockId::Monotonic)) as u64)
}

/// Nanoseconds since 1970.
pub(super) fn wall_clock() -> i128 {
    nanoseconds(clock_gettime(ClockId::Realtime))
}

/// A file's timestamp, in nanoseconds since 1970.
pub(super) fn stamp(time: StatxTimestamp) -> i128 {
    i128::from(time.tv_sec) * SECOND + i128::from(time.tv_nsec)
}

fn nanoseconds(time: Timespec) -> i128 {
    i128::from(time.tv_sec) * SECOND + i128::from(time.tv_nsec)
}

/// Relates the probes' clock to the one that stamps files.
pub(super) struct Clock {
    /// The wall clock less the probes' clock, at its least so far: if the wall clock is set back, later
    /// changes get earlier stamps.
    offset: i128,
    /// Files are stamped with the time of the last tick.
    tick: i128,
}

/// An instant on the wall clock.
#[derive(Clone, Copy)]
pub(super) struct Instant {
    wall: i128,
    tick: i128,
}

impl Clock {
    pub fn new() -> Self {
        Self { offset: Self::offset(), tick: nanoseconds(clock_getres(ClockId::RealtimeCoarse)) }
    }

    pub fn instant(&mut self, time: Time) -> Instant {
        // One sample is low if this thread was preempted between the two clocks, and would stay so.
        self.offset = self.offset.min(Self::offset().max(Self::offset()));
        Instant { wall: i128::from(time.0) + self.offset, tick: self.tick }
    }

    fn offset() -> i128 {
        wall_clock() - i128::from(now().0)
    }
}

impl Instant {
    /// Whether the change that set `ctime` surely came before this instant.
    pub fn follows(self, ctime: StatxTimestamp) -> bool {
        // A whole second is most likely from a filesystem that stores no fractions.
        let granule = if ctime.tv_nsec == 0 { SECOND } else { self.tick };
        stamp(ctime) + 2 * granule <= self.wall
    }
}
