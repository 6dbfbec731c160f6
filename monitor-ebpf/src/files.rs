//! Reads open files: their positions, and their inodes under the identity that `stat` gives.

use monitor_common::wire::{ABSENT, Inode, UNTOLD, inode_flag, tag};

use crate::draft::Draft;
use crate::kernel::{Pointer, Untyped, current};
use crate::settings::{layout, settings};
use crate::watch;

/// include/linux/fs.h
const FMODE_CREATED: u32 = 1 << 20;
const BTRFS_MAGIC: u64 = 0x9123_683e;
const OVERLAY_MAGIC: u64 = 0x794c_7630;
pub const S_IFMT: u16 = 0o170_000;
pub const S_IFDIR: u16 = 0o040_000;

/// Adds the position of the current task's descriptor.
#[inline(never)]
pub fn position(draft: &mut Draft, fd: u32) {
    if let Some(slot) = slot(fd) {
        draft.put(tag::POSITION, slot.follow(0).read::<u64>(layout().file_pos));
    }
}

/// Something to do with an open file, whichever kind of pointer the kernel allows for it.
pub trait Visit {
    fn visit(self, file: impl Pointer) -> bool;
}

/// Visits the open file behind the current task's descriptor. It may be null.
#[inline(always)]
pub fn with_file(fd: u32, visit: impl Visit) -> bool {
    let Some(slot) = slot(fd) else { return false };
    if settings().files_type == 0 {
        return visit.visit(slot.follow(0));
    }
    // Seen as the first slot of the table inside a `files_struct`, any slot gives a typed pointer. That
    // saves a dozen helper calls.
    let files = Untyped(slot.0 - u64::from(layout().files_fd_array)).cast(settings().files_type);
    visit.visit(files.follow(layout().files_fd_array))
}

checked_once! {
    /// Adds the inode behind the current task's descriptor, and says whether there is one.
    pub fn descriptor(draft, fd: u32) -> bool {
        with_file(fd, Witness(draft))
    }
}

struct Witness<'a>(&'a mut Draft);

impl Visit for Witness<'_> {
    #[inline(always)]
    fn visit(self, file: impl Pointer) -> bool {
        inode(self.0, file, if watch::is_watched(file, false) { inode_flag::WATCHED } else { 0 });
        true
    }
}

/// Adds the inode of the program that the current task runs.
#[inline(never)]
pub fn program(draft: &mut Draft) {
    inode(draft, current().follow(layout().task_mm).follow(layout().mm_exe_file), 0);
}

/// The address of the current task's pointer to the file behind a descriptor.
#[inline(always)]
fn slot(fd: u32) -> Option<Untyped> {
    let table = current().follow(layout().task_files).follow(layout().files_fdt);
    let slots = table.follow(layout().fdtable_fd).untyped();
    (fd < table.read(layout().fdtable_max_fds)).then(|| Untyped(slots.0 + u64::from(fd) * 8))
}

#[inline(always)]
fn inode(draft: &mut Draft, file: impl Pointer, flags: u16) {
    let at = layout();
    let inode = file.follow(at.file_inode);
    let created = (file.read::<u32>(at.file_mode) / FMODE_CREATED) as u16 & inode_flag::CREATED;
    // `S_APPEND` and `S_IMMUTABLE` have the same values as in `inode_flag`.
    let frozen = inode.read::<u32>(at.inode_flags) as u16 & (inode_flag::APPEND_ONLY | inode_flag::IMMUTABLE);
    let mut found = Inode {
        ino: inode.read(at.inode_ino),
        dev: inode.follow(at.inode_sb).read(at.sb_dev),
        generation: inode.read(at.inode_generation),
        uid: inode.read(at.inode_uid),
        gid: inode.read(at.inode_gid),
        nlink: inode.read(at.inode_nlink),
        mode: inode.read(at.inode_mode),
        flags: flags | created | frozen,
    };
    if identify(inode, &mut found) {
        draft.put(tag::INODE, found);
    }
}

/// Changes what was read from an inode to what `stat` gives, and says whether that could be done.
#[inline(always)]
pub fn identify(inode: impl Pointer, found: &mut Inode) -> bool {
    match inode.follow(layout().inode_sb).read(layout().sb_magic) {
        // Another thread has closed the descriptor.
        0 => false,
        BTRFS_MAGIC => on_btrfs(inode.untyped(), found),
        OVERLAY_MAGIC => on_overlay(inode.untyped(), found),
        _ => true,
    }
}

/// The number of shared writable mappings of a file on a filesystem that is stacked on another. Mappings go to the
/// file below, which the probes can find only for an overlay.
#[inline(never)]
pub fn stacked_mappings(inode: Untyped) -> u32 {
    let at = layout();
    if inode.follow(at.inode_sb).read::<u64>(at.sb_magic) != OVERLAY_MAGIC
        || at.ovl_inode_vfs == ABSENT
        || at.ovl_inode_upper == ABSENT
    {
        return UNTOLD;
    }
    // Without an upper file, these reads give 0.
    let container = Untyped(inode.0 - u64::from(at.ovl_inode_vfs));
    let upper = container.follow(at.ovl_inode_upper).follow(at.dentry_inode);
    upper.follow(at.inode_mapping).read(at.mapping_writable)
}

/// Each subvolume has a device of its own (`btrfs_getattr`).
#[inline(never)]
fn on_btrfs(inode: Untyped, found: &mut Inode) -> bool {
    let at = layout();
    if at.btrfs_inode_vfs == ABSENT || at.btrfs_inode_root == ABSENT || at.btrfs_root_dev == ABSENT {
        return false;
    }
    let container = Untyped(inode.0 - u64::from(at.btrfs_inode_vfs));
    found.dev = container.follow(at.btrfs_inode_root).read(at.btrfs_root_dev);
    true
}

/// Mirrors `ovl_getattr` and `ovl_map_dev_ino`.
#[inline(never)]
fn on_overlay(inode: Untyped, found: &mut Inode) -> bool {
    let at = layout();
    if at.ovl_inode_vfs == ABSENT || at.ovl_inode_upper == ABSENT || at.ovl_fs_xino_mode == ABSENT {
        return false;
    }
    // Over several filesystems and without xino, a file's device depends on its layer.
    let xino_mode = inode.follow(at.inode_sb).follow(at.sb_fs_info).read::<u32>(at.ovl_fs_xino_mode) as i32;
    if xino_mode < 0 {
        return found.mode & S_IFMT == S_IFDIR;
    }
    let upper = Untyped(inode.0 - u64::from(at.ovl_inode_vfs)).follow(at.ovl_inode_upper);
    // The inode is hashed by the layer whose number it shows (`ovl_hash_bylower`). A lower file with
    // several names is not hashed until a copy up breaks the link, and counts only one of them.
    let hashed_by = inode.follow(at.inode_private);
    if upper.0 == 0 {
        return hashed_by.0 != 0;
    }
    let upper = upper.follow(at.dentry_inode);
    if hashed_by == upper {
        // Other files keep the generation 0 that they had before their copy up.
        (found.ino, found.generation) = (upper.read(at.inode_ino), upper.read(at.inode_generation));
        if found.mode & S_IFMT != S_IFDIR {
            found.nlink = upper.read(at.inode_nlink);
        }
    }
    true
}
