//! Keeping the state right through the calls that are not judged.

use linux_raw_sys::ioctl::{FIOCLEX, FIONCLEX, FS_IOC_SETFLAGS};
use model::events::{Object, Setup};
use model::{
    Cell, Descriptor, Errno, Fd, InodeFlags, Kind, OpenFile, OpenFlags, Outcome, Place, Reason, Verdict,
};
use trace::{CloseOnExec, Effect, Environment, Output, Stale, Syscall};

use super::{Args, Occasion, TraceTranslator};
use crate::emitter::Stance;
use crate::order::Reach;
use crate::{Contradiction, Judged, ModelTraceConsumer};

/// The errors with which `FS_IOC_SETFLAGS` fails before a filesystem has stored anything.
const EARLY_FLAG_ERRORS: [Errno; 7] =
    [Errno::EACCES, Errno::EBADF, Errno::EFAULT, Errno::ENOSYS, Errno::ENOTTY, Errno::EPERM, Errno::EROFS];

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Applies what a call with this effect did, or may have done.
    pub(super) fn follow(&mut self, on: &Occasion<'_>, effect: Effect) -> Judged {
        let a = Args(&on.operation.call.args);
        match (effect, on.operation.call.syscall) {
            _ if let Outcome::Failed(errno) = on.outcome => self.follow_failure(on, effect, errno),
            (Effect::Opens(close_on_exec), _) => return self.opens(on, close_on_exec),
            (Effect::Invalidates(stale), _) => self.invalidate(on, stale),
            _ if !on.succeeded() => {}
            (_, Syscall::IOCTL) => self.ioctl(on, a.fd(0), a.int(1) as u32, a.first(2)),
            (_, Syscall::SETRLIMIT) => self.set_limit(on, 0, a.first(1)),
            (_, Syscall::PRLIMIT64) => self.set_limit(on, a.int(0) as u32, a.first(2)),
            (_, Syscall::UNSHARE) => self.unshare(on, a.int(0) as u64),
            (_, Syscall::MOUNT) => self.mount(on),
            (_, Syscall::UMOUNT2) => self.unmount(on, a.path(0), a.int(1) as u32),
            (_, Syscall::PIVOT_ROOT) => self.pivot_root(on, a.path(0), a.path(1)),
            (_, other) => unreachable!("{other:?} is followed, but has no translator"),
        }
        Ok(Verdict::Conforms)
    }

    /// The failures that leave something behind. Any other changes nothing.
    fn follow_failure(&mut self, on: &Occasion<'_>, effect: Effect, errno: Errno) {
        let a = Args(&on.operation.call.args);
        match (on.operation.call.syscall, errno) {
            // It sets the new limit before it fails to store the old one.
            (Syscall::PRLIMIT64, Errno::EFAULT) if a.numbers(2).is_some() => {
                self.set_limit(on, a.int(0) as u32, a.first(2))
            }
            // ext4 stores the flags before it converts a file to or from extents (`ext4_ioctl_setflags`).
            (Syscall::IOCTL, _)
                if a.int(1) as u32 == FS_IOC_SETFLAGS && !EARLY_FLAG_ERRORS.contains(&errno) =>
            {
                let file = self.machine().open_file(on.proc, a.fd(0)).place.file;
                self.set_up(Setup::SetInodeFlags(file, Err(Reason::FilesystemFeature)));
            }
            // An unknown call that the kernel has may have done anything.
            _ if effect == Effect::Invalidates(Stale::Task) && errno != Errno::ENOSYS => {
                self.invalidate(on, Stale::Task)
            }
            _ => {}
        }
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

    fn ioctl(&mut self, on: &Occasion<'_>, fd: Fd, request: u32, bits: Option<i64>) {
        if request == FIOCLEX || request == FIONCLEX {
            return self.set_up(Setup::SetCloseOnExec(on.proc, fd, (request == FIOCLEX).into()));
        }
        // `FS_XFLAG_IMMUTABLE` and `FS_XFLAG_APPEND` are the same two bits, one place lower.
        let shift = if request == FS_IOC_SETFLAGS { 0 } else { 1 };
        let flags = bits.map(|bits| InodeFlags::from_bits_truncate((bits << shift) as u8));
        let file = self.machine().open_file(on.proc, fd).place.file;
        self.note_change(on, Object::Descriptor(fd));
        self.set_up(Setup::SetInodeFlags(file, flags.ok_or(Reason::CallerMemory)));
    }

    /// A process id may be of another pid namespace, so a limit that is not the caller's may be anyone's.
    fn set_limit(&mut self, on: &Occasion<'_>, pid: u32, soft: Option<i64>) {
        if pid == 0 {
            let limit = soft.map(|soft| soft as u64).ok_or(Reason::CallerMemory);
            return self.set_up(Setup::SetLimit(on.proc, limit));
        }
        for process in self.machine().tasks().map(|(_, task)| task.process).collect::<Vec<_>>() {
            self.set_up(Setup::Forget(Cell::Limit(process), Reason::OtherProcess));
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
