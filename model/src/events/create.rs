//! Making a file under a new name (`filename_create` and `may_create` in fs/namei.c).

use std::sync::Arc;

use super::shared::{descriptor_is_usable, excuse_unmapped_ids};
use super::{Rule, event};
use crate::guard::guard;
use crate::permission::{keeps_setgid, may_write_parent, parent_not_immutable, without, writable_mount};
use crate::{
    Attributes, Capabilities, Check, Contents, Device, Errno, Fd, Feature, File, Group, Guards, Inode,
    InodeFlags, Kind, Known, Link, Machine, Mode, PathArgument, Place, Proc, Reached, Reason,
    ScopeMembership, Truth, User,
};

/// The guards on a directory that gets an entry.
pub(super) fn may_create(machine: &Machine, proc: Proc, parent: Place, guards: &mut Guards) {
    let caller = machine.caller(proc);
    guards.require(writable_mount(machine, parent));
    let removed = machine.is_removed(parent.file);
    guards.require(guard!(parent_exists, ENOENT, "The directory has not been removed.", !removed));
    guards.require(parent_not_immutable(machine, parent.file));
    guards.require(may_write_parent(machine, &caller, parent.file));
    excuse_unmapped_ids(&caller, guards);
}

/// Whether the last component is free to be made. `.`, `..` and `/` never are.
fn is_free(at: &Reached) -> Truth {
    !at.exists() & at.name.is_normal()
}

fn name_is_free(at: &Reached) -> Check {
    guard!(name_is_free, EEXIST, "Nothing has the name yet.", is_free(at))
}

/// The guards on a new name for anything but a directory.
pub(super) fn may_add_name(machine: &Machine, proc: Proc, at: &Reached, guards: &mut Guards) {
    guards.require(name_is_free(at));
    no_trailing_slash(at, guards);
    may_create(machine, proc, at.parent, guards);
}

fn no_trailing_slash(at: &Reached, guards: &mut Guards) {
    guards.when(is_free(at), |guards| {
        guards.require(guard!(
            no_trailing_slash,
            ENOENT,
            "Only a new directory's name may end in a slash.",
            !at.slash
        ));
    });
}

/// The attributes of a new file (`vfs_prepare_mode`, `inode_init_owner`, `posix_acl_create`).
pub(super) fn new_attributes(
    machine: &Machine,
    proc: Proc,
    parent: File,
    kind: Kind,
    asked: Known<Mode>,
) -> Attributes {
    let (caller, directory) = (machine.caller(proc), machine.attributes(parent));
    let setgid_parent = directory.has(Mode::SETGID);
    let superblock = machine.superblock_of(parent);
    let inherits_group = superblock.inherits_group;

    let mode = match kind {
        // Under `grpid`, filesystems differ on whether the bit is inherited.
        Kind::Directory if inherits_group && !setgid_parent.is_false() => Err(Reason::FilesystemFeature),
        Kind::Directory => {
            let mode = asked.map(|mode| mode - Mode::SETUID - Mode::SETGID);
            setgid_parent.pick(mode.map(|mode| mode | Mode::SETGID), mode)
        }
        // Otherwise anyone could make a setgid program of the directory's group (`mode_strip_sgid`).
        _ => {
            let program = Truth::from(asked.map(|mode| mode.contains(Mode::GROUP_EXECUTE)));
            without(asked, Mode::SETGID, program & setgid_parent & !keeps_setgid(&caller, directory.group))
        }
    };
    let (mode, acl, default_acl) = match &directory.default_acl {
        _ if kind == Kind::Symlink => (Ok(Mode::ACCESS), Ok(None), Ok(None)),
        Ok(None) => (mode.and_then(|mode| Ok(mode - machine.umask(proc)?)), Ok(None), Ok(None)),
        Ok(Some(inherited)) => (
            mode.map(|mode| mode & mode.with_classes(inherited.classes())),
            Ok(inherited.is_extended().then(|| Arc::clone(inherited))),
            Ok((kind == Kind::Directory).then(|| Arc::clone(inherited))),
        ),
        &Err(reason) => {
            (Err(reason), Err(reason), if kind == Kind::Directory { Err(reason) } else { Ok(None) })
        }
    };
    // An NFS server may put other ids in the place of 0 (`nfsd_setuser` in fs/nfsd/auth.c).
    let (user, group) = match (caller.user(), caller.group()) {
        (user, group) if superblock.may_squash_root => (
            if user == Ok(User::ROOT) { Err(Reason::FilesystemFeature) } else { user },
            if group == Ok(Group(0)) { Err(Reason::FilesystemFeature) } else { group },
        ),
        own => own,
    };
    let group = (setgid_parent | inherits_group).pick(directory.group, group);
    // A filesystem that keeps no owners or modes shows the same for every file, or for every file of one type.
    let (owner, group) = match superblock.features.lacks(Feature::Owners) {
        true => (directory.owner, directory.group),
        false => (user, group),
    };
    let mode = match (superblock.features.lacks(Feature::Modes), kind) {
        (false, _) => mode,
        (true, Kind::Directory) => directory.mode,
        (true, _) => Err(Reason::FilesystemFeature),
    };
    Attributes {
        mode,
        owner,
        group,
        encryption: match directory.encryption {
            _ if kind.is_special() => Ok(None),
            Ok(None) if superblock.encrypts_all => Err(Reason::FilesystemFeature),
            inherited => inherited,
        },
        flags: Ok(InodeFlags::empty()),
        acl,
        default_acl,
        xattrs: Ok(Vec::new()),
        values: Vec::new(),
        capabilities: None,
        maybe_written: false,
        mode_origin: machine.now,
        ids_origin: machine.now,
    }
}

