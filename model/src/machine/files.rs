//! Files.

use std::sync::Arc;

use super::{Attributes, Cell, Holdings, Machine, Origin};
use crate::{File, Filesystem, InodeFlags, Kind, Known, Link, Mode, Name, Policy, Reason, Truth, XattrSpace};

/// Where a file is in relation to the trees that only traced tasks change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ScopeMembership {
    /// In none.
    #[default]
    Outside,
    /// On the way to one.
    Above,
    /// In one.
    Inside,
}

/// A file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inode {
    /// Where it is stored.
    pub filesystem: Filesystem,
    /// Its type.
    pub kind: Known<Kind>,
    /// Its attributes.
    pub attributes: Attributes,
    /// Its link count.
    pub links: Known<u32>,
    /// The model has computed the link count ever since the file was created, without a report or a look.
    pub links_counted: bool,
    /// The greatest link count that the file has had, if it had one name when the model learnt of it. The
    /// model has then seen each further name being added, even on a filesystem that gives each name its own
    /// inode number.
    pub most_links: Option<u32>,
    /// It has no name left.
    pub removed: Truth,
    /// It came from `O_TMPFILE` without `O_EXCL`, and has had no name yet.
    pub linkable: bool,
    /// What it holds, if it is a symbolic link.
    pub link: Known<Arc<Link>>,
    /// What it stands for, if it is known to be a device.
    pub device: crate::Device,
    /// The directory and name that it last got. For a directory, that is where `..` leads.
    pub name: Option<(File, Name)>,
    /// For a directory whose entries are not all known, the reason. A name that the model lacks may then
    /// still exist.
    pub unlisted: Option<Reason>,
    /// A symbolic link may have been among its entries.
    pub may_hold_symlink: bool,
    /// A file with several names may have been among its entries.
    pub may_hold_hard_link: bool,
    /// The directory is *mixed*: a race may have exchanged files below it with others below its parent, so
    /// the model may have a file in the wrong one.
    pub mixed: bool,
    /// It ignores the case of names.
    pub folds_case: bool,
    /// A file that had been opened was removed from this directory, and the filesystem may keep it under a
    /// hidden name.
    pub may_hold_hidden: bool,
    /// The directory that the file was removed from while it was open, on a filesystem that hides such files.
    pub hidden_in: Option<File>,
    /// A traced task has had the file open. This is set only on a filesystem that hides open files.
    pub opened: bool,
    /// The last call that changed its entries.
    pub entries_origin: Origin,
    /// Whether the file is in a scope, above one, or outside.
    pub membership: ScopeMembership,
    /// The file is a *landmark*: a mount point, the root of a mount, the top of a scope, or a directory above
    /// one of those. Its entry is kept when the rest of its directory is forgotten.
    pub landmark: bool,
    /// A mount has been on it.
    pub mountpoint: bool,
    /// A traced task made it.
    pub created: bool,
    /// A traced call gave it a name.
    pub named_by_call: bool,
    /// A traced call changed its attributes.
    pub changed_by_call: bool,
    /// The names that traced calls removed from this directory, hashed to one bit each.
    pub removed_names: u64,
    /// A walk through this file may leave the tree that holds it. That is so for a mount point, for a link
    /// that is absolute, has `..` or is `.`, and for a directory that has had such a file below it.
    pub leads_out: bool,
    /// The sequence number of the call that created it, or 0 if no traced call did.
    pub born: u64,
    /// The file is a placeholder for whatever a name leads to. Its identity is not known, so the model may
    /// also hold the same file under another name.
    pub anonymous: bool,
    /// A traced task has run it.
    pub executed: bool,
    /// A traced task has had it open for writing.
    pub opened_for_writing: bool,
    /// Why it is not known who runs it and who has it open.
    pub users_doubt: Option<Reason>,
    /// What it holds, if that is followed.
    pub holdings: Option<Arc<Holdings>>,
    /// It has been open for writes that the trace does not show, so what it holds cannot be followed.
    pub changes_unseen: bool,
    /// It is a directory in a scope that has been opened, and so may be listed while it changes.
    pub may_be_listed: bool,
}

impl Inode {
    /// A file of which nothing is known.
    pub fn unknown(filesystem: Filesystem, reason: Reason) -> Self {
        Self {
            filesystem,
            kind: Err(reason),
            attributes: Attributes::unknown(reason),
            links: Err(reason),
            links_counted: false,
            most_links: None,
            folds_case: false,
            may_hold_hidden: false,
            hidden_in: None,
            opened: false,
            removed: Truth::unknown(reason),
            linkable: false,
            link: Err(reason),
            device: crate::Device::default(),
            name: None,
            unlisted: Some(reason),
            may_hold_symlink: true,
            may_hold_hard_link: true,
            mixed: false,
            entries_origin: Origin::default(),
            membership: ScopeMembership::Outside,
            landmark: false,
            mountpoint: false,
            created: false,
            named_by_call: false,
            changed_by_call: false,
            removed_names: 0,
            leads_out: false,
            born: 0,
            anonymous: false,
            executed: false,
            opened_for_writing: false,
            users_doubt: None,
            holdings: None,
            changes_unseen: false,
            may_be_listed: false,
        }
    }

