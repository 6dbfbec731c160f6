//! Running a program (fs/exec.c, `cap_bprm_creds_from_file` in security/commoncap.c).

use std::sync::Arc;

use super::credentials::{adopt_credentials, expect_credentials};
use super::descriptors::release;
use super::shared::{flags_are_known, mount_allows_exec};
use super::{Rule, Seen, event};
use crate::guard::guard;
use crate::permission::permission;
use crate::{
    Access, AtFlags, Caller, Capabilities, Cell, Credentials, Descriptor, Errno, Guards, Identity, Kind,
    Known, Machine, Mode, MountFlags, Place, Proc, Reason, SecureBits, Truth, User,
};

/// How a file starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// With `#!`. The next image runs it, and its own set-id bits mean nothing.
    Script,
    /// As a program for this machine.
    Program,
    /// As the dynamic loader of the image before it.
    Loader,
    /// It is not known.
    #[default]
    Unknown,
}

/// A file that an exec opens.
#[derive(Clone, Copy, Debug, Default)]
pub struct Image {
    /// The file.
    pub place: Place,
    /// What it is to the exec.
    pub format: Format,
}

event! {
    /// Replaces the caller's program. That closes the descriptors marked for it, and applies the program's
    /// set-id bits unless the mount is nosuid or the caller has no_new_privs.
    Exec {
        /// Who calls.
        proc: Proc,
        /// The file that was named, then each interpreter.
        images: Vec<Image>,
        /// The flags of `execveat`.
        flags: AtFlags,
        /// The path starts at a descriptor that exec closes, so that a script could not be read.
        path_vanishes: Truth,
        /// The program that runs afterwards.
        program: Seen,
        /// The caller's credentials afterwards.
        seen: Option<Arc<Credentials>>,
    }
}

impl Exec {
    /// The file whose code runs.
    pub fn program(images: &[Image]) -> Place {
        let program = images.iter().find(|image| image.format == Format::Program);
        program.map_or(Place::unknown(Reason::Contents), |image| image.place)
    }

    /// `do_open_execat`.
    fn may_run(&self, machine: &Machine, image: Image, guards: &mut Guards) {
        let file = image.place.file;
        let link = machine.is(file, Kind::Symlink);
        guards.require(guard!(
            runs_no_symlink,
            ELOOP,
            "Under AT_SYMLINK_NOFOLLOW, the file is no symbolic link.",
            !link
        ));
        let regular = machine.is(file, Kind::Regular);
        guards.require(guard!(
            runs_regular_file,
            EACCES,
            "The program and its interpreters are regular files.",
            regular | link
        ));
        guards.require(mount_allows_exec(machine, image.place));
        guards.require(permission!(
            beyond_reading may_execute,
            "The caller may execute the program and its interpreters.",
            machine,
            &machine.caller(self.proc),
            file,
            Access::EXECUTE
        ));
        let written = machine.settings.exec_denies_write & machine.is_open_for_writing(file);
        guards.require(guard!(
            not_being_written,
            ETXTBSY,
            "No process has the file open for writing.",
            !written
        ));
    }

    /// The credentials that the program should start with.
    ///
    /// Linux 6.17 changed what counts as a change of identity (commit "exec: Correct the permission check
    /// for unsafe exec") from a new effective id that differs from the old real one to one that differs
    /// from the old effective one. The two agree unless the caller's real and effective ids differ.
    fn after(&self, machine: &Machine, since_6_17: bool) -> Known<Credentials> {
        let old = machine.credentials(self.proc)?;
        if old.namespaced {
            return Err(Reason::UserNamespace);
        }
        let program = Self::program(&self.images);
        let file = machine.attributes(program.file);
        let honoured = !machine.mount_has(program, MountFlags::NOSUID);
        if (honoured & file.has_capabilities()).known()? {
            return Err(Reason::Contents);
        }
        let mut new = old.clone();
        if (honoured & !old.no_new_privs & file.has(Mode::SETUID)).known()? {
            new.users.effective = file.owner?;
        }
        if (honoured & !old.no_new_privs & file.has(Mode::SETGID | Mode::GROUP_EXECUTE)).known()? {
            new.groups.effective = file.group?;
        }

        let root_counts = !old.securebits.contains(SecureBits::NOROOT);
        let runs_as_root = root_counts && new.users.effective == User::ROOT;
        let privileged = runs_as_root || (root_counts && old.users.real == User::ROOT);
        new.permitted = if privileged { old.bounding | old.inheritable } else { Capabilities::empty() };
        let changes_identity = if since_6_17 {
            let member = Caller::new(Ok(old), Identity::Filesystem).in_group(Ok(new.groups.effective));
            new.users.effective != old.users.effective || !member.known()?
        } else {
            (new.users.effective, new.groups.effective) != (old.users.real, old.groups.real)
        };
        if old.no_new_privs && (changes_identity || !old.permitted.contains(new.permitted)) {
            (new.users.effective, new.groups.effective) = (old.users.real, old.groups.real);
            new.permitted &= old.permitted;
        }
        (new.users.saved, new.users.filesystem) = (new.users.effective, new.users.effective);
        (new.groups.saved, new.groups.filesystem) = (new.groups.effective, new.groups.effective);
        if changes_identity {
            new.ambient = Capabilities::empty();
        }
        new.permitted |= new.ambient;
        new.effective = if runs_as_root { new.permitted } else { new.ambient };
        new.securebits -= SecureBits::KEEP_CAPS;
        Ok(new)
    }

