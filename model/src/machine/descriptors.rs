//! Tables of descriptors, and the open files behind them.

use super::{Cell, LongPass, Machine, TableState};
use crate::{Description, Fd, Known, OpenFlags, Place, Proc, Reason, Table, Truth};

/// What a descriptor's number stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descriptor {
    /// Nothing.
    Free,
    /// An open file.
    Open {
        /// Which one.
        description: Description,
        /// Whether exec closes the descriptor.
        close_on_exec: Truth,
    },
    /// It is not known.
    Unknown(Reason),
}

impl Descriptor {
    /// Whether it stands for an open file.
    pub fn is_open(self) -> Truth {
        match self {
            Self::Free => Truth::FALSE,
            Self::Open { .. } => Truth::TRUE,
            Self::Unknown(reason) => Truth::unknown(reason),
        }
    }
}

/// What one `open` made.
#[derive(Clone, Copy, Debug)]
pub struct OpenFile {
    /// What was opened.
    pub place: Place,
    /// Its access mode and status flags.
    pub flags: Known<OpenFlags>,
    /// It only names a file: `O_PATH`.
    pub path_only: Truth,
    /// The thread that opened it, and the call.
    pub(crate) opener: Option<(Proc, u64)>,
    pub(crate) pass: Option<Pass>,
    pub(crate) long_pass: LongPass,
    /// The trace has the calls on what it holds.
    pub is_watched: bool,
    /// It is a socket, through which other open files can be sent.
    pub is_socket: bool,
    /// Its position, and the call since which that is known.
    pub(crate) position: Option<(u64, u64)>,
    /// Something that the model does not follow may refer to it: a mapping, or a forgotten descriptor.
    pub(crate) may_have_escaped: bool,
}

/// A *pass* over a directory: how far `getdents` has come, if it began at the start and skipped nothing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pass {
    pub(crate) position: i64,
    /// The last call that had changed the directory when the pass began.
    pub(crate) version: u64,
    pub(crate) count: usize,
    /// The sum of the hashes of the names so far.
    pub(crate) digest: u64,
}

impl OpenFile {
    /// An open file of which nothing is known.
    pub fn unknown(reason: Reason) -> Self {
        let path_only = Truth::unknown(reason);
        Self { flags: Err(reason), path_only, ..Self::new(Place::unknown(reason), OpenFlags::empty()) }
    }

    /// A file that was opened with these flags.
    pub fn new(place: Place, flags: OpenFlags) -> Self {
        let path_only = flags.contains(OpenFlags::PATH).into();
        Self {
            place,
            flags: Ok(flags),
            path_only,
            opener: None,
            pass: None,
            long_pass: LongPass::default(),
            is_watched: false,
            is_socket: false,
            position: None,
            may_have_escaped: false,
        }
    }

    /// The same, watched or not.
    pub fn watched(self, is_watched: bool) -> Self {
        Self { is_watched, ..self }
    }

    /// A pipe or the like, or a socket.
    pub fn nameless_as(is_socket: bool) -> Self {
        Self { is_socket, ..Self::nameless() }
    }

    /// Something that has no path, and is no socket.
    pub fn nameless() -> Self {
        Self { path_only: Truth::FALSE, ..Self::unknown(Reason::PseudoFilesystem) }
    }
}

impl Machine {
    /// What a thread's descriptor stands for.
    #[inline]
    pub fn descriptor(&self, proc: Proc, fd: Fd) -> Descriptor {
        let table = self.tasks[proc].table;
        self.read(Cell::Descriptor(table, fd));
        self.tables[table].get(fd)
    }

    /// The open file behind a thread's descriptor. It is unknown if the descriptor is not open.
    #[inline]
    pub fn open_file(&self, proc: Proc, fd: Fd) -> OpenFile {
        match self.descriptor(proc, fd) {
            Descriptor::Open { description, .. } => self.descriptions[description],
            Descriptor::Unknown(reason) => OpenFile::unknown(reason),
            Descriptor::Free => {
                OpenFile { path_only: Truth::FALSE, ..OpenFile::unknown(Reason::UnknownState) }
            }
        }
    }

    pub(crate) fn change_open_file(&mut self, proc: Proc, fd: Fd, change: impl FnOnce(&mut OpenFile)) {
        if let Descriptor::Open { description, .. } = self.descriptor(proc, fd) {
            change(self.descriptions.change(description));
        }
    }

    /// The numbers of a thread's descriptors that are listed in its table, ascending.
    pub fn descriptors(&self, proc: Proc) -> impl Iterator<Item = Fd> {
        self.table(proc).slots().map(|slot| slot.0)
    }

    pub(crate) fn table(&self, proc: Proc) -> &TableState {
        let table = self.tasks[proc].table;
        self.read(Cell::FreeDescriptors(table));
        &self.tables[table]
    }

    #[inline]
    pub(crate) fn set_descriptor(&mut self, table: Table, fd: Fd, descriptor: Descriptor) {
        self.wrote(Cell::Descriptor(table, fd));
        let may_matter = !self.in_use.is_empty() || matches!(descriptor, Descriptor::Unknown(_));
        let old = may_matter.then(|| self.tables[table].get(fd));
        self.tables.patch(table, |table| table.set(fd, descriptor));
        if let Some(old) = old {
            self.drop_locks_with(table, old, descriptor);
        }
    }

    pub(crate) fn set_close_on_exec(&mut self, proc: Proc, fd: Fd, close_on_exec: Truth) {
        if let Descriptor::Open { description, .. } = self.descriptor(proc, fd) {
            let table = self.tasks[proc].table;
            self.wrote(Cell::Descriptor(table, fd));
            self.tables.patch(table, |table| table.set(fd, Descriptor::Open { description, close_on_exec }));
        }
    }

    /// Puts a new open file behind a descriptor.
    #[inline]
    pub(crate) fn install(&mut self, proc: Proc, fd: Fd, open: OpenFile, close_on_exec: Truth) {
        let (file, kind) = (open.place.file, self.files[open.place.file].kind);
        let is_unseen = !(open.is_watched && self.settings.traces_contents);
        if open.flags.is_ok_and(OpenFlags::writes) && kind == Ok(crate::Kind::Regular) {
            self.change_file(file, |inode| {
                inode.opened_for_writing = true;
                inode.attributes.maybe_written |= is_unseen;
                inode.changes_unseen |= is_unseen;
            });
        }
        if kind == Ok(crate::Kind::Regular) && !open.is_watched && open.path_only != Truth::TRUE {
            self.forget_locks(file, Reason::UnknownState);
        }
        if kind == Ok(crate::Kind::Directory)
            && self.files[file].holdings.is_some()
            && !self.files[file].may_be_listed
        {
            self.change_file(file, |inode| inode.may_be_listed = true);
        }
        if self.superblock_of(open.place.file).hides_open_files {
            self.change_file(open.place.file, |inode| inode.opened = true);
        }
        let (description, table) = (self.descriptions.add(open), self.tasks[proc].table);
        // The kernel hands out only free numbers, so nothing is closed here, even if the model had the number as unknown.
        self.wrote(Cell::Descriptor(table, fd));
        self.tables.patch(table, |table| table.set(fd, Descriptor::Open { description, close_on_exec }));
    }

    /// Gives a thread a table of its own.
    pub(crate) fn unshare_table(&mut self, proc: Proc) {
        let shared = self.tasks[proc].table;
        if self.tasks().any(|(other, task)| other != proc && task.table == shared) {
            let copy = self.table(proc).clone();
            let table = self.tables.add(copy);
            self.tasks.change(proc).table = table;
        }
    }
}
