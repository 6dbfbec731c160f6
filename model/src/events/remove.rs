//! Removing a name (`may_delete` in fs/namei.c).

use super::shared::{flags_are_known, is_directory};
use super::{Rule, event};
use crate::guard::guard;
use crate::permission::{may_write_parent, not_frozen, writable_mount};
use crate::{
    AtFlags, Capabilities, Check, Errno, File, Guards, Kind, Machine, Mode, Name, Proc, Reached, Reason,
};

/// The guards on taking a name from a file of any kind.
pub(super) fn may_delete(machine: &Machine, proc: Proc, at: &Reached, guards: &mut Guards) {
    let (caller, file) = (machine.caller(proc), at.file());
    let parent = machine.attributes(at.parent.file);
    guards.require(may_write_parent(machine, &caller, at.parent.file));
    guards.require(guard!(parent_not_frozen, EPERM, "The directory is neither immutable nor append-only.", {
        immutable = parent.is_immutable(),
        append_only = parent.is_append_only(),
    } => !immutable & !append_only));
    guards.require(guard!(sticky_directory, EPERM,
        "In a sticky directory, the caller owns the file or the directory, or has CAP_FOWNER.", {
        sticky = parent.has(Mode::STICKY),
        owns_file = caller.is(machine.attributes(file).owner),
        owns_directory = caller.is(parent.owner),
        cap_fowner = caller.has(Capabilities::FOWNER),
    } => !sticky | owns_file | owns_directory | cap_fowner));
    guards.require(not_frozen(machine, file));
    let covered = machine.is_mountpoint(machine.task(proc).namespace, file, (at.parent.file, at.name));
    guards.require(guard!(
        not_a_mountpoint,
        EBUSY,
        "Nothing is mounted on the file in the caller's namespace.",
        !covered
    ));
}

pub(super) fn name_exists(at: &Reached) -> Check {
    guard!(name_exists, ENOENT, "The name is in the directory.", at.exists())
}

pub(super) fn directory_is_empty(machine: &Machine, directory: File) -> Check {
    guard!(
        directory_is_empty,
        ENOTEMPTY,
        "The directory to be removed has no entries.",
        machine.is_empty(directory)
    )
}

/// FUSE and NFS may keep a removed file in its directory for as long as it is open.
pub(super) fn excuse_hidden_files(machine: &Machine, directory: File, guards: &mut Guards) {
    if machine.holds_hidden_file(directory) {
        guards.excuse(Errno::ENOTEMPTY, Reason::FilesystemFeature);
    }
}

fn remove(machine: &mut Machine, at: &Reached) {
    if at.name.is_normal() {
        machine.learn_not_frozen(at.parent.file);
        machine.write_entry(at.parent.file, at.name, None);
        machine.count_unlink(at.file());
        machine.hide_if_open(at.parent.file, at.file());
    }
}

event! {
    /// Removes a name of a file that is not a directory.
    Unlink {
        /// Who calls.
        proc: Proc,
        /// The directory, the name and the file.
        at: Reached,
        /// The flags of `unlinkat`.
        flags: AtFlags,
    }
}

impl Rule for Unlink {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        guards.require(flags_are_known(self.flags, AtFlags::empty()));
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let at = &self.at;
        guards.require(writable_mount(machine, at.parent));
        guards.require(name_exists(at));
        guards.when(at.exists(), |guards| {
            let directory = machine.is(at.file(), Kind::Directory);
            guards.require(guard!(
                not_a_directory,
                EISDIR,
                "Directories are removed by rmdir only.",
                !directory
            ));
            guards.require(guard!(
                slash_means_directory,
                ENOTDIR,
                "Whatever a slash follows is a directory.",
                directory | !at.slash
            ));
            guards.when(at.name.is_normal(), |guards| may_delete(machine, self.proc, at, guards));
        });
    }

    fn action(&self, machine: &mut Machine) {
        remove(machine, &self.at);
    }
}

event! {
    /// Removes an empty directory.
    Rmdir {
        /// Who calls.
        proc: Proc,
        /// The parent, the name and the directory.
        at: Reached,
        /// The flags of `unlinkat`.
        flags: AtFlags,
    }
}

impl Rule for Rmdir {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        guards.require(flags_are_known(self.flags, AtFlags::REMOVEDIR));
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let at = &self.at;
        guards.require(guard!(not_dot, EINVAL, "The last component is not `.`.", at.name != Name::DOT));
        guards.require(guard!(
            not_dot_dot,
            ENOTEMPTY,
            "The last component is not `..`.",
            at.name != Name::DOT_DOT
        ));
        guards.require(guard!(not_root, EBUSY, "The path is not `/`.", at.name != Name::NONE));
        guards.when(at.name.is_normal(), |guards| {
            guards.require(writable_mount(machine, at.parent));
            guards.require(name_exists(at));
            guards.when(at.exists(), |guards| {
                may_delete(machine, self.proc, at, guards);
                let directory = guards.require(is_directory(machine, at.file()));
                guards.when(directory, |guards| _ = guards.require(directory_is_empty(machine, at.file())));
                excuse_hidden_files(machine, at.file(), guards);
            });
        });
    }

    fn action(&self, machine: &mut Machine) {
        remove(machine, &self.at);
    }
}
