//! What to record.

use monitor_common::wire::WatchedRoot;
use trace::{ScopedCalls, Syscall};

use crate::backlog::Bounds;

/// What to record, and how much the kernel may buffer.
#[derive(Clone, Debug)]
pub struct Options {
    /// Which calls.
    pub selection: Selection,
    /// Further conditions on those calls.
    pub filter: Filter,
    /// The size of all rings together: a power of two from 128 KiB to 1 GiB. The default suits the machine.
    pub buffer: Option<u32>,
    /// The files whose contents, sizes and locks are followed. A run fills this in from its scopes.
    pub watched: Watched,
    /// Whether the reads and writes of those files are recorded.
    pub contents: bool,
}

/// The regular files whose contents, sizes and locks are followed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Watched {
    /// None.
    #[default]
    Nothing,
    /// Those in these trees.
    Trees(Vec<WatchedRoot>),
    /// All. Their calls are also recorded for any other descriptor, even one that is not open.
    Everything,
}

impl Options {
    /// Which of the calls that need a scope are recorded.
    pub fn scoped_calls(&self) -> ScopedCalls {
        match self.watched {
            Watched::Nothing => ScopedCalls::None,
            _ if self.contents => ScopedCalls::All,
            _ => ScopedCalls::WithoutContents,
        }
    }

    /// Whether the probes send the bytes that calls read and write.
    pub(crate) fn has_payload(&self) -> bool {
        self.scoped_calls() == ScopedCalls::All
    }

    /// The size of all rings together, on a machine with this many processors.
    pub(crate) fn buffer_bytes(&self, processors: usize) -> u32 {
        // A program can write some tens of megabytes before the thread that empties the rings gets a processor.
        let least = if self.has_bursts() { 32 << 20 } else { 16 << 20 };
        self.buffer.unwrap_or_else(|| least.max((processors.next_power_of_two().min(1024) as u32) << 20))
    }

    /// The sandbox's programs are short, and move few bytes.
    fn has_bursts(&self) -> bool {
        self.has_payload() && self.watched != Watched::Everything
    }

    /// A burst of reads and writes is far larger than one of other calls, and goes to the file early. New memory can be ten
    /// times slower to fill than the rings in a virtual machine, so the queue must mostly make do with pages that it has
    /// used before. The sandbox needs no file, since it takes each batch of cases into memory whole.
    pub(crate) fn backlog_bounds(&self) -> Bounds {
        let most = if self.has_payload() {
            (4 * self.buffer.unwrap_or(0) as usize).max(128 << 20)
        } else {
            64 << 20
        };
        let spills_from = if self.has_payload() { 8 << 20 } else { 24 << 20 };
        Bounds { most, spills_from: (self.watched != Watched::Everything).then_some(spills_from) }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            selection: Selection::Relevant,
            filter: Filter::default(),
            buffer: None,
            watched: Watched::Nothing,
            contents: true,
        }
    }
}

/// A set of system calls. The starts and ends of tasks are recorded with any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// All that are not harmless to the model.
    Relevant,
    /// All.
    All,
    /// These.
    Only(Vec<Syscall>),
}

/// Conditions that the probes test, so that other calls cost little. The default has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// The call failed. Such calls are never announced as in flight.
    pub failed_only: bool,
    /// The caller has this real user id, as the initial user namespace numbers it.
    pub uid: Option<u32>,
    /// The caller has this name. The kernel keeps, and so this compares, only the first 15 bytes.
    pub comm: Option<Vec<u8>>,
}

/// The ids to run a command with. It gets no supplementary groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct User {
    /// Its real, effective and saved user id.
    pub uid: u32,
    /// Its real, effective and saved group id.
    pub gid: u32,
}
