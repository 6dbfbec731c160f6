//! Opening a file (`build_open_flags` in fs/open.c; `lookup_open`, `do_open` and `may_open` in fs/namei.c).

use super::attributes::{clear_set_id_on_write, not_running, truncated_mode};
use super::create::{make_file, may_create, new_attributes};
use super::shared::{agrees, descriptor_is_available, excuse_unmapped_ids, expect_lowest};
use super::{Rule, Seen, event};
use crate::guard::guard;
use crate::permission::{
    may_write_parent, not_immutable, owns_file, parent_not_immutable, permission, writable_mount,
};
use crate::truth::equal;
use crate::{
    Access, Attributes, Caller, Check, Contents, Errno, Fd, File, Goal, Guards, Kind, Machine, Mode,
    MountFlags, OpenFile, OpenFlags, Place, Proc, Reached, Reason, Resolve, Truth,
};

const PATH_FLAGS: OpenFlags =
    OpenFlags::PATH.union(OpenFlags::DIRECTORY).union(OpenFlags::NOFOLLOW).union(OpenFlags::CLOEXEC);

/// How a file is to be opened.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenHow {
    /// The flags.
    pub flags: OpenFlags,
    /// The mode of a new file, with any other bits that came with it.
    pub mode: u64,
    /// The limits on the walk.
    pub resolve: Resolve,
    /// `openat2` was told that the structure is smaller than its first version.
    pub too_small: bool,
    /// It was told that the structure is larger, and the probes did not read the rest.
    pub extended: bool,
    /// The probes could not read it.
    pub unreadable: bool,
}

impl OpenHow {
    /// What `open` and `openat` make of their arguments: they drop what `openat2` refuses.
    pub fn legacy(flags: u64, mode: u32) -> Self {
        let flags = OpenFlags::from_bits_truncate(flags);
        let flags = if flags.contains(OpenFlags::PATH) { flags & PATH_FLAGS } else { flags };
        let mode = if flags.intersects(OpenFlags::CREAT | OpenFlags::TMPFILE) {
            Mode::new(mode)
        } else {
            Mode::empty()
        };
        Self { flags, mode: mode.bits().into(), ..Self::default() }
    }

    /// What the walk does with the last component.
    pub fn goal(&self) -> Goal {
        match (self.has(OpenFlags::CREAT), self.has(OpenFlags::NOFOLLOW)) {
            (true, nofollow) if nofollow || self.has(OpenFlags::EXCL) => Goal::ObjectOrNew,
            (true, _) => Goal::TargetOrNew,
            (false, true) => Goal::Object,
            (false, false) => Goal::Target,
        }
    }

    fn has(&self, flags: OpenFlags) -> bool {
        self.flags.contains(flags)
    }

    /// The permissions that it takes. Access mode 3 takes both, and truncating takes write.
    fn access(&self) -> Access {
        let mut access = Access::empty();
        access.set(Access::READ, self.flags & OpenFlags::ACCESS_MODE != OpenFlags::WRONLY);
        access.set(Access::WRITE, self.flags.intersects(OpenFlags::ACCESS_MODE | OpenFlags::TRUNC));
        access
    }

