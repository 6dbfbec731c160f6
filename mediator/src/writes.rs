//! Write sets: what a call may change, as far as its arguments and result show. Which files it changes, only
//! the model can tell.

use std::hash::BuildHasher;

use linux_raw_sys::general as linux;
use model::{Cell, Errno, Fd, Outcome, Parts};
use trace::op::{Confinement, MountOp, PathAt, RingOp, XattrOp};
use trace::{Arg, Op, Operation, Output, Return};

use crate::translator::outcome_of;
use crate::{Entities, Overlap};

bitflags::bitflags! {
    /// Kinds of state.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Kinds: u16 {
        const ENTRIES = 1;
        const ATTRIBUTES = 1 << 1;
        const MOUNTS = 1 << 2;
        /// A directory may get its first symbolic link.
        const SYMLINKS = 1 << 3;
        /// A directory may get its first file with several names.
        const HARD_LINKS = 1 << 9;
        /// A name may be removed, or given to another file.
        const REMOVALS = 1 << 10;
        /// A name may be given to a file.
        const ADDITIONS = 1 << 12;
        /// A name may be given to a file even if another file has it.
        const RENAMES = 1 << 13;
        /// The name that is added may be one that a symbolic link leads to.
        const FOLLOWS = 1 << 14;
        /// Attributes other than the mode may change.
        const MORE_THAN_MODES = 1 << 11;
        /// Who runs a file or can write to it.
        const USERS = 1 << 4;
        const DESCRIPTORS = 1 << 5;
        /// The root and the working directory.
        const DIRECTORIES = 1 << 6;
        /// The umask and the limits.
        const SETTINGS = 1 << 7;
        /// The credentials and restrictions of other threads than the caller.
        const CREDENTIALS = 1 << 8;
    }
}

impl Kinds {
    const LINKS: Self = Self::SYMLINKS.union(Self::HARD_LINKS);
    /// The kinds that only say what happens to names.
    pub(crate) const NAMES: Self =
        Self::ENTRIES.union(Self::REMOVALS).union(Self::ADDITIONS).union(Self::RENAMES).union(Self::FOLLOWS);
    const ALL_ATTRIBUTES: Self = Self::ATTRIBUTES.union(Self::MORE_THAN_MODES);
    /// The kinds in the file tree, which all tasks share.
    pub(crate) const TREE: Self =
        Self::NAMES.union(Self::ALL_ATTRIBUTES).union(Self::MOUNTS).union(Self::LINKS);
    /// The kinds that belong to a task, and that another task sees only if it shares them.
    pub(crate) const PRIVATE: Self =
        Self::DESCRIPTORS.union(Self::DIRECTORIES).union(Self::SETTINGS).union(Self::CREDENTIALS);
}

/// The state that one or more calls may change. It errs towards too much.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct WriteSet {
    pub(crate) kinds: Kinds,
    /// A bit for the hash of each name that may be added or removed.
    names: u128,
    /// A bit for each descriptor. The highest bit stands for all descriptors from 63 on, and for an unknown
    /// one.
    pub(crate) descriptors: u64,
}

impl std::iter::Sum for WriteSet {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |mut sum, one| {
            sum.add(one);
            sum
        })
    }
}

/// Numbered write sets, of which the sum from any number on can be had.
#[derive(Debug)]
pub(crate) struct LastWrites {
    /// For each bit of a set's kinds, names and descriptors, one more than the last number that had it.
    until: [u64; 16 + 128 + 64],
}

impl Default for LastWrites {
    fn default() -> Self {
        Self { until: [0; _] }
    }
}

impl LastWrites {
    pub(crate) fn note(&mut self, number: u64, writes: WriteSet) {
        for (first, mut bits) in
            [(0, writes.kinds.bits().into()), (16, writes.names), (144, writes.descriptors.into())]
        {
            while bits != 0 {
                let until = &mut self.until[first + bits.trailing_zeros() as usize];
                (*until, bits) = ((*until).max(number + 1), bits & (bits - 1));
            }
        }
    }

    pub(crate) fn since(&self, number: u64) -> WriteSet {
        let bits =
            |until: &[u64]| until.iter().rfold(0, |bits, &until| bits << 1 | u128::from(until > number));
        WriteSet {
            kinds: Kinds::from_bits_retain(bits(&self.until[..16]) as u16),
            names: bits(&self.until[16..144]),
            descriptors: bits(&self.until[144..]) as u64,
        }
    }
}

