//! Extended attributes and ACLs (fs/xattr.c, fs/posix_acl.c, security/commoncap.c).

use std::sync::Arc;

use super::shared::{agrees, excuse_unmapped_ids};
use super::{Arguments, Buffer, Object, Rule, Seen, event};
use crate::guard::guard;
use crate::permission::{keeps_setgid, not_frozen, owns_file, permission, without, writable_mount};
use crate::{
    Access, Acl, Attributes, Capabilities, Errno, File, Guards, Kind, Machine, Mode, Place, Proc, Reason,
    Truth, Xattr, XattrFlags, XattrSpace,
};

/// `XATTR_SIZE_MAX`.
const LARGEST_VALUE: u64 = 65_536;

/// An attribute's name as a call passed it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum XattrArgument {
    /// A name of 1 to 255 bytes.
    Name(Xattr),
    /// The prefix of a namespace, and nothing after it.
    Prefix(Xattr),
    /// An empty or a longer name.
    OutOfRange,
    /// A pointer that the probes could not follow.
    #[default]
    Unreadable,
}

impl XattrArgument {
    fn xattr(self) -> Option<Xattr> {
        match self {
            Self::Name(xattr) | Self::Prefix(xattr) => Some(xattr),
            Self::OutOfRange | Self::Unreadable => None,
        }
    }

    fn is(self, space: XattrSpace) -> bool {
        self.xattr().is_some_and(|xattr| xattr.space == space)
    }

    fn is_acl(self) -> bool {
        self.is(XattrSpace::AccessAcl) || self.is(XattrSpace::DefaultAcl)
    }

    fn require(self, guards: &mut Guards) {
        guards.require(guard!(
            name_is_readable,
            EFAULT,
            "The name is in the caller's memory.",
            self != Self::Unreadable
        ));
        guards.require(guard!(
            name_is_in_range,
            ERANGE,
            "The name has 1 to 255 bytes.",
            self != Self::OutOfRange
        ));
        if self == Self::Unreadable {
            guards.may_be_overruled(Reason::CallerMemory);
        }
    }

    /// `xattr_resolve_name`.
    fn require_support(self, machine: &Machine, file: File, guards: &mut Guards) {
        let superblock = machine.superblock_of(file);
        let supported = match self.xattr().unwrap_or_default().space {
            XattrSpace::User => superblock.user_xattrs,
            XattrSpace::Trusted | XattrSpace::Security | XattrSpace::Capability | XattrSpace::Label => {
                superblock.xattrs
            }
            XattrSpace::AccessAcl | XattrSpace::DefaultAcl => {
                superblock.acls & !machine.is(file, Kind::Symlink)
            }
            XattrSpace::Special => Truth::default(),
            XattrSpace::Unsupported => Truth::default() & (superblock.contents == crate::Contents::Foreign),
        };
        // A filesystem that may lack them shows by succeeding that it has them.
        guards.require(guard!(
            namespace_is_supported,
            EOPNOTSUPP,
            "The filesystem keeps such attributes on such a file.",
            !supported.is_false()
        ));
        if !supported.is_true() {
            guards.excuse(Errno::EOPNOTSUPP, Reason::FilesystemFeature);
        }
        let bare = matches!(self, Self::Prefix(_));
        guards.require(guard!(name_has_suffix, EINVAL, "The name is more than a namespace's prefix.", !bare));
        if self.is(XattrSpace::Label) {
            guards.may_be_overruled(Reason::SecurityModule);
        } else if self.is(XattrSpace::Special) {
            guards.may_be_overruled(Reason::FilesystemFeature);
        }
    }

    fn exists(self, machine: &Machine, file: File) -> Truth {
        machine.attributes(file).has_xattr(self.xattr().unwrap_or_default())
    }

    fn needs_permission(self) -> bool {
        self.is(XattrSpace::User) || self.is(XattrSpace::Unsupported)
    }

