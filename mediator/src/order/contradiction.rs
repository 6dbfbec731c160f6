//! A call that contradicts the model is a violation only if nothing else explains it.

use model::events::Setup;
use model::{Cell, Fd, Outcome, Reason, Standing, Verdict};
use trace::{Environment, Operation, Syscall};

use super::Sequencer;
use super::reach::{Changes, Reach, descriptor_bit};
use super::settle::Terms;
use crate::emitter::Stance;
use crate::translator::outcome_of;
use crate::{ModelTraceConsumer, Occasion, Overlap, TraceTranslator};

impl<C: ModelTraceConsumer, E: Environment> Sequencer<C, E> {
    /// Finds what explains a contradiction, and applies the operation with or without an explanation.
    #[cold]
    pub(super) fn resolve(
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

        let (explanation, doubt) = self.explain(operation, terms, &cells);
        // Other cells stand for much that the contradiction says nothing about, or cannot be learnt again.
        let mut adopted_blindly = explanation.is_empty();
        for (cell, reason) in explanation {
            match cell {
                Cell::Listing(_) if reason == Reason::Race => adopted_blindly = true,
                Cell::Users(_) | Cell::Mount(_) | Cell::Credentials(_) | Cell::Root(_) | Cell::Cwd(_) => {
                    adopted_blindly = true
                }
                _ => {
                    self.forget(cell, reason, terms.rivals);
                    self.doubts.forgotten(cell, reason);
                }
            }
        }
        let (judged, footprint) =
            self.watched(|this| this.translate(operation, Terms { stance: Stance::Final, doubt, ..terms }));
        let writes = [&footprint.writes[..], &footprint.learnt].concat();
        self.follow(operation, footprint, terms.rivals);
        if adopted_blindly {
            self.doubt_all(operation, writes, doubt.unwrap_or(Reason::EarlierViolation));
        }
        judged.ok()
    }

    fn forget(&mut self, cell: Cell, reason: Reason, rivals: Reach) {
        if let Cell::Entry(directory, _) | Cell::Listing(directory) = cell
            && (reason != Reason::Race || rivals.changes.contains(Changes::LINKS))
        {
            self.translator.set_up(Setup::SuspectLinks(directory));
        }
        let still_exists = reason == Reason::Race
            && self.doubts.only_on_identity(cell)
            && !rivals.touches(cell, &self.translator.entities);
        let entry = if let Cell::Entry(directory, name) = cell { Some((directory, name)) } else { None };
        let entry = entry.filter(|&(directory, name)| {
            still_exists && self.translator.machine().entry(directory, name).exists().is_true()
        });
        self.translator.forget(cell, reason);
        if let Some((directory, name)) = entry {
            self.translator.set_up(Setup::LearnEntry(directory, name, model::Entry::Listed(None)));
        }
    }

    /// Gives why the operation is no violation, if it is not, and the cells to forget for that.
    fn explain(
        &mut self,
        operation: &Operation,
        terms: Terms,
        cells: &[Cell],
    ) -> (Vec<(Cell, Reason)>, Option<Reason>) {
        let with_reason = |cells: Vec<(Cell, Reason)>| {
            let reason = cells.first().map(|cause| cause.1);
            (cells, reason)
        };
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
            let by_read = self.translator.reads_make_descriptors
                && matches!(cell, Cell::Descriptor(..) | Cell::FreeDescriptors(_));
            let TraceTranslator { blindness, entities, emitter, .. } = &self.translator;
            let in_wake = (self.has_violated && blindness.covers(cell, &emitter.machine, entities))
                .then_some(Reason::EarlierViolation);
            Some((
                cell,
                raced
                    .or(self.doubts.reason(cell))
                    .or(in_wake)
                    .or(by_ring)
                    .or(by_read.then_some(Reason::UnknownState))?,
            ))
        };
        let mut suspects: Vec<_> = cells.iter().filter_map(suspect).collect();
        if let Some(explanation) = self.least_to_forget(operation, terms, &suspects) {
            return with_reason(explanation);
        }
        if let Some(reason) = self.excuse(operation, terms.rivals, cells) {
            return (Vec::new(), Some(reason));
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
        let exposed: Vec<_> = exposed
            .filter(|cell| {
                cell.1 || self.translator.blindness.covers(cell.0, machine, &self.translator.entities)
            })
            .collect();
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
        let explanation = (suspects.len() > known).then(|| self.least_to_forget(operation, terms, &suspects));
        with_reason(explanation.flatten().unwrap_or_default())
    }

    fn least_to_forget(
        &mut self,
        operation: &Operation,
        terms: Terms,
        suspects: &[(Cell, Reason)],
    ) -> Option<Vec<(Cell, Reason)>> {
        let mut explains = |cells: &[(Cell, Reason)]| {
            self.on_trial(|this| {
                cells.iter().for_each(|&(cell, reason)| this.forget(cell, reason, terms.rivals));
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

    /// What explains a contradiction, if no state does.
    fn excuse(&mut self, operation: &Operation, rivals: Reach, cells: &[Cell]) -> Option<Reason> {
        // A probe reads a witness through the descriptor, which another thread may have replaced by then.
        let through = match operation.ret {
            trace::Return::Value(fd) if Reach::of_operation(operation).descriptors != 0 => Fd(fd as i32),
            _ => crate::translator::Args(&operation.call.args).fd(0),
        };
        if operation.witness.is_some() && rivals.descriptors & descriptor_bit(through) != 0 {
            return Some(Reason::Race);
        }
        // The files that were read last are those that the call is about.
        let files = cells
            .iter()
            .filter_map(|&cell| if let Cell::Attributes(file) = cell { file.known().ok() } else { None });
        let (files, on): (Vec<_>, _) =
            (files.take(4).collect(), self.translator.occasion(operation, rivals.overlap()));
        if self.translator.is_restricted(&on, &files) {
            return Some(Reason::FilesystemFeature);
        }
        self.translator.denied_by_other(&on, &files)
    }

    /// A call that failed against the rules, ran out of something or never returned may have done its work.
    #[cold]
    pub(super) fn doubt_failure(&mut self, operation: &Operation, verdict: Verdict) {
        let reason = match verdict {
            Verdict::Violation => Reason::EarlierViolation,
            // `open` finds that O_DIRECT is missing after it has made the file, but a rename is all or nothing.
            Verdict::Undetermined(Reason::FilesystemFeature)
                if matches!(
                    operation.call.syscall,
                    Syscall::RENAME | Syscall::RENAMEAT | Syscall::RENAMEAT2
                ) =>
            {
                return;
            }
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
                let on = this.translator.occasion(operation, Overlap::default());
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
}
