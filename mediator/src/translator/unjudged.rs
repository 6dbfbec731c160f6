//! Following the calls that get no verdict, so that the model's state stays right for the calls that do.

use std::sync::Arc;

use linux_raw_sys::general::{O_ACCMODE, O_TRUNC, RLIMIT_FSIZE};
use linux_raw_sys::ioctl;
use model::events::{HoldingsChange, Setup};
use model::{
    AtFlags, Cell, Credentials, Descriptor, Errno, Fd, InodeFlags, Kind, OpenFile, OpenFlags, Outcome, Place,
    Reason, Verdict,
};
use trace::op::{Confinement, Nameless, RingOp};
use trace::{Environment, Output, Return, Syscall};

use super::{CallContext, PathAt, Target, TraceTranslator};
use crate::emitter::OnContradiction;
use crate::entities::values;
use crate::ledger::{Change, Degree, Doubt, Extent, Names};
use crate::{Contradiction, Judged, ModelTraceConsumer, Notice};

/// The requests of btrfs that add one name to the directory which they are made on.
const MAKE_SUBVOLUME: [u32; 4] = [
    ioctl::BTRFS_IOC_SUBVOL_CREATE,
    ioctl::BTRFS_IOC_SUBVOL_CREATE_V2,
    ioctl::BTRFS_IOC_SNAP_CREATE,
    ioctl::BTRFS_IOC_SNAP_CREATE_V2,
];

/// `LOOP_SET_FD`, `LOOP_CHANGE_FD` and `LOOP_CONFIGURE`, after which the kernel itself writes to a file.
const ATTACH_LOOP_DEVICE: [u32; 3] = [0x4c00, 0x4c06, 0x4c0a];

/// The errors with which `FS_IOC_SETFLAGS` fails before a filesystem has stored anything.
const EARLY_FLAG_ERRORS: [Errno; 7] =
    [Errno::EACCES, Errno::EBADF, Errno::EFAULT, Errno::ENOSYS, Errno::ENOTTY, Errno::EPERM, Errno::EROFS];

/// `SECCOMP_IOCTL_NOTIF_ADDFD`, which puts a descriptor into the table of another task.
const ADD_DESCRIPTOR: u32 = 0x4018_2103;

impl<C: ModelTraceConsumer, E: Environment> TraceTranslator<C, E> {
    /// Applies what a call did or may have done, unless it failed or a filter refused it.
    pub(super) fn follow(&mut self, on: &CallContext<'_>, apply: impl FnOnce(&mut Self)) -> Judged {
        if !matches!(on.operation.ret, Return::Value(-4095..0) | Return::Intercepted(-4095..0))
            || on.succeeded()
        {
            apply(self);
        }
        Ok(Verdict::Conforms)
    }

    /// Tells the consumer of a change to files, mounts or credentials that gets no verdict.
    pub(super) fn note_unjudged(&mut self, on: &CallContext<'_>) {
        self.emitter.notice(Notice::Unjudged(on.operation));
    }

    pub(super) fn open_nameless(
        &mut self,
        on: &CallContext<'_>,
        kind: Nameless,
        close_on_exec: bool,
    ) -> Judged {
        if matches!(on.outcome, Outcome::Failed(_)) {
            return Ok(Verdict::Conforms);
        }
        let fds = match (&on.operation.output, on.descriptor()) {
            (Output::Descriptors(fds), Some(_)) => fds.iter().copied().map(Fd).collect(),
            (_, Some(fd)) if kind != Nameless::Pair => vec![fd],
            _ => return self.follow(on, |this| this.forget_free_descriptors(on)),
        };
        // The order is wrong if another thread has yet to close one of them.
        let is_taken = |&fd: &Fd| matches!(self.machine().descriptor(on.proc, fd), Descriptor::Open { .. });
        if on.on_contradiction == OnContradiction::Stop
            && self.emitter.on_trial
            && on.overlap.descriptors
            && fds.iter().any(is_taken)
        {
            return Err(Contradiction);
        }
        if let Nameless::Listener { flags } = kind {
            self.add_listener(on, flags);
        }
        if matches!(kind, Nameless::Listener { .. } | Nameless::FaultHandler) {
            self.doubt_descriptors(on, Doubt::now(Reason::DescriptorFromRead, self.machine()));
        }
        let open = match kind {
            Nameless::Mount => OpenFile::new(Place::unknown(Reason::MountChange), OpenFlags::PATH),
            _ => {
                let made_by = on.operation.call.syscall;
                OpenFile::nameless_as(
                    [Syscall::SOCKET, Syscall::SOCKETPAIR, Syscall::ACCEPT, Syscall::ACCEPT4]
                        .contains(&made_by),
                )
            }
        };
        fds.into_iter().for_each(|fd| self.add_descriptor(on, fd, open, close_on_exec));
        Ok(Verdict::Conforms)
    }

