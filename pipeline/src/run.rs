//! What judging a live trace and a saved one have in common.

use mediator::{Checker, Mediator, ModelTraceConsumer};
use model::BrokenInvariant;
use trace::{Bytes, CommandStatus, Environment, Initial, Record, Seq};

use crate::Error;

/// A consumer of the model trace that the pipeline also listens to.
pub trait Consumer: ModelTraceConsumer {
    /// The target is running, or a saved trace has proved to be one. An error here ends the run.
    fn started(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// Whether it has met something since it was last asked that makes the latest calls worth saving.
    fn take_alarm(&mut self) -> bool {
        false
    }

    /// Whether it has no use for the rest of a saved trace.
    fn has_given_up(&self) -> bool {
        false
    }
}

impl Consumer for () {}

impl Consumer for Checker {}

/// Whether the machine's invariants are checked after each call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariants {
    /// They are not.
    Trusted,
    /// They are, which takes time in proportion to the state.
    Checked,
}

/// What a trace says beside its calls.
#[derive(Debug, Default)]
pub struct Run {
    /// The kernel's release.
    pub kernel: String,
    /// The traced command.
    pub command: Vec<Bytes>,
    /// How it ended, if it had.
    pub status: Option<CommandStatus>,
    /// There was a scope.
    pub has_scopes: bool,
    /// A live run began a new part, which does not know what the scopes held.
    pub outlived_scopes: bool,
    /// Events were lost.
    pub has_gaps: bool,
    /// The trace stops short of its end.
    pub is_cut: bool,
    /// The live trace could not be stored to its end. The error has been logged.
    pub store_failed: bool,
    /// The first invariant that did not hold, and after which call.
    pub broken_invariant: Option<(Seq, BrokenInvariant)>,
}

impl Run {
    pub(crate) fn begin<C: ModelTraceConsumer, E: Environment>(
        &mut self,
        initial: &Initial,
        consumer: C,
        environment: E,
        invariants: Invariants,
    ) -> Mediator<C, E> {
        (self.kernel, self.command) = (initial.kernel.clone(), initial.command.clone());
        self.has_scopes |= !initial.scopes.is_empty();
        let mut mediator = Mediator::new(consumer, environment, initial);
        if invariants == Invariants::Checked {
            mediator.check_invariants();
        }
        mediator
    }

    #[inline]
    pub(crate) fn note(&mut self, record: &Record) {
        match *record {
            Record::Lost { .. } => self.has_gaps = true,
            Record::End { status } => self.status = status,
            _ => {}
        }
    }

    pub(crate) fn end<C: ModelTraceConsumer, E: Environment>(&mut self, mut mediator: Mediator<C, E>) -> C {
        mediator.flush();
        self.broken_invariant = self.broken_invariant.or(mediator.broken_invariant());
        mediator.finish().0
    }
}
