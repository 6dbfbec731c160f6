//! The elements of the model trace, and the trait for the consumers that read them.

use std::fmt::Write;

use bstr::ByteSlice;
use model::events::Setup;
use model::{Cell, CoverageCounter, Errno, Event, Guards, Machine, Name, Outcome, Proc, Reason, Verdict};
use trace::{Operation, Seq};

use crate::Entities;
use crate::ledger::Ledger;

/// Reads the model trace, one element at a time.
///
/// A pair of consumers is a consumer, and so is an `Option` of one.
pub trait ModelTraceConsumer {
    /// Takes the next element. The machine is as it was before the event.
    fn consume(&mut self, step: &Step<'_>);

    /// Takes an element that has a judgement again, with the machine as the event has left it.
    fn applied(&mut self, _step: &Step<'_>) {}

    /// The trace lacks this many events here.
    fn lost(&mut self, _count: u64) {}

    /// Something has happened that gets no verdict, but bears on the verdict of the run.
    fn notice(&mut self, _notice: Notice<'_>) {}

    /// Whether it needs the guards that are true. If not, a step that is no violation may lack them, which is faster.
    fn reads_true_guards(&self) -> bool {
        true
    }
}

/// Something that gets no verdict, but bears on the verdict of the run.
#[derive(Clone, Copy, Debug)]
pub enum Notice<'a> {
    /// A call changed files, mounts or credentials, and the model has no rules for it.
    Unjudged(&'a Operation),
    /// overlayfs has refused to change a file's flags, which it may have changed all the same.
    RefusedFlags {
        /// The file.
        file: model::File,
        /// The call that made it.
        born: u64,
    },
    /// A call set off work that the probes cannot see.
    UnseenWork(Reason, &'a Operation),
    /// The closing scan was not compared with the model, since a traced task still ran.
    ClosingScanSkipped,
    /// The closing scan has come to a file after a remount.
    ReadBack {
        /// How many of its bytes were compared.
        compared: u64,
        /// How many were not.
        skipped: u64,
    },
}

/// Where the files that a call names are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CallPlace {
    /// On a pseudo filesystem, or on none: a pipe, a socket.
    Pseudo,
    /// Outside the scopes. A call that names no file counts as outside too.
    #[default]
    Outside,
    /// The model could not follow the path or the descriptor, so the files may be in a scope.
    Unknown,
    /// One of them is in a scope.
    InScope,
}

/// A call that contradicted the model, and was then excused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Suspect {
    /// The excuse.
    pub reason: Reason,
    /// The call that gave rise to the excuse, if one did.
    pub cause: Option<Seq>,
    /// The suspect *weighs*: it makes the run inconclusive. That is so if its reason is not an expected one,
    /// and it lies in a scope or on state that a traced call set.
    pub weighs: bool,
}

/// One element of the model trace.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    /// What happens.
    pub event: StepEvent<'a>,
    /// The call that it belongs to, if any.
    pub seq: Option<Seq>,
    /// The state before it.
    pub machine: &'a Machine,
    /// What the entities stand for.
    pub entities: &'a Entities,
}

/// The event of a step.
#[derive(Clone, Copy)]
pub enum StepEvent<'a> {
    /// A change to the model's state that gets no verdict: the mediator has learnt or forgotten something, or
    /// follows a call that has no rules.
    Setup(&'a Setup),
    /// A call, or an entry of the closing scan, that gets a verdict.
    Judged(&'a Judgement<'a>),
}

/// An event with the values of its guards, and what the kernel did.
pub struct Judgement<'a> {
    /// The event.
    pub event: &'a Event,
    /// The call and its thread. A closing scan has none.
    pub call: Option<(&'a Operation, Proc)>,
    /// The guards of the call's path walks, and those of the event itself.
    pub guards: &'a Guards,
    /// What the kernel did.
    pub outcome: Outcome,
    /// Whether that was right.
    pub verdict: Verdict,
    /// Where the files that it names are.
    pub place: CallPlace,
    /// Its call changes files, credentials or a task's directories, if it succeeds.
    pub changes_state: bool,
    /// Set if the call contradicted the model and was excused, which makes it undetermined.
    pub suspect: Option<Suspect>,
    /// A call that overlaps it changes the same files or descriptors, so that they may have met in another order.
    pub has_rivals: bool,
    pub(crate) ledger: &'a Ledger,
}

impl Judgement<'_> {
    /// The event's name, or `walk_failed` if a path did not get that far.
    pub fn name(&self) -> &'static str {
        if self.guards.walk_failed() { "walk_failed" } else { self.event.kind().name() }
    }
}