    fn require(&self, machine: &Machine, proc: Proc, guards: &mut Guards) {
        let creates = self.flags.intersects(OpenFlags::CREAT | OpenFlags::TMPFILE);
        guards.require(guard!(how_is_valid, EINVAL, "openat2's structure is whole, and holds nothing that open would drop.", {
            too_small = self.too_small,
            known_flags = OpenFlags::all().contains(self.flags) && Resolve::all().contains(self.resolve),
            two_roots = self.resolve.contains(Resolve::BENEATH | Resolve::IN_ROOT),
            mode_fits = self.mode <= if creates { 0o7777 } else { 0 },
            path_alone = !self.has(OpenFlags::PATH) || PATH_FLAGS.contains(self.flags),
        } => !too_small & known_flags & !two_roots & mode_fits & path_alone));
        guards.require(guard!(flags_are_compatible, EINVAL,
            "O_CREAT is without O_DIRECTORY, and O_TMPFILE is whole and asks to write.", {
            creates_directory = machine.settings.create_directory_invalid & self.has(OpenFlags::CREAT | OpenFlags::DIRECTORY),
            temporary = self.has(OpenFlags::TMPFILE),
            temporary_is_valid = self.has(OpenFlags::DIRECTORY) && !self.has(OpenFlags::CREAT) && self.flags.intersects(OpenFlags::ACCESS_MODE),
        } => !creates_directory & (!temporary | temporary_is_valid)));
        let cached = self.resolve.contains(Resolve::CACHED);
        guards.when(cached || creates, |guards| {
            guards.require(guard!(needs_no_io, EAGAIN, "RESOLVE_CACHED neither creates nor truncates.", {
                cached = cached,
                changes = creates || self.has(OpenFlags::TRUNC),
            } => !cached | !changes));
        });
        if cached {
            guards.excuse(Errno::EAGAIN, Reason::ResourceError);
        }
        if self.unreadable {
            guards.may_be_overruled(Reason::CallerMemory);
        }
        if self.extended {
            guards.excuse(Errno::E2BIG, Reason::CallerMemory);
            guards.excuse(Errno::EFAULT, Reason::CallerMemory);
        }
        if self.has(OpenFlags::DIRECT) {
            guards.excuse(Errno::EINVAL, Reason::FilesystemFeature);
        }
        descriptor_is_available(machine, proc, 0, guards);
    }

    fn install(&self, machine: &mut Machine, proc: Proc, fd: Option<Fd>, place: Place) {
        let open = OpenFile { opener: Some((proc, machine.now.seq)), ..OpenFile::new(place, self.flags) };
        if let Some(fd) = fd {
            machine.install(proc, fd, open, self.has(OpenFlags::CLOEXEC).into());
        }
    }
}

event! {
    /// Opens a file that exists.
    OpenExists {
        /// Who calls.
        proc: Proc,
        /// The directory, the name and the file.
        at: Reached,
        /// The flags.
        how: OpenHow,
        /// The descriptor that the call returned.
        fd: Option<Fd>,
        /// No other thread used the table meanwhile.
        alone: bool,
        /// Whether the kernel says that it created the file.
        created: Option<bool>,
        /// The file that it opened.
        seen: Seen,
    }
}

