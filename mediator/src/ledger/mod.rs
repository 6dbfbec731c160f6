//! The one ledger of doubt: the state of the model that is a best guess, and not the only possibility.
//!
//! The model goes on with its guess. A call that contradicts state in the ledger is no violation but a *suspect*, and
//! that state is then forgotten. Each entry has the cells that it covers, a reason, the call that caused it, and an end:
//!
//! | Entry | Covers | Ends |
//! |---|---|---|
//! | [`Cells`] | One cell | When a call overwrites the cell or contradicts it, unless it is lasting |
//! | [`Regions`] | What a change may have reached whose object is not known | For each file, when it goes; later files are not covered |
//! | Writers | A file with privileges, which a descriptor on its way through a socket may still write | When the file goes |
//! | Settings | `fs.protected_*`, or the mode of sockets | Never |

mod cells;
mod change;
mod extents;
mod names;
mod regions;

pub(crate) use cells::{Cells, Degree};
pub(crate) use change::{Change, Effect};
pub(crate) use extents::{Extent, file_of, is_placeless};
use model::{Cell, File, Machine, Name, Parts, Reason};
pub(crate) use names::Names;
pub(crate) use regions::Regions;
use rustc_hash::FxHashSet;
use trace::Seq;

/// Why some state is in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Doubt {
    pub(crate) reason: Reason,
    /// The call that caused it, if one did.
    pub(crate) cause: Option<Seq>,
    /// Which of a file's attributes it is about, if it is about those.
    pub(crate) parts: Parts,
    /// It is about a working directory, a root or a descriptor that a call in a scope gave.
    pub(crate) in_scope: bool,
}

impl Doubt {
    /// A doubt that the call being applied causes.
    pub(crate) fn now(reason: Reason, machine: &Machine) -> Self {
        Self { cause: Some(Seq(machine.now.seq)).filter(|seq| seq.0 != 0), ..reason.into() }
    }

    /// The same doubt about only some attributes.
    pub(crate) fn on(self, parts: Parts) -> Self {
        Self { parts, ..self }
    }
}

impl From<Reason> for Doubt {
    fn from(reason: Reason) -> Self {
        Self { reason, cause: None, parts: Parts::all(), in_scope: false }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    pub(crate) cells: Cells,
    pub(crate) regions: Regions,
    /// The files that have had set-id bits or capabilities, and have been open for writing.
    pub(crate) privileged_writes: FxHashSet<File>,
    /// A traced task has opened one of the `fs.protected_*` settings for writing.
    pub(crate) protections: Option<Doubt>,
    /// A traced task has changed the mode of something that may be a socket, which `bind` hands on to its file.
    pub(crate) socket_modes: Option<Doubt>,
}

impl Ledger {
    /// The names that its entries mention.
    pub(crate) fn names(&self) -> impl Iterator<Item = Name> {
        self.cells.names().chain(self.regions.names())
    }

    /// Drops the entries about entities that have gone.
    pub(crate) fn retain(&mut self, machine: &Machine) {
        self.cells.retain(machine);
        self.regions.retain(machine);
        self.privileged_writes.retain(|&file| machine.holds(Cell::Attributes(file)));
    }
}
