//! One reading of a process, and what its calls leave of it.

use monitor_common::calls::Then;
use monitor_user::environment::{View, now, read_running};
use trace::{Effect, Operation, Output, Pid, Record, Return, Stale, Syscall, TaskState, Tid, Time};

/// The threads of a process, and when they were read.
pub(crate) struct Reading {
    pub started: Time,
    pub threads: Vec<TaskState>,
    pub finished: Time,
}

pub(crate) trait ReadsProcesses {
    fn read(&mut self, pid: Pid) -> Reading;
}

/// Reads from /proc.
pub(crate) struct Proc(pub View);

impl ReadsProcesses for Proc {
    fn read(&mut self, pid: Pid) -> Reading {
        Reading { started: now(), threads: read_running(&self.0, pid), finished: now() }
    }
}

#[derive(PartialEq, Eq)]
pub(super) enum Usable {
    Yes,
    No,
}

pub(super) struct Snapshot {
    reading: Reading,
    /// It is considered again once the stream is past this time.
    pub due: Time,
}

impl Snapshot {
    pub fn new(reading: Reading) -> Self {
        Self { due: reading.finished, reading }
    }

    pub fn finished(&self) -> Time {
        self.reading.finished
    }

    pub fn threads(&self) -> Vec<Tid> {
        self.reading.threads.iter().map(|thread| thread.tid).collect()
    }

    pub fn forget(&mut self, tid: Tid) {
        self.reading.threads.retain(|thread| thread.tid != tid);
    }

    pub fn into_records(self) -> impl Iterator<Item = Record> {
        self.reading.threads.into_iter().map(|thread| Record::Task(Box::new(thread)))
    }

    /// Leaves out what a call of this process may have changed since the reading began.
    pub fn fold(&mut self, operation: &Operation) -> Usable {
        use Syscall as S;
        let call = &operation.call;
        let (Return::Value(returned), Some(row)) = (operation.ret, call.syscall.row()) else {
            return if call.syscall.row().is_some() { Usable::Yes } else { Usable::No };
        };
        if operation.exited < self.reading.started {
            return Usable::Yes;
        }
        let int = |index| call.int(index).unwrap_or(-1);
        match (call.syscall, call.effect()) {
            (_, Effect::Harmless) => {}
            // It frees the descriptor even when it fails.
            (S::CLOSE, _) => self.unsure_of(|fd| fd == int(0)),
            _ if returned < 0 => {}
            (S::CLOSE_RANGE, _) => self.unsure_of(|fd| (int(0)..=int(1)).contains(&fd)),
            (S::DUP | S::DUP2 | S::DUP3, _) => self.unsure_of(|fd| fd == returned),
            (S::FCNTL | S::IOCTL, Effect::Modelled | Effect::Followed) => {
                self.unsure_of(|fd| fd == int(0) || fd == returned);
            }
            (S::CHDIR | S::FCHDIR | S::CHROOT | S::UMASK, _) => return Usable::No,
            _ if matches!(row.then, Then::Credentials | Then::Program) => return Usable::No,
            (_, Effect::Opens(_) | Effect::Invalidates(Stale::FreeDescriptors)) => {
                self.unsure_of_new(operation, returned)
            }
            (_, Effect::Followed | Effect::Invalidates(_)) => return Usable::No,
            _ if row.then == Then::OpenedFile || matches!(operation.output, Output::Descriptors(_)) => {
                self.unsure_of_new(operation, returned);
            }
            _ => {}
        }
        Usable::Yes
    }

    fn unsure_of_new(&mut self, operation: &Operation, returned: i64) {
        match &operation.output {
            Output::Descriptors(fds) => self.unsure_of(|fd| fds.contains(&(fd as i32))),
            _ => self.unsure_of(|fd| fd == returned),
        }
    }

    fn unsure_of(&mut self, is_touched: impl Fn(i64) -> bool) {
        for thread in &mut self.reading.threads {
            thread.descriptors.retain(|open| !is_touched(open.fd.into()));
            thread.more_descriptors = true;
        }
    }
}
