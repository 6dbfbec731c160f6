//! The units in which state is read, changed and forgotten.

use super::{Attributes, Descriptor, Entry, Machine, TableState};
use crate::{Context, Fd, File, Mount, Name, Proc, Process, Reason, Table, Truth};

/// A piece of state that is read, changed and forgotten as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cell {
    /// What a name in a directory leads to.
    Entry(File, Name),
    /// All the entries of a directory.
    Listing(File),
    /// Which directory holds a directory.
    Parent(File),
    /// A file's mode, owner, group, flags and extended attributes.
    Attributes(File),
    /// A file's link count, and whether it has been removed.
    Links(File),
    /// Who runs a file and who can write to it.
    Users(File),
    /// A regular file's size and bytes.
    Data(File),
    /// A file's times.
    Times(File),
    /// The locks on a file.
    Locks(File),
    /// One descriptor.
    Descriptor(Table, Fd),
    /// Which descriptors are free.
    FreeDescriptors(Table),
    /// A working directory.
    Cwd(Context),
    /// A umask.
    Umask(Context),
    /// A root directory.
    Root(Context),
    /// A thread's credentials.
    Credentials(Proc),
    /// A process's limits on descriptors and on the size of files.
    Limit(Process),
    /// A mount's options and the mounts on it.
    Mount(Mount),
}

/// A call's *footprint*: the cells that it depended on and those that it changed.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    /// The cells that it read, in order and with repeats.
    pub reads: Vec<Cell>,
    /// The *passages* among the reads: the entries that a walk went through on its way to the last name, or
    /// would have if they were links.
    pub passages: Vec<Cell>,
    /// The directories that its walks searched.
    pub searched: Vec<File>,
    /// A walk ended at a directory that it had to search, as `.` does. So it read those attributes in two steps.
    pub searched_end: bool,
    /// The cells that it changed.
    pub writes: Vec<Cell>,
    /// The cells that were not known, or not known to be so, until its result or a look showed them.
    pub learnt: Vec<Cell>,
    /// The files that lost or gained a name.
    pub relinked: Vec<File>,
    /// The files whose size or bytes it changed or showed. Those are not among `writes`, since overlapping calls
    /// on them are not put in order.
    pub rewritten: Vec<File>,
    /// The same for times.
    pub stamped: Vec<File>,
}

impl Footprint {
    /// Whether a cell that the call read is an entry at which a walk ended, as opposed to a passage.
    #[inline]
    pub fn ends_at(&self, cell: Cell) -> bool {
        matches!(cell, Cell::Entry(..)) && !self.passages.contains(&cell)
    }
}

impl Machine {
    /// Starts to note which cells are read and changed.
    #[inline]
    pub fn watch(&mut self, mut footprint: Footprint) {
        footprint.reads.clear();
        footprint.passages.clear();
        footprint.searched.clear();
        footprint.searched_end = false;
        footprint.writes.clear();
        footprint.learnt.clear();
        footprint.relinked.clear();
        footprint.rewritten.clear();
        footprint.stamped.clear();
        (*self.footprint.get_mut(), self.is_watched) = (footprint, true);
    }

    /// Reads the notes so far, if any are being taken.
    #[inline]
    pub fn with_footprint<T>(&self, read: impl FnOnce(&Footprint) -> T) -> Option<T> {
        self.is_watched.then(|| read(&self.footprint.borrow()))
    }

    /// Stops noting, and gives the notes.
    #[inline]
    pub fn take_footprint(&mut self) -> Footprint {
        self.is_watched = false;
        self.footprint.take()
    }

    /// Does something that the footprint does not show.
    pub(crate) fn unwatched(&mut self, change: impl FnOnce(&mut Self)) {
        let was_watched = std::mem::take(&mut self.is_watched);
        change(self);
        self.is_watched = was_watched;
    }

    #[inline]
    pub(crate) fn note(&self, note: impl FnOnce(&mut Footprint)) {
        if self.is_watched {
            note(&mut self.footprint.borrow_mut());
        }
    }

    #[inline]
    pub(crate) fn read(&self, cell: Cell) {
        if self.is_watched {
            self.note_read(cell);
        }
    }

    /// Kept out of line, so that the many places that read stay small.
    #[inline(never)]
    fn note_read(&self, cell: Cell) {
        let reads = &mut self.footprint.borrow_mut().reads;
        if reads.last() != Some(&cell) {
            reads.push(cell);
        }
    }

    #[inline]
    pub(crate) fn wrote(&self, cell: Cell) {
        self.note(|footprint| footprint.writes.push(cell));
    }

    pub(crate) fn learnt(&self, cell: Cell) {
        self.note(|footprint| footprint.learnt.push(cell));
    }

    /// Whether the entity that a cell belongs to still exists.
    pub fn holds(&self, cell: Cell) -> bool {
        match cell {
            Cell::Entry(file, _)
            | Cell::Listing(file)
            | Cell::Parent(file)
            | Cell::Attributes(file)
            | Cell::Links(file)
            | Cell::Data(file)
            | Cell::Times(file)
            | Cell::Locks(file)
            | Cell::Users(file) => self.files.contains(file),
            Cell::Descriptor(table, _) | Cell::FreeDescriptors(table) => self.tables.contains(table),
            Cell::Cwd(context) | Cell::Umask(context) | Cell::Root(context) => {
                self.contexts.contains(context)
            }
            Cell::Credentials(proc) => self.tasks.contains(proc),
            Cell::Limit(process) => self.processes.contains(process),
            Cell::Mount(mount) => self.mounts.contains(mount),
        }
    }

