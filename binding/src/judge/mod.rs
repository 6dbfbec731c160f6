//! Makes the events of a user's model from the steps of the built-in mediator, and judges them.

mod changes;
mod claims;
mod processes;
mod settle;

use eventb::{Argument, Row};
use mediator::{Judgement, Step, StepEvent, Violation};
use model::{EventKind, Outcome, Proc, Reason};
use pipeline::Ruling;
use rustc_hash::{FxHashMap, FxHashSet};
use trace::Initial;

use self::changes::Snapshot;
use self::claims::{Claim, Claims};
use crate::call::{Call, Effect, is_denied_search};
use crate::coverage::Sample;
use crate::links::{EventLink, VariableLink};
use crate::referee::Finding;
use crate::scene::Backdrop;
use crate::violation::Subject;
use crate::vocabulary::{Entity, Parameter};
use crate::{Binding, Referee, Tallies};

/// Whether a step is part of the work that the user cares about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is.
    Counts,
    /// It is no call, and counts only if it does not conform.
    Follows,
    /// It only sets the scene, as the sandbox's own calls do. The model follows it, and no verdict is given.
    SetsTheScene,
}

/// A step between [`Judge::before`] and [`Judge::after`].
struct Pending {
    call: Call,
    /// The index of its event, if it has one.
    event: Option<usize>,
    finding: Finding,
    claim: Option<Claim>,
}

/// Judges the calls of one trace at a time.
pub struct Judge {
    referee: Referee,
    backdrop: Backdrop,
    standing: Standing,
    pending: Option<Pending>,
    snapshot: Snapshot,
    /// A process begins before its parent's call returns. These wait for that call, by its thread.
    forks: FxHashMap<Proc, (Pending, Sample)>,
    /// The processes whose own call, one that counts, is ending them.
    exiting: FxHashSet<i64>,
    /// A later file with the same number takes an earlier one's place.
    claims: FxHashMap<model::File, Claims>,
    violations: Vec<Violation>,
    ruling: Option<Ruling>,
    /// Each ruling is kept for the fuzzer, and not only those with a violation.
    rules_all: bool,
    reads_walks: bool,
}

impl Judge {
    /// With `rules_all`, it also counts coverage.
    pub fn new(binding: &'static Binding, counts_coverage: bool, rules_all: bool) -> Self {
        let mut parameters =
            binding.links.events.iter().flatten().flat_map(|link| link.parameters.iter().flatten());
        let (backdrop, snapshot, forks, exiting, claims, violations) = Default::default();
        Self {
            referee: Referee::new(binding, counts_coverage || rules_all),
            reads_walks: parameters.any(|(parameter, _)| *parameter == Parameter::Searched),
            standing: Standing::Counts,
            pending: None,
            ruling: None,
            backdrop,
            snapshot,
            forks,
            exiting,
            claims,
            violations,
            rules_all,
        }
    }

    /// Whether it needs the built-in guards that are true.
    pub fn reads_true_guards(&self) -> bool {
        self.reads_walks
    }

    /// A trace begins, or the next part of one.
    pub fn enter_part(&mut self, initial: &Initial) {
        let links = &self.referee.binding.links;
        (self.backdrop, self.forks, self.exiting, self.claims) = Default::default();
        self.backdrop.tracking.is_on =
            links.variables.iter().any(|link| matches!(link, VariableLink::Tracked(_)));
        // The elements of one part mean nothing in the next.
        self.backdrop.tracking.is_lost = initial.follows.map(|_| Reason::UnknownState);
        self.alias_constants();
        self.enter_case();
    }

    /// A case of the sandbox begins, which does not depend on those before it.
    pub fn enter_case(&mut self) {
        if self.referee.binding.has_own_state() {
            self.referee.restart();
        }
    }

    /// The trace lacks events here.
    pub fn lost(&mut self) {
        self.backdrop.tracking.is_lost = Some(Reason::LostEvents);
    }

    /// Takes a step, with the state before it.
    #[inline]
    pub fn before(&mut self, step: &Step<'_>, standing: Standing) {
        self.standing = standing;
        match step.event {
            StepEvent::Setup(setup) => self.set_up(step, setup),
            StepEvent::Judged(judgement) => self.begin_call(step, judgement),
        }
    }

