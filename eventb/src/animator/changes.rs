//! Applies the actions of an event, and checks the invariants that they can break.

use std::mem;

use super::{Animator, Breach, Part, Verdict};
use crate::action::Delta;
use crate::compile::Goal;
use crate::table::Table;
use crate::{Known, Stop, Type, Value, World};

impl Animator<'_> {
    pub(super) fn forget_changes(&mut self) {
        for variable in self.changed.drain(..) {
            self.deltas[variable].clear();
        }
    }

    /// Applies `INITIALISATION` and the values file.
    pub(super) fn initialise(&mut self) -> Verdict {
        let model = self.model;
        for (variable, value) in &model.initial {
            let added =
                if let Type::Set(_) = model.variables()[*variable].ty { value[0].members() } else { value };
            self.deltas[*variable] = Delta { added: added.into(), replaces: true, ..Delta::default() };
            self.changed.push(*variable);
        }
        let mut verdict = Verdict::Conforms;
        for (index, action) in model.initialisation().iter().flat_map(|event| &event.actions).enumerate() {
            if let (Some((stop, _)), None) =
                (&self.deltas[action.variable].doubt, model.variables()[action.variable].mirror)
            {
                verdict = verdict.and(Verdict::Undetermined(Part::Action(index), *stop));
            }
        }
        for (variable, table) in self.state.tables.iter_mut().enumerate() {
            if let Some(table) = table.as_mut().filter(|_| self.changed.contains(&variable)) {
                commit(table, &mut self.deltas[variable], model.variables()[variable].ty.member().width());
            }
        }
        self.forget_changes();
        self.is_pending = false;
        for (index, invariant) in model.invariants().iter().enumerate().filter(|(_, it)| !it.reads_a_mirror) {
            for query in &invariant.queries {
                verdict = verdict.and(self.check(index, query, None, &()));
            }
        }
        verdict
    }

    /// Applies the actions of the event that was decided last, if it took place. What they do to a mirrored variable is
    /// compared with the world, which must be as the event left it.
    pub fn apply(&mut self, world: &dyn World) -> Verdict {
        let Some(event) = self.event.filter(|_| mem::take(&mut self.is_pending)) else {
            return Verdict::Conforms;
        };
        let mut verdict = Verdict::Conforms;
        for (index, action) in event.actions.iter().enumerate() {
            let (variable, part) = (action.variable, Part::Action(index));
            let doubt = self.deltas[variable].doubt.as_ref().map(|doubt| doubt.0);
            let width = self.model.variables()[variable].ty.member().width();
            let table = self.state.tables[variable].as_mut();
            // What is not known counts where it is read, and the world knows a mirrored variable all the same.
            if let Some(stop @ Stop::Flawed(..)) = doubt {
                verdict = verdict.and(Verdict::Undetermined(part, stop));
            }
            match table {
                Some(table) => commit(table, &mut self.deltas[variable], width),
                None => verdict = verdict.and(self.compare(part, variable, world)),
            }
        }
        verdict
    }

    fn compare(&mut self, part: Part, variable: usize, world: &dyn World) -> Verdict {
        let (declared, delta) = (&self.model.variables()[variable], &mut self.deltas[variable]);
        let (member, mut env) = (declared.ty.member(), self.state.env(world));
        let added = delta.added.chunks(member.width()).map(|row| (row, true));
        let wrong = added.chain(delta.removed.chunks(member.width()).map(|row| (row, false))).find(
            |&(row, is_due)| {
                let given: smallvec::SmallVec<[_; 4]> = row.iter().cloned().map(Some).collect();
                env.any_row(variable, &given, |_, _| true) == Ok(!is_due)
            },
        );
        let values = wrong.map(|(row, is_due)| {
            let show = |row: &[Value]| env.elements.show(row, member, world);
            let sign = if is_due { '∉' } else { '∈' };
            let mut values = vec![format!("{} {sign} {}", show(row), declared.name)];
            let given =
                Vec::from_iter(row.iter().zip(0..).map(|(value, at)| (at == 0).then(|| value.clone())));
            let mut rows = crate::Rows::new();
            _ = world.rows(variable, &given, &mut rows);
            let others = rows.chunks(row.len()).filter(|other| other[0] == row[0] && is_due).take(4);
            values.extend(others.map(|other| format!("{} ∈ {}", show(other), declared.name)));
            values
        });
        delta.clear();
        values.map_or(Verdict::Conforms, |values| {
            self.breaches.push(Breach { part, values });
            Verdict::Breaks(part)
        })
    }

    /// Starts a step that is no event of the model, and in which mirrored variables may change.
    pub fn pass(&mut self) {
        self.forget_changes();
        self.breaches.clear();
        (self.event, self.is_pending) = (None, false);
    }

    /// Notes that some rows of a mirrored variable have given way to others, for [`recheck`](Self::recheck).
    pub fn note_change(&mut self, variable: usize, before: &[Value], after: &[Value]) {
        let (width, delta) =
            (self.model.variables()[variable].ty.member().width(), &mut self.deltas[variable]);
        for (rows, others, changed) in
            [(after, before, &mut delta.added), (before, after, &mut delta.removed)]
        {
            changed.extend(
                rows.chunks(width).filter(|row| others.chunks(width).all(|it| it != *row)).flatten().cloned(),
            );
        }
        if !self.changed.contains(&variable) {
            self.changed.push(variable);
        }
    }

    /// Checks what the changes of this step can have broken of the invariants.
    pub fn recheck(&mut self, world: &dyn World) -> Verdict {
        let (model, mut verdict, mut done) = (self.model, Verdict::Conforms, Vec::new());
        let (changed, deltas) = (mem::take(&mut self.changed), mem::take(&mut self.deltas));
        for &variable in &changed {
            let (delta, width) = (&deltas[variable], model.variables()[variable].ty.member().width());
            for trigger in &model.triggers[variable] {
                let invariant = trigger.invariant;
                let added = if trigger.on.added { &delta.added[..] } else { &[] };
                let removed = if trigger.on.removed { &delta.removed[..] } else { &[] };
                match &trigger.narrowed {
                    _ if let Some((stop, _)) = delta.doubt => {
                        verdict = verdict.and(Verdict::Undetermined(Part::Invariant(invariant), stop));
                    }
                    Some(query) if !delta.replaces => {
                        for (rows, verb) in [(added, "gains"), (removed, "loses")] {
                            for row in rows.chunks(width) {
                                verdict = verdict.and(self.check(
                                    invariant,
                                    query,
                                    Some((variable, verb, row)),
                                    world,
                                ));
                            }
                        }
                    }
                    _ if (added.is_empty() && removed.is_empty() && !delta.replaces)
                        || done.contains(&(invariant, trigger.query)) => {}
                    _ => {
                        done.push((invariant, trigger.query));
                        let query = &model.invariants()[invariant].queries[trigger.query];
                        verdict = verdict.and(self.check(invariant, query, None, world));
                    }
                }
            }
        }
        (self.changed, self.deltas) = (changed, deltas);
        self.forget_changes();
        verdict
    }

    /// Runs a query for a counterexample, perhaps for one row that a variable gains or loses.
    #[inline]
    fn check(
        &mut self,
        index: usize,
        query: &Goal,
        change: Option<(usize, &str, &[Value])>,
        world: &dyn World,
    ) -> Verdict {
        let (invariant, part, mut env) =
            (&self.model.invariants()[index], Part::Invariant(index), self.state.env(world));
        let (named, row) = env.scratch.slots.split_at_mut(invariant.width);
        named.fill(Err(Stop::Absent));
        row.iter_mut()
            .zip(change.map_or(&[][..], |it| it.2))
            .for_each(|(slot, value)| *slot = Known::Ok(value.clone()));
        match query(&mut env) {
            Ok(false) => return Verdict::Conforms,
            Err(stop) => return Verdict::Undetermined(part, stop),
            Ok(true) => {}
        }
        if self.breaches.iter().all(|breach| breach.part != part) {
            let change = change.map(|(variable, verb, row)| {
                let variable = &self.model.variables()[variable];
                format!("{} {verb} {}", variable.name, env.elements.show(row, variable.ty.member(), world))
            });
            let values = change
                .into_iter()
                .chain(invariant.exhibits.iter().filter_map(|it| it.line(&mut env)))
                .collect();
            self.breaches.push(Breach { part, values });
        }
        Verdict::Breaks(part)
    }
}

