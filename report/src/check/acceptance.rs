//! Sorts violations into those that fail a run and those that the user has accepted.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use mediator::KnownFault;
use model::{Feature, Support};

use super::baseline::{self, Baseline, Entry, case_word};
use super::{Findings, Profile, Violation, Waivers};

/// What the user accepts.
#[derive(Debug, Default)]
pub struct Acceptance {
    /// Violations by their guards.
    pub waivers: Waivers,
    /// What the filesystem is meant to lack.
    pub profile: Profile,
    /// The faults of stock kernels.
    pub allows_known: bool,
    /// The violations of an earlier run.
    pub baseline: Option<Baseline>,
    /// Any violation at all, since it goes into a new baseline.
    pub writes_baseline: bool,
}

/// The violations that were accepted, and why.
#[derive(Clone, Debug, Default)]
pub struct Accepted {
    /// By the index of their waiver.
    pub(crate) waived: BTreeMap<usize, u64>,
    /// By the name of their fault.
    pub(super) known: BTreeMap<&'static str, (&'static KnownFault, u64)>,
    pub(super) in_baseline: u64,
    /// What a baseline of this run has, if there is a use for that, each with its symptom.
    entries: BTreeMap<Entry, String>,
    /// Those that some pass over the cases had and another lacked.
    varying: BTreeMap<Entry, String>,
    /// Those that a waiver covers, or that are known and allowed.
    otherwise_accepted: BTreeSet<Entry>,
    /// The cases that ran to their end, likewise.
    cases: BTreeSet<String>,
}

/// Where in a case of the sandbox a violation is.
#[derive(Clone, Copy, Debug)]
pub struct InCase<'a> {
    /// The case's name.
    pub name: &'a str,
    /// Its directory, with which the violation's paths start.
    pub directory: &'a str,
    /// Which of its calls is at fault, from 1.
    pub call: Option<usize>,
    /// Another run will have the same case under that name. It does not if the case was made at random.
    pub is_lasting: bool,
}

impl Acceptance {
    pub(super) fn has_baseline(&self) -> bool {
        self.baseline.is_some() || self.writes_baseline
    }
}

impl Findings {
    /// Notes that a case with a lasting name runs, so that its lines in the baseline are due.
    pub fn note_case(&mut self, acceptance: &Acceptance, name: &str) {
        if acceptance.has_baseline() {
            self.accepted.cases.insert(case_word(name));
        }
    }

    /// Notes that a case is given up for want of a feature.
    pub fn skip_case(&mut self, name: &str, feature: Feature) {
        self.accepted.cases.remove(&case_word(name));
        *self.filesystem.skipped.entry(feature).or_default() += 1;
    }

    /// Takes a violation, and says whether it stands.
    pub fn weigh(
        &mut self,
        acceptance: &Acceptance,
        found: &mediator::Violation,
        case: Option<InCase<'_>>,
    ) -> bool {
        let accepted = &mut self.accepted;
        let waiver = acceptance.waivers.first_for(found, case.map(|case| case.name));
        let known = found.known.filter(|_| acceptance.allows_known);
        if acceptance.baseline.is_some() && (waiver.is_some() || known.is_some()) {
            accepted.otherwise_accepted.insert(entry_of(found, case));
        }
        if let Some(index) = waiver {
            *accepted.waived.entry(index).or_default() += 1;
            return false;
        }
        if let Some(fault) = known {
            accepted.known.entry(fault.name).or_insert((fault, 0)).1 += 1;
            return false;
        }
        if acceptance.has_baseline() {
            let entry = entry_of(found, case);
            let is_accepted =
                acceptance.writes_baseline || acceptance.baseline.as_ref().is_some_and(|old| old.has(&entry));
            accepted.entries.insert(entry, found.symptom.clone());
            if is_accepted {
                accepted.in_baseline += 1;
                return false;
            }
        }
        let directory = case.map(|case| case.directory);
        let (case, case_call) = (case.map(|case| case.name.into()), case.and_then(|case| case.call));
        self.add_in(directory, found, Violation { case, case_call, ..found.into() });
        true
    }

