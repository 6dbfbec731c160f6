//! Access control lists, as extended attributes hold them (linux/posix_acl_xattr.h).

use super::identity::{CAROL, GUESTS};
use super::script::{Script, call, words};

pub const ACCESS: &str = "system.posix_acl_access";
pub const DEFAULT: &str = "system.posix_acl_default";

/// Whom an entry is for, and the bits that it gives.
#[derive(Clone, Copy, Debug)]
pub enum Entry {
    Owner(u32),
    User(u32, u32),
    OwningGroup(u32),
    Group(u32, u32),
    Mask(u32),
    Others(u32),
}

use Entry::{Group, Mask, Others, Owner, OwningGroup, User};

pub type Acl = &'static [Entry];

/// Says no more than a mode does.
pub const PLAIN: Acl = &[Owner(6), OwningGroup(5), Others(4)];
pub const EXTENDED: Acl = &[Owner(7), User(CAROL, 7), OwningGroup(5), Mask(7), Others(0)];

pub const VALID: &[(&str, Acl)] = &[
    ("acl-user", EXTENDED),
    ("acl-not-user", &[Owner(7), User(CAROL, 0), OwningGroup(7), Mask(7), Others(7)]),
    ("acl-user-reads", &[Owner(1), User(CAROL, 5), OwningGroup(7), Mask(7), Others(7)]),
    ("acl-group", &[Owner(0), OwningGroup(1), Group(GUESTS, 7), Mask(7), Others(1)]),
    ("acl-masked", &[Owner(7), User(CAROL, 7), OwningGroup(7), Mask(5), Others(3)]),
    // With an empty mask the list is not read, and CAROL is one of the others.
    ("acl-empty-mask", &[Owner(7), User(CAROL, 0), OwningGroup(0), Mask(0), Others(7)]),
    // No one entry gives a member of both groups all three bits.
    ("acl-two-groups", &[Owner(7), OwningGroup(5), Group(GUESTS, 2), Mask(7), Others(7)]),
];

pub const INVALID: &[(&str, Acl)] = &[
    ("acl-without-mask", &[Owner(7), User(CAROL, 7), OwningGroup(5), Others(0)]),
    ("acl-without-others", &[Owner(7), OwningGroup(5)]),
    ("acl-out-of-order", &[OwningGroup(5), Owner(7), Others(0)]),
    ("acl-with-unknown-bit", &[Owner(8), OwningGroup(5), Others(0)]),
    ("acl-for-nobody", &[Owner(7), User(u32::MAX, 7), OwningGroup(5), Mask(7), Others(0)]),
];

/// Sets the list of this name, [`ACCESS`] or [`DEFAULT`].
pub fn set(script: &mut Script, path: &str, name: &str, acl: Acl) {
    const VERSION: u32 = 2;
    let entries = acl.iter().flat_map(|entry| {
        let (tag, bits, id) = match *entry {
            Owner(bits) => (0x01, bits, u32::MAX),
            User(id, bits) => (0x02, bits, id),
            OwningGroup(bits) => (0x04, bits, u32::MAX),
            Group(id, bits) => (0x08, bits, id),
            Mask(bits) => (0x10, bits, u32::MAX),
            Others(bits) => (0x20, bits, u32::MAX),
        };
        [bits << 16 | tag, id]
    });
    let value: Vec<_> = [VERSION].into_iter().chain(entries).collect();
    call!(script, "lsetxattr('{path}', '{name}', {}, {}, 0)", words(&value), 4 * value.len());
}

/// Reads both lists of a file.
pub fn look(script: &mut Script, path: &str) {
    script.look(&[path]);
    for name in [ACCESS, DEFAULT] {
        call!(script, "lgetxattr('/{path}', '{name}', $out, 1024)");
    }
}
