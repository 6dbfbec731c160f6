//! Finding out which overlapping calls work on the same objects, by running them once on trial.

use trace::{Operation, Output, Return, Seq};

use super::{Conflict, Happening, Model, Queue, Rivals};
use crate::writes::{Kinds, WriteSet};

/// A call that a survey ran.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Runner {
    /// The item at this index of the queue.
    Item(usize),
    /// The call in flight at this index.
    Flight(usize),
}

/// The footprints of the first items of a queue, and of the calls that overlap those.
pub(super) struct Survey<M: Model> {
    /// Whose each footprint is. The first items are in their order.
    pub(super) runners: Vec<Runner>,
    pub(super) footprints: Vec<M::Footprint>,
    pub(super) conflicts: Vec<Conflict>,
    /// How many items were surveyed whole.
    pub(super) count: usize,
}

impl<M: Model> Survey<M> {
    /// Finds the rivals in the file tree of the first `count` items, unless none of them overlaps a change to it.
    pub(super) fn make(model: &mut M, queue: &mut Queue, count: usize) -> Option<Self> {
        let is_in_tree = |writes: WriteSet| writes.has(Kinds::TREE);
        let (first, has_flights) =
            (|| queue.items.iter().take(count), queue.flights.iter().any(|flight| !flight.is_off_tree));
        if !first().any(|item| {
            is_in_tree(item.overlapping)
                || (is_in_tree(item.writes) && (has_flights || queue.items.len() > count))
        }) {
            return None;
        }
        let mut pairs: Vec<_> =
            queue.overlaps(count).map(|(earlier, later)| (earlier, Runner::Item(later))).collect();
        for (index, flight) in queue.flights.iter().enumerate().filter(|(_, flight)| !flight.is_off_tree) {
            pairs.extend((queue.index(flight.start)..count).map(|earlier| (earlier, Runner::Flight(index))));
        }
        pairs.retain(|&(earlier, later)| {
            is_in_tree(queue.items[earlier].writes) || is_in_tree(queue.writes(later))
        });
        // An item that is done has left no footprint to compare.
        pairs.retain(|&(earlier, later)| {
            let is_done =
                queue.items[earlier].done || matches!(later, Runner::Item(index) if queue.items[index].done);
            if is_done {
                queue.make_rivals(Runner::Item(earlier), later);
            }
            !is_done
        });
        if pairs.is_empty() {
            return None;
        }
        let survey = Self::run(model, queue, count, &pairs);
        for conflict in &survey.conflicts {
            queue.add_rivals(survey.runners[conflict.other], conflict.rivals);
            if let Runner::Item(index) = survey.runners[conflict.writer] {
                queue.items[index].is_rival = true;
            }
        }
        Some(survey)
    }

    /// Runs the first items in the order in which they ended. A call that ends later runs where it entered, and is undone.
    fn run(model: &mut M, queue: &Queue, count: usize, pairs: &[(usize, Runner)]) -> Self {
        let is_later = |runner: Runner| !matches!(runner, Runner::Item(index) if index < count);
        let mut later: Vec<(usize, Runner)> = Vec::new();
        for &(earlier, runner) in pairs.iter().filter(|pair| is_later(pair.1)) {
            if later.iter().all(|known| known.1 != runner) {
                later.push((earlier, runner));
            }
        }
        let (mut runners, mut footprints, mut positions) =
            (Vec::new(), Vec::new(), Vec::with_capacity(count));
        let mut later_positions = Vec::new();
        model.checkpoint();
        for (index, item) in queue.items.iter().enumerate().take(count) {
            for &(_, runner) in later.iter().filter(|later| later.0 == index) {
                let checkpoint = model.checkpoint();
                later_positions.push((runner, runners.len()));
                runners.push(runner);
                footprints.push(queue.footprint(model, runner));
                model.rewind(checkpoint);
            }
            positions.push(runners.len());
            if !item.done {
                runners.push(Runner::Item(index));
                footprints.push(queue.footprint(model, Runner::Item(index)));
            }
        }
        let position = |runner: Runner| match runner {
            Runner::Item(index) if index < count => Some(positions[index]),
            _ => later_positions.iter().find(|later| later.0 == runner).map(|later| later.1),
        };
        let pairs: Vec<_> = pairs
            .iter()
            .filter_map(|&(earlier, later)| Some((positions[earlier], position(later)?)))
            .collect();
        let conflicts = model.conflicts(&mut footprints, &pairs);
        model.end_trial();
        Self { runners, footprints, conflicts, count }
    }
}

impl Queue {
    fn writes(&self, runner: Runner) -> WriteSet {
        match runner {
            Runner::Item(index) => self.items[index].writes,
            Runner::Flight(index) => self.flights[index].writes,
        }
    }

    fn footprint<M: Model>(&self, model: &mut M, runner: Runner) -> M::Footprint {
        match runner {
            Runner::Item(index) => {
                let item = &self.items[index];
                model.footprint(&item.happening, item.writes, item.overlapping.without(Kinds::TREE))
            }
            Runner::Flight(index) => {
                let flight = &self.flights[index];
                // It has no number yet, and so gets no looks.
                let (seq, call) = (Seq(0), flight.call.clone());
                let (exited, ret) = (call.entered, Return::Never);
                let operation = Operation {
                    seq,
                    call,
                    exited,
                    ret,
                    output: Output::None,
                    witness: None,
                    credentials: None,
                };
                model.footprint(
                    &Happening::Operation(operation),
                    flight.writes,
                    flight.overlapping.without(Kinds::TREE),
                )
            }
        }
    }

    fn add_rivals(&mut self, runner: Runner, more: Rivals) {
        let rivals = match runner {
            Runner::Item(index) => &mut self.items[index].in_tree,
            Runner::Flight(index) => &mut self.flights[index].in_tree,
        };
        rivals.near.add(more.near);
        rivals.far.add(more.far);
        rivals.leave_scope |= more.leave_scope;
    }

    fn make_rivals(&mut self, one: Runner, other: Runner) {
        for (writer, reader) in [(one, other), (other, one)] {
            let mut rivals = Rivals::default();
            rivals.add_anywhere(self.writes(writer).in_tree());
            self.add_rivals(reader, rivals);
        }
    }
}
