//! The queue in which calls wait until the calls that overlap them have ended.
//!
//! A call that has entered and not yet returned is a [`Flight`]. When it returns it *lands*, and becomes an
//! [`Item`].

use std::collections::VecDeque;

use linux_raw_sys::general::{CLONE_FILES, CLONE_FS, CLONE_THREAD};
use smallvec::SmallVec;
use trace::{Arg, Call, Op, Operation, Pid, Seq, Spawn, Tid, Time};

use super::flights::{Flight, Flights};
use super::shortcut::Forecasts;
use super::{Happening, Rivals};
use crate::writes::{Kinds, WriteSet};

/// Whether a call was under way when tracing began, so that the first reading of its task may show its effect.
fn began_untraced(entered: Time, exited: Time) -> bool {
    entered == Time(0) && exited != Time(0)
}

/// Whether a path has a number for a name, and goes on with one of the links in a process's directory.
fn enters_process(path: &[u8]) -> bool {
    let mut is_in_process = false;
    path.split(|&byte| byte == b'/').filter(|name| !matches!(*name, b"" | b".")).any(|name| {
        let was_in_process = std::mem::replace(&mut is_in_process, name.iter().all(u8::is_ascii_digit));
        was_in_process && matches!(name, b"cwd" | b"root" | b"fd")
    })
}

/// A call's process, and which changes by other tasks can affect the call.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Observer {
    pub(super) pid: Pid,
    /// The call depends on who else runs or writes a file. Only a call that starts to run or write one does.
    minds_users: bool,
    /// A path of the call seems to lead through `cwd`, `root` or `fd` in /proc/PID.
    looks_into_others: bool,
}

impl Observer {
    fn of(call: &Call, op: Op<'_>, writes: WriteSet) -> Self {
        Self {
            pid: call.pid,
            minds_users: matches!(op, Op::Exec { .. } | Op::Truncate { .. })
                || (matches!(op, Op::Open { .. }) && writes.has(Kinds::USERS)),
            looks_into_others: call
                .args
                .iter()
                .any(|arg| matches!(arg, Arg::Bytes(text) if enters_process(text))),
        }
    }

    /// The part of `writes`, made by process `pid`, that can affect this call. `share` says that some
    /// processes share descriptors or directories with each other.
    #[inline]
    pub(super) fn sees(self, pid: Pid, writes: WriteSet, share: bool) -> WriteSet {
        self.sees_elsewhere(writes, share || pid == self.pid)
    }

    /// The same for another process.
    #[inline]
    pub(super) fn sees_elsewhere(self, writes: WriteSet, share: bool) -> WriteSet {
        let mut unseen = Kinds::empty();
        unseen.set(Kinds::PRIVATE, !share && !self.looks_into_others);
        unseen.set(Kinds::USERS, !self.minds_users);
        writes.without(unseen)
    }
}

/// A happening in the queue, with what is known of the calls that overlap it.
///
/// Items are numbered in the order in which they ended. An item overlaps each earlier item from number
/// `start` on, unless the times show that the earlier one ended before it began.
#[derive(Debug)]
pub(super) struct Item {
    pub(super) happening: Happening,
    pub(super) start: u64,
    pub(super) entered: Time,
    pub(super) exited: Time,
    pub(super) observer: Observer,
    /// How far behind it in the queue each later item is that overlaps it.
    pub(super) later: SmallVec<[u32; 4]>,
    /// Some items that overlap it left the queue while it was in flight.
    pub(super) has_missed_items: bool,
    /// What this item may change.
    pub(super) writes: WriteSet,
    /// What the calls that overlap this item may change, as far as that can affect it.
    pub(super) overlapping: WriteSet,
    /// Its rivals in the file tree, as a survey has found them.
    pub(super) in_tree: Rivals,
    /// A survey has found that it changes what another call relies on.
    pub(super) is_rival: bool,
    /// It has been applied, ahead of items that ended before it.
    pub(super) done: bool,
}

impl Item {
    fn new(happening: Happening, observer: Observer, entered: Time, exited: Time) -> Self {
        let (writes, overlapping, in_tree) = Default::default();
        Self {
            happening,
            start: 0,
            entered,
            exited,
            observer,
            later: SmallVec::new(),
            has_missed_items: false,
            writes,
            overlapping,
            in_tree,
            is_rival: false,
            done: false,
        }
    }

    /// All the item's rivals. Those outside the file tree need no survey, because the arguments alone show
    /// what two calls share there: a descriptor has a number, and a task has only one umask, one working
    /// directory and so on.
    pub(super) fn rivals(&self) -> Rivals {
        let mut rivals = self.in_tree;
        rivals.near.add(self.overlapping.without(Kinds::TREE));
        rivals
    }

