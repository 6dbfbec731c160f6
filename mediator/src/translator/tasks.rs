//! The birth and end of tasks, and the calls on their directories and credentials.

use std::sync::Arc;

use linux_raw_sys::general as linux;
use linux_raw_sys::prctl as pr;
use model::events::{
    Capset, Chdir, Chroot, Exit, Fork, IdChange, Prctl, PrctlRequest, SetGroup, SetGroups, SetUser, Setup,
    Umask,
};
use model::{
    AtFlags, Capabilities, Cell, CloneFlags, ContextState, Credentials, Event, Fd, Group, Mode, OpenFile,
    Outcome, Proc, ProcessState, Reason, Truth, User,
};
use trace::{Environment, Output, Pid, Return, Spawn, Tid};

use super::files::{PathAt, Target};
use super::{Occasion, TraceTranslator};
use crate::entities::values;
use crate::{Judged, ModelTraceConsumer};

impl Occasion<'_> {
    /// The caller's credentials afterwards.
    pub(super) fn credentials(&self) -> Option<Arc<Credentials>> {
        self.operation.credentials.as_deref().map(values::credentials).map(Arc::new)
    }
}

fn prctl_request(option: u32, arguments: [u64; 4]) -> PrctlRequest {
    let capability = |number: u64| {
        (number <= linux::CAP_LAST_CAP.into()).then(|| Capabilities::from_bits_retain(1 << number))
    };
    match (option, arguments) {
        (pr::PR_SET_KEEPCAPS, [keep @ (0 | 1), ..]) => PrctlRequest::KeepCapabilities(keep == 1),
        (pr::PR_SET_NO_NEW_PRIVS, [1, 0, 0, 0]) => PrctlRequest::NoNewPrivileges,
        (pr::PR_SET_SECUREBITS, [bits, ..]) => PrctlRequest::SetSecureBits(bits),
        (pr::PR_CAPBSET_DROP, [number, ..]) => PrctlRequest::DropBounding(capability(number)),
        (pr::PR_CAP_AMBIENT, [action, number, 0, 0]) => match (u32::try_from(action), capability(number)) {
            (Ok(pr::PR_CAP_AMBIENT_CLEAR_ALL), _) if number == 0 => {
                PrctlRequest::LowerAmbient(Capabilities::VALID)
            }
            (Ok(pr::PR_CAP_AMBIENT_IS_SET), Some(_)) => PrctlRequest::ReadAmbient,
            (Ok(pr::PR_CAP_AMBIENT_RAISE), Some(capability)) => PrctlRequest::RaiseAmbient(capability),
            (Ok(pr::PR_CAP_AMBIENT_LOWER), Some(capability)) => PrctlRequest::LowerAmbient(capability),
            _ => PrctlRequest::Invalid,
        },
        _ => PrctlRequest::Invalid,
    }
}

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// The thread with this id. Of one that the trace has not introduced, nothing is known but what it
    /// shares with the other threads of its process.
    #[inline]
    pub(super) fn proc(&mut self, pid: Pid, tid: Tid) -> Proc {
        self.entities.proc(tid).unwrap_or_else(|| {
            let (proc, reason) = (self.machine().next_proc(), self.stranger_reason);
            let (context, process) = (ContextState::unknown(reason), ProcessState::unknown(reason));
            let (credentials, namespace) = (Err(reason), Err(reason));
            self.set_up(Setup::AddTask {
                credentials,
                context,
                process,
                namespace,
                doubt: Some(reason),
                sibling: self.entities.thread_of(pid),
            });
            self.entities.set_proc(tid, Some((pid, proc)));
            proc
        })
    }

    /// Adds a task that a traced one made.
    pub fn spawn(&mut self, spawn: &Spawn) -> Proc {
        self.end_task(spawn.tid);
        let flags = CloneFlags::from_bits_truncate(spawn.flags);
        // A spawn does not say which process the parent is of, unless the child is of the same.
        let parent = self.proc(
            if flags.contains(CloneFlags::THREAD) { spawn.pid } else { Pid(spawn.parent.0) },
            spawn.parent,
        );
        let child = self.machine().next_proc();
        self.set_up(Setup::Spawn { parent, flags });
        self.entities.set_proc(spawn.tid, Some((spawn.pid, child)));
        child
    }

    /// Ends a task.
    pub fn end_task(&mut self, tid: Tid) {
        if let Some(proc) = self.entities.proc(tid) {
            self.set_up(Setup::EndTask(proc));
            self.entities.set_proc(tid, None);
        }
    }

    /// Judges the call that makes a task. `extended` is for `clone3`, whose structure holds more than flags.
    pub fn fork(&mut self, on: &Occasion<'_>, flags: Option<u64>, extended: bool) -> Judged {
        // The low byte of `clone`'s flags is a signal.
        let exit_signal = flags.filter(|_| !extended).map(|flags| flags as u8);
        let flags = flags.map(|flags| flags - u64::from(exit_signal.unwrap_or(0)));
        let pidfd = flags.is_some_and(|flags| flags & u64::from(linux::CLONE_PIDFD) != 0);
        let flags = flags.map(CloneFlags::from_bits_retain);
        let verdict =
            self.judge(on, Fork { proc: on.proc, flags, exit_signal, extended: extended || pidfd })?;
        match &on.operation.output {
            Output::Descriptors(fds) => {
                for &fd in fds {
                    let (open, close_on_exec) = (OpenFile::nameless(), Truth::TRUE);
                    self.set_up(Setup::AddDescriptor { proc: on.proc, fd: Fd(fd), open, close_on_exec });
                }
            }
            _ if pidfd && on.succeeded() => self.invalidate(on, trace::Stale::FreeDescriptors),
            _ => {}
        }
        Ok(verdict)
    }

    /// Judges the call that ends a task.
    pub fn exit(&mut self, on: &Occasion<'_>) -> Judged {
        let returned = on.operation.ret != Return::Never;
        let outcome = if returned { on.outcome } else { Outcome::Succeeded };
        self.judge(&Occasion { outcome, ..*on }, Exit { proc: on.proc, returned })
    }

    pub(super) fn unshare(&mut self, on: &Occasion<'_>, flags: u64) {
        self.set_up(Setup::Unshare(on.proc, CloneFlags::from_bits_truncate(flags)));
        self.learn_credentials(on);
    }

    /// A process id may be of another pid namespace, so a limit that is not the caller's may be anyone's.
    pub(super) fn set_limit(&mut self, on: &Occasion<'_>, pid: u32, limits: Option<&[i64]>) {
        if pid == 0 {
            let limit = limits.and_then(<[i64]>::first).map(|&soft| soft as u64).ok_or(Reason::CallerMemory);
            return self.set_up(Setup::SetLimit(on.proc, limit));
        }
        for process in self.machine().tasks().map(|(_, task)| task.process).collect::<Vec<_>>() {
            self.set_up(Setup::Forget(Cell::Limit(process), Reason::OtherProcess));
        }
    }

    /// Sets the working directory.
    pub fn chdir(&mut self, on: &Occasion<'_>, target: Target<'_>) -> Judged {
        let found = self.find(on, target);
        self.judge_on(on, &found, Chdir { proc: on.proc, object: found.object })
    }

    /// Sets the root directory.
    pub fn chroot(&mut self, on: &Occasion<'_>, path: PathAt<'_>) -> Judged {
        let found = self.find(on, Target::Path(path, AtFlags::empty()));
        self.judge_on(on, &found, Chroot { proc: on.proc, place: found.place })
    }

    /// Sets the umask.
    pub fn umask(&mut self, on: &Occasion<'_>, mask: Mode) -> Judged {
        self.judge(
            on,
            Umask { proc: on.proc, mask, previous: on.value().map(|value| Mode::new(value as u32)) },
        )
    }

    pub(super) fn learn_credentials(&mut self, on: &Occasion<'_>) {
        if let Some(seen) =
            on.credentials().filter(|seen| self.machine().task(on.proc).credentials.as_ref() != Ok(seen))
        {
            self.set_up(Setup::LearnCredentials(on.proc, Ok(seen)));
        }
    }

    /// A probe reads the credentials even after a call that failed.
    fn judge_credentials(&mut self, on: &Occasion<'_>, event: impl Into<Event>) -> Judged {
        let verdict = self.judge(on, event)?;
        if !on.succeeded() {
            self.learn_credentials(on);
        }
        Ok(verdict)
    }

    /// Sets user ids.
    pub fn set_user(&mut self, on: &Occasion<'_>, change: IdChange<User>) -> Judged {
        let returned = on.value().map(|value| User(value as u32));
        self.judge_credentials(on, SetUser { proc: on.proc, change, returned, seen: on.credentials() })
    }

    /// Sets group ids.
    pub fn set_group(&mut self, on: &Occasion<'_>, change: IdChange<Group>) -> Judged {
        let returned = on.value().map(|value| Group(value as u32));
        self.judge_credentials(on, SetGroup { proc: on.proc, change, returned, seen: on.credentials() })
    }

    /// Sets the supplementary groups.
    pub fn set_groups(&mut self, on: &Occasion<'_>, count: i32, list: Option<&[i64]>) -> Judged {
        let list = if count == 0 { Some(&[][..]) } else { list.filter(|list| list.len() == count as usize) };
        let groups = list.map(|list| values::groups_of(list.iter().map(|&id| id as u32)));
        self.judge_credentials(on, SetGroups { proc: on.proc, count, groups, seen: on.credentials() })
    }

    /// Sets the capability sets.
    pub fn capset(&mut self, on: &Occasion<'_>, header: Option<&[i64]>, data: Option<&[i64]>) -> Judged {
        let unread = Truth::unknown(Reason::CallerMemory);
        let (known_version, names_caller) = match header {
            Some(&[version, pid]) => {
                let versions = [
                    linux::_LINUX_CAPABILITY_VERSION_1,
                    linux::_LINUX_CAPABILITY_VERSION_2,
                    linux::_LINUX_CAPABILITY_VERSION_3,
                ];
                // Any other id may be the caller's in a pid namespace of its own.
                let own = pid == 0 || pid == i64::from(on.operation.call.tid.0);
                (
                    versions.contains(&(version as u32)).into(),
                    if own || pid < 0 { own.into() } else { Truth::default() },
                )
            }
            _ => (unread, unread),
        };
        let sets = data.and_then(|data| <[i64; 3]>::try_from(data).ok());
        let sets = sets.map(|sets| sets.map(|set| Capabilities::from_bits_retain(set as u64)));
        self.judge_credentials(
            on,
            Capset { proc: on.proc, known_version, names_caller, sets, seen: on.credentials() },
        )
    }

    /// Changes how capabilities follow ids and pass through exec.
    pub fn prctl(&mut self, on: &Occasion<'_>, option: u32, arguments: [u64; 4]) -> Judged {
        self.judge_credentials(
            on,
            Prctl { proc: on.proc, request: prctl_request(option, arguments), seen: on.credentials() },
        )
    }
}