    pub(super) fn add_descriptor(
        &mut self,
        on: &CallContext<'_>,
        fd: Fd,
        open: OpenFile,
        close_on_exec: bool,
    ) {
        self.set_up(Setup::AddDescriptor { proc: on.proc, fd, open, close_on_exec: close_on_exec.into() });
    }

    pub(super) fn forget_free_descriptors(&mut self, on: &CallContext<'_>) {
        let table = self.machine().task(on.proc).table;
        self.set_up(Setup::Forget(Cell::FreeDescriptors(table), Reason::UnknownState));
    }

    /// From now on, the caller's descriptors may come and go with no call that the trace shows.
    fn doubt_descriptors(&mut self, on: &CallContext<'_>, doubt: Doubt) {
        if !self.emitter.on_trial {
            let table = self.machine().task(on.proc).table;
            self.ledger.cells.set(Cell::FreeDescriptors(table), Some((doubt, Degree::Lasting)));
        }
    }

    pub(super) fn get_descriptors(&mut self, on: &CallContext<'_>, passed: bool) {
        self.forget_free_descriptors(on);
        if !passed {
            return;
        }
        if let Some(doubt) = self.ledger.cells.lasting_on_descriptors() {
            self.doubt_descriptors(on, doubt);
        }
        // A descriptor that was believed closed may have been on its way through a socket.
        self.suspect_privileged_writes();
    }

    /// Any file that has been open for writing may lose its set-id bits and capabilities from now on.
    pub(super) fn suspect_privileged_writes(&mut self) {
        let mut files: Vec<_> = self.ledger.privileged_writes.iter().copied().collect();
        files.sort_unstable();
        files.into_iter().for_each(|file| self.set_up(Setup::SuspectWriter(file)));
    }

    /// Follows `open_by_handle_at`. A write clears a file's set-id bits and capabilities, and a handle does
    /// not show which file it is, so every file that has them may lose them.
    pub(super) fn open_by_handle(&mut self, on: &CallContext<'_>, flags: u32) {
        self.forget_free_descriptors(on);
        if flags & (O_ACCMODE | O_TRUNC) != 0 {
            // The kernel may not know where the file is, and then the probes do not watch it.
            self.doubt(
                Extent::Scopes,
                &Change { data: true, lasting: true, ..Change::default() },
                Reason::UnlocatedChange,
            );
            let machine = self.machine();
            for file in machine.files().filter(|&file| machine.may_have_privileges(file)).collect::<Vec<_>>()
            {
                self.set_up(Setup::SuspectWriter(file));
            }
        }
    }

    pub(super) fn set_close_on_exec(&mut self, on: &CallContext<'_>, fd: Fd, set: bool) {
        if on.succeeded() {
            self.set_up(Setup::SetCloseOnExec(on.proc, fd, set.into()));
        }
    }

    pub(super) fn set_inode_flags(
        &mut self,
        on: &CallContext<'_>,
        target: Target<'_>,
        bits: Option<u32>,
        sets_all: bool,
    ) -> Judged {
        let flags = match on.outcome {
            Outcome::Succeeded => {
                bits.map(|bits| InodeFlags::from_bits_truncate(bits as u8)).ok_or(Reason::CallerMemory)
            }
            // ext4 stores the flags before it converts a file to or from extents (`ext4_ioctl_setflags`).
            Outcome::Failed(errno) if !EARLY_FLAG_ERRORS.contains(&errno) => Err(Reason::FilesystemFeature),
            Outcome::Failed(Errno::EPERM) => {
                let file = self.find(on, target).place.file;
                let inode = self.machine().inode(file);
                let differs = bits.map(|bits| InodeFlags::from_bits_truncate(bits as u8))
                    != inode.attributes.flags.ok();
                if differs && self.machine().superblock_of(file).contents == model::Contents::Layered {
                    let born = inode.born;
                    self.emitter.notice(Notice::RefusedFlags { file, born });
                }
                return Ok(Verdict::Conforms);
            }
            Outcome::Failed(_) | Outcome::Unseen(_) => return Ok(Verdict::Conforms),
        };
        let found = self.find(on, target);
        if on.succeeded() {
            self.note_unjudged(on);
        }
        self.note_change(on, &found, false);
        let file = found.place.file;
        // Only a local filesystem keeps its flags in the inode that the probes read.
        let witness = on
            .operation
            .witness
            .filter(|seen| self.probed_identity(file) == Some(seen.inode) && !on.overlap.attributes);
        let flags = flags.or_else(|reason| {
            witness.map(|seen| values::inode_flags(seen.immutable, seen.append_only)).ok_or(reason)
        });
        self.set_up(Setup::SetInodeFlags(file, flags));
        if self.machine().inode(file).holdings.is_some() {
            self.change_holdings(HoldingsChange::MayHaveChanged(file));
        }
        if let Some(bits) = bits.filter(|_| sets_all && on.succeeded() && file.known().is_ok()) {
            self.set_up(Setup::SetCaseFolding(file, bits & linux_raw_sys::general::FS_CASEFOLD_FL != 0));
        }
        Ok(Verdict::Conforms)
    }

