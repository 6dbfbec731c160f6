//! Weighs what the model has made of a call against what the mediator is unsure of, and counts it.

use mediator::{CallPlace, Step, Suspect, SuspectKind, call_in_words};
use model::{Cell, EventKind, Outcome, Reason, Verdict};
use pipeline::Ruling;

use super::{Judge, Obstacle, Pending, Standing};
use crate::call::Call;
use crate::tallies::{Groups, note};
use crate::violation::Subject;

fn groups(step: &Step<'_>) -> Groups {
    step.judgement().map_or_else(Groups::default, |judgement| {
        let row = judgement.call.and_then(|(operation, _)| operation.call.syscall.row());
        Groups {
            has_path: row.is_some_and(|row| row.classes.contains(trace::Classes::FILE)),
            changes: judgement.changes_state,
            is_in_scope: judgement.place == CallPlace::InScope,
            is_set_up: false,
        }
    })
}

pub(super) fn in_words(step: &Step<'_>) -> String {
    match step.judgement().map(|judgement| judgement.call) {
        Some(Some((operation, _))) => call_in_words(operation),
        Some(None) => "the closing scan".into(),
        None => "the end of a process".into(),
    }
}

impl Judge {
    pub(super) fn count_without_event(&mut self, kind: EventKind) {
        if self.standing == Standing::Counts && kind != EventKind::Rescan {
            *self.referee.tallies.without_event.entry(kind.name()).or_default() += 1;
        }
    }

    pub(super) fn count_obstacle(&mut self, step: &Step<'_>, subject: Subject, obstacle: Obstacle) {
        let why = match obstacle {
            _ if self.standing != Standing::Counts => return,
            Obstacle::Undetermined(reason) => {
                return self.referee.tallies.count(subject.op, groups(step), Verdict::Undetermined(reason));
            }
            Obstacle::Errno(errno) => errno.to_string(),
            Obstacle::Walk => "whose path leads nowhere".into(),
            Obstacle::Assumption(label) => format!("where `{label}` is false"),
        };
        *self.referee.tallies.left_out.entry(why).or_default() += 1;
    }

    /// Why the event or the state that the model was given may be wrong.
    fn excuse(&self, step: &Step<'_>, call: &Call) -> Option<Suspect> {
        let judgement = step.judgement()?;
        let is_the_models_to_judge = |reason| match reason {
            Reason::SecurityModule | Reason::MaybeConfined => self.referee.binding.links.describes_module,
            _ => false,
        };
        // A success needs no excuse from what only makes calls fail, and each guard knows what is unknown to it.
        let reason = match (judgement.verdict, judgement.outcome) {
            (Verdict::Undetermined(reason), _) if is_the_models_to_judge(reason) => return None,
            _ if judgement.suspect.is_some() => return judgement.suspect,
            (Verdict::Undetermined(reason), Outcome::Failed(_)) => Some(reason),
            (
                Verdict::Undetermined(reason @ (Reason::Race | Reason::IdmappedMount | Reason::MountChange)),
                _,
            ) => Some(reason),
            _ => judgement.has_rivals.then_some(Reason::Race),
        };
        let entries = [call.entry, call.new_entry]
            .into_iter()
            .flatten()
            .map(|(parent, name)| Cell::Entry(parent, name));
        let mut cells = call.files().filter(|file| file.known().is_ok()).map(Cell::Attributes).chain(entries);
        let reason = reason.or_else(|| {
            cells.find_map(|cell| step.doubt_about(cell)).filter(|it| *it != Reason::EarlierViolation)
        })?;
        let is_given = matches!(judgement.verdict, Verdict::Undetermined(_));
        Some(Suspect { reason, cause: None, weighs: !is_given && !reason.is_expected() })
    }

    /// Why the model's own variables may be wrong, although they were taken as known.
    fn staleness(
        &self,
        step: &Step<'_>,
        call: &Call,
        event: Option<usize>,
        verdict: eventb::Verdict,
    ) -> Option<Suspect> {
        let links = &self.referee.binding.links;
        let about = match verdict {
            eventb::Verdict::Breaks(eventb::Part::Invariant(_)) => links.unkeyed_in_invariants,
            _ => links.unkeyed[event?],
        };
        let reason = self.backdrop.tracking.doubt_of_unkeyed(about, call, step.machine)?;
        Some(Suspect { reason, cause: None, weighs: true })
    }

    pub(super) fn settle(&mut self, step: &Step<'_>, Pending { call, event, mut finding, .. }: Pending) {
        let is_plain = finding.verdict == eventb::Verdict::Conforms;
        let is_unseen = event.is_none() || self.standing == Standing::Follows;
        if self.standing == Standing::SetsTheScene || (is_plain && is_unseen) {
            return;
        }
        let mut verdict = self.referee.verdict(&finding, || in_words(step));
        let name = finding.subject.event.map_or_else(|name| name, |event| &event.name);
        if let Some(Suspect { reason, weighs, .. }) = (verdict == Verdict::Violation)
            .then(|| self.excuse(step, &call).or_else(|| self.staleness(step, &call, event, finding.verdict)))
            .flatten()
        {
            note(&mut self.referee.tallies.suspects, SuspectKind { reason, weighs, event: name }, || {
                in_words(step)
            });
            (verdict, finding.violations) = (Verdict::Undetermined(reason), Vec::new());
        }
        self.referee.tallies.count(finding.subject.op, groups(step), verdict);
        let is_covered =
            event.is_some_and(|event| self.referee.cover(event, verdict, finding.subject.outcome));
        for violation in &mut finding.violations {
            violation.operation = step.judgement().and_then(|judgement| Some(judgement.call?.0.clone()));
            violation.seq = violation.operation.as_ref().map_or(violation.seq, |operation| operation.seq);
            let file = call.files().find(|file| file.known().is_ok());
            violation.filesystem =
                file.and_then(|file| step.entities.filesystem_type(step.machine, file)).map(str::to_owned);
        }
        if (self.rules_all && self.violations.is_empty()) || !finding.violations.is_empty() {
            let covered = finding.subject.event.ok().filter(|_| is_covered);
            let guards = covered.map(|event| self.referee.sample.for_the_fuzzer(event)).unwrap_or_default();
            self.ruling =
                Some(Ruling { event: name, guards, violation: finding.violations.first().cloned() });
        }
        self.violations.append(&mut finding.violations);
    }
}
