//! The maps from real things to the model's entities.

pub(crate) mod filesystems;
mod names;
mod paths;
pub(crate) mod values;

use model::{Cell, File, Machine, Mount, Name, Proc};
pub(crate) use names::{Names, components};
pub(crate) use paths::upwards;
use rustc_hash::{FxHashMap, FxHashSet};
use trace::{InodeId, MountId, Pid, Tid, Witness};

use crate::translator::{Listeners, NewHandlers};

/// A file's identity on the real system.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct InodeIdentity {
    pub(crate) inode: InodeId,
    /// Tells apart the files that have had this number. 0 if it is not known.
    pub(crate) generation: u32,
}

impl InodeIdentity {
    pub(crate) fn matches(self, other: Self) -> bool {
        self.inode == other.inode
            && (self.generation == other.generation || self.generation.min(other.generation) == 0)
    }
}

impl From<InodeId> for InodeIdentity {
    fn from(inode: InodeId) -> Self {
        Self { inode, generation: 0 }
    }
}

impl From<Witness> for InodeIdentity {
    #[inline]
    fn from(witness: Witness) -> Self {
        Self { inode: witness.inode, generation: witness.generation }
    }
}

#[derive(Debug)]
enum Undo {
    Task(Tid, Option<(Pid, Proc)>),
    InodeIdentity(File, Option<InodeIdentity>),
    File(InodeId, Option<File>),
}

/// Which task is which `Proc`, which inode which `File`, and which text which `Name`.
#[derive(Debug, Default)]
pub struct Entities {
    pub(crate) names: Names,
    tasks: FxHashMap<Tid, (Pid, Proc)>,
    files: FxHashMap<InodeId, File>,
    /// By the file's number.
    identities: Vec<Option<InodeIdentity>>,
    /// The mounts that were there from the start.
    pub(crate) mounts: FxHashMap<Mount, MountId>,
    /// The top directories of their filesystems, by device.
    pub(crate) devices: FxHashMap<u64, File>,
    /// The type of each filesystem, by its top directory.
    pub(crate) types: FxHashMap<File, String>,
    /// What traced fanotify listeners watch.
    pub(crate) listeners: Listeners,
    pub(crate) new_handlers: NewHandlers,
    /// The devices whose scans went past the kernel's cache of attributes.
    pub(crate) synced_devices: FxHashSet<u64>,
    /// The log of changes to undo. It is kept only while the machine has a checkpoint.
    undo: Option<Vec<Undo>>,
}

fn put<K: std::hash::Hash + Eq, V>(map: &mut FxHashMap<K, V>, key: K, value: Option<V>) -> Option<V> {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    }
}

impl Entities {
    /// The text that a name stands for.
    pub fn text(&self, name: Name) -> std::borrow::Cow<'_, [u8]> {
        self.names.text(name)
    }

    /// The name that stands for a text, unless the model has none.
    pub fn known_name(&self, text: &[u8]) -> Option<Name> {
        self.names.find(text)
    }

    /// The thread with this id.
    #[inline]
    pub fn proc(&self, tid: Tid) -> Option<Proc> {
        self.tasks.get(&tid).map(|task| task.1)
    }

    /// Some thread of a process.
    pub(crate) fn thread_of(&self, pid: Pid) -> Option<Proc> {
        self.tasks.values().filter(|task| task.0 == pid).map(|task| task.1).min()
    }

    pub(crate) fn set_proc(&mut self, tid: Tid, proc: Option<(Pid, Proc)>) {
        let before = put(&mut self.tasks, tid, proc);
        self.remember(Undo::Task(tid, before));
    }

    /// The type of the filesystem that holds a file: `ext4`, `fuse.bindfs`.
    pub fn filesystem_type(&self, machine: &Machine, file: File) -> Option<&str> {
        self.types.get(&machine.superblock_of(file).root).map(String::as_str)
    }

    #[inline]
    pub(crate) fn identity(&self, file: File) -> Option<InodeIdentity> {
        self.identities.get(file.number()).copied().flatten()
    }

    /// The file that last had this identity.
    pub(crate) fn file(&self, identity: InodeIdentity) -> Option<File> {
        let &file = self.files.get(&identity.inode)?;
        self.identity(file)?.matches(identity).then_some(file)
    }

    #[inline]
    pub(crate) fn identify(&mut self, file: File, identity: InodeIdentity) {
        let before = self.identity(file);
        if file.known().is_err()
            || before.is_some_and(|known| {
                known == identity || (known.inode == identity.inode && identity.generation == 0)
            })
        {
            return;
        }
        if self.identities.len() <= file.number() {
            self.identities.resize(file.number() + 1, None);
        }
        self.identities[file.number()] = Some(identity);
        self.remember(Undo::InodeIdentity(file, before));
        let before = self.files.insert(identity.inode, file);
        self.remember(Undo::File(identity.inode, before));
    }

    pub(crate) fn forget_identity(&mut self, file: File) {
        if let Some(before) = self.identities.get_mut(file.number()).map(Option::take) {
            self.remember(Undo::InodeIdentity(file, before));
        }
    }

    /// This cannot be undone.
    pub(crate) fn forget_identities(&mut self) {
        self.identities.clear();
        self.files.clear();
    }

    fn remember(&mut self, undo: Undo) {
        if let Some(log) = &mut self.undo {
            log.push(undo);
        }
    }

    pub(crate) fn checkpoint(&mut self) -> usize {
        self.undo.get_or_insert_default().len()
    }

    pub(crate) fn rewind(&mut self, checkpoint: usize) {
        for undo in self.undo.iter_mut().flat_map(|log| log.drain(checkpoint..).rev()) {
            match undo {
                Undo::Task(tid, proc) => _ = put(&mut self.tasks, tid, proc),
                Undo::InodeIdentity(file, identity) => self.identities[file.number()] = identity,
                Undo::File(inode, file) => _ = put(&mut self.files, inode, file),
            }
        }
    }

    pub(crate) fn abandon_trial(&mut self) {
        self.rewind(0);
        self.undo = None;
    }

    /// Has the machine drop the entities that nothing refers to any longer, and drops them from these maps
    /// too.
    pub(crate) fn collect(&mut self, machine: &mut Machine, also_keep: impl Iterator<Item = Name>) {
        let mut used = self.names.flags();
        let mut keep = |name: Name| _ = name.index().map(|index| used[index] = true);
        machine.collect(&mut keep);
        also_keep.for_each(keep);
        self.names.retain(&used);

        let lives = |file: File| machine.holds(Cell::Attributes(file));
        self.files.retain(|_, &mut file| lives(file));
        self.devices.retain(|_, &mut file| lives(file));
        self.types.retain(|&file, _| lives(file));
        self.mounts.retain(|&mount, _| machine.holds(Cell::Mount(mount)));
        let mut numbers = machine.files().map(File::number).peekable();
        for (number, identity) in self.identities.iter_mut().enumerate() {
            if numbers.next_if_eq(&number).is_none() {
                *identity = None;
            }
        }
    }
}
