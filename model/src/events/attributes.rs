//! Changing a file's mode, owner or times (fs/attr.c, fs/open.c, fs/utimes.c).

use super::shared::{excuse_unmapped_ids, flags_are_known};
use super::{Arguments, Object, Rule, Seen, event};
use crate::guard::guard;
use crate::permission::{
    excuse_device_cgroup, keeps_setgid, not_frozen, not_immutable, owns_file, permits, without,
    without_set_id, writable_mount,
};
use crate::truth::equal;
use crate::{
    Access, AtFlags, Attributes, Capabilities, Errno, Feature, File, Group, Guards, Kind, Known, Machine,
    Mode, Proc, Reason, Truth, User, Which,
};

event! {
    /// Sets a file's permission bits. In an ACL, the group bits are the mask.
    Chmod {
        /// Who calls.
        proc: Proc,
        /// The file.
        object: Object,
        /// The new bits.
        mode: Mode,
        /// The flags of `fchmodat2`.
        arguments: Arguments,
        /// The file afterwards.
        seen: Seen,
    }
}

impl Chmod {
    /// The setgid bit is dropped in silence for a caller outside the file's group.
    pub(super) fn after(&self, machine: &Machine, file: File) -> Attributes {
        let before = machine.attributes(file);
        if machine.lacks(file, Feature::Modes) {
            // FAT keeps one bit of a file's mode, which says whether anyone may write it.
            let mode = machine.is(file, Kind::Directory).pick(before.mode, Err(Reason::FilesystemFeature));
            return Attributes { mode, ..before.clone() };
        }
        let caller = machine.caller(self.proc);
        let squashed = Truth::unknown(Reason::FilesystemFeature)
            & machine.superblock_of(file).may_squash_root
            & caller.has(Capabilities::FSETID);
        let outsider = !keeps_setgid(&caller, before.group) | squashed;
        let fragile =
            self.mode.intersects(Mode::SETUID | Mode::SETGID) && machine.has_unseen_writer(file).is_false();
        Attributes {
            mode: without(Ok(self.mode), Mode::SETGID, outsider),
            maybe_written: before.maybe_written && !(fragile && before.has_capabilities().is_false()),
            ..before.clone()
        }
    }
}

impl Rule for Chmod {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        self.arguments.require(guards);
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let Some(place) = self.object.require(machine, self.proc, guards) else { return };
        guards.require(writable_mount(machine, place));
        guards.require(not_frozen(machine, place.file));
        let link = machine.is(place.file, Kind::Symlink);
        guards.require(guard!(
            link_has_no_mode,
            EOPNOTSUPP,
            "A symbolic link's mode cannot be changed.",
            !link
        ));
        guards.require(owns_file(machine, &machine.caller(self.proc), place.file));
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        let file = self.object.place(machine, self.proc).file;
        self.seen.expect(machine, file, &self.after(machine, file), guards);
    }

    fn action(&self, machine: &mut Machine) {
        let file = self.object.place(machine, self.proc).file;
        let after = self.after(machine, file);
        machine.predict_attributes(file, |attributes| *attributes = after);
        machine.stamp(file, Which::STATUS, Truth::default() | !machine.lacks(file, Feature::Modes));
        machine.learn_not_frozen(file);
        self.seen.adopt(machine, file);
    }
}

event! {
    /// Sets a file's owner or group. On all but a directory it clears the set-id bits and the
    /// capabilities, even if neither changes.
    Chown {
        /// Who calls.
        proc: Proc,
        /// The file.
        object: Object,
        /// The new owner, if any.
        owner: Option<User>,
        /// The new group, if any.
        group: Option<Group>,
        /// The flags of `fchownat`.
        flags: AtFlags,
        /// The file afterwards.
        seen: Seen,
    }
}

impl Chown {
    /// An id as the initial user namespace numbers it.
    fn mapped<T: PartialEq>(&self, machine: &Machine, id: T) -> Known<T> {
        machine.caller(self.proc).is_namespaced().pick(Err(Reason::UserNamespace), Ok(id))
    }

    fn clears_set_id(&self, machine: &Machine, file: File) -> Truth {
        let attributes = machine.attributes(file);
        let changes = !equal(without_set_id(machine, &machine.caller(self.proc), file), attributes.mode);
        !machine.is(file, Kind::Directory)
            & changes
            & (attributes.has(Mode::SETUID) | attributes.has(Mode::SETGID))
    }

    pub(super) fn after(&self, machine: &Machine, file: File) -> Attributes {
        let (caller, mut after) = (machine.caller(self.proc), machine.attributes(file).clone());
        if !machine.lacks(file, Feature::Owners) {
            after.owner = self.owner.map_or(after.owner, |owner| self.mapped(machine, owner));
            after.group = self.group.map_or(after.group, |group| self.mapped(machine, group));
        }
        let directory = machine.is(file, Kind::Directory);
        // Clearing a bit is a chmod, and that drops setgid for a caller outside the new group.
        let outsider = self.clears_set_id(machine, file) & !keeps_setgid(&caller, after.group);
        after.mode = directory
            .pick(after.mode, without(without_set_id(machine, &caller, file), Mode::SETGID, outsider));
        if !directory.is_true() {
            after.drop_capabilities();
        }
        after.ids_origin = machine.now;
        if after.mode != machine.attributes(file).mode {
            after.mode_origin = machine.now;
        }
        after
    }
}

