//! Removes whatever cases leave behind, as far as the filesystem lets it.

use std::ffi::{CStr, CString};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;
use std::{mem, thread};

use rustix::fs::{
    AtFlags, CWD, Dir, FileType, Gid, IFlags, Mode, OFlags, Uid, fchmod, fchown, fremovexattr,
    ioctl_getflags, ioctl_setflags, openat, statat, unlinkat,
};
use rustix::io::{Errno, Result};

/// How often a directory that is not empty yet is tried again: in all, and in a row without finding a file in it. FUSE
/// and NFS keep a removed file under another name until its last close has reached them.
const RETRIES: u32 = 100;
const IDLE_RETRIES: u32 = 10;

/// A file that could not be removed.
#[derive(Clone, Debug)]
pub struct Leftover {
    /// The names that lead to it. There is at least one.
    pub names: Vec<CString>,
    /// Why not.
    pub errno: Errno,
}

/// Leaves a directory empty and plain: 0755, root's, and with nothing for new files to inherit. The result has one file
/// for each entry that stays.
pub(super) fn empty(path: &Path) -> Result<Vec<Leftover>> {
    let directory = open_directory(CWD, path)?;
    // Errors are ignored. A filesystem that lacks one of these features has nothing to reset, and the scan
    // before the next case records the real state.
    let _ = unlock(directory.as_fd());
    let _ = fremovexattr(&directory, "system.posix_acl_default");
    let _ = fremovexattr(&directory, "system.posix_acl_access");
    let _ = fchown(&directory, Some(Uid::ROOT), Some(Gid::ROOT));
    let _ = fchmod(&directory, Mode::from_raw_mode(0o755));
    remove_contents(directory.as_fd())
}

/// Removes a directory and all that is in it.
pub(super) fn remove_all(path: &Path) -> Result<()> {
    match remove_contents(open_directory(CWD, path)?.as_fd())?.first() {
        Some(left) => Err(left.errno),
        None => unlinkat(CWD, path, AtFlags::REMOVEDIR),
    }
}

fn open_directory(parent: BorrowedFd<'_>, name: impl rustix::path::Arg) -> Result<OwnedFd> {
    openat(parent, name, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())
}

fn remove_contents(top: BorrowedFd<'_>) -> Result<Vec<Leftover>> {
    let mut idle = 0;
    for retries in 0.. {
        let (mut removal, mut left) = (Removal::default(), Vec::new());
        for (name, kind) in entries(top)? {
            if let Err(errno) = removal.remove_tree(top, name, kind) {
                left.push(Leftover { names: mem::take(&mut removal.names), errno });
            }
        }
        idle = if removal.has_found_files { 0 } else { idle + 1 };
        if left.iter().all(|one| one.errno != Errno::NOTEMPTY) || retries == RETRIES || idle == IDLE_RETRIES {
            return Ok(left);
        }
        thread::sleep(Duration::from_millis(10));
    }
    unreachable!("the retries are bounded")
}

#[derive(Default)]
struct Removal {
    /// The way to the file that is being removed.
    names: Vec<CString>,
    has_found_files: bool,
}

impl Removal {
    /// It holds only one directory open at a time, since a tree can be deeper than the limit on descriptors. Nothing
    /// else changes the tree meanwhile, so `..` leads back up safely.
    fn remove_tree(&mut self, top: BorrowedFd<'_>, name: CString, kind: FileType) -> Result<()> {
        let (mut directory, mut above, mut waiting) = (None::<OwnedFd>, Vec::new(), vec![(name, kind)]);
        loop {
            let here = directory.as_ref().map_or(top, AsFd::as_fd);
            if let Some((name, kind)) = waiting.pop() {
                self.names.push(name);
                let name = &self.names[self.names.len() - 1];
                if kind_of(here, name, kind)? == FileType::Directory {
                    let inner = open_directory(here, name)?;
                    above.push(mem::replace(&mut waiting, entries(inner.as_fd())?));
                    directory = Some(inner);
                    continue;
                }
                self.has_found_files |= remove(here, name, AtFlags::empty())?;
            } else {
                let Some(siblings) = above.pop() else { return Ok(()) };
                let parent = (!above.is_empty()).then(|| open_directory(here, c"..")).transpose()?;
                (directory, waiting) = (parent, siblings);
                let here = directory.as_ref().map_or(top, AsFd::as_fd);
                remove(here, &self.names[self.names.len() - 1], AtFlags::REMOVEDIR)?;
            }
            self.names.pop();
        }
    }
}

fn entries(directory: BorrowedFd<'_>) -> Result<Vec<(CString, FileType)>> {
    let listed =
        Dir::read_from(directory)?.map(|entry| entry.map(|one| (one.file_name().into(), one.file_type())));
    let mut entries: Vec<(CString, _)> = listed.collect::<Result<_>>()?;
    entries.retain(|(name, _)| ![c".", c".."].contains(&name.as_c_str()));
    // A faulty filesystem may list a name twice.
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    entries.dedup_by(|a, b| a.0 == b.0);
    Ok(entries)
}

/// Says whether there was such a name.
fn remove(directory: BorrowedFd<'_>, name: &CStr, flags: AtFlags) -> Result<bool> {
    match unlinkat(directory, name, flags) {
        Err(Errno::PERM) => {
            // If there are no flags to undo, the second attempt gives the error that matters.
            let _ = unlock(directory);
            // A file needs a descriptor to be given flags. The sandbox makes only devices that are harmless to open.
            let how = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let _ = openat(directory, name, how, Mode::empty()).and_then(|file| unlock(file.as_fd()));
            unlinkat(directory, name, flags).map(|()| true)
        }
        Err(Errno::NOENT) => Ok(false),
        other => other.map(|()| true),
    }
}

fn kind_of(directory: BorrowedFd<'_>, name: &CStr, listed: FileType) -> Result<FileType> {
    if listed != FileType::Unknown {
        return Ok(listed);
    }
    match statat(directory, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => Ok(FileType::Unknown),
        status => Ok(FileType::from_raw_mode(status?.st_mode)),
    }
}

/// Clears a file's immutable and append-only flags.
fn unlock(file: BorrowedFd<'_>) -> Result<()> {
    let (flags, locks) = (ioctl_getflags(file)?, IFlags::IMMUTABLE | IFlags::APPEND);
    if flags.intersects(locks) { ioctl_setflags(file, flags - locks) } else { Ok(()) }
}
