//! Translates each operation of a trace into an event of the model, and has it judged.
//!
//! A typical translation walks the call's paths in the model, makes looks for the facts that the walk lacks,
//! judges the event, and then learns what the result shows. A call that the model has no rules for is
//! *followed*: its effect is applied without a verdict. The translator takes calls in the order given, and
//! knows nothing of how that order was found.

mod attributes;
mod bytes;
pub(crate) mod carried;
mod channels;
mod clock;
mod closing;
mod credentials;
mod data;
mod deniers;
mod descriptors;
mod dispatch;
mod exec;
mod files;
mod forecasts;
mod indirect;
mod initial;
mod inspect;
mod locks;
mod looks;
mod mount_handles;
mod mounts;
mod names;
mod open;
mod reports;
mod restrictions;
mod routes;
mod second_looks;
mod side_effects;
mod strays;
mod tasks;
mod unjudged;
mod unlocated;
mod xattrs;

pub use attributes::TimesRequest;
pub(crate) use deniers::Listeners;
pub(crate) use exec::NewHandlers;
pub use files::{PathAt, Target};
use model::events::{HoldingsChange, Setup};
use model::{Cell, Checkpoint, Entry, Errno, Event, Lack, Machine, Origin, Outcome, Proc, Reason, Truth};
use trace::{Dialect, Environment, Initial, Operation, Return, Tid};
pub(crate) use unlocated::{Extents, has_dots};

use crate::activity::Activities;
use crate::emitter::{Claim, Emitter, OnContradiction};
use crate::entities::values::Dialects;
use crate::ledger::Ledger;
use crate::{Entities, Judged, ModelTraceConsumer, Suspect};

/// What other tasks did while a call ran, as far as that limits what its result shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Overlap {
    /// Another task added or removed a name.
    pub entries: bool,
    /// Another task changed a file's attributes.
    pub attributes: bool,
    /// Another task made or closed a descriptor in the same table.
    pub descriptors: bool,
}

/// A call that is being translated: who made it, and what came of it.
#[derive(Clone, Copy)]
pub struct CallContext<'a> {
    pub(crate) operation: &'a Operation,
    pub(crate) proc: Proc,
    pub(crate) outcome: Outcome,
    pub(crate) overlap: Overlap,
    pub(crate) on_contradiction: OnContradiction,
    pub(crate) doubt: Option<Reason>,
    pub(crate) suspect: Option<Suspect>,
    /// The call is to be undetermined if it rests on a guess about whether a name exists.
    pub(crate) minds_guesses: bool,
}

impl CallContext<'_> {
    fn succeeded(&self) -> bool {
        self.outcome == Outcome::Succeeded
    }

    fn failed_with(&self, errno: Errno) -> bool {
        self.outcome == Outcome::Failed(errno)
    }

    /// What a successful call returned.
    fn value(&self) -> Option<i64> {
        match self.operation.ret {
            Return::Value(value) if outcome_of(self.operation) == Outcome::Succeeded => Some(value),
            _ => None,
        }
    }

    /// The descriptor that a successful call returned.
    pub(crate) fn descriptor(&self) -> Option<model::Fd> {
        self.value().map(|value| model::Fd(value as i32))
    }
}

/// What the kernel did with a call.
pub(crate) fn outcome_of(operation: &Operation) -> Outcome {
    match operation.ret {
        Return::Value(value) => Errno::of(value).map_or(Outcome::Succeeded, Outcome::Failed),
        Return::Intercepted(_) => Outcome::Unseen(Reason::Seccomp),
        Return::Never => Outcome::Unseen(Reason::Unfinished),
    }
}

/// Translates operations into events, in the order in which it is given them.
///
/// It has a typed method for each operation, and [`translate`](Self::translate) picks one. It takes each
/// contradiction as a violation: [`Mediator`](crate::Mediator) first tries other orders and second looks.
pub struct TraceTranslator<C, E> {
    pub(crate) emitter: Emitter<C>,
    pub(crate) entities: Entities,
    pub(crate) environment: E,
    dialects: Dialects,
    scopes: Vec<trace::Bytes>,
    /// The mount of kverdict's own root directory, where the paths in the trace's records start.
    root: model::Mount,
    /// The top directory of the procfs that numbers processes as the trace does, if one is known.
    own_proc: Option<model::File>,
    /// `kernel.core_pattern`, if the trace has it.
    core_pattern: Option<trace::Bytes>,
    /// The paths of the directories that overlays write to, as their mount options give them.
    layers: Vec<trace::Bytes>,
    pub(crate) ledger: Ledger,
    /// Where the calls on trial may have gone, beyond the files that the model can name.
    pub(crate) unlocated: Extents,
    /// The last call that overlaps the present one. The present call may have reached files created up to
    /// that call.
    pub(crate) last_overlap: Option<trace::Seq>,
    /// Whether to ask the environment for facts that the model lacks.
    pub(crate) looks: bool,
    /// The file whose inode number the present call was the first to show, unless that call created it.
    pub(crate) identified: Option<model::File>,
    /// The present call has shown an inode that the model already knew, and it is the file that the model
    /// expected.
    pub(crate) recognised: bool,
    /// The processes that have been read from /proc since the last call, each with one of its threads.
    just_read: Vec<(trace::Pid, Tid)>,
    lacks: Vec<Lack>,
    pub(crate) activities: Activities,
    pub(crate) clock: clock::Clock,
    comparison: bytes::Comparison,
    strays: strays::Strays,
    pub(crate) route: routes::Route,
}

