//! The calls that have entered and not returned.
//!
//! A server may have thousands of threads that wait in a call. To keep those from costing anything for each other call,
//! they are *parked*: what they may change is kept as one sum, and what has changed while they waited is worked out only
//! when one returns.

use rustc_hash::{FxHashMap, FxHashSet};
use trace::{Call, Pid, Tid, Time};

use super::Rivals;
use super::queue::{Item, Observer};
use crate::writes::{Kinds, LastWrites, WriteSet};

/// Items stop waiting for a call that has been in flight for this many nanoseconds, or while this many items ended.
const LONGEST_WAIT: u64 = 250_000_000;
const MOST_WAITING: u64 = 32_768;

/// With more flights than this, those that use no file are parked, which changes no verdict.
const FEW: usize = 8;
/// With more than this, so are those that only read the file tree. No survey then finds their rivals, so every call that
/// changes the tree while they wait counts as one.
const MANY: usize = 64;

/// A call that has entered and not returned.
#[derive(Debug)]
pub(super) struct Flight {
    pub(super) call: Box<Call>,
    pub(super) start: u64,
    pub(super) observer: Observer,
    pub(super) writes: WriteSet,
    /// The call takes no path, and no file behind its descriptor matters to the order.
    pub(super) is_off_tree: bool,
    /// The items that this call overlaps still wait for it.
    pub(super) awaited: bool,
    /// What may have been changed by the items that overlapped this call and have left the queue.
    pub(super) overlapping: WriteSet,
    /// Its rivals in the file tree, as a survey has found them.
    pub(super) in_tree: Rivals,
}

/// The parked flights of one process, or of all.
#[derive(Debug, Default)]
struct Sum {
    /// Each write set among them, and how many have it.
    writes: Vec<(WriteSet, usize)>,
    /// What the items of that process, or of all, have changed.
    seen: LastWrites,
}

impl Sum {
    fn add(&mut self, writes: WriteSet) {
        match self.writes.iter_mut().find(|known| known.0 == writes) {
            Some(known) => known.1 += 1,
            None => self.writes.push((writes, 1)),
        }
    }

    fn remove(&mut self, writes: WriteSet) {
        self.writes.retain_mut(|known| {
            known.1 -= usize::from(known.0 == writes);
            known.1 > 0
        });
    }

    fn all_writes(&self) -> WriteSet {
        self.writes.iter().map(|known| known.0).sum()
    }
}

#[derive(Debug, Default)]
pub(super) struct Flights {
    /// Those that are not parked, in the order of their starts.
    pub(super) active: Vec<Flight>,
    /// None of the active flights before this index is awaited.
    past_waiting: usize,
    /// The threads of the active flights.
    threads: FxHashSet<Tid>,
    /// Each with the number of the first item that it has not met by itself.
    parked: FxHashMap<Tid, (Flight, u64)>,
    of_all: Sum,
    by_process: FxHashMap<Pid, Sum>,
    /// Some processes share descriptors or directories with each other.
    pub(super) processes_share: bool,
}

