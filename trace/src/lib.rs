//! Recorded operations and facts, and their stored forms.

mod environment;
mod file;
mod ids;
mod initial;
mod operation;
mod record;

pub use bytes::Bytes;
pub use environment::{Answer, Environment, Expected, Fact, Listing, Place, Question, Subject};
pub use file::{AclEntry, AclTag, Attributes, FileFacts, InodeId, Witness};
pub use ids::{MountId, Pid, Seq, Tid, Time};
pub use initial::{
    Credentials, Dialect, Initial, Locality, MountInfo, MountOptions, OpenDescriptor, Protections, TaskState,
};
pub use monitor_common::calls::{CloseOnExec, Effect, Stale, Syscall};
pub use operation::{Abi, Arg, Call, DirEntry, Entries, Operation, Output, Return, Stat};
pub use record::{CommandStatus, Record, Spawn};