    /// Takes what a trial has shown of a feature. `case` is that trial.
    pub fn weigh_feature(&mut self, acceptance: &Acceptance, feature: Feature, support: Support, case: &str) {
        self.note_case(acceptance, case);
        let meant = acceptance.profile.meant(feature);
        let found = mediator::Violation::of_feature(feature, support);
        let case = Some(InCase { name: case, directory: "", call: None, is_lasting: true });
        if support == Support::Offered {
            return;
        }
        if meant == Some(support) && support != Support::Absent {
            self.accepted.otherwise_accepted.insert(entry_of(&found, case));
            return;
        }
        // A filesystem need not offer anything, unless it is said to or once did. Its cases would then be skipped unseen.
        let entry = entry_of(&found, case);
        let once_did =
            acceptance.baseline.as_ref().is_some_and(|old| !old.has(&entry)) && !acceptance.writes_baseline;
        if support == Support::Absent
            && meant != Some(Support::Offered)
            && (!once_did || meant == Some(support))
        {
            self.accepted.entries.insert(entry, found.symptom.clone());
        } else {
            self.weigh(acceptance, &found, case);
        }
    }
}

fn entry_of(found: &mediator::Violation, case: Option<InCase<'_>>) -> Entry {
    let Some(case) = case.filter(|case| case.is_lasting) else { return Entry::new(found) };
    let path = found.paths.last().filter(|_| found.operation.is_none());
    let file = path
        .and_then(|path| path.strip_prefix(case.directory))
        .map(|rest| rest.strip_prefix('/').unwrap_or("."));
    Entry::new(found).in_case(case.name, case.call, file)
}

impl Accepted {
    /// Whether this run would have shown an entry's violation again. One without a case may be from a command, and not from a
    /// program that the fuzzer will make again.
    fn was_tried(&self, entry: &Entry) -> bool {
        !entry.varies() && entry.case().map_or(self.cases.is_empty(), |case| self.cases.contains(case))
    }

    /// The entries of a baseline whose violation is gone.
    pub(super) fn fixed<'a>(&self, baseline: &'a Baseline) -> Vec<&'a Entry> {
        let is_seen = |entry| self.entries.contains_key(entry) || self.otherwise_accepted.contains(entry);
        baseline.entries().filter(|&entry| self.was_tried(entry) && !is_seen(entry)).collect()
    }

    /// Writes this run's baseline, with the entries of `old` whose cases did not run.
    pub fn write_baseline(&self, out: &mut impl Write, old: Option<&Baseline>) -> io::Result<()> {
        let kept = old.into_iter().flat_map(Baseline::entries).filter(|entry| !self.was_tried(entry));
        let patterns = self.patterns();
        let steady =
            self.entries.keys().filter(|entry| !patterns.iter().any(|pattern| pattern.covers(entry)));
        baseline::write(out, kept.chain(steady).chain(&patterns))
    }

    /// Takes what another pass over the same cases has accepted.
    pub fn add_pass(&mut self, other: &Self) {
        for (one, another) in [(&self.entries, &other.entries), (&other.entries, &self.entries)] {
            let own = one.iter().filter(|(entry, _)| !another.contains_key(entry));
            self.varying.extend(own.map(|(entry, symptom)| (entry.clone(), symptom.clone())));
        }
    }

    /// Whether the passes have differed.
    pub fn varies(&self) -> bool {
        !self.varying.is_empty()
    }

    /// The entries that stand for those which vary. Each leaves open just what varied among the violations of its symptom.
    fn patterns(&self) -> BTreeSet<Entry> {
        let mut by_symptom = BTreeMap::<_, Vec<_>>::new();
        self.varying.iter().for_each(|(entry, symptom)| by_symptom.entry(symptom).or_default().push(entry));
        by_symptom.values().flat_map(|alike| Entry::patterns(alike)).collect()
    }
}
