//! Filesystems, and the trees of mounts that show them.

use super::{Cell, Entry, Machine, ScopeMembership};
use crate::{
    File, Filesystem, Kind, Known, Mount, MountFlags, Name, NameLimit, Namespace, PeerGroup, Place, Reason,
    Truth,
};

/// Who decides what a filesystem holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// The calls made on this kernel.
    Local,
    /// The calls made on this kernel, through layers: overlayfs.
    Layered,
    /// A server or daemon. It is judged only inside a scope.
    Foreign,
    /// The kernel, which generates it from its tasks: procfs.
    Proc,
    /// Something that the model cannot see.
    Opaque(Reason),
}

/// A filesystem, and how it differs from others.
#[derive(Clone, Debug)]
pub struct Superblock {
    /// Its top directory.
    pub root: File,
    /// Who decides what it holds.
    pub contents: Contents,
    /// No mount of it can be written.
    pub read_only: Truth,
    /// It stays read-only after a remount that asks for writing, which succeeds all the same.
    pub never_writable: bool,
    /// A directory's link count is two more than its subdirectories.
    pub counts_subdirectories: bool,
    /// New files take their directory's group, setgid or not.
    pub inherits_group: bool,
    /// It stores ACLs.
    pub acls: Truth,
    /// It stores `user.*` attributes.
    pub user_xattrs: Truth,
    /// It stores `trusted.*` and `security.*` attributes.
    pub xattrs: Truth,
    /// It has `O_TMPFILE` and the flags of `renameat2`.
    pub full_featured: bool,
    /// It is xfs, which has a few limits and switches of its own.
    pub xfs: bool,
    /// A link's target can be this long for sure.
    pub longest_link: u16,
    /// How long a name can be.
    pub name_limit: NameLimit,
    /// Its directories may have fscrypt policies.
    pub encrypts: bool,
    /// It encrypts new files in other directories too.
    pub encrypts_all: bool,
    /// A file that is removed while it is open may live on in its directory, under a name such as
    /// `.fuse_hidden0000000200000001` or `.nfs000000000000000200000001`.
    pub hides_open_files: bool,
    /// Its server may take user 0 and group 0 for nobody. A client cannot tell.
    pub may_squash_root: bool,
    /// A FUSE daemon serves it.
    pub is_fuse: bool,
    /// How it keeps times. They are followed only if that is known.
    pub timekeeping: Option<super::Timekeeping>,
    /// What it is known to lack.
    pub features: crate::Features,
}

impl Superblock {
    /// A filesystem of which nothing is known.
    pub fn unknown(reason: Reason) -> Self {
        let unknown = Truth::unknown(reason);
        Self {
            root: File::unknown(reason),
            contents: Contents::Opaque(reason),
            read_only: unknown,
            counts_subdirectories: false,
            inherits_group: false,
            acls: unknown,
            user_xattrs: unknown,
            xattrs: unknown,
            full_featured: false,
            xfs: false,
            longest_link: 255,
            never_writable: false,
            name_limit: NameLimit::Usual,
            encrypts: false,
            encrypts_all: false,
            hides_open_files: false,
            may_squash_root: false,
            is_fuse: false,
            timekeeping: None,
            features: crate::Features::default(),
        }
    }
}

/// A mount.
#[derive(Clone, Debug)]
pub struct MountState {
    /// The directory or file that it shows.
    pub root: File,
    /// The place that it covers.
    pub point: Option<Place>,
    /// The directory and name that it covers, if that is known and the file may have other names.
    pub name: Option<(File, Name)>,
    /// The directory and name by which its root was found, under the same conditions. A mount on top of this
    /// one is on that name.
    pub root_name: Option<(File, Name)>,
    /// The machine's own notes on where its index has the mount.
    pub filed: [u64; 5],
    /// Its namespace, until it is unmounted.
    pub namespace: Option<Namespace>,
    /// Its options.
    pub flags: MountFlags,
    /// The mounts that it propagates to and from.
    pub peers: Option<PeerGroup>,
    /// The mounts that it only receives from.
    pub master: Option<PeerGroup>,
    /// A recursive bind leaves it out.
    pub unbindable: bool,
    /// Why nothing on it can be judged.
    pub doubt: Option<Reason>,
}

impl MountState {
    /// A private mount that is attached nowhere.
    pub fn new(root: File, flags: MountFlags) -> Self {
        Self {
            root,
            point: None,
            name: None,
            root_name: None,
            filed: [0; 5],
            namespace: None,
            flags,
            peers: None,
            master: None,
            unbindable: false,
            doubt: None,
        }
    }

    pub(crate) fn unknown(reason: Reason) -> Self {
        Self { doubt: Some(reason), ..Self::new(File::unknown(reason), MountFlags::empty()) }
    }
}

impl Machine {
    /// The state of the filesystem that holds a file.
    #[inline]
    pub fn superblock_of(&self, file: File) -> &Superblock {
        &self.filesystems[self.files[file].filesystem]
    }

    pub(crate) fn add_filesystem(&mut self, superblock: Superblock) -> Filesystem {
        self.filesystems.add(superblock)
    }

    pub(crate) fn change_superblock(&mut self, filesystem: Filesystem, change: impl FnOnce(&mut Superblock)) {
        if filesystem.known().is_ok() {
            let shown_by = self.mounts().filter(|(_, state)| self.files[state.root].filesystem == filesystem);
            shown_by.for_each(|(mount, _)| self.wrote(Cell::Mount(mount)));
            change(self.filesystems.change(filesystem));
        }
    }