/// A checkpoint of both the machine and the entity maps.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Mark(Checkpoint, usize);

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Starts a model trace with the set-up events of the initial environment.
    pub fn new(consumer: C, environment: E, initial: &Initial, machine: Machine) -> Self {
        let mut translator = Self {
            emitter: Emitter::new(consumer, machine),
            entities: Entities::default(),
            environment,
            dialects: Dialects(initial.dialects.clone()),
            scopes: initial.scopes.clone(),
            root: model::Mount::default(),
            own_proc: None,
            core_pattern: initial.core_pattern.clone(),
            layers: initial.mounts.iter().flat_map(|mount| mount.layers.clone()).collect(),
            ledger: Ledger::default(),
            unlocated: Extents::new(),
            last_overlap: None,
            looks: true,
            identified: None,
            recognised: false,
            just_read: Vec::new(),
            lacks: Vec::new(),
            activities: Activities::default(),
            clock: clock::Clock::default(),
            comparison: bytes::Comparison::default(),
            strays: strays::Strays::default(),
            route: routes::Route::default(),
        };
        translator.begin(initial);
        translator
    }

    /// The state so far.
    #[inline]
    pub fn machine(&self) -> &Machine {
        &self.emitter.machine
    }

    /// Gives back the consumer and the environment.
    pub fn into_parts(self) -> (C, E) {
        (self.emitter.consumer, self.environment)
    }

    /// Begins the translation of an operation: resets the state of the last call, and returns the new call's
    /// context.
    #[inline]
    pub fn call_context<'a>(&mut self, operation: &'a Operation, overlap: Overlap) -> CallContext<'a> {
        self.emitter.machine.now =
            Origin { seq: operation.seq.0, call: operation.call.syscall.0, predicted_by: None };
        self.emitter.guards.clear();
        (self.emitter.place, self.identified, self.recognised) = (None, None, false);
        self.just_read.clear();
        self.route.clear();
        let proc = self.proc(operation.call.pid, operation.call.tid);
        if self.activities.is_on {
            self.emitter.machine.clock = self.clock.moment(operation);
            if self.machine().task(proc).has_closed_locks {
                self.change_holdings(HoldingsChange::FinishClosing(proc));
            }
        }
        CallContext {
            operation,
            proc,
            outcome: outcome_of(operation),
            overlap,
            on_contradiction: OnContradiction::Report,
            doubt: None,
            suspect: None,
            minds_guesses: false,
        }
    }

    pub(crate) fn set_up(&mut self, setup: Setup) {
        self.emitter.set_up(&self.entities, setup);
    }

    /// Whether the traced kernel has the call.
    #[inline]
    fn call_exists(&self, on: &CallContext<'_>) -> Truth {
        Dialect::of_call(on.operation.call.syscall)
            .map_or(Truth::TRUE, |dialect| self.dialects.speaks(dialect))
    }

    #[inline]
    fn judge(&mut self, on: &CallContext<'_>, event: impl Into<Event>) -> Judged {
        let CallContext { operation, proc, outcome, on_contradiction, doubt, suspect, minds_guesses, .. } =
            *on;
        let guess =
            || self.machine().with_footprint(|footprint| self.ledger.cells.on_existence(footprint))?;
        let doubt = doubt.or_else(|| minds_guesses.then(guess)?);
        let event = event.into();
        event.check_call_exists(self.call_exists(on), &mut self.emitter.guards);
        if let Some(value) = on.value() {
            event.check_returned(value, &mut self.emitter.guards);
        }
        let (call, has_rivals, ledger) =
            (Some((operation, proc)), on.overlap != Overlap::default(), &self.ledger);
        let claim = Claim { call, outcome, on_contradiction, doubt, suspect, has_rivals, ledger };
        self.emitter.judge(&self.entities, claim, &event)
    }

    /// Forgets a cell that a call has contradicted. If another process changed an entry, the identity of the
    /// file that it led to is forgotten too, since a new file may have its inode number by now.
    pub(crate) fn forget(&mut self, cell: Cell, reason: Reason) {
        if let (Cell::Entry(directory, name), Reason::OutsideChange | Reason::Unconfirmed) = (cell, reason)
            && let Entry::File(file) = self.machine().entry(directory, name)
            && !self.machine().inode(file).landmark
        {
            self.entities.forget_identity(file);
        }
        self.set_up(Setup::Forget(cell, reason));
    }

    /// Marks the present state and begins a *trial*: until `abandon_trial` undoes them, no event reaches the
    /// consumer.
    pub(crate) fn mark(&mut self) -> Mark {
        self.emitter.on_trial = true;
        Mark(self.emitter.machine.checkpoint(), self.entities.checkpoint())
    }

    pub(crate) fn rewind(&mut self, mark: Mark) {
        self.emitter.machine.rewind(mark.0);
        self.entities.rewind(mark.1);
    }

    pub(crate) fn abandon_trial(&mut self) {
        self.emitter.machine.abandon_trial();
        self.entities.abandon_trial();
        self.emitter.on_trial = false;
        self.unlocated.clear();
    }
}