impl OpenExists {
    /// `may_open`, `get_write_access` and `handle_truncate`: all that O_PATH skips.
    fn may_open(&self, machine: &Machine, caller: &Caller<'_>, guards: &mut Guards) {
        let (place, file, how) = (self.at.place(), self.at.file(), &self.how);
        let (access, attributes) = (how.access(), machine.attributes(file));
        let writes = access.contains(Access::WRITE);
        let regular = machine.is(file, Kind::Regular);

        let link = machine.is(file, Kind::Symlink);
        guards.require(guard!(
            not_a_symlink,
            ELOOP,
            "A symbolic link itself is opened only with O_PATH.",
            !link
        ));
        guards.require(
            guard!(directory_is_only_read, EISDIR, "A directory is not written, truncated or created.", {
            directory = machine.is(file, Kind::Directory),
            writes = writes,
            creates = how.has(OpenFlags::CREAT),
        } => !directory | (!writes & !creates)),
        );
        guards.when(machine.is_of(file, Kind::is_device), |guards| {
            let nodev = machine.mount_has(place, MountFlags::NODEV);
            guards.require(guard!(
                devices_are_allowed,
                EACCES,
                "A device is not opened on a nodev mount.",
                !nodev
            ));
        });
        guards.require(permission!(
            may_open,
            "The caller may read and write as it asks to.",
            machine,
            caller,
            file,
            access
        ));
        guards.when(writes, |guards| _ = guards.require(not_immutable(machine, file)));
        // Access mode 3 takes no write access to the mount, but still asks the superblock.
        let uses_mount = how.flags.writes() || how.has(OpenFlags::TRUNC);
        guards.when(regular & writes & (machine.superblock_of(file).read_only | uses_mount), |guards| {
            guards.require(writable_mount(machine, place));
        });
        guards.when(regular & uses_mount, |guards| not_running(machine, file, guards));
        guards.require(guard!(appends_only, EPERM, "An append-only file is written only with O_APPEND, and not truncated.", {
            append_only = attributes.is_append_only(),
            overwrites = how.flags.intersects(OpenFlags::ACCESS_MODE) && !how.has(OpenFlags::APPEND),
            truncates = regular & how.has(OpenFlags::TRUNC),
        } => !append_only | (!overwrites & !truncates)));
        guards
            .when(how.has(OpenFlags::NOATIME), |guards| _ = guards.require(owns_file(machine, caller, file)));
        let socket = machine.is(file, Kind::Socket);
        guards.require(guard!(not_a_socket, ENXIO, "A socket is connected to, not opened.", !socket));

        match machine.inode(file).kind {
            // The device cgroup may still refuse.
            Ok(Kind::CharacterDevice) if machine.inode(file).device.always_opens() => {
                guards.excuse(Errno::EPERM, Reason::Driver)
            }
            Ok(Kind::CharacterDevice | Kind::BlockDevice) => _ = guards.lost.get_or_insert(Reason::Driver),
            Ok(Kind::Fifo) if how.has(OpenFlags::NONBLOCK) => guards.excuse(Errno::ENXIO, Reason::Driver),
            // Another process holds a lease.
            Ok(Kind::Regular) if how.has(OpenFlags::NONBLOCK) => {
                guards.excuse(Errno::EAGAIN, Reason::OtherProcess)
            }
            _ => {}
        }
        guards.when(machine.is(file, Kind::Fifo), |guards| {
            let neither = how.has(OpenFlags::ACCESS_MODE);
            guards.require(guard!(
                fifo_has_direction,
                EINVAL,
                "A FIFO is not opened with access mode 3.",
                !neither
            ));
        });
    }

    fn truncates(&self, machine: &Machine) -> bool {
        self.how.has(OpenFlags::TRUNC) && machine.is(self.at.file(), Kind::Regular).is_true()
    }
}

/// `may_create_in_sticky`. No capability overrides it.
fn protected_in_sticky(machine: &Machine, caller: &Caller<'_>, at: &Reached) -> Check {
    let (parent, file) = (machine.attributes(at.parent.file), machine.attributes(at.file()));
    let level = machine.inode(at.file()).kind.map(|kind| match kind {
        Kind::Regular => machine.settings.protected_regular,
        Kind::Fifo => machine.settings.protected_fifos,
        _ => 1,
    });
    guard!(protected_in_sticky, EACCES,
        "O_CREAT does not open a stranger's file in a sticky directory that others can write.", {
        sticky = parent.has(Mode::STICKY),
        world_writable = parent.has(Mode::OTHER_WRITE) & level.map(|level| level >= 1),
        group_writable = parent.has(Mode::GROUP_WRITE) & level.map(|level| level >= 2),
        is_owner = caller.is(file.owner),
        same_owner = equal(file.owner, parent.owner),
    } => !sticky | (!world_writable & !group_writable) | is_owner | same_owner)
}

fn create_without_slash(at: &Reached, guards: &mut Guards) {
    guards.require(guard!(
        create_without_slash,
        EISDIR,
        "With O_CREAT, the path does not end in a slash.",
        !at.slash
    ));
}

