//! What kind of filesystem a path is on. The mount table tells, since asking the filesystem might hang or trigger an
//! automount.

use bstr::ByteSlice;
use rustc_hash::FxHashMap;
use trace::{Locality, MountInfo};

pub(super) struct MountTable<'a> {
    /// By the place of each mount: the kind of the top one, and whether any there is foreign.
    points: FxHashMap<&'a [u8], (Locality, bool)>,
    longest: usize,
}

impl<'a> MountTable<'a> {
    /// Of several mounts at one place, the last listed is on top.
    pub fn new(mounts: &'a [MountInfo]) -> Self {
        let mut points = FxHashMap::default();
        for mount in mounts {
            let locality = Locality::of(&mount.filesystem);
            let known = points.entry(&mount.point[..]).or_insert((locality, false));
            *known = (locality, known.1 || (locality == Locality::Foreign && mount.point != "/"));
        }
        Self { longest: points.keys().map(|point| point.len()).max().unwrap_or(0), points }
    }

    pub fn has_mount_at(&self, path: &[u8]) -> bool {
        self.points.contains_key(path)
    }

    pub fn locality(&self, path: &[u8]) -> Locality {
        self.above(path).next().map_or(Locality::Foreign, |point| point.0)
    }

    /// Whether the path is on a local filesystem, and the way there waits for no server.
    pub fn is_local(&self, path: &[u8]) -> bool {
        self.locality(path) == Locality::Local && !self.above(path).any(|point| point.1)
    }

    /// The mount points at and above a path, the nearest first.
    fn above(&self, path: &[u8]) -> impl Iterator<Item = (Locality, bool)> {
        let slashes = path[..path.len().min(self.longest + 1)].rfind_iter("/").map(|end| end.max(1));
        let ends = (path.len() <= self.longest).then_some(path.len()).into_iter().chain(slashes);
        ends.filter_map(|end| self.points.get(&path[..end]).copied())
    }
}