    /// Follows an `ioctl` that has no operation of its own. Any request may create descriptors, and a
    /// filesystem's own requests, such as the one that makes a subvolume, may change its files.
    pub(super) fn ioctl(&mut self, on: &CallContext<'_>, fd: Fd, request: u32) {
        self.forget_free_descriptors(on);
        if request == ADD_DESCRIPTOR && !self.emitter.on_trial {
            let (machine, cells) = (&self.emitter.machine, &mut self.ledger.cells);
            machine.tasks().for_each(|(_, task)| {
                cells.add(Cell::FreeDescriptors(task.table), Doubt::now(Reason::Seccomp, machine))
            });
        }
        if ATTACH_LOOP_DEVICE.contains(&request) {
            self.change_holdings(HoldingsChange::OpenFilesChangeUnseen(on.proc));
        }
        let (machine, file) = (self.machine(), self.machine().open_file(on.proc, fd).place.file);
        if machine.opacity(file).is_some()
            || !matches!(machine.inode(file).kind, Ok(Kind::Directory | Kind::Regular))
        {
            return;
        }
        if MAKE_SUBVOLUME.contains(&request) || request == ioctl::BTRFS_IOC_SNAP_DESTROY {
            let only_adds = MAKE_SUBVOLUME.contains(&request);
            let effect = if only_adds { crate::ledger::Effect::Adds } else { crate::ledger::Effect::Any };
            let change = Change { names: Names::any(), effect, ..Change::default() };
            self.doubt(Extent::Directory(file), &change, Reason::FilesystemFeature);
        } else {
            let filesystem = Extent::Below(machine.superblock_of(file).root);
            self.doubt(filesystem, &Change::anything(), Reason::UnlocatedChange);
        }
        self.note_unjudged(on);
    }

    /// Follows `swapon` and `swapoff`. A file that is in use for swap cannot be written or removed.
    pub(super) fn swap(&mut self, on: &CallContext<'_>, path: PathAt<'_>) {
        let found = self.find(on, Target::Path(path, AtFlags::empty()));
        self.note_change(on, &found, false);
        self.note_unjudged(on);
        self.change_holdings(HoldingsChange::ChangesUnseen(found.place.file));
        if let (Ok(file), false) = (found.place.file.known(), self.emitter.on_trial) {
            let doubt = Doubt::now(Reason::FilesystemFeature, self.machine());
            self.ledger.cells.set(Cell::Attributes(file), Some((doubt, Degree::Lasting)));
        }
    }

    /// A quota file is immutable while it is in use. The trace does not show which file that is.
    pub(super) fn switch_quotas(&mut self, on: &CallContext<'_>, fd: Option<Fd>) {
        let file = fd.and_then(|fd| self.machine().open_file(on.proc, fd).place.file.known().ok());
        let extent =
            file.map_or(Extent::Anywhere, |file| Extent::Below(self.machine().superblock_of(file).root));
        self.doubt(
            extent,
            &Change { attributes: model::Parts::all(), ..Change::default() },
            Reason::UnlocatedChange,
        );
        self.note_unjudged(on);
    }

