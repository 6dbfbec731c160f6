//! The cells whose values are the best guess, and not the only possibility.
//!
//! The model goes on with the order that it found, but another may have been the real one. A call that
//! contradicts such a cell is undetermined, and the cell is then forgotten.

use model::{Cell, Entry, Errno, Footprint, Machine, Name, Outcome, Reason};
use rustc_hash::FxHashMap;

use super::reach::{Changes, Reach};
use crate::Entities;

#[derive(Clone, Copy, Debug)]
struct Doubt {
    reason: Reason,
    /// For an entry: the doubt is whether it exists at all, and not only which file it leads to.
    existence: bool,
}

/// How sure it is that a call went where the model believes.
pub(super) struct Aim {
    /// Its paths may have led to other directories.
    pub(super) astray: bool,
    /// It may have found other files.
    pub(super) mistaken: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Doubts {
    cells: FxHashMap<Cell, Doubt>,
    /// How many entries may or may not exist.
    on_existence: usize,
}

impl Doubts {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub(crate) fn add(&mut self, cell: Cell, reason: Reason) {
        self.set(cell, Some(Doubt { reason, existence: true }));
    }

    /// A cell has been forgotten. After a race, the file that is learnt in its place may still go by other
    /// names that are believed to be other files'.
    pub(super) fn forgotten(&mut self, cell: Cell, reason: Reason) {
        let lasts =
            reason == Reason::Race && matches!(cell, Cell::Entry(..) | Cell::Attributes(_) | Cell::Links(_));
        self.set(cell, lasts.then_some(Doubt { reason, existence: false }));
    }

    fn remove(&mut self, cell: Cell) {
        self.set(cell, None);
    }

    fn set(&mut self, cell: Cell, doubt: Option<Doubt>) {
        let before = match doubt {
            Some(doubt) => self.cells.insert(cell, doubt),
            None => self.cells.remove(&cell),
        };
        let counts = |doubt: Option<Doubt>| {
            usize::from(matches!(cell, Cell::Entry(..)) && doubt.is_some_and(|doubt| doubt.existence))
        };
        self.on_existence = self.on_existence + counts(doubt) - counts(before);
    }

    pub(super) fn has_any_on_existence(&self) -> bool {
        self.on_existence > 0
    }

    pub(super) fn reason(&self, cell: Cell) -> Option<Reason> {
        let any = |related: &dyn Fn(Cell) -> bool| {
            self.cells.iter().filter(|entry| related(*entry.0)).map(|entry| entry.1.reason).min()
        };
        self.cells.get(&cell).map(|doubt| doubt.reason).or_else(|| match cell {
            Cell::Listing(directory) | Cell::Links(directory) => {
                any(&|other| matches!(other, Cell::Entry(parent, _) if parent == directory))
            }
            Cell::FreeDescriptors(table) => {
                any(&|other| matches!(other, Cell::Descriptor(own, _) if own == table))
            }
            Cell::Descriptor(table, _) => {
                self.cells.get(&Cell::FreeDescriptors(table)).map(|doubt| doubt.reason)
            }
            Cell::Entry(directory, _) => self.cells.get(&Cell::Listing(directory)).map(|doubt| doubt.reason),
            Cell::Users(_) => any(&|other| matches!(other, Cell::Descriptor(..) | Cell::FreeDescriptors(_))),
            _ => None,
        })
    }

    /// Why a call that read these cells would conform whether or not some name exists.
    pub(crate) fn on_existence(&self, footprint: &Footprint) -> Option<Reason> {
        let entries = footprint.reads.iter().filter(|cell| matches!(cell, Cell::Entry(..)));
        entries
            .filter_map(|cell| self.cells.get(cell))
            .find(|doubt| doubt.existence)
            .map(|doubt| doubt.reason)
    }

    /// Whether all that is in doubt about an entry is which file it leads to.
    pub(super) fn only_on_identity(&self, cell: Cell) -> bool {
        self.cells.get(&cell).is_some_and(|doubt| !doubt.existence)
    }

    /// Takes the word of a call without rivals for whether the names that it looked up exist. A failure
    /// shows that only if there is one name that it can be about.
    pub(super) fn confirm_existence(&mut self, footprint: &Footprint, outcome: Outcome, machine: &Machine) {
        let entries = || footprint.reads.iter().copied().filter(|cell| matches!(cell, Cell::Entry(..)));
        for cell in entries().filter(|cell| !footprint.writes.contains(cell)) {
            let (Cell::Entry(directory, name), Some(&doubt)) = (cell, self.cells.get(&cell)) else {
                continue;
            };
            let only = || {
                entries().all(|other| {
                    other == cell || (footprint.passages.contains(&other) && !self.cells.contains_key(&other))
                })
            };
            match (machine.entry(directory, name).exists().known(), outcome) {
                (Ok(true), Outcome::Succeeded) => self.set(cell, Some(Doubt { existence: false, ..doubt })),
                (Ok(true), Outcome::Failed(Errno::EEXIST)) if only() => {
                    self.set(cell, Some(Doubt { existence: false, ..doubt }));
                }
                (Ok(false), Outcome::Failed(Errno::ENOENT)) if only() => self.remove(cell),
                _ => {}
            }
        }
    }

