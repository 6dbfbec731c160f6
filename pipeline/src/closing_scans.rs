//! Tracks whether the closing scan of each trace read its scopes completely.

use std::collections::BTreeSet;

use rustix::fs::FileType;
use trace::{Bytes, Initial, Listing};

/// Follows the scans of any number of traces, whose parts may come in any order.
#[derive(Debug, Default)]
pub struct ClosingScans {
    current: Part,
    /// The parts with scopes that ended without a closing scan. A part is identified by its wall-clock time.
    unscanned: BTreeSet<u64>,
    /// The parts that another part continues. The later part's scan counts for them too.
    continued: BTreeSet<u64>,
    unread: BTreeSet<Bytes>,
}

#[derive(Debug, Default)]
struct Part {
    wall_clock: u64,
    scopes: Vec<Bytes>,
    mount_points: Vec<Bytes>,
    /// The paths that the opening scan listed but did not enter. It enters all that it can, so these are the
    /// tops of pseudo filesystems and the like, which the closing scan need not enter either.
    passed_over: BTreeSet<Bytes>,
    /// What the closing scan has named and not read yet, once it has begun.
    unread: Option<BTreeSet<Bytes>>,
}

impl ClosingScans {
    /// Whether a trace with scopes has no closing scan, and no later part.
    pub fn is_any_skipped(&self) -> bool {
        !self.unscanned.is_subset(&self.continued)
    }

    /// The files and directories that a closing scan could not read.
    pub fn unread(&self) -> &BTreeSet<Bytes> {
        &self.unread
    }

    pub(crate) fn begin(&mut self, initial: &Initial) {
        self.continued.extend(initial.follows);
        self.current = Part {
            wall_clock: initial.wall_clock,
            scopes: initial.scopes.clone(),
            mount_points: initial.mounts.iter().map(|mount| mount.point.clone()).collect(),
            ..Part::default()
        };
    }

    pub(crate) fn opening(&mut self, listing: &Listing) {
        let Part { scopes, passed_over, .. } = &mut self.current;
        if scopes.contains(&listing.path) || passed_over.contains(&listing.path) {
            read(passed_over, listing);
        }
    }

    pub(crate) fn closing(&mut self, listing: &Listing) {
        let Part { scopes, unread, .. } = &mut self.current;
        read(unread.get_or_insert_with(|| scopes.iter().cloned().collect()), listing);
    }

    /// Notes that the part has reached its `End`. A part that is cut makes the run inconclusive anyway.
    pub(crate) fn end(&mut self) {
        let Part { wall_clock, scopes, mount_points, passed_over, unread } =
            std::mem::take(&mut self.current);
        let is_expected = |path: &Bytes| {
            !scopes.contains(path) && (passed_over.contains(path) || mount_points.contains(path))
        };
        match unread {
            Some(unread) => self.unread.extend(unread.into_iter().filter(|path| !is_expected(path))),
            None if scopes.is_empty() => {}
            None => _ = self.unscanned.insert(wall_clock),
        }
    }

    /// Takes out the paths that were not read and that `is_explained` accepts.
    pub(crate) fn explain(&mut self, mut is_explained: impl FnMut(&Bytes) -> bool) {
        self.current.unread.iter_mut().for_each(|unread| unread.retain(|path| !is_explained(path)));
    }

    pub(crate) fn join(&mut self, other: Self) {
        self.unscanned.extend(other.unscanned);
        self.continued.extend(other.continued);
        self.unread.extend(other.unread);
    }
}

/// Removes a fully listed directory from the paths that are still to be read. Adds those of its entries that
/// need a listing of their own or could not be read. A parent is listed before its children.
fn read(unread: &mut BTreeSet<Bytes>, listing: &Listing) {
    if listing.complete {
        unread.remove(&listing.path);
    }
    for (name, facts) in &listing.entries {
        if facts.as_ref().is_none_or(|facts| FileType::from_raw_mode(facts.attributes.mode).is_dir()) {
            unread.insert(trace::join_path(&listing.path, name).into());
        }
    }
}
