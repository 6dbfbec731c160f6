//! The closing scan of a scope, which checks what no call has looked at.

use model::events::{Compared, Held, Rescan};
use model::{Entry, Event, File, Moment, Name, Origin, Outcome, Place, ScopeMembership};
use trace::{Environment, FileFacts, Listing};

use super::reports::Report;
use super::{Overlap, TraceTranslator, channels};
use crate::emitter::{Claim, OnContradiction};
use crate::entities::values;
use crate::{CallPlace, Judged, ModelTraceConsumer, Suspect};

/// A directory, a name in it, and what the scan found there.
pub(crate) type ClosingEntry<'a> = (File, Name, Option<&'a FileFacts>);

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// The names that a directory has at the end or should have, each with what the scan found.
    pub(crate) fn closing_entries<'a>(&mut self, listing: &'a Listing) -> Vec<ClosingEntry<'a>> {
        let look_up = |this: &mut Self, place: Place, text: &[u8]| {
            let name = this.entities.names.name(text);
            this.machine().entry(place.file, name)
        };
        let place = match self.follow_route(&listing.path, look_up) {
            Ok(place) => place,
            Err(entry) => {
                if entry != Entry::Absent && self.scopes.contains(&listing.path) {
                    self.emitter.consumer.notice(crate::Notice::ClosingScanSkipped);
                }
                return Vec::new();
            }
        };
        let directory = place.file;
        // Only a local filesystem keeps a directory's number for sure.
        let same = self.machine().superblock_of(directory).contents != model::Contents::Local
            || self.entities.identity(directory).is_none_or(|known| known.inode == listing.directory.inode);
        let inode = self.machine().inode(directory);
        let maps_ids = self.machine().mount(place.mount).doubt == Some(model::Reason::IdmappedMount);
        if maps_ids
            || inode.membership != ScopeMembership::Inside
            || inode.kind != Ok(model::Kind::Directory)
            || !same
        {
            return Vec::new();
        }
        let names: Vec<_> = listing.entries.iter().map(|entry| self.entities.names.name(&entry.0)).collect();
        let found = names
            .iter()
            .zip(&listing.entries)
            .filter_map(|(&name, entry)| Some((directory, name, Some(entry.1.as_ref()?))));
        let mut entries: Vec<_> = found.collect();
        let names: rustc_hash::FxHashSet<_> = names.into_iter().collect();
        let missing =
            self.machine().entries(directory).filter(|entry| listing.complete && !names.contains(&entry.0));
        entries.extend(missing.map(|entry| (directory, entry.0, None)));
        if let Some((parent, name)) =
            self.machine().inode(directory).name.filter(|_| self.scopes.contains(&listing.path))
        {
            entries.push((parent, name, Some(&listing.directory)));
        }
        entries
    }

    /// Compares one name, as the closing scan found it, with the model.
    pub(crate) fn rescan(
        &mut self,
        (directory, name, facts): ClosingEntry<'_>,
        bytes: Compared,
        on_contradiction: OnContradiction,
        suspect: Option<Suspect>,
    ) -> Judged {
        self.emitter.machine.now = Origin::default();
        self.emitter.guards.clear();
        self.emitter.choose_guards(on_contradiction);
        self.emitter.place = Some(CallPlace::InScope);
        let file = self.machine().entry(directory, name).file();
        let seen = facts.map(|facts| self.seen(file, Some(&Report::of_scan(facts)), Overlap::default()));
        // A daemon or server may keep flags, but the scan's `statx` does not ask for them (`fuse_getattr`).
        let hides_flags = self.machine().superblock_of(directory).contents == model::Contents::Foreign;
        let attributes = facts.map(|facts| {
            let found = values::attributes(facts, &mut self.entities.names, Origin::default());
            let flags = if hides_flags { Err(model::Reason::FilesystemFeature) } else { found.flags };
            Box::new(model::Attributes { flags, ..found })
        });
        self.emitter.machine.clock = Moment { entered: u64::MAX, exited: u64::MAX, stamps: None };
        // The scan itself may have set the access time.
        let lasting = facts.filter(|facts| !self.is_snapshot_stub(file, facts.inode.into()));
        let held = lasting.and_then(|facts| facts.holding).map(channels::scanned).map(|held| {
            Box::new(Held {
                times: [None, held.times[1], held.times[2]],
                link_length: self.link_length(file),
                ..held
            })
        });
        let claim = Claim {
            call: None,
            outcome: Outcome::Succeeded,
            on_contradiction,
            doubt: None,
            suspect,
            has_rivals: false,
            ledger: &self.ledger,
        };
        self.emitter.judge(
            &self.entities,
            claim,
            &Event::from(Rescan { directory, name, seen, attributes, held, bytes }),
        )
    }
}