    /// Takes the same step, with the state after it.
    #[inline]
    pub fn after(&mut self, step: &Step<'_>) {
        if let Some(mut pending) = self.pending.take() {
            self.complete(step, &mut pending);
            self.keep_claim(step, &mut pending);
            self.settle(step, pending);
        }
    }

    /// Removes and returns the violations so far.
    #[inline]
    pub fn take_violations(&mut self) -> Vec<Violation> {
        std::mem::take(&mut self.violations)
    }

    /// What it has made of the last step.
    pub fn take_ruling(&mut self) -> Option<Ruling> {
        self.ruling.take()
    }

    /// What has been counted.
    pub fn finish(self) -> Tallies {
        self.referee.finish()
    }

    fn begin_call(&mut self, step: &Step<'_>, judgement: &Judgement<'_>) {
        let (kind, binding) = (judgement.event.kind(), self.referee.binding);
        let is_broken = judgement.verdict == model::Verdict::Violation;
        let thread = judgement.call.map(|(_, thread)| thread);
        if let Some(thread) = thread.filter(|_| matches!(kind, EventKind::Fork | EventKind::Exit))
            && self.takes_turnover(step, judgement, thread)
        {
            return;
        }
        let links = &binding.links.events[kind as usize][..];
        let is_maybe_done = judgement.outcome.errno().is_none_or(|errno| errno.may_leave_work_done());
        let effect = if is_maybe_done { Effect::of(kind) } else { Effect::Nothing };
        if links.is_empty() {
            self.count_without_event(kind);
            if effect == Effect::Nothing && !is_broken {
                return;
            }
        }
        let call =
            Call::new(thread.unwrap_or_default(), judgement.event, step.machine, &self.backdrop.identities);
        thread.into_iter().for_each(|thread| self.backdrop.identities.let_speak(thread, call.process));
        let op = judgement
            .call
            .and_then(|(operation, _)| operation.call.syscall.row())
            .map_or(kind.name(), |row| row.name);
        let subject = Subject { op, event: Err(kind.name()), outcome: judgement.outcome };
        let links = match self.obstacle(judgement, links) {
            Some(obstacle) => {
                self.count_obstacle(step, subject, obstacle);
                &[]
            }
            None => links,
        };
        // A report that contradicts the built-in model changes its state too.
        let pending =
            self.begin(step, call, subject, links, if is_broken { Effect::Creation } else { effect });
        if pending.event.is_none() {
            self.backdrop.tracking.miss_call(&pending.call, effect, step.machine);
        } else if effect == Effect::Program {
            self.backdrop.tracking.miss_descriptors(pending.call.process);
        }
        if is_broken {
            self.note_built_in_violation(step, &pending);
        }
        self.pending = Some(pending);
    }

    /// Why a call that has an event is not put to it.
    fn obstacle(&self, judgement: &Judgement<'_>, links: &[EventLink]) -> Option<Obstacle> {
        let refusals = self.referee.binding.links.refusals.as_ref();
        let is_linked =
            |event: Option<usize>| event.is_none_or(|event| links.iter().any(|link| link.event == event));
        let takes_walk =
            |link: &EventLink| link.parameters.iter().flatten().any(|it| it.0 == Parameter::Searched);
        match judgement.outcome {
            _ if links.is_empty() => None,
            Outcome::Unseen(reason) => Some(Obstacle::Undetermined(reason)),
            Outcome::Failed(errno)
                if refusals
                    .is_some_and(|all| !all.iter().any(|&(event, own)| own == errno && is_linked(event))) =>
            {
                Some(Obstacle::Errno(errno))
            }
            Outcome::Failed(errno) if refusals.is_none() && errno.is_resource_error() => {
                Some(Obstacle::Undetermined(Reason::ResourceError))
            }
            Outcome::Failed(errno) if refusals.is_none() && errno.is_io_error() => {
                Some(Obstacle::Undetermined(Reason::IoError))
            }
            _ if !judgement.guards.walk_failed()
                || (is_denied_search(judgement) && links.iter().all(takes_walk)) =>
            {
                None
            }
            Outcome::Failed(_) => Some(Obstacle::Walk),
            Outcome::Succeeded => Some(Obstacle::Undetermined(Reason::UnknownState)),
        }
    }