    /// Why the model cannot predict a file's state, if it cannot: for example, a server or the kernel itself
    /// decides it.
    #[inline]
    pub fn opacity(&self, file: File) -> Option<Reason> {
        match self.superblock_of(file).contents {
            Contents::Local | Contents::Layered => None,
            Contents::Foreign if self.files[file].membership != ScopeMembership::Outside => None,
            Contents::Foreign => Some(Reason::ForeignFilesystem),
            Contents::Proc => Some(Reason::PseudoFilesystem),
            Contents::Opaque(reason) => Some(reason),
        }
    }

    /// A mount's state.
    #[inline]
    pub fn mount(&self, mount: Mount) -> &MountState {
        self.read(Cell::Mount(mount));
        &self.mounts[mount]
    }

    /// The root of a mount, which never changes and so is in no footprint.
    pub fn root_of(&self, mount: Mount) -> Known<File> {
        Ok(self.mounts[mount.known()?].root)
    }

    /// Every mount but the stand-ins.
    pub fn mounts(&self) -> impl Iterator<Item = (Mount, &MountState)> {
        self.mounts.iter().filter(|(mount, _)| mount.known().is_ok())
    }

    /// The mount that is added next.
    pub fn next_mount(&self) -> Mount {
        self.mounts.next()
    }

    pub(crate) fn add_mount(&mut self, state: MountState) -> Mount {
        let mount = self.mounts.add(state);
        self.index_mount(mount, [None; 5]);
        mount
    }

    pub(crate) fn change_mount(&mut self, mount: Mount, change: impl FnOnce(&mut MountState)) {
        if mount.known().is_ok() {
            self.wrote(Cell::Mount(mount));
            let before = self.mounts[mount].keys();
            change(self.mounts.change(mount));
            self.index_mount(mount, before);
        }
    }

    /// Puts a mount, with those on it, on a place.
    pub(crate) fn attach(&mut self, mount: Mount, point: Place) {
        let namespace = self.mounts[point.mount].namespace;
        // This is not noted as a write of the parent mount. Only a walk through that very place can see the
        // change, and such a walk reads the place's entry.
        self.change_mount(mount, |state| state.point = Some(point));
        for member in self.mount_tree(mount) {
            self.change_mount(member, |state| state.namespace = namespace);
        }
        self.change_file(point.file, |inode| inode.mountpoint = true);
        self.make_landmark(point.file);
        self.mark_way_out(point.file);
    }

    /// Takes a mount, with those on it, off its place.
    pub(crate) fn detach(&mut self, mount: Mount) {
        self.change_mount(mount, |state| state.point = None);
    }

    pub(crate) fn make_landmark(&mut self, mut file: File) {
        while file.known().is_ok() && !self.files[file].landmark {
            let inode = self.files.change(file);
            inode.landmark = true;
            file = inode.parent().unwrap_or(file);
        }
    }

    /// A mount and all those on it, parents first.
    pub(crate) fn mount_tree(&self, top: Mount) -> Vec<Mount> {
        let mut tree = vec![top];
        let mut at = 0;
        while let Some(&mount) = tree.get(at) {
            tree.extend(self.mounts_on(mount).map(|child| child.1));
            at += 1;
        }
        tree
    }

    /// Whether a mount on a file is on this name of it. The kernel mounts on a dentry, and not on an inode.
    fn covers_name(&self, mount: Mount, file: File, name: (File, Name)) -> bool {
        let is_another = |own: (File, Name)| own != name && self.entry(own.0, own.1) == Entry::File(file);
        !self.mounts[mount].name.is_some_and(is_another)
    }

    /// The top of what is mounted on the entry of a directory that leads to `file`, or else that file.
    #[inline]
    pub(crate) fn uncover_entry(&self, directory: Place, name: Name, file: File) -> Place {
        let place = directory.with(file);
        if !self.files[file].mountpoint || self.mount(place.mount).doubt.is_some() {
            return self.uncover(place);
        }
        let child =
            self.mounts_at(place).rfind(|&child| self.covers_name(child, file, (directory.file, name)));
        child.map_or(place, |mount| self.uncover(Place { mount, file: self.mounts[mount].root }))
    }

    /// The top of what is mounted on a place, or the place itself.
    #[inline]
    pub fn uncover(&self, mut place: Place) -> Place {
        while self.files[place.file].mountpoint {
            let state = self.mount(place.mount);
            if let Some(reason) = state.doubt {
                return Place::unknown(reason);
            }
            match self.mounts_at(place).next_back() {
                Some(mount) => place = Place { mount, file: self.mounts[mount].root },
                None => break,
            }
        }
        place
    }

    #[inline]
    pub(crate) fn mount_has(&self, place: Place, flag: MountFlags) -> Truth {
        let state = self.mount(place.mount);
        state.doubt.map_or(state.flags.contains(flag).into(), Truth::unknown)
    }

    /// Whether something is mounted on a file in a namespace (`is_local_mountpoint`).
    pub(crate) fn is_mountpoint(&self, namespace: Known<Namespace>, file: File, name: (File, Name)) -> Truth {
        if let Err(reason) = file.known() {
            return Truth::unknown(reason);
        }
        if !self.files[file].mountpoint {
            return Truth::FALSE;
        }
        let covering = self.mounts_covering(file);
        covering.filter(|&(mount, _)| self.covers_name(mount, file, name)).fold(
            Truth::FALSE,
            |found, (mount, _)| {
                let state = self.mount(mount);
                let local = Truth::from(namespace.map(|namespace| state.namespace == Some(namespace)));
                // If the file has several names and it is not known which one the mount is on, it may be on
                // another.
                let is_placed = state.name.is_some()
                    || self.inode(file).kind == Ok(Kind::Directory)
                    || self.inode(file).links == Ok(1);
                let doubt = state.doubt.or((!is_placed).then_some(Reason::UnknownState));
                found | (local & doubt.map_or(Truth::TRUE, Truth::unknown))
            },
        )
    }
}
