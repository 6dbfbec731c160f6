//! The calls that wait for those they overlap to end.

use std::collections::VecDeque;

use linux_raw_sys::general::{CLONE_FILES, CLONE_FS, CLONE_THREAD};
use trace::{Arg, Call, Op, Operation, Pid, Seq, Spawn, Tid, Time};

use super::{Happening, Rivals};
use crate::writes::{Kinds, WriteSet};

/// A call that has been in flight this long, or past this many others, holds them up no longer.
const LONGEST_WAIT: u64 = 250_000_000;
const MOST_WAITING: usize = 32_768;

/// Whether a call was under way when tracing began, so that the first reading of its task may show its effect.
fn began_untraced(entered: Time, exited: Time) -> bool {
    entered == Time(0) && exited != Time(0)
}

/// Who makes a call, and what it can see of other tasks' changes.
#[derive(Clone, Copy, Debug, Default)]
struct Observer {
    pid: Pid,
    /// Only getting to run a file or to write it depends on its other users.
    minds_users: bool,
    /// A path leads through the directories or descriptors of some process, in proc.
    looks_into_others: bool,
}

impl Observer {
    fn of(call: &Call, op: Op<'_>, writes: WriteSet) -> Self {
        let enters_process = |text: &[u8]| {
            let is_link =
                |rest: &[u8]| ["/cwd", "/root", "/fd/"].iter().any(|name| rest.starts_with(name.as_bytes()));
            (1..text.len())
                .any(|at| text[at] == b'/' && text[at - 1].is_ascii_digit() && is_link(&text[at..]))
        };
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

    /// The part of another task's changes that it can see. Some processes may `share` descriptors or directories.
    fn sees(self, pid: Pid, writes: WriteSet, share: bool) -> WriteSet {
        let mut unseen = Kinds::empty();
        unseen.set(Kinds::PRIVATE, pid != self.pid && !share && !self.looks_into_others);
        unseen.set(Kinds::USERS, !self.minds_users);
        writes.without(unseen)
    }
}

/// A happening, with its place among the others.
///
/// Items are numbered in the order in which they ended. One overlaps the items from `start` up to itself,
/// unless their times show that they ended before it began.
#[derive(Debug)]
pub(super) struct Item {
    pub(super) happening: Happening,
    pub(super) start: u64,
    pub(super) entered: Time,
    pub(super) exited: Time,
    observer: Observer,
    /// What it may change.
    pub(super) writes: WriteSet,
    /// What those that overlap it may change, as far as it could see that.
    pub(super) overlapping: WriteSet,
    /// The same for those that a survey has found to conflict with it in the file tree.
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
            writes,
            overlapping,
            in_tree,
            is_rival: false,
            done: false,
        }
    }

    /// Outside the file tree, the calls alone show what they share: descriptors have numbers, and a task has only one
    /// of everything else.
    pub(super) fn rivals(&self) -> Rivals {
        let mut rivals = self.in_tree;
        rivals.near.add(self.overlapping.without(Kinds::TREE));
        rivals
    }

    /// Anything may have happened while it ran.
    fn suspect_anything(&mut self) {
        self.overlapping = WriteSet::ALL;
        self.in_tree.add_anywhere(WriteSet::ALL);
    }
}

/// A call that has entered and not returned.
#[derive(Debug)]
pub(super) struct Flight {
    pub(super) call: Call,
    pub(super) start: u64,
    observer: Observer,
    pub(super) writes: WriteSet,
    /// It has no path, and no file of the tree behind its descriptor that could matter.
    pub(super) is_off_tree: bool,
    /// The items that it overlaps wait for it.
    awaited: bool,
    /// What the items that overlapped it, and have gone, may have changed.
    pub(super) overlapping: WriteSet,
    /// The same for those that conflicted with it in the file tree.
    pub(super) in_tree: Rivals,
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    pub(super) items: VecDeque<Item>,
    /// The number of the first item.
    pub(super) first: u64,
    pub(super) flights: Vec<Flight>,
    /// The calls that have made a task and not returned, by their thread and entry.
    spawned: Vec<(Tid, Time)>,
    /// Processes have been made that share descriptors or directories.
    processes_share: bool,
    /// The number after the last item that overlaps a change.
    contended_until: u64,
}

impl Queue {
    fn next(&self) -> u64 {
        self.first + self.items.len() as u64
    }

    /// Whether an operation that comes next overlaps nothing and has nothing before it.
    #[inline]
    pub(crate) fn lets_pass(&self, operation: &Operation) -> bool {
        self.items.is_empty()
            && self.flights.is_empty()
            && self.spawned.is_empty()
            && !began_untraced(operation.call.entered, operation.exited)
    }

    pub(crate) fn announce(&mut self, call: &Call) {
        self.flights.retain(|flight| flight.call.tid != call.tid);
        let op = call.op();
        if op == Op::Harmless {
            return;
        }
        // These block for as long as they please, and touch only descriptors if anything.
        let blocks = matches!(
            op,
            Op::OpenNameless { .. } | Op::GetDescriptors { .. } | Op::Ioctl { .. } | Op::Ring(_)
        );
        // A call that has made its task has done its work, however long it then waits for it.
        let has_spawned = self.spawned.contains(&(call.tid, call.entered));
        let writes = WriteSet::of(op, None);
        self.flights.push(Flight {
            call: call.clone(),
            start: self.next(),
            observer: Observer::of(call, op, writes),
            writes,
            is_off_tree: blocks || matches!(op, Op::Fork { .. }),
            awaited: !blocks && !has_spawned,
            overlapping: WriteSet::default(),
            in_tree: Rivals::default(),
        });
    }

