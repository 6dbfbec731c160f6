//! Applying overlapping calls without a search, for as long as their forecasts show that the order is certain or does not
//! matter.
//!
//! The *head* is the first item that has not been applied. Each later item that overlaps it was in flight when it ended, so
//! the earlier calls of that item's thread have all been applied. Its forecast can therefore be made now. It holds unless
//! another of those items can lead the call elsewhere, and until something is applied that it conflicts with.

use super::queue::Item;
use super::{Model, Queue};
use crate::forecast::{Forecast, Relation};
use crate::writes::Kinds;

/// The forecasts of the items that are about to be applied.
#[derive(Debug, Default)]
pub(super) struct Forecasts {
    /// The numbers of the items that have one, each with its index in `all`.
    made: Vec<(u64, usize)>,
    all: Vec<Forecast>,
    free: Vec<usize>,
}

/// With more calls than this in flight at once, comparing each with each costs more than a search.
const MOST_OVERLAPPING: usize = 128;

#[derive(Clone, Copy)]
struct Head {
    index: usize,
    /// The bits of the descriptors that calls in flight may change. They have no result yet, so nothing is certain there.
    uncertain: u64,
}

/// Why the shortcut cannot apply the head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Halt {
    /// It comes after an item that still waits for a call in flight.
    Waits,
    NeedsSearch,
}

impl Forecasts {
    /// The state has changed in a way that they may not have foreseen.
    pub(super) fn clear(&mut self) {
        self.free.extend(self.made.drain(..).map(|made| made.1));
    }

    fn drop_one(&mut self, number: u64) {
        if let Some(at) = self.made.iter().position(|made| made.0 == number) {
            self.free.push(self.made.swap_remove(at).1);
        }
    }
}

impl Queue {
    /// Applies the first `ready` items, up to one that it cannot.
    pub(super) fn take_shortcut(&mut self, model: &mut impl Model, ready: usize) -> Result<(), Halt> {
        let uncertain = self.flights.descriptors();
        (0..ready).try_for_each(|index| {
            if self.items[index].done {
                Ok(())
            } else {
                self.apply_head(model, Head { index, uncertain }, ready)
            }
        })
    }

    fn apply_head(&mut self, model: &mut impl Model, head: Head, ready: usize) -> Result<(), Halt> {
        if let Some(closer) = self.find_closer(model, head).ok_or(Halt::NeedsSearch)? {
            if closer >= ready {
                return Err(Halt::Waits);
            }
            self.apply_if_it_fits(model, head, closer).ok_or(Halt::NeedsSearch)?;
        }
        self.apply_if_it_fits(model, head, head.index).ok_or(Halt::NeedsSearch)
    }

    /// The item that must come just before the head, if there is one. `None` if the forecasts leave the order open.
    fn find_closer(&mut self, model: &mut impl Model, head: Head) -> Option<Option<usize>> {
        let count = self.items[head.index].later.len();
        (count <= MOST_OVERLAPPING).then_some(())?;
        let mut closer = None;
        for at in 0..count {
            let other = self.later(head, at);
            match self.relation(model, head, head.index, other)? {
                Relation::First => {}
                Relation::Second if closer.is_none() => closer = Some(other),
                Relation::Second | Relation::Open => return None,
            }
        }
        if let Some(closer) = closer {
            // It took effect before the head ended, so only the calls that overlap the head can have come before it.
            for at in 0..count {
                let other = self.later(head, at);
                (other == closer || self.relation(model, head, closer, other)? == Relation::First)
                    .then_some(())?;
            }
        }
        Some(closer)
    }

    /// The index of one of the later items that overlap the head.
    fn later(&self, head: Head, at: usize) -> usize {
        head.index + self.items[head.index].later[at] as usize
    }

    /// How one item stands to another that overlaps it. `None` if a forecast is needed and cannot be made.
    fn relation(&mut self, model: &mut impl Model, head: Head, one: usize, other: usize) -> Option<Relation> {
        if self.items[other].done || !self.may_affect_each_other(one, other) {
            return Some(Relation::First);
        }
        let (one, other) = (self.firm_forecast(model, head, one)?, self.firm_forecast(model, head, other)?);
        Some(self.forecasts.all[one].relation_to(&self.forecasts.all[other]))
    }

    /// The index of an item's forecast. `None` if a call that came before the head ended may have led it to other files.
    fn firm_forecast(&mut self, model: &mut impl Model, head: Head, index: usize) -> Option<usize> {
        let (at, item) = (self.forecast(model, index)?, &self.items[index]);
        (!item.overlapping.has(Kinds::DIRECTORIES | Kinds::CREDENTIALS)).then_some(())?;
        let at_stake = self.forecasts.all[at].descriptors_at_stake(item.overlapping);
        if at_stake != 0 {
            (at_stake & self.unordered_descriptors(head, item) == 0).then_some(())?;
            // Mostly, another thread took the number after this one had closed it. A forecast of each call on that number
            // shows whether one of them closed it meanwhile.
            for other in 0..self.items[head.index].later.len() {
                let other = self.later(head, other);
                let Item { done, writes, .. } = self.items[other];
                if !done && writes.descriptors & at_stake != 0 && self.may_affect_each_other(index, other) {
                    self.forecast(model, other)?;
                }
            }
        }
        Some(at)
    }

    /// The bits of the descriptors on which calls may overlap an item, without the shortcut comparing the two.
    fn unordered_descriptors(&self, head: Head, item: &Item) -> u64 {
        if item.start >= self.searched_until && !item.has_missed_items { head.uncertain } else { u64::MAX }
    }

    /// The index of an item's forecast, which is made if need be. `None` if there is none, or if it conflicts with another.
    fn forecast(&mut self, model: &mut impl Model, index: usize) -> Option<usize> {
        let (number, item, Forecasts { made, all, free }) =
            (self.first + index as u64, &self.items[index], &mut self.forecasts);
        if let Some(&(_, at)) = made.iter().find(|made| made.0 == number) {
            return Some(at);
        }
        let at = free.pop().unwrap_or_else(|| {
            all.push(Forecast::default());
            all.len() - 1
        });
        // If this fails, a search follows, and that clears them all.
        made.push((number, at));
        model.forecast(&item.happening, item.writes, &mut all[at])?;
        // All of them are of calls that were under way when the head ended.
        let are_apart = |other: &Forecast| !all[at].disturbs(other) && !other.disturbs(&all[at]);
        made.iter().all(|other| other.1 == at || are_apart(&all[other.1])).then_some(at)
    }

    fn apply_if_it_fits(&mut self, model: &mut impl Model, head: Head, index: usize) -> Option<()> {
        let (item, number) = (&self.items[index], self.first + index as u64);
        (item.in_tree.is_empty() && !item.is_rival).then_some(())?;
        let mut rivals = item.rivals();
        // Each other call that overlaps it and uses one of its descriptors has been shown to come before it or after it.
        rivals.near.descriptors &= self.unordered_descriptors(head, item);
        let has_conformed = model.commit_if_it_fits(&item.happening, rivals)?;
        // These have no forecast, and may change what others rest on.
        let is_rare =
            item.seq().is_none() || item.writes.has(!(Kinds::TREE | Kinds::DESCRIPTORS | Kinds::USERS));
        if has_conformed && !is_rare {
            self.forecasts.drop_one(number)
        } else {
            self.forecasts.clear()
        }
        self.items[index].done = true;
        self.skipped_search += 1;
        Some(())
    }
}