/// Makes a file that has no name yet, unless nothing could be known of it afterwards.
pub(super) fn make_file(machine: &mut Machine, parent: File, kind: Kind, attributes: Attributes) -> File {
    if let Some(reason) = machine.opacity(parent) {
        return File::unknown(reason);
    }
    let directory = machine.inode(parent);
    let counted = machine.superblock_of(parent).counts_subdirectories;
    let file = machine.add_file(Inode {
        kind: Ok(kind),
        attributes,
        links: match kind {
            Kind::Directory if counted => Ok(2),
            Kind::Directory => Err(Reason::FilesystemFeature),
            _ => Ok(1),
        },
        removed: Truth::FALSE,
        unlisted: None,
        may_hold_symlink: false,
        may_hold_hard_link: false,
        entries_origin: machine.now,
        membership: if directory.membership == ScopeMembership::Inside {
            ScopeMembership::Inside
        } else {
            ScopeMembership::Outside
        },
        created: true,
        born: machine.now.seq,
        links_counted: true,
        most_links: Some(1),
        folds_case: directory.folds_case && kind == Kind::Directory,
        ..Inode::unknown(directory.filesystem, Reason::UnknownState)
    });
    machine.wrote(crate::Cell::Attributes(file));
    if machine.is_in_scope(file) && machine.settings.follows_holdings {
        machine.begin_holdings(file);
    }
    file
}

fn create(machine: &mut Machine, proc: Proc, at: &Reached, kind: Kind, mode: Known<Mode>) -> File {
    let attributes = new_attributes(machine, proc, at.parent.file, kind, mode);
    let file = make_file(machine, at.parent.file, kind, attributes);
    machine.write_entry(at.parent.file, at.name, Some(file));
    file
}

event! {
    /// Makes a directory.
    Mkdir {
        /// Who calls.
        proc: Proc,
        /// The new name.
        at: Reached,
        /// The mode asked for.
        mode: Mode,
    }
}

impl Rule for Mkdir {
    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        guards.require(name_is_free(&self.at));
        may_create(machine, self.proc, self.at.parent, guards);
        guards.excuse(Errno::EMLINK, Reason::ResourceError);
    }

    fn action(&self, machine: &mut Machine) {
        create(machine, self.proc, &self.at, Kind::Directory, Ok(self.mode));
    }
}

event! {
    /// Makes an empty file, a FIFO, a socket's name or a device node.
    Mknod {
        /// Who calls.
        proc: Proc,
        /// The new name.
        at: Reached,
        /// The type asked for, if the bits name one.
        kind: Option<Kind>,
        /// The mode asked for.
        mode: Mode,
        /// The device, if it is to be one.
        device: Device,
    }
}