    /// Decides the first of the events that applies, and notes what the call may change of mirrored variables.
    fn begin(
        &mut self,
        step: &Step<'_>,
        call: Call,
        subject: Subject,
        links: &'static [EventLink],
        effect: Effect,
    ) -> Pending {
        let (binding, expected) = (self.referee.binding, subject.outcome == Outcome::Succeeded);
        let unborn = call.made.and_then(Result::ok);
        if expected && !links.is_empty() && self.backdrop.tracking.is_on {
            let closes = step.judgement().is_some_and(|judgement| judgement.event.kind() == EventKind::Close);
            let opens = matches!(effect, Effect::Descriptors | Effect::Creation) && !closes;
            let opened = call.descriptor_numbers().last().filter(|_| opens);
            let born = [(Entity::File, unborn), (Entity::Process, call.child), (Entity::Descriptor, opened)];
            born.into_iter().for_each(|(entity, it)| {
                it.into_iter().for_each(|number| self.backdrop.tracking.follow(entity, number))
            });
        }
        let scene = self.backdrop.scene(step, &binding.links, unborn);
        self.snapshot.take(&scene, binding, &call, effect);
        let (mut left_out, is_stopped) =
            (None, step.judgement().is_some_and(|judgement| judgement.guards.walk_failed()));
        for link in links {
            let (event, occurrence) = (&binding.model.events()[link.event], &mut self.referee.occurrence);
            (occurrence.event, occurrence.expected) = (link.event, expected);
            occurrence.arguments.clear();
            occurrence.arguments.extend(link.parameters.iter().map(|link| {
                let Some((parameter, form)) = *link else { return Argument::Omitted };
                match call.datum(parameter, step, scene.identities) {
                    Some(Ok(datum)) => Argument::Given(Row::from_iter([scene.value(&datum, form)])),
                    Some(Err(reason)) => Argument::Unknown(reason as u8),
                    // The name is not there, which a guard may say by finding no file for it.
                    None if parameter == Parameter::File
                        && call.file.is_none()
                        && call.entry.is_some()
                        && !is_stopped =>
                    {
                        if expected {
                            Argument::Omitted
                        } else {
                            Argument::Absent
                        }
                    }
                    None => Argument::Inapplicable,
                }
            }));
            occurrence.arguments.resize(event.parameters.len(), Argument::Omitted);
            let finding = self.referee.decide(Subject { event: Ok(event), ..subject }, &scene);
            left_out = self.referee.false_assumption();
            if left_out.is_none() {
                let is_reported =
                    step.judgement().and_then(|it| it.event.seen()).is_some_and(|seen| seen.mode.is_some());
                let is_claim = expected && !is_reported && self.standing == Standing::Counts;
                let claim = link.residual.as_ref().filter(|_| is_claim && finding.violations.is_empty()).map(
                    |residual| Claim {
                        seq: step.machine.now.seq,
                        subject: finding.subject,
                        link,
                        kept: self.referee.animator.keep(residual, &scene),
                    },
                );
                return Pending { call, event: Some(link.event), finding, claim };
            }
        }
        left_out
            .into_iter()
            .for_each(|label| self.count_obstacle(step, subject, Obstacle::Assumption(label)));
        self.referee.animator.pass();
        Pending {
            call,
            event: None,
            claim: None,
            finding: Finding { subject, verdict: eventb::Verdict::Conforms, violations: Vec::new() },
        }
    }

    /// Applies the event, and checks the invariants in the state after the call.
    fn complete(&mut self, step: &Step<'_>, pending: &mut Pending) {
        let scene = self.backdrop.scene(step, &self.referee.binding.links, None);
        self.referee
            .complete(&mut pending.finding, &scene, |animator| self.snapshot.compare(&scene, animator));
    }
}

/// Why a call is not put to its event.
#[derive(Clone, Copy)]
enum Obstacle {
    Undetermined(Reason),
    /// The model is not about this refusal.
    Errno(model::Errno),
    /// Its path leads nowhere.
    Walk,
    /// This guard says that the event does not apply.
    Assumption(&'static str),
}
