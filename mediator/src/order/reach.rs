//! What a call may change, judged from the call alone.

use std::hash::BuildHasher;

use linux_raw_sys::general as linux;
use model::{Cell, Errno, Fd, Outcome};
use trace::{Arg, Call, Effect, Operation, Output, Stale, Syscall};

use crate::translator::{Args, outcome_of};
use crate::{Entities, Overlap};

bitflags::bitflags! {
    /// Kinds of state.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub(crate) struct Changes: u8 {
        const ENTRIES = 1;
        const ATTRIBUTES = 2;
        const MOUNTS = 4;
        /// Who runs a file or can write to it.
        const USERS = 8;
        const DESCRIPTORS = 16;
        /// The root and the working directory.
        const DIRECTORIES = 32;
        /// The umask and the limits.
        const SETTINGS = 64;
        /// A directory may get a link of either kind that it has not had before.
        const LINKS = 128;
    }
}

impl Changes {
    /// Those that only tasks which share them can see.
    pub(super) const PRIVATE: Self = Self::DESCRIPTORS.union(Self::DIRECTORIES).union(Self::SETTINGS);
}

/// The state that one or more calls may change. It errs towards too much.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reach {
    pub(super) changes: Changes,
    /// A bit for the hash of each name that may be added or removed, in whichever directory.
    names: [u64; 2],
    /// A bit for each descriptor. The highest stands for all from there on.
    pub(super) descriptors: u64,
}

fn name_bits(text: &[u8]) -> [u64; 2] {
    let bit = 1u128 << (rustc_hash::FxBuildHasher.hash_one(text) % 127);
    [bit as u64, (bit >> 64) as u64]
}

pub(super) fn descriptor_bit(fd: Fd) -> u64 {
    1 << fd.0.clamp(0, 63)
}

impl Reach {
    pub(crate) const ALL: Self =
        Self { changes: Changes::all(), names: [u64::MAX; 2], descriptors: u64::MAX };

    pub(super) fn is_empty(self) -> bool {
        self.changes.is_empty()
    }

    /// Any name in any directory.
    pub(crate) const ENTRIES: Self = Self { changes: Changes::ENTRIES, names: [u64::MAX; 2], descriptors: 0 };

    pub(super) fn of_kind(changes: Changes) -> Self {
        Self { changes, ..Self::default() }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.changes |= other.changes;
        self.names = [self.names[0] | other.names[0], self.names[1] | other.names[1]];
        self.descriptors |= other.descriptors;
    }

    pub(super) fn without(self, changes: Changes) -> Self {
        let descriptors = if changes.contains(Changes::DESCRIPTORS) { 0 } else { self.descriptors };
        Self { changes: self.changes - changes, descriptors, ..self }
    }

    pub(super) fn overlap(self) -> Overlap {
        Overlap {
            entries: self.changes.contains(Changes::ENTRIES),
            attributes: self.changes.contains(Changes::ATTRIBUTES),
            descriptors: self.changes.contains(Changes::DESCRIPTORS),
        }
    }

    pub(super) fn touches(self, cell: Cell, entities: &Entities) -> bool {
        match cell {
            Cell::Entry(_, name) => {
                let bits = name_bits(&entities.text(name));
                self.names[0] & bits[0] != 0 || self.names[1] & bits[1] != 0
            }
            Cell::Listing(_) | Cell::Parent(_) | Cell::Links(_) => self.changes.contains(Changes::ENTRIES),
            Cell::Attributes(_) => self.changes.contains(Changes::ATTRIBUTES),
            Cell::Users(_) => self.changes.contains(Changes::USERS),
            Cell::Descriptor(_, fd) => self.descriptors & descriptor_bit(fd) != 0,
            Cell::FreeDescriptors(_) => self.changes.contains(Changes::DESCRIPTORS),
            Cell::Umask(_) | Cell::Limit(_) => self.changes.contains(Changes::SETTINGS),
            Cell::Cwd(_) | Cell::Root(_) => self.changes.intersects(Changes::DIRECTORIES | Changes::MOUNTS),
            Cell::Mount(_) => self.changes.contains(Changes::MOUNTS),
            Cell::Credentials(_) => false,
        }
    }

