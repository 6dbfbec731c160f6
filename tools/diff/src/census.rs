//! Picks the calls of two commands that must be compared in full.
//!
//! Nearly all calls of two runs agree, and holding each with its text would take a kilobyte. So a first reading keeps only
//! digests. A second one follows if those differ, and keeps the calls whose places are in the [`Selection`].

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use trace::text::SyscallName;
use trace::{Syscall, Time};

use super::run::Run;

/// One call of a command.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
pub(super) struct Counted {
    pub place: u64,
    /// A digest of its outcome.
    pub outcome: u32,
    pub syscall: Syscall,
    /// If it changed a file, its position in the run. Otherwise `u32::MAX`.
    pub change: u32,
}

/// What the first reading of a run keeps.
#[derive(Debug, Default)]
pub(super) struct Census {
    pub calls: Vec<Counted>,
    /// The times, in order, within which calls overlapped.
    busy: Vec<(Time, Time)>,
    last_exit: Time,
}

impl Census {
    /// Takes the times of each call, in the order of their returns.
    pub fn note_span(&mut self, (mut entered, mut exited): (Time, Time)) {
        let overlaps = entered <= self.last_exit;
        self.last_exit = self.last_exit.max(exited);
        if overlaps {
            while let Some(earlier) = self.busy.pop_if(|earlier| earlier.1 >= entered) {
                (entered, exited) = (entered.min(earlier.0), exited.max(earlier.1));
            }
            self.busy.push((entered, exited));
        }
    }
}

/// The calls of a command that are not among [`Run::calls`], since they have no partner or agree with it.
#[derive(Clone, Debug, Default)]
pub(super) struct LeftOut {
    pub count: u64,
    /// How many of them have a partner, by syscall.
    pub paired: BTreeMap<Arc<str>, u64>,
}

/// Which calls the second reading of a run keeps.
#[derive(Debug)]
pub struct Selection {
    places: Arc<FxHashSet<u64>>,
    busy: Vec<(Time, Time)>,
    pub(super) left_out: LeftOut,
}

impl Selection {
    /// Compares the first readings of two runs. If there is no selection, they are complete as they are.
    pub fn of([a, b]: [&mut Run; 2]) -> Option<[Self; 2]> {
        let mut censuses = [&mut *a, &mut *b].map(|run| std::mem::take(&mut run.census));
        censuses
            .iter_mut()
            .for_each(|census| census.calls.sort_unstable_by_key(|call| (call.place, call.outcome)));
        let (mut places, mut paired) = (FxHashSet::default(), BTreeMap::<Syscall, u64>::new());
        // For each run, the position and the place of the first change that has no partner.
        let mut lone_changes = [(u32::MAX, 0); 2];
        let mut groups =
            censuses.each_ref().map(|census| census.calls.chunk_by(|x, y| x.place == y.place).peekable());
        while let Some(place) = groups.iter_mut().filter_map(|groups| Some(groups.peek()?[0].place)).min() {
            match groups.each_mut().map(|groups| groups.next_if(|calls| calls[0].place == place)) {
                [Some(a), Some(b)]
                    if a.iter().map(|call| call.outcome).eq(b.iter().map(|call| call.outcome)) =>
                {
                    *paired.entry(a[0].syscall).or_default() += a.len() as u64;
                }
                [Some(_), Some(_)] => _ = places.insert(place),
                lone => {
                    for (first, calls) in lone_changes.iter_mut().zip(lone) {
                        *first = calls
                            .into_iter()
                            .flatten()
                            .map(|call| (call.change, place))
                            .fold(*first, Ord::min);
                    }
                }
            }
        }
        places.extend(lone_changes.into_iter().filter(|first| first.0 != u32::MAX).map(|first| first.1));

        let places = Arc::new(places);
        let mut by_name = BTreeMap::<Arc<str>, u64>::new();
        paired.into_iter().for_each(|(syscall, count)| {
            *by_name.entry(SyscallName(syscall).text().into()).or_default() += count
        });
        let selections = censuses.map(|Census { calls, busy, .. }| {
            let count =
                calls.iter().filter(|&&Counted { place, .. }| !places.contains(&place)).count() as u64;
            Self { places: places.clone(), busy, left_out: LeftOut { count, paired: by_name.clone() } }
        });
        [a.left_out, b.left_out] = selections.each_ref().map(|selection| selection.left_out.clone());
        (!places.is_empty()).then_some(selections)
    }

    pub(super) fn has(&self, place: u64) -> bool {
        self.places.contains(&place)
    }

    /// Whether a call with these times may overlap another.
    pub(super) fn may_overlap(&self, (entered, exited): (Time, Time)) -> bool {
        self.busy.get(self.busy.partition_point(|busy| busy.1 < entered)).is_some_and(|busy| busy.0 <= exited)
    }
}
