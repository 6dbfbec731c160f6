//! What traced calls have changed in files that the model could not name. Those may be in a scope.

use model::{Cell, Entry, Machine};

use super::reach::{Changes, Reach};
use crate::Entities;

/// The kinds of such changes, and the last call that made each.
#[derive(Debug, Default)]
pub(crate) struct Blindness {
    reach: Reach,
    entries_until: u64,
    attributes_until: u64,
    /// Files made up to this call may have inherited from a directory that one of them changed.
    heirs_until: u64,
}

impl Blindness {
    pub(crate) fn add(&mut self, reach: Reach, seq: u64) {
        self.reach.add(reach);
        for (changes, until) in
            [(Changes::ENTRIES, &mut self.entries_until), (Changes::ATTRIBUTES, &mut self.attributes_until)]
        {
            if reach.changes.contains(changes) {
                *until = seq.max(*until);
            }
        }
    }

    /// The last one may have changed what some directory hands down, and so the attributes of any later file.
    pub(crate) fn add_heirs(&mut self) {
        self.heirs_until = u64::MAX;
    }

    /// No file that is made after this call descends from a directory that earlier calls could reach.
    pub(crate) fn end_heirs(&mut self, seq: u64) {
        self.heirs_until = self.heirs_until.min(seq);
    }

    /// Whether one of them may have gone to a cell. None went to a file that was made later.
    pub(crate) fn covers(&self, cell: Cell, machine: &Machine, entities: &Entities) -> bool {
        let (file, until) = match cell {
            Cell::Attributes(file) => (file, self.attributes_until.max(self.heirs_until)),
            // A name that was given to a new file was written no earlier than that was made.
            Cell::Entry(directory, name) => match machine.entry(directory, name) {
                Entry::File(file) if machine.inode(file).born > self.entries_until => return false,
                _ => (directory, self.entries_until),
            },
            Cell::Listing(file) | Cell::Parent(file) | Cell::Links(file) => (file, self.entries_until),
            _ => return false,
        };
        self.reach.touches(cell, entities) && machine.inode(file).born <= until
    }
}