    pub(super) fn set_limit(
        &mut self,
        on: &CallContext<'_>,
        resource: u32,
        pid: u32,
        soft: Option<u64>,
    ) -> Judged {
        // `prlimit` sets the new limit before it fails to store the old one.
        if !(on.succeeded() || (on.failed_with(Errno::EFAULT) && soft.is_some())) {
            return Ok(Verdict::Conforms);
        }
        if pid == 0 {
            let set = if resource == RLIMIT_FSIZE { Setup::SetSizeLimit } else { Setup::SetLimit };
            self.set_up(set(on.proc, soft.ok_or(Reason::CallerMemory)));
        } else {
            // The id may be of another pid namespace, so the limit may be anyone's.
            for process in self.machine().tasks().map(|(_, task)| task.process).collect::<Vec<_>>() {
                self.set_up(Setup::Forget(Cell::Limit(process), Reason::OtherProcess));
            }
        }
        Ok(Verdict::Conforms)
    }

    pub(super) fn confine(&mut self, on: &CallContext<'_>, by: Confinement, all_threads: bool) {
        match (by, on.descriptor()) {
            (Confinement::Seccomp { listener: true }, Some(fd)) => {
                self.add_descriptor(on, fd, OpenFile::nameless(), true)
            }
            (Confinement::Seccomp { listener: true }, None) => self.forget_free_descriptors(on),
            // With TSYNC, a positive result is the id of a thread that could not take the filter. No filter
            // was added.
            (Confinement::Seccomp { .. }, _) if on.operation.ret != Return::Value(0) => return,
            _ => {}
        }
        self.learn_credentials(on);
        let (machine, process) = (self.machine(), self.machine().task(on.proc).process);
        let threads = machine
            .tasks()
            .filter(|&(proc, task)| proc == on.proc || (all_threads && task.process == process));
        let no_new_privs =
            machine.task(on.proc).credentials.as_ref().map(|own| own.no_new_privs).map_err(|&reason| reason);
        for (proc, credentials) in
            threads.map(|(proc, task)| (proc, task.credentials.clone())).collect::<Vec<_>>()
        {
            if by == Confinement::Landlock {
                self.set_up(Setup::Confine(proc));
            }
            // The other threads get the caller's no_new_privs (`seccomp_sync_threads`,
            // `landlock_restrict_sibling_threads`).
            if proc != on.proc && no_new_privs != Ok(false) {
                let new = no_new_privs
                    .and(credentials)
                    .map(|old| Credentials { no_new_privs: true, ..Credentials::clone(&old) });
                self.set_up(Setup::LearnCredentials(proc, new.map(Arc::new)));
            }
        }
    }

    /// Follows an io_uring call. A ring does nothing until work is submitted, unless a kernel thread polls
    /// it.
    pub(super) fn ring(&mut self, on: &CallContext<'_>, request: RingOp) {
        let table = self.machine().task(on.proc).table;
        let works = match request {
            RingOp::Setup { may_poll } => may_poll,
            RingOp::Enter { submits } => submits && on.operation.ret != Return::Value(0),
            RingOp::Register => false,
        };
        if works || matches!(request, RingOp::Setup { .. }) {
            self.set_up(Setup::Forget(Cell::FreeDescriptors(table), Reason::IoUring));
        }
        if works {
            self.doubt_descriptors(on, Doubt::now(Reason::IoUring, self.machine()));
            self.doubt_for_ring();
            self.emitter.notice(Notice::UnseenWork(Reason::IoUring, on.operation));
        }
    }

    /// A ring that has work may change any file, now or later.
    pub(crate) fn doubt_for_ring(&mut self) {
        self.doubt(Extent::Anywhere, &Change { lasting: true, ..Change::anything() }, Reason::IoUring);
    }

    /// Follows a system call that the kernel has and kverdict does not know. It may have done anything, even
    /// if it failed.
    pub(super) fn unknown_call(&mut self, on: &CallContext<'_>) -> Judged {
        if on.failed_with(Errno::ENOSYS) || matches!(on.operation.ret, Return::Intercepted(-4095..0)) {
            return Ok(Verdict::Conforms);
        }
        self.doubt(Extent::Anywhere, &Change::anything(), Reason::UnlocatedChange);
        self.note_unjudged(on);
        self.forget_free_descriptors(on);
        let model::Task { context, process, .. } = *self.machine().task(on.proc);
        for cell in [
            Cell::Root(context),
            Cell::Cwd(context),
            Cell::Umask(context),
            Cell::Credentials(on.proc),
            Cell::Limit(process),
        ] {
            self.set_up(Setup::Forget(cell, Reason::UnknownState));
        }
        Ok(Verdict::Conforms)
    }
}
