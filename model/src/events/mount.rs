//! Following the calls that change mounts (fs/namespace.c). They are not judged.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::{
    Cell, File, Known, Machine, Mount, MountFlags, MountState, Name, Namespace, Place, Proc, Reason, Truth,
};

/// How a mount passes on, and takes on, the mounts made on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// Both ways.
    Shared,
    /// It only receives.
    Slave,
    /// Neither.
    Private,
    /// Neither, and it cannot be bound.
    Unbindable,
}

/// What a successful call did to the mounts.
#[derive(Clone, Copy, Debug)]
pub enum MountChange {
    /// Shows a filesystem at a place.
    New {
        /// The filesystem's top directory.
        root: File,
        /// Where.
        point: Place,
        /// With which options.
        flags: MountFlags,
    },
    /// Shows one place at another.
    Bind {
        /// What.
        source: Place,
        /// Which name of that, if it is known to be a file that may have several.
        source_name: Option<(File, Name)>,
        /// Where.
        point: Place,
        /// Which name of it, if it is known to be a file that may have several.
        name: Option<(File, Name)>,
        /// With the mounts below it.
        recursive: bool,
    },
    /// Makes a mount of a place that is attached nowhere yet.
    Copy {
        /// What it shows.
        source: Place,
        /// With the mounts below it.
        recursive: bool,
    },
    /// Sets and clears options of a mount.
    SetFlags {
        /// Which.
        mount: Mount,
        /// The options to clear and then those to set, or why the mount can no longer be judged.
        flags: Known<(MountFlags, MountFlags)>,
        /// With the mounts on it.
        recursive: bool,
    },
    /// Moves a mount, or attaches one.
    Move {
        /// Which.
        mount: Mount,
        /// Where to.
        point: Place,
        /// Which name of it, if it is known to be a file that may have several.
        name: Option<(File, Name)>,
    },
    /// Changes a mount's options.
    Remount {
        /// Which.
        mount: Mount,
        /// The new ones.
        flags: MountFlags,
        /// Whether the filesystem is read-only afterwards, if the call sets that.
        read_only: Option<Truth>,
    },
    /// Changes how a mount propagates.
    Propagate {
        /// Which.
        mount: Mount,
        /// How.
        propagation: Propagation,
        /// With the mounts on it.
        recursive: bool,
    },
    /// Takes a mount away, with those on it.
    Unmount(Mount),
    /// Makes another mount the root of every task that had the caller's.
    Pivot {
        /// Who calls.
        proc: Proc,
        /// The new root.
        root: Place,
        /// Where the old root goes.
        old: Place,
    },
    /// Changed something in a namespace, or in any, that the trace does not show.
    Unseen(Option<Namespace>),
}

/// Which of the mounts on a mount are copied with it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    Alone,
    Bindable,
    All,
}

impl Machine {
    pub(super) fn change_mounts(&mut self, change: MountChange) {
        match change {
            MountChange::New { root, point, flags } => {
                let mount = self.add_mount(MountState::new(root, flags));
                self.graft(mount, point, None);
            }
            MountChange::Bind { source, source_name, point, name, recursive } => {
                let mount = self.copy_for_bind(source, recursive);
                self.change_mount(mount, |state| state.root_name = source_name.or(state.root_name));
                self.graft(mount, point, name);
            }
            MountChange::Copy { source, recursive } => _ = self.copy_for_bind(source, recursive),
            MountChange::SetFlags { mount, flags, recursive } => {
                for member in if recursive { self.mount_tree(mount) } else { vec![mount] } {
                    self.change_mount(member, |state| match flags {
                        Ok((clear, set)) => state.flags = (state.flags - clear) | set,
                        Err(reason) => state.doubt = Some(reason),
                    });
                }
            }
            MountChange::Move { mount, point, name } => {
                self.detach(mount);
                self.graft(mount, point, name);
            }
            MountChange::Remount { mount, flags, read_only } => {
                self.change_mount(mount, |state| state.flags = flags);
                let filesystem = self.inode(self.mount(mount).root).filesystem;
                self.change_superblock(filesystem, |superblock| {
                    superblock.read_only =
                        read_only.unwrap_or(superblock.read_only) | superblock.never_writable;
                });
            }
            MountChange::Propagate { mount, propagation, recursive } => {
                for member in if recursive { self.mount_tree(mount) } else { vec![mount] } {
                    self.set_propagation(member, propagation);
                }
            }
            MountChange::Unmount(mount) => {
                // What was mounted on it no longer shows through the descriptors that keep it alive.
                for member in self.mount_tree(mount).into_iter().rev() {
                    if let Some(point) = self.mount(member).point {
                        self.doubt_copies_of(point);
                    }
                    self.detach(member);
                    self.change_mount(member, |state| {
                        (state.namespace, state.peers, state.master) = (None, None, None)
                    });
                }
            }
            MountChange::Pivot { proc, root, old } => self.pivot(proc, root, old),
            MountChange::Unseen(namespace) => {
                let affected = self.mounts().filter(|(_, state)| {
                    namespace.is_none()
                        || state.namespace == namespace
                        || state.peers.or(state.master).is_some()
                });
                for mount in affected.map(|(mount, _)| mount).collect::<Vec<_>>() {
                    self.forget(Cell::Mount(mount), Reason::MountChange);
                }
            }
        }
    }

    fn copy_for_bind(&mut self, source: Place, recursive: bool) -> Mount {
        if let Err(reason) = source.mount.known().and(source.file.known()) {
            return self.add_mount(MountState::unknown(reason));
        }
        self.make_landmark(source.file);
        self.copy_mounts(
            source,
            if recursive { Depth::Bindable } else { Depth::Alone },
            &mut FxHashMap::default(),
        )
    }

