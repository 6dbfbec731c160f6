//! The state of the modelled system.

mod arena;
mod attributes;
mod cells;
mod collect;
mod descriptors;
mod directories;
mod dormant;
mod files;
mod folding;
mod hidden;
mod holdings;
mod invariants;
mod locks;
mod mount_index;
mod mounts;
mod passes;
mod pieces;
mod table;
mod tasks;
mod times;
mod undo_map;

use std::cell::RefCell;

use arena::Arena;
pub use attributes::{Attributes, FileCapabilities, Parts, Xattr, XattrSpace, XattrValue};
pub use cells::{Cell, Footprint};
pub(crate) use descriptors::Pass;
pub use descriptors::{Descriptor, OpenFile};
use directories::Directories;
pub use directories::Entry;
use dormant::{Patterns, StoredFile};
pub use files::{Inode, ScopeMembership};
pub use holdings::{ENDLESS, Holdings, Mapping, PAGE};
pub use invariants::BrokenInvariant;
pub use locks::HeldLock;
pub(crate) use locks::{Lock, Locks, Owner};
pub use mounts::{Contents, MountState, Superblock};
pub(crate) use passes::{Listed, LongPass};
pub use pieces::{Piece, Source};
pub(crate) use table::TableState;
pub use tasks::{ContextState, ProcessState, Task};
pub use times::{FileTimes, Moment, Span, Stamp, Timekeeping, Which};
use undo_map::UndoMap;

use crate::{Context, Description, File, Filesystem, Mount, Name, Proc, Process, Reason, Table, Truth};

/// When, and by which call, something became known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The call's number in the trace; 0 before the first.
    pub seq: u64,
    /// Which call it was, in a numbering that the model does not read.
    pub call: u32,
    /// The event that computed the value, for as long as no result has confirmed it.
    pub predicted_by: Option<crate::EventKind>,
}

/// How this system is configured, and which of the behaviours that upstream changed it has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// `fs.protected_symlinks`.
    pub protected_symlinks: bool,
    /// `fs.protected_hardlinks`.
    pub protected_hardlinks: bool,
    /// `fs.protected_regular`.
    pub protected_regular: u8,
    /// `fs.protected_fifos`.
    pub protected_fifos: u8,
    /// `O_CREAT | O_DIRECTORY` is invalid.
    pub create_directory_invalid: Truth,
    /// A running program cannot be opened for writing.
    pub exec_denies_write: Truth,
    /// The capabilities of files count at exec.
    pub file_capabilities: Truth,
    /// `linkat(AT_EMPTY_PATH)` needs no capability on a descriptor opened with the caller's credentials.
    pub link_own_descriptor: Truth,
    /// Sockets take `user.*` attributes.
    pub socket_user_xattrs: Truth,
    /// `clone` refuses an exit signal that does not exist.
    pub clone_checks_signal: Truth,
    /// A value of no bytes removes an ACL.
    pub acl_of_no_bytes: Truth,
    /// `openat2` takes `OPENAT2_REGULAR`.
    pub open_regular: Truth,
    /// The `open` family takes `O_EMPTYPATH`.
    pub open_empty_path: Truth,
    /// `clone3` takes `CLONE_NNP`.
    pub clone_no_new_privs: Truth,
    /// `FD_FAILFS_ROOT` stands for a directory in which nothing can be looked up.
    pub failfs_root: Truth,
    /// The trace has the calls on the locks and mappings of watched files, without which nothing that a file holds
    /// can be followed.
    pub follows_holdings: bool,
    /// Some filesystem lacks a [feature](crate::Feature).
    pub lacks_features: bool,
    /// The trace has the reads and writes of watched files.
    pub traces_contents: bool,
    /// Until this time, in nanoseconds since 1970, files may have been read with no call in the trace. Untraced
    /// processes may read a scope at any time.
    pub unseen_reads_until: i128,
}