    /// What a call that has ended may have changed.
    pub(crate) fn of_operation(operation: &Operation) -> Self {
        let reach = Self::of(&operation.call, Some(operation));
        match outcome_of(operation) {
            // A failed close frees its number, if that was open.
            Outcome::Failed(errno) if operation.call.syscall == Syscall::CLOSE && errno != Errno::EBADF => {
                reach
            }
            // A failed open had reserved a number.
            Outcome::Failed(errno) if !errno.is_resource_error() => {
                Self::of_kind(reach.changes & Changes::DESCRIPTORS)
            }
            _ => reach,
        }
    }

    /// What a call may change if it succeeds.
    pub(super) fn of(call: &Call, ended: Option<&Operation>) -> Self {
        use Syscall as S;
        let a = Args(&call.args);
        let returned = match ended.map(|operation| (operation.ret, &operation.output)) {
            Some((_, Output::Descriptors(fds))) => {
                fds.iter().fold(0, |bits, &fd| bits | descriptor_bit(Fd(fd)))
            }
            Some((trace::Return::Value(fd), _)) => descriptor_bit(Fd(fd as i32)),
            _ => descriptor_bit(Fd(i32::MAX)),
        };
        let descriptors = |descriptors, changes| Self {
            changes: Changes::DESCRIPTORS | changes,
            descriptors,
            ..Self::default()
        };
        let open = |flags: Option<i64>| {
            let may = |bits: u32| flags.is_none_or(|flags| flags as u32 & bits != 0);
            let mut reach =
                descriptors(returned, if may(linux::O_ACCMODE) { Changes::USERS } else { Changes::empty() });
            if may(linux::O_CREAT)
                && ended.and_then(|operation| operation.witness).is_none_or(|witness| witness.created)
            {
                reach.add(Self::of_names(call));
            }
            reach
        };
        match (call.effect(), call.syscall) {
            (Effect::Harmless, _) => Self::default(),
            (Effect::Opens(_), _) => descriptors(returned, Changes::empty()),
            (Effect::Invalidates(Stale::FreeDescriptors | Stale::IoUring), _) => {
                descriptors(descriptor_bit(Fd(i32::MAX)), Changes::empty())
            }
            (Effect::Invalidates(Stale::Attributes), _) => Self::of_kind(Changes::ATTRIBUTES),
            (Effect::Invalidates(Stale::Confinement), _) => Self::default(),
            (Effect::Invalidates(Stale::Mounts), _) | (_, S::MOUNT | S::UMOUNT2 | S::PIVOT_ROOT) => {
                Self::of_kind(Changes::MOUNTS)
            }
            (Effect::Invalidates(Stale::Task), _) => Self::ALL,
            (_, S::OPEN) => open(Some(a.int(1))),
            (_, S::OPENAT) => open(Some(a.int(2))),
            (_, S::OPENAT2) => open(a.first(2)),
            (_, S::CREAT) => open(None),
            (_, S::CLOSE) => descriptors(descriptor_bit(a.fd(0)), Changes::USERS),
            (_, S::DUP2 | S::DUP3) => descriptors(descriptor_bit(a.fd(1)), Changes::USERS),
            (_, S::DUP) => descriptors(returned, Changes::empty()),
            (_, S::FCNTL) => match a.int(1) as u32 {
                linux::F_DUPFD | linux::F_DUPFD_CLOEXEC => descriptors(returned, Changes::empty()),
                linux::F_SETFD | linux::F_SETFL => descriptors(descriptor_bit(a.fd(0)), Changes::empty()),
                _ => Self::default(),
            },
            (_, S::GETDENTS | S::GETDENTS64) => descriptors(descriptor_bit(a.fd(0)), Changes::empty()),
            (_, S::IOCTL) => descriptors(descriptor_bit(a.fd(0)), Changes::ATTRIBUTES),
            (_, S::CLOSE_RANGE) => descriptors(u64::MAX << a.fd(0).0.clamp(0, 63), Changes::USERS),
            (_, S::EXECVE | S::EXECVEAT | S::EXIT | S::EXIT_GROUP) => Self::of_kind(Changes::USERS),
            (_, S::CLONE | S::CLONE3) => {
                let flags = a.first(0).unwrap_or(a.int(0));
                if flags as u32 & linux::CLONE_PIDFD == 0 {
                    Self::default()
                } else {
                    descriptors(u64::MAX, Changes::empty())
                }
            }
            (_, S::CHDIR | S::FCHDIR | S::CHROOT) => Self::of_kind(Changes::DIRECTORIES),
            (_, S::UMASK | S::SETRLIMIT | S::PRLIMIT64) => Self::of_kind(Changes::SETTINGS),
            (
                _,
                S::MKDIR
                | S::MKDIRAT
                | S::MKNOD
                | S::MKNODAT
                | S::SYMLINK
                | S::SYMLINKAT
                | S::BIND
                | S::LINK
                | S::LINKAT,
            )
            | (_, S::UNLINK | S::UNLINKAT | S::RMDIR | S::RENAME | S::RENAMEAT | S::RENAMEAT2) => {
                Self::of_names(call)
            }
            (
                _,
                S::CHMOD
                | S::FCHMOD
                | S::FCHMODAT
                | S::FCHMODAT2
                | S::CHOWN
                | S::LCHOWN
                | S::FCHOWN
                | S::FCHOWNAT
                | S::TRUNCATE,
            )
            | (_, S::SETXATTR | S::LSETXATTR | S::FSETXATTR | S::SETXATTRAT)
            | (_, S::REMOVEXATTR | S::LREMOVEXATTR | S::FREMOVEXATTR | S::REMOVEXATTRAT) => {
                Self::of_kind(Changes::ATTRIBUTES)
            }
            _ => Self::default(),
        }
    }

