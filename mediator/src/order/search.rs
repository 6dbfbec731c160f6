//! The bounded search for an order in which conflicting calls conform.

use model::Verdict;

use super::queue::Item;
use super::{Happening, Model, Queue, Survey};
use crate::writes::Kinds;

/// Later calls often show which of two orders was the real one, so this many are tried before a choice
/// is final.
const LOOKAHEAD: usize = 64;
/// The most items that are ordered at once.
const WINDOW: usize = 2048;
/// The most calls that are tried to get past one that does not conform.
const BUDGET: u32 = 2000;

/// A task lets go of its program and files some time before its exit is seen. A contradiction about
/// their use waits for this many items, or nanoseconds, to see if one is such an exit.
const EXIT_LOOKAHEAD: usize = 1024;
const EXIT_DELAY: u64 = 1_000_000_000;

impl Item {
    /// Whether its place in the order can matter.
    fn has_conflicts(&self) -> bool {
        self.is_rival || !self.rivals().is_empty() || self.writes.has(!Kinds::TREE) || self.seq().is_none()
    }

    /// Whether no other call could depend on its coming later. Then it goes as early as it conforms.
    fn is_harmless_early(&self) -> bool {
        matches!(self.happening, Happening::Operation(_))
            && !self.writes.has(!(Kinds::DESCRIPTORS | Kinds::USERS))
            && self.writes.descriptors & self.overlapping.descriptors == 0
            && !(self.writes.has(Kinds::USERS) && self.overlapping.has(Kinds::USERS))
    }
}

/// For each item, the later ones that may take effect before it, where that can matter.
struct Alternatives {
    offsets: Vec<u32>,
    later: Vec<u32>,
}

impl Alternatives {
    fn new(queue: &Queue, count: usize) -> Self {
        let matters = |index: usize| !queue.items[index].done && queue.items[index].has_conflicts();
        let pairs = queue.overlaps(count).filter(|&(earlier, later)| matters(earlier) && matters(later));
        let mut pairs: Vec<_> = pairs.map(|(earlier, later)| (earlier as u32, later as u32)).collect();
        pairs.sort_unstable();
        let offsets =
            (0..=count as u32).map(|index| pairs.partition_point(|pair| pair.0 < index) as u32).collect();
        Self { offsets, later: pairs.into_iter().map(|pair| pair.1).collect() }
    }

    fn of(&self, index: usize) -> &[u32] {
        &self.later[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }
}

impl Queue {
    /// Applies the items whose order can be settled. If `all`, no more will come.
    pub(crate) fn advance(&mut self, model: &mut impl Model, all: bool) {
        loop {
            let (ready, contended) = (self.ready(), self.contended());
            let count = ready.min(WINDOW + LOOKAHEAD);
            let is_past_contention =
                ready >= contended + LOOKAHEAD && ready == count && ready == self.items.len();
            let settled = match count {
                _ if all || contended == 0 || is_past_contention => count,
                count if count == WINDOW + LOOKAHEAD => WINDOW,
                _ => 0,
            };
            if settled == 0 {
                return;
            }
            self.meet_flights(count);
            let survey = Survey::make(model, self, count);
            let finished = if contended == 0 || self.items.iter().all(|item| item.rivals().is_empty()) {
                (0..settled).all(|index| self.commit(model, index, count, all))
            } else {
                self.apply_in_order(model, survey.as_ref(), settled, count, all)
            };
            self.trim();
            if !finished {
                return;
            }
        }
    }

    /// Applies at least the first `settled` items, in an order that suits the first `count`.
    fn apply_in_order<M: Model>(
        &mut self,
        model: &mut M,
        survey: Option<&Survey<M>>,
        settled: usize,
        count: usize,
        all: bool,
    ) -> bool {
        let alternatives = Alternatives::new(self, count);
        let first_open = |queue: &Self, from: usize| (from..settled).find(|&index| !queue.items[index].done);
        let mut head = first_open(self, 0);
        while let Some(start) = head {
            let (order, stuck) = Search::new(self, &alternatives).run(model, start, count);
            if let Some((survey, stuck)) = survey.zip(stuck) {
                self.items[stuck as usize].in_tree.exhausted_from =
                    survey.prove_impossible(model, self, &order, stuck as usize);
            }
            for index in order.into_iter().chain(stuck) {
                let Some(open) = head else { break };
                if !self.commit(model, index as usize, count, all) {
                    return false;
                }
                head = first_open(self, open);
            }
        }
        true
    }

