//! The bounded search for an order in which overlapping calls conform.

use model::Verdict;
use trace::Environment;

use super::reach::Changes;
use super::{Happening, Item, Queue, Sequencer};
use crate::ModelTraceConsumer;
use crate::translator::Mark;

/// Later calls often show which of two orders was the real one, so this many are tried before a choice
/// is final.
const LOOKAHEAD: usize = 64;
/// The most items that are ordered at once.
const WINDOW: usize = 2048;
/// The most calls that are tried to get past one that does not conform.
const BUDGET: u32 = 2000;

/// For each item, the later ones that may take effect before it.
struct Overlaps {
    offsets: Vec<u32>,
    later: Vec<u32>,
}

impl Overlaps {
    fn new(queue: &Queue, count: usize) -> Self {
        let mut pairs = Vec::new();
        for (index, item) in queue.items.iter().enumerate().filter(|(_, item)| !item.done) {
            let start = item.start.saturating_sub(queue.first) as usize;
            let earlier =
                (start..index.min(count)).filter(|&earlier| queue.items[earlier].exited >= item.entered);
            pairs.extend(earlier.map(|earlier| (earlier as u32, index as u32)));
        }
        pairs.sort_unstable();
        let offsets =
            (0..=count as u32).map(|index| pairs.partition_point(|pair| pair.0 < index) as u32).collect();
        Self { offsets, later: pairs.into_iter().map(|pair| pair.1).collect() }
    }

    fn of(&self, index: usize) -> &[u32] {
        &self.later[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }
}

impl Item {
    /// Whether no other call could depend on its coming later. Then it goes as early as it conforms.
    fn is_harmless_early(&self) -> bool {
        matches!(self.happening, Happening::Operation(_))
            && (self.reach.changes - Changes::DESCRIPTORS - Changes::USERS).is_empty()
            && self.reach.descriptors & self.rivals.descriptors == 0
            && !(self.reach.changes & self.rivals.changes).contains(Changes::USERS)
    }
}

/// A point at which the search chose an item, and may choose another.
struct Choice {
    mark: Mark,
    /// How many items were placed.
    depth: usize,
    /// The first item that was not.
    head: usize,
    /// What to try next: 0 is the head, and the rest count those that overlap it.
    next: usize,
}

struct Search<'a> {
    queue: &'a Queue,
    overlaps: &'a Overlaps,
    placed: Vec<bool>,
    order: Vec<u32>,
}

impl Search<'_> {
    fn place(&mut self, index: usize) {
        self.placed[index] = true;
        self.order.push(index as u32);
    }

    fn unplace_to(&mut self, depth: usize) {
        self.order.drain(depth..).for_each(|index| self.placed[index as usize] = false);
    }
}

impl<C: ModelTraceConsumer, E: Environment> Sequencer<C, E> {
    /// Translates the items whose order can be settled. If `all`, no more will come.
    pub(crate) fn advance(&mut self, queue: &mut Queue, all: bool) {
        loop {
            let (ready, contended) = (queue.ready(), queue.contended());
            let count = ready.min(WINDOW + LOOKAHEAD);
            let settled = if all
                || contended == 0
                || ready >= contended + LOOKAHEAD && ready == count && ready == queue.len()
            {
                count
            } else if count == WINDOW + LOOKAHEAD {
                WINDOW
            } else {
                return;
            };
            if settled == 0 {
                return;
            }
            queue.meet_flights(count);
            let finished = if contended == 0 {
                self.apply_in_turn(queue, settled, all)
            } else {
                self.apply_in_order(queue, settled, count, all)
            };
            queue.trim();
            if !finished {
                return;
            }
        }
    }

    fn apply_in_turn(&mut self, queue: &mut Queue, count: usize, all: bool) -> bool {
        (0..count).all(|index| self.commit(queue, index, all))
    }

    /// Applies at least the first `settled` items, in an order that suits the first `count`.
    fn apply_in_order(&mut self, queue: &mut Queue, settled: usize, count: usize, all: bool) -> bool {
        let overlaps = Overlaps::new(queue, count);
        let mut head = 0;
        while head < settled {
            let (order, stuck) = self.search(queue, &overlaps, head, count);
            for index in order.into_iter().chain(stuck) {
                while head < settled && queue.items[head].done {
                    head += 1;
                }
                if head == settled {
                    return true;
                }
                if !self.commit(queue, index as usize, all) {
                    return false;
                }
            }
            while head < settled && queue.items[head].done {
                head += 1;
            }
        }
        true
    }

    /// Gives an order for the items from `head` to `count`. Failing that, it gives the order that gets the
    /// furthest, and the item that stops it.
    fn search(
        &mut self,
        queue: &Queue,
        overlaps: &Overlaps,
        mut head: usize,
        count: usize,
    ) -> (Vec<u32>, Option<u32>) {
        let placed = queue.items.iter().map(|item| item.done).collect();
        let mut search = Search { queue, overlaps, placed, order: Vec::new() };
        let mut choices: Vec<Choice> = Vec::new();
        let (mut best, mut budget) = ((Vec::new(), None), BUDGET);
        let result = 'search: loop {
            while head < count && search.placed[head] {
                head += 1;
            }
            if head == count {
                break (search.order, None);
            }
            self.place_harmless(&mut search, head);
            if search.placed[head] {
                continue;
            }
            choices.push(Choice { mark: self.translator.mark(), depth: search.order.len(), head, next: 0 });
            loop {
                let Some(choice) = choices.last_mut().filter(|_| budget > 0) else { break 'search best };
                budget -= u32::from(best.1.is_some_and(|stuck| choice.head <= stuck as usize));
                self.translator.rewind(choice.mark);
                search.unplace_to(choice.depth);
                head = choice.head;
                let index = if choice.next == 0 {
                    Some(head)
                } else {
                    overlaps.of(head).get(choice.next - 1).map(|&index| index as usize)
                };
                choice.next += 1;
                let Some(index) = index else {
                    choices.pop();
                    continue;
                };
                let item = &queue.items[index];
                if index != head && (search.placed[index] || item.is_harmless_early()) {
                    continue;
                }
                if self.attempt(item).is_ok() {
                    search.place(index);
                    break;
                }
                if index == head && best.1.is_none_or(|stuck| head > stuck as usize) {
                    best.0.clone_from(&search.order);
                    (best.1, budget) = (Some(head as u32), BUDGET);
                }
            }
        };
        self.translator.abandon_trial();
        result
    }

    fn place_harmless(&mut self, search: &mut Search<'_>, head: usize) {
        let (queue, all) =
            (search.queue, search.overlaps.of(head).iter().map(|&index| index as usize).chain([head]));
        // A call may have found a descriptor free before another took it.
        let changing =
            |wanted| all.clone().filter(move |&index| (queue.items[index].reach.descriptors != 0) == wanted);
        for index in changing(false).chain(changing(true)) {
            let item = &queue.items[index];
            if !search.placed[index] && item.is_harmless_early() {
                let mark = self.translator.mark();
                match self.attempt(item) {
                    Ok(Verdict::Conforms) => search.place(index),
                    _ => self.translator.rewind(mark),
                }
            }
        }
    }
}
