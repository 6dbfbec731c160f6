//! The calls that wait for those they overlap to end.

use std::collections::VecDeque;

use linux_raw_sys::general::{CLONE_FILES, CLONE_FS, CLONE_THREAD};
use trace::{Call, Effect, Operation, Pid, Seq, Spawn, Syscall, Tid, Time};

use super::reach::{Changes, Reach};

/// A call that has been in flight this long, or past this many others, holds them up no longer.
const LONGEST_WAIT: u64 = 250_000_000;
const MOST_WAITING: usize = 32_768;

/// Whether a call was under way when tracing began, so that the first reading of its task may show its effect.
fn began_untraced(entered: Time, exited: Time) -> bool {
    entered == Time(0) && exited != Time(0)
}

/// The changes that a task of one process makes without a task of another seeing them.
fn unseen_between(one: Pid, other: Pid, shared_across_processes: bool) -> Changes {
    if one == other || shared_across_processes { Changes::empty() } else { Changes::PRIVATE }
}

/// Something that takes effect at one instant between its start and its end.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every item is an operation")]
pub(crate) enum Happening {
    Operation(Operation),
    Spawn(Spawn),
    Exit(Tid),
}

/// A happening, with its place among the others.
///
/// Items are numbered in the order in which they ended. One overlaps the items from `start` up to itself,
/// unless their times show that they ended before it began.
#[derive(Debug)]
pub(crate) struct Item {
    pub(crate) happening: Happening,
    pub(super) start: u64,
    pub(super) entered: Time,
    pub(super) exited: Time,
    pid: Pid,
    /// What it may change.
    pub(super) reach: Reach,
    /// What those that overlap it may change, as far as it could see that.
    pub(super) rivals: Reach,
    /// It has been applied, ahead of items that ended before it.
    pub(super) done: bool,
}

impl Item {
    pub(crate) fn alone(happening: Happening) -> Self {
        let (reach, time) = (Reach::default(), Time::default());
        Self {
            happening,
            start: u64::MAX,
            entered: time,
            exited: time,
            pid: Pid::default(),
            reach,
            rivals: reach,
            done: false,
        }
    }

    fn meet(&mut self, pid: Pid, reach: Reach, shared_across_processes: bool) {
        let mut unseen = unseen_between(pid, self.pid, shared_across_processes);
        // Only getting to run a file or to write it depends on its other users.
        let minds_users = matches!(&self.happening, Happening::Operation(operation) if match operation.call.syscall {
            Syscall::EXECVE | Syscall::EXECVEAT | Syscall::TRUNCATE => true,
            Syscall::OPEN | Syscall::OPENAT | Syscall::OPENAT2 | Syscall::CREAT => self.reach.changes.contains(Changes::USERS),
            _ => false,
        });
        unseen.set(Changes::USERS, !minds_users);
        self.rivals.add(reach.without(unseen));
    }
}

#[derive(Debug)]
struct Flight {
    tid: Tid,
    pid: Pid,
    start: u64,
    entered: Time,
    reach: Reach,
    /// The items that it overlaps wait for it.
    awaited: bool,
    /// What the items that overlapped it, and have gone, may have changed.
    missed: Reach,
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    pub(super) items: VecDeque<Item>,
    /// The number of the first item.
    pub(super) first: u64,
    flights: Vec<Flight>,
    /// The calls that have made a task and not returned, by their thread and entry.
    spawned: Vec<(Tid, Time)>,
    /// Processes have been made that share descriptors or directories.
    shared_across_processes: bool,
    /// The number after the last item that has rivals.
    contended_until: u64,
}

impl Queue {
    fn next(&self) -> u64 {
        self.first + self.items.len() as u64
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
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
        self.flights.retain(|flight| flight.tid != call.tid);
        // These block for as long as they please, and touch only descriptors if anything.
        let blocks = matches!(
            call.effect(),
            Effect::Harmless
                | Effect::Opens(_)
                | Effect::Invalidates(trace::Stale::FreeDescriptors | trace::Stale::IoUring)
        );
        let (start, reach) = (self.next(), Reach::of(call, None));
        // A call that has made its task has done its work, however long it then waits for it.
        let has_spawned = self.spawned.contains(&(call.tid, call.entered));
        if call.effect() != Effect::Harmless {
            let awaited = !blocks && !has_spawned;
            self.flights.push(Flight {
                tid: call.tid,
                pid: call.pid,
                start,
                entered: call.entered,
                reach,
                awaited,
                missed: Reach::default(),
            });
        }
    }

    fn land(&mut self, tid: Tid) -> Option<Flight> {
        self.spawned.retain(|spawned| spawned.0 != tid);
        self.flights.iter().position(|flight| flight.tid == tid).map(|at| self.flights.swap_remove(at))
    }