impl Settings {
    /// The same, with every `fs.protected_*` setting at its highest, or else off.
    pub fn with_protections(self, are_on: bool) -> Self {
        let level = 2 * u8::from(are_on);
        Self {
            protected_symlinks: are_on,
            protected_hardlinks: are_on,
            protected_regular: level,
            protected_fifos: level,
            ..self
        }
    }
}

/// The modelled system: one file tree, its mounts, and the tasks that use it.
#[derive(Clone, Debug)]
pub struct Machine {
    files: Arena<File, StoredFile>,
    patterns: Patterns,
    directories: Directories,
    filesystems: Arena<Filesystem, Superblock>,
    mounts: Arena<Mount, MountState>,
    mount_index: mount_index::MountIndex,
    counters: mount_index::Counters,
    tasks: Arena<Proc, Task>,
    processes: Arena<Process, ProcessState>,
    contexts: Arena<Context, ContextState>,
    tables: Arena<Table, TableState, table::Before>,
    descriptions: Arena<Description, OpenFile>,
    /// By file, and by the offset at which each begins.
    pieces: UndoMap<(File, u64), Piece>,
    /// The files that have had locks or mappings.
    in_use: UndoMap<File, ()>,
    /// The names that each open directory has listed in its present pass.
    listed: UndoMap<(Description, Name), Listed>,
    /// When the last call that changed each entry returned, in the directories of a scope that have been opened.
    entry_changes: UndoMap<(File, Name), u64>,
    footprint: RefCell<Footprint>,
    /// Whether notes are added to the footprint.
    is_watched: bool,
    /// Its configuration.
    pub settings: Settings,
    /// The call being applied.
    pub now: Origin,
    /// When that call ran.
    pub clock: Moment,
}

/// A state that the machine can go back to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checkpoint([u32; 14]);

macro_rules! each_part {
    ($machine:ident, |$part:ident| $body:expr) => {
        each_part!($machine, $part, $body, files directories filesystems mounts tasks processes contexts tables descriptions
            mount_index pieces in_use listed entry_changes)
    };
    ($machine:ident, $part:ident, $body:expr, $($field:ident)*) => {
        [$({ let $part = &mut $machine.$field; $body }),*]
    };
}

impl Default for Machine {
    /// A machine that has only the stand-ins for what is unknown.
    fn default() -> Self {
        let reasons = || Reason::ALL.iter().copied();
        let unknown = Reason::UnknownState;
        Self {
            files: Arena::new(
                reasons().map(|reason| Inode::unknown(Filesystem::unknown(reason), reason).into()),
            ),
            patterns: Patterns::default(),
            directories: Directories::default(),
            filesystems: Arena::new(reasons().map(Superblock::unknown)),
            mounts: Arena::new(reasons().map(MountState::unknown)),
            mount_index: UndoMap::default(),
            counters: mount_index::Counters::default(),
            tasks: Arena::new([Task::default()]),
            processes: Arena::new([ProcessState::unknown(unknown)]),
            contexts: Arena::new([ContextState::unknown(unknown)]),
            tables: Arena::new([TableState::unknown(unknown)]),
            descriptions: Arena::new([OpenFile::unknown(unknown)]),
            pieces: UndoMap::default(),
            in_use: UndoMap::default(),
            listed: UndoMap::default(),
            entry_changes: UndoMap::default(),
            footprint: RefCell::default(),
            is_watched: false,
            clock: Moment::default(),
            settings: Settings::default(),
            now: Origin::default(),
        }
    }
}

impl Machine {
    /// Marks the present state. Changes are kept for undoing until [`Machine::abandon_trial`].
    pub fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint(each_part!(self, |part| {
            part.undoable = true;
            part.changes()
        }))
    }

    /// Undoes every change since the checkpoint.
    pub fn rewind(&mut self, checkpoint: Checkpoint) {
        let mut counts = checkpoint.0.into_iter();
        each_part!(self, |part| part.undo_to(counts.next().unwrap_or_default()));
    }

    /// Undoes every change since the first checkpoint, and stops keeping them.
    pub fn abandon_trial(&mut self) {
        self.rewind(Checkpoint::default());
        each_part!(self, |part| part.undoable = false);
    }
}
