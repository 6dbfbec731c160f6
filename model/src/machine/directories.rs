//! The entries of directories, and the link counts that follow them.

use rustc_hash::FxHashMap;

use super::{Cell, Machine, Origin, ScopeMembership};
use crate::entity::Entity;
use crate::{File, Kind, Name, Reason, Truth};

/// What a name in a directory leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Nothing.
    Absent,
    /// This file.
    File(File),
    /// Some file, of this kind if that is known.
    Listed(Option<Kind>),
    /// It is not known.
    Unknown(Reason),
}

impl Entry {
    /// The file that it is known to lead to, or else the stand-in for an unknown file.
    pub fn file(self) -> File {
        if let Self::File(file) = self { file } else { File::default() }
    }

    /// Whether it leads to a file.
    pub fn exists(self) -> Truth {
        match self {
            Self::Absent => Truth::FALSE,
            Self::File(_) | Self::Listed(_) => Truth::TRUE,
            Self::Unknown(reason) => Truth::unknown(reason),
        }
    }
}

/// The entries of all directories. Only those that differ from a directory's default are stored. The default
/// is "absent" if the directory is fully known, and "unknown" otherwise.
#[derive(Clone, Debug, Default)]
pub(super) struct Directories {
    /// Indexed by the directory's number. It is a vector and not a map because every step of a walk reads it.
    pub(super) entries: Vec<Option<Box<FxHashMap<Name, Entry>>>>,
    /// The case-folded form of each name, or `None` if folding it needs Unicode's tables. These are facts
    /// about texts, so they are never undone.
    pub(super) folded: FxHashMap<Name, Option<Name>>,
    /// How many entries were ever added, as a measure of growth.
    pub(super) added: usize,
    undo: Vec<(File, Name, Option<Entry>)>,
    pub(super) undoable: bool,
}

impl Directories {
    #[inline]
    fn of(&self, directory: File) -> Option<&FxHashMap<Name, Entry>> {
        self.entries.get(directory.index())?.as_deref()
    }

    /// The directories that have had entries, each with those that it has.
    pub(super) fn all(&self) -> impl Iterator<Item = (File, &FxHashMap<Name, Entry>)> {
        self.entries
            .iter()
            .enumerate()
            .filter_map(|(index, entries)| Some((File::from_index(index), entries.as_deref()?)))
    }

    fn put(&mut self, directory: File, name: Name, entry: Option<Entry>) -> Option<Entry> {
        let Some(entry) = entry else {
            return self.entries.get_mut(directory.index())?.as_mut()?.remove(&name);
        };
        if self.entries.len() <= directory.index() {
            self.entries.resize_with(directory.index() + 1, || None);
        }
        self.entries[directory.index()].get_or_insert_default().insert(name, entry)
    }

    pub(super) fn changes(&self) -> u32 {
        self.undo.len() as u32
    }

    pub(super) fn undo_to(&mut self, changes: u32) {
        while self.changes() > changes
            && let Some((directory, name, before)) = self.undo.pop()
        {
            self.put(directory, name, before);
        }
    }
}

impl Machine {
    fn default_entry(&self, directory: File) -> Entry {
        self.files[directory].unlisted.map_or(Entry::Absent, Entry::Unknown)
    }

    /// What a name in a directory leads to.
    #[inline(always)]
    pub fn entry(&self, directory: File, name: Name) -> Entry {
        if self.is_hidden_name(directory, name) {
            return Entry::Unknown(Reason::FilesystemFeature);
        }
        let stored = self.directories.of(directory).and_then(|entries| entries.get(&name));
        stored.copied().unwrap_or_else(|| self.default_entry(directory))
    }

    /// The entries that are stored for a directory, in no order.
    pub fn entries(&self, directory: File) -> impl Iterator<Item = (Name, Entry)> {
        self.directories.of(directory).into_iter().flatten().map(|(&name, &entry)| (name, entry))
    }

