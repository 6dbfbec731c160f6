//! Opening a file that the call makes (`lookup_open` and `vfs_tmpfile` in fs/namei.c).

use super::create::{make_file, may_create};
use super::open::create_without_slash;
use super::shared::{agrees, excuse_unmapped_ids, expect_lowest, is_directory};
use super::{OpenHow, Rule, Seen, event};
use crate::guard::guard;
use crate::permission::{may_write_parent, parent_not_immutable, writable_mount};
use crate::{
    Attributes, Contents, Errno, Fd, Guards, Kind, Machine, OpenFlags, Place, Proc, Reached, Reason, Truth,
};

/// Checks what a probe saw of a new file against what the caller and the directory should have made it.
fn expect_new(expected: &Attributes, links: u32, seen: &Seen, guards: &mut Guards) {
    let regular = agrees(Ok(Kind::Regular), seen.kind);
    guards.require(guard!(created_kind, result, "The new file is a regular file.", regular));
    guards.require(guard!(
        created_links,
        result,
        "The new file has one name, or none under O_TMPFILE.",
        agrees(Ok(links), seen.links)
    ));
    guards.require(guard!(
        created_mode,
        result,
        "The new file has the mode asked for, less the umask or what the default ACL withholds.",
        agrees(expected.mode, seen.mode)
    ));
    guards.require(guard!(
        created_owner,
        result,
        "The new file belongs to the caller's filesystem user.",
        agrees(expected.owner, seen.owner)
    ));
    guards.require(guard!(
        created_group,
        result,
        "The new file has a setgid directory's group, or else the caller's.",
        agrees(expected.group, seen.group)
    ));
}

event! {
    /// Makes a regular file and opens it. Its own mode does not limit this first descriptor.
    OpenCreate {
        /// Who calls.
        proc: Proc,
        /// The directory and the new name.
        at: Reached,
        /// The flags and the mode.
        how: OpenHow,
        /// The descriptor that the call returned.
        fd: Option<Fd>,
        /// No other thread used the table meanwhile.
        alone: bool,
        /// Whether the kernel says that it created the file.
        created: Option<bool>,
        /// The new file's permissions, owner and group.
        seen: Seen,
    }
}

impl OpenCreate {
    pub(super) fn attributes(&self, machine: &Machine) -> Attributes {
        self.how.new_attributes(machine, self.proc, self.at.parent.file)
    }
}

impl Rule for OpenCreate {
    fn arguments(&self, machine: &Machine, guards: &mut Guards) {
        self.how.require(machine, self.proc, guards);
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        create_without_slash(&self.at, guards);
        may_create(machine, self.proc, self.at.parent, guards);
        if self.how.has(OpenFlags::NOATIME) && machine.lacks(self.at.parent.file, crate::Feature::Owners) {
            // The file is made, and is not the caller's.
            guards.excuse(Errno::EPERM, Reason::FilesystemFeature);
        }
        if self.how.has(OpenFlags::DIRECTORY) && !machine.settings.create_directory_invalid.is_true() {
            // Before Linux 6.4 this made a regular file, and then found that it was no directory.
            guards.excuse(Errno::ENOTDIR, Reason::FilesystemFeature);
        }
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        expect_lowest(machine, self.proc, 0, self.fd.unwrap_or_default(), self.alone, guards);
        guards.require(guard!(
            was_created,
            result,
            "A file is made if the name is free.",
            agrees(Ok(true), self.created)
        ));
        guards.when(self.created != Some(false), |guards| {
            expect_new(&self.attributes(machine), 1, &self.seen, guards)
        });
    }

    fn action(&self, machine: &mut Machine) {
        let file = make_file(machine, self.at.parent.file, Kind::Regular, self.attributes(machine));
        machine.write_entry(self.at.parent.file, self.at.name, Some(file));
        Seen { links: None, ..self.seen }.adopt(machine, file);
        self.how.install(machine, self.proc, self.fd, self.at.parent.with(file));
    }
}

event! {
    /// Makes a regular file without a name and opens it: `O_TMPFILE`.
    OpenTemporary {
        /// Who calls.
        proc: Proc,
        /// The directory that it inherits from.
        directory: Place,
        /// The flags and the mode.
        how: OpenHow,
        /// The descriptor that the call returned.
        fd: Option<Fd>,
        /// No other thread used the table meanwhile.
        alone: bool,
        /// The new file's permissions, owner and group.
        seen: Seen,
    }
}

impl OpenTemporary {
    pub(super) fn attributes(&self, machine: &Machine) -> Attributes {
        self.how.new_attributes(machine, self.proc, self.directory.file)
    }
}

impl Rule for OpenTemporary {
    fn arguments(&self, machine: &Machine, guards: &mut Guards) {
        self.how.require(machine, self.proc, guards);
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let (caller, directory) = (machine.caller(self.proc), self.directory.file);
        guards.require(is_directory(machine, directory));
        guards.require(writable_mount(machine, self.directory));
        guards.require(parent_not_immutable(machine, directory));
        guards.require(may_write_parent(machine, &caller, directory));
        excuse_unmapped_ids(&caller, guards);
        let superblock = machine.superblock_of(directory);
        if !superblock.full_featured || superblock.contents == Contents::Layered {
            guards.excuse(Errno::EOPNOTSUPP, Reason::FilesystemFeature);
        }
        if machine.is_removed(directory) != Truth::FALSE {
            // ext4 refuses a removed directory, and others do not.
            guards.excuse(Errno::EPERM, Reason::FilesystemFeature);
            guards.excuse(Errno::ENOENT, Reason::FilesystemFeature);
        }
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        expect_lowest(machine, self.proc, 0, self.fd.unwrap_or_default(), self.alone, guards);
        expect_new(&self.attributes(machine), 0, &self.seen, guards);
    }

    fn action(&self, machine: &mut Machine) {
        let file = make_file(machine, self.directory.file, Kind::Regular, self.attributes(machine));
        if machine.superblock_of(file).contents != Contents::Local {
            // An overlay or a daemon may give the file a name for a moment.
            machine.stamp(self.directory.file, crate::Which::CONTENTS, Truth::default());
        }
        machine.change_file(file, |inode| {
            (inode.links, inode.removed) = (Ok(0), Truth::TRUE);
            inode.linkable = !self.how.has(OpenFlags::EXCL);
        });
        Seen { links: None, ..self.seen }.adopt(machine, file);
        self.how.install(machine, self.proc, self.fd, self.directory.with(file));
    }
}