    /// `xattr_permission` and the capability hooks, for setting and removing.
    fn may_change(self, machine: &Machine, proc: Proc, place: Place, guards: &mut Guards) {
        let (caller, file) = (machine.caller(proc), place.file);
        guards.require(writable_mount(machine, place));
        guards.require(not_frozen(machine, file));
        guards.require(guard!(namespace_is_open, EPERM,
            "trusted.* and security.* take CAP_SYS_ADMIN, but security.capability takes CAP_SETFCAP.", {
            trusted = self.is(XattrSpace::Trusted),
            security = self.is(XattrSpace::Security) || self.is(XattrSpace::Label),
            capability = self.is(XattrSpace::Capability),
            cap_sys_admin = if self.is(XattrSpace::Trusted) { caller.has_globally(Capabilities::SYS_ADMIN) } else { caller.has(Capabilities::SYS_ADMIN) },
            cap_setfcap = caller.has(Capabilities::SETFCAP),
        } => ((!trusted & !security) | cap_sys_admin) & (!capability | cap_setfcap)));
        guards.when(self.is(XattrSpace::User), |guards| {
            guards.when(user_rule_applies(machine, file), |guards| {
                let allowed = takes_user_xattrs(machine, file);
                guards.require(guard!(takes_user_xattrs, EPERM, "Only regular files and directories take user.* attributes.", allowed));
            });
            guards.require(guard!(owns_sticky_directory, EPERM, "On a sticky directory, only the owner changes user.* attributes.", {
                sticky_directory = machine.is(file, Kind::Directory) & machine.attributes(file).has(Mode::STICKY),
                owns_file = owns_file(machine, &caller, file).truth,
            } => !sticky_directory | owns_file));
        });
        guards.when(self.needs_permission(), |guards| {
            guards.require(crate::permission::may_write(machine, &caller, file));
        });
        // A default ACL on anything but a directory is dealt with before the owner is looked at.
        let default_on_file = !machine.is(file, Kind::Directory) & self.is(XattrSpace::DefaultAcl);
        guards.when(!default_on_file & self.is_acl(), |guards| {
            _ = guards.require(owns_file(machine, &caller, file))
        });
        self.require_support(machine, file, guards);
        excuse_unmapped_ids(&caller, guards);
    }

    /// The attributes once it holds this value, or none.
    fn store(self, machine: &Machine, proc: Proc, file: File, value: Option<&AclValue>) -> Attributes {
        let mut after = machine.attributes(file).clone();
        let Some(xattr) = self.xattr() else { return Attributes::unknown(Reason::CallerMemory) };
        let outsider = !keeps_setgid(&machine.caller(proc), after.group);
        let namespaced = !machine.caller(proc).is_namespaced().is_false();
        let acl = match value {
            Some(AclValue::Valid(_)) if namespaced => Err(Reason::UserNamespace),
            Some(AclValue::Valid(acl)) => Ok(Some(Arc::clone(acl))),
            Some(AclValue::Empty) | None => Ok(None),
            Some(AclValue::Invalid | AclValue::Unseen) => Err(Reason::Contents),
        };
        match xattr.space {
            XattrSpace::DefaultAcl if machine.is(file, Kind::Directory).is_false() => {}
            XattrSpace::DefaultAcl => after.default_acl = acl,
            // `posix_acl_update_mode`. When an ACL is removed, only some filesystems call it.
            XattrSpace::AccessAcl => {
                after.mode = match &acl {
                    Ok(Some(acl)) => without(
                        after.mode.map(|mode| mode.with_classes(acl.classes())),
                        Mode::SETGID,
                        outsider,
                    ),
                    Ok(None) => without(
                        after.mode,
                        Mode::SETGID,
                        outsider & Truth::unknown(Reason::FilesystemFeature),
                    ),
                    &Err(reason) => Err(reason),
                };
                after.acl = acl.map(|acl| acl.filter(|acl| acl.is_extended()));
            }
            XattrSpace::Special => {}
            _ => {
                if let Ok(all) = &mut after.xattrs {
                    all.retain(|&other| other != xattr);
                    all.extend(value.map(|_| xattr));
                }
                if xattr.space == XattrSpace::Capability && machine.is_open_for_writing(file).is_false() {
                    after.maybe_written &= !(after.has(Mode::SETUID) | after.has(Mode::SETGID)).is_false();
                }
            }
        }
        after
    }

    fn commit(self, machine: &mut Machine, file: File, after: Attributes) {
        if self.is(XattrSpace::AccessAcl) {
            machine.predict_attributes(file, |attributes| *attributes = after);
        } else {
            machine.change_attributes(file, |attributes| *attributes = after);
        }
    }
}

fn takes_user_xattrs(machine: &Machine, file: File) -> Truth {
    machine.is_of(file, |kind| matches!(kind, Kind::Regular | Kind::Directory))
}

/// Newer kernels let sockets have `user.*` attributes too.
fn user_rule_applies(machine: &Machine, file: File) -> Truth {
    !(machine.is(file, Kind::Socket) & machine.settings.socket_user_xattrs)
}

/// The value of an ACL attribute.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum AclValue {
    /// A valid list.
    Valid(Arc<Acl>),
    /// No entries, which removes the list.
    Empty,
    /// Anything else.
    Invalid,
    /// It was not recorded, or the attribute is no ACL.
    #[default]
    Unseen,
}

