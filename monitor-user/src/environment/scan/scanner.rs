//! Reads directories outside the scopes into listings, each at most once.

use std::collections::{BTreeMap, VecDeque};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use bytes::Bytes;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};
use trace::{FileFacts, Initial, Listing};

use super::mount_table::MountTable;
use super::reachable::ReachablePaths;
use crate::environment::directory::read_names;
use crate::environment::file::read_file;
use crate::environment::paths::{as_path, split};
use crate::environment::root::Root;

/// The most names that are read from a directory of which only the names are wanted.
const NAMES: usize = 10_000;

/// This many files are read even after a budget's time is up, so that a slow or busy machine gives the same verdicts
/// on a small tree.
const GRANTED: usize = 2_000;

/// How many more files may be read.
pub(super) struct Budget {
    files: usize,
    spent: usize,
    deadline: Instant,
}

impl Budget {
    pub fn new(files: usize, time: Duration) -> Self {
        Self { files, spent: 0, deadline: Instant::now() + time }
    }

    fn spend(&mut self) -> bool {
        let granted = self.spent < self.files && (self.spent < GRANTED || Instant::now() < self.deadline);
        self.spent += usize::from(granted);
        granted
    }
}

/// What is known of one directory.
struct Directory {
    facts: FileFacts,
    entries: BTreeMap<Bytes, Option<FileFacts>>,
    /// `entries` has every name.
    complete: bool,
    /// Its files have been read, as far as the budget went.
    visited: bool,
}

pub(super) struct Scanner<'a> {
    root: &'a Root,
    mounts: MountTable<'a>,
    scopes: &'a [Bytes],
    /// Files outside this are left out of the listings.
    reachable: ReachablePaths<'a>,
    /// Sorted by path, so a directory comes before those below it.
    directories: BTreeMap<Vec<u8>, Directory>,
}

impl<'a> Scanner<'a> {
    pub fn new(root: &'a Root, initial: &'a Initial) -> Self {
        Self {
            root,
            mounts: MountTable::new(&initial.mounts),
            scopes: &initial.scopes,
            reachable: ReachablePaths::new(root, None, None),
            directories: BTreeMap::new(),
        }
    }

    /// From now on, reads only what a user could.
    pub fn keep_within(&mut self, reachable: ReachablePaths<'a>) {
        self.reachable = reachable;
    }

