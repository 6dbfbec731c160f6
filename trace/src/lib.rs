//! Recorded operations and facts, and their three forms: binary, JSON Lines and text.
//!
//! ```
//! use kverdict_trace::{BinaryWriter, Reader, Record, write_json};
//!
//! let mut writer = BinaryWriter::new(Vec::new())?;
//! writer.write(&Record::Lost { count: 3 })?;
//!
//! let mut json = Vec::new();
//! for record in Reader::new(std::io::Cursor::new(writer.finish()?))? {
//!     write_json(&mut json, &record?)?;
//! }
//! assert_eq!(json, b"{\"lost\":{\"count\":3}}\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod binary;
mod carried;
mod case;
mod deciders;
mod dialect;
mod environment;
mod facts;
mod features;
mod file;
mod header;
mod holdings;
mod ids;
mod initial;
mod json;
pub mod op;
mod operation;
mod reader;
mod record;
mod stat;
pub mod text;

pub use binary::BinaryWriter;
pub use bytes::Bytes;
pub use carried::{CarriedDirectory, CarriedEntry, CarriedFile, Doubt, FileMark, LeadsTo, SetBy};
pub use case::{CallResult, Case, CaseCall, Ending};
pub use deciders::{FlagArgument, Mark};
pub use dialect::Dialect;
pub use environment::{
    Answer, ByteStore, Environment, Expected, Fact, Listing, LookTarget, Question, Subject, Unsettled,
    join_path,
};
pub use facts::Facts;
pub use features::{Incident, IncidentKind, Offer, Support};
pub use file::{AclEntry, AclTag, Attributes, Encryption, FileCapabilities, FileFacts, InodeId, Witness};
pub use header::{Architecture, ScopedCalls, TracedCalls};
pub use holdings::{
    AtimeRule, ByteSource, ClockReading, Cursor, ExpectedBytes, FileTimes, Holding, LockReport, Mapped,
    Timekeeping, Timestamp, WatchedFile,
};
pub use ids::{MountId, Pid, Seq, Tid, Time};
pub use initial::{
    Credentials, Initial, Locality, MountInfo, MountOptions, OpenDescriptor, Protections, TaskState, is_fuse,
};
pub use json::{Name, write_json};
pub use monitor_common::Errno;
pub use monitor_common::calls::{Classes, CloseOnExec, Effect, Kind as ParameterKind, Syscall};
pub use op::Op;
pub use operation::{Abi, Arg, Call, DirEntry, Entries, Operation, Output, Return, Stat};
pub use reader::{ReadError, Reader};
pub use record::{CommandStatus, Record, Spawn};
pub use stat::StatLayout;
