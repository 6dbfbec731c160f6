//! Forecasts: which files and descriptors a call will use, found from its walks alone.
//!
//! A footprint tells that exactly, but takes a whole trial of the call. A forecast errs towards too much, and there is
//! none for a call that is not plain. It serves to show that overlapping calls need no search.

use model::{Fd, File, Name, Table};
use smallvec::SmallVec;

use crate::writes::{Kinds, WriteSet, descriptor_bit};

/// A descriptor, in its table.
pub(crate) type Slot = (Table, Fd);

/// What a call does to a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SlotChange {
    /// It returns it, as a new one.
    Takes,
    Closes,
    /// It sets its flags or moves its position.
    Alters,
}

/// What a call will use, if the calls that overlap it leave that alone.
#[derive(Clone, Debug, Default)]
pub(crate) struct Forecast {
    /// The kinds of state that it changes.
    pub(crate) kinds: Kinds,
    /// The entries that its walks look up.
    pub(crate) entries: SmallVec<[(File, Name); 6]>,
    /// Those at which they end.
    pub(crate) last_entries: SmallVec<[(File, Name); 2]>,
    /// The directories that they search.
    pub(crate) searched: SmallVec<[File; 8]>,
    /// The files that it works on.
    pub(crate) files: SmallVec<[File; 4]>,
    /// The descriptors that it needs, which are all open.
    pub(crate) slots: SmallVec<[Slot; 2]>,
    pub(crate) change: Option<(Slot, SlotChange)>,
}

/// How a call stands to one that overlaps it and ended later.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    /// It can come first: the order does not matter, or no other is possible.
    First,
    /// The other call has closed the descriptor that this one then took.
    Second,
    /// Only a search can tell.
    Open,
}

fn meet<T: PartialEq>(some: &[T], others: &[T]) -> bool {
    some.iter().any(|one| others.contains(one))
}

impl Forecast {
    /// Empties it, and keeps its allocations.
    pub(crate) fn begin(&mut self, kinds: Kinds) {
        (self.kinds, self.change) = (kinds, None);
        self.entries.clear();
        self.last_entries.clear();
        self.searched.clear();
        self.files.clear();
        self.slots.clear();
    }

    /// The bits of its descriptors through which calls that make these changes may lead it to other files. A call that
    /// changes no file needs no such care: whatever could close its descriptor has a forecast when it matters.
    pub(crate) fn descriptors_at_stake(&self, writes: WriteSet) -> u64 {
        let own = self.slots.iter().fold(0, |bits, slot| bits | descriptor_bit(slot.1));
        if self.kinds.intersects(Kinds::TREE) { own & writes.descriptors } else { 0 }
    }

    /// Whether this call changes a part of the file tree that the other uses, or closes its descriptor.
    pub(crate) fn disturbs(&self, other: &Self) -> bool {
        self.changes_files_of(other)
            || matches!(self.change, Some((slot, SlotChange::Closes)) if other.slots.contains(&slot))
    }

    /// How two calls stand to each other if neither disturbs the other.
    pub(crate) fn relation_to(&self, later: &Self) -> Relation {
        let needs = |call: &Self, slot| call.slots.contains(&slot);
        match (self.change, later.change) {
            (Some((own, SlotChange::Takes)), Some((other, SlotChange::Closes))) if own == other => {
                Relation::Second
            }
            (Some((own, _)), _) if needs(later, own) => Relation::Open,
            // The other call cannot have taken a descriptor while it was open, and to close it would disturb this one.
            (_, Some((other, SlotChange::Alters))) if needs(self, other) => Relation::Open,
            _ => Relation::First,
        }
    }

    fn changes_files_of(&self, other: &Self) -> bool {
        let meets_file = || meet(&self.files, &other.files) || meet(&self.files, &other.searched);
        // A directory's entries and link count matter only to a call that works on the directory itself.
        let meets_entry = || {
            self.last_entries
                .iter()
                .any(|entry| other.entries.contains(entry) || other.files.contains(&entry.0))
        };
        self.kinds.intersects(Kinds::TREE)
            && (meets_file() || self.kinds.contains(Kinds::ENTRIES) && meets_entry())
    }
}
