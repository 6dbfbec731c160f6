//! What a call leaves in doubt.
//!
//! The order that was found may not be the real one. So what a call changes or shows is in doubt if a rival changes it
//! too, or if the call rests on something that is.

use model::events::Setup;
use model::{Cell, Entry, Fd, Footprint, Namespace, Outcome, Proc, Reason, Standing, Verdict};
use trace::{Environment, Op, Operation, Seq, Spawn};

use super::Settler;
use crate::ledger::{Change, Degree, Doubt, Extent, file_of};
use crate::order::Rivals;
use crate::translator::{has_dots, outcome_of};
use crate::writes::{Kinds, WriteSet, descriptor_bit};
use crate::{Judged, ModelTraceConsumer, Occasion, Overlap};

impl<C: ModelTraceConsumer, E: Environment> Settler<C, E> {
    /// Why a rival may have changed a cell during the present call.
    pub(super) fn raced(&self, cell: Cell, rivals: &Rivals) -> Option<Doubt> {
        let machine = self.translator.machine();
        let touches = |writes: WriteSet| writes.touches(cell, &self.translator.entities);
        // Calls that stay in a scope cannot change the way to it.
        let is_out_of_reach = || {
            let holder = match cell {
                _ if rivals.leave_scope || !machine.holds(cell) => None,
                Cell::Parent(file) if machine.inode(file).landmark => machine.inode(file).parent(),
                _ => file_of(cell),
            };
            holder.is_some_and(|file| machine.inode(file).standing == Standing::Above)
        };
        let reason = (touches(rivals.near) && !is_out_of_reach())
            .then_some(Reason::Race)
            .or_else(|| touches(rivals.far).then_some(Reason::UnlocatedChange))?;
        Some(Doubt::now(reason, machine))
    }

    pub(super) fn apply_among_doubts(&mut self, operation: &Operation, rivals: &Rivals) -> Judged {
        let ((judged, on, table), footprint) = self.watched(|this| {
            let on = this.occasion(operation, rivals);
            let table = this.translator.machine().task(on.proc).table;
            // With no rival, it has no choice of order: if it conforms only thanks to a guess, that is no verdict.
            let minds_guesses = rivals.is_empty() && this.translator.ledger.cells.has_any_on_existence();
            (this.translator.translate(&Occasion { minds_guesses, ..on }), on, table)
        });
        if rivals.is_empty() && judged.is_ok() {
            self.translator.ledger.cells.confirm_existence(
                &footprint,
                on.outcome,
                &self.translator.emitter.machine,
            );
        }
        self.follow(operation, footprint, rivals);
        let copy = self.translator.machine().task(on.proc).table;
        if copy != table {
            self.doubt_copied_table(table, copy);
            // It has copied the table that it shared, at an unknown instant.
            if rivals.near.descriptors != 0 {
                let doubt = Doubt::now(Reason::Race, self.translator.machine());
                self.translator.ledger.cells.add(Cell::FreeDescriptors(copy), doubt);
            }
        }
        judged
    }

    /// Works out which of the cells that a call changed or showed are in doubt now.
    pub(super) fn follow(&mut self, operation: &Operation, footprint: Footprint, rivals: &Rivals) {
        let identified = self.translator.identified.take();
        if !(footprint.writes.is_empty() && footprint.learnt.is_empty() && identified.is_none()) {
            let aim = self.aim(&footprint, rivals);
            self.doubt_learnt(&footprint, rivals, &aim);
            self.doubt_written(operation, &footprint, rivals, &aim);
            let changes_tree =
                footprint.writes.iter().any(|cell| matches!(cell, Cell::Entry(..) | Cell::Attributes(_)));
            if let Some((cell, doubt)) = aim.strayed_at.filter(|_| changes_tree) {
                let change = Change::of(operation.call.op());
                for (extent, reason) in
                    self.translator.extents_from(cell, &footprint, doubt.reason, has_dots(&operation.call))
                {
                    self.translator.doubt(extent, &change, reason);
                }
            }
            if let Some(file) = identified.filter(|_| aim.mistaken.is_some()) {
                self.translator.entities.forget_identity(file);
            }
        }
        self.spare = footprint;
    }

