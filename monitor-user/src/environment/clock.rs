//! Tells from a ctime that a file has not changed since a call entered.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use rustix::fs::StatxTimestamp;
use rustix::time::{ClockId, Timespec, clock_getres, clock_gettime};
use trace::Time;

pub(super) const SECOND: i128 = 1_000_000_000;

/// Over a minute's worth.
const KEPT_TICKS: usize = 1 << 16;

static TICKS: Mutex<Ticks> = Mutex::new(Ticks(VecDeque::new()));

/// Readings of the clock that stamps files, each with a time by which it had come that far. That clock stands
/// still while the processor that keeps time does not run, which in a virtual machine can be for many ticks.
struct Ticks(VecDeque<(Time, i128)>);

impl Ticks {
    fn note(&mut self, by: Time, reading: i128) {
        if self.0.back().is_none_or(|last| last.1 != reading) {
            if self.0.len() == KEPT_TICKS {
                self.0.pop_front();
            }
            self.0.push_back((by, reading));
        }
    }

    /// No change at `time` or later has an earlier stamp.
    fn least_stamp(&self, time: Time) -> Option<i128> {
        Some(self.0[self.0.partition_point(|tick| tick.0 <= time).checked_sub(1)?].1)
    }
}

/// Notes how far the clock that stamps files has come. A look trusts only a ctime that precedes the last
/// sample before its call, so take one before the first call and then every few milliseconds.
pub fn sample_file_clock() {
    let mut ticks = TICKS.lock().unwrap_or_else(PoisonError::into_inner);
    let reading = nanoseconds(clock_gettime(ClockId::RealtimeCoarse));
    ticks.note(now(), reading);
}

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
    /// What the clock that stamps files had reached.
    least_stamp: i128,
}

impl Clock {
    pub fn new() -> Self {
        Self { offset: Self::offset(), tick: nanoseconds(clock_getres(ClockId::RealtimeCoarse)) }
    }

    pub fn instant(&mut self, time: Time) -> Instant {
        self.offset = self.offset.min(Self::offset());
        let wall = i128::from(time.0) + self.offset;
        let least_stamp = TICKS.lock().unwrap_or_else(PoisonError::into_inner).least_stamp(time);
        Instant { wall, tick: self.tick, least_stamp: least_stamp.unwrap_or(wall - SECOND) }
    }

    fn offset() -> i128 {
        // One sample is low if this thread was preempted between the two clocks, and would stay so.
        let sample = || wall_clock() - i128::from(now().0);
        sample().max(sample())
    }
}

impl Instant {
    /// Whether the change that set `ctime` surely came before this instant.
    pub fn follows(self, ctime: StatxTimestamp) -> bool {
        // A whole second is most likely from a filesystem that stores no fractions.
        let granule = if ctime.tv_nsec == 0 { SECOND } else { self.tick };
        stamp(ctime) + 2 * granule <= self.wall && stamp(ctime) < self.least_stamp
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_from_a_clock_that_stood_still_does_not_precede_the_call() {
        let mut ticks = Ticks(VecDeque::new());
        [(100, 99), (104, 103), (150, 103), (160, 159)].iter().for_each(|&(by, at)| ticks.note(Time(by), at));
        let least = [99, 100, 155, 160].map(|time| ticks.least_stamp(Time(time)));
        assert_eq!(least, [None, Some(99), Some(103), Some(159)]);

        let status = rustix::fs::statx(
            rustix::fs::CWD,
            "/",
            rustix::fs::AtFlags::empty(),
            rustix::fs::StatxFlags::CTIME,
        );
        let mut ctime = status.unwrap().stx_ctime;
        (ctime.tv_sec, ctime.tv_nsec) = (0, 103);
        let follows = |least_stamp| Instant { wall: 155, tick: 4, least_stamp }.follows(ctime);
        assert_eq!([103, 104].map(follows), [false, true]);
    }
}
