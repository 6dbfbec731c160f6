//! Applies calls to the built-in model, and decides what each leaves in doubt.
//!
//! The [`Settler`] stands between the ordering, for which it implements [`Model`], and the translator, which
//! judges one call at a time. To *settle* a call is to apply it for good, knowing its *rivals*: the
//! overlapping calls that change what it reads or changes.
//!
//! - `usage` and `conflicts` serve the ordering. They record what a call read and changed on trial, and find
//!   the rivals from that.
//! - `contradiction` looks for an explanation when a call contradicts the model.
//! - `aim` works out whether a call may have reached other files than it did in the model.
//! - `aftermath` enters in the ledger what a settled call leaves in doubt.
//! - `closing` settles the closing scan.
//!
//! A call that has no rivals, while no cell or name is in doubt, goes straight to the translator.

mod aftermath;
mod aim;
mod closing;
mod conflicts;
mod contradiction;
mod usage;

use model::events::Setup;
use model::{Footprint, Outcome, Reason, Verdict};
use trace::{Environment, Op, Operation};

pub(crate) use self::usage::Usage;
use crate::emitter::OnContradiction;
use crate::forecast::Forecast;
use crate::order::{Conflict, Ending, Happening, Model, Rivals};
use crate::translator::Mark;
use crate::writes::{Kinds, WriteSet, descriptor_bit};
use crate::{CallContext, Judged, ModelTraceConsumer, Overlap, TraceTranslator};

/// Applies happenings to the model, and keeps track of what that leaves in doubt.
pub(crate) struct Settler<C, E> {
    pub(crate) translator: TraceTranslator<C, E>,
    /// An old footprint, kept to reuse its allocations.
    spare: Footprint,
}

impl<C: ModelTraceConsumer, E: Environment> Settler<C, E> {
    pub(crate) fn new(translator: TraceTranslator<C, E>) -> Self {
        Self { translator, spare: Footprint::default() }
    }

    /// The context for translating an operation among these rivals. The translation stops at a contradiction.
    #[inline]
    fn call_context<'a>(&mut self, operation: &'a Operation, rivals: &Rivals) -> CallContext<'a> {
        let mut on = CallContext {
            on_contradiction: OnContradiction::Stop,
            ..self.translator.call_context(operation, rivals.near.overlap())
        };
        if !rivals.near.is_empty() {
            match operation.call.op() {
                // `stat` counts as judged only if its attributes are compared, so they must be right in some
                // order.
                Op::Stat { .. } => on.overlap.attributes = false,
                Op::ReadDirectory { fd, .. } => {
                    on.overlap.descriptors = rivals.near.descriptors & descriptor_bit(model::Fd(fd)) != 0;
                }
                _ => {}
            }
        }
        on
    }

    #[inline]
    fn translate(&mut self, operation: &Operation, rivals: &Rivals) -> Judged {
        let on = self.call_context(operation, rivals);
        self.translator.translate(&on)
    }

    /// Runs `run`, and returns its result with the footprint that it left.
    fn watched<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> (T, Footprint) {
        self.translator.emitter.machine.watch(std::mem::take(&mut self.spare));
        (run(self), self.translator.emitter.machine.take_footprint())
    }

    /// Runs `run`, and undoes its changes to the model.
    fn on_trial<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        self.translator.mark();
        let result = run(self);
        self.translator.abandon_trial();
        result
    }

    /// Applies the start or the end of a task.
    fn apply_task_change(&mut self, happening: &Happening, rivals: &Rivals) -> Judged {
        match *happening {
            Happening::Operation(_) => {}
            Happening::Spawn(ref spawn) => {
                let child = self.translator.spawn(spawn);
                self.doubt_inheritance(spawn, child, rivals);
            }
            Happening::Exit { tid, dumped_core } => {
                if dumped_core {
                    self.translator.dumped_core(tid);
                }
                self.translator.end_task(tid);
            }
        }
        Ok(Verdict::Conforms)
    }

    /// Applies an operation for good, as [`Model::commit`] does.
    #[inline]
    pub(crate) fn settle(
        &mut self,
        operation: &Operation,
        rivals: Rivals,
        exits_soon: impl Fn(Ending) -> Option<bool>,
    ) -> bool {
        let verdict =
            self.apply(operation, &rivals).ok().or_else(|| self.resolve(operation, rivals, exits_soon));
        verdict.inspect(|&verdict| self.conclude(operation, verdict)).is_some()
    }

    /// Applies an operation for good, unless it contradicts the model.
    #[inline]
    fn apply(&mut self, operation: &Operation, rivals: &Rivals) -> Judged {
        self.translator.last_overlap = rivals.last_overlap;
        let TraceTranslator { ledger, activities, .. } = &self.translator;
        // Rivals that open and close other descriptors leave nothing in doubt but locks.
        let are_harmless = rivals.far.is_empty()
            && rivals.near.descriptors == 0
            && !rivals.near.has(if activities.is_on {
                !Kinds::DESCRIPTORS
            } else {
                !(Kinds::DESCRIPTORS | Kinds::USERS)
            });
        if are_harmless && ledger.cells.is_empty() && !ledger.regions.has_raced_names() {
            self.translate(operation, rivals)
        } else {
            self.apply_among_doubts(operation, rivals)
        }
    }

    #[inline]
    fn conclude(&mut self, operation: &Operation, verdict: Verdict) {
        if verdict != Verdict::Conforms {
            self.doubt_failure(operation, verdict);
        }
        self.translator.emitter.check_invariants();
    }
}