    /// Assumes that unseen calls may have changed anything while this item ran.
    fn suspect_anything(&mut self) {
        self.overlapping = WriteSet::ALL;
        self.in_tree.add_anywhere(WriteSet::ALL);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    pub(super) items: VecDeque<Item>,
    /// The number of the first item.
    pub(super) first: u64,
    pub(super) flights: Flights,
    /// The calls that have created a task and not yet returned, each by its thread and its time of entry.
    spawned: Vec<(Tid, Time)>,
    /// One more than the number of the last item that is *contended*: it, or an item that it overlaps, can be
    /// affected by an overlapping call.
    contended_until: u64,
    pub(super) forecasts: Forecasts,
    /// The size of the next search, while the shortcut cannot get past the first item.
    pub(super) due_search: Option<usize>,
    /// The size of the last search, and how many items have been applied without one since.
    pub(super) last_search: usize,
    pub(super) skipped_search: usize,
    /// No item from this number on has been applied by a search.
    pub(super) searched_until: u64,
}

impl Queue {
    fn next(&self) -> u64 {
        self.first + self.items.len() as u64
    }

    /// Whether the next operation can skip the queue, because it overlaps nothing and nothing waits before
    /// it.
    #[inline]
    pub(crate) fn lets_pass(&self, operation: &Operation) -> bool {
        self.items.is_empty()
            && self.flights.is_empty()
            && self.spawned.is_empty()
            && !began_untraced(operation.call.entered, operation.exited)
    }

    /// Notes that a call has entered and not yet returned.
    pub(crate) fn announce(&mut self, call: &Call) {
        self.flights.take(call.tid);
        let op = call.op();
        if op == Op::Harmless {
            return;
        }
        // These calls may block for any length of time, and change at most descriptors, so nothing waits for
        // them.
        let blocks = matches!(
            op,
            Op::OpenNameless { .. } | Op::GetDescriptors { .. } | Op::Ioctl { .. } | Op::Ring(_)
        ) || matches!(op, Op::Data(request) if request.may_block() || call.watched.is_empty());
        // A call that has created its task has done its work, however long it then waits for the child.
        let has_spawned = self.spawned.contains(&(call.tid, call.entered));
        let writes = WriteSet::of(op, None);
        self.flights.add(Flight {
            call: Box::new(call.clone()),
            start: self.next(),
            observer: Observer::of(call, op, writes),
            writes,
            is_off_tree: blocks || matches!(op, Op::Fork { .. } | Op::Data(_)),
            awaited: !blocks && !has_spawned,
            overlapping: WriteSet::default(),
            in_tree: Rivals::default(),
        });
    }

    /// Removes and returns the call that a thread has in flight.
    fn land(&mut self, tid: Tid) -> Option<Flight> {
        self.spawned.retain(|spawned| spawned.0 != tid);
        self.flights.take(tid)
    }

    pub(crate) fn push_operation(&mut self, operation: Box<Operation>) {
        let (call, writes) = (&operation.call, WriteSet::of_operation(&operation));
        let flight = self.land(call.tid);
        let observer =
            flight.as_ref().map_or_else(|| Observer::of(call, call.op(), writes), |flight| flight.observer);
        let (entered, exited) = (call.entered, operation.exited);
        self.push(
            Item { writes, ..Item::new(Happening::Operation(operation), observer, entered, exited) },
            flight.as_ref(),
        );
    }

    /// Adds the start of a task. The parent's call may go on until the child execs or ends, but it has done
    /// its work by now, so nothing waits for it any longer.
    pub(crate) fn push_spawn(&mut self, spawn: Spawn) {
        let flags = spawn.flags as u32;
        self.flights.processes_share |= flags & (CLONE_FILES | CLONE_FS) != 0 && flags & CLONE_THREAD == 0;
        let flight = self.land(spawn.parent);
        self.spawned.push((spawn.parent, spawn.entered));
        let observer = flight
            .as_ref()
            .map_or(Observer { pid: spawn.pid, ..Observer::default() }, |flight| flight.observer);
        self.push(Item::new(Happening::Spawn(spawn), observer, spawn.entered, spawn.time), flight.as_ref());
        let (rest, start) = (flight.filter(|flight| !flight.writes.is_empty()), self.next());
        rest.into_iter().for_each(|flight| self.flights.add(Flight { start, awaited: false, ..flight }));
    }

    pub(crate) fn push_exit(&mut self, tid: Tid, time: Time, dumped_core: bool) {
        self.land(tid);
        let observer = Observer { pid: Pid(tid.0), ..Observer::default() };
        self.push(Item::new(Happening::Exit { tid, dumped_core }, observer, time, time), None);
    }

