//! Results that the kernel does not report, such as a file's mode after `chmod` by its path.
//!
//! The model is given what the built-in rules expect. That is a *claim*, and if a later `stat` or the closing scan shows
//! something else, the event is judged again with that.

use std::sync::Arc;

use eventb::{Kept, Part, Row};
use mediator::{Blame, Step, Violation};
use model::events::Seen;
use model::{Attributes, File};
use trace::Seq;

use super::{Judge, Pending, Standing};
use crate::call::Datum;
use crate::identities::numbered_file;
use crate::links::{EventLink, VariableLink};
use crate::tallies::note;
use crate::violation::{Subject, line};
use crate::vocabulary::Parameter;

/// An event that has given a file attributes which no report has confirmed.
pub(super) struct Claim {
    pub seq: u64,
    pub subject: Subject,
    pub link: &'static EventLink,
    pub kept: Kept,
}

/// For the mode, and for the owner and the group.
pub(super) type Claims = [Option<Arc<Claim>>; 2];

/// An attribute that a report contradicts.
struct Difference {
    parameter: Parameter,
    mirror: &'static str,
    reported: i64,
    /// Its index in [`Claims`], and the call that the built-in value comes from.
    claim: usize,
    origin: u64,
}

fn differences(due: &Attributes, seen: Seen) -> impl Iterator<Item = Difference> {
    let (mode, ids) = (due.mode_origin.seq, due.ids_origin.seq);
    let bits = |mode: model::Mode| u32::from(mode.bits());
    let all = [
        (Parameter::Perms, "modes", due.mode.ok().map(bits), seen.mode.map(bits), 0, mode),
        (Parameter::MadeOwner, "owners", due.owner.ok().map(|id| id.0), seen.owner.map(|id| id.0), 1, ids),
        (Parameter::MadeGroup, "groups", due.group.ok().map(|id| id.0), seen.group.map(|id| id.0), 1, ids),
    ];
    all.into_iter().filter_map(|(parameter, mirror, due, seen, claim, origin)| {
        (due? != seen?).then_some(Difference { parameter, mirror, reported: seen?.into(), claim, origin })
    })
}

impl Judge {
    /// Keeps the claim of a call, in the state after it.
    pub(super) fn keep_claim(&mut self, step: &Step<'_>, pending: &mut Pending) {
        let made = || numbered_file(step.machine, pending.call.made?.ok()?).ok();
        let Some((claim, file)) = pending.claim.take().zip(made().or(pending.call.file)) else { return };
        let Attributes { mode_origin, ids_origin, .. } = &step.machine.inode(file).attributes;
        let (claim, claims) = (Arc::new(claim), self.claims.entry(file).or_default());
        let slots =
            claims.iter_mut().zip([mode_origin, ids_origin]).filter(|(_, origin)| origin.seq == claim.seq);
        slots.for_each(|(slot, _)| *slot = Some(claim.clone()));
    }

    /// The user's model alone gives verdicts. But a report may contradict the state or the results that it was given.
    pub(super) fn note_built_in_violation(&mut self, step: &Step<'_>, pending: &Pending) {
        let Some((found, judgement)) = Violation::of(step).zip(step.judgement()) else { return };
        self.referee.tallies.built_in_violations += u64::from(self.standing == Standing::Counts);
        let links = &self.referee.binding.links;
        let mirror_of = |name| {
            links
                .variables
                .iter()
                .position(|link| matches!(link, VariableLink::Mirror(mirror, _) if mirror.name == name))
        };
        let has_mirrors = links.variables.iter().any(|link| matches!(link, VariableLink::Mirror(..)));
        let mut is_misled = has_mirrors && ["same_file", "file_kind", "final_entries"].contains(&found.guard);
        let sets_attributes = judgement.event.attributes_due(step.machine).is_some();
        let report = pending
            .call
            .file
            .zip(judgement.event.seen())
            .filter(|_| !sets_attributes || found.blame != Blame::Own);
        if let Some((file, seen)) = report.filter(|(_, seen)| seen.same != Some(false)) {
            for difference in differences(&step.machine.inode(file).attributes, seen) {
                let variable = mirror_of(difference.mirror);
                is_misled |=
                    !self.judge_again(step, file, &difference, variable).unwrap_or(variable.is_none());
            }
        }
        if is_misled {
            let doubt = "files were not as kverdict had told the model; see which with a run without --model";
            note(&mut self.referee.tallies.doubts, doubt.into(), || super::settle::in_words(step));
        }
    }

    /// If an event has claimed the attribute, says whether that settles the matter. `variable` mirrors it, if one does.
    fn judge_again(
        &mut self,
        step: &Step<'_>,
        file: File,
        difference: &Difference,
        variable: Option<usize>,
    ) -> Option<bool> {
        let claim = self.claims.get(&file)?[difference.claim]
            .clone()
            .filter(|claim| claim.seq == difference.origin)?;
        let (binding, event) = (self.referee.binding, claim.subject.event.ok()?);
        let scene = self.backdrop.scene(step, &binding.links, None);
        let mut parameters = claim.link.parameters.iter().enumerate();
        let result = parameters
            .find_map(|(index, link)| Some((index, link.filter(|it| it.0 == difference.parameter)?.1)));
        let reported = Datum::One(difference.reported);
        let (part, value) = match result {
            Some((index, form)) => {
                let row = Row::from_iter([scene.value(&reported, form)]);
                let (animator, parameter) = (&mut self.referee.animator, &event.parameters[index]);
                let guard = match animator.reconsider(claim.link.residual.as_ref()?, &claim.kept, index, &row)
                {
                    Ok(Some(guard)) => guard,
                    Ok(None) => return None,
                    Err(_) => return Some(false),
                };
                (
                    Part::Guard(guard),
                    format!("{} = {}", parameter.name, animator.elements().show(&row, &parameter.ty, &scene)),
                )
            }
            None => {
                let (variable, model) = (variable?, &binding.model);
                let VariableLink::Mirror(_, forms) = &binding.links.variables[variable] else { return None };
                let action = event.actions.iter().position(|action| action.variable == variable)?;
                let (declared, row) = (&model.variables()[variable], [scene.value(&reported, forms[1])]);
                let shown = model.elements().show(&row, &declared.ty.member().columns()[1], &scene);
                (Part::Action(action), format!("{} of the file = {shown}", declared.name))
            }
        };
        let mut violation = claim.subject.shown_later(binding, part, &super::settle::in_words(step));
        let path = step
            .entities
            .path(step.machine, file)
            .map(|path| line("file", support::escape::Escaped(path).to_string()));
        violation.state.splice(..0, path.into_iter().chain([line("reported", value)]));
        (violation.seq, violation.operation) =
            (Seq(claim.seq), step.judgement().and_then(|it| Some(it.call?.0.clone())));
        violation.filesystem = step.entities.filesystem_type(step.machine, file).map(str::to_owned);
        self.ruling = Some(pipeline::Ruling {
            event: &event.name,
            guards: Vec::new(),
            violation: Some(violation.clone()),
        });
        self.violations.push(violation);
        Some(true)
    }
}
