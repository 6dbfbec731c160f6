//! Proving that no order of a few conflicting calls fits, which makes a contradiction among them a violation.
//!
//! The search gives up when its budget is spent, and a call whose steps are interleaved with another's fits no order
//! although the kernel was right. So this takes only calls that are atomic, and tries every order of them.

use trace::Seq;

use super::survey::{Runner, Survey};
use super::{Model, Queue};

/// The most calls whose every order is tried.
const MOST_MEMBERS: usize = 8;

impl<M: Model> Survey<M> {
    /// The first of the calls that decide whether the item `stuck` conforms, if there is no order in which they all do.
    /// `order` is the one that led to it.
    pub(super) fn prove_impossible(
        &self,
        model: &mut M,
        queue: &Queue,
        order: &[u32],
        stuck: usize,
    ) -> Option<Seq> {
        let members = self.members(queue, stuck)?;
        if members.len() < 2
            || !M::are_atomic(&members.iter().map(|member| &self.footprints[member.0]).collect::<Vec<_>>())
        {
            return None;
        }
        let mut items: Vec<_> = members.iter().map(|member| member.1).collect();
        let first = items.iter().filter_map(|&index| queue.items[index].seq()).min();
        let start = items.iter().copied().min()?;
        model.checkpoint();
        // What ended before all of them, and is none of them, comes first in any order that matters.
        let before = order.iter().map(|&index| index as usize).filter(|&index| index < start);
        let is_prepared = before
            .into_iter()
            .all(|index| model.attempt(&queue.items[index].happening, queue.items[index].rivals()).is_ok());
        let fits = !is_prepared || some_order_fits(model, queue, &mut items);
        model.end_trial();
        first.filter(|_| !fits)
    }

    /// The positions and indices of `stuck`, of the items that conflict with it or feed it, and so on. There are none if
    /// they are too many, or if one of them is done or in flight.
    fn members(&self, queue: &Queue, stuck: usize) -> Option<Vec<(usize, usize)>> {
        let item_at = |position: usize| match self.runners[position] {
            Runner::Item(index) if !queue.items[index].done => Some((position, index)),
            Runner::Item(_) | Runner::Flight(_) => None,
        };
        let is_contested = |position: usize| {
            self.conflicts.iter().any(|conflict| [conflict.writer, conflict.other].contains(&position))
        };
        let mut members =
            vec![item_at(self.runners.iter().position(|&runner| runner == Runner::Item(stuck))?)?];
        loop {
            let is_member = |position: usize| members.iter().any(|member| member.0 == position);
            let (first, last) = (members.iter().min()?.0, members.iter().max()?.0);
            let conflicting = self.conflicts.iter().find_map(|conflict| {
                match [conflict.writer, conflict.other].map(is_member) {
                    [true, false] => Some(conflict.other),
                    [false, true] => Some(conflict.writer),
                    _ => None,
                }
            });
            let feeds = |&position: &usize| {
                !is_member(position)
                    && members
                        .iter()
                        .any(|member| M::feeds(&self.footprints[position], &self.footprints[member.0]))
                    && (position > first || is_contested(position))
            };
            let Some(next) = conflicting.or_else(|| (0..last).find(feeds)) else { break };
            members.push(item_at(next).filter(|_| members.len() < MOST_MEMBERS)?);
        }
        // Its rivals may be calls that this survey did not run: earlier ones, or those of a gap.
        let is_accounted_for = |&(position, index): &(usize, usize)| {
            let mut found = crate::writes::WriteSet::default();
            self.conflicts
                .iter()
                .filter(|conflict| conflict.other == position)
                .for_each(|conflict| found.add(conflict.rivals.near));
            let item = &queue.items[index];
            item.in_tree.near == found && item.in_tree.far.is_empty() && index < self.count
        };
        members.iter().all(is_accounted_for).then_some(members)
    }
}

/// Whether the items at these indices conform in some order that their entries and exits allow.
fn some_order_fits<M: Model>(model: &mut M, queue: &Queue, rest: &mut Vec<usize>) -> bool {
    let precedes = |earlier: usize, later: usize| {
        let (one, other) = (&queue.items[earlier], &queue.items[later]);
        earlier < later && (earlier < queue.index(other.start) || one.exited < other.entered)
    };
    for at in 0..rest.len() {
        if rest.iter().any(|&other| precedes(other, rest[at])) {
            continue;
        }
        let (checkpoint, index) = (model.checkpoint(), rest.remove(at));
        let item = &queue.items[index];
        let rivals = super::Rivals { exhausted_from: item.seq(), ..item.rivals() };
        let fits = model.attempt(&item.happening, rivals).is_ok() && some_order_fits(model, queue, rest);
        rest.insert(at, index);
        model.rewind(checkpoint);
        if fits {
            return true;
        }
    }
    rest.is_empty()
}