fn name_bit(text: &[u8]) -> u128 {
    1 << (rustc_hash::FxBuildHasher.hash_one(text) % 127)
}

pub(crate) fn descriptor_bit(fd: Fd) -> u64 {
    1 << fd.0.clamp(0, 63)
}

impl WriteSet {
    pub(crate) const ALL: Self = Self { kinds: Kinds::all(), names: u128::MAX, descriptors: u64::MAX };

    pub(crate) fn of_kinds(kinds: Kinds) -> Self {
        Self { kinds, ..Self::default() }
    }

    pub(crate) fn of_name(text: &[u8]) -> Self {
        Self { names: name_bit(text), ..Self::of_kinds(Kinds::ENTRIES) }
    }

    fn of_descriptors(descriptors: u64, others: Kinds) -> Self {
        Self { descriptors, ..Self::of_kinds(Kinds::DESCRIPTORS | others) }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.kinds.is_empty()
    }

    pub(crate) fn has(self, kinds: Kinds) -> bool {
        self.kinds.intersects(kinds)
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.kinds |= other.kinds;
        self.names |= other.names;
        self.descriptors |= other.descriptors;
    }

    pub(crate) fn without(self, kinds: Kinds) -> Self {
        Self {
            kinds: self.kinds - kinds,
            names: if kinds.contains(Kinds::ENTRIES) { 0 } else { self.names },
            descriptors: if kinds.contains(Kinds::DESCRIPTORS) { 0 } else { self.descriptors },
        }
    }

    /// The part that is in the file tree.
    pub(crate) fn in_tree(self) -> Self {
        self.without(!Kinds::TREE)
    }

    /// Which attributes may change.
    pub(crate) fn attributes(self) -> Parts {
        let mut parts = Parts::empty();
        parts.set(Parts::MODE, self.has(Kinds::ATTRIBUTES));
        parts.set(Parts::REST, self.has(Kinds::MORE_THAN_MODES));
        parts
    }

    /// This set, widened to every name.
    pub(crate) fn with_any_name(self) -> Self {
        Self { names: u128::MAX, ..self }
    }

    pub(crate) fn overlap(self) -> Overlap {
        Overlap {
            entries: self.has(Kinds::ENTRIES),
            attributes: self.has(Kinds::ATTRIBUTES),
            descriptors: self.has(Kinds::DESCRIPTORS),
        }
    }

    pub(crate) fn touches(self, cell: Cell, entities: &Entities) -> bool {
        match cell {
            Cell::Entry(_, name) => self.names != 0 && self.names & name_bit(&entities.text(name)) != 0,
            Cell::Listing(_) | Cell::Parent(_) | Cell::Links(_) => self.has(Kinds::ENTRIES),
            Cell::Attributes(_) => self.has(Kinds::ATTRIBUTES),
            Cell::Users(_) | Cell::Locks(_) => self.has(Kinds::USERS),
            // What overlapping calls do to these is a parameter of each event.
            Cell::Data(_) | Cell::Times(_) => false,
            Cell::Descriptor(_, fd) => self.descriptors & descriptor_bit(fd) != 0,
            Cell::FreeDescriptors(_) => self.has(Kinds::DESCRIPTORS),
            Cell::Umask(_) | Cell::Limit(_) => self.has(Kinds::SETTINGS),
            Cell::Cwd(_) | Cell::Root(_) => self.has(Kinds::DIRECTORIES | Kinds::MOUNTS),
            Cell::Mount(_) => self.has(Kinds::MOUNTS),
            Cell::Credentials(_) => self.has(Kinds::CREDENTIALS),
        }
    }

    /// What a call that has ended may have changed.
    pub(crate) fn of_operation(operation: &Operation) -> Self {
        let op = operation.call.op();
        let writes = Self::of(op, Some(operation));
        match (outcome_of(operation), op) {
            // A failed close frees its number, if that was open.
            (Outcome::Failed(errno), Op::Close { .. }) if errno != Errno::EBADF => writes,
            (Outcome::Failed(errno), Op::Unknown) if errno != Errno::ENOSYS => writes,
            // A failed open had reserved a number.
            (Outcome::Failed(errno), _) if !errno.may_leave_work_done() => {
                Self::of_kinds(writes.kinds & Kinds::DESCRIPTORS)
            }
            _ => writes,
        }
    }

