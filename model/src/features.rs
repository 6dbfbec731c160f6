//! What a filesystem may lack, and what the rules allow it then.

use crate::events::{Mknod, RemoveXattr, SetXattr, XattrArgument};
use crate::named::named;
use crate::{Access, Errno, Event, File, Guards, Kind, Machine, OpenFlags, Outcome, XattrSpace};

named! {
    /// Something that Linux's own filesystems offer, and that others may lack by design.
    pub enum Feature {
        /// Each file keeps the owner and the group that it is given.
        Owners "owners",
        /// Each file keeps the mode that it is given.
        Modes "modes",
        /// A caller is refused what a file's owner and mode do not allow.
        Permissions "permissions",
        /// A file can have several names.
        HardLinks "hard_links",
        /// Symbolic links can be made and read.
        Symlinks "symlinks",
        /// FIFOs, sockets and devices can be made.
        SpecialFiles "special_files",
        /// Files keep `user.*` attributes.
        UserXattrs "user_xattrs",
        /// Files keep `trusted.*` and `security.*` attributes.
        RootXattrs "root_xattrs",
        /// Files keep ACLs, which decide who may use them.
        Acls "acls",
        /// Names that differ in case are different names.
        Case "case",
        /// A lock keeps other open files from taking it.
        Locks "locks",
        /// `fallocate` makes a file grow.
        Fallocate "fallocate",
        /// A file can be read and written at any offset, and need not be written in one go.
        Rewrites "rewrites",
    }
}

impl Feature {
    /// The feature of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|feature| feature.name() == name)
    }

    /// Whether a filesystem that fails with this errno says that it lacks the feature.
    pub fn is_refused_by(self, errno: Errno) -> bool {
        matches!(
            (self, errno),
            (_, Errno::EPERM | Errno::EOPNOTSUPP | Errno::ENOSYS)
                | (Self::Locks, Errno::ENOLCK)
                | (Self::Rewrites, Errno::ESPIPE)
        )
    }

    /// Whether every file has some value for it, so that a test still makes sense without it.
    fn has_substitute(self) -> bool {
        matches!(self, Self::Owners | Self::Modes | Self::Permissions | Self::Case)
    }

    /// The feature that an event sets out to use.
    fn used_by(event: &Event) -> Option<Self> {
        Some(match event {
            Event::Chown(_) => Self::Owners,
            Event::Chmod(_) => Self::Modes,
            Event::HardLink(_) => Self::HardLinks,
            Event::Symlink(_) => Self::Symlinks,
            Event::Mknod(Mknod { kind, .. }) if kind.is_some_and(Kind::is_special) => Self::SpecialFiles,
            Event::Bind(_) => Self::SpecialFiles,
            Event::SetXattr(SetXattr { name, .. }) | Event::RemoveXattr(RemoveXattr { name, .. }) => {
                Self::of_xattr(*name)?
            }
            Event::SetLock(_) | Event::TestLock(_) | Event::Flock(_) => Self::Locks,
            Event::Allocate(_) => Self::Fallocate,
            _ => return None,
        })
    }

    /// The feature for want of which an event that is not about it may be refused.
    fn needed_by(machine: &Machine, event: &Event) -> Option<Self> {
        let writes =
            |proc, fd| machine.open_file(proc, fd).flags.is_ok_and(|flags| flags.contains(OpenFlags::RDWR));
        Some(match event {
            Event::GetXattr(get) => Self::of_xattr(get.name)?,
            Event::ListXattr(_) => Self::UserXattrs,
            // Such a filesystem opens a file either to read or to write it. A `close` writes back what was mapped.
            Event::Read(read) if writes(read.proc, read.channel.fd) => Self::Rewrites,
            Event::Close(close) if writes(close.proc, close.fd) => Self::Rewrites,
            Event::OpenExists(open) if open.how.access().contains(Access::WRITE) => Self::Rewrites,
            Event::Write(_) | Event::CopyRange(_) | Event::Truncate(_) | Event::Ftruncate(_) => {
                Self::Rewrites
            }
            _ => return None,
        })
    }

    pub(crate) fn of_xattr(name: XattrArgument) -> Option<Self> {
        let (XattrArgument::Name(xattr) | XattrArgument::Prefix(xattr)) = name else { return None };
        Some(match xattr.space {
            XattrSpace::AccessAcl | XattrSpace::DefaultAcl => Self::Acls,
            XattrSpace::User => Self::UserXattrs,
            _ => Self::RootXattrs,
        })
    }
}

/// What a filesystem does with a feature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Support {
    /// It works.
    #[default]
    Offered,
    /// It is refused, with an errno that says so.
    Absent,
    /// It is refused with this errno, which says something else.
    Broken(Errno),
    /// It is accepted, and has no effect.
    Ignored,
}

/// What a filesystem does with each feature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features([Support; Feature::ALL.len()]);

impl Features {
    /// What it does with this one.
    pub fn support(&self, feature: Feature) -> Support {
        self.0[feature as usize]
    }

    /// Whether this one does not work.
    pub fn lacks(&self, feature: Feature) -> bool {
        self.support(feature) != Support::Offered
    }

    fn refuses(&self, feature: Feature, errno: Errno) -> bool {
        match self.support(feature) {
            Support::Absent => feature.is_refused_by(errno),
            Support::Broken(own) => own == errno,
            // One that ignores most values may still refuse some, as exFAT does the sticky bit.
            Support::Ignored => {
                matches!(feature, Feature::Owners | Feature::Modes) && feature.is_refused_by(errno)
            }
            Support::Offered => false,
        }
    }
}

impl FromIterator<(Feature, Support)> for Features {
    fn from_iter<I: IntoIterator<Item = (Feature, Support)>>(given: I) -> Self {
        let mut all = Self::default();
        given.into_iter().for_each(|(feature, support)| all.0[feature as usize] = support);
        all
    }
}

impl Machine {
    /// Whether a file's filesystem lacks a feature.
    #[inline]
    pub fn lacks(&self, file: File, feature: Feature) -> bool {
        self.superblock_of(file).features.lacks(feature)
    }
}

impl Guards {
    /// Allows a call what follows from the features of the filesystem that it has reached.
    #[cold]
    pub(crate) fn allow_for_features(&mut self, machine: &Machine, event: &Event, outcome: Outcome) {
        let (features, used) = (&machine.superblock_of(self.reached).features, Feature::used_by(event));
        let lacking = if let Outcome::Failed(errno) = outcome {
            let refused =
                used.or(Feature::needed_by(machine, event)).filter(|&one| features.refuses(one, errno));
            self.refusals.extend(refused.map(|_| errno));
            let is_due = self.checks.iter().any(|one| one.guard.errno == Some(errno) && one.truth.is_false());
            refused.filter(|&one| !is_due && (used.is_some() || one == Feature::Rewrites))
        } else {
            for check in self.checks.iter_mut().filter(|check| check.guard.is_about_rights()) {
                let file = if check.in_walk { check.subject } else { self.reached };
                check.is_optional = machine.lacks(file, Feature::Permissions);
            }
            used.filter(|&one| features.support(one) == Support::Ignored)
        };
        self.lacking = lacking.filter(|feature| !feature.has_substitute());
    }

    /// The feature that the call needed and did not get. A test that goes on from there shows nothing about it.
    pub fn lacking(&self) -> Option<Feature> {
        self.lacking
    }
}
