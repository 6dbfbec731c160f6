//! The mounts of a view, from its mountinfo (fs/proc_namespace.c).
//!
//! It is parsed here because any user's mount can be in it, and no library reads them all. procfs-core 0.18 fails on
//! a path that is not UTF-8, and leaves the octal escapes in. libmount 0.1 fails on a mount whose source is empty,
//! and takes an escaped comma for the end of an option.

use std::io;
use std::os::fd::AsFd;

use bstr::ByteSlice;
use bytes::Bytes;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::makedev;
use trace::{MountId, MountInfo, MountOptions, Time};

use super::clock::now;
use super::error::{EnvironmentError, in_proc};
use super::filesystem::Filesystem;
use super::status::Status;
use super::view::View;

/// The parent of the root mount.
const NO_MOUNT: MountId = MountId(u32::MAX);

/// Every mount, with the root first.
pub(super) fn read_mounts(view: &View) -> Result<Vec<MountInfo>, EnvironmentError> {
    let parse = |text: Vec<u8>| text.lines().map(parse_line).collect::<Option<Vec<_>>>();
    let mounts = view.read_mountinfo().and_then(|text| parse(text).ok_or(io::ErrorKind::InvalidData.into()));
    let mut mounts = mounts.map_err(in_proc("mountinfo"))?;
    let unlisted = unlisted_root(view).map_err(in_proc("/"))?;
    let root = match mounts.iter().position(|mount| mount.id == unlisted.id) {
        Some(index) => mounts.remove(index),
        None => unlisted,
    };
    // The first mount of a namespace is its own parent.
    mounts.insert(0, MountInfo { parent: NO_MOUNT, ..root });
    Ok(mounts)
}

/// Describes the mount that holds the root directory. In a chroot, mountinfo omits that mount, because its mount
/// point is outside the chroot.
fn unlisted_root(view: &View) -> rustix::io::Result<MountInfo> {
    let root = view.root().open_path(b"/")?;
    let (status, filesystem) = (Status::of(root.as_fd())?, Filesystem::of(root.as_fd())?);
    Ok(MountInfo {
        id: status.mount(),
        dev: status.inode().dev,
        root: "/".into(),
        point: "/".into(),
        filesystem: filesystem.name.into(),
        options: filesystem.options(),
        ..MountInfo::default()
    })
}

fn parse_line(line: &[u8]) -> Option<MountInfo> {
    let number = |digits: &[u8]| digits.to_str().ok()?.parse::<u32>().ok();
    let fields: Vec<_> = line.split_str(" ").collect();
    let [id, parent, dev, root, point, own, tags @ .., b"-", filesystem, _source, superblock] = &fields[..]
    else {
        return None;
    };
    let has = |list: &[u8], option: &str| list.split_str(",").any(|item| item == option.as_bytes());
    let tag = |prefix: &str| tags.iter().find_map(|tag| number(tag.strip_prefix(prefix.as_bytes())?));
    let (major, minor) = dev.split_once_str(":")?;
    let filesystem = unescape(filesystem).to_str_lossy().into_owned();
    let (is_overlay, is_fuse) = (filesystem == "overlay", trace::is_fuse(&filesystem));
    let layer = |key: &str| {
        superblock.split_str(",").find_map(|item| item.strip_prefix(key.as_bytes())).filter(|_| is_overlay)
    };
    Some(MountInfo {
        id: MountId(number(id)?),
        parent: MountId(number(parent)?),
        dev: makedev(number(major)?, number(minor)?),
        root: unescape(root),
        point: unescape(point),
        filesystem,
        options: MountOptions {
            read_only: has(own, "ro"),
            superblock_read_only: has(superblock, "ro"),
            noexec: has(own, "noexec"),
            nosuid: has(own, "nosuid"),
            nodev: has(own, "nodev"),
            nosymfollow: has(own, "nosymfollow"),
            idmapped: has(own, "idmapped"),
            grpid: has(superblock, "grpid") || has(superblock, "bsdgroups"),
            noacl: has(superblock, "noacl"),
            only_mounter: is_fuse && !has(superblock, "allow_other"),
            daemon_checks: is_fuse && !has(superblock, "default_permissions"),
            encrypts_all: superblock.split_str(",").any(|item| item.starts_with(b"test_dummy_encryption")),
        },
        shared: tag("shared:"),
        master: tag("master:"),
        layers: ["upperdir=", "workdir="].into_iter().filter_map(layer).map(unescape).collect(),
        ..MountInfo::default()
    })
}

/// The kernel writes white space and backslashes as three octal digits.
fn unescape(mut field: &[u8]) -> Bytes {
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | (c & 7), rest)
            }
            [byte, rest @ ..] => (*byte, rest),
            [] => return bytes.into(),
        };
        bytes.push(byte);
        field = rest;
    }
}

/// Notices that mounts come, go or change.
pub(super) struct MountWatch {
    view: View,
    noticed: Time,
}

impl MountWatch {
    pub fn new(view: View) -> Self {
        Self { view, noticed: Time(0) }
    }

    /// An upper bound on the time of the last change. The more often this is called, the tighter the bound.
    pub fn last_change(&mut self) -> Time {
        if poll(&mut [PollFd::new(self.view.mountinfo(), PollFlags::PRI)], Some(&Timespec::default()))
            != Ok(0)
        {
            self.noticed = now();
        }
        self.noticed
    }
}

#[cfg(test)]
mod tests {
    use super::parse_line;

    #[test]
    fn a_line_keeps_its_bytes_and_tells_mount_from_superblock() {
        let line =
            b"36 35 8:1 /a\\134b /mnt/x\\040\xff rw,noexec shared:4 master:1 - fuse.bindfs  ro,x=\xfe,grpid";
        let mount = parse_line(line).unwrap();
        assert_eq!((&mount.root[..], &mount.point[..]), (&b"/a\\b"[..], &b"/mnt/x \xff"[..]));
        assert_eq!((mount.dev, mount.shared, mount.master), (0x801, Some(4), Some(1)));
        assert_eq!(mount.filesystem, "fuse.bindfs");
        let options = mount.options;
        assert!(options.noexec && options.grpid && options.superblock_read_only && !options.read_only);
    }

    #[test]
    fn an_overlay_s_line_gives_the_layers_that_it_writes() {
        let line = b"36 35 0:9 / /m rw - overlay none rw,lowerdir=l,upperdir=/a\\054b,workdir=w,uuid=on";
        assert_eq!(parse_line(line).unwrap().layers, ["/a,b", "w"]);
    }
}
