//! Decides which open files are *watched*, so that the calls on what they hold are recorded, and reads their state.
//!
//! A regular file is watched if it lies below one of the loader's roots. An open file that was once watched stays
//! so when it is moved elsewhere, since the mediator relies on seeing all of its writes.

use aya_ebpf::macros::map;
use aya_ebpf::maps::LruHashMap;
use monitor_common::wire::{EVERY_FILE, Inode, MOST_ROOTS, NO_REGISTER, OpenFile, Plan};

use crate::draft::Draft;
use crate::files::{self, S_IFDIR, S_IFMT, Visit};
use crate::kernel::{Pointer, Turn, Untyped, now, opaque, repeat};
use crate::settings::{layout, settings};

const S_IFREG: u16 = 0o100_000;
/// How far up a root is sought: as many names as a path can have.
const DEEPEST: u32 = 2048;
/// The steps up that are taken without a loop, which would lose a pointer's type and so be slow.
const FIRST_STEPS: usize = 6;

/// The watched open files by address, each with a value that tells it from an earlier one at that address.
#[map]
static WATCHED: LruHashMap<u64, u64> = LruHashMap::with_max_entries(1, 0);

#[inline(always)]
pub fn is_watched(file: impl Pointer, or_directory: bool) -> bool {
    let (at, wanted) = (layout(), settings());
    if wanted.root_count == 0 {
        return false;
    }
    let inode = file.follow(at.file_inode);
    let kind = inode.read::<u16>(at.inode_mode) & S_IFMT;
    if kind != S_IFREG && !(or_directory && kind == S_IFDIR) {
        return false;
    }
    let dev = inode.follow(at.inode_sb).read::<u32>(at.sb_dev).into();
    if wanted.root_count == EVERY_FILE || is_root(dev, 0) {
        return true;
    }
    if !any_root(|root| root.dev == dev) {
        return false;
    }
    let (address, token) = (file.untyped().0, inode.untyped().0 ^ inode.read::<u64>(at.inode_ino));
    // SAFETY: the value is read at once, and any bits are valid.
    if WATCHED.get_ptr(address).is_some_and(|known| unsafe { known.read() } == token) {
        return true;
    }
    let is_below = lies_below_root(file.follow(at.file_dentry), dev);
    if is_below {
        let _ = WATCHED.insert(address, token, 0);
    }
    is_below
}

#[inline(always)]
fn any_root(test: impl Fn(&monitor_common::wire::WatchedRoot) -> bool) -> bool {
    let wanted = settings();
    (0..MOST_ROOTS).any(|index| (index as u32) < wanted.root_count && test(&wanted.roots[index]))
}

#[inline(always)]
fn is_root(dev: u64, ino: u64) -> bool {
    any_root(|root| opaque((root.dev ^ dev) | (root.ino ^ ino)) == 0)
}

/// Whether a root is this entry or one above it. `None` if neither it nor the top of its filesystem is there.
#[inline(always)]
fn ends_climb(dentry: impl Pointer, dev: u64) -> Option<bool> {
    let at = layout();
    if is_root(dev, dentry.follow(at.dentry_inode).read(at.inode_ino)) {
        return Some(true);
    }
    (dentry.follow(at.dentry_parent).untyped() == dentry.untyped()).then_some(false)
}

#[inline(always)]
fn lies_below_root(mut dentry: impl Pointer, dev: u64) -> bool {
    for _ in 0..FIRST_STEPS {
        if let Some(found) = ends_climb(dentry, dev) {
            return found;
        }
        dentry = dentry.follow(layout().dentry_parent);
    }
    let mut climb = Climb { dentry: dentry.untyped(), dev, found: opaque(0) };
    repeat(DEEPEST, &mut climb);
    climb.found != 0
}

struct Climb {
    dentry: Untyped,
    dev: u64,
    found: u64,
}