event! {
    /// Sets an extended attribute. An access ACL sets the mode too, and is kept only if it says more.
    SetXattr {
        /// Who calls.
        proc: Proc,
        /// The file.
        object: Object,
        /// The attribute.
        name: XattrArgument,
        /// Its value, if it is an ACL.
        value: AclValue,
        /// The value's size.
        size: u64,
        /// Where the value is.
        buffer: Buffer,
        /// Whether it must be new, or must not be.
        flags: XattrFlags,
        /// The flags of `setxattrat`.
        arguments: Arguments,
        /// The file afterwards.
        seen: Seen,
    }
}

impl Rule for SetXattr {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        self.arguments.require(guards);
        guards.require(guard!(
            mode_is_known,
            EINVAL,
            "The flags are XATTR_CREATE and XATTR_REPLACE at most.",
            XattrFlags::all().contains(self.flags)
        ));
        self.name.require(guards);
        guards.require(guard!(
            value_fits,
            E2BIG,
            "The value has 64 KiB at most.",
            self.size <= LARGEST_VALUE
        ));
        self.buffer.require(guards);
        guards.when(self.name.is_acl(), |guards| {
            let valid = match self.value {
                AclValue::Unseen => Truth::unknown(Reason::Contents),
                ref value => (*value != AclValue::Invalid).into(),
            };
            if !guards
                .require(guard!(
                    acl_is_valid,
                    EINVAL,
                    "An ACL has its entries in order, and a mask if it names anyone.",
                    valid
                ))
                .is_true()
            {
                // The errno for a version that the kernel does not know.
                guards.excuse(Errno::EOPNOTSUPP, Reason::Contents);
            }
        });
        if self.name.is(XattrSpace::Capability) {
            guards.excuse(Errno::EINVAL, Reason::Contents);
        }
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let Some(place) = self.object.require(machine, self.proc, guards) else { return };
        guards.when(self.name.xattr().is_some(), |guards| {
            self.name.may_change(machine, self.proc, place, guards);
            guards.when(self.name.is(XattrSpace::DefaultAcl), |guards| {
                guards.require(guard!(default_acl_on_directory, EACCES, "Only a directory has a default ACL.", {
                    directory = machine.is(place.file, Kind::Directory),
                    empty = if self.value == AclValue::Unseen { Truth::unknown(Reason::Contents) } else { (self.value == AclValue::Empty).into() },
                } => directory | empty));
            });
            let exists = self.name.exists(machine, place.file);
            guards.when(!self.name.is_acl() && self.flags.contains(XattrFlags::CREATE), |guards| {
                guards.require(guard!(attribute_is_new, EEXIST, "Under XATTR_CREATE, the attribute does not exist.", !exists));
            });
            guards.when(!self.name.is_acl() && self.flags.contains(XattrFlags::REPLACE), |guards| {
                guards.require(attribute_exists(exists));
            });
        });
        // Each filesystem has a limit of its own, and ext4's can be as low as this.
        if self.size > 512 {
            guards.excuse(Errno::ERANGE, Reason::ResourceError);
            guards.excuse(Errno::E2BIG, Reason::ResourceError);
        }
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        let file = self.object.place(machine, self.proc).file;
        self.seen.expect(
            machine,
            file,
            &self.name.store(machine, self.proc, file, Some(&self.value)),
            guards,
        );
    }

    fn action(&self, machine: &mut Machine) {
        let file = self.object.place(machine, self.proc).file;
        self.name.commit(machine, file, self.name.store(machine, self.proc, file, Some(&self.value)));
        self.seen.adopt(machine, file);
    }
}

fn attribute_exists(exists: Truth) -> crate::Check {
    guard!(attribute_exists, ENODATA, "The file has the attribute.", exists)
}

event! {
    /// Removes an extended attribute. An ACL need not exist to be removed.
    RemoveXattr {
        /// Who calls.
        proc: Proc,
        /// The file.
        object: Object,
        /// The attribute.
        name: XattrArgument,
        /// The flags of `removexattrat`.
        arguments: Arguments,
    }
}

impl Rule for RemoveXattr {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        self.arguments.require(guards);
        self.name.require(guards);
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let Some(place) = self.object.require(machine, self.proc, guards) else { return };
        guards.when(self.name.xattr().is_some(), |guards| {
            self.name.may_change(machine, self.proc, place, guards);
            let exists = self.name.exists(machine, place.file);
            guards.when(!self.name.is_acl(), |guards| _ = guards.require(attribute_exists(exists)));
            if !exists.is_true() && machine.superblock_of(place.file).contents != crate::Contents::Local {
                // These pass the request on, and report what the layer below says.
                guards.excuse(Errno::ENODATA, Reason::FilesystemFeature);
            }
        });
    }

    fn action(&self, machine: &mut Machine) {
        let file = self.object.place(machine, self.proc).file;
        self.name.commit(machine, file, self.name.store(machine, self.proc, file, None));
    }
}

