//! What has been counted of the verdicts of a user's model.

use std::collections::BTreeMap;

use mediator::{Instances, Shares, Summary, SuspectKind, Tally};
use model::{Coverage, Reason, Verdict};
use report::evidence::{Evidence, OwnModel};
use report::numbers::plural;
use rustc_hash::FxHashMap;

use crate::{Binding, Feed};

/// Which groups of calls one counts in.
#[derive(Clone, Copy, Default)]
pub(crate) struct Groups {
    pub has_path: bool,
    pub changes: bool,
    pub is_in_scope: bool,
    /// It only sets the scene.
    pub is_set_up: bool,
}

/// The counts of one or more traces.
#[derive(Default)]
pub struct Tallies {
    by_op: FxHashMap<&'static str, Tally>,
    with_path: Tally,
    changing: Tally,
    in_scope: Tally,
    share: Tally,
    pub(crate) suspects: BTreeMap<SuspectKind, Instances>,
    pub(crate) without_event: FxHashMap<&'static str, u64>,
    pub(crate) left_out: BTreeMap<String, u64>,
    pub(crate) built_in_violations: u64,
    /// Why the run proves nothing, each with how often, and where first.
    pub(crate) doubts: BTreeMap<String, Instances>,
    /// The same for what only makes single events undetermined.
    pub(crate) remarks: BTreeMap<String, Instances>,
    pub(crate) coverage: Coverage,
}

/// Counts one more of a kind, and describes it if it is the first.
pub(crate) fn note<K: Ord>(all: &mut BTreeMap<K, Instances>, kind: K, describe: impl FnOnce() -> String) {
    all.entry(kind).or_insert_with(|| Instances { count: 0, first: describe(), cause: None }).count += 1;
}

impl Tallies {
    #[inline]
    pub(crate) fn count(&mut self, op: &'static str, groups: Groups, verdict: Verdict) {
        self.by_op.entry(op).or_default().count(verdict);
        let is_in_share = !groups.is_set_up && verdict != Verdict::Undetermined(Reason::PseudoFilesystem);
        let tallies = [
            (groups.has_path, &mut self.with_path),
            (groups.changes, &mut self.changing),
            (groups.is_in_scope, &mut self.in_scope),
            (is_in_share, &mut self.share),
        ];
        tallies.into_iter().filter(|it| it.0).for_each(|(_, tally)| tally.count(verdict));
    }

    /// Adds those of a later trace.
    pub fn absorb(&mut self, later: Self) {
        fn join<K: Ord>(all: &mut BTreeMap<K, Instances>, later: BTreeMap<K, Instances>) {
            for (kind, more) in later {
                all.entry(kind).and_modify(|own| own.count += more.count).or_insert(more);
            }
        }
        let Self {
            by_op,
            with_path,
            changing,
            in_scope,
            share,
            suspects,
            without_event,
            left_out,
            built_in_violations,
            doubts,
            remarks,
            coverage,
        } = later;
        by_op.iter().for_each(|(op, tally)| *self.by_op.entry(op).or_default() += tally);
        self.with_path += &with_path;
        self.changing += &changing;
        self.in_scope += &in_scope;
        self.share += &share;
        without_event
            .into_iter()
            .for_each(|(name, count)| *self.without_event.entry(name).or_default() += count);
        left_out.into_iter().for_each(|(why, count)| *self.left_out.entry(why).or_default() += count);
        self.built_in_violations += built_in_violations;
        join(&mut self.suspects, suspects);
        join(&mut self.doubts, doubts);
        join(&mut self.remarks, remarks);
        self.coverage.merge(&coverage);
    }

    /// Puts them in the place of the built-in model's verdicts, and gives the coverage.
    pub fn replace(self, binding: &Binding, evidence: &mut Evidence) -> Coverage {
        let all: Tally = self.by_op.values().sum();
        let is_fed_events = binding.feed == Feed::Events;
        let lines = |all: BTreeMap<String, Instances>| {
            let unit = if is_fed_events { "event" } else { "call" };
            all.into_iter().map(move |(what, it)| {
                format!("{what} ({}, the first at {})", plural(it.count, unit), it.first)
            })
        };
        let has_only_set_up = all.judged > 0 && self.share.judged == 0;
        let hollow = has_only_set_up
            .then(|| "only events that skip coverage were judged; give the trace of a test too".into());
        let Summary { unjudged, unseen_work, idle_scopes, skipped_closing_scan, lost, .. } =
            std::mem::take(&mut evidence.summary);
        evidence.summary = Summary {
            violations: all.violations,
            all,
            with_path: self.with_path,
            changing: self.changing,
            in_scope: self.in_scope,
            bytes_read: Default::default(),
            bytes_read_back: None,
            shares: Shares::default(),
            by_op: self.by_op.into_iter().collect(),
            suspects: self.suspects,
            unjudged,
            unseen_work,
            idle_scopes,
            skipped_closing_scan,
            lost,
        };
        let idle = binding.links.idle_events.iter().map(|name| {
            format!("event {name} stands for no call; rename it, or give its calls under [events] in the binding, even as []")
        });
        evidence.own_model = Some(OwnModel {
            machine: binding.model.name().into(),
            is_fed_events,
            events: self.share,
            without_event: self.without_event.into_iter().collect(),
            left_out: self.left_out,
            built_in_violations: self.built_in_violations,
            remarks: binding.remarks().cloned().chain(lines(self.remarks)).collect(),
            doubts: lines(self.doubts).chain(hollow).chain(idle).collect(),
        });
        Coverage { model: Some(binding.outline()), ..self.coverage }
    }
}
