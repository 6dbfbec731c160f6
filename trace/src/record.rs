//! The elements of a trace.

use serde::{Deserialize, Serialize};

use crate::{
    Call, CarriedDirectory, Case, ClockReading, Fact, Incident, Initial, Listing, Operation, Pid, TaskState,
    Tid, Time,
};

/// One element of a trace.
///
/// A trace is `Initial`, then `Scanned`, `Carried` and `Task` records, then what happened, then the `Closing`
/// scans and `End`. A file may hold several traces, one after the other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// The system before the first call.
    Initial(Box<Initial>),
    /// A directory before the first call. A parent comes before its children.
    Scanned(Box<Listing>),
    /// A directory as the part before this one knew it, in place of a scan. A parent comes before its children.
    Carried(Box<CarriedDirectory>),
    /// A task that existed before it was traced.
    Task(Box<TaskState>),
    /// A program in the sandbox, ahead of its calls.
    Case(Box<Case>),
    /// A call that had entered the kernel, and not returned, when the next `Operation`, `Spawn` or
    /// `Exit` happened. It is announced once, and the task's next `Operation` completes it.
    InFlight(Call),
    /// A call that ended.
    Operation(Operation),
    /// A new task, ahead of its first call and of the operation that made it.
    Spawn(Spawn),
    /// A task ended.
    Exit {
        /// Which one.
        tid: Tid,
        /// When.
        time: Time,
        /// A signal had it dump core, so it may have made or replaced a file with no call.
        dumped_core: bool,
    },
    /// The clocks, ahead of the calls that entered after this reading. Only a run with a scope has any.
    Clock(ClockReading),
    /// What a look at the system found, ahead of the operation that needed it.
    Fact(Box<Fact>),
    /// Events were lost here. Calls in flight before this point may never be completed.
    Lost {
        /// How many.
        count: u64,
    },
    /// The scopes' filesystems were unmounted and mounted again. The closing scan, which follows, compares contents too.
    Remounted,
    /// A directory in a scope after the last call.
    Closing(Box<Listing>),
    /// Something went wrong with the filesystem in a case of the sandbox, or after it.
    Incident(Box<Incident>),
    /// The trace is whole.
    End {
        /// How the traced command ended, if it had.
        status: Option<CommandStatus>,
    },
}

/// A task made by a traced task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spawn {
    /// When the call that made it entered.
    pub entered: Time,
    /// When it was complete; it had not run yet.
    pub time: Time,
    /// The thread that made it.
    pub parent: Tid,
    /// Its process.
    pub pid: Pid,
    /// Its id.
    pub tid: Tid,
    /// What it shares with its parent and what it has anew: the `CLONE_*` flags. 0 for `fork`.
    pub flags: u64,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandStatus {
    /// With this exit status.
    Exited(u8),
    /// By this signal.
    Killed(u8),
}
