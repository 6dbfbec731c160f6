//! The files of the simulated kernel. Each method is what Linux does at one instant, under a lock.

use std::collections::BTreeMap;

use linux_raw_sys::errno::{EACCES, EEXIST, EINVAL, EISDIR, ENOENT, ENOTDIR, ENOTEMPTY, EPERM};
use linux_raw_sys::general::{RENAME_EXCHANGE, RENAME_NOREPLACE, S_IFDIR, S_IFLNK, S_IFMT, S_IWUSR};
use trace::{Attributes, Bytes, FileFacts, InodeId, Listing};

use crate::world::{DEVICE, USER};

pub type Errno = u32;
/// The index of a file.
pub type Node = usize;
/// A directory, and a name that may be in it.
pub type Slot = (Node, Bytes);

pub const ROOT: Node = 0;

#[derive(Clone, Debug, Default)]
pub struct Inode {
    pub mode: u32,
    pub links: u32,
    pub entries: BTreeMap<Bytes, Node>,
    parent: Node,
    pub target: Option<Bytes>,
}

/// The user owns every file, and may search and read every directory.
#[derive(Clone, Debug)]
pub struct Tree(pub Vec<Inode>);

pub fn demand(holds: bool, errno: Errno) -> Result<(), Errno> {
    if holds { Ok(()) } else { Err(errno) }
}

impl Tree {
    pub fn new() -> Self {
        Self(vec![Inode { mode: S_IFDIR | 0o777, links: 2, ..Inode::default() }])
    }

    pub fn is_directory(&self, node: Node) -> bool {
        self.0[node].mode & S_IFMT == S_IFDIR
    }

    pub fn may_write(&self, node: Node) -> Result<(), Errno> {
        demand(self.0[node].mode & S_IWUSR != 0, EACCES)
    }

    pub fn get(&self, (directory, name): &Slot) -> Result<Node, Errno> {
        demand(self.is_directory(*directory), ENOTDIR)?;
        self.0[*directory].entries.get(name).copied().ok_or(ENOENT)
    }

    fn may_add(&self, slot: &Slot) -> Result<(), Errno> {
        demand(self.is_directory(slot.0), ENOTDIR)?;
        demand(self.0[slot.0].links != 0, ENOENT)?;
        demand(self.get(slot).is_err(), EEXIST)?;
        self.may_write(slot.0)
    }

    fn attach(&mut self, (directory, name): Slot, node: Node) {
        self.0[directory].entries.insert(name, node);
        self.0[directory].links += u32::from(self.is_directory(node));
        self.0[node].links += 1 + u32::from(self.is_directory(node)) * (1 + self.subdirectories(node));
        self.0[node].parent = directory;
    }

    fn detach(&mut self, (directory, name): &Slot) {
        let Some(node) = self.0[*directory].entries.remove(name) else { return };
        self.0[*directory].links -= u32::from(self.is_directory(node));
        self.0[node].links = if self.is_directory(node) { 0 } else { self.0[node].links - 1 };
    }

    fn subdirectories(&self, node: Node) -> u32 {
        self.0[node].entries.values().filter(|&&child| self.is_directory(child)).count() as u32
    }

    fn is_within(&self, node: Node, ancestor: Node) -> bool {
        node == ancestor || (node != ROOT && self.is_within(self.0[node].parent, ancestor))
    }

    pub fn make(&mut self, slot: Slot, mode: u32) -> Result<Node, Errno> {
        self.may_add(&slot)?;
        self.0.push(Inode { mode, ..Inode::default() });
        self.attach(slot, self.0.len() - 1);
        Ok(self.0.len() - 1)
    }

    pub fn symlink(&mut self, target: Bytes, slot: Slot) -> Result<(), Errno> {
        self.make(slot, S_IFLNK | 0o777).map(|node| self.0[node].target = Some(target))
    }

    pub fn link(&mut self, node: Node, slot: Slot) -> Result<(), Errno> {
        self.may_add(&slot)?;
        demand(!self.is_directory(node), EPERM)?;
        demand(self.0[node].links != 0, ENOENT)?;
        self.attach(slot, node);
        Ok(())
    }

    /// `may_delete`.
    fn may_remove(&self, slot: &Slot, as_directory: bool) -> Result<Node, Errno> {
        let node = self.get(slot)?;
        self.may_write(slot.0)?;
        demand(self.is_directory(node) == as_directory, if as_directory { ENOTDIR } else { EISDIR })?;
        Ok(node)
    }

    pub fn remove(&mut self, slot: &Slot, as_directory: bool) -> Result<(), Errno> {
        let node = self.may_remove(slot, as_directory)?;
        demand(self.0[node].entries.is_empty(), ENOTEMPTY)?;
        self.detach(slot);
        Ok(())
    }

    /// `do_renameat2` and `vfs_rename`.
    pub fn rename(&mut self, old: Slot, new: Slot, flags: u32) -> Result<(), Errno> {
        demand(self.is_directory(new.0), ENOTDIR)?;
        let (source, target, exchanges) =
            (self.get(&old)?, self.get(&new).ok(), flags & RENAME_EXCHANGE != 0);
        demand(self.0[new.0].links != 0 && (target.is_some() || !exchanges), ENOENT)?;
        demand(target.is_none() || flags & RENAME_NOREPLACE == 0, EEXIST)?;
        demand(!self.is_within(new.0, source), EINVAL)?;
        let is_above = target.is_some_and(|target| self.is_within(old.0, target));
        demand(!is_above, if exchanges { EINVAL } else { ENOTEMPTY })?;
        if target == Some(source) {
            return Ok(());
        }
        self.may_write(old.0)?;
        self.may_write(new.0)?;
        let moved = [Some(source), target.filter(|_| exchanges)];
        for node in moved.into_iter().flatten().filter(|&node| self.is_directory(node) && old.0 != new.0) {
            self.may_write(node)?;
        }
        match target {
            Some(_) if exchanges => self.detach(&new),
            Some(_) => self.remove(&new, self.is_directory(source))?,
            None => {}
        }
        self.detach(&old);
        self.attach(new, source);
        if let Some(target) = moved[1] {
            self.attach(old, target);
        }
        Ok(())
    }

    pub fn facts(&self, node: Node) -> FileFacts {
        let Inode { mode, links, ref target, .. } = self.0[node];
        FileFacts {
            inode: InodeId { dev: DEVICE, ino: node as u64 + 1 },
            attributes: Attributes { mode, uid: USER, gid: USER, nlink: links },
            target: target.clone(),
            xattrs: Some(Vec::new()),
            ..FileFacts::default()
        }
    }

    /// What a scan finds in a directory.
    pub fn listing(&self, node: Node, path: &str) -> Listing {
        let entries =
            self.0[node].entries.iter().map(|(name, &child)| (name.clone(), Some(self.facts(child))));
        Listing {
            path: path.to_owned().into(),
            directory: self.facts(node),
            entries: entries.collect(),
            complete: true,
            ..Listing::default()
        }
    }

    /// The same for a directory and all below it, each before its subdirectories.
    pub fn scan(&self, node: Node, path: &str) -> Vec<Listing> {
        let below = self.0[node].entries.iter().filter(|&(_, &child)| self.is_directory(child));
        let below =
            below.flat_map(|(name, &child)| self.scan(child, &format!("{path}/{}", name.escape_ascii())));
        [self.listing(node, path)].into_iter().chain(below).collect()
    }
}