/// Makes a change, and leaves in it only the rows that were changed. It still `replaces` if the old rows were not known.
fn commit(table: &mut Table, delta: &mut Delta, width: usize) {
    let mut was_unknown = false;
    if delta.replaces && delta.doubt.is_none() {
        was_unknown = table.unknown.take().is_some() | !mem::take(&mut table.unknown_at).is_empty();
        let kept: rustc_hash::FxHashSet<&[Value]> = delta.added.chunks(width).collect();
        delta.removed.extend(table.rows.iter().filter(|row| !kept.contains(&row[..])).flatten().cloned());
    }
    delta.replaces = was_unknown;
    retain(&mut delta.removed, width, |row| table.remove(row));
    retain(&mut delta.added, width, |row| table.insert(row));
    match &delta.doubt {
        Some((stop, Some(firsts))) => {
            table.unknown_at.extend(firsts.iter().map(|first| (first.clone(), *stop)))
        }
        Some((stop, None)) => table.unknown = Some(*stop),
        None => {}
    }
}

fn retain(rows: &mut Vec<Value>, width: usize, mut keeps: impl FnMut(&[Value]) -> bool) {
    let mut kept = 0;
    for start in (0..rows.len()).step_by(width) {
        if keeps(&rows[start..start + width]) {
            (0..width).for_each(|column| rows.swap(kept + column, start + column));
            kept += width;
        }
    }
    rows.truncate(kept);
}