    fn land(&mut self, tid: Tid) -> Option<Flight> {
        self.spawned.retain(|spawned| spawned.0 != tid);
        self.flights.iter().position(|flight| flight.call.tid == tid).map(|at| self.flights.swap_remove(at))
    }

    pub(crate) fn push_operation(&mut self, operation: Operation) {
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

    /// The parent's call goes on until the child runs or ends, but has done its work by now.
    pub(crate) fn push_spawn(&mut self, spawn: Spawn) {
        let flags = spawn.flags as u32;
        self.processes_share |= flags & (CLONE_FILES | CLONE_FS) != 0 && flags & CLONE_THREAD == 0;
        let flight = self.land(spawn.parent);
        self.spawned.push((spawn.parent, spawn.entered));
        let observer = flight
            .as_ref()
            .map_or(Observer { pid: spawn.pid, ..Observer::default() }, |flight| flight.observer);
        self.push(Item::new(Happening::Spawn(spawn), observer, spawn.entered, spawn.time), flight.as_ref());
        let (rest, start) = (flight.filter(|flight| !flight.writes.is_empty()), self.next());
        self.flights.extend(rest.map(|flight| Flight { start, awaited: false, ..flight }));
    }

    pub(crate) fn push_exit(&mut self, tid: Tid, time: Time, dumped_core: bool) {
        self.land(tid);
        let observer = Observer { pid: Pid(tid.0), ..Observer::default() };
        self.push(Item::new(Happening::Exit { tid, dumped_core }, observer, time, time), None);
    }

    fn push(&mut self, mut item: Item, flight: Option<&Flight>) {
        let (number, share) = (self.next(), self.processes_share);
        item.start = number;
        if let Some(flight) = flight {
            item.start = flight.start.clamp(self.first, number);
            (item.overlapping, item.in_tree) = (flight.overlapping, flight.in_tree);
        }
        let (entered, mut has_siblings) = (item.entered, false);
        if began_untraced(entered, item.exited) {
            item.suspect_anything();
        }
        for other in
            self.items.range_mut((item.start - self.first) as usize..).filter(|other| other.exited >= entered)
        {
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
        for flight in self.flights.iter_mut().filter(|flight| flight.awaited) {
            let waited = item.exited.0.saturating_sub(flight.call.entered.0);
            flight.awaited = waited < LONGEST_WAIT && number - flight.start < MOST_WAITING as u64;
        }
        self.items.push_back(item);
    }

    /// How many items overlap no call that is awaited.
    pub(super) fn ready(&self) -> usize {
        let awaited = self.flights.iter().filter(|flight| flight.awaited).map(|flight| flight.start);
        (awaited.min().unwrap_or(self.next()).max(self.first) - self.first) as usize
    }

    /// How many items there are up to the last that overlaps a change.
    pub(super) fn contended(&self) -> usize {
        self.contended_until.saturating_sub(self.first) as usize
    }

    /// The index of the item with this number, or of the first if that has gone.
    pub(super) fn index(&self, number: u64) -> usize {
        number.saturating_sub(self.first) as usize
    }

    /// Whether two items overlap, by their indices.
    pub(super) fn overlap(&self, earlier: usize, later: usize) -> bool {
        let later = &self.items[later];
        earlier >= self.index(later.start) && self.items[earlier].exited >= later.entered
    }

    /// The earlier items that one overlaps.
    pub(super) fn overlapped_by(&self, index: usize) -> impl Iterator<Item = usize> {
        let item = &self.items[index];
        (self.index(item.start)..index).filter(|&earlier| self.items[earlier].exited >= item.entered)
    }

    /// Stops waiting for the calls in flight.
    pub(crate) fn give_up(&mut self) {
        self.flights.iter_mut().for_each(|flight| flight.awaited = false);
    }

    /// Calls that were lost may have overlapped the calls in flight, and the items that those overlap.
    pub(crate) fn suspect_loss(&mut self) {
        if let Some(since) = self.flights.iter().map(|flight| self.index(flight.start)).min() {
            self.items.iter_mut().skip(since).for_each(Item::suspect_anything);
        }
        for flight in &mut self.flights {
            flight.overlapping = WriteSet::ALL;
            flight.in_tree.add_anywhere(WriteSet::ALL);
        }
    }

    /// Makes the first items and the calls that are still in flight take each other into account.
    pub(super) fn meet_flights(&mut self, count: usize) {
        let share = self.processes_share;
        for flight in &mut self.flights {
            for item in
                self.items.iter_mut().take(count).skip(flight.start.saturating_sub(self.first) as usize)
            {
                item.overlapping.add(item.observer.sees(flight.observer.pid, flight.writes, share));
                flight.overlapping.add(flight.observer.sees(item.observer.pid, item.writes, share));
            }
        }
    }

    /// Drops the items at the front that are done.
    pub(super) fn trim(&mut self) {
        while self.items.pop_front_if(|item| item.done).is_some() {
            self.first += 1;
        }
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
