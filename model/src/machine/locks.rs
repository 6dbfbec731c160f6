//! Who holds which locks on a file, and what ends them (fs/locks.c).

use std::ops::Range;

use super::{Cell, Descriptor, Machine, Origin};
use crate::{Contents, Description, ENDLESS, File, Known, Proc, Reason, Table};

/// A file with more locks than this is no longer followed.
const MOST_LOCKS: usize = 1024;

/// Whose a lock is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    /// A POSIX lock belongs to a table of descriptors.
    Table(Table),
    /// An OFD lock and a `flock` belong to an open file.
    Description(Description),
    /// This thread has closed the open file, and the kernel drops its locks before the thread's next call.
    Closer(Proc),
    /// The owner has gone, but the kernel may not have dropped its locks yet.
    Gone,
}

/// A lock, or a request for one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Lock {
    pub(crate) owner: Owner,
    /// It is a `flock`, and so meets no record lock.
    pub(crate) is_flock: bool,
    pub(crate) range: Range<u64>,
    pub(crate) exclusive: bool,
    /// Why it may not be there.
    pub(crate) doubt: Option<Reason>,
    /// The call that asked for it.
    pub(crate) origin: Origin,
    /// When the last call that added to it returned.
    pub(crate) since: u64,
}

/// A lock, for a report.
#[derive(Clone, Debug)]
pub struct HeldLock {
    /// Its kind, in words.
    pub kind: &'static str,
    /// Its bytes.
    pub range: Range<u64>,
    /// It is a write lock.
    pub is_exclusive: bool,
    /// The call that took it.
    pub origin: Origin,
}

impl Lock {
    /// A record lock that the present call asks for.
    pub(crate) fn on_range(machine: &Machine, owner: Owner, range: Range<u64>, exclusive: bool) -> Self {
        let (origin, since) = (machine.now, machine.clock.exited);
        Self { owner, is_flock: false, range, exclusive, doubt: None, origin, since }
    }

    /// A `flock` that the present call asks for.
    pub(crate) fn on_file(machine: &Machine, owner: Owner, exclusive: bool) -> Self {
        Self { is_flock: true, ..Self::on_range(machine, owner, 0..ENDLESS, exclusive) }
    }

    fn meets(&self, other: &Self) -> bool {
        self.is_flock == other.is_flock
            && self.range.start < other.range.end
            && other.range.start < self.range.end
    }

    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        self.owner != other.owner && (self.exclusive || other.exclusive) && self.meets(other)
    }
}

/// The locks on one file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Locks {
    pub(crate) held: Vec<Lock>,
    /// When the last call that changed them returned.
    pub(crate) changed_until: u64,
    /// Why they are no longer followed.
    pub(crate) lost: Option<Reason>,
}

impl Locks {
    /// Takes a range out of the locks that `picks` chooses.
    fn carve(&mut self, range: &Range<u64>, picks: impl Fn(&Lock) -> bool) {
        for lock in self.held.extract_if(.., |lock| picks(lock)).collect::<Vec<_>>() {
            let rests = [lock.range.start..range.start, range.end..lock.range.end];
            self.held.extend(
                rests.into_iter().filter(|rest| !rest.is_empty()).map(|range| Lock { range, ..lock }),
            );
        }
    }

    /// Drops the owner's locks in the request's range.
    pub(crate) fn release(&mut self, request: &Lock) {
        self.carve(&request.range, |lock| lock.owner == request.owner && lock.meets(request));
    }

    /// Puts in doubt the owner's locks in the request's range.
    pub(crate) fn doubt(&mut self, request: &Lock, reason: Reason) {
        let own = self.held.iter_mut().filter(|lock| lock.owner == request.owner && lock.meets(request));
        own.for_each(|lock| lock.doubt = Some(reason));
    }