impl Flights {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.active.is_empty() && self.parked.is_empty()
    }

    /// Adds a flight that starts no earlier than any other, of a thread that has none.
    pub(super) fn add(&mut self, flight: Flight) {
        self.threads.insert(flight.call.tid);
        self.active.push(flight);
    }

    /// Removes and returns the call that a thread has in flight.
    #[inline]
    pub(super) fn take(&mut self, tid: Tid) -> Option<Flight> {
        if !self.threads.remove(&tid) {
            return self.unpark(tid);
        }
        let at = self.active.iter().rposition(|flight| flight.call.tid == tid)?;
        self.past_waiting -= usize::from(at < self.past_waiting);
        Some(self.active.remove(at))
    }

    /// Stops waiting for the calls that are too old as the item with this number ends.
    pub(super) fn expire(&mut self, number: u64, time: Time) {
        while let Some(flight) = self.active.get_mut(self.past_waiting) {
            flight.awaited &= time.0.saturating_sub(flight.call.entered.0) < LONGEST_WAIT
                && number - flight.start < MOST_WAITING;
            if flight.awaited {
                break;
            }
            self.past_waiting += 1;
        }
    }

    /// The number of the first item that overlaps a call which it must wait for.
    pub(super) fn first_awaited(&self) -> Option<u64> {
        self.active[self.past_waiting..].iter().find(|flight| flight.awaited).map(|flight| flight.start)
    }

    /// The descriptors that the calls which are not waited for may change.
    pub(super) fn descriptors(&self) -> u64 {
        let given_up = self.active.iter().filter(|flight| !flight.awaited);
        given_up.fold(self.of_all.all_writes().descriptors, |bits, flight| bits | flight.writes.descriptors)
    }

    /// Records, on both sides, the overlaps between the calls in flight and the items from number `first` on.
    pub(super) fn meet<'a>(&mut self, first: u64, items: impl Iterator<Item = &'a mut Item>) {
        if self.active.len() > FEW {
            self.park(first);
        }
        let (share, parked_writes) = (self.processes_share, self.of_all.all_writes());
        for (item, number) in items.zip(first..) {
            let pid = item.observer.pid;
            for flight in self.active.iter_mut().take_while(|flight| flight.start <= number) {
                item.overlapping.add(item.observer.sees(flight.observer.pid, flight.writes, share));
                flight.overlapping.add(flight.observer.sees(pid, item.writes, share));
            }
            if !self.parked.is_empty() {
                item.overlapping.add(item.observer.sees_elsewhere(parked_writes, share));
                self.of_all.seen.note(number, item.writes);
                if let Some(own) = self.by_process.get_mut(&pid) {
                    item.overlapping.add(item.observer.sees(pid, own.all_writes(), share));
                    own.seen.note(number, item.writes);
                }
            }
        }
    }

    /// Tells the parked flights of an item that is applied before it has met them.
    pub(super) fn note_early(&mut self, number: u64, writes: WriteSet) {
        self.of_all.seen.note(number, writes);
    }

    /// Parks what can be, among the flights that overlap every item from number `first` on.
    fn park(&mut self, first: u64) {
        let are_many = self.active.len() + self.parked.len() > MANY;
        let can_be_parked = |flight: &mut Flight| {
            !flight.awaited
                && flight.start <= first
                && (flight.is_off_tree || are_many)
                && !flight.writes.has(Kinds::TREE)
        };
        for flight in self.active.extract_if(.., can_be_parked) {
            self.threads.remove(&flight.call.tid);
            self.of_all.add(flight.writes);
            self.by_process.entry(flight.observer.pid).or_default().add(flight.writes);
            self.parked.insert(flight.call.tid, (flight, first));
            self.past_waiting = 0;
        }
    }

    fn unpark(&mut self, tid: Tid) -> Option<Flight> {
        let (mut flight, since) = self.parked.remove(&tid)?;
        let (observer, share) = (flight.observer, self.processes_share);
        let own = self.by_process.get_mut(&observer.pid)?;
        let mut missed = observer.sees_elsewhere(self.of_all.seen.since(since), share);
        missed.add(observer.sees(observer.pid, own.seen.since(since), share));
        flight.overlapping.add(missed);
        if !flight.is_off_tree {
            // It changes nothing itself, so a doubt about its way to a scope goes no further.
            flight.in_tree.add(Rivals { leave_scope: missed.has(Kinds::TREE), ..Rivals::unsurveyed(missed) });
        }
        self.of_all.remove(flight.writes);
        own.remove(flight.writes);
        if own.writes.is_empty() {
            self.by_process.remove(&observer.pid);
        }
        Some(flight)
    }

    /// Assumes that unseen calls may have changed anything while these ran. Returns the earliest start among them.
    pub(super) fn suspect_anything(&mut self) -> Option<u64> {
        let all = self.active.iter_mut().chain(self.parked.values_mut().map(|parked| &mut parked.0));
        let suspect = |flight: &mut Flight| {
            flight.overlapping = WriteSet::ALL;
            flight.in_tree.add_anywhere(WriteSet::ALL);
            flight.start
        };
        all.map(suspect).min()
    }
}
