//! An executable model of Linux's file and credential rules.
//!
//! A [`Machine`] holds one file tree, its mounts and the tasks that use it. A [`Walk`] finds what a path
//! leads to, and an [`Event`] says what a call requires and does. Both add named [`Guards`] that are true,
//! false or unknown, from which follows the [`Verdict`] on what the kernel did.
//!
//! ```
//! use kverdict_model::events::{Close, Setup};
//! use kverdict_model::{Errno, Event, Fd, Guards, Machine, Outcome, Proc, Verdict};
//!
//! let (mut machine, proc, fd) = (Machine::default(), Proc::default(), Fd(3));
//! Setup::FreeDescriptor(proc, fd).apply(&mut machine);
//!
//! let mut guards = Guards::default();
//! Event::from(Close { proc, fd }).evaluate(&machine, Outcome::Succeeded, &mut guards);
//! assert_eq!(guards.verdict(Outcome::Succeeded), Verdict::Violation);
//! assert_eq!(guards.verdict(Outcome::Failed(Errno::EBADF)), Verdict::Conforms);
//! ```

mod acl;
mod catalogue;
mod coverage;
mod credentials;
mod entity;
pub mod events;
mod features;
mod flags;
mod guard;
mod machine;
mod named;
mod outline;
mod permission;
mod truth;
mod verdict;
mod walk;

pub use acl::{Acl, AclTag};
pub use catalogue::{EventInfo, WALK, catalogue};
pub use coverage::{
    AtomCoverage, Counts, Coverage, CoverageCounter, Criterion, EventCoverage, GuardCoverage,
};
pub use credentials::{Caller, CheckedIds, Credentials, Ids};
pub use entity::{
    Context, Description, Device, Fd, File, Filesystem, Group, Link, Mount, Name, NameLimit, Namespace, Path,
    PeerGroup, Place, Policy, Proc, Process, Table, User,
};
pub use events::{Event, EventKind};
pub use features::{Feature, Features, Support};
pub use flags::{
    Access, AtFlags, Capabilities, CloneFlags, CloseRangeFlags, InodeFlags, Kind, Mode, MountFlags,
    OpenFlags, RenameFlags, Resolve, SecureBits, XattrFlags,
};
pub use guard::{Check, Guard, Guards, GuardsMark};
pub use machine::{
    Attributes, BrokenInvariant, Cell, Checkpoint, Contents, ContextState, Descriptor, ENDLESS, Entry,
    FileCapabilities, FileTimes, Footprint, HeldLock, Holdings, Inode, Machine, Mapping, Moment, MountState,
    OpenFile, Origin, PAGE, Parts, Piece, ProcessState, ScopeMembership, Settings, Source, Span, Stamp,
    Superblock, Task, Timekeeping, Which, Xattr, XattrSpace, XattrValue,
};
pub use monitor_common::Errno;
pub use outline::{EventOutline, GuardOutline, Outline};
pub use truth::{Known, Reason, Truth};
pub use verdict::{Outcome, Verdict};
pub use walk::{Goal, Lack, PathArgument, Reached, Start, TaskInProc, Walk};
