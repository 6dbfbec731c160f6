//! Finding out which overlapping calls are rivals, from their footprints in the order that the search found.

use trace::{Call, Operation, Output, Return, Seq};

use super::{Conflict, Happening, Model, Queue, Rivals};
use crate::writes::{Kinds, WriteSet};

/// A batch of items from the front of the queue that are ordered together, and the calls that overlap them.
///
/// Each call has a *slot*. The slot of an item in the batch is its index in the queue. The slots of the later
/// items that overlap the batch come next, and then those of the calls in flight.
#[derive(Debug, Default)]
pub(crate) struct Survey<F> {
    /// How many items are in the batch.
    pub(super) count: usize,
    /// The queue indices of the later items that overlap the batch, in order.
    beyond: Vec<usize>,
    /// For each item in the batch, where its part of `later` ends.
    ends: Vec<usize>,
    /// For each item in the batch, the slots of the later items that overlap it, all in one list.
    later: Vec<usize>,
    /// The footprints, by slot. Their allocations are reused from batch to batch.
    pub(super) footprints: Vec<F>,
    /// The slots that were last surveyed, in the order in which they ran.
    pub(super) sequence: Vec<usize>,
    pub(super) conflicts: Vec<Conflict>,
}

impl<F: Default> Survey<F> {
    /// Starts a batch of the first `count` items.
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
        let slots = self.items() + queue.flights.active.len();
        self.footprints.resize_with(slots.max(self.footprints.len()), F::default);
    }

    /// How many slots belong to items, as opposed to calls in flight.
    pub(super) fn items(&self) -> usize {
        self.count + self.beyond.len()
    }

    /// The index of the item in a slot.
    pub(super) fn index(&self, slot: usize) -> usize {
        slot.checked_sub(self.count).map_or(slot, |at| self.beyond[at])
    }

    /// The slots of the items that ended after the item at `index`, but may have taken effect before it.
    pub(super) fn later(&self, index: usize) -> &[usize] {
        &self.later[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    /// Records the rivals in the file tree of the items from `first` to `last`, and of the calls that overlap
    /// them. The model has just applied `order` on trial. It holds all those items, except `last` if the
    /// search is stuck there.
    pub(super) fn find_rivals<M: Model<Footprint = F>>(
        &mut self,
        model: &mut M,
        queue: &mut Queue,
        order: &[usize],
        (first, last): (usize, usize),
    ) {
        let is_open = |slot: usize| !queue.items[self.index(slot)].done;
        let flights =
            queue.flights.active.iter().zip(self.items()..).filter(|(flight, _)| !flight.is_off_tree);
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
            // These calls were all under way when the stuck item ended. A proof that no order fits needs
            // their conflicts with each other too.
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

    /// Marks each call of the last survey that has a rival which has since been applied for good.
    pub(super) fn note_applied(&self, queue: &mut Queue) {
        for conflict in &self.conflicts {
            if conflict.writer < self.items() && queue.items[self.index(conflict.writer)].done {
                self.rivals(queue, conflict.other).are_fixed = true;
            }
        }
    }

    fn rivals<'a>(&self, queue: &'a mut Queue, slot: usize) -> &'a mut Rivals {
        match slot.checked_sub(self.items()) {
            Some(flight) => &mut queue.flights.active[flight].in_tree,
            None => &mut queue.items[self.index(slot)].in_tree,
        }
    }

    fn writes(&self, queue: &Queue, slot: usize) -> WriteSet {
        match slot.checked_sub(self.items()) {
            Some(flight) => queue.flights.active[flight].writes,
            None => queue.items[self.index(slot)].writes,
        }
    }

    /// Completes the footprint in a slot. A call that the search has not run is first forced through the
    /// model and undone, to get a footprint at all.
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
                let flight = &queue.flights.active[flight];
                // A call in flight has no sequence number yet, so no look is made for it.
                unfinished = Happening::Operation(Box::new(Operation {
                    seq: Seq(0),
                    call: Call::clone(&flight.call),
                    exited: flight.call.entered,
                    ret: Return::Never,
                    output: Output::None,
                    witness: None,
                    credentials: None,
                    after: Box::default(),
                }));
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
    /// Takes every call that overlaps the item at `index`, and comes after the index `surveyed`, to be its
    /// rival. This is for an item that is applied so early that the survey has no footprints of those calls
    /// to compare.
    pub(super) fn assume_rivals(&mut self, index: usize, surveyed: usize) {
        let later = (index + 1..self.items.len()).filter(|&later| self.overlap(index, later));
        let others: Vec<_> =
            self.overlapped_by(index).filter(|&earlier| earlier > surveyed).chain(later).collect();
        let (own, mut theirs) = (Rivals::unsurveyed(self.items[index].writes), WriteSet::default());
        for other in others {
            self.items[other].in_tree.add(own);
            theirs.add(self.items[other].writes);
        }
        let number = self.first + index as u64;
        for flight in self.flights.active.iter_mut().filter(|flight| flight.start <= number) {
            flight.in_tree.add(own);
            theirs.add(flight.writes);
        }
        self.flights.note_early(number, self.items[index].writes);
        self.items[index].in_tree.add(Rivals::unsurveyed(theirs));
    }
}
