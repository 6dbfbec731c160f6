//! Finds an order for calls that overlap in time.
//!
//! The trace shows when each call entered and returned, but not when in between it took effect. The model
//! applies one call at a time, so this module looks for an order that those times allow and in which every
//! call conforms:
//!
//! - `queue`: a call waits in the [`Queue`], as an *item*, until the calls that overlap it have ended.
//! - `flights`: the calls that have not ended yet.
//! - `shortcut`: most calls share nothing with those that overlap them, and are applied as they come.
//! - `search`: for the others, a bounded search applies the items *on trial*, which means that they can be undone and that no
//!   consumer sees them, until an order fits.
//! - `survey`: a [`Survey`] compares the calls' *footprints*, the state that each read and changed in that
//!   order. Two overlapping calls are *rivals* if one changes something that the other reads or changes.
//! - `impossible`: if no order was found, a proof that none exists may rule out a race as the excuse.
//! - `advance`: drives those steps, and then applies the items for good, telling the model of each one's
//!   rivals.
//!
//! The module knows the model only through the trait [`Model`]. docs/internals/excuses.md has the rules and
//! the bounds.

mod advance;
mod flights;
mod impossible;
mod queue;
mod search;
mod shortcut;
mod survey;

pub(crate) use queue::Queue;
pub(crate) use survey::Survey;
use trace::{Operation, Seq, Spawn, Tid};

use crate::Judged;
use crate::forecast::Forecast;
use crate::writes::{Kinds, WriteSet};

/// Anything that must be ordered: a call, or the start or end of a task.
#[derive(Debug)]
pub(crate) enum Happening {
    Operation(Box<Operation>),
    Spawn(Spawn),
    Exit { tid: Tid, dumped_core: bool },
}

/// Which ends of tasks count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Any,
    /// Those that no `exit` call has announced.
    Killed,
}

/// A summary of one call's rivals: what they may change, and what is known of their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rivals {
    /// What may be changed by the rivals that are known to work on the same objects as the call.
    pub(crate) near: WriteSet,
    /// What may be changed by calls that cannot be ruled out as rivals, because it is not known which files
    /// they reached. A rival that meets a call in a scope only on the way to that scope counts here too.
    pub(crate) far: WriteSet,
    /// The rivals may also change directories outside the scopes.
    pub(crate) leave_scope: bool,
    /// Some rival has been applied for good or is not known, so not every order can be tried.
    pub(crate) are_fixed: bool,
    /// The last call that overlaps this one, whether or not it is a rival. This call may have taken effect
    /// after any call up to that one.
    pub(crate) last_overlap: Option<Seq>,
    /// Set if every order of the conflicting calls has been tried and none fits. It is the first of those
    /// calls.
    pub(crate) exhausted_from: Option<Seq>,
}

impl Rivals {
    fn add(&mut self, more: Self) {
        self.near.add(more.near);
        self.far.add(more.far);
        self.leave_scope |= more.leave_scope;
        self.are_fixed |= more.are_fixed;
    }

    /// Adds rivals of which only the write set is known, so that they may have worked on any file.
    pub(crate) fn add_anywhere(&mut self, writes: WriteSet) {
        self.near.add(writes);
        self.leave_scope |= !writes.is_empty();
        self.are_fixed |= !writes.is_empty();
    }

    /// Rivals in the file tree that no survey has compared with the call. `leave_scope` stays false, so the directories above
    /// a scope are trusted. Otherwise a name that merely has the same hash as one of theirs would put the whole scope in doubt.
    fn unsurveyed(writes: WriteSet) -> Self {
        let writes = if writes.has(Kinds::FOLLOWS) { writes.with_any_name() } else { writes };
        Self { near: writes.in_tree(), are_fixed: writes.has(Kinds::TREE), ..Self::default() }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.near.is_empty() && self.far.is_empty()
    }
}

/// The call `writer` may change what the call `other` reads or changes. Both are indices of footprints.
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

    /// Marks the present state. From the first checkpoint until [`end_trial`](Self::end_trial), nothing is
    /// final.
    fn checkpoint(&mut self) -> Self::Checkpoint;

    fn rewind(&mut self, checkpoint: Self::Checkpoint);

    /// Goes back to the first checkpoint.
    fn end_trial(&mut self);

    /// Applies a happening on trial unless it contradicts the model, and records its footprint.
    fn attempt(&mut self, happening: &Happening, rivals: Rivals, footprint: &mut Self::Footprint) -> Judged;

    /// Applies a happening on trial even if it contradicts the model, and records its footprint. A call that
    /// may have made the `writes` is applied as a success.
    fn force(&mut self, happening: &Happening, writes: WriteSet, footprint: &mut Self::Footprint);

    /// Widens a footprint by what the happening might have done in another order. `writes` is what the
    /// happening may change, and `rivals` is what overlapping calls may change outside the file tree.
    fn complete(
        &self,
        happening: &Happening,
        writes: WriteSet,
        rivals: WriteSet,
        footprint: &mut Self::Footprint,
    );

    /// Adds to `found` a conflict for each of the overlapping `pairs` that would conflict in some order. The
    /// footprints have been through [`complete`](Self::complete). They were recorded in the order of
    /// `sequence`, by a trial that has not yet ended.
    fn conflicts(
        &self,
        footprints: &mut [Self::Footprint],
        sequence: &[usize],
        pairs: &[(usize, usize)],
        found: &mut Vec<Conflict>,
    );

    /// Whether `writer` changed anything that `other` relies on.
    fn feeds(writer: &Self::Footprint, other: &Self::Footprint) -> bool;

    /// Whether each of these happenings takes effect at one instant, as far as the others can tell. A path
    /// walk does not if rivals change more than one of its steps.
    fn are_atomic(&self, footprints: &[&Self::Footprint]) -> bool;

    /// Fills in the forecast of a happening that makes these `writes`, if one can be made.
    fn forecast(&mut self, happening: &Happening, writes: WriteSet, forecast: &mut Forecast) -> Option<()>;

    /// Applies a happening for good unless it contradicts the model, and says whether it was judged to conform.
    fn commit_if_it_fits(&mut self, happening: &Happening, rivals: Rivals) -> Option<bool>;

    /// Applies a happening for good. If it contradicts the model, forgets whatever state is needed to explain
    /// that. `exits_soon` tells whether a task ends shortly after the happening, or `None` if that is not
    /// known yet. If that answer is needed and missing, nothing is applied and the result is false.
    fn commit(
        &mut self,
        happening: &Happening,
        rivals: Rivals,
        exits_soon: impl Fn(Ending) -> Option<bool>,
    ) -> bool;
}
