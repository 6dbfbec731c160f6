//! Judging on several threads into one report, which is the same whichever thread is faster.
//!
//! Each trace or batch goes to a *branch*: a collector that counts by itself, and sends what depends on order to the *trunk*.

use std::sync::mpsc::{self, SyncSender};
use std::{iter, mem, thread};

use mediator::{Checker, Violation};
use model::{CoverageCounter, Feature};
use report::check::InCase;
use trace::Initial;

use super::Collector;
use super::own::Own;
use crate::guest::Lookout;

/// A branch that is this many notes ahead of the trunk waits.
const MOST_NOTES: usize = 4096;
/// With this many branches ahead of the trunk, the next has to be waited for.
const MOST_BRANCHES: usize = 64;

/// Something that enters the findings.
pub(super) enum Note {
    Part(Box<Initial>),
    Case(String),
    /// The case of this name has asked for a feature that the filesystem lacks.
    Skipped(String, Feature),
    Violation(Box<Violation>, Option<Place>),
    Incident(Box<Violation>, Option<Place>),
    /// A branch has ended.
    Counts(Box<Counts>),
}

/// Where in a case a violation is. See [`InCase`].
pub(super) struct Place {
    pub name: String,
    pub directory: String,
    pub call: Option<usize>,
}

/// What a collector sums up.
#[derive(Default)]
pub(super) struct Counts {
    pub checker: Checker,
    pub coverage: Option<CoverageCounter>,
    pub lookout: Lookout,
    pub own: Option<Own>,
    /// A branch has this. The counts go there when they are dropped.
    trunk: Option<SyncSender<Note>>,
}

impl Counts {
    pub fn new(coverage: Option<CoverageCounter>) -> Self {
        Self { checker: Checker::default(), coverage, lookout: Lookout::new(), own: None, trunk: None }
    }
}

impl Drop for Counts {
    fn drop(&mut self) {
        if let Some(trunk) = self.trunk.take() {
            _ = trunk.send(Note::Counts(Box::new(mem::take(self))));
        }
    }
}

impl<'a> Collector<'a> {
    /// Gives `work` any number of branches. They count in the order in which it takes them, so it must not let one wait for a
    /// later one. A branch raises no alarm.
    pub fn with_branches<T>(
        &mut self,
        work: impl FnOnce(&mut (dyn Iterator<Item = Collector<'a>> + Send)) -> T,
    ) -> T {
        let (acceptance, has_coverage, lookout) =
            (self.acceptance, self.counts.coverage.is_some(), self.counts.lookout.branch());
        let own = self.counts.own.as_ref().map(|own| (own.binding, own.counts_coverage));
        let (order, branches) = mpsc::sync_channel(MOST_BRANCHES);
        let branch = move || {
            let (trunk, notes) = mpsc::sync_channel(MOST_NOTES);
            _ = order.send(notes);
            let (checker, coverage) = (Checker::default(), has_coverage.then(CoverageCounter::default));
            let own = own.map(|(binding, counts_coverage)| Own::new(binding, counts_coverage));
            Self::counting(
                acceptance,
                Counts { checker, coverage, lookout: lookout.branch(), own, trunk: Some(trunk) },
            )
        };
        thread::scope(|scope| {
            scope.spawn(|| branches.into_iter().flatten().for_each(|note| self.note(note)));
            let mut branches = iter::repeat_with(branch);
            work(&mut branches)
        })
    }

    /// Enters a note in the findings, or has the trunk do that.
    pub(super) fn note(&mut self, note: Note) {
        if let Some(trunk) = &self.counts.trunk {
            // This fails only after a panic of the trunk, which is passed on.
            _ = trunk.send(note);
            return;
        }
        let Self { findings, acceptance, .. } = self;
        match note {
            Note::Part(initial) => {
                findings.forget_files();
                for (feature, support) in findings.filesystem.learn(&initial) {
                    findings.weigh_feature(
                        acceptance,
                        feature,
                        support,
                        &explore::features::case_name(feature),
                    );
                }
            }
            Note::Case(name) => findings.note_case(acceptance, &name),
            Note::Skipped(name, feature) => findings.skip_case(&name, feature),
            Note::Violation(found, place) => {
                let is_lasting = !self.has_random_cases;
                let place = place.as_ref().map(|Place { name, directory, call }| InCase {
                    name,
                    directory,
                    call: *call,
                    is_lasting,
                });
                self.is_alarmed |= findings.weigh(acceptance, &found, place);
            }
            Note::Incident(mut found, place) => {
                found.filesystem = findings.filesystem.only_type().cloned();
                self.note(Note::Violation(found, place));
            }
            Note::Counts(mut later) => {
                let Counts { checker, coverage, lookout, .. } = &mut self.counts;
                checker.absorb(mem::take(&mut later.checker));
                coverage.iter_mut().zip(later.coverage.take()).for_each(|(own, later)| own.absorb(later));
                lookout.absorb(mem::take(&mut later.lookout));
                later.own.take().into_iter().for_each(|own| self.absorb_own(own.into_tallies()));
            }
        }
    }
}
