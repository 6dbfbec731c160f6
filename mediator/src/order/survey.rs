//! Finding out which overlapping calls work on the same objects, from their footprints in the order that the search found.

use trace::{Operation, Output, Return, Seq};

use super::{Conflict, Happening, Model, Queue, Rivals};
use crate::writes::{Kinds, WriteSet};

/// The items that are ordered at once, which are the first of a queue, and the calls that overlap them.
///
/// Each has a *slot*. Those of the first items are their indices. The later items come next, and then the calls in flight.
#[derive(Debug, Default)]
pub(crate) struct Survey<F> {
    /// How many items are ordered.
    pub(super) count: usize,
    /// The indices of the later items that overlap one of them, in order.
    beyond: Vec<usize>,
    /// For each of the first items, where its part of `later` ends.
    ends: Vec<usize>,
    /// The slots of the later items that overlap it, in order.
    later: Vec<usize>,
    /// By slot. Their allocations are used again and again.
    pub(super) footprints: Vec<F>,
    /// The slots that were last surveyed, in the order in which they ran.
    pub(super) sequence: Vec<usize>,
    pub(super) conflicts: Vec<Conflict>,
}

impl<F: Default> Survey<F> {
    /// Starts on the first `count` items.
    pub(super) fn begin(&mut self, queue: &Queue, count: usize) {
        self.count = count;
        self.beyond.clear();
        self.beyond.extend(
            (count..queue.items.len()).filter(|&index| queue.index(queue.items[index].start) < count),
        );
        self.ends.clear();
        self.ends.resize(count, 0);
        let slots = || (0..count).chain(self.beyond.iter().copied()).enumerate();
        let earlier = |index: usize| queue.overlapped_by(index).take_while(move |&earlier| earlier < count);
        // A counting sort, in which each end starts out as the start of its part.
        slots().flat_map(|(_, index)| earlier(index)).for_each(|earlier| self.ends[earlier] += 1);
        let total = self.ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));
        self.later.resize(total, 0);
        for (slot, index) in slots() {
            for earlier in earlier(index) {
                self.later[self.ends[earlier]] = slot;
                self.ends[earlier] += 1;
            }
        }
        let slots = self.items() + queue.flights.len();
        self.footprints.resize_with(slots.max(self.footprints.len()), F::default);
    }

    /// How many slots are those of items.
    pub(super) fn items(&self) -> usize {
        self.count + self.beyond.len()
    }

    /// The index of the item in a slot.
    pub(super) fn index(&self, slot: usize) -> usize {
        slot.checked_sub(self.count).map_or(slot, |at| self.beyond[at])
    }

    /// The slots of the items that may take effect before one of the first, although they ended later.
    pub(super) fn later(&self, index: usize) -> &[usize] {
        &self.later[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    /// Gives their rivals in the file tree to the items from `first` to `last`, and to the calls that overlap those. The
    /// model has just applied `order` on trial, which holds all of those items unless the search is stuck at the last.
    pub(super) fn find_rivals<M: Model<Footprint = F>>(
        &mut self,
        model: &mut M,
        queue: &mut Queue,
        order: &[usize],
        (first, last): (usize, usize),
    ) {
        let is_open = |slot: usize| !queue.items[self.index(slot)].done;
        let flights = queue.flights.iter().zip(self.items()..).filter(|(flight, _)| !flight.is_off_tree);
        let mut pairs = Vec::new();
        for index in (first..=last).filter(|&index| is_open(index)) {
            let in_flight = flights.clone().filter(|(flight, _)| queue.index(flight.start) <= index);
            let others = self.later(index).iter().copied().filter(|&slot| is_open(slot));
            pairs.extend(others.chain(in_flight.map(|flight| flight.1)).map(|other| (index, other)));
        }
        let mut rest: Vec<_> = pairs.iter().map(|pair| pair.1).filter(|&slot| slot > last).collect();
        rest.sort_unstable();
        rest.dedup();
        let is_stuck = is_open(last) && !order.contains(&last);
        if is_stuck {
            // These were all under way when it ended, and a proof needs their conflicts with each other too.
            let items = &rest[..rest.partition_point(|&slot| slot < self.items())];
            for (at, &one) in items.iter().enumerate() {
                pairs.extend(rest[at + 1..].iter().map(|&other| (one, other)));
            }
        }
        let changes_tree = |slot: usize| self.writes(queue, slot).has(Kinds::TREE);
        pairs.retain(|&(one, other)| changes_tree(one) || changes_tree(other));

        self.sequence.clear();
        self.conflicts.clear();
        if pairs.is_empty() {
            return;
        }
        self.sequence.extend(order);
        self.sequence.extend(is_stuck.then_some(last));
        self.sequence.extend(rest.into_iter().filter(|slot| !order.contains(slot)));
        for at in 0..self.sequence.len() {
            self.complete_footprint(model, queue, self.sequence[at], at < order.len());
        }
        model.conflicts(&mut self.footprints, &self.sequence, &pairs, &mut self.conflicts);
        for conflict in &self.conflicts {
            self.rivals(queue, conflict.other).add(conflict.rivals);
            if conflict.writer < self.items() {
                queue.items[self.index(conflict.writer)].is_rival = true;
            }
        }
    }

    /// Tells the calls that still wait which of their rivals have been applied since the last survey.
    pub(super) fn note_applied(&self, queue: &mut Queue) {
        for conflict in &self.conflicts {
            if conflict.writer < self.items() && queue.items[self.index(conflict.writer)].done {
                self.rivals(queue, conflict.other).are_fixed = true;
            }
        }
    }

    fn rivals<'a>(&self, queue: &'a mut Queue, slot: usize) -> &'a mut Rivals {
        match slot.checked_sub(self.items()) {
            Some(flight) => &mut queue.flights[flight].in_tree,
            None => &mut queue.items[self.index(slot)].in_tree,
        }
    }

    fn writes(&self, queue: &Queue, slot: usize) -> WriteSet {
        match slot.checked_sub(self.items()) {
            Some(flight) => queue.flights[flight].writes,
            None => queue.items[self.index(slot)].writes,
        }
    }

    /// A call that the search has not run is run now, whatever the model says, and undone.
    fn complete_footprint<M: Model<Footprint = F>>(
        &mut self,
        model: &mut M,
        queue: &Queue,
        slot: usize,
        has_run: bool,
    ) {
        let unfinished;
        let (happening, writes, overlapping) = match slot.checked_sub(self.items()) {
            Some(flight) => {
                let flight = &queue.flights[flight];
                // It has no number yet, and so gets no looks.
                unfinished = Happening::Operation(Operation {
                    seq: Seq(0),
                    call: flight.call.clone(),
                    exited: flight.call.entered,
                    ret: Return::Never,
                    output: Output::None,
                    witness: None,
                    credentials: None,
                });
                (&unfinished, flight.writes, flight.overlapping)
            }
            None => {
                let item = &queue.items[self.index(slot)];
                (&item.happening, item.writes, item.overlapping)
            }
        };
        let footprint = &mut self.footprints[slot];
        if !has_run {
            let checkpoint = model.checkpoint();
            model.force(happening, writes, footprint);
            model.rewind(checkpoint);
        }
        model.complete(happening, writes, overlapping.without(Kinds::TREE), footprint);
    }
}

impl Queue {
    /// An item is applied far ahead of its place, so the calls that overlap it after `surveyed` have left no footprints to
    /// compare. They are all its rivals.
    pub(super) fn assume_rivals(&mut self, index: usize, surveyed: usize) {
        // The way to a scope is taken to be still. Otherwise a name that only has the same hash would put all of it in doubt.
        let anywhere = |writes: WriteSet| Rivals {
            near: writes.in_tree(),
            are_fixed: writes.has(Kinds::TREE),
            ..Rivals::default()
        };
        let later = (index + 1..self.items.len()).filter(|&later| self.overlap(index, later));
        let others: Vec<_> =
            self.overlapped_by(index).filter(|&earlier| earlier > surveyed).chain(later).collect();
        let (own, mut theirs) = (anywhere(self.items[index].writes), WriteSet::default());
        for other in others {
            self.items[other].in_tree.add(own);
            theirs.add(self.items[other].writes);
        }
        let number = self.first + index as u64;
        for flight in self.flights.iter_mut().filter(|flight| flight.start <= number) {
            flight.in_tree.add(own);
            theirs.add(flight.writes);
        }
        self.items[index].in_tree.add(anywhere(theirs));
    }
}
