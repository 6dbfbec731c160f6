//! Adding events to the model trace, and applying them to the machine.

use model::events::Setup;
use model::{BrokenInvariant, Event, Guards, Machine, Outcome, Proc, Reason, Verdict};
use trace::{Operation, Seq};

use crate::ledger::Ledger;
use crate::{CallPlace, Entities, Judgement, ModelTraceConsumer, Notice, Step, StepEvent, Suspect};

/// The model says that the kernel should not have done this. Nothing was emitted or applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Contradiction;

/// The verdict on a call, or the contradiction that kept it from being translated.
pub type Judged = Result<Verdict, Contradiction>;

/// What to do with a call that contradicts the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum OnContradiction {
    /// Stop, since another order or a second look may explain it.
    Stop,
    /// Call it a violation.
    #[default]
    Report,
}

/// What the kernel did with a call, and how to turn that into a verdict.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    pub(crate) call: Option<(&'a Operation, Proc)>,
    pub(crate) outcome: Outcome,
    pub(crate) on_contradiction: OnContradiction,
    /// Why the verdict is undetermined, whatever the guards say.
    pub(crate) doubt: Option<Reason>,
    /// Set if the call has contradicted the model and been excused.
    pub(crate) suspect: Option<Suspect>,
    pub(crate) has_rivals: bool,
    pub(crate) ledger: &'a Ledger,
}

pub(crate) struct Emitter<C> {
    pub(crate) machine: Machine,
    pub(crate) consumer: C,
    /// The guards of the call that is being translated.
    pub(crate) guards: Guards,
    /// Where the files are that this call has named so far.
    pub(crate) place: Option<CallPlace>,
    pub(crate) changes_state: bool,
    /// The events will be undone, so the consumer does not see them.
    pub(crate) on_trial: bool,
    /// The last event that met a contradiction outside a trial, with its guards.
    pub(crate) contradicted: Option<(Event, Guards)>,
    pub(crate) checks_invariants: bool,
    pub(crate) broken: Option<(Seq, BrokenInvariant)>,
}

#[inline]
fn step<'a>(machine: &'a Machine, entities: &'a Entities, event: StepEvent<'a>) -> Step<'a> {
    Step { event, seq: Some(Seq(machine.now.seq)).filter(|seq| seq.0 != 0), machine, entities }
}

impl<C: ModelTraceConsumer> Emitter<C> {
    pub(crate) fn new(consumer: C, machine: Machine) -> Self {
        Self {
            machine,
            consumer,
            guards: Guards::default(),
            place: None,
            changes_state: false,
            on_trial: false,
            contradicted: None,
            checks_invariants: false,
            broken: None,
        }
    }

    pub(crate) fn set_up(&mut self, entities: &Entities, setup: Setup) {
        if !self.on_trial {
            self.consumer.consume(&step(&self.machine, entities, StepEvent::Setup(&setup)));
        }
        setup.apply(&mut self.machine);
    }

    pub(crate) fn notice(&mut self, notice: Notice<'_>) {
        if !self.on_trial {
            self.consumer.notice(notice);
        }
    }

    /// Keeps the guards of the next event that are true only if someone will read them. A violation needs them, but one is
    /// reported only when its call is translated again.
    #[inline]
    pub(crate) fn choose_guards(&mut self, on_contradiction: OnContradiction) {
        self.guards.skips_true = on_contradiction == OnContradiction::Stop
            && (self.on_trial || !self.consumer.reads_true_guards());
    }

    /// Evaluates an event's guards, emits the event, and applies it if the call succeeded. `guards` already
    /// holds the guards of the call's path walks.
    #[inline]
    pub(crate) fn judge(&mut self, entities: &Entities, claim: Claim<'_>, event: &Event) -> Judged {
        let Claim { call, outcome, .. } = claim;
        event.evaluate(&self.machine, outcome, &mut self.guards);
        let verdict =
            match (self.guards.verdict(outcome), claim.suspect.map(|suspect| suspect.reason).or(claim.doubt))
            {
                (Verdict::Violation, _) if claim.on_contradiction == OnContradiction::Stop => {
                    if !self.on_trial {
                        self.contradicted = Some((event.clone(), self.guards.clone()));
                    }
                    return Err(Contradiction);
                }
                (_, Some(reason)) => Verdict::Undetermined(reason),
                (verdict, None) => verdict,
            };
        if !self.on_trial {
            // A mismatch in memory that the probes could not read does not make the call a suspect.
            let overruled = self.guards.overruling(outcome).filter(|&reason| reason != Reason::CallerMemory);
            let suspect =
                claim.suspect.or(overruled.map(|reason| Suspect { reason, cause: None, weighs: false }));
            let (place, changes_state) =
                (self.place.unwrap_or_default(), self.changes_state && call.is_some());
            let judgement = Judgement {
                event,
                call,
                guards: &self.guards,
                outcome,
                verdict,
                place,
                changes_state,
                suspect,
                has_rivals: claim.has_rivals,
                ledger: claim.ledger,
            };
            self.consumer.consume(&step(&self.machine, entities, StepEvent::Judged(&judgement)));
            if outcome == Outcome::Succeeded {
                event.apply(&mut self.machine);
            }
            self.consumer.applied(&step(&self.machine, entities, StepEvent::Judged(&judgement)));
        } else if outcome == Outcome::Succeeded {
            event.apply(&mut self.machine);
        }
        Ok(verdict)
    }

    #[inline]
    pub(crate) fn check_invariants(&mut self) {
        if self.checks_invariants && self.broken.is_none() {
            self.broken =
                self.machine.check_invariants().err().map(|broken| (Seq(self.machine.now.seq), broken));
        }
    }
}
