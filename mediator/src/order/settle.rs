//! Applying one item for good: a contradiction is a violation only if nothing else explains it.

use model::events::Setup;
use model::{Cell, Errno, Fd, Footprint, Outcome, Proc, Reason, Standing, Verdict};
use trace::{Answer, Environment, Listing, Operation, Subject};

use super::reach::{Changes, Reach, descriptor_bit};
use super::{Doubts, Happening, Item, Queue};
use crate::emitter::Stance;
use crate::translator::outcome_of;
use crate::{Contradiction, Judged, ModelTraceConsumer, Occasion, TraceTranslator};

/// A task lets go of its program and files some time before its exit is seen. A contradiction about
/// their use waits for this many items, to see if one is such an exit.
const EXIT_LOOKAHEAD: usize = 1024;
const EXIT_DELAY: u64 = 1_000_000_000;

/// Applies items to the model, and keeps track of what their order leaves in doubt.
pub(crate) struct Sequencer<C, E> {
    pub(crate) translator: TraceTranslator<C, E>,
    pub(crate) doubts: Doubts,
    /// Kept for its allocations.
    spare: Footprint,
}

/// How a call is translated.
#[derive(Clone, Copy)]
struct Terms {
    rivals: Reach,
    stance: Stance,
    doubt: Option<Reason>,
}

impl<C: ModelTraceConsumer, E: Environment> Sequencer<C, E> {
    pub(crate) fn new(translator: TraceTranslator<C, E>) -> Self {
        Self { translator, doubts: Doubts::default(), spare: Footprint::default() }
    }

    #[inline]
    fn translate(&mut self, operation: &Operation, terms: Terms) -> Judged {
        let on = self.translator.occasion(operation, terms.rivals.overlap());
        self.translator.translate(&Occasion { stance: terms.stance, doubt: terms.doubt, ..on })
    }

    fn watched<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> (T, Footprint) {
        self.translator.emitter.machine.watch(std::mem::take(&mut self.spare));
        (run(self), self.translator.emitter.machine.take_footprint())
    }