    pub(crate) fn push_operation(&mut self, operation: Operation) {
        let flight = self.land(operation.call.tid);
        let (pid, entered, exited) = (operation.call.pid, operation.call.entered, operation.exited);
        let reach = Reach::of_operation(&operation);
        self.push(
            Item { pid, entered, exited, reach, ..Item::alone(Happening::Operation(operation)) },
            flight,
        );
    }

    /// The parent's call goes on until the child runs or ends, but has done its work by now.
    pub(crate) fn push_spawn(&mut self, spawn: Spawn) {
        let flags = spawn.flags as u32;
        self.shared_across_processes |= flags & (CLONE_FILES | CLONE_FS) != 0 && flags & CLONE_THREAD == 0;
        let flight = self.land(spawn.parent);
        self.spawned.push((spawn.parent, spawn.entered));
        let pid = flight.as_ref().map(|flight| flight.pid).unwrap_or(spawn.pid);
        let rest = flight.as_ref().filter(|flight| !flight.reach.is_empty());
        let rest = rest.map(|flight| Flight { start: self.next() + 1, awaited: false, ..*flight });
        self.push(
            Item { pid, entered: spawn.entered, exited: spawn.time, ..Item::alone(Happening::Spawn(spawn)) },
            flight,
        );
        self.flights.extend(rest);
    }

    pub(crate) fn push_exit(&mut self, tid: Tid, time: Time) {
        self.land(tid);
        self.push(
            Item { pid: Pid(tid.0), entered: time, exited: time, ..Item::alone(Happening::Exit(tid)) },
            None,
        );
    }

    fn push(&mut self, mut item: Item, flight: Option<Flight>) {
        let (number, shared) = (self.next(), self.shared_across_processes);
        item.start = number;
        if let Some(flight) = flight {
            item.start = flight.start.clamp(self.first, number);
            item.rivals = flight.missed;
        }
        let (entered, mut has_siblings) = (item.entered, false);
        if began_untraced(entered, item.exited) {
            item.rivals = Reach::ALL;
        }
        for other in
            self.items.range_mut((item.start - self.first) as usize..).filter(|other| other.exited >= entered)
        {
            other.meet(item.pid, item.reach, shared);
            item.meet(other.pid, other.reach, shared);
            has_siblings |= other.pid == item.pid;
            if !(other.rivals.is_empty() && item.rivals.is_empty()) {
                self.contended_until = number + 1;
            }
        }
        // An exec waits for the other threads of its process to end.
        if has_siblings
            && matches!(&item.happening, Happening::Operation(operation) if matches!(operation.call.syscall, Syscall::EXECVE | Syscall::EXECVEAT))
        {
            item.start = number;
        }
        for flight in self.flights.iter_mut().filter(|flight| flight.awaited) {
            let waited = item.exited.0.saturating_sub(flight.entered.0);
            flight.awaited = waited < LONGEST_WAIT && number - flight.start < MOST_WAITING as u64;
        }
        self.items.push_back(item);
    }

    /// How many items overlap no call that is awaited.
    pub(super) fn ready(&self) -> usize {
        let awaited = self.flights.iter().filter(|flight| flight.awaited).map(|flight| flight.start);
        (awaited.min().unwrap_or(self.next()).max(self.first) - self.first) as usize
    }

    /// How many items there are up to the last that has rivals.
    pub(super) fn contended(&self) -> usize {
        self.contended_until.saturating_sub(self.first) as usize
    }

    /// Stops waiting for the calls in flight.
    pub(crate) fn give_up(&mut self) {
        self.flights.iter_mut().for_each(|flight| flight.awaited = false);
    }

    /// Calls that were lost may have overlapped any of the items.
    pub(crate) fn suspect_loss(&mut self) {
        let since = self.flights.iter().map(|flight| flight.start).min().unwrap_or(u64::MAX);
        let overlapped =
            self.items.iter_mut().skip(since.saturating_sub(self.first).try_into().unwrap_or(usize::MAX));
        overlapped.for_each(|item| item.rivals = Reach::ALL);
    }

    /// The calls in flight will never end.
    pub(crate) fn forget_flights(&mut self) {
        self.flights.clear();
    }

    /// Makes the first items and the calls that are still in flight take each other into account.
    pub(super) fn meet_flights(&mut self, count: usize) {
        let shared = self.shared_across_processes;
        for flight in self.flights.iter_mut() {
            let overlapped = flight.start.saturating_sub(self.first) as usize;
            for item in self.items.iter_mut().take(count).skip(overlapped) {
                item.meet(flight.pid, flight.reach, shared);
                flight.missed.add(item.reach.without(unseen_between(item.pid, flight.pid, shared)));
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
        self.items.iter().find_map(|item| match &item.happening {
            Happening::Operation(operation) => Some(operation.seq),
            _ => None,
        })
    }
}
