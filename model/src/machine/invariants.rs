//! What must hold of the machine after every event, whatever the kernel did.

use rustc_hash::FxHashMap;

use super::{Entry, Machine};
use crate::{File, Kind, Mount, Proc};

/// A fault in the model itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BrokenInvariant {
    /// Directories do not form a tree.
    #[error("{0:?} is a directory with two names, or one that is its own ancestor")]
    NotATree(File),
    /// An entry is in the wrong place or leads nowhere.
    #[error("{0:?} has an entry, but is no directory, or the entry leads off its filesystem")]
    StrayEntry(File),
    /// A link count disagrees with the entries.
    #[error("{file:?} has a link count of {links}, but {found} links")]
    LinkCount {
        /// The file.
        file: File,
        /// Its count.
        links: u32,
        /// The links that the entries add up to.
        found: u32,
    },
    /// A task holds something that does not exist.
    #[error("{0:?} has a descriptor, a root or a working directory without a file")]
    Dangling(Proc),
    /// Mounts do not form a tree.
    #[error("{0:?} and the mount that it is on disagree")]
    MountTree(Mount),
}

impl Machine {
    /// Checks the invariants, in time that grows with the state.
    pub fn check_invariants(&self) -> Result<(), BrokenInvariant> {
        self.check_tree()?;
        for (proc, task) in self.tasks() {
            let context = &self.contexts[task.context];
            let sound =
                |place: crate::Place| self.files.contains(place.file) && self.mounts.contains(place.mount);
            let mut open = self.tables[task.table].descriptions();
            let ordered = self.tables[task.table].is_sound();
            let held =
                open.all(|open| self.descriptions.contains(open) && sound(self.descriptions[open].place));
            if !(ordered && held && sound(context.root) && sound(context.cwd)) {
                return Err(BrokenInvariant::Dangling(proc));
            }
        }
        for (mount, _) in self.mounts() {
            let agrees = |(file, child)| self.mounts[child].point == Some(crate::Place { mount, file });
            if !self.mounts_on(mount).all(agrees) {
                return Err(BrokenInvariant::MountTree(mount));
            }
        }
        Ok(())
    }

    fn check_tree(&self) -> Result<(), BrokenInvariant> {
        let mut found = FxHashMap::<File, u32>::default();
        for (directory, entries) in self.directories.all() {
            for (&name, &entry) in entries {
                let Entry::File(file) = entry else { continue };
                if self.is(directory, Kind::Directory).is_false()
                    || !self.files.contains(file)
                    || self.files[file].filesystem != self.files[directory].filesystem
                {
                    return Err(BrokenInvariant::StrayEntry(directory));
                }
                if self.files[file].kind != Ok(Kind::Directory) {
                    *found.entry(file).or_default() += 1;
                } else if self.files[file].name != Some((directory, name))
                    || self.is_within(directory, file).is_true()
                {
                    return Err(BrokenInvariant::NotATree(file));
                } else if self.superblock_of(directory).counts_subdirectories {
                    *found.entry(directory).or_insert(2) += 1;
                }
            }
        }
        // Links that the model has never seen can only add to those found. A count that came from the
        // kernel is judged by guards, so only those that the model has kept from the start are checked.
        for (file, found) in found {
            match self.files[file].links {
                Ok(links) if self.files[file].links_counted && links < found => {
                    return Err(BrokenInvariant::LinkCount { file, links, found });
                }
                _ => {}
            }
        }
        Ok(())
    }
}
