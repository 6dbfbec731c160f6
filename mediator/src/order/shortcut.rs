//! Applying overlapping calls without a search, for as long as their forecasts show that the order is certain or does not
//! matter.
//!
//! The *head* is the first item that has not been applied. Each later item that overlaps it was in flight when it ended, so
//! the earlier calls of that item's thread have all been applied. Its forecast can therefore be made now. It holds unless
//! another of those items can lead the call elsewhere, and until something is applied that it conflicts with.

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
        // A call in flight has no result yet, so nothing is certain about the descriptors that it may change.
        let uncertain = self.flights.descriptors();
        (0..ready).try_for_each(|head| {
            if self.items[head].done { Ok(()) } else { self.apply_head(model, head, ready, uncertain) }
        })
    }

    fn apply_head(
        &mut self,
        model: &mut impl Model,
        head: usize,
        ready: usize,
        uncertain: u64,
    ) -> Result<(), Halt> {
        if let Some(closer) = self.find_closer(model, head).ok_or(Halt::NeedsSearch)? {
            if closer >= ready {
                return Err(Halt::Waits);
            }
            self.apply_if_it_fits(model, closer, uncertain).ok_or(Halt::NeedsSearch)?;
        }
        self.apply_if_it_fits(model, head, uncertain).ok_or(Halt::NeedsSearch)
    }

    /// The item that must come just before the head, if there is one. `None` if the forecasts leave the order open.
    fn find_closer(&mut self, model: &mut impl Model, head: usize) -> Option<Option<usize>> {
        let count = self.items[head].later.len();
        (count <= MOST_OVERLAPPING).then_some(())?;
        let later = |queue: &Self, at: usize| head + queue.items[head].later[at] as usize;
        let mut closer = None;
        for at in 0..count {
            let other = later(self, at);
            match self.relation(model, head, other)? {
                Relation::First => {}
                Relation::Second if closer.is_none() => closer = Some(other),
                Relation::Second | Relation::Open => return None,
            }
        }
        if let Some(closer) = closer {
            // It took effect before the head ended, so only the calls that overlap the head can have come before it.
            for at in 0..count {
                let other = later(self, at);
                (other == closer || self.relation(model, closer, other)? == Relation::First).then_some(())?;
            }
        }
        Some(closer)
    }

    /// How one item stands to another that overlaps it. `None` if a forecast is needed and cannot be made.
    fn relation(&mut self, model: &mut impl Model, one: usize, other: usize) -> Option<Relation> {
        if self.items[other].done || !self.may_affect_each_other(one, other) {
            return Some(Relation::First);
        }
        let (one, other) = (self.forecast(model, one)?, self.forecast(model, other)?);
        Some(self.forecasts.all[one].relation_to(&self.forecasts.all[other]))
    }

    /// The index of an item's forecast, which is made if need be. `None` if there is none that holds.
    fn forecast(&mut self, model: &mut impl Model, index: usize) -> Option<usize> {
        let (number, item, Forecasts { made, all, free }) =
            (self.first + index as u64, &self.items[index], &mut self.forecasts);
        let at = if let Some(&(_, at)) = made.iter().find(|made| made.0 == number) {
            at
        } else {
            let at = free.pop().unwrap_or_else(|| {
                all.push(Forecast::default());
                all.len() - 1
            });
            // If this fails, a search follows, and that clears them all.
            made.push((number, at));
            model.forecast(&item.happening, item.writes, &mut all[at])?;
            // All of them are of calls that were under way when the head ended.
            let are_apart = |other: &Forecast| !all[at].disturbs(other) && !other.disturbs(&all[at]);
            made.iter().all(|other| other.1 == at || are_apart(&all[other.1])).then_some(at)?
        };
        (!all[at].may_be_diverted_by(item.overlapping)).then_some(at)
    }

    fn apply_if_it_fits(&mut self, model: &mut impl Model, index: usize, uncertain: u64) -> Option<()> {
        let (item, number) = (&self.items[index], self.first + index as u64);
        (item.in_tree.is_empty() && !item.is_rival).then_some(())?;
        let mut rivals = item.rivals();
        // Each call that overlaps it and uses one of its descriptors has been shown to come before it or after it.
        if item.start >= self.searched_until && !item.has_missed_items {
            rivals.near.descriptors &= uncertain;
        }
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