    /// The last component of each of a call's paths.
    fn of_names(call: &Call) -> Self {
        use Syscall as S;
        let mut reach = Self::of_kind(Changes::ENTRIES);
        let a = Args(&call.args);
        let directory = |index| {
            a.bytes(index)
                .map(|path| &path[..path.iter().rposition(|&byte| byte == b'/').map_or(0, |at| at + 1)])
        };
        let brings_link = match call.syscall {
            S::RENAME => directory(0) != directory(1),
            S::RENAMEAT | S::RENAMEAT2 => (a.int(0), directory(1)) != (a.int(2), directory(3)),
            other => matches!(other, S::SYMLINK | S::SYMLINKAT | S::LINK | S::LINKAT),
        };
        reach.changes.set(Changes::LINKS, brings_link);
        for argument in &call.args {
            let names = match argument {
                Arg::Bytes(path) => name_bits(
                    path.rsplit(|&byte| byte == b'/').find(|name| !name.is_empty()).unwrap_or_default(),
                ),
                Arg::Unreadable => [u64::MAX; 2],
                _ => continue,
            };
            reach.add(Self { names, ..Self::default() });
        }
        reach
    }
}

/// Whether a call changes the state that the model holds, if it succeeds.
pub(crate) fn changes_state(operation: &Operation) -> bool {
    use Syscall as S;
    match operation.call.syscall {
        // Any call could be padded with these, so they do not count.
        S::CLOSE | S::CLOSE_RANGE | S::DUP | S::DUP2 | S::DUP3 | S::FCNTL | S::GETDENTS | S::GETDENTS64 => {
            false
        }
        S::OPEN | S::OPENAT | S::OPENAT2 | S::CREAT => {
            Reach::of(&operation.call, None).changes.intersects(Changes::ENTRIES | Changes::USERS)
        }
        S::STAT
        | S::LSTAT
        | S::FSTAT
        | S::NEWFSTATAT
        | S::STATX
        | S::ACCESS
        | S::FACCESSAT
        | S::FACCESSAT2 => false,
        S::READLINK | S::READLINKAT | S::GETXATTR | S::LGETXATTR | S::FGETXATTR | S::GETXATTRAT => false,
        S::LISTXATTR | S::LLISTXATTR | S::FLISTXATTR | S::LISTXATTRAT | S::EXIT | S::EXIT_GROUP => false,
        _ => true,
    }
}