impl Step<'_> {
    /// The judgement, unless it is a set-up event.
    pub fn judgement(&self) -> Option<&Judgement<'_>> {
        match self.event {
            StepEvent::Setup(_) => None,
            StepEvent::Judged(judgement) => Some(judgement),
        }
    }

    /// The event's name.
    pub fn name(&self) -> &'static str {
        match self.event {
            StepEvent::Setup(setup) => setup.name(),
            StepEvent::Judged(judgement) => judgement.name(),
        }
    }

    /// The event's parameters in words, with each name as its text, quoted and escaped.
    pub fn parameters(&self) -> Vec<(&'static str, String)> {
        let parameters = match self.event {
            StepEvent::Setup(setup) => setup.parameters(),
            StepEvent::Judged(judgement) => judgement.event.parameters(),
        };
        parameters.into_iter().map(|(name, value)| (name, self.spell(&format!("{value:?}")))).collect()
    }

    /// Puts texts in place of the model's names, which print as `name` and a number.
    fn spell(&self, value: &str) -> String {
        let mut pieces = value.split("name");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (digits, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
            let _ = match digits.parse() {
                Ok(number) => {
                    write!(text, "{:?}{rest}", self.entities.text(Name::from_debug(number)).as_bstr())
                }
                Err(_) => write!(text, "name{piece}"),
            };
        }
        text
    }

    /// The value that the event's guard should have: true if the call succeeded. There is none if the
    /// trace lacks the kernel's answer.
    pub fn expected_guard(&self) -> Option<bool> {
        match self.judgement().map_or(Outcome::Succeeded, |judgement| judgement.outcome) {
            Outcome::Succeeded => Some(true),
            Outcome::Failed(_) => Some(false),
            Outcome::Unseen(_) => None,
        }
    }

    /// What the call failed with.
    pub fn errno(&self) -> Option<Errno> {
        match self.judgement()?.outcome {
            Outcome::Failed(errno) => Some(errno),
            Outcome::Succeeded | Outcome::Unseen(_) => None,
        }
    }

    /// Why the model's value of a cell is only its best guess, if it is.
    pub fn doubt_about(&self, cell: Cell) -> Option<Reason> {
        let Ledger { cells, regions, .. } = self.judgement()?.ledger;
        let of_region = || regions.covering(cell, self.machine, self.entities).next();
        cells.covering(cell, self.machine).or_else(of_region).map(|doubt| doubt.reason)
    }

    /// Whether it counts for coverage: it is no set-up event, and it was judged.
    pub fn counts_for_coverage(&self) -> bool {
        self.judgement().is_some_and(|judgement| !matches!(judgement.verdict, Verdict::Undetermined(_)))
    }
}

impl ModelTraceConsumer for CoverageCounter {
    fn consume(&mut self, step: &Step<'_>) {
        if let Some(judgement) = step.judgement().filter(|_| step.counts_for_coverage()) {
            self.count(judgement.event.kind(), judgement.guards, judgement.outcome);
        }
    }
}

impl ModelTraceConsumer for () {
    fn consume(&mut self, _: &Step<'_>) {}

    fn reads_true_guards(&self) -> bool {
        false
    }
}

impl<A: ModelTraceConsumer, B: ModelTraceConsumer> ModelTraceConsumer for (A, B) {
    #[inline]
    fn consume(&mut self, step: &Step<'_>) {
        self.0.consume(step);
        self.1.consume(step);
    }

    #[inline]
    fn applied(&mut self, step: &Step<'_>) {
        self.0.applied(step);
        self.1.applied(step);
    }

    fn lost(&mut self, count: u64) {
        self.0.lost(count);
        self.1.lost(count);
    }

    fn notice(&mut self, notice: Notice<'_>) {
        self.0.notice(notice);
        self.1.notice(notice);
    }

    #[inline]
    fn reads_true_guards(&self) -> bool {
        self.0.reads_true_guards() || self.1.reads_true_guards()
    }
}

impl<C: ModelTraceConsumer> ModelTraceConsumer for Option<C> {
    #[inline]
    fn consume(&mut self, step: &Step<'_>) {
        if let Some(consumer) = self {
            consumer.consume(step);
        }
    }

    #[inline]
    fn applied(&mut self, step: &Step<'_>) {
        if let Some(consumer) = self {
            consumer.applied(step);
        }
    }

    fn lost(&mut self, count: u64) {
        if let Some(consumer) = self {
            consumer.lost(count);
        }
    }

    fn notice(&mut self, notice: Notice<'_>) {
        if let Some(consumer) = self {
            consumer.notice(notice);
        }
    }

    #[inline]
    fn reads_true_guards(&self) -> bool {
        self.as_ref().is_some_and(C::reads_true_guards)
    }
}

impl<C: ModelTraceConsumer + ?Sized> ModelTraceConsumer for &mut C {
    #[inline]
    fn consume(&mut self, step: &Step<'_>) {
        (**self).consume(step);
    }

    #[inline]
    fn applied(&mut self, step: &Step<'_>) {
        (**self).applied(step);
    }

    fn lost(&mut self, count: u64) {
        (**self).lost(count);
    }

    fn notice(&mut self, notice: Notice<'_>) {
        (**self).notice(notice);
    }

    #[inline]
    fn reads_true_guards(&self) -> bool {
        (**self).reads_true_guards()
    }
}
