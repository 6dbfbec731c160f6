//! Judges the events of a user's model, and counts the verdicts.

use eventb::{Animator, Event, Occurrence, Stop, Verdict, World};
use mediator::Violation;
use model::{Outcome, Reason};
use support::diagnostic::Diagnostic;
use trace::Seq;

use crate::coverage::{Counter, Sample};
use crate::tallies::{Groups, note};
use crate::violation::{Subject, describe, line, parameters};
use crate::{Binding, Tallies};

/// Runs a model on one trace.
pub struct Referee {
    pub(crate) binding: &'static Binding,
    pub(crate) animator: Animator<'static>,
    pub(crate) occurrence: Occurrence,
    pub(crate) tallies: Tallies,
    counter: Option<Counter>,
    pub(crate) sample: Sample,
}

/// What has come of an event so far.
pub(crate) struct Finding {
    pub subject: Subject,
    pub verdict: Verdict,
    pub violations: Vec<Violation>,
}

impl Referee {
    /// Starts from the model's initial state.
    pub fn new(binding: &'static Binding, counts_coverage: bool) -> Self {
        let (animator, counter) =
            (Animator::start(&binding.model).0, counts_coverage.then(|| Counter::new(binding)));
        let (occurrence, tallies, sample) = Default::default();
        Self { binding, animator, occurrence, tallies, counter, sample }
    }

    /// What is wrong with the initial state: the invariants that it breaks, and the tallies with what cannot be evaluated.
    /// Every referee starts from that state, so a run asks once.
    pub fn judge_start(binding: &'static Binding) -> (Vec<Violation>, Tallies) {
        let (animator, verdict) = Animator::start(&binding.model);
        let name = "INITIALISATION";
        let subject = Subject {
            op: name,
            event: binding.model.initialisation().ok_or(name),
            outcome: Outcome::Succeeded,
        };
        let violations = animator.breaches().iter().map(|breach| subject.breach(binding, breach)).collect();
        let mut referee = Self::new(binding, false);
        referee.verdict(&Finding { subject, verdict, violations: Vec::new() }, || "the start".into());
        (violations, referee.finish())
    }

    /// Judges the line with this number of a model trace. `file` is the trace's name, escaped.
    pub fn judge_line(
        &mut self,
        text: &[u8],
        file: &str,
        number: usize,
    ) -> Result<Vec<Violation>, Diagnostic> {
        self.animator.read(text, &mut self.occurrence)?;
        let (event, Occurrence { expected, skips_coverage, seq, .. }) = (self.event(), &self.occurrence);
        let (is_set_up, seq) = (*skips_coverage, *seq);
        let outcome = if *expected { Outcome::Succeeded } else { Outcome::Unseen(Reason::UnknownState) };
        let mut finding = self.decide(Subject { op: &event.name, event: Ok(event), outcome }, &());
        if let Some(label) = self.false_assumption() {
            *self.tallies.left_out.entry(format!("where `{label}` is false")).or_default() += 1;
            self.animator.pass();
            return Ok(Vec::new());
        }
        self.complete(&mut finding, &(), |_| ());
        let place =
            || seq.map_or_else(|| format!("{file}:{number}"), |seq| format!("#{seq}, {file}:{number}"));
        let verdict = self.verdict(&finding, place);
        self.tallies.count(&event.name, Groups { is_set_up, ..Groups::default() }, verdict);
        if !is_set_up {
            self.cover(self.occurrence.event, verdict, outcome);
        }
        for violation in &mut finding.violations {
            violation.seq = Seq(seq.unwrap_or(number as u64));
            violation.state.insert(0, line("at", place()));
        }
        Ok(finding.violations)
    }

    /// What has been counted.
    pub fn finish(mut self) -> Tallies {
        self.counter.iter().for_each(|counter| self.tallies.coverage.merge(&counter.coverage(self.binding)));
        self.tallies
    }

    pub(crate) fn restart(&mut self) {
        self.animator = Animator::start(&self.binding.model).0;
    }

