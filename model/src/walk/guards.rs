//! The guards of a walk.

use crate::guard::guard;
use crate::permission::permission;
use crate::truth::equal;
use crate::{Access, Caller, Check, File, Machine, Mode, Proc, Truth};

pub(super) fn path_is_readable(readable: bool) -> Check {
    guard!(path_is_readable, EFAULT, "The path is in the caller's memory.", readable)
}

pub(super) fn path_fits(fits: bool) -> Check {
    guard!(path_fits, ENAMETOOLONG, "The path is shorter than PATH_MAX.", fits)
}

pub(super) fn path_not_empty(named: bool) -> Check {
    guard!(path_not_empty, ENOENT, "The path is not empty, unless the call allows that.", named)
}

pub(super) fn start_is_open(open: Truth) -> Check {
    guard!(start_is_open, EBADF, "The descriptor that a relative path starts from is open.", open)
}

#[inline]
pub(super) fn component_is_directory(directory: Truth) -> Check {
    guard!(component_is_directory, ENOTDIR, "Whatever a slash follows is a directory.", directory)
}

#[inline]
pub(super) fn may_search(machine: &Machine, caller: &Caller<'_>, directory: File) -> Check {
    permission!(
        may_search,
        "The caller may search each directory on the way.",
        machine,
        caller,
        directory,
        Access::EXECUTE
    )
}

#[inline]
pub(super) fn name_fits(fits: Truth) -> Check {
    guard!(
        name_fits,
        ENAMETOOLONG,
        "No component is longer than its filesystem allows, which for most is NAME_MAX.",
        fits
    )
}

#[inline]
pub(super) fn entry_exists(exists: Truth) -> Check {
    guard!(entry_exists, ENOENT, "Each component names something.", exists)
}

pub(super) fn parent_is_on_mount(within: Truth) -> Check {
    guard!(parent_is_on_mount, ENOENT, "`..` does not lead out of the part that a bind mount shows.", within)
}

pub(super) fn few_enough_links(few: bool) -> Check {
    guard!(few_enough_links, ELOOP, "At most 40 symbolic links are followed.", few)
}

pub(super) fn links_are_followed(forbidden: bool, nosymfollow: Truth) -> Check {
    guard!(links_are_followed, ELOOP, "Neither the caller nor the mount forbids following links.", {
        resolve_no_symlinks = forbidden,
        mount_nosymfollow = nosymfollow,
    } => !resolve_no_symlinks & !mount_nosymfollow)
}

pub(super) fn jumps_are_allowed(allowed: bool) -> Check {
    guard!(
        jumps_are_allowed,
        ELOOP,
        "RESOLVE_NO_MAGICLINKS forbids the links of proc that jump to a file.",
        allowed
    )
}

/// `may_follow_link`. No capability overrides it.
pub(super) fn protected_symlinks(machine: &Machine, caller: &Caller<'_>, parent: File, link: File) -> Check {
    let (parent, link) = (machine.attributes(parent), machine.attributes(link));
    guard!(protected_symlinks, EACCES,
        "A last link in a sticky, world-writable directory belongs to the caller or the directory's owner.", {
        shared_directory = parent.has(Mode::STICKY | Mode::OTHER_WRITE),
        caller_owns_link = caller.is(link.owner),
        same_owner = equal(parent.owner, link.owner),
    } => !shared_directory | caller_owns_link | same_owner)
}

pub(super) fn stays_beneath(stays: bool) -> Check {
    guard!(
        stays_beneath,
        EXDEV,
        "Under RESOLVE_BENEATH or RESOLVE_IN_ROOT, the walk does not leave its start.",
        stays
    )
}

pub(super) fn stays_on_mount(stays: Truth) -> Check {
    guard!(stays_on_mount, EXDEV, "Under RESOLVE_NO_XDEV, the walk crosses no mount.", stays)
}

/// Every guard that a walk can have.
pub(crate) fn describe(machine: &Machine) -> Vec<Check> {
    let (caller, file, unknown) = (machine.caller(Proc::default()), File::default(), Truth::default());
    vec![
        path_is_readable(true),
        path_fits(true),
        path_not_empty(true),
        start_is_open(unknown),
        component_is_directory(unknown),
        may_search(machine, &caller, file),
        name_fits(unknown),
        entry_exists(unknown),
        parent_is_on_mount(unknown),
        few_enough_links(true),
        links_are_followed(false, unknown),
        jumps_are_allowed(true),
        protected_symlinks(machine, &caller, file, file),
        stays_beneath(true),
        stays_on_mount(unknown),
    ]
}
