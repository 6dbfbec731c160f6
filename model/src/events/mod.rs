//! The events: what each call requires, and what it does.

mod allocate;
mod attributes;
mod bytes;
mod channel;
mod copy;
mod create;
mod credentials;
mod descriptors;
mod exec;
mod exec_credentials;
mod held;
mod holdings_change;
mod identity;
mod inspect;
mod link;
mod listing;
mod lock;
mod long_listing;
mod mount;
mod open;
mod open_how;
mod open_new;
mod privileges;
mod process;
mod remove;
mod rename;
mod seek;
mod seen;
mod setup;
mod shared;
mod transfer;
mod truncate;
mod xattr;
mod xattr_name;

use std::fmt::Debug;

pub use allocate::{Allocate, SyncFile};
pub use attributes::{Chmod, Chown, Times, Utimes};
pub use bytes::{Compared, Expected};
pub use channel::{Channel, Overlapping, Probed};
pub use copy::{CloneRange, Copier, CopyOffset, CopyRange, Side};
pub use create::{Bind, Mkdir, Mknod, Symlink};
pub use descriptors::{Close, CloseRange, Dup, DupOnto, FlagSet, GetFlags, SetFlags};
pub use exec::{Exec, Format, Image};
pub use held::Held;
pub use holdings_change::HoldingsChange;
pub use identity::{IdChange, SetGroup, SetGroups, SetUser};
pub use inspect::{CheckAccess, Readlink, Rescan, Stat};
pub use link::HardLink;
pub use listing::{Batch, ListedEntry, ReadDirectory};
pub use lock::{Flock, LockRivals, RecordLock, SetLock, TestLock};
pub use mount::{MountChange, Propagation};
pub use open::OpenExists;
pub use open_how::OpenHow;
pub use open_new::{OpenCreate, OpenTemporary};
pub use privileges::{Capset, Prctl, PrctlRequest};
pub use process::{Chdir, Chroot, Exit, Fork, Umask};
pub use remove::{Rmdir, Unlink};
pub use rename::Rename;
pub use seek::Seek;
pub use seen::Seen;
pub use setup::Setup;
pub use shared::{Arguments, Buffer, Object};
pub use transfer::{RWF_NOAPPEND, Read, Request, Write};
pub use truncate::{Ftruncate, Truncate};
pub use xattr::{AclValue, GetXattr, ListXattr, RemoveXattr, SetXattr};
pub use xattr_name::XattrArgument;

use crate::guard::guard;
use crate::{Errno, Guards, Kind, Machine, Origin, Outcome, Reason, Truth, XattrSpace};

/// The definition of an event.
pub(crate) trait Rule {
    /// The guards that the kernel checks even if a path leads nowhere.
    fn arguments(&self, _machine: &Machine, _guards: &mut Guards) {}

    /// The guards on what the paths lead to.
    fn guards(&self, _machine: &Machine, _guards: &mut Guards) {}

    /// The checks on what a successful call returned.
    fn results(&self, _machine: &Machine, _guards: &mut Guards) {}

    /// What a successful call does.
    fn action(&self, _machine: &mut Machine) {}
}

/// An event's documentation and parameters.
pub(crate) trait Described {
    const MEANING: &str;