    /// Does something and undoes it.
    fn on_trial<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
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
            self.doubt_failure(operation, verdict);
        }
        self.translator.emitter.check_invariants();
        true
    }

    fn apply_among_doubts(&mut self, operation: &Operation, terms: Terms) -> Judged {
        let Self { translator, doubts, spare } = self;
        translator.emitter.machine.watch(std::mem::take(spare));
        let on = translator.occasion(operation, terms.rivals.overlap());
        let (proc, table) = (on.proc, translator.machine().task(on.proc).table);
        // With no rival, it has no choice of order: if it conforms only thanks to a guess, that is no verdict.
        let guesses =
            Some(&*doubts).filter(|doubts| terms.rivals.is_empty() && doubts.has_any_on_existence());
        let (tests_guesses, on) = (guesses.is_some(), Occasion { stance: terms.stance, guesses, ..on });
        let judged = translator.translate(&on);
        let footprint = translator.emitter.machine.take_footprint();
        if tests_guesses && judged.is_ok() {
            doubts.confirm_existence(&footprint, translator.machine());
        }
        self.follow(footprint, terms.rivals);
        // It has copied the table that it shared, at an unknown instant.
        let copy = self.translator.machine().task(proc).table;
        if copy != table && terms.rivals.descriptors != 0 {
            self.doubts.add(Cell::FreeDescriptors(copy), Reason::Race);
        }
        judged
    }

    fn follow(&mut self, footprint: Footprint, rivals: Reach) {
        let identified = self.translator.identified.take();
        if !(footprint.writes.is_empty() && footprint.learnt.is_empty() && identified.is_none()) {
            let aim =
                self.doubts.follow(&footprint, rivals, self.translator.machine(), &self.translator.entities);
            if aim.astray
                && footprint.writes.iter().any(|cell| matches!(cell, Cell::Entry(..) | Cell::Attributes(_)))
            {
                self.translator.go_blind();
            }
            if let Some(file) = identified.filter(|_| aim.mistaken) {
                self.translator.entities.forget_identity(file);
            }
        }
        self.spare = footprint;
    }

    /// Finds what explains a contradiction, and applies the operation with or without an explanation.
    #[cold]
    fn resolve(
        &mut self,
        operation: &Operation,
        mut terms: Terms,
        exits_soon: impl FnOnce() -> Option<bool>,
    ) -> Option<Verdict> {
        let (_, footprint) = self.on_trial(|this| this.watched(|this| this.translate(operation, terms)));
        let mut cells: Vec<Cell> = Vec::new();
        for &cell in footprint.reads.iter().rev() {
            if !cells.contains(&cell) && self.translator.machine().holds(cell) {
                cells.push(cell);
            }
        }
        if cells.iter().any(|cell| matches!(cell, Cell::Users(_))) && exits_soon()? {
            terms.rivals.add(Reach::of_kind(Changes::USERS));
        }

        let explanation = self.explain(operation, terms, &cells);
        let doubt = explanation.first().map(|cause| cause.1).or_else(|| self.excuse(operation, terms.rivals));
        // Other cells stand for much that the contradiction says nothing about, or cannot be learnt again.
        let mut adopted_blindly = explanation.is_empty();
        for (cell, reason) in explanation {
            match cell {
                Cell::Listing(_) if reason == Reason::Race => adopted_blindly = true,
                Cell::Users(_) | Cell::Mount(_) | Cell::Credentials(_) | Cell::Root(_) | Cell::Cwd(_) => {
                    adopted_blindly = true
                }
                _ => {
                    self.translator.forget(cell, reason);
                    self.doubts.forgotten(cell, reason);
                }
            }
        }
        let (judged, footprint) =
            self.watched(|this| this.translate(operation, Terms { stance: Stance::Final, doubt, ..terms }));
        let writes = footprint.writes.clone();
        self.follow(footprint, terms.rivals);
        if adopted_blindly {
            self.doubt_all(operation, writes, doubt.unwrap_or(Reason::EarlierViolation));
        }
        judged.ok()
    }

    /// Gives cells without which the operation is no contradiction, and why each cannot be relied on.
    fn explain(&mut self, operation: &Operation, terms: Terms, cells: &[Cell]) -> Vec<(Cell, Reason)> {
        let suspect = |&cell: &Cell| {
            let raced = terms.rivals.touches(cell, &self.translator.entities).then_some(Reason::Race);
            let by_ring = !matches!(
                cell,
                Cell::Cwd(_)
                    | Cell::Umask(_)
                    | Cell::Root(_)
                    | Cell::Credentials(_)
                    | Cell::Limit(_)
                    | Cell::Mount(_)
            );
            let by_ring = (self.translator.io_uring && by_ring).then_some(Reason::IoUring);
            Some((cell, raced.or(self.doubts.reason(cell)).or(by_ring)?))
        };
        let mut suspects: Vec<_> = cells.iter().filter_map(suspect).collect();
        if let Some(explanation) = self.least_to_forget(operation, terms, &suspects) {
            return explanation;
        }
        if self.is_confined(operation) {
            return Vec::new();
        }

        let machine = self.translator.machine();
        let standing = |cell: Cell| match cell {
            Cell::Entry(directory, name) => match machine.entry(directory, name) {
                model::Entry::File(file) if machine.inode(directory).standing != Standing::Inside => {
                    machine.inode(file).standing.min(Standing::Above)
                }
                _ if machine.inode(directory).standing == Standing::Inside => Standing::Inside,
                _ => Standing::Outside,
            },
            Cell::Listing(file) | Cell::Parent(file) | Cell::Attributes(file) | Cell::Links(file) => {
                machine.inode(file).standing
            }
            Cell::Mount(_) => Standing::Above,
            _ => Standing::Outside,
        };
        // A scope's promise covers the way to it.
        let promised = if cells.iter().any(|&cell| standing(cell) == Standing::Inside) {
            Standing::Above
        } else {
            Standing::Inside
        };
        let exposed = cells.iter().map(|&cell| (cell, standing(cell) < promised));
        let exposed: Vec<_> = exposed.filter(|cell| cell.1 || self.translator.blind).collect();
        let known = suspects.len();
        let on = self.translator.occasion(operation, terms.rivals.overlap());
        suspects.extend(exposed.into_iter().filter_map(|(cell, outside)| {
            // In a scope, the change was that of a traced call whose object was not known.
            self.translator
                .look_again(&on, cell)
                .map(|reason| (cell, if outside { reason } else { Reason::UnknownState }))
        }));
        suspects.rotate_left(known);
        // A change that was seen explains more than a look that failed.
        suspects.sort_by_key(|suspect| suspect.1 != Reason::OutsideChange);
        (suspects.len() > known)
            .then(|| self.least_to_forget(operation, terms, &suspects))
            .flatten()
            .unwrap_or_default()
    }

    fn least_to_forget(
        &mut self,
        operation: &Operation,
        terms: Terms,
        suspects: &[(Cell, Reason)],
    ) -> Option<Vec<(Cell, Reason)>> {
        let mut explains = |cells: &[(Cell, Reason)]| {
            self.on_trial(|this| {
                cells.iter().for_each(|&(cell, reason)| this.translator.set_up(Setup::Forget(cell, reason)));
                this.translator.looks = false;
                let judged = this.translate(operation, terms);
                this.translator.looks = true;
                judged.is_ok()
            })
        };
        if suspects.is_empty() || !explains(suspects) {
            return None;
        }
        // Those that were read first are the costliest to lose, so they are spared first.
        let mut needed = suspects.to_vec();
        for at in (0..needed.len()).rev() {
            let spared = needed.remove(at);
            if needed.is_empty() || !explains(&needed) {
                needed.insert(at, spared);
            }
        }
        Some(needed)
    }

    /// Whether the call was denied, and a security module confines its task. None can excuse a grant.
    fn is_confined(&mut self, operation: &Operation) -> bool {
        let on = self.translator.occasion(operation, Reach::default().overlap());
        let own_rules = self.translator.machine().task(on.proc).confined;
        match on.outcome {
            // Landlock refuses to move a file to where it would have more rights.
            Outcome::Failed(Errno::EXDEV) => own_rules,
            Outcome::Failed(Errno::EACCES | Errno::EPERM) => {
                own_rules || self.translator.ask_plainly(&on, Subject::Confinement) == Some(Answer::Confined)
            }
            _ => false,
        }
    }

    /// What explains a contradiction, if no state does.
    fn excuse(&mut self, operation: &Operation, rivals: Reach) -> Option<Reason> {
        // A probe reads a witness through the descriptor, which another thread may have replaced by then.
        let through = match operation.ret {
            trace::Return::Value(fd) if Reach::of_operation(operation).descriptors != 0 => Fd(fd as i32),
            _ => crate::translator::Args(&operation.call.args).fd(0),
        };
        if operation.witness.is_some() && rivals.descriptors & descriptor_bit(through) != 0 {
            return Some(Reason::Race);
        }
        self.is_confined(operation).then_some(Reason::SecurityModule)
    }

    /// A call that failed against the rules, ran out of something or never returned may have done its work.
    #[cold]
    fn doubt_failure(&mut self, operation: &Operation, verdict: Verdict) {
        let reason = match verdict {
            Verdict::Violation => Reason::EarlierViolation,
            Verdict::Undetermined(
                reason @ (Reason::ResourceError
                | Reason::FilesystemFeature
                | Reason::Seccomp
                | Reason::Unfinished
                | Reason::SecurityModule),
            ) => reason,
            _ => return,
        };
        if outcome_of(operation) == Outcome::Succeeded {
            return;
        }
        let (_, footprint) = self.on_trial(|this| {
            this.watched(|this| {
                let on = this.translator.occasion(operation, Reach::default().overlap());
                this.translator.translate(&Occasion { outcome: Outcome::Succeeded, ..on })
            })
        });
        self.doubt_all(operation, footprint.writes, reason);
    }

    fn doubt_all(&mut self, operation: &Operation, mut cells: Vec<Cell>, reason: Reason) {
        let machine = self.translator.machine();
        if Reach::of(&operation.call, None).descriptors != 0
            && matches!(reason, Reason::EarlierViolation | Reason::Seccomp)
            && let Some(proc) = self.translator.entities.proc(operation.call.tid)
        {
            cells.push(Cell::FreeDescriptors(machine.task(proc).table));
        }
        cells.into_iter().filter(|&cell| machine.holds(cell)).for_each(|cell| self.doubts.add(cell, reason));
    }

    /// Compares a directory of a scope, as it is after the last call, with the model.
    pub(crate) fn close(&mut self, listing: &Listing) {
        // A task that still runs, or a call whose object was not known, may have changed anything.
        if self.translator.blind
            || self.translator.io_uring
            || self.translator.machine().tasks().next().is_some()
        {
            return;
        }
        for entry in self.translator.closing_entries(listing) {
            let (judged, footprint) = self.watched(|this| this.translator.rescan(entry, Stance::Tentative));
            if judged.is_err() && footprint.reads.iter().all(|&cell| self.doubts.reason(cell).is_none()) {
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
        (self.translator.blind, self.translator.stranger_reason) = (true, reason);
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
        machine.mounts().for_each(|(mount, _)| self.doubts.add(Cell::Mount(mount), reason));
    }
}
