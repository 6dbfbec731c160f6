//! Giving a file another name (`do_linkat`, `may_linkat` and `vfs_link` in fs/namei.c).

use super::create::may_add_name;
use super::shared::flags_are_known;
use super::{Rule, event};
use crate::guard::guard;
use crate::permission::{not_frozen, permits};
use crate::truth::equal;
use crate::{
    Access, AtFlags, Capabilities, Check, Errno, Fd, File, Guards, Kind, Machine, Mode, Place, Proc, Reached,
    Reason, Truth,
};

pub(super) fn same_mount(old: Place, new: Place) -> Check {
    guard!(same_mount, EXDEV, "Both names are on one mount.", equal(old.mount.known(), new.mount.known()))
}

/// The guard on a file that gets a name in a directory (`fscrypt_has_permitted_context` in fs/crypto/policy.c).
pub(super) fn keeps_encryption(machine: &Machine, file: File, directory: File, guards: &mut Guards) {
    let policy = machine.encryption(directory);
    if let Err(reason) = policy {
        guards.excuse(Errno::EXDEV, reason);
    }
    guards.when(matches!(policy, Ok(Some(_))), |guards| {
        guards.require(guard!(
            same_encryption,
            EXDEV,
            "An encrypted directory takes only special files, and files with its own policy.",
            machine.is_of(file, Kind::is_special) | equal(machine.encryption(file), policy)
        ));
    });
}

event! {
    /// Gives a file another name.
    HardLink {
        /// Who calls.
        proc: Proc,
        /// The file.
        old: Place,
        /// The directory that it was found in, if it was by a name.
        old_directory: File,
        /// The descriptor that the old path starts from, if it does.
        from: Option<Fd>,
        /// The new name.
        at: Reached,
        /// The flags of `linkat`.
        flags: AtFlags,
    }
}

impl HardLink {
    /// Whether the descriptor was opened under the very credentials that the caller has now. Equal ones
    /// are not enough, and a new process gets a copy.
    fn opened_by_caller(&self, machine: &Machine) -> Truth {
        let Some(fd) = self.from else { return Truth::TRUE };
        let task = machine.task(self.proc);
        match machine.open_file(self.proc, fd).opener {
            Some((opener, seq)) if opener == self.proc && seq > task.credentials_origin.seq => Truth::TRUE,
            // A new process, an exec and a change of ids make new credentials. Other calls may, and threads
            // share theirs until then.
            Some((_, seq)) if seq <= task.credentials_renewed => Truth::FALSE,
            _ => Truth::default(),
        }
    }
}

impl Rule for HardLink {
    fn arguments(&self, machine: &Machine, guards: &mut Guards) {
        guards.require(flags_are_known(self.flags, AtFlags::SYMLINK_FOLLOW | AtFlags::EMPTY_PATH));
        guards.when(self.flags.contains(AtFlags::EMPTY_PATH), |guards| {
            guards.require(guard!(may_link_descriptor, ENOENT,
                "AT_EMPTY_PATH takes CAP_DAC_READ_SEARCH, or a descriptor opened with the caller's credentials.", {
                cap_dac_read_search = machine.caller(self.proc).has(Capabilities::DAC_READ_SEARCH),
                own_descriptor = machine.settings.link_own_descriptor & self.opened_by_caller(machine),
            } => cap_dac_read_search | own_descriptor));
        });
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let (caller, file) = (machine.caller(self.proc), self.old.file);
        let attributes = machine.attributes(file);
        may_add_name(machine, self.proc, &self.at, guards);
        guards.require(same_mount(self.old, self.at.parent));
        keeps_encryption(machine, file, self.at.parent.file, guards);
        guards.when(machine.settings.protected_hardlinks, |guards| {
            guards.require(guard!(protected_hardlinks, EPERM,
                "A stranger links only a regular file that it may read and write, and that is no set-id program.", {
                is_owner = caller.is(attributes.owner),
                cap_fowner = caller.has(Capabilities::FOWNER),
                regular = machine.is(file, Kind::Regular),
                setuid = attributes.has(Mode::SETUID),
                setgid_program = attributes.has(Mode::SETGID | Mode::GROUP_EXECUTE),
                reads_and_writes = permits(machine, &caller, file, Access::READ | Access::WRITE)
                    & !machine.superblock_of(file).read_only,
            } => is_owner | cap_fowner | (regular & !setuid & !setgid_program & reads_and_writes)));
        });
        guards.require(not_frozen(machine, file));
        let directory = machine.is(file, Kind::Directory);
        guards.require(guard!(links_no_directory, EPERM, "A directory has only one name.", !directory));
        guards.require(guard!(file_has_a_name, ENOENT, "A file without a name gets one only if O_TMPFILE made it for that.", {
            removed = machine.is_removed(file),
            linkable = machine.inode(file).linkable,
        } => !removed | linkable));
        // No filesystem that has links allows fewer than ext2's.
        if !machine.links(file).is_ok_and(|links| links < 32_000) {
            guards.excuse(Errno::EMLINK, Reason::ResourceError);
        }
    }

    fn action(&self, machine: &mut Machine) {
        let (file, parent) = (self.old.file, self.at.parent.file);
        let possible = machine.is(file, Kind::Directory).is_false()
            && machine.inode(file).filesystem == machine.inode(parent).filesystem;
        for directory in machine.inode(file).parent().into_iter().chain([parent]) {
            machine.change_file(directory, |inode| inode.may_hold_hard_link = true);
        }
        let symlink = !possible && machine.inode(self.old_directory).may_hold_symlink;
        machine.change_file(parent, |inode| inode.may_hold_symlink |= symlink);
        machine.write_entry(parent, self.at.name, Some(if possible { file } else { File::default() }));
        machine.count_link(file);
    }
}