    fn push(&mut self, mut item: Item, flight: Option<&Flight>) {
        let (number, share) = (self.next(), self.flights.processes_share);
        item.start = number;
        if let Some(flight) = flight {
            item.start = flight.start.clamp(self.first, number);
            (item.overlapping, item.in_tree) = (flight.overlapping, flight.in_tree);
            item.has_missed_items = !flight.awaited;
        }
        let (entered, mut has_siblings) = (item.entered, false);
        if began_untraced(entered, item.exited) {
            item.suspect_anything();
        }
        let earlier = self.items.range_mut((item.start - self.first) as usize..).zip(item.start..);
        for (other, own) in earlier.filter(|(other, _)| other.exited >= entered) {
            other.later.push((number - own) as u32);
            other.overlapping.add(other.observer.sees(item.observer.pid, item.writes, share));
            item.overlapping.add(item.observer.sees(other.observer.pid, other.writes, share));
            other.in_tree.last_overlap = other.in_tree.last_overlap.max(item.seq());
            has_siblings |= other.observer.pid == item.observer.pid;
            if !(other.overlapping.is_empty() && item.overlapping.is_empty()) {
                self.contended_until = number + 1;
            }
        }
        // An exec waits for the other threads of its process to end.
        if has_siblings
            && matches!(&item.happening, Happening::Operation(operation) if matches!(operation.call.op(), Op::Exec { .. }))
        {
            item.in_tree.add_anywhere(item.overlapping);
            item.start = number;
        }
        self.flights.expire(number, item.exited);
        self.items.push_back(item);
    }

    /// How many items at the front overlap no call in flight that they must wait for.
    pub(super) fn ready(&self) -> usize {
        (self.flights.first_awaited().unwrap_or(self.next()).max(self.first) - self.first) as usize
    }

    /// How many items there are, up to and including the last contended one.
    pub(super) fn contended(&self) -> usize {
        self.contended_until.saturating_sub(self.first) as usize
    }

    /// The index of the item with this number, or 0 if that item has left the queue.
    pub(super) fn index(&self, number: u64) -> usize {
        number.saturating_sub(self.first) as usize
    }

    /// Whether two items overlap, by their indices.
    pub(super) fn overlap(&self, earlier: usize, later: usize) -> bool {
        let later = &self.items[later];
        earlier >= self.index(later.start) && self.items[earlier].exited >= later.entered
    }

    /// Whether one of two items changes a kind of state that can affect the other.
    pub(super) fn may_affect_each_other(&self, one: usize, other: usize) -> bool {
        let (one, other) = (&self.items[one], &self.items[other]);
        let affects = |writer: &Item, reader: &Item| {
            !reader.observer.sees(writer.observer.pid, writer.writes, self.flights.processes_share).is_empty()
        };
        affects(one, other) || affects(other, one)
    }

    /// The model has dropped some entities, and may give their numbers to others.
    pub(crate) fn forget_forecasts(&mut self) {
        self.forecasts.clear();
    }

    /// The indices of the earlier items that the item at `index` overlaps.
    pub(super) fn overlapped_by(&self, index: usize) -> impl Iterator<Item = usize> {
        let item = &self.items[index];
        (self.index(item.start)..index).filter(|&earlier| self.items[earlier].exited >= item.entered)
    }

    /// Stops waiting for the calls in flight.
    pub(crate) fn give_up(&mut self) {
        self.flights.active.iter_mut().for_each(|flight| flight.awaited = false);
    }

    /// Calls that were lost may have overlapped the calls in flight, and the items that those overlap.
    pub(crate) fn suspect_loss(&mut self) {
        if let Some(since) = self.flights.suspect_anything().map(|start| self.index(start)) {
            self.items.iter_mut().skip(since).for_each(Item::suspect_anything);
        }
    }

    /// Records, on both sides, the overlaps between the first `count` items and the calls that are still in
    /// flight.
    pub(super) fn meet_flights(&mut self, count: usize) {
        if !self.flights.is_empty() {
            self.flights.meet(self.first, self.items.range_mut(..count));
        }
    }

    /// Drops the items at the front that are done, among the first `met`, which have met the calls in flight. One that was
    /// applied early stays until then, or those calls would not learn that it overlapped them.
    pub(super) fn trim(&mut self, met: usize) {
        let done = self.items.range(..met).take_while(|item| item.done).count();
        self.items.drain(..done);
        self.first += done as u64;
    }

    /// The first operation that is still to be translated.
    pub(crate) fn oldest(&self) -> Option<Seq> {
        self.items.iter().find_map(Item::seq)
    }
}

impl Item {
    pub(super) fn seq(&self) -> Option<Seq> {
        if let Happening::Operation(operation) = &self.happening { Some(operation.seq) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::enters_process;

    #[test]
    fn only_whole_names_lead_into_another_process() {
        for path in ["/proc/12/root", "/proc/12/task/13/fd/3", "12/cwd/file", "/proc/12//./root/"] {
            assert!(enters_process(path.as_bytes()), "{path}");
        }
        for path in ["/srv/node1/root/file", "/srv/1/rootfs", "/srv/1/a/root", "/root", "/proc/self/cwd"] {
            assert!(!enters_process(path.as_bytes()), "{path}");
        }
    }
}