    /// Works out which of the cells that a call changed or showed are in doubt now.
    pub(super) fn follow(
        &mut self,
        footprint: &Footprint,
        rivals: Reach,
        machine: &Machine,
        entities: &Entities,
    ) -> Aim {
        let doubt = |cell: &Cell| {
            rivals
                .touches(*cell, entities)
                .then_some(Reason::Race)
                .or(self.cells.get(cell).map(|doubt| doubt.reason))
        };
        let first =
            |kind: &dyn Fn(&Cell) -> bool| footprint.reads.iter().filter(|cell| kind(cell)).find_map(doubt);
        // In another order, its paths would have led to other directories.
        let astray = footprint.passages.iter().find_map(doubt).or_else(|| {
            first(&|cell| match cell {
                Cell::Descriptor(..) => !footprint.writes.contains(cell),
                other => matches!(other, Cell::Cwd(_) | Cell::Root(_) | Cell::Mount(_)),
            })
        });
        // Its last names would have led to other files.
        let mistaken = astray.or_else(|| first(&|cell| matches!(cell, Cell::Entry(..))));
        let derived =
            first(&|cell| matches!(cell, Cell::Attributes(_) | Cell::Credentials(_) | Cell::Umask(_)));

        let is_new = |file| machine.inode(file).born == machine.now.seq;
        let among_links = |cell: &Cell| matches!(*cell, Cell::Entry(directory, _) if machine.inode(directory).may_hold_hard_link);
        let renames_a_link = footprint.writes.iter().any(|cell| matches!(cell, Cell::Parent(_)))
            && footprint.writes.iter().any(among_links);
        for &cell in &footprint.learnt {
            let raced = rivals.touches(cell, entities).then_some(Reason::Race);
            if let Some(reason) = mistaken.or(raced) {
                let absent = matches!(cell, Cell::Entry(directory, name) if machine.entry(directory, name) == Entry::Absent);
                // A name that was listed gets a file for the walk's sake, which is no sign that it exists.
                let guessed = matches!(cell, Cell::Entry(..))
                    && self.cells.get(&cell).is_some_and(|doubt| doubt.existence);
                self.set(
                    cell,
                    Some(Doubt { reason, existence: raced.or(astray).is_some() || absent || guessed }),
                );
            }
        }
        for &cell in &footprint.writes {
            let raced = rivals.touches(cell, entities).then_some(Reason::Race);
            let (reason, existence) = match cell {
                Cell::Entry(..) if raced.or(astray).is_some() => (raced.or(astray), true),
                Cell::Entry(directory, name) => match machine.entry(directory, name) {
                    // A rename leaves the old name if both were of one file, and only then.
                    Entry::File(file) if !is_new(file) => (mistaken, renames_a_link),
                    Entry::Absent if renames_a_link => (mistaken, true),
                    _ => (None, false),
                },
                Cell::Attributes(file) if is_new(file) => (raced.or(astray).or(derived), true),
                Cell::Attributes(_) => (raced.or(mistaken).or(derived), true),
                Cell::Links(_) | Cell::Parent(_) | Cell::Users(_) => (mistaken, true),
                _ => (raced.or(mistaken), true),
            };
            match reason {
                Some(reason) => self.set(cell, Some(Doubt { reason, existence })),
                None if matches!(
                    cell,
                    Cell::Entry(..) | Cell::Descriptor(..) | Cell::Cwd(_) | Cell::Umask(_)
                ) =>
                {
                    self.remove(cell)
                }
                None => {}
            }
        }
        // A call on one of these names may have found any of the files that had it.
        let moved = mistaken.or(rivals.changes.contains(Changes::ATTRIBUTES).then_some(Reason::Race));
        for (&file, reason) in footprint
            .relinked
            .iter()
            .filter(|file| file.known().is_ok())
            .filter_map(|file| Some((file, moved?)))
        {
            if !is_new(file)
                || footprint
                    .reads
                    .iter()
                    .any(|&cell| matches!(cell, Cell::Entry(..)) && rivals.touches(cell, entities))
            {
                self.add(Cell::Attributes(file), reason);
                self.add(Cell::Links(file), reason);
            }
        }
        Aim { astray: astray.is_some(), mistaken: mistaken.is_some() }
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = (Cell, Reason)> {
        self.cells.iter().map(|(&cell, doubt)| (cell, doubt.reason))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = Name> {
        self.cells.keys().filter_map(|cell| if let Cell::Entry(_, name) = cell { Some(*name) } else { None })
    }

    /// Drops the doubts about entities that have gone.
    pub(crate) fn retain(&mut self, machine: &Machine) {
        let gone: Vec<_> = self.cells.keys().copied().filter(|&cell| !machine.holds(cell)).collect();
        gone.into_iter().for_each(|cell| self.remove(cell));
    }
}
