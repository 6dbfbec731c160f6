//! Finds mounts by where they are and what they show, in time that hardly grows with their number.

use std::ops::RangeInclusive;

use super::undo_map::UndoMap;
use super::{Machine, MountState};
use crate::entity::Entity;
use crate::{File, Mount, Namespace, PeerGroup, Place};

/// What a mount is found by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    /// The mount and the file that it is on.
    On(Mount, File),
    /// That file, under any mount.
    Covers(File),
    /// Its root.
    Shows(File),
    /// Its peers, or its master.
    Receives(PeerGroup),
}

/// The mounts by their keys. Those with one key are in the order in which they got it.
pub(super) type MountIndex = UndoMap<(Key, u64), Mount>;

/// The highest numbers that have been given out. They are never given again, so undoing leaves them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counters {
    key: u64,
    group: usize,
    namespace: usize,
}

impl MountState {
    pub(super) fn keys(&self) -> [Option<Key>; 5] {
        [
            self.point.map(|point| Key::On(point.mount, point.file)),
            self.point.map(|point| Key::Covers(point.file)),
            Some(Key::Shows(self.root)),
            self.peers.map(Key::Receives),
            self.master.map(Key::Receives),
        ]
    }
}

fn between(first: Key, last: Key) -> RangeInclusive<(Key, u64)> {
    (first, 0)..=(last, u64::MAX)
}

impl Machine {
    /// Files a mount under its present keys, in place of these.
    pub(super) fn index_mount(&mut self, mount: Mount, before: [Option<Key>; 5]) {
        let changes = before.into_iter().zip(self.mounts[mount].keys()).zip(0..);
        for ((old, new), at) in changes.filter(|((old, new), _)| old != new) {
            if let Some(old) = old {
                let place = (old, self.mounts[mount].filed[at]);
                self.mount_index.remove_if(place..=place, |_, _| true);
            }
            if let Some(new) = new {
                self.counters.key += 1;
                self.mount_index.insert((new, self.counters.key), mount);
                self.mounts.change(mount).filed[at] = self.counters.key;
                if let Key::Receives(group) = new {
                    self.counters.group = self.counters.group.max(group.index());
                }
            }
        }
    }

    #[inline]
    fn mounts_by(&self, key: Key) -> impl DoubleEndedIterator<Item = Mount> {
        self.mount_index.range(between(key, key)).map(|(_, &mount)| mount)
    }

    /// The mounts on a place, the latest last.
    #[inline]
    pub fn mounts_at(&self, place: Place) -> impl DoubleEndedIterator<Item = Mount> {
        self.mounts_by(Key::On(place.mount, place.file))
    }

    /// The mounts on a mount, each with the file that it covers.
    pub(crate) fn mounts_on(&self, parent: Mount) -> impl Iterator<Item = (File, Mount)> {
        let [first, last] = [0, u32::MAX as usize].map(|file| Key::On(parent, File::from_index(file)));
        self.mount_index.range(between(first, last)).filter_map(|(&(key, _), &mount)| match key {
            Key::On(_, file) => Some((file, mount)),
            _ => None,
        })
    }

    /// The mounts on a file, in any namespace.
    pub fn mounts_covering(&self, file: File) -> impl Iterator<Item = (Mount, &MountState)> {
        self.mounts_by(Key::Covers(file)).map(|mount| (mount, &self.mounts[mount]))
    }

    /// The mounts whose root is a file.
    pub fn mounts_showing(&self, file: File) -> impl Iterator<Item = (Mount, &MountState)> {
        self.mounts_by(Key::Shows(file)).map(|mount| (mount, &self.mounts[mount]))
    }

    /// The mounts that a group propagates to, its own among them.
    pub(crate) fn mounts_receiving(&self, group: PeerGroup) -> impl Iterator<Item = (Mount, &MountState)> {
        self.mounts_by(Key::Receives(group)).map(|mount| (mount, &self.mounts[mount]))
    }

    /// A namespace that no mount has been in.
    pub(crate) fn new_namespace(&mut self) -> Namespace {
        self.counters.namespace += 1;
        Namespace::from_index(self.counters.namespace)
    }

    /// A peer group that no mount has been in.
    pub(crate) fn unused_peer_group(&self) -> PeerGroup {
        PeerGroup::from_index(self.counters.group + 1)
    }
}
