//! Reads whole trees, one directory at a time, in time and memory that do not depend on how deep or large they are.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use bytes::Bytes;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};
use trace::{FileFacts, InodeId, Listing, Locality, MountInfo};

use super::mount_table::MountTable;
use crate::environment::directory::read_names;
use crate::environment::file::read_file;
use crate::environment::paths::{as_path, open_path};
use crate::environment::root::Root;

/// How often a busy directory is read again. A file that moves all the time is missed about every other time.
const REREADINGS: usize = 32;

/// So many of the directories above the present one stay open. The others are found again by their paths.
const MOST_OPEN: usize = 64;

/// A file that could not be read, and why.
pub(super) type Failure = (Vec<u8>, Errno);

/// The listings of some trees and of the mounts in them that are not pseudo filesystems, each once, and a parent before
/// its children. What could not be read comes before the listing that lacks it.
pub(super) struct Trees<'a> {
    root: &'a Root,
    mounts: MountTable<'a>,
    /// The tops that are still to be read, the next one last.
    tops: Vec<Bytes>,
    /// The path of the last directory that was read.
    path: Bytes,
    /// Those of it and the directories above it that have others left to read.
    above: Vec<Level>,
    /// What the last directory gave, the next one last.
    found: Vec<std::result::Result<Listing, Failure>>,
    /// Files are being renamed, so that some go between being listed and being read. Sizes and times are then left out.
    is_busy: bool,
    /// The files to mark as kverdict's own output.
    outputs: &'a [InodeId],
}

struct Level {
    /// The length of its path.
    length: usize,
    fd: Option<OwnedFd>,
    /// The names of the directories in it that are left, the next one last.
    below: Vec<Bytes>,
}

impl<'a> Trees<'a> {
    pub fn new(
        root: &'a Root,
        mounts: &'a [MountInfo],
        tops: &[Bytes],
        is_busy: bool,
        outputs: &'a [InodeId],
    ) -> Self {
        let mut tops = tops.to_vec();
        tops.sort_unstable_by(|one, other| as_path(one).cmp(as_path(other)));
        let mounts = MountTable::new(mounts);
        // One that lies in another is read as a part of that, unless a pseudo filesystem is between the two.
        tops.dedup_by(|inner, outer| {
            let mut way = as_path(inner).ancestors().take_while(|above| above.starts_with(as_path(outer)));
            as_path(inner).starts_with(as_path(outer))
                && way.all(|above| mounts.locality(above.as_os_str().as_encoded_bytes()) != Locality::Pseudo)
        });
        tops.reverse();
        Self {
            root,
            mounts,
            tops,
            path: Bytes::new(),
            above: Vec::new(),
            found: Vec::new(),
            is_busy,
            outputs,
        }
    }

    /// Moves on to the next directory, and opens it unless it is to be left out. `None` if there is none left.
    fn open_next(&mut self) -> Option<Option<Result<OwnedFd>>> {
        let Some(level) = self.above.last_mut() else {
            self.path = self.tops.pop()?;
            return Some(
                (self.mounts.locality(&self.path) != Locality::Pseudo)
                    .then(|| self.root.open_path(&self.path)),
            );
        };
        let name = level.below.pop()?;
        self.path = trace::join_path(&self.path[..level.length], &name).into();
        let opened = (self.mounts.locality(&self.path) != Locality::Pseudo).then(|| {
            let parent =
                level.fd.take().map_or_else(|| self.root.open_path(&self.path[..level.length]), Ok)?;
            open_path(level.fd.insert(parent).as_fd(), &name)
        });
        self.above.pop_if(|level| level.below.is_empty());
        Some(opened)
    }

    fn read(&mut self, fd: OwnedFd) -> Result<()> {
        let (mut entries, mut below, mut failures) = (Vec::new(), Vec::new(), Vec::new());
        let mut names = read_names(fd.as_fd(), usize::MAX)?;
        names.sort_unstable();
        for name in names {
            let facts = self.read_entry(fd.as_fd(), &name, &mut below);
            failures.extend(facts.as_ref().err().map(|&cause| (trace::join_path(&self.path, &name), cause)));
            entries.push((name, facts.ok().flatten()));
        }
        if failures.iter().any(|&(_, cause)| self.has_only_gone(cause)) {
            let _ =
                (0..REREADINGS).find(|_| self.read_again(fd.as_fd(), &mut entries, &mut below) != Ok(false));
        }
        let directory = self.read_facts(fd.as_fd(), b"")?.0;
        let listing =
            Listing { path: self.path.clone(), directory, entries, complete: true, ..Listing::default() };
        self.found.push(Ok(listing));
        self.found.extend(failures.into_iter().rev().map(Err));
        if !below.is_empty() {
            below.reverse();
            self.above.push(Level { length: self.path.len(), fd: Some(fd), below });
            self.above.iter_mut().rev().skip(MOST_OPEN).take(1).for_each(|level| level.fd = None);
        }
        Ok(())
    }

    /// The facts of a file, whether it is the top of a mount, and whether it is a directory to enter.
    fn read_facts(&self, directory: BorrowedFd<'_>, name: &[u8]) -> Result<(FileFacts, bool, bool)> {
        let (mut facts, status) = read_file(self.root, directory, name)?;
        facts.holding = (!self.is_busy).then(|| status.holding());
        facts.is_output = !name.is_empty() && self.outputs.contains(&facts.inode);
        Ok((facts, status.is_mount_root(), status.kind() == FileType::Directory && !status.is_automount()))
    }

    /// The facts of an entry, unless a mount covers it. If it is a directory, its name is added to `below`.
    fn read_entry(
        &self,
        directory: BorrowedFd<'_>,
        name: &Bytes,
        below: &mut Vec<Bytes>,
    ) -> Result<Option<FileFacts>> {
        let (facts, is_covered, is_entered) = self.read_facts(directory, name)?;
        below.extend(is_entered.then(|| name.clone()));
        Ok((!is_covered).then_some(facts))
    }

    /// Lists a directory again and reads its new files, to see each that has moved under one name or another. Returns
    /// whether they could all be read. If so, the names that vanished earlier are dropped.
    fn read_again(
        &self,
        directory: BorrowedFd<'_>,
        entries: &mut Vec<(Bytes, Option<FileFacts>)>,
        below: &mut Vec<Bytes>,
    ) -> Result<bool> {
        let mut names = read_names(directory, usize::MAX)?;
        names.sort_unstable();
        let mut is_whole = true;
        for name in &names {
            let at = entries.binary_search_by(|entry| entry.0.cmp(name)).unwrap_or_else(|at| {
                entries.insert(at, (name.clone(), None));
                at
            });
            if entries[at].1.is_none() && !below.contains(name) {
                let facts = self.read_entry(directory, name, below);
                is_whole &= facts.is_ok();
                entries[at].1 = facts.ok().flatten();
            }
        }
        if is_whole {
            entries.retain(|(name, facts)| facts.is_some() || names.binary_search(name).is_ok());
        }
        Ok(is_whole)
    }

    /// Whether a failure only shows that a running task has moved or removed the file.
    fn has_only_gone(&self, cause: Errno) -> bool {
        self.is_busy && matches!(cause, Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::STALE)
    }
}

impl Iterator for Trees<'_> {
    type Item = std::result::Result<Listing, Failure>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.found.pop() {
                Some(Err((_, cause))) if self.has_only_gone(cause) => {}
                Some(found) => return Some(found),
                None => {
                    if let Some(Err(cause)) = self.open_next()?.map(|fd| self.read(fd?)) {
                        self.found.push(Err((self.path.to_vec(), cause)));
                    }
                }
            }
        }
    }
}
