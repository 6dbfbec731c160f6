//! Groups violations into findings, so that one fault is one finding.
//!
//! Violations with the same symptom are one group. A group whose every violation is on a file that an earlier violation of
//! another group was on is taken to come from that one, and joins it.

use std::collections::{BTreeMap, HashMap};

use mediator::{Blame, KnownFault};
use serde::Serialize;
use trace::Seq;

use super::{Cause, Violation};

/// How many other cases or calls of a finding are kept.
const KEPT: usize = 8;

/// How many files are remembered for the violations that they had.
const MOST_FILES: usize = 100_000;

/// A program that shows a finding.
#[derive(Clone, Debug, Serialize)]
pub struct Reproducer {
    /// `minimal`, `confirmed` or `unconfirmed`.
    pub status: &'static str,
    /// The same in a sentence.
    #[serde(skip)]
    pub note: &'static str,
    /// Its text, which `kverdict run` takes.
    pub program: String,
    /// The same as C source, unless it calls a library.
    pub c: Option<String>,
}

/// The violations of one fault.
#[derive(Clone, Debug)]
pub struct Finding {
    /// What is wrong, in one line. No other finding has the same.
    pub summary: String,
    /// The known fault that it is, if any.
    pub known: Option<&'static KnownFault>,
    /// Its first violation.
    pub example: mediator::Violation,
    /// The first few cases that show it.
    pub cases: Vec<String>,
    /// The same violation as reports show it.
    pub(super) first: Violation,
    pub(super) count: u64,
    pub(super) causes: BTreeMap<Cause, u64>,
    /// The first few calls that show it outside any case.
    pub(super) calls: Vec<u64>,
    /// How often it came after each other group on the same file. It is `None` once it has come after none.
    follows: Option<BTreeMap<usize, u64>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Groups {
    /// In the order of their first violations.
    all: Vec<Finding>,
    by_summary: HashMap<String, usize>,
    /// The group of the first violation on each path.
    first_on: HashMap<String, usize>,
    /// The group of the first violation in each case, by its directory.
    first_in: HashMap<String, usize>,
    /// The group of the first violation of each call in a case.
    first_of: HashMap<Seq, usize>,
}

impl Groups {
    /// The paths of later violations are of other files.
    pub fn forget_files(&mut self) {
        self.first_on.clear();
        self.first_in.clear();
        self.first_of.clear();
    }

    /// `directory` is that of the violation's case.
    pub fn add(&mut self, found: &mediator::Violation, violation: &Violation, directory: Option<&str>) {
        let summary = found.known.map_or(&*found.symptom, |fault| fault.title);
        let index = *self.by_summary.entry(summary.into()).or_insert(self.all.len());
        if index == self.all.len() {
            self.all.push(Finding {
                summary: summary.into(),
                known: found.known,
                example: found.clone(),
                cases: Vec::new(),
                first: violation.clone(),
                count: 0,
                causes: BTreeMap::new(),
                calls: Vec::new(),
                follows: found.known.is_none().then(BTreeMap::new),
            });
        }
        let group = &mut self.all[index];
        group.count += 1;
        *group.causes.entry(found.into()).or_default() += 1;
        match &violation.case {
            Some(case) => keep(&mut group.cases, case),
            None if violation.seq != 0 => keep(&mut group.calls, &violation.seq),
            None => {}
        }
        let earlier = found.paths.iter().rev().find_map(|path| self.first_on.get(path)).copied();
        // What is left of a case cannot be read or removed if a call has damaged it, whichever file that call named.
        let in_case = directory.map(|directory| *self.first_in.entry(directory.into()).or_insert(index));
        let is_of_remains = found.blame == Blame::Sandbox && !found.paths.is_empty();
        let earlier = in_case.filter(|&first| is_of_remains && first != index).or(earlier);
        // A call that has hung may also have a wrong result, which it gives when it is killed.
        let of_call = (directory.is_some() && found.seq != Seq(0))
            .then(|| *self.first_of.entry(found.seq).or_insert(index));
        let earlier = of_call.filter(|&first| found.blame == Blame::Sandbox && first != index).or(earlier);
        match (earlier, &mut group.follows) {
            (Some(earlier), Some(follows)) if earlier != index => *follows.entry(earlier).or_default() += 1,
            (Some(_), _) => {}
            (None, follows) => *follows = None,
        }
        if let Some(path) = found.paths.last().filter(|_| self.first_on.len() < MOST_FILES) {
            self.first_on.entry(path.clone()).or_insert(earlier.unwrap_or(index));
        }
    }

    /// The findings, in the order of their first violations.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings: Vec<_> = self.all.iter().cloned().map(Some).collect();
        for (index, group) in self.all.iter().enumerate() {
            // A group that is followed has been the first on some file, so it joins no other. What follows from a known
            // fault and is not listed with it could be a fault of its own.
            let leader =
                group.follows.iter().flatten().max_by_key(|&(_, count)| count).map(|(&leader, _)| leader);
            if let Some(leader) =
                leader.and_then(|at| findings[at].as_mut()).filter(|one| one.known.is_none())
            {
                leader.count += group.count;
                group
                    .causes
                    .iter()
                    .for_each(|(cause, count)| *leader.causes.entry(cause.clone()).or_default() += count);
                findings[index] = None;
            }
        }
        findings.into_iter().flatten().collect()
    }
}

fn keep<T: Clone + PartialEq>(kept: &mut Vec<T>, one: &T) {
    if kept.len() <= KEPT && !kept.contains(one) {
        kept.push(one.clone());
    }
}

impl Finding {
    /// Whether it has a violation of the same guard, in the same event and with the same errno.
    pub fn has(&self, found: &mediator::Violation) -> bool {
        let Cause { event, guard, errno, .. } = &found.into();
        self.causes.keys().any(|own| (&own.event, &own.guard, &own.errno) == (event, guard, errno))
    }
}