    /// What a call may change if it succeeds. If it has `ended`, its result and its witness narrow that down.
    pub(crate) fn of(op: Op<'_>, ended: Option<&Operation>) -> Self {
        let unnumbered = descriptor_bit(Fd(i32::MAX));
        let returned = match ended.map(|operation| (operation.ret, &operation.output)) {
            Some((_, Output::Descriptors(fds))) => {
                fds.iter().fold(0, |bits, &fd| bits | descriptor_bit(Fd(fd)))
            }
            Some((Return::Value(fd), _)) => descriptor_bit(Fd(fd as i32)),
            _ => unnumbered,
        };
        let (none, one) = (Kinds::empty(), |fd| descriptor_bit(Fd(fd)));
        match op {
            Op::Open { how, .. } => {
                let created = ended.and_then(|operation| operation.witness).map(|witness| witness.created);
                let mut writes = Self::of_descriptors(returned, none);
                writes.kinds.set(Kinds::USERS, how.may_have(linux::O_ACCMODE));
                // Truncating clears set-id bits.
                writes.kinds.set(Kinds::ALL_ATTRIBUTES, how.may_truncate() && created != Some(true));
                if created != Some(false) {
                    writes.add(Self::of_entries(
                        op,
                        if how.may_create_beyond_link() { Kinds::FOLLOWS } else { none },
                    ));
                }
                writes
            }
            Op::Close { fd } | Op::DupOnto { new: fd, .. } => Self::of_descriptors(one(fd), Kinds::USERS),
            Op::CloseRange { first, .. } => Self::of_descriptors(u64::MAX << first.min(63), Kinds::USERS),
            Op::Dup { .. } | Op::OpenNameless { .. } => Self::of_descriptors(returned, none),
            Op::SetFlags { fd, .. } | Op::SetCloseOnExec { fd, .. } | Op::ReadDirectory { fd, .. } => {
                Self::of_descriptors(one(fd), none)
            }
            Op::GetDescriptors { .. }
            | Op::Ioctl { .. }
            | Op::Ring(RingOp::Setup { .. } | RingOp::Enter { .. } | RingOp::Register) => {
                Self::of_descriptors(unnumbered, none)
            }
            Op::OpenByHandle { flags } => Self::of_descriptors(
                unnumbered,
                if flags & linux::O_TRUNC == 0 { none } else { Kinds::ALL_ATTRIBUTES },
            ),

            Op::Mkdir { .. } | Op::Mknod { .. } | Op::Bind { .. } => Self::of_entries(op, none),
            Op::Remove { .. } => Self::of_entries(op, Kinds::REMOVALS),
            Op::Symlink { .. } => Self::of_entries(op, Kinds::SYMLINKS),
            Op::Link { old, new, .. } => {
                Self::of_entries(op, if old.is_beside(new) { Kinds::HARD_LINKS } else { Kinds::LINKS })
            }
            Op::Rename { old, new, .. } => {
                let links = if old.is_beside(new) { none } else { Kinds::LINKS };
                Self::of_entries(op, Kinds::REMOVALS | Kinds::RENAMES | links)
            }
            // Whether the set-group-ID bit sticks depends on the caller, and new files inherit from it.
            Op::Chmod { mode, .. } if mode & linux::S_ISGID == 0 => Self::of_kinds(Kinds::ATTRIBUTES),
            Op::Chmod { .. }
            | Op::Chown { .. }
            | Op::Truncate { .. }
            | Op::SetInodeFlags { .. }
            | Op::Swap { .. }
            | Op::SwitchQuotas { .. }
            | Op::Xattr { request: XattrOp::Set { .. } | XattrOp::Remove { .. }, .. } => {
                Self::of_kinds(Kinds::ALL_ATTRIBUTES)
            }
            Op::Mount(MountOp::OpenTree { attributes: Arg::Null, .. }) => {
                Self::of_descriptors(returned, none)
            }
            Op::Mount(MountOp::OpenTree { .. }) => Self::of_descriptors(returned, Kinds::MOUNTS),
            Op::Mount(_) => Self::of_kinds(Kinds::MOUNTS),

            Op::Exec { .. } | Op::Exit => Self::of_kinds(Kinds::USERS),
            Op::Fork { flags, .. } if flags.is_some_and(|flags| flags as u32 & linux::CLONE_PIDFD != 0) => {
                Self::of_descriptors(u64::MAX, none)
            }
            Op::Chdir { .. } | Op::Chroot { .. } => Self::of_kinds(Kinds::DIRECTORIES),
            Op::Umask { .. } | Op::SetLimit { .. } => Self::of_kinds(Kinds::SETTINGS),
            Op::Confine { by, all_threads } => {
                let kinds = if all_threads { Kinds::CREDENTIALS } else { none };
                let listens = by == Confinement::Seccomp { listener: true };
                if listens { Self::of_descriptors(returned, kinds) } else { Self::of_kinds(kinds) }
            }
            Op::Unknown => Self::ALL,

            // These change nothing, or only what no other task has.
            Op::GetFlags { .. }
            | Op::Utimes { .. }
            | Op::Xattr { .. }
            | Op::Stat { .. }
            | Op::Access { .. }
            | Op::Readlink { .. }
            | Op::Fork { .. }
            | Op::SetUser(_)
            | Op::SetGroup(_)
            | Op::SetGroups { .. }
            | Op::Capset { .. }
            | Op::Prctl { .. }
            | Op::Unshare { .. }
            | Op::EnterNamespaces { .. }
            | Op::Watch { .. }
            | Op::Data(_)
            | Op::Harmless => Self::default(),
        }
    }

