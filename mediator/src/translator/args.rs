//! Reading a call's arguments as the model's values.

use linux_raw_sys::general::AT_FDCWD;
use model::events::Buffer;
use model::{AtFlags, Fd, Mode, Start};
use trace::Arg;

use super::files::{PathAt, Target};

/// A call's arguments. One that is missing or of the wrong type reads as unreadable, or as 0.
#[derive(Clone, Copy)]
pub(crate) struct Args<'a>(pub(crate) &'a [Arg]);

impl<'a> Args<'a> {
    #[inline]
    pub(crate) fn get(self, index: usize) -> &'a Arg {
        self.0.get(index).unwrap_or(&Arg::Unreadable)
    }

    #[inline]
    pub(crate) fn int(self, index: usize) -> i64 {
        if let &Arg::Int(value) = self.get(index) { value } else { 0 }
    }

    pub(crate) fn numbers(self, index: usize) -> Option<&'a [i64]> {
        if let Arg::Numbers(numbers) = self.get(index) { Some(numbers) } else { None }
    }

    /// The first field of a structure.
    pub(crate) fn first(self, index: usize) -> Option<i64> {
        self.numbers(index)?.first().copied()
    }

    pub(crate) fn bytes(self, index: usize) -> Option<&'a [u8]> {
        if let Arg::Bytes(bytes) = self.get(index) { Some(bytes) } else { None }
    }

    pub(crate) fn fd(self, index: usize) -> Fd {
        Fd(self.int(index) as i32)
    }

    pub(super) fn mode(self, index: usize) -> Mode {
        Mode::new(self.int(index) as u32)
    }

    pub(super) fn flags(self, index: usize) -> AtFlags {
        AtFlags::from_bits_retain(self.int(index) as u32)
    }

    /// A user or group, unless it is -1.
    pub(super) fn id<T>(self, index: usize, id: fn(u32) -> T) -> Option<T> {
        Some(self.int(index) as u32).filter(|&id| id != u32::MAX).map(id)
    }

    pub(super) fn buffer(self, index: usize) -> Buffer {
        if *self.get(index) == Arg::Null { Buffer::Null } else { Buffer::Address }
    }

    /// A path from the working directory.
    pub(crate) fn path(self, index: usize) -> PathAt<'a> {
        PathAt { start: Start::Cwd, path: self.get(index) }
    }

    /// A directory's descriptor, and the path after it.
    pub(super) fn at(self, index: usize) -> PathAt<'a> {
        let start = if self.fd(index).0 == AT_FDCWD { Start::Cwd } else { Start::Descriptor(self.fd(index)) };
        PathAt { start, path: self.get(index + 1) }
    }

    /// The first argument as a path whose last link is followed.
    pub(super) fn followed(self) -> Target<'a> {
        Target::Path(self.path(0), AtFlags::empty())
    }

    /// The first argument as a path whose last link is not.
    pub(super) fn unfollowed(self) -> Target<'a> {
        Target::Path(self.path(0), AtFlags::SYMLINK_NOFOLLOW)
    }

    /// The first two arguments, under these flags.
    pub(super) fn flagged(self, flags: AtFlags) -> Target<'a> {
        Target::Path(self.at(0), flags)
    }

    pub(super) fn open(self) -> Target<'a> {
        Target::Descriptor(self.fd(0))
    }

    /// For the calls that take a null path to mean the descriptor itself.
    pub(super) fn flagged_or_open(self, flags: AtFlags) -> Target<'a> {
        if *self.get(1) == Arg::Null && self.fd(0).0 != AT_FDCWD { self.open() } else { self.flagged(flags) }
    }
}
