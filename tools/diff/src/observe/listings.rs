//! Directories as a program reads them, in any order and any number of calls.

use trace::{Operation, Output};

use super::{Observer, census_digest};
use crate::run::{Field, Observation, Sighting};

/// A directory that is being read. Its first call stands for all of them.
pub(super) struct OpenListing {
    first: First,
    path: Option<Vec<u8>>,
    names: u64,
    entries: Vec<Field>,
}

/// Where the run has the first call of a listing, by its index.
#[derive(Clone, Copy)]
pub(super) enum First {
    /// In the last case.
    Step(usize),
    /// Among the calls of a command.
    Kept(usize),
    /// In their census.
    Counted(usize),
}

impl Observer<'_> {
    /// Gives the entries of a directory to the call that began to read it, once it has been read to its end. `own` is where
    /// the run has this call, if anywhere.
    pub(super) fn follow_listing(
        &mut self,
        operation: &Operation,
        value: i64,
        own: Option<First>,
        path: Option<&[u8]>,
    ) {
        let Output::Entries(listed) = &operation.output else { return };
        let key = (operation.call.pid.0, operation.call.int(0).unwrap_or_default() as u32);
        if listed.from == 0 {
            own.and_then(|own| self.sighting_of(own)).into_iter().for_each(|sighting| sighting.names = None);
            let begin =
                |(first, names)| OpenListing { first, path: path.map(Vec::from), names, entries: Vec::new() };
            self.listings.remove(&key);
            self.listings.extend(own.zip(self.names_in(path)).map(|begun| (key, begin(begun))));
        }
        let Some(mut listing) = self.listings.remove(&key).filter(|_| !listed.cut) else { return };
        listing.entries.extend(listed.entries.iter().map(|entry| self.entry(&entry.name)));
        if value > 0 {
            self.listings.insert(key, listing);
            return;
        }
        // What changes in a directory while it is read may be listed or not.
        if self.names_in(listing.path.as_deref()) != Some(listing.names) {
            return;
        }
        let mut outcome = Observation { errno: None, fields: listing.entries };
        if let First::Counted(index) = listing.first {
            self.run.census.calls[index].outcome = census_digest(&mut outcome);
            return;
        }
        let outcome = self.outcome(outcome);
        if let Some(sighting) = self.sighting_of(listing.first) {
            (sighting.outcome, sighting.names) = (outcome, Some(listing.names));
        }
    }

    fn sighting_of(&mut self, call: First) -> Option<&mut Sighting> {
        match call {
            First::Step(index) => {
                Some(&mut self.run.cases.last_mut()?.calls.get_mut(index)?.as_mut()?.sighting)
            }
            First::Kept(index) => Some(&mut self.run.calls.get_mut(index)?.sighting),
            First::Counted(_) => None,
        }
    }
}
