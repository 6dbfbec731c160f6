//! Applying one item for good, and keeping track of what that leaves in doubt.

use model::events::Setup;
use model::{Cell, Fd, Footprint, Namespace, Proc, Reason, Verdict};
use trace::{Environment, Listing, Operation};

use super::reach::{Reach, descriptor_bit};
use super::{Doubts, Happening, Item, Queue};
use crate::emitter::Stance;
use crate::{Contradiction, Judged, ModelTraceConsumer, Occasion, TraceTranslator};

/// A task lets go of its program and files some time before its exit is seen. A contradiction about
/// their use waits for this many items, to see if one is such an exit.
const EXIT_LOOKAHEAD: usize = 1024;
const EXIT_DELAY: u64 = 1_000_000_000;

/// Applies items to the model, and keeps track of what their order leaves in doubt.
pub(crate) struct Sequencer<C, E> {
    pub(crate) translator: TraceTranslator<C, E>,
    pub(crate) doubts: Doubts,
    /// A violation has been found, so that the model and the trace may have parted.
    pub(super) has_violated: bool,
    /// Kept for its allocations.
    spare: Footprint,
}

/// How a call is translated.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) rivals: Reach,
    pub(super) stance: Stance,
    pub(super) doubt: Option<Reason>,
}

impl<C: ModelTraceConsumer, E: Environment> Sequencer<C, E> {
    pub(crate) fn new(translator: TraceTranslator<C, E>) -> Self {
        Self { translator, doubts: Doubts::default(), has_violated: false, spare: Footprint::default() }
    }

    #[inline]
    pub(super) fn translate(&mut self, operation: &Operation, terms: Terms) -> Judged {
        let on = self.translator.occasion(operation, terms.rivals.overlap());
        self.translator.translate(&Occasion { stance: terms.stance, doubt: terms.doubt, ..on })
    }

    pub(super) fn watched<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> (T, Footprint) {
        self.translator.emitter.machine.watch(std::mem::take(&mut self.spare));
        (run(self), self.translator.emitter.machine.take_footprint())
    }