impl Turn for Climb {
    #[inline(always)]
    fn turn(&mut self, _: u32) -> bool {
        let end = ends_climb(self.dentry, self.dev);
        (self.found, self.dentry) = ((end == Some(true)).into(), self.dentry.follow(layout().dentry_parent));
        end.is_none()
    }
}

/// Reads the watched files among a call's descriptors into the draft, and says whether there are any.
#[inline(always)]
pub fn read_at_entry(draft: &mut Draft, plan: &Plan) -> bool {
    draft.read_at = 0;
    let is_first = read_watched(draft, plan.watched[0].into(), 0, plan.watches_directories.into());
    read_watched(draft, plan.watched[1].into(), 1, 0) || is_first
}

checked_once! {
    fn read_watched(draft, register: u32, index: u32, or_directory: u32) -> bool {
        let fd = draft.register(register as u8) as u32;
        let state = &mut draft.open_files[opaque(index.into()) as usize % 2];
        (state.address, state.fd) = (0, fd);
        register != NO_REGISTER.into() && files::with_file(fd, Whole { state, read_at: &mut draft.read_at, or_directory: or_directory != 0 })
    }
}

/// Reads all of an open file's state, if it is watched.
struct Whole<'a> {
    state: &'a mut OpenFile,
    read_at: &'a mut u64,
    or_directory: bool,
}

impl Visit for Whole<'_> {
    #[inline(always)]
    fn visit(self, file: impl Pointer) -> bool {
        if !is_watched(file, self.or_directory) {
            return false;
        }
        let (at, Self { state, read_at, .. }) = (layout(), self);
        if *read_at == 0 {
            *read_at = now();
        }
        let inode = file.follow(at.file_inode);
        let sb = inode.follow(at.inode_sb);
        Cursor(state).visit(file);
        state.inode_flags = inode.read(at.inode_flags);
        state.mount_flags = file.follow(at.file_mount).read(at.mount_flags);
        state.superblock_flags = sb.read(at.sb_flags);
        state.mappings = match sb.read::<u32>(at.sb_stack_depth) {
            0 => inode.follow(at.inode_mapping).read(at.mapping_writable),
            _ => files::stacked_mappings(inode.untyped()),
        };
        let (ino, dev) = (inode.read(at.inode_ino), sb.read(at.sb_dev));
        // For a plain 0, the compiler would call a `memset` that goes byte by byte.
        let zero = opaque(0) as u32;
        let mut found =
            Inode { ino, dev, generation: zero, uid: zero, gid: zero, nlink: zero, mode: S_IFREG, flags: 0 };
        state.ino = if files::identify(inode, &mut found) { found.ino } else { 0 };
        state.dev = found.dev;
        true
    }
}

/// Reads the part of an open file's state that a call changes.
struct Cursor<'a>(&'a mut OpenFile);

impl Visit for Cursor<'_> {
    #[inline(always)]
    fn visit(self, file: impl Pointer) -> bool {
        let (at, Self(state)) = (layout(), self);
        state.address = file.untyped().0;
        state.position = file.read(at.file_pos);
        state.size = file.follow(at.file_inode).read(at.inode_size);
        state.flags = file.read(at.file_flags);
        true
    }
}

/// Adds the open files that `read_at_entry` found.
#[inline(always)]
pub fn put_at_entry(draft: &mut Draft) {
    for index in 0..2 {
        if draft.open_files[index].address != 0 {
            draft.put_open_file(index);
        }
    }
}

/// Adds the open file behind the descriptor in a register, as it is after the call.
#[inline(never)]
pub fn put_at_exit(draft: &mut Draft, register: u8) {
    // The fields that `Cursor` leaves are not read from this piece. Zeroing them would take a loop over bytes.
    draft.open_files[0].fd = draft.register(register) as u32;
    let state = &mut draft.open_files[0];
    if register != NO_REGISTER && files::with_file(state.fd, Cursor(state)) {
        draft.put_open_file(0);
    }
}