    pub(crate) fn event(&self) -> &'static Event {
        &self.binding.model.events()[self.occurrence.event]
    }

    /// Evaluates the guards of `self.occurrence`.
    pub(crate) fn decide(&mut self, subject: Subject, world: &dyn World) -> Finding {
        let (event, Self { binding, animator, occurrence, .. }) = (self.event(), &mut *self);
        let verdict = match animator.decide(occurrence, world) {
            Verdict::Undetermined(part, stop @ Stop::Flawed(..)) => Verdict::Undetermined(part, stop),
            _ if binding.safety_only && !occurrence.expected => Verdict::Conforms,
            verdict => verdict,
        };
        // An event contradicts the model only if it is known to apply.
        let mut assumptions = binding.assumptions[occurrence.event].iter();
        let open = assumptions.find_map(|&guard| {
            Some((guard, animator.guards()[guard].err().filter(|it| *it != Stop::Absent)?))
        });
        let verdict =
            open.map_or(verdict, |(guard, stop)| Verdict::Undetermined(eventb::Part::Guard(guard), stop));
        open.into_iter().for_each(|(_, stop)| animator.doubt_actions(stop, world));
        let mut violations = Vec::from_iter(match verdict {
            Verdict::Breaks(eventb::Part::Guard(index)) => {
                Some(subject.false_guard(binding, animator, index, world))
            }
            Verdict::Refused => Some(subject.refusal(binding, animator, world)),
            _ => None,
        });
        violations
            .iter_mut()
            .for_each(|it| _ = it.state.splice(..0, parameters(event, occurrence, animator, false, world)));
        if self.counter.is_some() {
            self.sample.take(&mut self.animator, world);
        }
        Finding { subject, verdict, violations }
    }

    /// The label of a guard that says that the event which has just been decided does not apply.
    pub(crate) fn false_assumption(&self) -> Option<&'static str> {
        let mut assumptions = self.binding.assumptions[self.occurrence.event].iter();
        assumptions
            .find(|&&guard| self.animator.guards()[guard] == Ok(false))
            .map(|&guard| &*self.event().guards[guard].label)
    }

    /// Applies the event, and checks the invariants. `note_changes` tells the animator how mirrored variables have changed.
    pub(crate) fn complete(
        &mut self,
        finding: &mut Finding,
        world: &dyn World,
        note_changes: impl FnOnce(&mut Animator<'_>),
    ) {
        let applied = self.animator.apply(world);
        note_changes(&mut self.animator);
        let later = applied.and(self.animator.recheck(world));
        let event = finding.subject.event.ok();
        let may_not_apply = |part| matches!(part, eventb::Part::Guard(guard) if self.binding.assumptions[self.occurrence.event].contains(&guard));
        // What follows from a false guard is no finding of its own.
        if !finding.violations.is_empty()
            || matches!(finding.verdict, Verdict::Undetermined(part, _) if may_not_apply(part))
        {
            return;
        }
        finding.verdict = finding.verdict.and(later);
        finding.violations.extend(
            self.animator.breaches().iter().map(|breach| finding.subject.breach(self.binding, breach)),
        );
        for violation in &mut finding.violations {
            let shown =
                event.and_then(|event| parameters(event, &self.occurrence, &mut self.animator, true, world));
            violation.state.splice(..0, shown);
        }
    }

    /// The verdict as reports count it. What the user can mend is noted, with the place that `first` gives.
    pub(crate) fn verdict(&mut self, finding: &Finding, first: impl FnOnce() -> String) -> model::Verdict {
        let (part, stop) = match finding.verdict {
            Verdict::Conforms => return model::Verdict::Conforms,
            Verdict::Refused | Verdict::Breaks(_) => return model::Verdict::Violation,
            Verdict::Undetermined(_, Stop::Unknown(reason)) if !self.binding.has_own_state() => {
                return model::Verdict::Undetermined(Reason::ALL[usize::from(reason)]);
            }
            Verdict::Undetermined(part, stop) => (part, stop),
        };
        let (kind, label, _, site) = describe(self.binding, finding.subject.event.ok(), part);
        let (reason, site, what) = match stop {
            Stop::Flawed(flaw, site) => (Reason::FlawedModel, site, flaw.to_string()),
            Stop::Unknown(reason) => {
                let reason = Reason::ALL[usize::from(reason)];
                (reason, site, format!("rests on state that is not known ({reason})"))
            }
            Stop::Unchosen => {
                (Reason::OpenChoice, site, "rests on a value that `:∈` or `:∣` leaves open".into())
            }
            _ => (
                Reason::OmittedParameter,
                site,
                "rests on a parameter that is not given, and that no guard defines".into(),
            ),
        };
        let owner = finding
            .subject
            .event
            .ok()
            .filter(|_| kind != "invariant")
            .map(|event| format!(" of {}", event.name));
        let line = format!(
            "{}: {kind} `{label}`{} {what}",
            self.binding.model.position(site),
            owner.unwrap_or_default()
        );
        note(
            if reason == Reason::FlawedModel { &mut self.tallies.doubts } else { &mut self.tallies.remarks },
            line,
            first,
        );
        model::Verdict::Undetermined(reason)
    }

    /// Counts the sample of an event, unless it is undetermined. Says whether it did.
    pub(crate) fn cover(&mut self, event: usize, verdict: model::Verdict, outcome: Outcome) -> bool {
        let counter = self.counter.as_mut().filter(|_| !matches!(verdict, model::Verdict::Undetermined(_)));
        counter
            .map(|it| {
                it.count(
                    event,
                    &self.binding.model.events()[event],
                    &self.sample,
                    outcome != Outcome::Succeeded,
                )
            })
            .is_some()
    }
}