    /// Stores an entry, and leaves link counts alone.
    pub(crate) fn set_entry(&mut self, directory: File, name: Name, entry: Entry) {
        if self.files[directory].may_be_listed && self.files[directory].kind.is_ok() {
            let was_there = self.entry(directory, name).exists();
            if was_there != entry.exists() || was_there.known().is_err() {
                self.note_entry_change(directory, name);
            }
        }
        if directory.known().is_err() || !name.is_normal() {
            return;
        }
        let entry = match entry {
            Entry::File(file) => file.known().map_or(Entry::Listed(None), Entry::File),
            other => other,
        };
        let entry = if self.is_hidden_name(directory, name) { self.default_entry(directory) } else { entry };
        // A listing under way in a scope needs to know which names have been forgotten.
        let is_forgotten = || matches!(entry, Entry::Unknown(_)) && self.is_in_scope(directory);
        let stored = Some(entry).filter(|&entry| entry != self.default_entry(directory) || is_forgotten());
        let before = self.directories.put(directory, name, stored);
        if self.directories.undoable {
            self.directories.undo.push((directory, name, before));
        } else if before.is_none() {
            self.directories.added += 1;
        }

        let kind = match entry {
            Entry::File(file) => self.files[file].kind.ok(),
            Entry::Listed(kind) => kind,
            Entry::Absent | Entry::Unknown(_) => return,
        };
        let (symlink, hard_link) = self.may_be_link(entry);
        let inode = &self.files[directory];
        if (symlink && !inode.may_hold_symlink) || (hard_link && !inode.may_hold_hard_link) {
            let inode = self.files.change(directory);
            inode.may_hold_symlink |= symlink;
            inode.may_hold_hard_link |= hard_link;
        }
        if let Entry::File(file) = entry {
            if self.files[file].leads_out {
                self.mark_way_out(directory);
            }
            let inside = self.files[directory].membership == ScopeMembership::Inside;
            let inode = self.files.change(file);
            let before = inode.name.replace((directory, name));
            if inside {
                inode.membership = ScopeMembership::Inside;
            }
            // A directory has one name, so it has left the other in a way that the trace does not show.
            if let Some((parent, old)) = before.filter(|&before| before != (directory, name))
                && kind == Some(Kind::Directory)
                && self.entry(parent, old) == entry
            {
                self.set_entry(parent, old, Entry::Unknown(Reason::OutsideChange));
            }
        }
    }

    /// Whether an entry is known to be a symbolic link, and whether it is known to be one of a file's several
    /// names.
    fn may_be_link(&self, entry: Entry) -> (bool, bool) {
        match entry {
            Entry::File(file) => {
                let inode = &self.files[file];
                let shared = inode.kind != Ok(Kind::Directory) && inode.links.is_ok_and(|links| links > 1);
                (inode.kind == Ok(Kind::Symlink), shared)
            }
            other => (other == Entry::Listed(Some(Kind::Symlink)), false),
        }
    }

    /// Takes the entries that are known to exist in a directory as all that it has.
    pub(crate) fn complete_listing(&mut self, directory: File) {
        self.change_file(directory, |inode| inode.unlisted = None);
        let (mut symlink, mut hard_link) = (false, false);
        for (name, entry) in self.entries(directory).collect::<Vec<_>>() {
            match entry {
                Entry::File(file) => {
                    let (inode, known) = (&self.files[file], self.may_be_link(entry));
                    symlink |= known.0 || inode.kind.is_err();
                    hard_link |= known.1 || (inode.links.is_err() && inode.kind != Ok(Kind::Directory));
                }
                Entry::Listed(kind) => {
                    symlink |= kind.is_none_or(|kind| kind == Kind::Symlink);
                    hard_link = true;
                }
                Entry::Absent | Entry::Unknown(_) => self.set_entry(directory, name, Entry::Absent),
            }
        }
        self.change_file(directory, |inode| {
            (inode.may_hold_symlink, inode.may_hold_hard_link) = (symlink, hard_link)
        });
    }