    /// Adds a lock that was granted, which shows that nothing stood in its way any longer. It merges with its
    /// owner's neighbours of the same kind.
    pub(crate) fn grant(&mut self, mut new: Lock) {
        if new.doubt.is_none() {
            self.release(&new);
            self.carve(&new.range, |lock| lock.conflicts_with(&new));
        }
        let kind = |lock: &Lock| (lock.owner, lock.is_flock, lock.exclusive, lock.doubt);
        self.held.retain(|lock| {
            let joins = kind(lock) == kind(&new)
                && lock.range.start <= new.range.end
                && new.range.start <= lock.range.end;
            if joins {
                new.range = new.range.start.min(lock.range.start)..new.range.end.max(lock.range.end);
                new.since = new.since.max(lock.since);
            }
            !joins
        });
        self.held.push(new);
        if self.held.len() > MOST_LOCKS {
            *self = Self { lost: Some(Reason::UnknownState), ..Self::default() };
        }
    }
}

impl Machine {
    /// The locks on a file, or why they cannot be followed. NFS makes a `flock` a record lock.
    pub(crate) fn locks(&self, file: File) -> Known<&Locks> {
        file.known()?;
        let locks = &self.files[file].holdings.as_ref().ok_or(Reason::UnknownState)?.locks;
        let superblock = self.superblock_of(file);
        if self.may_be_cached_by_name(file)
            || (superblock.contents == Contents::Foreign && !superblock.is_fuse)
        {
            return Err(Reason::FilesystemFeature);
        }
        self.read(Cell::Locks(file));
        locks.lost.map_or(Ok(locks), Err)
    }

    /// The locks that a file surely has.
    pub fn describe_locks(&self, file: File) -> Vec<HeldLock> {
        let described = |lock: &Lock| {
            let kind = match lock.owner {
                _ if lock.is_flock => "flock",
                Owner::Table(_) => "POSIX lock",
                _ => "OFD lock",
            };
            HeldLock { kind, range: lock.range.clone(), is_exclusive: lock.exclusive, origin: lock.origin }
        };
        let held = self.locks(file).into_iter().flat_map(|locks| &locks.held);
        held.filter(|lock| lock.doubt.is_none()).map(described).collect()
    }

    pub(crate) fn change_locks(&mut self, file: File, change: impl FnOnce(&mut Locks)) {
        let exited = self.clock.exited;
        self.change_holdings(file, |holdings| {
            holdings.locks.changed_until = holdings.locks.changed_until.max(exited);
            change(&mut holdings.locks);
        });
        self.note_in_use(file);
    }

    pub(crate) fn forget_locks(&mut self, file: File, reason: Reason) {
        self.change_holdings(file, |holdings| {
            holdings.locks = Locks { lost: Some(reason), ..Locks::default() }
        });
    }

    fn has_locks_of(&self, file: File, owner: Owner) -> bool {
        let holdings = self.files[file].holdings.as_ref();
        holdings.is_some_and(|holdings| holdings.locks.held.iter().any(|lock| lock.owner == owner))
    }

    /// Changes the locks of one owner, and drops those for which `keeps` is false.
    fn change_locks_of(&mut self, file: File, owner: Owner, keeps: impl Fn(&mut Lock) -> bool) {
        if self.has_locks_of(file, owner) {
            self.change_locks(file, |locks| locks.held.retain_mut(|lock| lock.owner != owner || keeps(lock)));
        }
    }

    /// Ends the locks that go when `old` leaves a table, or puts them in doubt if `new` is unknown.
    pub(super) fn drop_locks_with(&mut self, table: Table, old: Descriptor, new: Descriptor) {
        let in_doubt = |reason| {
            move |lock: &mut Lock| {
                lock.doubt = Some(reason);
                true
            }
        };
        match (old, new) {
            (Descriptor::Free, _) => {}
            (Descriptor::Unknown(reason), _) => {
                for file in self.files_in_use() {
                    self.change_locks_of(file, Owner::Table(table), in_doubt(reason));
                }
            }
            (Descriptor::Open { description, .. }, Descriptor::Unknown(reason)) => {
                let file = self.descriptions[description].place.file;
                self.descriptions.change(description).may_have_escaped = true;
                self.change_locks_of(file, Owner::Table(table), in_doubt(reason));
                self.change_locks_of(file, Owner::Description(description), in_doubt(reason));
            }
            (Descriptor::Open { description, .. }, _) => self.close_with_locks(table, description),
        }
    }