impl Rule for Chown {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        guards.require(flags_are_known(self.flags, AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH));
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let Some(place) = self.object.require(machine, self.proc, guards) else { return };
        let (caller, attributes) = (machine.caller(self.proc), machine.attributes(place.file));
        let (is_owner, cap_chown) = (caller.is(attributes.owner), caller.has(Capabilities::CHOWN));
        guards.require(writable_mount(machine, place));
        guards.when(self.owner.is_some() || self.group.is_some(), |guards| {
            guards.require(not_frozen(machine, place.file));
        });
        guards.when(self.owner.is_some(), |guards| {
            guards.require(guard!(may_change_owner, EPERM, "Only CAP_CHOWN gives a file away.", {
                is_owner = is_owner,
                unchanged = equal(attributes.owner, self.mapped(machine, self.owner.unwrap_or_default())),
                cap_chown = cap_chown,
            } => (is_owner & unchanged) | cap_chown));
        });
        guards.when(self.group.is_some(), |guards| {
            let group = self.mapped(machine, self.group.unwrap_or_default());
            guards.require(
                guard!(may_change_group, EPERM, "Without CAP_CHOWN, the owner picks among its own groups.", {
                is_owner = is_owner,
                unchanged = equal(attributes.group, group),
                in_new_group = caller.in_group(group),
                cap_chown = cap_chown,
            } => (is_owner & (unchanged | in_new_group)) | cap_chown),
            );
        });
        guards.when(self.clears_set_id(machine, place.file), |guards| {
            guards.require(owns_file(machine, &caller, place.file));
        });
        let frozen = attributes.is_immutable() | attributes.is_append_only();
        if !frozen.is_false() {
            // With both ids -1, the check is left to the filesystem, and ext4 makes it.
            guards.excuse(Errno::EPERM, Reason::FilesystemFeature);
        }
        excuse_unmapped_ids(&caller, guards);
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        let file = self.object.place(machine, self.proc).file;
        self.seen.expect(machine, file, &self.after(machine, file), guards);
    }

    fn action(&self, machine: &mut Machine) {
        let file = self.object.place(machine, self.proc).file;
        let after = self.after(machine, file);
        machine.change_attributes(file, |attributes| *attributes = after);
        let changes = (self.owner.is_some() || self.group.is_some()) && !machine.lacks(file, Feature::Owners);
        machine.stamp(file, Which::STATUS, Truth::default() | changes);
        self.seen.adopt(machine, file);
    }
}

/// The times that a call asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Times {
    /// Both become the present.
    #[default]
    Now,
    /// At least one is given or left as it is, and at least one is set.
    Given,
    /// Both are left as they are, so that the call succeeds without a look at its path.
    Omitted,
    /// A fraction of a second is out of range.
    Invalid,
    /// The probes could not read them.
    Unreadable,
}

event! {
    /// Sets a file's access and modification times.
    Utimes {
        /// Who calls.
        proc: Proc,
        /// The file.
        object: Object,
        /// To what.
        times: Times,
        /// The access time and the modification time, in nanoseconds since 1970. `None` leaves a time, and
        /// `Some(None)` is the present.
        values: [Option<Option<i128>>; 2],
        /// The flags of `utimensat`.
        flags: AtFlags,
    }
}

impl Rule for Utimes {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        guards.when(self.times != Times::Omitted, |guards| {
            let by_path = matches!(self.object, Object::Path(_));
            let known =
                if by_path { AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH } else { AtFlags::empty() };
            guards.require(flags_are_known(self.flags, known));
        });
        let (invalid, unreadable) = (self.times == Times::Invalid, self.times == Times::Unreadable);
        guards.require(guard!(times_are_valid, EINVAL, "Each fraction is less than a second.", !invalid));
        guards.require(guard!(
            times_are_readable,
            EFAULT,
            "The times are in the caller's memory.",
            !unreadable
        ));
        if unreadable {
            guards.may_be_overruled(Reason::CallerMemory);
        }
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        if self.times == Times::Omitted {
            return;
        }
        let Some(place) = self.object.require(machine, self.proc, guards) else { return };
        let (caller, file) = (machine.caller(self.proc), place.file);
        guards.require(writable_mount(machine, place));
        guards.when(self.times == Times::Now, |guards| {
            guards.require(not_immutable(machine, file));
            guards.require(
                guard!(may_touch, EACCES, "Setting the present time takes ownership or write permission.", {
                owns_file = owns_file(machine, &caller, file).truth,
                may_write = permits(machine, &caller, file, Access::WRITE),
            } => owns_file | may_write),
            );
            if !owns_file(machine, &caller, file).truth.is_true() {
                excuse_device_cgroup(machine, file, guards);
            }
        });
        guards.when(self.times == Times::Given, |guards| {
            guards.require(not_frozen(machine, file));
            guards.require(owns_file(machine, &caller, file));
        });
    }

    fn action(&self, machine: &mut Machine) {
        let file = self.object.place(machine, self.proc).file;
        match self.times {
            Times::Omitted => {}
            Times::Now | Times::Given => machine.set_times(file, self.values),
            Times::Invalid | Times::Unreadable => machine.forget_times(file, Reason::CallerMemory),
        }
    }
}