    fn aim(&self, footprint: &Footprint, rivals: &Rivals) -> Aim {
        let doubted =
            |&cell: &Cell| Some((cell, self.raced(cell, rivals).or(self.translator.ledger.cells.get(cell))?));
        let first =
            |kind: &dyn Fn(&Cell) -> bool| footprint.reads.iter().filter(|cell| kind(cell)).find_map(doubted);
        let start = first(&|cell| match cell {
            Cell::Descriptor(..) => !footprint.writes.contains(cell),
            other => matches!(other, Cell::Cwd(_) | Cell::Root(_) | Cell::Mount(_)),
        });
        let astray = start.or_else(|| footprint.passages.iter().find_map(doubted));
        let mistaken = astray.or_else(|| first(&|cell| matches!(cell, Cell::Entry(..))));
        let machine = self.translator.machine();
        let may_have_followed = |&(cell, _): &(Cell, Doubt)| {
            let changes_old_file = |cell: &Cell| matches!(*cell, Cell::Attributes(file) if machine.inode(file).born != machine.now.seq);
            footprint.writes.iter().any(changes_old_file)
                && file_of(cell).is_some_and(|directory| machine.inode(directory).may_hold_symlink)
        };
        Aim {
            astray: astray.map(|found| found.1),
            mistaken: mistaken.map(|found| found.1),
            derived: first(&|cell| {
                matches!(cell, Cell::Attributes(_) | Cell::Credentials(_) | Cell::Umask(_))
            })
            .map(|found| found.1),
            strayed_at: astray.or(mistaken.filter(may_have_followed)),
        }
    }

    fn doubt_learnt(&mut self, footprint: &Footprint, rivals: &Rivals, aim: &Aim) {
        for &cell in &footprint.learnt {
            let raced = self.raced(cell, rivals);
            let Some(doubt) = aim.mistaken.or(raced) else { continue };
            let (machine, cells) = (&self.translator.emitter.machine, &mut self.translator.ledger.cells);
            let is_absent = matches!(cell, Cell::Entry(directory, name) if machine.entry(directory, name) == Entry::Absent);
            // A name that was listed gets a file for the walk's sake, which is no sign that it exists.
            let is_guessed = matches!(cell, Cell::Entry(..)) && cells.degree(cell) == Some(Degree::Whole);
            let is_whole = raced.or(aim.astray).is_some() || is_absent || is_guessed;
            cells.set(cell, Some((doubt, if is_whole { Degree::Whole } else { Degree::Identity })));
        }
    }