    /// What a probe saw if either rule gives it, and else what the older one gives.
    fn expected(&self, machine: &Machine) -> Known<Credentials> {
        let newer = self.after(machine, true);
        match &self.seen {
            Some(seen)
                if newer.as_ref().is_ok_and(|newer| {
                    (newer.users, newer.groups, newer.ambient) == (seen.users, seen.groups, seen.ambient)
                }) =>
            {
                newer
            }
            _ => self.after(machine, false),
        }
    }

    /// Whether the program got less than its set-id bits give, as it does under a debugger.
    fn was_held_back(&self, machine: &Machine, expected: &Credentials) -> bool {
        let (Ok(old), Some(seen)) = (machine.credentials(self.proc), &self.seen) else { return false };
        let has_real_ids = |new: &Credentials| {
            (new.users.effective, new.groups.effective) == (old.users.real, old.groups.real)
        };
        let withheld = !old.permitted.contains(expected.permitted) && old.permitted.contains(seen.permitted);
        withheld
            || (!old.effective.contains(Capabilities::SETUID)
                && !has_real_ids(expected)
                && has_real_ids(seen))
    }
}

impl Rule for Exec {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        if self.flags.contains(AtFlags::EXECVE_CHECK) {
            // Only kernels from 6.14 on have it.
            guards.excuse(Errno::EINVAL, Reason::UnknownState);
        }
        guards.require(flags_are_known(
            self.flags,
            AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH | AtFlags::EXECVE_CHECK,
        ));
        guards.excuse(Errno::E2BIG, Reason::ResourceError);
        guards.excuse(Errno::EAGAIN, Reason::ResourceError);
        guards.excuse(Errno::EFAULT, Reason::CallerMemory);
        // A mapping outlives its descriptor, and processes outside the trace may write too.
        guards.excuse(Errno::ETXTBSY, Reason::OtherProcess);
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let first = self.images.first().copied().unwrap_or_default();
        self.may_run(machine, first, guards);
        self.images.iter().skip(1).for_each(|&image| self.may_run(machine, image, guards));
        guards.when(first.format == Format::Script, |guards| {
            guards.require(guard!(
                script_keeps_its_path,
                ENOENT,
                "A script is not named through a descriptor that exec closes.",
                !self.path_vanishes
            ));
        });
        let refused = guards.checks().iter().any(|check| check.truth.is_false());
        if self.images.iter().any(|image| image.format == Format::Unknown) && !refused {
            guards.excuse_any(Reason::Contents);
        }
        guards.excuse(Errno::ENOEXEC, Reason::Contents);
        guards.excuse(Errno::ELIBBAD, Reason::Contents);
        if !machine.attributes(Self::program(&self.images).file).has_capabilities().is_false() {
            // A program is not run without all the capabilities that it asks for.
            guards.excuse(Errno::EPERM, Reason::Contents);
        }
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        let file = Self::program(&self.images).file;
        self.program.expect(machine, file, machine.attributes(file), guards);
        let expected = self.expected(machine);
        if expected.as_ref().is_ok_and(|expected| self.was_held_back(machine, expected)) {
            guards.may_be_overruled(Reason::OtherProcess);
        }
        let checks_only = self.flags.contains(AtFlags::EXECVE_CHECK);
        let expected = if checks_only { machine.credentials(self.proc).cloned() } else { expected };
        expect_credentials(expected, self.seen.as_deref(), guards);
    }

    fn action(&self, machine: &mut Machine) {
        if self.flags.contains(AtFlags::EXECVE_CHECK) {
            return;
        }
        let (proc, program) = (self.proc, Self::program(&self.images));
        adopt_credentials(machine, proc, self.expected(machine), self.seen.as_ref());
        machine.change_task(proc).credentials_renewed = machine.now.seq;
        self.program.adopt(machine, program.file);
        machine.wrote(Cell::Users(program.file));
        machine.change_file(program.file, |inode| inode.executed = true);
        machine.change_process(proc).program = program;

        machine.unshare_table(proc);
        for (fd, descriptor) in machine.table(proc).slots().collect::<Vec<_>>() {
            if let Descriptor::Open { close_on_exec, .. } = descriptor {
                match close_on_exec.known() {
                    Ok(false) => {}
                    Ok(true) => release(machine, proc, fd, Descriptor::Free),
                    Err(reason) => release(machine, proc, fd, Descriptor::Unknown(reason)),
                }
            }
        }
    }
}
