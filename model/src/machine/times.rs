//! The three times of a file. A call's time is known only to lie between two readings of the clock, so the model
//! holds a span for each until the kernel reports it.

use super::{Cell, Machine, Origin};
use crate::{Contents, File, Kind, Known, Reason, Truth};

const SECOND: i128 = 1_000_000_000;

/// A range of times, in nanoseconds since 1970. Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The earliest.
    pub least: i128,
    /// The latest.
    pub most: i128,
}

impl Span {
    pub(super) fn exactly(time: i128) -> Self {
        Self { least: time, most: time }
    }

    fn hull(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), most: self.most.max(other.most) }
    }

    /// Whether a time here is no earlier than one there.
    fn is_at_least(self, other: Self) -> Truth {
        match () {
            () if self.least >= other.most => Truth::TRUE,
            () if self.most < other.least => Truth::FALSE,
            () => Truth::default(),
        }
    }
}

/// When the present call ran.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    /// When it entered, on the trace's clock.
    pub entered: u64,
    /// When it returned.
    pub exited: u64,
    /// The times that it can give a file, if the trace has readings of the clock.
    pub stamps: Option<Span>,
}

/// How a filesystem keeps times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timekeeping {
    /// Access times, and then the other two, are rounded down to a multiple of this many nanoseconds.
    pub granularity: [u64; 2],
    /// The first second that it can keep.
    pub earliest: i64,
    /// The last.
    pub latest: i64,
    /// A change through one name of a file may not show at once through another.
    pub caches_by_name: bool,
}

/// One of a file's times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which {
    /// `atime`.
    Access,
    /// `mtime`.
    Modification,
    /// `ctime`.
    Change,
}

impl Which {
    /// All three, in the order of `struct stat`.
    pub const ALL: [Self; 3] = [Self::Access, Self::Modification, Self::Change];
    /// What a change to a file's contents, or to a directory's entries, sets.
    pub(crate) const CONTENTS: &[Self] = &[Self::Modification, Self::Change];
    /// What a change to a file's attributes or names sets.
    pub(crate) const STATUS: &[Self] = &[Self::Change];
}

/// What is known of one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// Where it lies.
    pub span: Known<Span>,
    /// The call that set it, or showed it.
    pub origin: Origin,
    /// It may have been taken from a clock, and a daemon may read one that is coarser than what it can keep.
    is_from_clock: bool,
}

/// What is known of a file's times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileTimes {
    /// By [`Which`].
    pub stamps: [Stamp; 3],
    /// When the last call that may have set one returned.
    changed_until: u64,
    /// The earliest time that a read can have given the file since its access time was last known.
    earliest_read: i128,
    /// Nothing that is known of them is older than this call.
    pub since: u64,
}

impl FileTimes {
    fn unknown(reason: Reason, since: u64) -> Self {
        let stamp = Stamp { span: Err(reason), origin: Origin::default(), is_from_clock: false };
        Self { stamps: [stamp; 3], changed_until: 0, earliest_read: i128::MIN, since }
    }
}

impl Machine {
    /// A file's times, if they are followed and only calls change them.
    pub fn times(&self, file: File) -> Option<&FileTimes> {
        let (holdings, inode) = (self.holdings(file).ok()?, &self.files[file]);
        let times = holdings.times.as_ref().filter(|_| holdings.mappings.is_empty())?;
        self.read(Cell::Times(file));
        // A file that is hidden while it is open gets renamed, and later removed, with no call.
        (!self.may_be_cached_by_name(file) && !inode.may_hold_hidden && inode.hidden_in.is_none())
            .then_some(times)
    }

    fn change_times(&mut self, file: File, change: impl FnOnce(&mut FileTimes)) {
        if self.holdings(file).is_ok_and(|holdings| holdings.times.is_some()) {
            self.change_holdings(file, |holdings| holdings.times.iter_mut().next().map_or((), change));
        }
    }

    /// Starts to follow the times of a file. Reads and writes of a FIFO, a socket or a device are not traced.
    pub(crate) fn follow_times(&mut self, file: File) {
        let is_plain = matches!(self.files[file].kind, Ok(Kind::Regular | Kind::Directory | Kind::Symlink));
        if is_plain && self.superblock_of(file).timekeeping.is_some() {
            let times = FileTimes::unknown(Reason::UnknownState, self.now.seq);
            self.change_holdings(file, |holdings| _ = holdings.times.get_or_insert(times));
        }
    }

    pub(super) fn begin_times(&mut self, file: File) {
        self.follow_times(file);
        self.stamp(file, &Which::ALL, Truth::TRUE);
    }

    pub(crate) fn forget_times(&mut self, file: File, reason: Reason) {
        let seq = self.now.seq;
        self.change_times(file, |times| {
            *times = FileTimes { changed_until: times.changed_until, ..FileTimes::unknown(reason, seq) };
        });
    }

    /// Sets some of a file's times to the present, if `must` is true. If it is unknown, they may also stay.
    #[inline]
    pub(crate) fn stamp(&mut self, file: File, which: &[Which], must: Truth) {
        if !must.is_false() && self.files[file].holdings.is_some() {
            let now = self.clock.stamps.ok_or(Reason::UnknownState);
            self.set_stamps(file, which.iter().map(|&which| (which, now, true)), must);
        }
    }

