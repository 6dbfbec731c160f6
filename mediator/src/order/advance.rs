//! Deciding how many items of the queue can be ordered now, and applying those for good.

use super::queue::Item;
use super::search::{Found, Search};
use super::shortcut::Halt;
use trace::Op;

use super::{Ending, Happening, Model, Queue, Survey};
use crate::writes::Kinds;

/// Later calls often show which of two orders was the real one, so this many are tried before a choice
/// is final.
const LOOKAHEAD: usize = 64;
/// The most items that are ordered at once.
const WINDOW: usize = 2048;
/// The size of a search that comes after a stretch without one. Each that follows closely on another is twice as large.
const FIRST_WINDOW: usize = 128;

/// A task releases its program and its open files some time before its exit shows in the trace. So a
/// contradiction about who runs or writes a file waits for up to this many items, or nanoseconds, in case an
/// exit follows that explains it.
const EXIT_LOOKAHEAD: usize = 1024;
const EXIT_DELAY: u64 = 1_000_000_000;

impl Queue {
    /// Applies the items whose order can be settled. `all` means that no item is to wait for later ones.
    pub(crate) fn advance<M: Model>(&mut self, model: &mut M, survey: &mut Survey<M::Footprint>, all: bool) {
        loop {
            let (ready, contended) = (self.ready(), self.contended());
            if ready == 0 {
                return;
            }
            if contended != 0 && self.due_search.is_none() {
                self.meet_flights(ready);
                let halt = if self.meets_flight_in_tree(ready) {
                    Some(Halt::NeedsSearch)
                } else {
                    self.take_shortcut(model, ready).err()
                };
                self.trim(ready);
                if halt != Some(Halt::NeedsSearch) {
                    return;
                }
                let grown = if self.skipped_search >= FIRST_WINDOW { 0 } else { 2 * self.last_search };
                self.due_search = Some(grown.clamp(FIRST_WINDOW, WINDOW));
                continue;
            }
            self.forecasts.clear();
            let window = self.due_search.unwrap_or(WINDOW);
            let count = ready.min(window + LOOKAHEAD);
            let is_past_contention =
                ready >= contended + LOOKAHEAD && ready == count && ready == self.items.len();
            let settled = match count {
                _ if all || contended == 0 || is_past_contention => count,
                count if count == window + LOOKAHEAD => window,
                _ => 0,
            };
            if settled == 0 {
                return;
            }
            self.meet_flights(count);
            let finished = if contended == 0 && !self.meets_flight_in_tree(count) {
                (0..settled).all(|index| self.commit(model, index, all))
            } else {
                survey.begin(self, count);
                let finished = self.apply_in_order(model, survey, settled, all);
                let last =
                    (0..survey.items()).map(|slot| survey.index(slot)).rfind(|&index| self.items[index].done);
                self.searched_until =
                    self.searched_until.max(last.map_or(0, |last| self.first + last as u64 + 1));
                finished
            };
            if finished && self.due_search.take().is_some() {
                (self.last_search, self.skipped_search) = (window, 0);
            }
            self.trim(count);
            if !finished {
                return;
            }
        }
    }

    /// Whether one of the first `count` items overlaps a call in flight, where one of the two may change the
    /// file tree.
    fn meets_flight_in_tree(&self, count: usize) -> bool {
        self.flights.active.iter().filter(|flight| !flight.is_off_tree).any(|flight| {
            let mut items = self.items.iter().take(count).skip(self.index(flight.start));
            items.any(|item| item.writes.has(Kinds::TREE) || flight.writes.has(Kinds::TREE))
        })
    }

    /// Applies at least the first `settled` items, in an order that also suits the survey's later items.
    /// Returns false if it stopped at an item that must wait.
    fn apply_in_order<M: Model>(
        &mut self,
        model: &mut M,
        survey: &mut Survey<M::Footprint>,
        settled: usize,
        all: bool,
    ) -> bool {
        let first_open = |queue: &Self, from: usize| (from..settled).find(|&index| !queue.items[index].done);
        let (mut head, mut surveyed) = (first_open(self, 0), 0);
        while let Some(first) = head {
            let Found { mut order, stuck } = Search::new(model, self, survey, surveyed).run(first);
            let last = stuck.unwrap_or(survey.count - 1);
            survey.find_rivals(model, self, &order, (first, last));
            model.end_trial();
            let mut end = settled;
            match stuck {
                // The search was stuck here for the first time. Apply only the items well before it, and
                // search the others again now that their conflicts are known.
                Some(stuck) if stuck >= surveyed => {
                    (end, surveyed) = (stuck.saturating_sub(LOOKAHEAD), stuck + 1)
                }
                Some(stuck) => {
                    self.items[stuck].in_tree.exhausted_from =
                        survey.prove_impossible(model, self, &order, stuck);
                    order.push(stuck);
                }
                None => {}
            }
            let goes_on = order.into_iter().map(|slot| survey.index(slot)).all(|index| {
                let Some(open) = head.filter(|&open| open < end) else { return true };
                if index > last {
                    self.assume_rivals(index, last);
                }
                let is_done = self.commit(model, index, all);
                head = first_open(self, open);
                is_done
            });
            survey.note_applied(self);
            if !goes_on {
                return false;
            }
        }
        true
    }

    /// Applies an item for good. Returns false if the item must first wait to see whether a task exits soon.
    fn commit(&mut self, model: &mut impl Model, index: usize, all: bool) -> bool {
        let item = &self.items[index];
        let exits_soon = |ending: Ending| {
            let is_soon = |later: &&Item| later.exited.0 < item.exited.0.saturating_add(EXIT_DELAY);
            let (mut exits, mut seen, mut is_announced) = (false, 0, false);
            for later in self.items.range(index..).take_while(is_soon) {
                exits |= matches!(later.happening, Happening::Exit { .. })
                    && (ending == Ending::Any || !is_announced);
                is_announced =
                    matches!(&later.happening, Happening::Operation(last) if last.call.op() == Op::Exit);
                seen += 1;
            }
            (exits || all || seen >= EXIT_LOOKAHEAD || index + seen < self.items.len()).then_some(exits)
        };
        let is_done = item.done || model.commit(&item.happening, item.rivals(), exits_soon);
        self.items[index].done = is_done;
        is_done
    }
}
