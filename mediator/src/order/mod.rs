//! Putting overlapping calls in an order that their entries and exits allow.
//!
//! Calls wait in the [`Queue`] until those that overlap them have ended. A search then runs them on trial until it finds
//! an order that fits, and a [`Survey`] of their footprints in that order shows which of them conflict. All of this knows
//! a model by [`Model`] alone.

mod advance;
mod impossible;
mod queue;
mod search;
mod survey;

pub(crate) use queue::Queue;
pub(crate) use survey::Survey;
use trace::{Operation, Seq, Spawn, Tid};

use crate::Judged;
use crate::writes::WriteSet;

/// Something that takes effect between its start and its end.
#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "nearly every one is an operation")]
pub(crate) enum Happening {
    Operation(Operation),
    Spawn(Spawn),
    Exit { tid: Tid, dumped_core: bool },
}

/// What the calls that conflict with one call may change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rivals {
    /// By those that are known to work on the same objects.
    pub(crate) near: WriteSet,
    /// By those of which that cannot be ruled out, since it is not known where they went.
    pub(crate) far: WriteSet,
    /// They may change directories outside the scopes too.
    pub(crate) leave_scope: bool,
    /// Some have been applied for good or are not known, so no other order of them can be tried.
    pub(crate) are_fixed: bool,
    /// The last call that overlaps it, whether or not that is a rival. It may have come after any call up to this one.
    pub(crate) last_overlap: Option<Seq>,
    /// Every order of the calls from this one on has been tried, and none fits.
    pub(crate) exhausted_from: Option<Seq>,
}

impl Rivals {
    fn add(&mut self, more: Self) {
        self.near.add(more.near);
        self.far.add(more.far);
        self.leave_scope |= more.leave_scope;
        self.are_fixed |= more.are_fixed;
    }

    /// Adds rivals of which nothing is known but what they may change.
    pub(crate) fn add_anywhere(&mut self, writes: WriteSet) {
        self.near.add(writes);
        self.leave_scope |= !writes.is_empty();
        self.are_fixed |= !writes.is_empty();
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.near.is_empty() && self.far.is_empty()
    }
}

/// One call may change what another reads or changes. Each is an index of a footprint.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conflict {
    pub(crate) writer: usize,
    pub(crate) other: usize,
    /// What the writer adds to the other's rivals.
    pub(crate) rivals: Rivals,
}

/// A model, as the ordering sees it.
pub(crate) trait Model {
    /// A state to go back to.
    type Checkpoint: Copy;
    /// What one happening read and changed.
    type Footprint: Default;

    /// Marks the present state. From the first mark until [`end_trial`](Self::end_trial), nothing is final.
    fn checkpoint(&mut self) -> Self::Checkpoint;

    fn rewind(&mut self, checkpoint: Self::Checkpoint);

    /// Goes back to the first checkpoint.
    fn end_trial(&mut self);

    /// Applies a happening on trial unless it contradicts the model, and notes what it did.
    fn attempt(&mut self, happening: &Happening, rivals: Rivals, footprint: &mut Self::Footprint) -> Judged;

    /// The same whatever the model says, and as a success if it may have made the `writes`.
    fn force(&mut self, happening: &Happening, writes: WriteSet, footprint: &mut Self::Footprint);

    /// Adds what a happening might have done in another order. It may change `writes`, and shares what is outside the
    /// file tree with `rivals`.
    fn complete(
        &self,
        happening: &Happening,
        writes: WriteSet,
        rivals: WriteSet,
        footprint: &mut Self::Footprint,
    );

    /// Finds which of the `pairs` that overlap are in conflict, in any order. The footprints are complete, and were made in
    /// the order of `sequence` by a trial that still goes on.
    fn conflicts(
        &self,
        footprints: &mut [Self::Footprint],
        sequence: &[usize],
        pairs: &[(usize, usize)],
        found: &mut Vec<Conflict>,
    );

    /// Whether the one changed anything that the other relies on.
    fn feeds(writer: &Self::Footprint, other: &Self::Footprint) -> bool;

    /// Whether each of these happenings takes effect at one instant, as far as the others can tell. A path walk does
    /// not if more than one of its steps is contested.
    fn are_atomic(&self, footprints: &[&Self::Footprint]) -> bool;

    /// Applies a happening for good, and forgets whatever it takes to explain a contradiction. `exits_soon` tells whether
    /// a task ends shortly after it. If that is needed and not known yet, nothing happens and the result is false.
    fn commit(
        &mut self,
        happening: &Happening,
        rivals: Rivals,
        exits_soon: impl FnOnce() -> Option<bool>,
    ) -> bool;
}