    /// Sets times as `utimes` does. `None` leaves a time, and `Some(None)` is the present.
    pub(crate) fn set_times(&mut self, file: File, given: [Option<Option<i128>>; 2]) {
        let Some(kept) = self.superblock_of(file).timekeeping else { return };
        let now = self.clock.stamps.ok_or(Reason::UnknownState);
        // Mirrors `timestamp_truncate`, which drops the fraction in the first and the last second.
        let stored = |which: Which, time: i128| {
            let (earliest, latest) = (i128::from(kept.earliest) * SECOND, i128::from(kept.latest) * SECOND);
            let most = time.clamp(earliest, latest + SECOND - 1);
            let least = if most < earliest + SECOND { earliest } else { most.min(latest) };
            Span { least: least + 1 - i128::from(kept.granularity[(which as usize).min(1)]), most }
        };
        let stamps =
            Which::ALL.into_iter().zip(given.into_iter().chain([Some(None)])).filter_map(|(which, given)| {
                Some(given?.map_or((which, now, true), |time| (which, Ok(stored(which, time)), false)))
            });
        self.set_stamps(file, stamps, Truth::TRUE);
    }

    #[inline]
    fn set_stamps(
        &mut self,
        file: File,
        stamps: impl Iterator<Item = (Which, Known<Span>, bool)>,
        must: Truth,
    ) {
        self.note(|footprint| footprint.stamped.push(file));
        let (clock, origin) = (self.clock, self.now);
        self.change_times(file, |times| {
            // Of two calls that overlap, either may have been the last to store its time.
            let replaces = must.is_true() && clock.entered >= times.changed_until;
            times.changed_until = times.changed_until.max(clock.exited);
            for (which, span, is_from_clock) in stamps {
                let stamp = &mut times.stamps[which as usize];
                if replaces {
                    *stamp = Stamp { span, origin, is_from_clock };
                } else {
                    stamp.span = stamp.span.and_then(|old| Ok(old.hull(span?)));
                    stamp.is_from_clock |= is_from_clock;
                }
                if which == Which::Access && replaces {
                    times.earliest_read = clock.stamps.map_or(i128::MIN, |now| now.least);
                }
            }
        });
    }

    /// Whether a read sets the access time under `relatime` (`relatime_need_update` in fs/inode.c).
    pub(crate) fn is_access_time_due(&self, file: File) -> Truth {
        let spans = self.times(file).map(|times| times.stamps.map(|stamp| stamp.span.ok()));
        let (Some([Some(atime), Some(mtime), Some(ctime)]), Some(now)) = (spans, self.clock.stamps) else {
            return Truth::default();
        };
        // The kernel counts the day in whole seconds.
        let day_later = Span { least: atime.least + 86_399 * SECOND, most: atime.most + 86_401 * SECOND };
        mtime.is_at_least(atime) | ctime.is_at_least(atime) | now.is_at_least(day_later)
    }

    /// Whether a file can have this time.
    pub(crate) fn allows_time(&self, file: File, which: Which, time: Option<i128>) -> Truth {
        let (inode, superblock) = (&self.files[file], self.superblock_of(file));
        let (Some(times), Some(time), Some(kept)) = (self.times(file), time, superblock.timekeeping) else {
            return Truth::default();
        };
        let Stamp { span, is_from_clock, .. } = times.stamps[which as usize];
        let is_now = |least: i128, most: i128| {
            let whole = [SECOND, 1_000_000, 1_000].into_iter().find(|unit| time % unit == 0).unwrap_or(1);
            let unit = whole.max(kept.granularity[(which as usize).min(1)].into());
            least < time + unit && time <= most
        };
        let now = self.clock.stamps.map_or(i128::MAX, |now| now.most);
        let is_local = superblock.contents == Contents::Local;
        let has_moved_on = match which {
            // A walk reads a link, and a daemon or an overlay reads a file, without a call to read it.
            Which::Access if is_local && inode.kind != Ok(Kind::Symlink) => {
                is_now(times.earliest_read, now.min(self.settings.unseen_reads_until))
            }
            Which::Access => is_now(times.earliest_read, now),
            Which::Modification => false,
            // A change to a lower file copies it up, and all the directories above it.
            Which::Change => {
                superblock.contents == Contents::Layered
                    && !inode.created
                    && is_now(times.earliest_read.min(time), now)
            }
        };
        let fits = |Span { least, most }| {
            if is_from_clock { is_now(least, most) } else { (least..=most).contains(&time) }
        };
        Truth::from(span.map(fits)) | has_moved_on
    }

    /// Takes the times that the kernel reported in place of the model's.
    pub(crate) fn learn_times(&mut self, file: File, reported: [Option<i128>; 3]) {
        if self.times(file).is_none() || reported == [None; 3] {
            return;
        }
        self.note(|footprint| footprint.stamped.push(file));
        let (origin, clock) = (Origin { predicted_by: None, ..self.now }, self.clock);
        self.change_times(file, |times| {
            for (stamp, time) in times.stamps.iter_mut().zip(reported) {
                if let Some(time) = time {
                    *stamp = Stamp { span: Ok(Span::exactly(time)), origin, is_from_clock: false };
                }
            }
            if reported[0].is_some() {
                times.earliest_read = clock.stamps.map_or(i128::MIN, |now| now.least);
            }
            if reported.iter().all(Option::is_some) {
                times.since = origin.seq;
            }
        });
    }
}
