//! Starting a trace with scopes on tasks that are already running and changing files in them.
//!
//! The opening scan takes time, and each task's state is read only some time after that. A call that changes
//! files in this period may or may not show in the scan, and the model could not tell which files it reached.
//! So the trace begins after the last such call, and whatever the earlier calls may have changed starts out
//! unknown.

mod changes;

use mediator::Mediator;
use monitor_user::Payload;
use monitor_user::environment::{LiveEnvironment, View, Viewer, now};
use rustc_hash::FxHashSet;
use trace::{Call, Initial, Listing, Record, Tid, Time};

use self::changes::{Changes, changes_files};
use crate::handover::Handover;
use crate::{Error, Observer};

/// How many nanoseconds after the scan the start waits for the states of all tasks. Some are never read.
const PATIENCE: u64 = 1_000_000_000;

/// Holds the first records back until it is clear where the trace can begin, and then passes all on.
pub(crate) struct Joining<'a, O> {
    view: &'a View,
    observer: &'a mut O,
    start: Option<Start>,
    /// Marks the calls that were in flight where the trace began, if that was not at the first record.
    handover: Option<Handover>,
}

/// What has been collected while the start of the trace is undecided.
struct Start {
    initial: Initial,
    /// When the scan was over. Its listings come as they are read.
    scanned: Time,
    listings: Vec<Listing>,
    held: Vec<Record>,
    /// How many of the held records come before the start, and are left out of the trace.
    left_out: usize,
    /// The tasks whose state is known, from a `Task` record or from the spawn by a known task.
    described: FxHashSet<Tid>,
    /// The *strangers*: tasks that have appeared in a record, but whose state is not known yet.
    strangers: FxHashSet<Tid>,
    /// No record has come since the last pause.
    is_idle: bool,
}

impl<'a, O: Observer> Joining<'a, O> {
    pub fn new(view: &'a View, observer: &'a mut O) -> Self {
        Self { view, observer, start: None, handover: None }
    }

    fn pass_on(&mut self, mut record: Record) -> Result<(), Error> {
        if let Some(handover) = &mut self.handover {
            handover.follow(&mut record);
        }
        self.observer.record(record)
    }

    fn begin(&mut self) -> Result<(), Error> {
        let Some(Start { initial, mut listings, mut held, left_out, .. }) = self.start.take() else {
            return Ok(());
        };
        let mut kept = held.split_off(left_out);
        let mut opening = Vec::new();
        if !held.is_empty() {
            let changes = Changes::of(&held, &initial.scopes);
            changes.leave_out_of(&mut listings);
            opening.extend(changes.loss());
            opening.extend(self.tasks_after(held, initial));
            opening.iter_mut().chain(&mut kept).for_each(|record| changes.leave_out_of_task(record));
        }
        let listings = listings.into_iter().map(|listing| Record::Scanned(listing.into()));
        listings.chain(opening).try_for_each(|record| self.observer.record(record))?;
        kept.into_iter().try_for_each(|record| self.pass_on(record))
    }

    /// The records that describe the tasks and the calls in flight after `records`. To get them, `records`
    /// are run through a mediator as a part that is then thrown away.
    fn tasks_after(&mut self, records: Vec<Record>, initial: Initial) -> Vec<Record> {
        let mut mediator = Mediator::new((), LiveEnvironment::new(self.view, &initial), &initial);
        let handover = self.handover.insert(Handover::new(initial));
        for mut record in records {
            handover.follow(&mut record);
            mediator.push(&record);
        }
        let tasks = mediator.bequeath(handover.threads()).tasks;
        handover.resume(tasks)
    }
}

impl Start {
    /// Holds a record back. Returns true once no later record can be left out, so that the trace can begin.
    fn hold(&mut self, record: Record) -> bool {
        let (mut is_left_out, mut is_last) = (false, false);
        match &record {
            Record::Task(task) => self.describe(task.tid),
            Record::Spawn(spawn) if self.described.contains(&spawn.parent) => self.describe(spawn.tid),
            Record::Spawn(spawn) => self.strangers.extend([spawn.parent, spawn.tid]),
            Record::Exit { tid, .. } => _ = (self.described.remove(tid), self.strangers.remove(tid)),
            Record::InFlight(call) => is_left_out = self.is_too_early(call) && changes_files(call, None),
            Record::Operation(operation) => {
                is_left_out =
                    self.is_too_early(&operation.call) && changes_files(&operation.call, Some(operation));
                let waited = operation.exited.0.saturating_sub(self.scanned.0);
                is_last = waited > PATIENCE || (waited > 0 && self.strangers.is_empty());
            }
            Record::Lost { .. } => {
                (self.described, self.strangers, is_left_out) =
                    (Default::default(), Default::default(), true);
            }
            Record::Remounted | Record::Closing(_) | Record::End { .. } => is_last = true,
            _ => {}
        }
        self.held.push(record);
        self.is_idle = false;
        if is_left_out {
            self.left_out = self.held.len();
        }
        is_last
    }

