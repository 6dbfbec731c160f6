//! Tries how each filesystem in a scope keeps times: how finely, and from when to when.
//!
//! The trial needs a file. It has no name where the filesystem has `O_TMPFILE`. Elsewhere it is removed before the
//! scope is scanned, and the directory gets its modification time back.

use std::os::fd::{AsFd, BorrowedFd};

use bytes::Bytes;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Statx, Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Result;
use trace::{Locality, MountInfo, Timekeeping};

use super::clock::{SECOND, stamp};
use super::paths::through_proc;
use super::status::Status;
use super::view::View;
use super::watched::{Top, tops};

/// The last nanosecond of a day in 2001, so that rounding to any usual unit takes nearly one unit off.
const ODD_TIME: Timespec = Timespec { tv_sec: 1_000_079_999, tv_nsec: 999_999_999 };
/// vfat keeps only the day of an access.
const COARSEST: i128 = 86_400 * SECOND;
/// Beyond the range of every filesystem that has one.
const FAR: i64 = 1 << 40;

/// Fills in the timekeeping of each mount in a scope on which a file can be made.
pub(super) fn calibrate(view: &View, mounts: &mut [MountInfo], scopes: &[Bytes], only_unnamed: bool) {
    for top in tops(view, mounts, scopes) {
        let mount = &mounts[top.mount];
        // Any other foreign filesystem takes its times from a server's clock.
        let is_fuse = trace::is_fuse(&mount.filesystem);
        if mount.timekeeping.is_none() && (is_fuse || Locality::of(&mount.filesystem) == Locality::Local) {
            let unnamed = if is_fuse { None } else { with_unnamed_file(&top).ok() };
            let (dev, found) =
                (mount.dev, unnamed.or_else(|| (!only_unnamed).then(|| with_named_file(&top).ok())?));
            mounts.iter_mut().filter(|mount| mount.dev == dev).for_each(|mount| mount.timekeeping = found);
        }
    }
}

fn with_unnamed_file(top: &Top) -> Result<Timekeeping> {
    let file = fs::openat(&top.fd, ".", OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?;
    try_times(|times| fs::futimens(&file, times).and_then(|()| Status::of(file.as_fd())))
}

/// The file is never opened, since libfuse and NFS would then keep it under another name for a while.
fn with_named_file(top: &Top) -> Result<Timekeeping> {
    let (directory, name) = (top.fd.as_fd(), format!(".kverdict-{}", std::process::id()));
    fs::mkdirat(directory, &name, Mode::RWXU)?;
    let found = try_times(|times| {
        fs::utimensat(directory, &name, times, AtFlags::empty())?;
        Status::synced(directory, name.as_bytes())
    });
    fs::unlinkat(directory, &name, AtFlags::REMOVEDIR)?;
    let caches_by_name = !names_agree(directory, &name).unwrap_or(false);
    let Statx { stx_mtime, .. } = top.status.0;
    let last_modification = Timespec { tv_sec: stx_mtime.tv_sec, tv_nsec: stx_mtime.tv_nsec.into() };
    let times = Timestamps { last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT }, last_modification };
    fs::utimensat(fs::CWD, through_proc(directory), &times, AtFlags::empty())?;
    let found = found?;
    // FAT keeps an atime in steps of two seconds. exfat-fuse rounds so when it makes a file, but not the time that is set here.
    let least_step = if found.granularity >= SECOND as u64 { 2 * SECOND as u64 } else { 1 };
    Ok(Timekeeping { caches_by_name, atime_granularity: found.atime_granularity.max(least_step), ..found })
}

/// Whether a change through one name of a file shows at once through another.
fn names_agree(directory: BorrowedFd<'_>, name: &str) -> Result<bool> {
    let other = format!("{name}-link");
    fs::mknodat(directory, name, FileType::Fifo, Mode::RUSR, 0)?;
    let agree = fs::linkat(directory, name, directory, &other, AtFlags::empty()).and_then(|()| {
        let mtime = || Status::at(directory, other.as_bytes()).map(|status| stamp(status.0.stx_mtime));
        let times = Timestamps { last_access: ODD_TIME, last_modification: ODD_TIME };
        let before = mtime();
        let after = fs::utimensat(directory, name, &times, AtFlags::empty()).and_then(|()| mtime());
        fs::unlinkat(directory, &other, AtFlags::empty())?;
        Ok(before? != after?)
    });
    fs::unlinkat(directory, name, AtFlags::empty())?;
    agree
}

/// A result that no rounding or clamping explains is a fault, so it is taken to show neither.
fn try_times(set: impl Fn(&Timestamps) -> Result<Status>) -> Result<Timekeeping> {
    let stored =
        |time| set(&Timestamps { last_access: time, last_modification: time }).map(|status| status.0);
    let (odd, asked) =
        (stored(ODD_TIME)?, i128::from(ODD_TIME.tv_sec) * SECOND + i128::from(ODD_TIME.tv_nsec));
    let unit =
        |time| Some(asked - stamp(time) + 1).filter(|unit| (1..=COARSEST).contains(unit)).unwrap_or(1) as u64;
    let limit = |tv_sec: i64| {
        let second =
            |tv_sec| stored(Timespec { tv_sec, tv_nsec: 0 }).ok().map(|status| status.stx_mtime.tv_sec);
        // A time that wraps around differs for two seconds that lie well apart.
        second(tv_sec).filter(|&limit| limit != tv_sec && second(tv_sec - 1_000_003) == Some(limit))
    };
    Ok(Timekeeping {
        granularity: unit(odd.stx_mtime),
        atime_granularity: unit(odd.stx_atime),
        earliest: limit(-FAR).filter(|&limit| limit < ODD_TIME.tv_sec),
        latest: limit(FAR).filter(|&limit| limit >= i32::MAX.into()),
        caches_by_name: false,
    })
}
