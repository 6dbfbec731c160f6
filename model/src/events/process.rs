//! A task's directories and umask, its birth and its end.

use super::shared::{agrees, descriptor_is_open, is_directory};
use super::{Object, Rule, event};
use crate::guard::guard;
use crate::permission::permission;
use crate::{
    Access, Capabilities, Cell, Check, CloneFlags, Errno, Fd, File, Guards, Machine, Mode, Place, Proc,
    Reason, Truth,
};

fn may_enter(machine: &Machine, proc: Proc, directory: File) -> Check {
    permission!(
        may_enter,
        "The caller may search the directory.",
        machine,
        &machine.caller(proc),
        directory,
        Access::EXECUTE
    )
}

event! {
    /// Sets the working directory.
    Chdir {
        /// Who calls.
        proc: Proc,
        /// The directory. A descriptor may be only a name.
        object: Object,
    }
}

impl Chdir {
    /// Anyone may enter failfs (`failfs_current_chdir`).
    fn enters_failfs(&self, machine: &Machine) -> Truth {
        machine.settings.failfs_root & (self.object == Object::Descriptor(Fd::FAILFS_ROOT))
    }
}

impl Rule for Chdir {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let mut open = Truth::FALSE;
        guards.when(!self.enters_failfs(machine), |guards| {
            open = self.object.require_descriptor(guards, |fd| descriptor_is_open(machine, self.proc, fd));
        });
        guards.when(open, |guards| {
            let file = self.object.place(machine, self.proc).file;
            let directory = guards.require(is_directory(machine, file));
            guards.when(directory, |guards| _ = guards.require(may_enter(machine, self.proc, file)));
        });
    }

    fn action(&self, machine: &mut Machine) {
        let place = if self.enters_failfs(machine).is_false() {
            self.object.place(machine, self.proc)
        } else {
            Place::unknown(Reason::PseudoFilesystem)
        };
        machine.change_context(self.proc, Cell::Cwd).cwd = place;
    }
}

event! {
    /// Sets the root directory, and leaves the working directory where it is.
    Chroot {
        /// Who calls.
        proc: Proc,
        /// The directory.
        place: Place,
    }
}

impl Rule for Chroot {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let directory = guards.require(is_directory(machine, self.place.file));
        guards.when(directory, |guards| _ = guards.require(may_enter(machine, self.proc, self.place.file)));
        let capable = machine.caller(self.proc).has_locally(Capabilities::SYS_CHROOT);
        guards.require(guard!(may_chroot, EPERM, "The caller has CAP_SYS_CHROOT.", capable));
    }

    fn action(&self, machine: &mut Machine) {
        machine.change_context(self.proc, Cell::Root).root = self.place;
    }
}

event! {
    /// Sets the bits that new files do not get. It cannot fail.
    Umask {
        /// Who calls.
        proc: Proc,
        /// The new mask.
        mask: Mode,
        /// What the call returned.
        previous: Option<Mode>,
    }
}

impl Rule for Umask {
    fn results(&self, machine: &Machine, guards: &mut Guards) {
        let same = agrees(machine.umask(self.proc), self.previous);
        guards.require(guard!(previous_umask, result, "The call returns the mask that it replaces.", same));
    }

    fn action(&self, machine: &mut Machine) {
        machine.change_context(self.proc, Cell::Umask).umask = Ok(self.mask & Mode::ACCESS);
    }
}

event! {
    /// Makes a task (`copy_process` in kernel/fork.c). The task itself is set up when it is complete, which is
    /// before the call returns.
    Fork {
        /// Who calls.
        proc: Proc,
        /// What the task shares and what it has anew, if the probes could read that.
        flags: Option<CloneFlags>,
        /// What `clone` asks its parent to be sent when it ends.
        exit_signal: Option<u8>,
        /// The call names things that the probes do not read: thread ids, a place for a pidfd.
        extended: bool,
    }
}

impl Rule for Fork {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let flags = self.flags.unwrap_or_default();
        let new_user = flags.contains(CloneFlags::NEWUSER);
        guards.require(guard!(sharing_is_consistent, EINVAL,
            "A thread shares signal handlers, those need shared memory, and a new namespace shares no directories.", {
            thread_without_handlers = flags.contains(CloneFlags::THREAD) && !flags.contains(CloneFlags::SIGHAND),
            handlers_without_memory = flags.contains(CloneFlags::SIGHAND) && !flags.contains(CloneFlags::VM),
            namespace_with_directories = flags.contains(CloneFlags::FS) && (new_user || flags.intersects(CloneFlags::NEWNS | CloneFlags::EMPTY_MNTNS)),
        } => !thread_without_handlers & !handlers_without_memory & !namespace_with_directories));
        let refuses_signal =
            machine.settings.clone_checks_signal & self.exit_signal.is_some_and(|signal| signal > 64);
        guards.require(guard!(
            exit_signal_exists,
            EINVAL,
            "An exit signal is at most 64, on kernels that check it.",
            !refuses_signal
        ));
        guards.require(guard!(may_forgo_privileges, EINVAL, "CLONE_NNP makes a process, on kernels that have the flag.", {
            clone_nnp = flags.contains(CloneFlags::NNP),
            flag_exists = machine.settings.clone_no_new_privs,
            thread = flags.contains(CloneFlags::THREAD),
        } => !clone_nnp | (flag_exists & !thread)));
        let namespaces = CloneFlags::NEWNS
            | CloneFlags::EMPTY_MNTNS
            | CloneFlags::NEWUTS
            | CloneFlags::NEWIPC
            | CloneFlags::NEWPID
            | CloneFlags::NEWNET
            | CloneFlags::NEWCGROUP;
        guards.require(guard!(may_make_namespaces, EPERM, "New namespaces take CAP_SYS_ADMIN, or a new user namespace.", {
            new_namespace = flags.intersects(namespaces),
            new_user_namespace = new_user,
            cap_sys_admin = machine.caller(self.proc).has_locally(Capabilities::SYS_ADMIN),
        } => !new_namespace | new_user_namespace | cap_sys_admin));
        guards.excuse(Errno::EAGAIN, Reason::ResourceError);
        // Plain fork has no arguments to be wrong. The others have stacks, signals, cgroups and ids.
        if self.flags != Some(CloneFlags::empty()) {
            guards.excuse(Errno::EINVAL, Reason::CallerMemory);
            guards.excuse(Errno::EFAULT, Reason::CallerMemory);
        }
        if self.flags.is_none() || flags.contains(CloneFlags::INTO_CGROUP) {
            guards.excuse_any(Reason::CallerMemory);
        }
        if self.extended {
            // A longer structure, thread ids that are taken or not the caller's to pick, no room for a pidfd.
            for errno in
                [Errno::EINVAL, Errno::EFAULT, Errno::E2BIG, Errno::EEXIST, Errno::EPERM, Errno::EMFILE]
            {
                guards.excuse(errno, Reason::CallerMemory);
            }
        }
        if new_user {
            guards.excuse(Errno::EPERM, Reason::UserNamespace);
        }
    }
}

event! {
    /// Ends a thread or a process.
    Exit {
        /// Who calls.
        proc: Proc,
        /// The call returned.
        returned: bool,
    }
}

impl Rule for Exit {
    fn results(&self, _: &Machine, guards: &mut Guards) {
        guards.require(guard!(never_returns, result, "The call does not return.", !self.returned));
    }
}