impl Rule for OpenExists {
    fn arguments(&self, machine: &Machine, guards: &mut Guards) {
        // Without its flags, a call is none of the other two events.
        guards.require(guard!(
            how_is_readable,
            EFAULT,
            "openat2's structure is in the caller's memory.",
            !self.how.unreadable
        ));
        self.how.require(machine, self.proc, guards);
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let (caller, file, how) = (machine.caller(self.proc), self.at.file(), &self.how);
        guards.when(how.has(OpenFlags::CREAT), |guards| {
            create_without_slash(&self.at, guards);
            let taken = self.at.exists() & how.has(OpenFlags::EXCL);
            guards.require(guard!(
                not_exclusive,
                EEXIST,
                "O_CREAT with O_EXCL opens nothing that exists.",
                !taken
            ));
            guards.when(self.at.name.is_normal(), |guards| {
                guards.require(protected_in_sticky(machine, &caller, &self.at));
            });
            // The name may be free after all, and then the directory decides.
            if let Err(reason) = self.at.exists().known() {
                let mut creating = Guards::default();
                may_create(machine, self.proc, self.at.parent, &mut creating);
                let refusals = creating.checks().iter().filter(|check| !check.truth.is_true());
                refusals.filter_map(|check| check.guard.errno).for_each(|errno| guards.excuse(errno, reason));
            }
        });
        guards.when(how.has(OpenFlags::DIRECTORY), |guards| _ = guards.require(is_directory(machine, file)));
        guards.when(!how.has(OpenFlags::PATH), |guards| {
            self.may_open(machine, &caller, guards);
            if let Some(reason) = machine.opacity(file).filter(|_| file.known().is_ok()) {
                guards.lost.get_or_insert(reason);
            }
        });
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        expect_lowest(machine, self.proc, 0, self.fd.unwrap_or_default(), self.alone, guards);
        let found = !self.at.exists() | agrees(Ok(false), self.created);
        guards.require(guard!(not_created, result, "A file that exists is opened, not made anew.", found));
        let (file, before) = (self.at.file(), machine.attributes(self.at.file()));
        if self.truncates(machine) {
            let after = Attributes { mode: truncated_mode(machine, self.proc, file), ..before.clone() };
            self.seen.expect(machine, file, &after, guards);
        } else {
            self.seen.expect(machine, file, before, guards);
        }
    }

    fn action(&self, machine: &mut Machine) {
        let mut place = self.at.place();
        if self.seen.same == Some(false) {
            place = place.with(File::unknown(Reason::EarlierViolation));
        }
        if self.truncates(machine) {
            clear_set_id_on_write(machine, self.proc, place.file);
        }
        self.seen.adopt(machine, place.file);
        self.how.install(machine, self.proc, self.fd, place);
    }
}

pub(super) fn is_directory(machine: &Machine, file: File) -> Check {
    guard!(is_directory, ENOTDIR, "The file is a directory.", machine.is(file, Kind::Directory))
}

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
    fn attributes(&self, machine: &Machine) -> Attributes {
        new_attributes(
            machine,
            self.proc,
            self.at.parent.file,
            Kind::Regular,
            Ok(Mode::new(self.how.mode as u32)),
        )
    }
}

impl Rule for OpenCreate {
    fn arguments(&self, machine: &Machine, guards: &mut Guards) {
        self.how.require(machine, self.proc, guards);
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        create_without_slash(&self.at, guards);
        may_create(machine, self.proc, self.at.parent, guards);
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
    fn attributes(&self, machine: &Machine) -> Attributes {
        new_attributes(
            machine,
            self.proc,
            self.directory.file,
            Kind::Regular,
            Ok(Mode::new(self.how.mode as u32)),
        )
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
        machine.change_file(file, |inode| {
            (inode.links, inode.removed) = (Ok(0), Truth::TRUE);
            inode.linkable = !self.how.has(OpenFlags::EXCL);
        });
        Seen { links: None, ..self.seen }.adopt(machine, file);
        self.how.install(machine, self.proc, self.fd, self.directory.with(file));
    }
}