    /// Whether a cell got its value from a traced call, and not from a scan or a look.
    pub fn was_set_by_a_call(&self, cell: Cell) -> bool {
        match cell {
            Cell::Entry(directory, name) => match self.entry(directory, name) {
                Entry::File(file) => self.files[file].named_by_call,
                _ => self.files[directory].created || self.files[directory].removed_names & name.bit() != 0,
            },
            Cell::Attributes(file) => self.files[file].created || self.files[file].changed_by_call,
            // Any process that shares a directory changes these.
            Cell::Listing(file)
            | Cell::Links(file)
            | Cell::Data(file)
            | Cell::Times(file)
            | Cell::Locks(file) => self.files[file].created,
            Cell::Parent(file) => self.files[file].named_by_call,
            Cell::Users(_) | Cell::Mount(_) => false,
            Cell::Descriptor(..)
            | Cell::FreeDescriptors(_)
            | Cell::Cwd(_)
            | Cell::Umask(_)
            | Cell::Root(_)
            | Cell::Credentials(_)
            | Cell::Limit(_) => true,
        }
    }

    /// Makes a cell unknown.
    pub(crate) fn forget(&mut self, cell: Cell, reason: Reason) {
        match cell {
            Cell::Entry(directory, name) => self.forget_entry(directory, name, reason),
            Cell::Listing(directory) => self.forget_listing(directory, reason),
            Cell::Parent(directory) => {
                if let Some((parent, name)) = self.files[directory].name {
                    self.forget_entry(parent, name, reason);
                }
                self.change_file(directory, |inode| inode.name = None);
            }
            Cell::Attributes(file) => {
                self.change_file(file, |inode| inode.attributes = Attributes::unknown(reason));
            }
            Cell::Links(file) => self.change_file(file, |inode| {
                (inode.links, inode.removed) = (Err(reason), Truth::unknown(reason));
            }),
            Cell::Users(file) => self.change_file(file, |inode| inode.users_doubt = Some(reason)),
            Cell::Data(file) => self.forget_data(file, 0..super::ENDLESS, reason),
            Cell::Times(file) => self.forget_times(file, reason),
            Cell::Locks(file) => self.forget_locks(file, reason),
            Cell::Descriptor(table, fd) => self.set_descriptor(table, fd, Descriptor::Unknown(reason)),
            Cell::FreeDescriptors(table) => self.tables.change(table).forget_free(reason),
            Cell::Cwd(context) => self.contexts.change(context).cwd = crate::Place::unknown(reason),
            Cell::Umask(context) => self.contexts.change(context).umask = Err(reason),
            Cell::Root(context) => self.contexts.change(context).root = crate::Place::unknown(reason),
            Cell::Credentials(proc) => self.tasks.change(proc).credentials = Err(reason),
            Cell::Limit(process) => {
                let process = self.processes.change(process);
                (process.descriptor_limit, process.size_limit) = (Err(reason), Err(reason));
            }
            Cell::Mount(mount) => self.change_mount(mount, |state| state.doubt = Some(reason)),
        }
    }

    fn forget_entry(&mut self, directory: File, name: Name, reason: Reason) {
        if let Entry::File(file) = self.entry(directory, name) {
            self.change_file(file, |inode| {
                (inode.links, inode.removed) = (Err(reason), inode.removed | Truth::unknown(reason))
            });
        }
        // A subdirectory may have come or gone.
        self.change_file(directory, |inode| inode.links = Err(reason));
        self.set_entry(directory, name, Entry::Unknown(reason));
    }

    /// Forgets a directory's entries, but for those that lead to a mount or a scope.
    fn forget_listing(&mut self, directory: File, reason: Reason) {
        self.change_file(directory, |inode| (inode.unlisted, inode.links) = (Some(reason), Err(reason)));
        for (name, entry) in self.entries(directory).collect::<Vec<_>>() {
            match entry {
                Entry::File(file) if self.files[file].landmark => {}
                _ => self.forget_entry(directory, name, reason),
            }
        }
    }

    /// Forgets every file and descriptor.
    pub(crate) fn forget_files(&mut self, reason: Reason) {
        for file in self.files().collect::<Vec<_>>() {
            self.forget_listing(file, reason);
            self.forget(Cell::Attributes(file), reason);
            self.forget(Cell::Data(file), reason);
            self.forget(Cell::Locks(file), reason);
            // A mapping may have been made, through which the times change with no call.
            self.change_holdings(file, |holdings| holdings.times = None);
            self.change_file(file, |inode| {
                (inode.users_doubt, inode.may_hold_symlink, inode.may_hold_hard_link) =
                    (Some(reason), true, true);
                inode.removed = inode.removed | Truth::unknown(reason);
            });
        }
        for table in self.tables.iter().map(|(table, _)| table).collect::<Vec<_>>() {
            *self.tables.change(table) = TableState::unknown(reason);
        }
    }
}
