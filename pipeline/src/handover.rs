//! Carries over from one part of a trace to the next what the next needs to be judged alone.

use std::collections::BTreeMap;

use mediator::{Mediator, ModelTraceConsumer};
use monitor_user::environment::{View, read_initial};
use rustc_hash::{FxHashMap, FxHashSet};
use trace::{Call, Effect, Environment, Initial, Pid, Record, Stale, Syscall, Tid, Time};

use crate::Error;

/// The entry time of a call that was under way when its trace began.
const UNDER_WAY: Time = Time(0);

pub(crate) struct Handover {
    /// How the current part began.
    initial: Initial,
    /// Its mounts may be out of date.
    mounts_changed: bool,
    /// The system as it was read for the next part, which starts when the stream has come that far.
    next: Option<Initial>,
    /// How far the stream has come.
    time: Time,
    processes: BTreeMap<Tid, Pid>,
    in_flight: FxHashMap<Tid, Call>,
    /// The tasks whose current call entered in an earlier part.
    straddling: FxHashSet<Tid>,
}

impl Handover {
    pub fn new(initial: Initial) -> Self {
        let (time, processes, in_flight, straddling) = Default::default();
        Self { initial, mounts_changed: false, next: None, time, processes, in_flight, straddling }
    }

    /// Takes note of the next record, and marks it if its call began before this part.
    #[inline]
    pub fn follow(&mut self, record: &mut Record) {
        match record {
            Record::Operation(operation) => {
                let call = &mut operation.call;
                self.time = operation.exited;
                if changes_mounts(call) {
                    self.mounts_changed = true;
                    // A reading that this call overlapped or followed is of no use.
                    self.next.take_if(|next| next.time <= operation.exited);
                }
                if !self.in_flight.is_empty()
                    && self.in_flight.remove(&call.tid).is_some()
                    && self.straddling.remove(&call.tid)
                {
                    call.entered = UNDER_WAY;
                }
            }
            Record::InFlight(call) => {
                self.straddling.remove(&call.tid);
                self.in_flight.insert(call.tid, call.clone());
            }
            Record::Task(task) => _ = self.processes.insert(task.tid, task.pid),
            Record::Spawn(spawn) => _ = self.processes.insert(spawn.tid, spawn.pid),
            Record::Exit { tid, .. } => {
                self.processes.remove(tid);
                self.in_flight.remove(tid);
                self.straddling.remove(tid);
            }
            Record::Lost { .. } => {
                self.mounts_changed = true;
                (self.processes, self.in_flight, self.straddling) = Default::default();
            }
            _ => {}
        }
    }

    /// The first record of the next part, if that part can start here.
    ///
    /// The stream lags behind the system, so mounts that are read now hold only for later records.
    pub fn next_initial(&mut self, view: &View) -> Result<Option<Initial>, Error> {
        if self.mounts_changed {
            let next = match &mut self.next {
                Some(next) => next,
                none => none.insert(read_initial(view, &[], &[])?),
            };
            if self.time <= next.time || self.in_flight.values().any(changes_mounts) {
                return Ok(None);
            }
            (self.initial.mounts, self.initial.protections) = (next.mounts.clone(), next.protections);
            (self.mounts_changed, self.next) = (false, None);
        }
        let elapsed = self.time.0.saturating_sub(self.initial.time.0);
        self.initial.time.0 += elapsed;
        self.initial.wall_clock += elapsed;
        Ok(Some(self.initial.clone()))
    }

    /// The records that follow it: the tasks, each leader before its threads, and their calls in flight.
    pub fn opening<C: ModelTraceConsumer, E: Environment>(
        &mut self,
        mediator: &mut Mediator<C, E>,
    ) -> Vec<Record> {
        mediator.flush();
        let mut tasks: Vec<_> =
            self.processes.iter().filter_map(|(&tid, &pid)| mediator.task_state(pid, tid)).collect();
        tasks.sort_by_key(|task| task.tid.0 != task.pid.0);
        self.straddling = self.in_flight.keys().copied().collect();
        let calls =
            self.in_flight.values().map(|call| Record::InFlight(Call { entered: UNDER_WAY, ..call.clone() }));
        tasks.into_iter().map(|task| Record::Task(Box::new(task))).chain(calls).collect()
    }
}

#[inline]
fn changes_mounts(call: &Call) -> bool {
    matches!(call.syscall, Syscall::MOUNT | Syscall::UMOUNT2 | Syscall::PIVOT_ROOT)
        || call.syscall.row().is_some_and(|row| row.effect == Effect::Invalidates(Stale::Mounts))
}