    /// Any `close` of a file ends the table's POSIX locks on it (`filp_flush`). The open file's own locks end with its
    /// last reference (`__fput`), and the model does not see every reference.
    fn close_with_locks(&mut self, table: Table, description: Description) {
        let open = self.descriptions[description];
        let (file, own) = (open.place.file, Owner::Description(description));
        if file.known().is_err() {
            return self.drop_locks_with(table, Descriptor::Unknown(Reason::UnknownState), Descriptor::Free);
        }
        if !self.in_use.contains_key(&file) {
            return;
        }
        let users: Vec<_> =
            self.tasks().filter(|(_, task)| task.table == table).map(|(proc, _)| proc).collect();
        if !open.path_only.is_true() {
            // Another thread may have been granted a lock just after this call, which is why that lock is in doubt.
            self.change_locks_of(file, Owner::Table(table), |lock| users.len() > 1 && lock.doubt.is_some());
        }
        if !self.has_locks_of(file, own) || self.is_referred_to(description) {
            return;
        }
        // A mapping, a message in a socket, or a call of another thread holds an open file too.
        let may_send = self.tables[table].descriptions().any(|other| self.descriptions[other].is_socket);
        let closer = match users[..] {
            [only] if !open.may_have_escaped && !may_send && open.opener.is_some() => Some(only),
            _ => None,
        };
        // FUSE tells its daemon of the end of a `flock` in the background.
        let is_remote = self.superblock_of(file).contents == Contents::Foreign;
        self.change_locks_of(file, own, |lock| {
            let closer = closer.filter(|_| !(is_remote && lock.is_flock));
            (lock.owner, lock.doubt) = (closer.map_or(Owner::Gone, Owner::Closer), Some(Reason::Race));
            true
        });
        if let Some(closer) = closer {
            self.tasks.change(closer).has_closed_locks = true;
        }
    }

    /// Whether a thread ends a lock on a file if it closes some descriptor.
    pub fn can_release_lock(&self, proc: Proc, file: File) -> bool {
        let table = self.tasks[proc].table;
        let owners = self.tables[table].descriptions().map(Owner::Description).chain([Owner::Table(table)]);
        self.in_use.contains_key(&file) && owners.into_iter().any(|owner| self.has_locks_of(file, owner))
    }

    fn is_referred_to(&self, description: Description) -> bool {
        self.tasks().any(|(_, task)| self.tables[task.table].descriptions().any(|open| open == description))
    }

    /// A thread has begun another call, so the locks of the open files that it closed are gone.
    pub(crate) fn finish_closing(&mut self, proc: Proc) {
        let clock = self.clock;
        self.clock.exited = clock.entered.saturating_sub(1);
        for file in self.files_in_use() {
            self.change_locks_of(file, Owner::Closer(proc), |_| false);
        }
        self.clock = clock;
        self.tasks.change(proc).has_closed_locks = false;
    }

    /// A thread has ended. The kernel may close its files a little later, so their locks stay, in doubt, until a call
    /// shows that they have gone.
    pub(crate) fn abandon_locks(&mut self, proc: Proc) {
        let table = self.tasks[proc].table;
        for file in self.files_in_use() {
            let Some(holdings) = &self.files[file].holdings else { continue };
            let is_abandoned = |owner: &Owner| match *owner {
                Owner::Table(own) => own == table && self.tasks().all(|(_, task)| task.table != table),
                Owner::Description(description) => !self.is_referred_to(description),
                Owner::Closer(closer) => closer == proc,
                Owner::Gone => false,
            };
            let owners: Vec<_> =
                holdings.locks.held.iter().map(|lock| lock.owner).filter(is_abandoned).collect();
            for owner in owners {
                self.change_locks_of(file, owner, |lock| {
                    (lock.owner, lock.doubt) = (Owner::Gone, Some(Reason::Race));
                    true
                });
            }
        }
    }
}