impl Rule for Mknod {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        let valid = self.kind.is_some_and(|kind| kind != Kind::Symlink);
        guards.require(guard!(kind_is_valid, EINVAL, "The type is one that a node can have.", valid));
        let directory = self.kind == Some(Kind::Directory);
        guards.require(guard!(kind_is_no_directory, EPERM, "Directories come from mkdir only.", !directory));
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        may_add_name(machine, self.proc, &self.at, guards);
        let device = self.kind.is_some_and(Kind::is_device);
        let whiteout = self.kind == Some(Kind::CharacterDevice) && self.device == Device(0);
        guards.require(
            guard!(may_make_device, EPERM, "A device other than the whiteout 0:0 takes CAP_MKNOD.", {
            device = device,
            whiteout = whiteout,
            cap_mknod = machine.caller(self.proc).has_globally(Capabilities::MKNOD),
        } => !device | whiteout | cap_mknod),
        );
        let superblock = machine.superblock_of(self.at.parent.file);
        if device && !self.device.fits_xfs() && (superblock.xfs || superblock.contents != Contents::Local) {
            guards.excuse(Errno::EINVAL, Reason::FilesystemFeature);
        }
        if whiteout && superblock.contents != Contents::Local {
            // overlayfs keeps whiteouts for itself.
            guards.excuse(Errno::EPERM, Reason::FilesystemFeature);
        } else if device {
            // The device cgroup may refuse to let the node be made.
            guards.excuse(Errno::EPERM, Reason::Driver);
        }
    }

    fn action(&self, machine: &mut Machine) {
        let file = create(machine, self.proc, &self.at, self.kind.unwrap_or_default(), Ok(self.mode));
        machine.change_file(file, |inode| inode.device = self.device);
    }
}

event! {
    /// Makes a symbolic link.
    Symlink {
        /// Who calls.
        proc: Proc,
        /// The new name.
        at: Reached,
        /// What it is to hold.
        target: PathArgument,
        /// The same, as a whole.
        text: crate::Name,
        /// Its length in bytes.
        length: usize,
    }
}

impl Rule for Symlink {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        let readable = matches!(self.target, PathArgument::Path(_) | PathArgument::TooLong);
        guards.require(guard!(target_is_readable, EFAULT, "The target is in the caller's memory.", readable));
        let too_long = matches!(self.target, PathArgument::TooLong);
        guards.require(guard!(target_fits, ENAMETOOLONG, "The target is shorter than PATH_MAX.", !too_long));
        let empty = matches!(&self.target, PathArgument::Path(path) if path.is_empty());
        guards.require(guard!(target_not_empty, ENOENT, "The target is not empty.", !empty));
        if matches!(self.target, PathArgument::Unreadable) {
            guards.may_be_overruled(Reason::CallerMemory);
        }
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        may_add_name(machine, self.proc, &self.at, guards);
        let superblock = machine.superblock_of(self.at.parent.file);
        if superblock.xfs {
            // The directory may have FS_XFLAG_NOSYMLINKS, which no fact shows (`xfs_symlink`).
            guards.excuse(Errno::EPERM, Reason::FilesystemFeature);
        }
        // An encrypted target is stored after two bytes that give its length.
        let prefix = if machine.encryption(self.at.parent.file) == Ok(None) { 0 } else { 2 };
        if self.length + prefix > superblock.longest_link.into() {
            guards.excuse(Errno::ENAMETOOLONG, Reason::FilesystemFeature);
        }
    }

    fn action(&self, machine: &mut Machine) {
        let file = create(machine, self.proc, &self.at, Kind::Symlink, Ok(Mode::ACCESS));
        if let PathArgument::Path(path) = &self.target {
            let link = Arc::new(Link { text: self.text, path: path.clone() });
            machine.set_link(file, link);
        }
    }
}

event! {
    /// Gives a Unix socket a name in the file tree (`unix_bind_bsd` in net/unix/af_unix.c).
    Bind {
        /// Who calls.
        proc: Proc,
        /// The socket.
        socket: Fd,
        /// The new name.
        at: Reached,
        /// The socket's own mode, unless it may have been changed.
        mode: Option<Mode>,
    }
}

impl Rule for Bind {
    fn arguments(&self, machine: &Machine, guards: &mut Guards) {
        guards.require(descriptor_is_usable(machine, self.proc, self.socket));
        let file = machine.open_file(self.proc, self.socket).place.file;
        let in_tree = file.known().is_ok();
        guards.require(guard!(
            descriptor_is_socket,
            ENOTSOCK,
            "The descriptor is no file of the tree.",
            !in_tree
        ));
        // The model does not tell sockets from pipes, nor know their family or whether they are bound.
        for errno in [Errno::ENOTSOCK, Errno::EINVAL, Errno::EOPNOTSUPP, Errno::EAFNOSUPPORT] {
            guards.excuse(errno, Reason::Driver);
        }
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        guards.require(guard!(address_is_free, EADDRINUSE, "Nothing has the name yet.", is_free(&self.at)));
        no_trailing_slash(&self.at, guards);
        may_create(machine, self.proc, self.at.parent, guards);
    }

    fn action(&self, machine: &mut Machine) {
        // The umask applies here even under a default ACL.
        let umask = machine.umask(self.proc);
        let mode = self.mode.ok_or(Reason::UnknownState).and_then(|mode| Ok(mode - umask?));
        create(machine, self.proc, &self.at, Kind::Socket, mode);
    }
}