    /// Reads trees breadth first, each on its own mount. Returns how many files the budget has left.
    pub fn bounded<'p>(&mut self, roots: impl IntoIterator<Item = &'p [u8]>, mut budget: Budget) -> usize {
        let mut pending: VecDeque<_> =
            roots.into_iter().filter(|root| self.is_wanted(root)).map(Vec::from).collect();
        while let Some(path) = pending.pop_front().filter(|_| budget.spend()) {
            let limit = budget.files - budget.spent;
            let below = self.visit(&path, limit, || budget.spend()).unwrap_or_default();
            pending.extend(below.into_iter().filter(|path| {
                !self.mounts.has_mount_at(path) && !self.scopes.iter().any(|scope| scope == path)
            }));
        }
        budget.files - budget.spent
    }

    /// Reads one file, and the names beside it.
    pub fn with_siblings(&mut self, path: &[u8]) {
        if let Some((directory, _)) = split(path).filter(|_| self.is_wanted(path)) {
            self.names_only(directory);
            self.add_entry(path);
        }
    }

    /// Reads a directory and its names.
    pub fn names_only(&mut self, path: &[u8]) {
        if self.is_wanted(path)
            && !self.directories.get(path).is_some_and(|known| known.complete)
            && self.reachable.lists(path)
            && let Ok(fd) = self.root.open_path(path)
            && let Ok(names) = read_names(fd.as_fd(), NAMES)
            && let Ok(directory) = self.directory(path, fd.as_fd())
        {
            directory.complete = names.len() <= NAMES;
            names.into_iter().for_each(|name| _ = directory.entries.entry(name).or_default());
        }
    }

    /// Adds incomplete listings for the directories that lead to the scopes, and to those read so far.
    pub fn add_ancestors(&mut self) {
        let scopes = self.scopes.iter().map(|scope| scope.to_vec());
        for path in self.directories.keys().cloned().chain(scopes).collect::<Vec<_>>() {
            let mut path = &path[..];
            while let Some((above, _)) = split(path).filter(|_| self.add_entry(path)) {
                path = above;
            }
        }
    }

    pub fn into_listings(self) -> Vec<Listing> {
        let listing = |(path, directory): (Vec<u8>, Directory)| Listing {
            path: path.into(),
            directory: directory.facts,
            entries: directory.entries.into_iter().collect(),
            complete: directory.complete,
            ..Listing::default()
        };
        self.directories.into_iter().map(listing).collect()
    }

    /// Reads a directory's names, and its files while `may_read` allows. Returns the directories in it.
    fn visit(
        &mut self,
        path: &[u8],
        limit: usize,
        mut may_read: impl FnMut() -> bool,
    ) -> Result<Vec<Vec<u8>>> {
        if self.directories.get(path).is_some_and(|known| known.visited) {
            return Ok(Vec::new());
        }
        let (root, fd) = (self.root, self.root.open_path(path)?);
        if !self.reachable.lists(path) {
            return Err(Errno::ACCESS);
        }
        let (names, is_entered) = (read_names(fd.as_fd(), limit)?, self.reachable.enters(path));
        let is_complete = names.len() <= limit;
        let (mut entries, mut below) = (Vec::new(), Vec::new());
        for name in names {
            let facts = match (is_entered && may_read()).then(|| read_file(root, fd.as_fd(), &name)) {
                Some(Ok((facts, status))) => {
                    if status.kind() == FileType::Directory && !status.is_automount() {
                        below.push(trace::join_path(path, &name));
                    }
                    (!status.is_mount_root()).then(|| self.reachable.seen(facts))
                }
                Some(Err(_)) | None => None,
            };
            entries.push((name, facts));
        }
        let directory = self.directory(path, fd.as_fd())?;
        (directory.visited, directory.complete) = (true, is_complete);
        directory.entries.extend(entries);
        Ok(below)
    }

    /// Puts a file into its directory's listing. False if it is missing or out of reach, or was there with its facts.
    fn add_entry(&mut self, path: &[u8]) -> bool {
        let Some((above, name)) =
            split(path).filter(|(above, _)| !self.is_in_scope(above) && self.reachable.enters(above))
        else {
            return false;
        };
        if self.directories.get(above).is_some_and(|known| matches!(known.entries.get(name), Some(Some(_)))) {
            return false;
        }
        let added = self.root.open_path(above).and_then(|fd| {
            let (facts, status) = read_file(self.root, fd.as_fd(), name)?;
            let facts = (!status.is_mount_root()).then(|| self.reachable.seen(facts));
            self.directory(above, fd.as_fd())?.entries.insert(Bytes::copy_from_slice(name), facts);
            Ok(())
        });
        added.is_ok()
    }

    fn directory(&mut self, path: &[u8], fd: BorrowedFd<'_>) -> Result<&mut Directory> {
        use std::collections::btree_map::Entry::{Occupied, Vacant};
        Ok(match self.directories.entry(path.to_vec()) {
            Occupied(known) => known.into_mut(),
            Vacant(new) => {
                let (facts, _) = read_file(self.root, fd, b"")?;
                let facts = self.reachable.seen(facts);
                new.insert(Directory { facts, entries: BTreeMap::new(), complete: false, visited: false })
            }
        })
    }

    /// Whether a path is to be read here.
    fn is_wanted(&self, path: &[u8]) -> bool {
        self.mounts.is_local(path) && !self.is_in_scope(path)
    }

    fn is_in_scope(&self, path: &[u8]) -> bool {
        self.scopes.iter().any(|scope| as_path(path).starts_with(as_path(scope)))
    }
}