    fn doubt_written(
        &mut self,
        operation: &Operation,
        footprint: &Footprint,
        rivals: &Rivals,
        &Aim { astray, mistaken, derived, .. }: &Aim,
    ) {
        let machine = self.translator.machine();
        let is_new = |file| machine.inode(file).born == machine.now.seq;
        let among_links = |cell: &Cell| matches!(*cell, Cell::Entry(directory, _) if machine.inode(directory).may_hold_hard_link);
        // A rename leaves the old name if both were of one file, and only then.
        let renames_a_link = footprint.writes.iter().any(|cell| matches!(cell, Cell::Parent(_)))
            && (rivals.near.has(Kinds::HARD_LINKS) || footprint.writes.iter().any(among_links));
        let whole = |doubt: Option<Doubt>| doubt.map(|doubt| (doubt, Degree::Whole));
        // A new file seldom shows an earlier race on its directory, so that excuse must not pass for a race.
        let inherited = |doubt: Doubt| match doubt.reason {
            Reason::Race if doubt.cause != Some(Seq(machine.now.seq)) => {
                Doubt { reason: Reason::UnknownState, ..doubt }
            }
            _ => doubt,
        };
        let mut doubts = smallvec::SmallVec::<[_; 8]>::new();
        for &cell in &footprint.writes {
            let raced = self.raced(cell, rivals);
            let doubt = match cell {
                Cell::Entry(..) if raced.or(astray).is_some() => whole(raced.or(astray)),
                Cell::Entry(directory, name) => match machine.entry(directory, name) {
                    Entry::File(file) if !is_new(file) && !renames_a_link => {
                        mistaken.map(|doubt| (doubt, Degree::Identity))
                    }
                    Entry::File(file) if !is_new(file) => whole(mistaken),
                    Entry::Absent if renames_a_link => whole(mistaken),
                    _ => None,
                },
                Cell::Attributes(file) if is_new(file) => whole(raced.or(astray).or(derived.map(inherited))),
                Cell::Attributes(_) if raced.or(mistaken).is_none() && sets_mode_outright(operation) => {
                    let cells = &self.translator.ledger.cells;
                    cells
                        .get(cell)
                        .filter(|_| cells.degree(cell) == Some(Degree::Whole))
                        .map(|doubt| (doubt, Degree::AllButMode))
                }
                Cell::Attributes(_) => whole(raced.or(mistaken).or(derived)),
                Cell::Links(_) | Cell::Parent(_) | Cell::Users(_) => whole(mistaken),
                _ => whole(raced.or(mistaken)),
            };
            let is_overwritten =
                matches!(cell, Cell::Entry(..) | Cell::Descriptor(..) | Cell::Cwd(_) | Cell::Umask(_));
            if doubt.is_some() || is_overwritten {
                doubts.push((cell, doubt));
            }
        }
        // A call on one of these names may have found any of the files that had it.
        let is_raced = |cell: &Cell| matches!(cell, Cell::Entry(..)) && self.raced(*cell, rivals).is_some();
        for &file in footprint.relinked.iter().filter(|file| file.known().is_ok()) {
            let doubt = mistaken.or_else(|| self.raced(Cell::Attributes(file), rivals));
            if doubt.is_some() && (!is_new(file) || footprint.reads.iter().any(is_raced)) {
                doubts.extend([Cell::Attributes(file), Cell::Links(file)].map(|cell| (cell, whole(doubt))));
            }
        }
        doubts.into_iter().for_each(|(cell, doubt)| self.translator.ledger.cells.set(cell, doubt));
    }