impl<C: ModelTraceConsumer, E: Environment> Model for Settler<C, E> {
    type Checkpoint = Mark;
    type Footprint = Usage;

    fn checkpoint(&mut self) -> Mark {
        self.translator.mark()
    }

    fn rewind(&mut self, checkpoint: Mark) {
        self.translator.rewind(checkpoint);
    }

    fn end_trial(&mut self) {
        self.translator.abandon_trial();
    }

    fn attempt(&mut self, happening: &Happening, mut rivals: Rivals, usage: &mut Usage) -> Judged {
        self.noting(usage, |this| {
            let Happening::Operation(operation) = happening else {
                return this.apply_task_change(happening, &rivals);
            };
            // A proof that no order fits leaves out calls that do not bear on the file tree, such as `close`.
            // So it must not depend on which descriptors are free.
            if rivals.exhausted_from.is_some() && matches!(operation.call.op(), Op::Open { .. }) {
                rivals.near.add(WriteSet::of_kinds(Kinds::DESCRIPTORS));
                let on = this.call_context(operation, &rivals);
                if let Some(fd) = on.descriptor() {
                    this.translator.set_up(Setup::FreeDescriptor(on.proc, fd));
                }
            }
            this.translate(operation, &rivals)
        })
    }

    fn force(&mut self, happening: &Happening, writes: WriteSet, usage: &mut Usage) {
        _ = self.noting(usage, |this| {
            let Happening::Operation(operation) = happening else { return Ok(Verdict::Conforms) };
            let on = this.translator.call_context(operation, Overlap::default());
            let is_open = writes.has(Kinds::TREE) || on.outcome == Outcome::Unseen(Reason::Unfinished);
            let outcome = if is_open { Outcome::Succeeded } else { on.outcome };
            let judged = this.translator.translate(&CallContext {
                outcome,
                on_contradiction: OnContradiction::Report,
                ..on
            });
            // The walk failed at a name that may exist in another order. That name already says where the
            // call may go, so the call has no unlocated change.
            if this.translator.emitter.guards.walk_failed() {
                this.translator.unlocated.clear();
            }
            judged
        });
    }

    fn complete(&self, happening: &Happening, writes: WriteSet, rivals: WriteSet, usage: &mut Usage) {
        match happening {
            Happening::Operation(operation) => {
                usage.complete(operation, writes, rivals, &self.translator.entities);
                usage.drop_undone_files(self.translator.machine());
            }
            Happening::Spawn(_) | Happening::Exit { .. } => *usage = Usage::default(),
        }
    }

    fn conflicts(
        &self,
        all: &mut [Usage],
        sequence: &[usize],
        pairs: &[(usize, usize)],
        found: &mut Vec<Conflict>,
    ) {
        self.find_conflicts(all, sequence, pairs, found);
    }

    fn feeds(writer: &Usage, other: &Usage) -> bool {
        writer.feeds(other)
    }

    fn are_atomic(&self, footprints: &[&Usage]) -> bool {
        Usage::are_atomic(footprints) && !footprints.iter().any(|usage| self.rests_on_doubt(usage))
    }

    fn forecast(&mut self, happening: &Happening, writes: WriteSet, forecast: &mut Forecast) -> Option<()> {
        let Happening::Operation(operation) = happening else { return None };
        self.translator.forecast(operation, writes, &mut self.spare, forecast)
    }

    fn commit_if_it_fits(&mut self, happening: &Happening, rivals: Rivals) -> Option<bool> {
        let Happening::Operation(operation) = happening else {
            return self.apply_task_change(happening, &rivals).ok().map(|_| true);
        };
        let verdict = self.apply(operation, &rivals).ok()?;
        self.conclude(operation, verdict);
        Some(verdict == Verdict::Conforms)
    }

    fn commit(
        &mut self,
        happening: &Happening,
        rivals: Rivals,
        exits_soon: impl Fn(Ending) -> Option<bool>,
    ) -> bool {
        match happening {
            Happening::Operation(operation) => self.settle(operation, rivals, exits_soon),
            Happening::Spawn(_) | Happening::Exit { .. } => {
                self.apply_task_change(happening, &rivals).is_ok()
            }
        }
    }
}