    fn of_entries(op: Op<'_>, mut others: Kinds) -> Self {
        others.set(Kinds::ADDITIONS, !matches!(op, Op::Remove { .. }));
        let bit = |path: PathAt<'_>| path.last_name().map_or(u128::MAX, name_bit);
        let names = op.changed_paths().fold(0, |names, path| names | bit(path));
        if names == 0 { Self::default() } else { Self { names, ..Self::of_kinds(Kinds::ENTRIES | others) } }
    }
}

/// Whether a call changes files, credentials or a task's directories, if it succeeds.
#[inline]
pub(crate) fn changes_state(op: &Op<'_>) -> bool {
    match op {
        Op::Open { how, .. } => how.may_have(linux::O_CREAT | linux::O_ACCMODE),
        Op::Xattr { request, .. } => matches!(request, XattrOp::Set { .. } | XattrOp::Remove { .. }),
        // Calls on descriptors do not count, or any run could raise its judged share by making many of them.
        Op::Close { .. }
        | Op::CloseRange { .. }
        | Op::Dup { .. }
        | Op::DupOnto { .. }
        | Op::GetFlags { .. }
        | Op::SetFlags { .. }
        | Op::OpenNameless { .. }
        | Op::GetDescriptors { .. }
        | Op::SetCloseOnExec { .. }
        | Op::Stat { .. }
        | Op::Access { .. }
        | Op::Readlink { .. }
        | Op::ReadDirectory { .. }
        | Op::Data(_)
        | Op::Watch { .. }
        | Op::Exit
        | Op::Harmless => false,
        Op::Mkdir { .. }
        | Op::Mknod { .. }
        | Op::Symlink { .. }
        | Op::Bind { .. }
        | Op::Link { .. }
        | Op::Remove { .. }
        | Op::Rename { .. }
        | Op::Chmod { .. }
        | Op::Chown { .. }
        | Op::Truncate { .. }
        | Op::Utimes { .. }
        | Op::Chdir { .. }
        | Op::Chroot { .. }
        | Op::Umask { .. }
        | Op::Fork { .. }
        | Op::Exec { .. }
        | Op::SetUser(_)
        | Op::SetGroup(_)
        | Op::SetGroups { .. }
        | Op::Capset { .. }
        | Op::Prctl { .. }
        | Op::OpenByHandle { .. }
        | Op::SetInodeFlags { .. }
        | Op::Ioctl { .. }
        | Op::Swap { .. }
        | Op::SwitchQuotas { .. }
        | Op::SetLimit { .. }
        | Op::Unshare { .. }
        | Op::EnterNamespaces { .. }
        | Op::Mount(_)
        | Op::Confine { .. }
        | Op::Ring(_)
        | Op::Unknown => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sum_since_a_number_has_exactly_the_sets_from_that_number_on() {
        let sets = [
            WriteSet::ALL,
            WriteSet::of_name(b"a"),
            WriteSet::of_descriptors(1 << 63 | 2, Kinds::USERS),
            WriteSet::of_name(b"b"),
        ];
        let mut last = LastWrites::default();
        // An item may be noted again, after later ones.
        (0..4).chain([1]).for_each(|number| last.note(number as u64, sets[number]));
        for number in 0..=4 {
            assert_eq!(last.since(number as u64), sets[number..].iter().copied().sum());
        }
    }
}