    /// Puts a tree of mounts on top of what is at a place.
    fn graft(&mut self, mount: Mount, point: Place, name: Option<(File, Name)>) {
        // The walk that found the name has seen that nothing covers it.
        let point = if name.is_some() { point } else { self.uncover(point) };
        let name = name.or(self.mount(point.mount).root_name);
        self.change_mount(mount, |state| state.name = name);
        if self.mount_tree(mount).contains(&point.mount) {
            return self.forget(Cell::Mount(mount), Reason::MountChange);
        }
        self.doubt_copies_of(point);
        if self.mount(point.mount).peers.is_some() {
            for member in self.mount_tree(mount) {
                self.set_propagation(member, Propagation::Shared);
            }
        }
        self.attach(mount, point);
    }

    /// Covers, with a mount of which nothing is known, each place that a change at this one propagates to.
    fn doubt_copies_of(&mut self, point: Place) {
        let mut groups: Vec<_> = self.mount(point.mount).peers.into_iter().collect();
        let mut receivers = BTreeSet::new();
        while let Some(group) = groups.pop() {
            for (mount, state) in self.mounts_receiving(group) {
                if mount != point.mount && receivers.insert(mount) {
                    groups.extend(state.peers.filter(|&peers| peers != group));
                }
            }
        }
        for mount in receivers {
            let copy = Place { mount, ..point };
            let (root, top) = (self.mount(mount).root, self.uncover(copy));
            let directory = self.inode(point.file).parent().unwrap_or(point.file);
            let shown = root == point.file || !self.is_within(directory, root).is_false();
            if shown && top.file.known().is_ok() {
                let unknown = self.add_mount(MountState::unknown(Reason::MountChange));
                self.attach(unknown, top);
            }
        }
    }

    fn set_propagation(&mut self, mount: Mount, propagation: Propagation) {
        let fresh = self.unused_peer_group();
        self.change_mount(mount, |state| {
            (state.peers, state.master) = match propagation {
                Propagation::Shared => (state.peers.or(Some(fresh)), state.master),
                Propagation::Slave => (None, state.peers.or(state.master)),
                Propagation::Private | Propagation::Unbindable => (None, None),
            };
            state.unbindable = propagation == Propagation::Unbindable
                || (state.unbindable && propagation == Propagation::Slave);
        });
    }

    /// Copies the mount of a place, showing only that place, and notes what each copy was made from.
    fn copy_mounts(&mut self, source: Place, depth: Depth, copies: &mut FxHashMap<Mount, Mount>) -> Mount {
        let original = self.mount(source.mount).clone();
        let whole = original.root == source.file;
        let copy = self.add_mount(MountState { root: source.file, point: None, namespace: None, ..original });
        copies.insert(source.mount, copy);
        let children = (depth != Depth::Alone).then(|| Vec::from_iter(self.mounts_on(source.mount)));
        for (file, child) in children.into_iter().flatten() {
            let directory = self.inode(file).parent().unwrap_or(file);
            let below = whole || file == source.file || self.is_within(directory, source.file).is_true();
            if below && (depth == Depth::All || !self.mount(child).unbindable) {
                let child =
                    self.copy_mounts(Place { mount: child, file: self.mount(child).root }, depth, copies);
                self.attach(child, Place { mount: copy, file });
            }
        }
        copy
    }

    /// Moves a task, whose context is its own, into a copy of its mount namespace (`copy_mnt_ns`).
    pub(super) fn unshare_mounts(&mut self, proc: Proc) {
        let context = *self.context(proc);
        let mut top = context.root.mount;
        while let Some(point) = self.mount(top).point {
            top = point.mount;
        }
        if let Err(reason) = top.known() {
            self.change_task(proc).namespace = Err(reason);
            self.change_context(proc, Cell::Cwd).cwd = Place::unknown(reason);
            return;
        }
        let namespace = self.new_namespace();
        let mut copies = FxHashMap::default();
        let copy =
            self.copy_mounts(Place { mount: top, file: self.mount(top).root }, Depth::All, &mut copies);
        // The new namespace of a less privileged user receives mounts by propagation, but passes none back.
        let receives_only = !self.caller(proc).is_namespaced().is_false();
        for member in self.mount_tree(copy) {
            self.change_mount(member, |state| state.namespace = Some(namespace));
            if receives_only {
                self.set_propagation(member, Propagation::Slave);
            }
        }
        let moved =
            |place: Place| Place { mount: copies.get(&place.mount).copied().unwrap_or(place.mount), ..place };
        let new = self.change_context(proc, Cell::Root);
        (new.root, new.cwd) = (moved(context.root), moved(context.cwd));
        self.change_task(proc).namespace = Ok(namespace);
    }

    fn pivot(&mut self, proc: Proc, root: Place, old: Place) {
        let (before, old) = (self.context(proc).root, self.uncover(old));
        let point = self.mount(before.mount).point;
        self.detach(root.mount);
        self.detach(before.mount);
        if !self.mount_tree(before.mount).contains(&old.mount) {
            self.attach(before.mount, old);
        }
        if let Some(point) = point {
            self.attach(root.mount, point);
        }
        for task in self.tasks().map(|(task, _)| task).collect::<Vec<_>>() {
            let context = self.change_context(task, Cell::Root);
            for place in [&mut context.root, &mut context.cwd].into_iter().filter(|place| **place == before) {
                *place = root;
            }
        }
    }
}
