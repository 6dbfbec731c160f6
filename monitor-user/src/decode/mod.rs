//! Turns the probes' records into a trace's: pairs entries with exits, numbers the operations, and
//! announces the calls that overlap others.

mod args;
mod raw;
mod results;

use std::mem;

use bytes::Bytes;
use monitor_common::calls::{Then, When};
use monitor_common::wire::{Exit, Fork, Head, Loss, Tally, kind};
use raw::{Entered, Pieces, Returned, split};
use rustc_hash::FxHashMap;
use trace::{
    Arg, Call, CommandStatus, Effect, Operation, Output, Pid, Record, Return, Seq, Spawn, Syscall, Tid, Time,
};

use crate::options::Selection;

/// The size of the length before each record in a batch.
pub(crate) const LENGTH_SIZE: usize = size_of::<u32>();

/// A call whose exit has not come yet.
struct Pending {
    tid: u32,
    entry: Bytes,
    /// The pieces of its `EXEC` record.
    exec: Bytes,
    announced: bool,
}

pub(crate) struct Decoder {
    /// Harmless calls are dropped.
    relevant_only: bool,
    /// When tracing began.
    began: Time,
    last: Seq,
    /// The calls that entered after the last record that was put out, oldest first.
    fresh: Vec<Pending>,
    /// The other calls in flight.
    overlapped: FxHashMap<u32, Pending>,
    /// The tasks that have joined `overlapped` in this batch.
    recent: Vec<u32>,
    reported: Tally,
    pub(crate) records: Vec<Record>,
}

impl Decoder {
    pub(crate) fn new(selection: &Selection, began: Time) -> Self {
        Self {
            relevant_only: *selection == Selection::Relevant,
            began,
            last: Seq(0),
            fresh: Vec::new(),
            overlapped: FxHashMap::default(),
            recent: Vec::new(),
            reported: Tally::default(),
            records: Vec::new(),
        }
    }

    /// Decodes records that each follow their length.
    pub(crate) fn decode(&mut self, batch: &Bytes) {
        let mut rest = &batch[..];
        while let Some((length, body)) = rest.split_first_chunk::<LENGTH_SIZE>() {
            let record;
            (record, rest) = body.split_at(u32::from_le_bytes(*length) as usize);
            self.record(batch, record);
        }
        // A call may block for hours, and must not keep its whole batch alive.
        self.recent.sort_unstable();
        self.recent.dedup();
        for tid in self.recent.drain(..) {
            if let Some(pending) = self.overlapped.get_mut(&tid) {
                pending.entry = Bytes::copy_from_slice(&pending.entry);
            }
        }
    }

    /// Ends the trace at `time`.
    pub(crate) fn finish(&mut self, tally: Tally, time: Time, status: Option<CommandStatus>) {
        self.loss(tally.gaps, tally.lost);
        self.announce();
        let mut unfinished: Vec<_> = self.overlapped.drain().map(|(_, pending)| pending).collect();
        unfinished.sort_by_key(|pending| pending.tid);
        for pending in unfinished {
            self.complete(&pending, time, None);
        }
        self.records.push(Record::End { status });
    }

    #[inline]
    fn record(&mut self, batch: &Bytes, record: &[u8]) {
        let (head, rest) = split::<Head>(record);
        let (tid, time) = (head.tid, Time(head.time));
        match head.kind {
            kind::ENTRY | kind::INTERCEPTED | kind::UNDER_WAY => {
                // An earlier call is still here only if its exit was lost, and counted.
                if self.reported.gaps != 0 {
                    self.take(tid);
                }
                self.fresh.push(Pending {
                    tid,
                    entry: batch.slice_ref(record),
                    exec: Bytes::new(),
                    announced: false,
                });
            }
            kind::EXIT => {
                let (exit, pieces) = split::<Exit>(record);
                let Some(pending) = self.take(tid) else { return };
                let exec = Pieces::new(&pending.exec, &pending.exec);
                let returned = Returned { value: exit.value, pieces: Pieces::new(batch, pieces), exec };
                self.complete(&pending, time, Some(returned));
            }
            kind::EXEC => {
                let fresh = self.fresh.iter_mut().find(|pending| pending.tid == tid);
                if let Some(pending) = fresh.or(self.overlapped.get_mut(&tid)) {
                    pending.exec = batch.slice_ref(rest);
                }
            }
            kind::FORK => self.spawn(split(record).0),
            kind::GONE | kind::GONE_IN_CALL => {
                if let Some(pending) = self.take(tid).filter(|_| head.kind == kind::GONE_IN_CALL) {
                    self.complete(&pending, time, None);
                }
                self.announce();
                self.records.push(Record::Exit { tid: Tid(tid), time });
            }
            kind::LOSS => {
                let (loss, _) = split::<Loss>(record);
                self.loss(loss.gaps, loss.lost);
            }
            other => unreachable!("the probes send no record of kind {other}"),
        }
    }