    /// Does something and undoes it.
    pub(super) fn on_trial<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        self.translator.mark();
        let result = run(self);
        self.translator.abandon_trial();
        result
    }

    /// Applies an item unless it contradicts the model.
    pub(super) fn attempt(&mut self, item: &Item) -> Judged {
        match &item.happening {
            Happening::Operation(operation) => {
                return self.translate(
                    operation,
                    Terms { rivals: item.rivals, stance: Stance::Tentative, doubt: None },
                );
            }
            Happening::Spawn(spawn) => {
                let child = self.translator.spawn(spawn);
                self.doubt_inheritance(spawn, child, item.rivals);
            }
            Happening::Exit(tid) => self.translator.end_task(*tid),
        }
        Ok(Verdict::Conforms)
    }

    /// A child's copies are as doubtful as its parent's originals, and were made at an unknown instant.
    fn doubt_inheritance(&mut self, spawn: &trace::Spawn, child: Proc, rivals: Reach) {
        let machine = self.translator.machine();
        let Some(parent) = self.translator.entities.proc(spawn.parent) else { return };
        let (old, new) = (machine.task(parent).clone(), machine.task(child).clone());
        if old.table != new.table {
            let high = descriptor_bit(Fd(i32::MAX));
            let unsure = |fd: &Fd| rivals.descriptors & descriptor_bit(*fd) != 0;
            let low = (0..63).map(Fd).filter(unsure);
            let cells = low
                .chain(machine.descriptors(child).filter(|fd| fd.0 >= 63).filter(unsure))
                .map(|fd| Cell::Descriptor(new.table, fd));
            for cell in cells
                .chain((rivals.descriptors & high != 0).then_some(Cell::FreeDescriptors(new.table)))
                .collect::<Vec<_>>()
            {
                self.translator.set_up(Setup::Forget(cell, Reason::Race));
            }
        }
        if self.translator.emitter.on_trial {
            return;
        }
        let copies = [
            (Cell::Cwd(old.context), Cell::Cwd(new.context)),
            (Cell::Umask(old.context), Cell::Umask(new.context)),
            (Cell::Root(old.context), Cell::Root(new.context)),
            (Cell::Limit(old.process), Cell::Limit(new.process)),
            (Cell::Credentials(parent), Cell::Credentials(child)),
        ];
        for (original, copy) in copies.into_iter().filter(|(original, copy)| original != copy) {
            let raced = rivals.touches(original, &self.translator.entities).then_some(Reason::Race);
            if let Some(reason) = raced.or(self.doubts.reason(original)) {
                self.doubts.add(copy, reason);
            }
        }
        if let Some(reason) =
            self.doubts.reason(Cell::FreeDescriptors(old.table)).filter(|_| old.table != new.table)
        {
            self.doubts.add(Cell::FreeDescriptors(new.table), reason);
        }
    }

    /// Applies a queued item, unless it must wait for later ones. If `all`, no more will come.
    pub(super) fn commit(&mut self, queue: &mut Queue, index: usize, all: bool) -> bool {
        let item = &queue.items[index];
        match &item.happening {
            _ if item.done => {}
            Happening::Operation(operation) => {
                let exits_soon = || {
                    let soon = queue
                        .items
                        .range(index..)
                        .take_while(|later| later.exited.0 < item.exited.0.saturating_add(EXIT_DELAY));
                    let (exits, seen) = soon.fold((false, 0), |(exits, seen), later| {
                        (exits || matches!(later.happening, Happening::Exit(_)), seen + 1)
                    });
                    (exits || all || seen >= EXIT_LOOKAHEAD || index + seen < queue.len()).then_some(exits)
                };
                if !self.settle(operation, item.rivals, exits_soon) {
                    return false;
                }
            }
            _ => _ = self.attempt(item),
        }
        queue.items[index].done = true;
        true
    }

    /// Applies an operation. `exits_soon` tells whether a task ends shortly after it; if that is needed and
    /// not known yet, nothing happens and the result is false.
    #[inline]
    pub(crate) fn settle(
        &mut self,
        operation: &Operation,
        rivals: Reach,
        exits_soon: impl FnOnce() -> Option<bool>,
    ) -> bool {
        let terms = Terms { rivals, stance: Stance::Tentative, doubt: None };
        let judged = if rivals.is_empty() && self.doubts.is_empty() {
            self.translate(operation, terms)
        } else {
            self.apply_among_doubts(operation, terms)
        };
        let verdict = match judged {
            Ok(verdict) => verdict,
            Err(Contradiction) => match self.resolve(operation, terms, exits_soon) {
                Some(verdict) => verdict,
                None => return false,
            },
        };
        if verdict != Verdict::Conforms {
            self.has_violated |= verdict == Verdict::Violation;
            self.doubt_failure(operation, verdict);
        }
        self.translator.emitter.check_invariants();
        true
    }

    fn apply_among_doubts(&mut self, operation: &Operation, terms: Terms) -> Judged {
        let Self { translator, doubts, spare, .. } = self;
        translator.emitter.machine.watch(std::mem::take(spare));
        let on = translator.occasion(operation, terms.rivals.overlap());
        let (proc, table) = (on.proc, translator.machine().task(on.proc).table);
        // With no rival, it has no choice of order: if it conforms only thanks to a guess, that is no verdict.
        let guesses =
            Some(&*doubts).filter(|doubts| terms.rivals.is_empty() && doubts.has_any_on_existence());
        let outcome = on.outcome;
        let judged = translator.translate(&Occasion { stance: terms.stance, guesses, ..on });
        let footprint = translator.emitter.machine.take_footprint();
        if terms.rivals.is_empty() && judged.is_ok() {
            doubts.confirm_existence(&footprint, outcome, translator.machine());
        }
        self.follow(operation, footprint, terms.rivals);
        // It has copied the table that it shared, at an unknown instant.
        let copy = self.translator.machine().task(proc).table;
        if copy != table && terms.rivals.descriptors != 0 {
            self.doubts.add(Cell::FreeDescriptors(copy), Reason::Race);
        }
        judged
    }

    pub(super) fn follow(&mut self, operation: &Operation, footprint: Footprint, rivals: Reach) {
        let identified = self.translator.identified.take();
        if !(footprint.writes.is_empty() && footprint.learnt.is_empty() && identified.is_none()) {
            let aim =
                self.doubts.follow(&footprint, rivals, self.translator.machine(), &self.translator.entities);
            if aim.astray
                && footprint.writes.iter().any(|cell| matches!(cell, Cell::Entry(..) | Cell::Attributes(_)))
            {
                self.translator.go_blind(Reach::of_operation(operation));
            }
            if let Some(file) = identified.filter(|_| aim.mistaken) {
                self.translator.entities.forget_identity(file);
            }
        }
        self.spare = footprint;
    }

    /// Compares a directory of a scope, as it is after the last call, with the model.
    pub(crate) fn close(&mut self, listing: &Listing) {
        // A task that still runs, or its io_uring, may have changed anything.
        if self.translator.io_uring || self.translator.machine().tasks().next().is_some() {
            return;
        }
        for entry in self.translator.closing_entries(listing) {
            let (judged, footprint) = self.watched(|this| this.translator.rescan(entry, Stance::Tentative));
            let TraceTranslator { blindness, entities, emitter, .. } = &self.translator;
            let is_sure = |&cell: &Cell| {
                self.doubts.reason(cell).is_none() && !blindness.covers(cell, &emitter.machine, entities)
            };
            if judged.is_err() && footprint.reads.iter().all(is_sure) {
                _ = self.watched(|this| this.translator.rescan(entry, Stance::Final));
            }
            self.spare = footprint;
        }
    }

    /// Forgets what lost events could have changed. What cannot be learnt again is kept as a guess.
    pub(crate) fn lose(&mut self, count: u64) {
        let reason = Reason::LostEvents;
        self.translator.emitter.consumer.lost(count);
        self.translator.set_up(Setup::ForgetFiles(reason));
        self.translator.stranger_reason = reason;
        self.translator.go_blind(Reach::ALL);
        let machine = self.translator.machine();
        for (proc, task) in machine.tasks() {
            for cell in [
                Cell::Cwd(task.context),
                Cell::Umask(task.context),
                Cell::Root(task.context),
                Cell::Credentials(proc),
                Cell::Limit(task.process),
            ] {
                self.doubts.add(cell, reason);
            }
        }
        // Second looks show a change to kverdict's own mounts.
        let unwatched = machine.mounts().filter(|(_, state)| state.namespace != Some(Namespace::INITIAL));
        unwatched.for_each(|(mount, _)| self.doubts.add(Cell::Mount(mount), reason));
    }
}