    /// A child's copies are as doubtful as its parent's originals, and were made at an unknown instant.
    pub(super) fn doubt_inheritance(&mut self, spawn: &Spawn, child: Proc, rivals: &Rivals) {
        let machine = self.translator.machine();
        let Some(parent) = self.translator.entities.proc(spawn.parent) else { return };
        let (old, new) = (machine.task(parent).clone(), machine.task(child).clone());
        if old.table != new.table {
            let is_raced = |fd: &Fd| rivals.near.descriptors & descriptor_bit(*fd) != 0;
            let numbered =
                (0..63).map(Fd).chain(machine.descriptors(child).filter(|fd| fd.0 >= 63)).filter(is_raced);
            let free = is_raced(&Fd(i32::MAX)).then_some(Cell::FreeDescriptors(new.table));
            for cell in numbered.map(|fd| Cell::Descriptor(new.table, fd)).chain(free).collect::<Vec<_>>() {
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
            if let Some(doubt) = self.raced(original, rivals).or(self.translator.ledger.cells.get(original)) {
                self.translator.ledger.cells.add(copy, doubt);
            }
        }
        if old.table != new.table {
            self.doubt_copied_table(old.table, new.table);
        }
    }

    fn doubt_copied_table(&mut self, original: model::Table, copy: model::Table) {
        let (cells, original) = (&mut self.translator.ledger.cells, Cell::FreeDescriptors(original));
        let degree = cells.degree(original).unwrap_or(Degree::Whole);
        let doubt = cells.covering(original, &self.translator.emitter.machine);
        cells.set(Cell::FreeDescriptors(copy), doubt.map(|doubt| (doubt, degree)));
    }

    /// A call that failed against the rules, ran out of something or never returned may have done its work.
    #[cold]
    pub(super) fn doubt_failure(&mut self, operation: &Operation, verdict: Verdict) {
        let reason = match verdict {
            _ if outcome_of(operation) == Outcome::Succeeded => return,
            Verdict::Violation => Reason::EarlierViolation,
            // `open` finds that O_DIRECT is missing after it has made the file, but a rename is all or nothing.
            Verdict::Undetermined(Reason::FilesystemFeature)
                if matches!(operation.call.op(), Op::Rename { .. }) =>
            {
                return;
            }
            Verdict::Undetermined(reason) if reason.may_leave_work_done() => reason,
            Verdict::Undetermined(_) | Verdict::Conforms => return,
        };
        let (_, footprint) = self.on_trial(|this| {
            this.watched(|this| {
                let on = this.translator.occasion(operation, Overlap::default());
                this.translator.translate(&Occasion { outcome: Outcome::Succeeded, ..on })
            })
        });
        self.doubt_all(operation, footprint.writes, reason);
    }

    pub(super) fn doubt_all(&mut self, operation: &Operation, mut cells: Vec<Cell>, reason: Reason) {
        let machine = &self.translator.emitter.machine;
        if WriteSet::of(operation.call.op(), None).has(Kinds::DESCRIPTORS)
            && matches!(reason, Reason::EarlierViolation | Reason::Seccomp)
            && let Some(proc) = self.translator.entities.proc(operation.call.tid)
        {
            cells.push(Cell::FreeDescriptors(machine.task(proc).table));
        }
        for cell in cells.into_iter().filter(|&cell| machine.holds(cell)) {
            self.translator.ledger.cells.add(cell, Doubt::now(reason, machine));
        }
    }

    /// Forgets what lost events could have changed. What cannot be learnt again is kept as a guess.
    pub(crate) fn lose(&mut self, count: u64) {
        let (translator, reason) = (&mut self.translator, Reason::LostEvents);
        translator.emitter.consumer.lost(count);
        translator.set_up(Setup::ForgetFiles(reason));
        let (machine, ledger) = (&translator.emitter.machine, &mut translator.ledger);
        ledger.regions.add(Extent::Anywhere, &Change::anything(), reason.into(), machine.now.seq);
        for (proc, task) in machine.tasks() {
            let context = task.context;
            for cell in [
                Cell::Cwd(context),
                Cell::Umask(context),
                Cell::Root(context),
                Cell::Credentials(proc),
                Cell::Limit(task.process),
            ] {
                ledger.cells.add(cell, reason.into());
            }
        }
        // Second looks show a change to kverdict's own mounts.
        let unwatched = machine.mounts().filter(|(_, state)| state.namespace != Some(Namespace::INITIAL));
        unwatched.for_each(|(mount, _)| ledger.cells.add(Cell::Mount(mount), reason.into()));
    }
}

/// Whether a call gives a file a mode that depends neither on the file nor on the caller.
fn sets_mode_outright(operation: &Operation) -> bool {
    matches!(operation.call.op(), Op::Chmod { mode, .. } if mode & linux_raw_sys::general::S_ISGID == 0)
}

/// How sure it is that a call went where the model believes.
struct Aim {
    /// Its paths may have led to other directories.
    astray: Option<Doubt>,
    /// It may have found other files.
    mistaken: Option<Doubt>,
    /// The attributes or credentials that it went by may have been others.
    derived: Option<Doubt>,
    /// The first cell from which it may have gone to files that it did not touch in the model.
    strayed_at: Option<(Cell, Doubt)>,
}
