//! What the name of an extended attribute implies: who may use it, and what storing it changes.

use std::sync::Arc;

use super::AclValue;
use super::shared::excuse_unmapped_ids;
use crate::guard::guard;
use crate::permission::{keeps_setgid, not_frozen, owns_file, without};
use crate::{
    Attributes, Capabilities, Contents, Errno, Feature, File, Guards, Kind, Machine, Mode, Place, Proc,
    Reason, Superblock, Truth, Xattr, XattrSpace,
};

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
    pub(super) fn xattr(self) -> Option<Xattr> {
        match self {
            Self::Name(xattr) | Self::Prefix(xattr) => Some(xattr),
            Self::OutOfRange | Self::Unreadable => None,
        }
    }

    pub(super) fn is(self, space: XattrSpace) -> bool {
        self.xattr().is_some_and(|xattr| xattr.space == space)
    }

    pub(super) fn is_acl(self) -> bool {
        self.xattr().is_some_and(|xattr| xattr.space.is_acl())
    }

    pub(super) fn require(self, guards: &mut Guards) {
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
    pub(super) fn require_support(self, machine: &Machine, file: File, guards: &mut Guards) {
        let superblock = machine.superblock_of(file);
        let supported = match self.xattr().unwrap_or_default().space {
            XattrSpace::User => superblock.user_xattrs,
            XattrSpace::Trusted | XattrSpace::Security | XattrSpace::Capability | XattrSpace::Label => {
                superblock.xattrs
            }
            XattrSpace::AccessAcl | XattrSpace::DefaultAcl => {
                superblock.acls & !machine.is(file, Kind::Symlink)
            }
            XattrSpace::System => Truth::default() & !has_known_handlers(superblock),
            XattrSpace::Special => Truth::default(),
            XattrSpace::Unsupported => Truth::default() & (superblock.contents == Contents::Foreign),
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
        } else if self.is(XattrSpace::Special) || (self.is(XattrSpace::System) && !supported.is_false()) {
            guards.may_be_overruled(Reason::FilesystemFeature);
        }
    }

    pub(super) fn exists(self, machine: &Machine, file: File) -> Truth {
        machine.attributes(file).has_xattr(self.xattr().unwrap_or_default())
    }

    /// Whether the file's kind rules the name out. Then no filesystem is asked (`xattr_permission`).
    pub(super) fn is_ruled_out(self, machine: &Machine, file: File) -> bool {
        self.is(XattrSpace::User)
            && (user_rule_applies(machine, file) & !takes_user_xattrs(machine, file)).is_true()
    }

    pub(super) fn needs_permission(self) -> bool {
        self.is(XattrSpace::User) || self.is(XattrSpace::Unsupported)
    }

    /// `xattr_permission` and the capability hooks, for setting and removing.
    pub(super) fn may_change(self, machine: &Machine, proc: Proc, place: Place, guards: &mut Guards) {
        let (caller, file) = (machine.caller(proc), place.file);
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

    /// The file's attributes once this extended attribute has been set to `value`, or removed.
    pub(super) fn store(
        self,
        machine: &Machine,
        proc: Proc,
        file: File,
        value: Option<&AclValue>,
    ) -> Attributes {
        let mut after = machine.attributes(file).clone();
        let Some(xattr) = self.xattr() else { return Attributes::unknown(Reason::CallerMemory) };
        if Feature::of_xattr(self).is_some_and(|feature| machine.lacks(file, feature)) {
            // The call has succeeded, and the filesystem may have kept all or nothing of it.
            const UNKNOWN: Reason = Reason::FilesystemFeature;
            after.values.clear();
            return match xattr.space {
                XattrSpace::AccessAcl => Attributes { mode: Err(UNKNOWN), acl: Err(UNKNOWN), ..after },
                XattrSpace::DefaultAcl => Attributes { default_acl: Err(UNKNOWN), ..after },
                _ => Attributes { xattrs: Err(UNKNOWN), capabilities: None, ..after },
            };
        }
        after.values.retain(|value| value.name != xattr.name);
        after.capabilities.take_if(|_| xattr.space == XattrSpace::Capability);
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
            // xfs stores its ACLs as `trusted.SGI_ACL_*`, and lets root change them by those names.
            XattrSpace::Special if machine.superblock_of(file).xfs => {
                (after.acl, after.default_acl) =
                    (Err(Reason::FilesystemFeature), Err(Reason::FilesystemFeature));
            }
            XattrSpace::System | XattrSpace::Special => {}
            _ => {
                if let Ok(all) = &mut after.xattrs {
                    all.retain(|&other| other != xattr);
                    all.extend(value.map(|_| xattr));
                }
                if xattr.space == XattrSpace::Capability && machine.has_unseen_writer(file).is_false() {
                    after.maybe_written &= !(after.has(Mode::SETUID) | after.has(Mode::SETGID)).is_false();
                }
            }
        }
        after
    }

    pub(super) fn commit(self, machine: &mut Machine, file: File, after: Attributes) {
        if self.is(XattrSpace::AccessAcl) {
            machine.predict_attributes(file, |attributes| *attributes = after);
        } else {
            machine.change_attributes(file, |attributes| *attributes = after);
        }
    }
}

/// ext4, xfs, btrfs and tmpfs, whose only `system.*` attributes are the ACLs. overlayfs passes any name on.
fn has_known_handlers(superblock: &Superblock) -> bool {
    superblock.full_featured && superblock.contents == Contents::Local
}

fn takes_user_xattrs(machine: &Machine, file: File) -> Truth {
    machine.is_of(file, |kind| matches!(kind, Kind::Regular | Kind::Directory))
}

/// Newer kernels let sockets have `user.*` attributes too.
fn user_rule_applies(machine: &Machine, file: File) -> Truth {
    !(machine.is(file, Kind::Socket) & machine.settings.socket_user_xattrs)
}