    /// Changes an entry as a call does. The file's own link count is the caller's to change.
    pub(crate) fn write_entry(&mut self, directory: File, name: Name, file: Option<File>) {
        if self.files[directory].folds_case
            && let Err(reason) = self.spelling(directory, name)
        {
            // Any of the entries may be the one that changes.
            self.wrote(Cell::Listing(directory));
            self.forget(Cell::Listing(directory), reason);
        }
        let before = self.entry(directory, name);
        let is_directory = |entry| match entry {
            Entry::Absent => Ok(0),
            Entry::File(file) => self.files[file].kind.map(|kind| u32::from(kind == Kind::Directory)),
            Entry::Listed(kind) => {
                kind.map(|kind| u32::from(kind == Kind::Directory)).ok_or(Reason::UnknownState)
            }
            Entry::Unknown(reason) => Err(reason),
        };
        let after = file.map_or(Entry::Absent, Entry::File);
        let (gone, come) = (is_directory(before), is_directory(after));
        if (gone, come) != (Ok(0), Ok(0)) {
            self.wrote(Cell::Links(directory));
        }
        self.wrote(Cell::Entry(directory, name));
        self.note_entry_change(directory, name);
        self.stamp(directory, super::Which::CONTENTS, Truth::TRUE);
        self.note(|footprint| {
            footprint.relinked.extend(file);
            if let Entry::File(file) = before {
                footprint.relinked.push(file);
            }
        });
        let origin = Origin { predicted_by: None, ..self.now };
        let counted = self.superblock_of(directory).counts_subdirectories;
        self.change_file(directory, |inode| {
            // ext4 stops counting at 65,000 and shows 1.
            let count = |links| match links {
                2..64_999 if counted => Ok(links + come? - gone?),
                _ => Err(Reason::FilesystemFeature),
            };
            (inode.links, inode.removed) = (inode.links.and_then(count), Truth::FALSE);
            inode.entries_origin = origin;
            inode.removed_names |= if file.is_none() { name.bit() } else { 0 };
        });
        self.change_file(after.file(), |inode| inode.named_by_call = true);
        self.set_entry(directory, name, after);
    }

    /// Counts a new name of a file that is not a directory.
    pub(crate) fn count_link(&mut self, file: File) {
        self.stamp(file, super::Which::STATUS, Truth::TRUE);
        self.wrote(Cell::Links(file));
        self.change_file(file, |inode| {
            inode.links = inode.links.map(|links| links.saturating_add(1));
            // Hidden names count too, and the model does not know how many are left.
            let most = |(most, links): (u32, u32)| {
                if inode.hidden_in.is_some() { most.saturating_add(1) } else { most.max(links) }
            };
            inode.most_links = inode.most_links.zip(inode.links.ok()).map(most);
            (inode.removed, inode.linkable) = (Truth::FALSE, false);
        });
    }

    /// Counts the loss of a name.
    pub(crate) fn count_unlink(&mut self, file: File) {
        self.wrote(Cell::Links(file));
        // POSIX asks for a new ctime only if a name is left. ext4 also empties a directory, which sets its mtime.
        if self.files[file].kind != Ok(Kind::Directory) && self.files[file].links.is_ok_and(|links| links > 1)
        {
            self.stamp(file, super::Which::STATUS, Truth::TRUE);
        } else {
            self.stamp(file, super::Which::CONTENTS, Truth::default());
        }
        let counted = self.superblock_of(file).counts_subdirectories;
        self.change_file(file, |inode| {
            if inode.kind == Ok(Kind::Directory) {
                inode.links = if counted { Ok(0) } else { Err(Reason::FilesystemFeature) };
                (inode.removed, inode.unlisted) = (Truth::TRUE, None);
            } else {
                inode.links = inode.links.and_then(|links| links.checked_sub(1).ok_or(Reason::UnknownState));
                inode.removed = inode.links.map(|links| links == 0).into();
            }
        });
        if self.files[file].kind == Ok(Kind::Directory) {
            // It was empty, whatever was believed.
            for (name, entry) in self.entries(file).collect::<Vec<_>>() {
                if let Entry::File(child) = entry {
                    self.change_file(child, |inode| inode.links = Err(Reason::UnknownState));
                }
                self.set_entry(file, name, Entry::Absent);
            }
        }
    }

    /// Whether a directory has no entries.
    pub fn is_empty(&self, directory: File) -> Truth {
        self.read(Cell::Listing(directory));
        let mut empty = !self.default_entry(directory).exists();
        for (_, entry) in self.entries(directory) {
            empty = empty & !entry.exists();
            if empty.is_false() {
                break;
            }
        }
        empty
    }

    /// Whether a directory is `ancestor` or below it.
    pub(crate) fn is_within(&self, mut directory: File, ancestor: File) -> Truth {
        if let Err(reason) = directory.known().and(ancestor.known()) {
            return Truth::unknown(reason);
        }
        if self.is(ancestor, Kind::Directory).is_false() {
            return Truth::FALSE;
        }
        // The bound matters only if outside changes have left a cycle among the model's directories.
        for _ in 0..self.files.next().index().max(self.files.len()) {
            if directory == ancestor {
                return Truth::TRUE;
            }
            self.read(Cell::Parent(directory));
            match self.files[directory].name {
                Some((parent, _)) => directory = parent,
                None if self.superblock_of(directory).root == directory => return Truth::FALSE,
                None => break,
            }
        }
        Truth::unknown(Reason::UnknownState)
    }
}
