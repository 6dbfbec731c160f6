//! POSIX access control lists (fs/posix_acl.c).

use crate::{Access, Caller, Group, Known, Mode, Truth, User};

/// Whom an ACL entry is for, in the order that a valid list has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AclTag {
    /// The file's owner.
    Owner,
    /// A named user.
    User(User),
    /// The file's group.
    OwningGroup,
    /// A named group.
    Group(Group),
    /// The most that named users and all groups get.
    Mask,
    /// Everyone else.
    Other,
}

/// A valid access control list.
///
/// In a file's access ACL, the file's mode overrides the entries for the owner, the mask and others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acl {
    owner: Access,
    users: Vec<(User, Access)>,
    owning_group: Access,
    groups: Vec<(Group, Access)>,
    mask: Option<Access>,
    other: Access,
}

impl Acl {
    /// The list with these entries, if they are valid (`posix_acl_valid`).
    pub fn new(entries: impl IntoIterator<Item = (AclTag, Access)>) -> Option<Self> {
        let mut entries = entries.into_iter().peekable();
        let owner = entries.next_if(|entry| entry.0 == AclTag::Owner)?.1;
        let mut users = Vec::new();
        while let Some(&(AclTag::User(user), access)) = entries.peek() {
            users.push((user, access));
            entries.next();
        }
        let owning_group = entries.next_if(|entry| entry.0 == AclTag::OwningGroup)?.1;
        let mut groups = Vec::new();
        while let Some(&(AclTag::Group(group), access)) = entries.peek() {
            groups.push((group, access));
            entries.next();
        }
        let mask = entries.next_if(|entry| entry.0 == AclTag::Mask).map(|entry| entry.1);
        let other = entries.next_if(|entry| entry.0 == AclTag::Other)?.1;

        let mut ids = users.iter().map(|user| user.0.0).chain(groups.iter().map(|group| group.0.0));
        let masked = mask.is_some() || (users.is_empty() && groups.is_empty());
        (masked && ids.all(|id| id != u32::MAX) && entries.next().is_none()).then_some(Self {
            owner,
            users,
            owning_group,
            groups,
            mask,
            other,
        })
    }

    /// Its entries, in the order that [`Acl::new`] takes them.
    pub fn entries(&self) -> impl Iterator<Item = (AclTag, Access)> {
        [(AclTag::Owner, self.owner)]
            .into_iter()
            .chain(self.users.iter().map(|&(user, access)| (AclTag::User(user), access)))
            .chain([(AclTag::OwningGroup, self.owning_group)])
            .chain(self.groups.iter().map(|&(group, access)| (AclTag::Group(group), access)))
            .chain(self.mask.map(|mask| (AclTag::Mask, mask)))
            .chain([(AclTag::Other, self.other)])
    }

    /// Whether it says more than a mode can. One that does not is never stored as an access ACL.
    pub(crate) fn is_extended(&self) -> bool {
        self.mask.is_some()
    }

    /// The owner, group and other bits of the mode that goes with it.
    pub(crate) fn classes(&self) -> [Access; 3] {
        [self.owner, self.mask.unwrap_or(self.owning_group), self.other]
    }

    /// An extended list as it reads on a file with this mode.
    pub(crate) fn under(&self, mode: Mode) -> Self {
        let [owner, mask, other] = mode.classes();
        Self { owner, mask: Some(mask), other, ..self.clone() }
    }

    /// Whether it grants a caller who is not the owner all that is wanted (`posix_acl_permission`).
    pub(crate) fn grants(&self, caller: &Caller<'_>, group: Known<Group>, mode: Mode, want: Access) -> Truth {
        let [_, mask, other] = mode.classes();
        let user = match caller.user() {
            Ok(user) => user,
            Err(reason) => return Truth::unknown(reason),
        };
        if let Some(&(_, access)) = self.users.iter().find(|entry| entry.0 == user) {
            return (access & mask).contains(want).into();
        }
        let named = self.groups.iter().map(|&(group, access)| (Ok(group), access));
        let (mut member, mut granted) = (Truth::FALSE, Truth::FALSE);
        for (group, access) in named.chain([(group, self.owning_group)]) {
            let inside = caller.in_group(group);
            member = member | inside;
            granted = granted | (inside & (access & mask).contains(want));
        }
        granted | (!member & other.contains(want))
    }
}
