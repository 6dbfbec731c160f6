//! Reads the rules that a filesystem keeps for part of itself, and that `statx` does not show.
#![expect(unsafe_code, reason = "no library wraps these two requests")]

use std::os::fd::{AsRawFd, BorrowedFd};

use linux_raw_sys::general::FS_XFLAG_PROJINHERIT;
use linux_raw_sys::ioctl::{BTRFS_IOC_GET_SUBVOL_INFO, FS_IOC_FSGETXATTR};

use super::paths::open_to_read;

/// `struct btrfs_ioctl_get_subvol_info_args` (include/uapi/linux/btrfs.h) in 32-bit words: its size, and
/// where its `flags` are.
const SUBVOLUME_WORDS: usize = 126;
const SUBVOLUME_FLAGS: usize = 72;
/// `BTRFS_ROOT_SUBVOL_RDONLY`.
const READ_ONLY: u32 = 1;

/// Whether a directory or regular file is in a read-only btrfs subvolume.
pub(super) fn is_in_read_only_subvolume(fd: BorrowedFd<'_>) -> Option<bool> {
    Some(request(fd, BTRFS_IOC_GET_SUBVOL_INFO)?[SUBVOLUME_FLAGS] & READ_ONLY != 0)
}

/// Whether a directory takes only files of its own quota project.
pub(super) fn has_project(fd: BorrowedFd<'_>) -> Option<bool> {
    Some(request(fd, FS_IOC_FSGETXATTR)?[0] & FS_XFLAG_PROJINHERIT != 0)
}

fn request(fd: BorrowedFd<'_>, request: u32) -> Option<[u32; SUBVOLUME_WORDS]> {
    let (file, mut words) = (open_to_read(fd).ok()?, [0; SUBVOLUME_WORDS]);
    // SAFETY: each of the two requests only writes its structure, and the larger is the size of `words`.
    (unsafe { libc::ioctl(file.as_raw_fd(), request.into(), words.as_mut_ptr()) } == 0).then_some(words)
}