    #[inline]
    fn take(&mut self, tid: u32) -> Option<Pending> {
        match self.fresh.iter().rposition(|pending| pending.tid == tid) {
            Some(index) => Some(self.fresh.remove(index)),
            None => self.overlapped.remove(&tid),
        }
    }

    #[inline]
    fn call(&self, entered: &Entered<'_>, returned: Option<Returned<'_>>) -> Call {
        let mut call = args::call(entered, returned);
        if entered.fixed.head.kind == kind::UNDER_WAY {
            // The checker must not believe that it began later than it did. A reader is better served
            // by the start of the trace.
            call.entered = if self.relevant_only { Time(0) } else { self.began };
            // A successful exec has cleared its registers.
            if entered.shape.row.is_some_and(|row| row.then == Then::Program) {
                call.args.iter_mut().filter(|arg| **arg == Arg::Null).for_each(|arg| *arg = Arg::Unreadable);
            }
        }
        call
    }

    /// Whether the probes could not tell that the call is harmless.
    #[inline]
    fn drops(&self, entered: &Entered<'_>, call: &Call) -> bool {
        self.relevant_only
            && entered.shape.row.is_some_and(|row| row.when != When::Always)
            && call.effect() == Effect::Harmless
    }

    /// Announces the calls in flight, since something is about to be put out ahead of them.
    #[inline]
    fn announce(&mut self) {
        if self.fresh.is_empty() {
            return;
        }
        let mut fresh = mem::take(&mut self.fresh);
        for mut pending in fresh.drain(..) {
            let entered = Entered::new(&pending.entry, &pending.entry);
            let call = self.call(&entered, None);
            if !self.drops(&entered, &call) {
                self.records.push(Record::InFlight(call));
                pending.announced = true;
            }
            self.recent.push(pending.tid);
            self.overlapped.insert(pending.tid, pending);
        }
        self.fresh = fresh;
    }

    #[inline]
    fn complete(&mut self, pending: &Pending, exited: Time, returned: Option<Returned<'_>>) {
        let entered = Entered::new(&pending.entry, &pending.entry);
        let call = self.call(&entered, returned);
        let echo = entered.fixed.head.kind == kind::UNDER_WAY && is_echo(&call, returned);
        if !pending.announced && (echo || self.drops(&entered, &call)) {
            return;
        }
        self.announce();
        let (ret, output, pieces) = match returned {
            None => (Return::Never, Output::None, Pieces::none()),
            Some(Returned { value, .. }) if entered.fixed.head.kind == kind::INTERCEPTED => {
                (Return::Intercepted(value), Output::None, Pieces::none())
            }
            Some(returned) => {
                (Return::Value(returned.value), results::output(&entered, returned, &call), returned.pieces)
            }
        };
        self.last.0 += 1;
        let (witness, credentials) = (results::witness(pieces), results::credentials(pieces));
        self.records.push(Record::Operation(Operation {
            seq: self.last,
            call,
            exited,
            ret,
            output,
            witness,
            credentials,
        }));
    }

    fn spawn(&mut self, fork: Fork) {
        self.announce();
        let pending = self.overlapped.get(&fork.head.tid);
        let call = pending.map(|pending| self.call(&Entered::new(&pending.entry, &pending.entry), None));
        let asked = call.as_ref().and_then(results::clone_flags);
        self.records.push(Record::Spawn(Spawn {
            entered: call.map_or(Time(fork.head.time), |call| call.entered),
            time: Time(fork.head.time),
            parent: Tid(fork.head.tid),
            pid: Pid(fork.pid),
            tid: Tid(fork.tid),
            flags: asked.unwrap_or(fork.flags),
        }));
    }

    /// Every processor reports each gap, so most reports are stale.
    fn loss(&mut self, gaps: u64, lost: u64) {
        if gaps > self.reported.gaps || lost > self.reported.lost {
            self.records.push(Record::Lost { count: lost.saturating_sub(self.reported.lost) });
            self.reported.gaps = gaps.max(self.reported.gaps);
            self.reported.lost = lost.max(self.reported.lost);
        }
    }
}

/// Whether an exit without an entry is no call of this task's: a new task's first return, or that of
/// `rt_sigreturn`, which has lost its number.
fn is_echo(call: &Call, returned: Option<Returned<'_>>) -> bool {
    let forks = [Syscall::FORK, Syscall::VFORK, Syscall::CLONE, Syscall::CLONE3].contains(&call.syscall);
    call.syscall == Syscall(u32::MAX) || forks && returned.is_some_and(|returned| returned.value == 0)
}