    fn parameters(&self) -> Vec<(&'static str, &dyn Debug)>;
}

/// Declares an event's parameters.
macro_rules! event {
    ($(#[doc = $doc:literal])+ $name:ident { $($(#[doc = $field_doc:literal])+ $field:ident: $type:ty,)* }) => {
        $(#[doc = $doc])+
        #[derive(Clone, Debug, Default)]
        pub struct $name {
            $($(#[doc = $field_doc])+ pub $field: $type,)*
        }

        impl $crate::events::Described for $name {
            const MEANING: &str = concat!($($doc),+).trim_ascii_start();

            fn parameters(&self) -> Vec<(&'static str, &dyn std::fmt::Debug)> {
                vec![$((stringify!($field), &self.$field as &dyn std::fmt::Debug)),*]
            }
        }
    };
}
use event;

macro_rules! events {
    ($($variant:ident $name:literal,)*) => {
        /// An event that is judged, with its parameters.
        #[derive(Clone, Debug)]
        pub enum Event {
            $(#[doc = concat!("`", $name, "`.")] $variant($variant),)*
        }

        /// An event that is judged.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum EventKind {
            $(#[doc = concat!("`", $name, "`.")] $variant,)*
        }

        $(impl From<$variant> for Event {
            #[inline]
            fn from(event: $variant) -> Self {
                Self::$variant(event)
            }
        })*

        $crate::named::name_variants!(EventKind { $($variant $name $variant::MEANING,)* });

        impl EventKind {
            /// The event with nothing known of its parameters.
            pub(crate) fn sample(self) -> Event {
                match self {
                    $(Self::$variant => $variant::default().into(),)*
                }
            }
        }

        impl Event {
            /// Which event it is.
            #[inline]
            pub fn kind(&self) -> EventKind {
                match self {
                    $(Self::$variant(_) => EventKind::$variant,)*
                }
            }

            /// Its parameters, by name.
            pub fn parameters(&self) -> Vec<(&'static str, &dyn Debug)> {
                match self {
                    $(Self::$variant(event) => event.parameters(),)*
                }
            }

            #[inline]
            fn rule(&self) -> &dyn Rule {
                match self {
                    $(Self::$variant(event) => event,)*
                }
            }
        }
    };
}

events! {
    OpenExists "open_exists",
    OpenCreate "open_create",
    OpenTemporary "open_temporary",
    Close "close",
    CloseRange "close_range",
    Dup "dup",
    DupOnto "dup_onto",
    GetFlags "get_flags",
    SetFlags "set_flags",
    Mkdir "mkdir",
    Mknod "mknod",
    Symlink "symlink",
    Bind "bind",
    HardLink "link",
    Unlink "unlink",
    Rmdir "rmdir",
    Rename "rename",
    Chmod "chmod",
    Chown "chown",
    Truncate "truncate",
    Ftruncate "ftruncate",
    Utimes "utimes",
    SetXattr "set_xattr",
    RemoveXattr "remove_xattr",
    GetXattr "get_xattr",
    ListXattr "list_xattr",
    Stat "stat",
    CheckAccess "access",
    Readlink "readlink",
    ReadDirectory "read_directory",
    Read "read",
    Write "write",
    Seek "seek",
    Allocate "allocate",
    CopyRange "copy",
    CloneRange "clone_range",
    SyncFile "sync",
    SetLock "set_lock",
    TestLock "test_lock",
    Flock "flock",
    Chdir "chdir",
    Chroot "chroot",
    Umask "umask",
    SetUser "set_user",
    SetGroup "set_group",
    SetGroups "set_groups",
    Capset "capset",
    Prctl "prctl",
    Fork "fork",
    Exec "exec",
    Exit "exit",
    Rescan "closing_scan",
}

impl Event {
    /// Adds the event's guards to those of its walks. Its results are checked only if the call succeeded.
    #[inline]
    pub fn evaluate(&self, machine: &Machine, outcome: Outcome, guards: &mut Guards) {
        let rule = self.rule();
        rule.arguments(machine, guards);
        if !guards.walk_failed() {
            rule.guards(machine, guards);
            if outcome == Outcome::Succeeded {
                rule.results(machine, guards);
            }
        }
        let errno = outcome.errno();
        if errno.is_some() || machine.settings.lacks_features {
            self.reach_open_file(machine, errno, guards);
        }
        if machine.settings.lacks_features {
            guards.allow_for_features(machine, self, outcome);
        }
        if let Some(errno) = errno {
            guards.require_sound_filesystem(errno);
        }
    }

    /// A walk notes the file that it reaches. This does the same for a call that hands its request to the
    /// filesystem or driver behind a descriptor.
    fn reach_open_file(&self, machine: &Machine, errno: Option<Errno>, guards: &mut Guards) {
        let (proc, object) = match *self {
            Self::Chmod(Chmod { proc, object, .. })
            | Self::Chown(Chown { proc, object, .. })
            | Self::Utimes(Utimes { proc, object, .. })
            | Self::SetXattr(SetXattr { proc, object, .. })
            | Self::RemoveXattr(RemoveXattr { proc, object, .. })
            | Self::GetXattr(GetXattr { proc, object, .. })
            | Self::ListXattr(ListXattr { proc, object, .. })
            | Self::Stat(Stat { proc, object, .. })
            | Self::Chdir(Chdir { proc, object }) => (proc, object),
            Self::Close(Close { proc, fd })
            | Self::Ftruncate(Ftruncate { proc, fd, .. })
            | Self::ReadDirectory(ReadDirectory { proc, fd, .. })
            | Self::SetFlags(SetFlags { proc, fd, flags: FlagSet::Status(_) }) => {
                (proc, Object::Descriptor(fd))
            }
            Self::Read(Read { ref channel, .. })
            | Self::Write(Write { ref channel, .. })
            | Self::Seek(Seek { ref channel, .. })
            | Self::Allocate(Allocate { ref channel, .. })
            | Self::SyncFile(SyncFile { ref channel, .. })
            | Self::SetLock(SetLock { ref channel, .. })
            | Self::TestLock(TestLock { ref channel, .. })
            | Self::Flock(Flock { ref channel, .. }) => return channel.reach(machine, guards),
            Self::CopyRange(CopyRange { ref from, ref to, .. }) => {
                return [&from.channel, &to.channel]
                    .into_iter()
                    .for_each(|channel| channel.reach(machine, guards));
            }
            Self::CloneRange(CloneRange { ref to, .. }) => return to.reach(machine, guards),
            // These name their files by paths, or touch only the caller's own state.
            Self::OpenExists(_)
            | Self::OpenCreate(_)
            | Self::OpenTemporary(_)
            | Self::CloseRange(_)
            | Self::Dup(_)
            | Self::DupOnto(_)
            | Self::GetFlags(_)
            | Self::SetFlags(_)
            | Self::Mkdir(_)
            | Self::Mknod(_)
            | Self::Symlink(_)
            | Self::Bind(_)
            | Self::HardLink(_)
            | Self::Unlink(_)
            | Self::Rmdir(_)
            | Self::Rename(_)
            | Self::Truncate(_)
            | Self::CheckAccess(_)
            | Self::Readlink(_)
            | Self::Chroot(_)
            | Self::Umask(_)
            | Self::SetUser(_)
            | Self::SetGroup(_)
            | Self::SetGroups(_)
            | Self::Capset(_)
            | Self::Prctl(_)
            | Self::Fork(_)
            | Self::Exec(_)
            | Self::Exit(_)
            | Self::Rescan(_) => return,
        };
        let Object::Descriptor(fd) = object else { return };
        let place = machine.open_file(proc, fd).place;
        // Whatever an unknown name led to is on the filesystem of its mount.
        let file = if place.mount.known().is_ok() {
            place.file.known().unwrap_or(machine.mount(place.mount).root)
        } else {
            place.file
        };
        // EBADF is about the descriptor and not its file. Only a daemon or server can return it for one that
        // is open.
        let is_about_number =
            errno == Some(Errno::EBADF) && machine.opacity(file) != Some(Reason::ForeignFilesystem);
        // `close` can fail only in a file's `flush`, which daemons and drivers have, and pipes, sockets and
        // procfs do not. A file that is unknown only because of a race, or because it was inherited, is
        // judged as a local one.
        let cannot_fail = matches!(self, Self::Close(_))
            && (matches!(
                place.mount.known(),
                Err(Reason::PseudoFilesystem | Reason::Race | Reason::UnknownState)
            ) || machine.superblock_of(file).contents == crate::Contents::Proc);
        if !is_about_number && !cannot_fail && !machine.descriptor(proc, fd).is_open().is_false() {
            guards.reach(machine, file);
        }
    }

    /// Adds the guard `call_exists` for a call that the kernel may lack, so that a new call can share any event with
    /// older ones. The events with [`Arguments`] have that guard anyway, and the catalogue lists it only for them.
    #[inline]
    pub fn check_call_exists(&self, exists: Truth, guards: &mut Guards) {
        let has_guard = || {
            matches!(
                self,
                Self::Chmod(_)
                    | Self::SetXattr(_)
                    | Self::GetXattr(_)
                    | Self::ListXattr(_)
                    | Self::RemoveXattr(_)
            )
        };
        if !exists.is_true() && !has_guard() {
            guards.require(shared::call_exists(exists));
        }
    }

    /// Adds a false guard if no success of this event returns `value`, as when a filesystem returns `EACCES` for
    /// `-EACCES`. Like an unexpected errno it is no rule of one event, so the catalogue leaves it out.
    #[inline]
    pub fn check_returned(&self, value: i64, guards: &mut Guards) {
        let is_possible = value == 0
            || match self {
                Self::OpenExists(_)
                | Self::OpenCreate(_)
                | Self::OpenTemporary(_)
                | Self::Dup(_)
                | Self::DupOnto(_)
                | Self::GetFlags(_)
                | Self::GetXattr(_)
                | Self::ListXattr(_)
                | Self::Readlink(_)
                | Self::ReadDirectory(_)
                | Self::Read(_)
                | Self::Write(_)
                | Self::CopyRange(_)
                | Self::Umask(_)
                | Self::Prctl(_)
                | Self::Fork(_) => value > 0,
                // A device may have positions beyond 2⁶³.
                Self::Seek(_) => true,
                // These two return an id, which a 32-bit caller may get as a negative number.
                Self::SetUser(SetUser { change: IdChange::Filesystem(_), .. })
                | Self::SetGroup(SetGroup { change: IdChange::Filesystem(_), .. }) => true,
                _ => false,
            };
        if !is_possible {
            guards.require(guard!(
                unexpected_result,
                result,
                "A call returns 0, a negative errno, or the number that it was asked for.",
                false
            ));
        }
    }

    /// Whether the event can change a directory's *heritage*, which is what new files inherit from it: its
    /// setgid bit, group or default ACL.
    pub fn changes_heritage(&self) -> bool {
        match self {
            Self::Chmod(Chmod { seen, .. }) | Self::Chown(Chown { seen, .. }) => {
                seen.kind.is_none_or(|kind| kind == Kind::Directory)
            }
            Self::SetXattr(SetXattr { name, .. }) | Self::RemoveXattr(RemoveXattr { name, .. }) => {
                name.is(XattrSpace::DefaultAcl) || *name == XattrArgument::Unreadable
            }
            _ => false,
        }
    }

    /// The attributes that the event's file is due, if it makes one, or sets its mode or owner.
    pub fn attributes_due(&self, machine: &Machine) -> Option<crate::Attributes> {
        let (proc, at, kind, mode) = match *self {
            Self::Chmod(ref call) => {
                return Some(call.after(machine, call.object.place(machine, call.proc).file));
            }
            Self::Chown(ref call) => {
                return Some(call.after(machine, call.object.place(machine, call.proc).file));
            }
            Self::OpenCreate(ref open) => return Some(open.attributes(machine)),
            Self::OpenTemporary(ref open) => return Some(open.attributes(machine)),
            Self::Mkdir(Mkdir { proc, at, mode }) => (proc, at, Kind::Directory, Ok(mode)),
            Self::Mknod(Mknod { proc, at, kind, mode, .. }) => (proc, at, kind.unwrap_or_default(), Ok(mode)),
            Self::Symlink(Symlink { proc, at, .. }) => (proc, at, Kind::Symlink, Ok(crate::Mode::ACCESS)),
            Self::Bind(Bind { proc, at, mode, .. }) => {
                (proc, at, Kind::Socket, mode.ok_or(Reason::UnknownState))
            }
            _ => return None,
        };
        Some(create::new_attributes(machine, proc, at.parent.file, kind, mode))
    }

    /// What the kernel reported of the event's file.
    pub fn seen(&self) -> Option<Seen> {
        match self {
            Self::OpenExists(OpenExists { seen, .. })
            | Self::OpenCreate(OpenCreate { seen, .. })
            | Self::OpenTemporary(OpenTemporary { seen, .. })
            | Self::Chmod(Chmod { seen, .. })
            | Self::Chown(Chown { seen, .. })
            | Self::Ftruncate(Ftruncate { seen, .. })
            | Self::SetXattr(SetXattr { seen, .. })
            | Self::Stat(Stat { seen, .. })
            | Self::Exec(Exec { program: seen, .. }) => Some(*seen),
            Self::Rescan(rescan) => rescan.seen,
            _ => None,
        }
    }

    /// Does what a successful call does, whether or not its guards hold.
    #[inline]
    pub fn apply(&self, machine: &mut Machine) {
        machine.now = Origin { predicted_by: Some(self.kind()), ..machine.now };
        self.rule().action(machine);
        machine.now.predicted_by = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Verdict;

    #[test]
    fn every_event_expects_enosys_once_from_a_kernel_that_lacks_the_call() {
        let (machine, outcome) = (Machine::default(), Outcome::Failed(Errno::ENOSYS));
        for kind in EventKind::ALL {
            let (event, mut guards) = (kind.sample(), Guards::default());
            event.check_call_exists(Truth::FALSE, &mut guards);
            let is_added = !guards.checks().is_empty();
            event.evaluate(&machine, outcome, &mut guards);
            let checks = guards.checks().iter().filter(|check| check.guard.name == "call_exists");
            assert_eq!(checks.count(), 1, "{kind:?}");
            if is_added {
                assert_eq!(guards.verdict(outcome), Verdict::Conforms, "{kind:?}");
            }
        }
    }
}