    /// Applies an item for good, unless it must wait for later ones. The first `surveyed` items know their rivals.
    fn commit(&mut self, model: &mut impl Model, index: usize, surveyed: usize, all: bool) -> bool {
        let item = &self.items[index];
        let exits_soon = || {
            let is_soon = |later: &&Item| later.exited.0 < item.exited.0.saturating_add(EXIT_DELAY);
            let (exits, seen) =
                self.items.range(index..).take_while(is_soon).fold((false, 0), |(exits, seen), later| {
                    (exits || matches!(later.happening, Happening::Exit { .. }), seen + 1)
                });
            (exits || all || seen >= EXIT_LOOKAHEAD || index + seen < self.items.len()).then_some(exits)
        };
        let mut rivals = item.rivals();
        if index >= surveyed {
            rivals.add_anywhere(item.overlapping);
        }
        let is_done = item.done || model.commit(&item.happening, rivals, exits_soon);
        self.items[index].done = is_done;
        is_done
    }
}

/// A point at which the search chose an item, and may choose another.
struct Choice<C> {
    checkpoint: C,
    /// How many items were placed.
    depth: usize,
    /// The first item that was not.
    head: usize,
    /// What to try next: 0 is the head, and the rest count its alternatives.
    next: usize,
}

struct Search<'a> {
    queue: &'a Queue,
    alternatives: &'a Alternatives,
    placed: Vec<bool>,
    order: Vec<u32>,
}

impl<'a> Search<'a> {
    fn new(queue: &'a Queue, alternatives: &'a Alternatives) -> Self {
        Self {
            queue,
            alternatives,
            placed: queue.items.iter().map(|item| item.done).collect(),
            order: Vec::new(),
        }
    }

    /// Gives an order for the items from `head` to `count`. Failing that, it gives the order that gets the
    /// furthest, and the item that stops it.
    fn run<M: Model>(mut self, model: &mut M, mut head: usize, count: usize) -> (Vec<u32>, Option<u32>) {
        let mut choices: Vec<Choice<M::Checkpoint>> = Vec::new();
        let (mut best, mut budget) = ((Vec::new(), None), BUDGET);
        let result = 'search: loop {
            while head < count && self.placed[head] {
                head += 1;
            }
            if head == count {
                break (self.order, None);
            }
            self.place_harmless(model, head);
            if self.placed[head] {
                continue;
            }
            choices.push(Choice { checkpoint: model.checkpoint(), depth: self.order.len(), head, next: 0 });
            loop {
                let Some(choice) = choices.last_mut().filter(|_| budget > 0) else { break 'search best };
                budget -= u32::from(best.1.is_some_and(|stuck| choice.head <= stuck as usize));
                model.rewind(choice.checkpoint);
                self.unplace_to(choice.depth);
                head = choice.head;
                let index = match choice.next {
                    0 => Some(head),
                    next => self.alternatives.of(head).get(next - 1).map(|&index| index as usize),
                };
                choice.next += 1;
                let Some(index) = index else {
                    choices.pop();
                    continue;
                };
                let item = &self.queue.items[index];
                if index != head && (self.placed[index] || item.is_harmless_early()) {
                    continue;
                }
                if model.attempt(&item.happening, item.rivals()).is_ok() {
                    self.place(index);
                    break;
                }
                if index == head && best.1.is_none_or(|stuck| head > stuck as usize) {
                    best.0.clone_from(&self.order);
                    (best.1, budget) = (Some(head as u32), BUDGET);
                }
            }
        };
        model.end_trial();
        result
    }

    fn place_harmless(&mut self, model: &mut impl Model, head: usize) {
        let (queue, all) =
            (self.queue, self.alternatives.of(head).iter().map(|&index| index as usize).chain([head]));
        // A call may have found a descriptor free before another took it.
        let changing =
            |wanted| all.clone().filter(move |&index| (queue.items[index].writes.descriptors != 0) == wanted);
        for index in changing(false).chain(changing(true)) {
            let item = &queue.items[index];
            if !self.placed[index] && item.is_harmless_early() {
                let checkpoint = model.checkpoint();
                match model.attempt(&item.happening, item.rivals()) {
                    Ok(Verdict::Conforms) => self.place(index),
                    _ => model.rewind(checkpoint),
                }
            }
        }
    }

    fn place(&mut self, index: usize) {
        self.placed[index] = true;
        self.order.push(index as u32);
    }

    fn unplace_to(&mut self, depth: usize) {
        self.order.drain(depth..).for_each(|index| self.placed[index as usize] = false);
    }
}
