//! The calls on descriptors, and those that are not judged but make some.

use linux_raw_sys::general::{F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_SETFL, FD_CLOEXEC};
use linux_raw_sys::ioctl::{FIOCLEX, FIONCLEX, FS_IOC_SETFLAGS};
use model::events::{Close, CloseRange, Dup, DupOnto, FlagSet, GetFlags, SetFlags, Setup};
use model::{
    Cell, CloseRangeFlags, Descriptor, Errno, Fd, InodeFlags, Kind, OpenFile, OpenFlags, Outcome, Place,
    Reason, Verdict,
};
use trace::{CloseOnExec, Effect, Environment, Output, Stale, Syscall};

use super::dispatch::Args;
use super::{Occasion, TraceTranslator};
use crate::emitter::Stance;
use crate::order::Reach;
use crate::{Contradiction, Judged, ModelTraceConsumer};

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Frees a descriptor.
    pub fn close(&mut self, on: &Occasion<'_>, fd: Fd) -> Judged {
        let verdict = self.judge(on, Close { proc: on.proc, fd })?;
        if matches!(on.outcome, Outcome::Failed(_))
            && self.machine().descriptor(on.proc, fd) != Descriptor::Free
        {
            self.set_up(Setup::FreeDescriptor(on.proc, fd));
        }
        Ok(verdict)
    }

    /// Frees or marks a range of descriptors.
    pub fn close_range(&mut self, on: &Occasion<'_>, first: u32, last: u32, flags: u32) -> Judged {
        self.judge(
            on,
            CloseRange { proc: on.proc, first, last, flags: CloseRangeFlags::from_bits_retain(flags) },
        )
    }

    /// Duplicates a descriptor to the lowest that is free.
    pub fn dup(&mut self, on: &Occasion<'_>, old: Fd, from: Option<i32>, close_on_exec: bool) -> Judged {
        self.judge(
            on,
            Dup {
                proc: on.proc,
                old,
                from,
                close_on_exec,
                new: on.descriptor(),
                alone: !on.overlap.descriptors,
            },
        )
    }

    /// Duplicates a descriptor onto another. `flags` are those of `dup3`.
    pub fn dup_onto(&mut self, on: &Occasion<'_>, old: Fd, new: Fd, flags: Option<OpenFlags>) -> Judged {
        self.judge(
            on,
            DupOnto {
                proc: on.proc,
                old,
                new,
                flags,
                returned: on.descriptor(),
                alone: !on.overlap.descriptors,
            },
        )
    }

    /// Duplicates a descriptor, or reads or sets its flags.
    pub fn fcntl(&mut self, on: &Occasion<'_>, fd: Fd, command: u32, argument: i32) -> Judged {
        let flags = |value: i64| match command {
            F_GETFD | F_SETFD => FlagSet::CloseOnExec(value as u32 & FD_CLOEXEC != 0),
            _ => FlagSet::Status(OpenFlags::from_bits_truncate(value as u64)),
        };
        match command {
            F_DUPFD | F_DUPFD_CLOEXEC => self.dup(on, fd, Some(argument), command == F_DUPFD_CLOEXEC),
            F_SETFD | F_SETFL => {
                self.judge(on, SetFlags { proc: on.proc, fd, flags: flags(argument.into()) })
            }
            _ => self.judge(on, GetFlags { proc: on.proc, fd, returned: on.value().map(flags) }),
        }
    }

    /// Keeps the state right through a call that is not judged.
    pub(super) fn follow(&mut self, on: &Occasion<'_>, effect: Effect) -> Judged {
        let a = Args(&on.operation.call.args);
        if (on.operation.call.syscall, a.int(1) as u32) == (Syscall::IOCTL, FS_IOC_SETFLAGS) {
            self.doubt_half_set_flags(on, a.fd(0));
        }
        // It sets the new limit before it fails to store the old one.
        if on.operation.call.syscall == Syscall::PRLIMIT64
            && on.failed_with(Errno::EFAULT)
            && a.numbers(2).is_some()
        {
            self.set_limit(on, a.int(0) as u32, a.numbers(2));
        }
        if on.failed_with(Errno::ENOSYS)
            || (matches!(on.outcome, Outcome::Failed(_)) && effect != Effect::Invalidates(Stale::Task))
        {
            return Ok(Verdict::Conforms);
        }
        match (effect, on.operation.call.syscall) {
            (Effect::Opens(close_on_exec), _) => return self.opens(on, close_on_exec),
            (Effect::Invalidates(stale), _) => self.invalidate(on, stale),
            _ if !on.succeeded() => {}
            (_, Syscall::IOCTL) => self.ioctl(on, a.fd(0), a.int(1) as u32, a.numbers(2)),
            (_, Syscall::SETRLIMIT) => self.set_limit(on, 0, a.numbers(1)),
            (_, Syscall::PRLIMIT64) => self.set_limit(on, a.int(0) as u32, a.numbers(2)),
            (_, Syscall::UNSHARE) => self.unshare(on, a.int(0) as u64),
            (_, Syscall::MOUNT) => self.mount(on),
            (_, Syscall::UMOUNT2) => self.unmount(on, a.path(0), a.int(1) as u32),
            (_, Syscall::PIVOT_ROOT) => self.pivot_root(on, a.path(0), a.path(1)),
            (_, other) => unreachable!("{other:?} is followed, but has no translator"),
        }
        Ok(Verdict::Conforms)
    }

    fn opens(&mut self, on: &Occasion<'_>, close_on_exec: CloseOnExec) -> Judged {
        let call = &on.operation.call;
        let close_on_exec = match close_on_exec {
            CloseOnExec::Never => false,
            CloseOnExec::Always => true,
            CloseOnExec::Flag(index, bit) => Args(&call.args).int(index.into()) as u32 & bit != 0,
        };
        self.reads_make_descriptors |= matches!(call.syscall, Syscall::FANOTIFY_INIT | Syscall::USERFAULTFD);
        let pair = matches!(call.syscall, Syscall::PIPE | Syscall::PIPE2 | Syscall::SOCKETPAIR);
        let fds = match (&on.operation.output, on.descriptor()) {
            (Output::Descriptors(fds), Some(_)) => fds.iter().copied().map(Fd).collect(),
            (_, Some(fd)) if !pair => vec![fd],
            _ => {
                self.invalidate(on, Stale::FreeDescriptors);
                return Ok(Verdict::Conforms);
            }
        };
        // The order is wrong if another thread has yet to close one of them.
        let taken = |&fd: &Fd| matches!(self.machine().descriptor(on.proc, fd), Descriptor::Open { .. });
        if on.stance == Stance::Tentative
            && self.emitter.on_trial
            && on.overlap.descriptors
            && fds.iter().any(taken)
        {
            return Err(Contradiction);
        }
        let open = match call.syscall {
            Syscall::OPEN_TREE => OpenFile::new(self.open_tree(on), OpenFlags::PATH),
            Syscall::OPEN_TREE_ATTR | Syscall::FSMOUNT => {
                OpenFile::new(Place::unknown(Reason::MountChange), OpenFlags::PATH)
            }
            _ => OpenFile::nameless(),
        };
        for fd in fds {
            self.set_up(Setup::AddDescriptor {
                proc: on.proc,
                fd,
                open,
                close_on_exec: close_on_exec.into(),
            });
        }
        Ok(Verdict::Conforms)
    }

    fn ioctl(&mut self, on: &Occasion<'_>, fd: Fd, request: u32, argument: Option<&[i64]>) {
        if request == FIOCLEX || request == FIONCLEX {
            return self.set_up(Setup::SetCloseOnExec(on.proc, fd, (request == FIOCLEX).into()));
        }
        // `FS_XFLAG_IMMUTABLE` and `FS_XFLAG_APPEND` are the same two bits, one place lower.
        let shift = if request == FS_IOC_SETFLAGS { 0 } else { 1 };
        let flags = argument
            .and_then(<[i64]>::first)
            .map(|&bits| InodeFlags::from_bits_truncate((bits << shift) as u8));
        let file = self.machine().open_file(on.proc, fd).place.file;
        self.note_change(on, file);
        self.set_up(Setup::SetInodeFlags(file, flags.ok_or(Reason::CallerMemory)));
    }

    /// ext4 stores the flags before it converts a file to or from extents, which may then fail
    /// (`ext4_ioctl_setflags`). The checks that all filesystems share come first.
    fn doubt_half_set_flags(&mut self, on: &Occasion<'_>, fd: Fd) {
        const EARLY: [Errno; 7] = [
            Errno::EACCES,
            Errno::EBADF,
            Errno::EFAULT,
            Errno::ENOSYS,
            Errno::ENOTTY,
            Errno::EPERM,
            Errno::EROFS,
        ];
        if matches!(on.outcome, Outcome::Failed(errno) if !EARLY.contains(&errno)) {
            let file = self.machine().open_file(on.proc, fd).place.file;
            self.set_up(Setup::SetInodeFlags(file, Err(Reason::FilesystemFeature)));
        }
    }

    /// What else a call that may make descriptors can do.
    fn suspect_hidden_changes(&mut self, on: &Occasion<'_>) {
        let call = &on.operation.call;
        match call.syscall {
            // A descriptor that was believed closed may have been on its way through a socket.
            Syscall::RECVMSG | Syscall::RECVMMSG | Syscall::PIDFD_GETFD if self.wrote_privileged_file => {
                self.set_up(Setup::SuspectWriters);
            }
            // Filesystems have requests of their own, such as the one that makes a subvolume.
            Syscall::IOCTL => {
                let file = self.machine().open_file(on.proc, Args(&call.args).fd(0)).place.file;
                if matches!(self.machine().inode(file).kind, Ok(Kind::Directory | Kind::Regular)) {
                    self.go_blind(Reach::ALL);
                }
            }
            _ => {}
        }
    }

    pub(super) fn invalidate(&mut self, on: &Occasion<'_>, stale: Stale) {
        let task = self.machine().task(on.proc).clone();
        let forget_free = Setup::Forget(Cell::FreeDescriptors(task.table), Reason::UnknownState);
        match stale {
            Stale::FreeDescriptors => {
                self.set_up(forget_free);
                self.suspect_hidden_changes(on);
            }
            Stale::Mounts => self.follow_mount_handles(on),
            Stale::Attributes => self.set_up(Setup::ForgetAttributes(Reason::UnknownState)),
            Stale::Confinement => self.set_up(Setup::Confine(on.proc)),
            Stale::IoUring => {
                self.io_uring = true;
                self.set_up(Setup::Forget(Cell::FreeDescriptors(task.table), Reason::IoUring));
            }
            Stale::Task => {
                self.go_blind(Reach::ALL);
                self.set_up(forget_free);
                for cell in [
                    Cell::Cwd(task.context),
                    Cell::Umask(task.context),
                    Cell::Credentials(on.proc),
                    Cell::Limit(task.process),
                ] {
                    self.set_up(Setup::Forget(cell, Reason::UnknownState));
                }
            }
        }
    }
}