    /// The directory that it last got a name in.
    #[inline]
    pub fn parent(&self) -> Option<File> {
        self.name.map(|(directory, _)| directory)
    }
}

impl Machine {
    /// A file's state.
    #[inline]
    pub fn inode(&self, file: File) -> &Inode {
        &self.files[file]
    }

    /// Whether a file is in a scope.
    #[inline]
    pub fn is_in_scope(&self, file: File) -> bool {
        self.files[file].membership == ScopeMembership::Inside
    }

    /// Every file but the stand-ins.
    pub fn files(&self) -> impl Iterator<Item = File> {
        self.files.iter().filter_map(|(file, _)| file.known().ok())
    }

    /// How many files have had this one's [number](File::number) before it. Together they tell it from all others.
    pub fn generation(&self, file: File) -> u32 {
        self.files.generation(file)
    }

    /// The file that has this number now, if one has.
    pub fn file_numbered(&self, number: usize) -> Option<File> {
        Some(crate::entity::Entity::from_index(number)).filter(|&file| self.files.contains(file))
    }

    /// The file that is made or learnt of next.
    pub fn next_file(&self) -> File {
        self.files.next()
    }

    pub(crate) fn add_file(&mut self, inode: Inode) -> File {
        self.files.add(inode.into())
    }

    #[inline]
    pub(crate) fn change_file(&mut self, file: File, change: impl FnOnce(&mut Inode)) {
        if file.known().is_ok() {
            change(self.files.change(file));
        }
    }

    #[inline]
    pub(crate) fn is(&self, file: File, kind: Kind) -> Truth {
        self.is_of(file, |actual| actual == kind)
    }

    #[inline]
    pub(crate) fn is_of(&self, file: File, test: impl FnOnce(Kind) -> bool) -> Truth {
        self.files[file].kind.map(test).into()
    }

    #[inline]
    pub(crate) fn attributes(&self, file: File) -> &Attributes {
        self.read(Cell::Attributes(file));
        &self.files[file].attributes
    }

    /// Changes attributes, and leaves their origins to the caller.
    pub(crate) fn change_attributes(&mut self, file: File, change: impl FnOnce(&mut Attributes)) {
        self.wrote(Cell::Attributes(file));
        self.change_file(file, |inode| {
            inode.changed_by_call = true;
            change(&mut inode.attributes);
        });
    }

    pub(crate) fn set_link(&mut self, file: File, link: Arc<Link>) {
        let names = &link.path.names;
        if link.path.absolute || names.contains(&Name::DOT_DOT) || names.iter().all(|&name| name == Name::DOT)
        {
            self.mark_way_out(file);
        }
        self.change_file(file, |inode| inode.link = Ok(link));
    }

    /// Notes that a walk through a file, or through any directory above it, may leave that directory's tree.
    pub(crate) fn mark_way_out(&mut self, mut file: File) {
        while file.known().is_ok() && !self.files[file].leads_out {
            let inode = self.files.change(file);
            inode.leads_out = true;
            file = inode.parent().unwrap_or(file);
        }
    }

    /// Whether a file may have set-id bits or capabilities, which a write takes away.
    pub fn may_have_privileges(&self, file: File) -> bool {
        let inode = self.files[file].outline();
        let has_set_id = inode.attributes.mode.is_ok_and(|mode| mode.intersects(Mode::SETUID | Mode::SETGID));
        let has_capabilities =
            inode.attributes.xattrs.iter().flatten().any(|xattr| xattr.space == XattrSpace::Capability);
        inode.kind == Ok(Kind::Regular) && (has_set_id || has_capabilities)
    }

    /// Sets the mode to what the present call should have made it.
    pub(crate) fn predict_attributes(&mut self, file: File, change: impl FnOnce(&mut Attributes)) {
        let origin = self.now;
        self.change_attributes(file, |attributes| {
            change(attributes);
            attributes.mode_origin = origin;
        });
    }

    /// Learns that a file is neither immutable nor append-only, because a call has done what both flags
    /// forbid. A look could not tell that of a file that keeps changing.
    pub(crate) fn learn_not_frozen(&mut self, file: File) {
        if self.files[file].attributes.flags.is_err() && self.opacity(file).is_none() {
            self.learnt(Cell::Attributes(file));
            self.change_file(file, |inode| inode.attributes.flags = Ok(InodeFlags::empty()));
        }
    }

    /// A file's fscrypt policy, if it has one.
    pub fn encryption(&self, file: File) -> Known<Option<Policy>> {
        if self.superblock_of(file).encrypts { self.attributes(file).encryption } else { Ok(None) }
    }

    pub(crate) fn links(&self, file: File) -> Known<u32> {
        self.read(Cell::Links(file));
        self.files[file].links
    }

    /// Whether a file has no name left.
    pub fn is_removed(&self, file: File) -> Truth {
        self.read(Cell::Links(file));
        self.files[file].removed
    }
}
