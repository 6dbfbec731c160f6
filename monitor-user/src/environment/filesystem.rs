//! What `statfs` says about the mount that a file is on.

use std::os::fd::BorrowedFd;

use linux_raw_sys::general as g;
use rustix::fs::{StatVfsMountFlags as Flags, fstatfs};
use rustix::io::Result;
use trace::{Locality, MountOptions};

/// include/linux/statfs.h. rustix's `RELATIME` is the flag of mount(2), which differs.
const ST_RELATIME: Flags = Flags::from_bits_retain(0x1000);
const ST_NOSYMFOLLOW: Flags = Flags::from_bits_retain(0x2000);

/// A filesystem's type, by its magic number.
const TYPES: &[(u32, &str)] = &[
    (g::EXT4_SUPER_MAGIC, "ext4"),
    (g::XFS_SUPER_MAGIC, "xfs"),
    (g::BTRFS_SUPER_MAGIC, "btrfs"),
    (g::F2FS_SUPER_MAGIC, "f2fs"),
    (g::TMPFS_MAGIC, "tmpfs"),
    (g::RAMFS_MAGIC, "ramfs"),
    (g::OVERLAYFS_SUPER_MAGIC, "overlay"),
    (g::SQUASHFS_MAGIC, "squashfs"),
    (g::EROFS_SUPER_MAGIC_V1, "erofs"),
];

#[derive(Clone, Copy)]
pub(super) struct Filesystem {
    /// `unknown` for all that are not local.
    pub name: &'static str,
    flags: Flags,
}

/// When reading a file sets its atime.
pub(super) enum Atime {
    Never,
    IfStale,
    Always,
}

impl Filesystem {
    pub fn of(fd: BorrowedFd<'_>) -> Result<Self> {
        let status = fstatfs(fd)?;
        let known = TYPES.iter().find(|&&(magic, _)| magic == status.f_type as u32);
        let flags = Flags::from_bits_retain(status.f_flags as u64);
        Ok(Self { name: known.map_or("unknown", |&(_, name)| name), flags })
    }

    pub fn is_local(self) -> bool {
        Locality::of(self.name) == Locality::Local
    }

    pub fn atime(self) -> Atime {
        match self.flags {
            flags if flags.intersects(Flags::RDONLY | Flags::NOATIME) => Atime::Never,
            flags if flags.contains(ST_RELATIME) => Atime::IfStale,
            _ => Atime::Always,
        }
    }

    /// The options that `statfs` shows. It does not tell a read-only mount from a read-only superblock.
    pub fn options(self) -> MountOptions {
        MountOptions {
            read_only: self.flags.contains(Flags::RDONLY),
            noexec: self.flags.contains(Flags::NOEXEC),
            nosuid: self.flags.contains(Flags::NOSUID),
            nodev: self.flags.contains(Flags::NODEV),
            nosymfollow: self.flags.contains(ST_NOSYMFOLLOW),
            ..MountOptions::default()
        }
    }

    pub fn still_has(self, then: MountOptions) -> bool {
        let shown = |o: MountOptions| {
            (o.read_only || o.superblock_read_only, o.noexec, o.nosuid, o.nodev, o.nosymfollow)
        };
        shown(self.options()) == shown(then)
    }
}