event! {
    /// Reads an extended attribute.
    GetXattr {
        /// Who calls.
        proc: Proc,
        /// The file.
        object: Object,
        /// The attribute.
        name: XattrArgument,
        /// The size of the buffer.
        size: u64,
        /// The flags of `getxattrat`.
        arguments: Arguments,
        /// The result, if it is an ACL.
        value: AclValue,
    }
}

/// Whether a buffer is too small or unmapped depends on contents that the model does not hold.
fn excuse_buffer(size: u64, guards: &mut Guards) {
    if size != 0 {
        guards.excuse(Errno::ERANGE, Reason::Contents);
        guards.excuse(Errno::E2BIG, Reason::Contents);
        guards.excuse(Errno::EFAULT, Reason::CallerMemory);
    }
}

impl Rule for GetXattr {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        self.arguments.require(guards);
        self.name.require(guards);
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let Some(place) = self.object.require(machine, self.proc, guards) else { return };
        let (caller, file, name) = (machine.caller(self.proc), place.file, self.name);
        guards.when(name.xattr().is_some(), |guards| {
            guards.require(guard!(attribute_is_visible, ENODATA,
                "The file has the attribute, and trusted.* is read with CAP_SYS_ADMIN.", {
                exists = name.exists(machine, file),
                trusted = name.is(XattrSpace::Trusted),
                cap_sys_admin = caller.has_globally(Capabilities::SYS_ADMIN),
            } => exists & (!trusted | cap_sys_admin)));
            guards.when(name.needs_permission(), |guards| {
                guards.require(permission!(
                    may_read,
                    "The caller may read the file.",
                    machine,
                    &caller,
                    file,
                    Access::READ
                ));
            });
            name.require_support(machine, file, guards);
        });
        excuse_buffer(self.size, guards);
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        let attributes = machine.attributes(self.object.place(machine, self.proc).file);
        let expected = match (self.name.is(XattrSpace::AccessAcl), &attributes.acl, &attributes.default_acl) {
            (true, Ok(Some(acl)), _) => attributes.mode.map(|mode| acl.under(mode)),
            (false, _, Ok(Some(acl))) => Ok(Acl::clone(acl)),
            _ => Err(Reason::UnknownState),
        };
        let reported = match &self.value {
            AclValue::Valid(acl) if machine.caller(self.proc).is_namespaced().is_false() => {
                Some(Acl::clone(acl))
            }
            _ => None,
        };
        guards.require(guard!(
            acl_value,
            result,
            "An ACL reads as it was set or inherited, under the file's mode.",
            agrees(expected, reported)
        ));
    }
}

event! {
    /// Reads the names of a file's extended attributes. That takes no permission on the file.
    ListXattr {
        /// Who calls.
        proc: Proc,
        /// The file.
        object: Object,
        /// The size of the buffer.
        size: u64,
        /// The flags of `listxattrat`.
        arguments: Arguments,
        /// The result.
        names: Option<Vec<Xattr>>,
    }
}

impl Rule for ListXattr {
    fn arguments(&self, _: &Machine, guards: &mut Guards) {
        self.arguments.require(guards);
    }

    fn guards(&self, machine: &Machine, guards: &mut Guards) {
        let Some(place) = self.object.require(machine, self.proc, guards) else { return };
        if !machine.superblock_of(place.file).xattrs.is_true() {
            guards.excuse(Errno::EOPNOTSUPP, Reason::FilesystemFeature);
        }
        excuse_buffer(self.size, guards);
    }

    fn results(&self, machine: &Machine, guards: &mut Guards) {
        let attributes = machine.attributes(self.object.place(machine, self.proc).file);
        let admin = machine.caller(self.proc).has_globally(Capabilities::SYS_ADMIN);
        let mut listed = Truth::default();
        if let (Some(names), Ok(stored)) = (&self.names, &attributes.xattrs) {
            let acls = [XattrSpace::AccessAcl, XattrSpace::DefaultAcl]
                .map(|space| Xattr { space, ..Xattr::default() });
            let is_listed = |xattr: &Xattr| match xattr.space {
                XattrSpace::AccessAcl | XattrSpace::DefaultAcl => {
                    names.iter().any(|name| name.space == xattr.space)
                }
                _ => names.contains(xattr),
            };
            let judged = |xattr: &&Xattr| !matches!(xattr.space, XattrSpace::Label | XattrSpace::Special);
            listed =
                names.iter().chain(stored).chain(&acls).filter(judged).fold(Truth::TRUE, |all, xattr| {
                    let visible =
                        attributes.has_xattr(*xattr) & (admin | (xattr.space != XattrSpace::Trusted));
                    all & agrees(visible.known(), Some(is_listed(xattr)))
                });
        }
        guards.require(guard!(
            attribute_names,
            result,
            "The list has each attribute that the caller may see, and no other.",
            listed
        ));
    }
}
