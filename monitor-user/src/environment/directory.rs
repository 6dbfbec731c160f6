//! Reads the names in a directory.

use std::mem::MaybeUninit;
use std::os::fd::BorrowedFd;

use bytes::Bytes;
use rustix::fs::{Mode, OFlags, RawDir, openat};
use rustix::io::Result;

/// The names without `.` and `..`, up to one more than `limit`.
pub(super) fn read_names(directory: BorrowedFd<'_>, limit: usize) -> Result<Vec<Bytes>> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOATIME | OFlags::CLOEXEC;
    let mut buffer = [MaybeUninit::uninit(); 32 << 10];
    let mut entries = RawDir::new(openat(directory, ".", flags, Mode::empty())?, &mut buffer);
    let mut names = Vec::new();
    while let Some(entry) = entries.next().transpose()?.filter(|_| names.len() <= limit) {
        match entry.file_name().to_bytes() {
            b"." | b".." => {}
            name => names.push(Bytes::copy_from_slice(name)),
        }
    }
    Ok(names)
}
