//! Pairs the calls of two runs, and finds the pairs that differ for a reason of their own.
//!
//! Two runs have *parted* once a difference may have left their states unequal. A later difference that this
//! could explain is an *echo*, which is counted and not reported.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use model::Reason;
use rustc_hash::{FxHashMap, FxHashSet};
use trace::Errno;
use trace::Time;

use super::Class;
use super::classify::{Contrast, contrast};
use super::run::{CaseRun, Observation, PlacedCall, Run, Sighting};

/// A pair that differs.
pub(super) struct Found<'a> {
    pub contrast: Contrast,
    pub case: Option<&'a str>,
    /// There is none for a difference in how a case or the command ended.
    pub pair: Option<[&'a Sighting; 2]>,
}

#[derive(Default)]
pub(super) struct Alignment<'a> {
    pub found: Vec<Found<'a>>,
    /// The files that only one run left behind, each with that run's index.
    pub lone_files: Vec<(usize, &'a Sighting)>,
    /// How many pairs were compared, by syscall.
    pub compared: BTreeMap<Arc<str>, u64>,
    /// How many calls and scanned files each run has.
    pub totals: [u64; 2],
    /// How many pairs come after a difference that could explain theirs.
    pub echoes: u64,
    /// How many cases both runs have.
    pub cases: u64,
    /// How many cases only this run has, for each run.
    pub lone_cases: [u64; 2],
    /// The cases that have the same name in both runs, but different programs.
    pub changed_cases: Vec<&'a str>,
    /// For each run, the first call of a command that changed a file and has no partner.
    pub lone_changes: [Option<&'a Sighting>; 2],
}

impl<'a> Alignment<'a> {
    pub fn of(runs: [&'a Run; 2]) -> Self {
        let size = |case: &CaseRun| case.calls.iter().flatten().count() + case.files.len();
        let totals = runs.map(|run| {
            (run.calls.len() + run.cases.iter().map(size).sum::<usize>()) as u64 + run.left_out.count
        });
        let mut alignment = Self { totals, compared: runs[0].left_out.paired.clone(), ..Self::default() };
        alignment.align_cases(runs);
        alignment.align_command(runs);
        alignment
    }

    fn count(&mut self, sighting: &Sighting) {
        *self.compared.entry(sighting.op.clone()).or_default() += 1;
    }

    fn align_cases(&mut self, runs: [&'a Run; 2]) {
        let mut others = FxHashMap::<_, VecDeque<_>>::default();
        runs[1].cases.iter().for_each(|case| others.entry(&case.name).or_default().push_back(case));
        for a in &runs[0].cases {
            match others.get_mut(&a.name).and_then(VecDeque::pop_front) {
                Some(b) => self.compare_case(runs, [a, b]),
                None => self.lone_cases[0] += 1,
            }
        }
        self.lone_cases[1] = others.values().map(|left| left.len() as u64).sum();
    }

    fn compare_case(&mut self, runs: [&'a Run; 2], cases @ [a, b]: [&'a CaseRun; 2]) {
        let (mut has_parted, ends_alike) = (false, a.ending == b.ending);
        let mut is_same_program = a.calls.len() == b.calls.len();
        for calls in a.calls.iter().zip(&b.calls) {
            match calls {
                (Some(_), Some(_)) if has_parted => self.echoes += 1,
                (Some(a), Some(b)) if is_same_program && a.arguments == b.arguments => {
                    has_parted = self.compare_step(runs, cases, [&a.sighting, &b.sighting], a.only_reads);
                }
                (Some(_), Some(_)) => is_same_program = false,
                (None, None) => {}
                // Only one run made this call: the other had ended, or its sandbox refused it.
                _ => is_same_program &= has_parted || !ends_alike,
            }
        }
        if !is_same_program {
            self.changed_cases.push(&a.name);
            return;
        }
        self.cases += 1;
        if !has_parted && !ends_alike {
            self.found.push(Found::of_ending(Some(&a.name), [a.ending, b.ending]));
            has_parted = true;
        }
        // A file that one run lacks shows in its directory's entries.
        for pair in a.files.iter().filter_map(|(path, file)| Some([file, b.files.get(path)?])) {
            self.echoes += u64::from(has_parted);
            has_parted = has_parted || self.compare_step(runs, cases, pair, true);
        }
    }

    /// Compares one pair of a case. Returns whether the states of the two runs may differ from here on.
    fn compare_step(
        &mut self,
        runs: [&Run; 2],
        cases: [&'a CaseRun; 2],
        pair: [&'a Sighting; 2],
        only_reads: bool,
    ) -> bool {
        self.count(pair[0]);
        let Some(contrast) = contrast(runs, pair) else { return false };
        let (stands_alone, is_in_fields) = (stands_alone(&contrast, pair), contrast.is_in_fields);
        if stands_alone || !cases.iter().any(|case| case.has_races) {
            self.found.push(Found { contrast, case: Some(&cases[0].name), pair: Some(pair) });
        }
        // If a call breaks a rule by succeeding, the state is wrong even if the call only reads it.
        let shows_fault = pair.iter().any(|one| one.broken().is_some() && one.outcome.errno.is_none());
        !stands_alone || is_in_fields || shows_fault || !leaves_state_alike(pair, only_reads)
    }

    fn align_command(&mut self, runs: [&'a Run; 2]) {
        let mut places = FxHashMap::<u64, [Vec<usize>; 2]>::default();
        for (side, run) in runs.iter().enumerate() {
            for (index, call) in run.calls.iter().enumerate() {
                places.entry(call.place).or_default()[side].push(index);
            }
        }
        let alone = |side: usize| {
            runs[side]
                .calls
                .iter()
                .filter(|call| places[&call.place][1 - side].is_empty())
                .collect::<Vec<_>>()
        };
        let alone = [alone(0), alone(1)];
        self.lone_changes =
            alone.each_ref().map(|calls| Some(&calls.iter().find(|call| call.changes_file)?.sighting));
        let mut pairs: Vec<_> = places.into_values().flat_map(|calls| self.pair_up(runs, calls)).collect();
        pairs.sort_unstable();

        let earlier = self.found.len();
        let (mut has_parted, mut has_parted_by_alias, longest) = (false, false, runs.map(longest_change));
        for [a, b] in pairs {
            let calls = [&runs[0].calls[a], &runs[1].calls[b]];
            let pair = calls.map(|call| &call.sighting);
            let Some(contrast) = contrast(runs, pair) else { continue };
            let may_be_aliased = calls.iter().any(|call| call.may_be_aliased);
            let raced = || (0..2).any(|side| overlaps_change(runs[side], calls[side], longest[side]));
            if !stands_alone(&contrast, pair) {
                if is_chance(calls, &contrast) || raced() {
                    continue;
                }
                // Both calls conform, so the states differed. Calls are paired by their path strings, so an
                // earlier difference under another name of the file can explain that.
                if (has_parted_by_alias || (has_parted && may_be_aliased))
                    && pair.iter().all(|one| one.conforms())
                {
                    self.echoes += 1;
                    continue;
                }
            }
            let parts = contrast.is_in_fields || !leaves_state_alike(pair, calls[0].only_reads);
            has_parted |= parts;
            has_parted_by_alias |= parts && may_be_aliased;
            self.found.push(Found { contrast, case: None, pair: Some(pair) });
        }
        // If no call differed, a file that differs in the closing scans is reported, whatever calls led
        // there.
        if self.found.len() == earlier {
            self.lone_files = lone_files(runs);
            let others: FxHashMap<_, _> =
                alone[1].iter().filter_map(|file| Some((file.lasting_path?, &file.sighting))).collect();
            let files =
                alone[0].iter().filter_map(|file| Some([&file.sighting, *others.get(&file.lasting_path?)?]));
            self.found.extend(files.filter_map(|pair| {
                Some(Found { contrast: contrast(runs, pair)?, case: None, pair: Some(pair) })
            }));
        }
        if let (true, [Some(a), Some(b)]) = (self.found.len() == earlier, runs.map(|run| run.status)) {
            self.found.extend((a != b).then(|| Found::of_ending(None, [a, b])));
        }
    }

    /// Pairs the calls that have the same place. Calls with equal outcomes pair up first, whichever task made
    /// them and when. Returns the remaining pairs, whose outcomes differ.
    fn pair_up(&mut self, runs: [&Run; 2], calls: [Vec<usize>; 2]) -> Vec<[usize; 2]> {
        let (Some(&first_a), Some(&first_b)) = (calls[0].first(), calls[1].first()) else {
            return Vec::new();
        };
        let outcome = |side: usize, index: usize| &*runs[side].calls[index].sighting.outcome;
        let op = runs[0].calls[first_a].sighting.op.clone();
        *self.compared.entry(op).or_default() += calls[0].len().min(calls[1].len()) as u64;

        let mut counts = FxHashMap::<&Observation, [usize; 2]>::default();
        (0..2).for_each(|side| {
            calls[side].iter().for_each(|&index| counts.entry(outcome(side, index)).or_default()[side] += 1)
        });
        let [left_a, left_b] = [0, 1].map(|side| {
            let mut counts = counts.clone();
            let is_left = |&&index: &&usize| {
                let partners = &mut counts.entry(outcome(side, index)).or_default()[1 - side];
                let is_left = *partners == 0;
                *partners = partners.saturating_sub(1);
                is_left
            };
            calls[side].iter().filter(is_left).copied().collect::<Vec<_>>()
        });
        let mut pairs: Vec<_> = left_a.iter().zip(&left_b).map(|(&a, &b)| [a, b]).collect();
        // A call that one run made more often is reported only if the other run never got its outcome, such
        // as a failure before a retry.
        let is_new = |side: usize, index: usize| counts[outcome(side, index)][1 - side] == 0;
        let paired = pairs.len();
        pairs.extend(left_a[paired..].iter().filter(|&&a| is_new(0, a)).map(|&a| [a, first_b]));
        pairs.extend(left_b[paired..].iter().filter(|&&b| is_new(1, b)).map(|&b| [first_a, b]));
        pairs
    }
}

impl<'a> Found<'a> {
    fn of_ending(case: Option<&'a str>, endings: [impl ToString; 2]) -> Self {
        let results = endings.map(|ending| ending.to_string());
        Self {
            contrast: Contrast { class: Class::Result, cause: None, results, is_in_fields: false },
            case,
            pair: None,
        }
    }
}

/// Whether a difference cannot be due to a race or to an earlier difference.
fn stands_alone(contrast: &Contrast, pair: [&Sighting; 2]) -> bool {
    matches!(contrast.class, Class::ErrnoOrder | Class::Feature)
        || (contrast.class == Class::Setting && !contrast.is_in_fields)
        || pair.iter().any(|one| one.broken().is_some())
}

fn leaves_state_alike(pair: [&Sighting; 2], only_reads: bool) -> bool {
    only_reads || pair.iter().all(|one| one.outcome.errno.is_some())
}

/// Whether a difference may be chance, because the two calls have the same place but did not meet the same
/// state.
fn is_chance(calls: [&PlacedCall; 2], contrast: &Contrast) -> bool {
    let failed_with = |errnos: &[Errno]| {
        calls.iter().any(|call| call.sighting.outcome.errno.is_some_and(|errno| errnos.contains(&errno)))
    };
    let is_unsettled = |call: &&PlacedCall| {
        matches!(
            call.sighting.doubt(),
            Some(Reason::Race | Reason::OutsideChange | Reason::OtherProcess | Reason::LostEvents)
        )
    };
    let names_strangers = calls.iter().any(|call| {
        call.names_stranger && !call.sighting.outcome.fields.iter().any(|field| field.0 == "created")
    });
    calls.iter().any(is_unsettled)
        // Temporary names are spelt alike, but may be those of two unrelated files.
        || (names_strangers && (contrast.is_in_fields || failed_with(&[Errno::ENOENT, Errno::EEXIST])))
        || (calls[0].sighting.names != calls[1].sighting.names && failed_with(&[Errno::ENOTEMPTY, Errno::EEXIST]))
        // ETXTBSY depends on what other tasks have open at that moment, which a place does not include.
        || (failed_with(&[Errno::ETXTBSY]) && calls.iter().all(|call| call.sighting.conforms()))
}

/// The files that only one run's closing scan has. Only those that hold no others count, because the number
/// of directories that a run makes may be left to chance, as in git's object store.
fn lone_files(runs: [&Run; 2]) -> Vec<(usize, &Sighting)> {
    let leaves = runs.map(|run| run.calls.iter().filter(|file| file.is_leaf).collect::<Vec<_>>());
    if runs[0].scopes != runs[1].scopes || leaves.iter().any(Vec::is_empty) {
        return Vec::new();
    }
    let mut lone = Vec::new();
    for side in 0..2 {
        let others = &runs[1 - side].calls;
        let paths: FxHashSet<_> = others.iter().filter_map(|file| file.lasting_path).collect();
        let places: FxHashSet<_> = others.iter().map(|file| file.place).collect();
        let missing =
            leaves[side].iter().filter(|file| file.lasting_path.is_some_and(|path| !paths.contains(&path)));
        // Of files with temporary names, only the number can differ.
        let [mut temporary, fewer] = [side, 1 - side]
            .map(|side| leaves[side].iter().filter(|file| file.lasting_path.is_none()).collect::<Vec<_>>());
        temporary.sort_by_key(|file| places.contains(&file.place));
        temporary.truncate(temporary.len().saturating_sub(fewer.len()));
        lone.extend(missing.chain(temporary).map(|file| (side, &file.sighting)));
    }
    lone
}

fn longest_change(run: &Run) -> u64 {
    run.changes.iter().map(|change| change.span.1.0.saturating_sub(change.span.0.0)).max().unwrap_or(0)
}

/// Whether another call changed one of this call's files, or a file above or below, while it ran.
fn overlaps_change(run: &Run, call: &PlacedCall, longest: u64) -> bool {
    let (entered, exited) = call.span;
    let later = &run.changes[run.changes.partition_point(|change| change.span.1 < entered)..];
    let near = later.iter().take_while(|change| change.span.1 <= Time(exited.0.saturating_add(longest)));
    near.filter(|change| change.span.0 <= exited && Some(change.seq) != call.sighting.seq).any(|change| {
        call.paths.iter().any(|path| path.starts_with(&change.path) || change.path.starts_with(path))
    })
}