    fn describe(&mut self, tid: Tid) {
        self.described.insert(tid);
        self.strangers.remove(&tid);
    }

    /// Whether a call entered before the scan was over, or before its task was known.
    fn is_too_early(&mut self, call: &Call) -> bool {
        let is_stranger = !self.described.contains(&call.tid);
        if is_stranger {
            self.strangers.insert(call.tid);
        }
        is_stranger || call.entered <= self.scanned
    }
}

impl<O: Observer> Observer for Joining<'_, O> {
    #[inline]
    fn record(&mut self, record: Record) -> Result<(), Error> {
        match (record, &mut self.start) {
            (Record::Initial(initial), start) => {
                let (listings, held, described, strangers) = Default::default();
                *start = Some(Start {
                    initial: (*initial).clone(),
                    scanned: now(),
                    listings,
                    held,
                    left_out: 0,
                    described,
                    strangers,
                    is_idle: false,
                });
                self.observer.record(Record::Initial(initial))
            }
            (record, None) => self.pass_on(record),
            (Record::Scanned(listing), Some(start)) => {
                start.listings.push(*listing);
                start.scanned = now();
                Ok(())
            }
            (record, Some(start)) => {
                if start.hold(record) {
                    self.begin()
                } else {
                    Ok(())
                }
            }
        }
    }

    fn payload(&mut self, payload: Payload) {
        self.observer.payload(payload);
    }

    fn limit_to(&mut self, viewer: &Viewer) {
        self.observer.limit_to(viewer);
    }

    fn started(&mut self) -> Result<(), Error> {
        self.observer.started()
    }

    fn pause(&mut self) -> Result<(), Error> {
        let Some(start) = &mut self.start else { return self.observer.pause() };
        let was_idle = std::mem::replace(&mut start.is_idle, true);
        if was_idle && now().0 > start.scanned.0 + PATIENCE { self.begin() } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use trace::{Arg, Operation, Output, Pid, Return, Seq, Syscall, TaskState};

    use super::*;

    impl Observer for Vec<Record> {
        fn record(&mut self, record: Record) -> Result<(), Error> {
            self.push(record);
            Ok(())
        }

        fn started(&mut self) -> Result<(), Error> {
            Ok(())
        }

        fn pause(&mut self) -> Result<(), Error> {
            Ok(())
        }
    }

    fn mkdir(seq: u64, entered: Time) -> Record {
        let (args, watched) =
            ([Arg::Bytes("new".into()), Arg::Int(0o755)].into_iter().collect(), Box::default());
        let call = Call {
            pid: Pid(1),
            tid: Tid(1),
            syscall: Syscall::MKDIR,
            abi: Default::default(),
            entered,
            args,
            watched,
        };
        Record::Operation(Operation {
            seq: Seq(seq),
            call,
            exited: Time(entered.0 + 1),
            ret: Return::Value(0),
            output: Output::None,
            witness: None,
            credentials: None,
            after: Box::default(),
        })
    }

    #[test]
    fn the_trace_begins_after_a_change_that_came_before_the_last_listing() {
        let (view, mut records) = (View::own().unwrap(), Vec::new());
        let mut joining = Joining::new(&view, &mut records);
        joining.record(Record::Initial(Box::default())).unwrap();
        let during = now();
        joining.record(Record::Scanned(Box::default())).unwrap();
        let (task, after) =
            (TaskState { pid: Pid(1), tid: Tid(1), ..TaskState::default() }, Time(now().0 + 1));
        for record in
            [Record::Task(task.into()), mkdir(1, during), mkdir(2, after), Record::End { status: None }]
        {
            joining.record(record).unwrap();
        }
        let entered =
            |record: &Record| if let Record::Operation(own) = record { Some(own.call.entered) } else { None };
        assert_eq!(Vec::from_iter(records.iter().filter_map(entered)), [after]);
    }
}
