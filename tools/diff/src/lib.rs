//! Compares two runs of one workload, and says where the kernels behaved differently.
//!
//! Each trace is read three times: for its [`Vocabulary`], the names that it uses; for the model's
//! [`Verdicts`]; and by an [`Observer`], which reduces it to a [`Run`]. The observer needs both vocabularies
//! to tell which names are temporary. If the runs differ, a fourth reading keeps the calls in a [`Selection`].
//! A [`Comparison`] then pairs the calls of the two runs and groups their
//! differences.
//!
//! ```
//! use kverdict_diff::{Observer, Run, Selection, Verdicts, Vocabulary};
//! use trace::Record;
//!
//! /// Reduces two traces to runs, here without the model's verdicts.
//! fn observe(traces: [&[Record]; 2]) -> [Run; 2] {
//!     let vocabularies = traces.map(|records| {
//!         let mut vocabulary = Vocabulary::default();
//!         records.iter().for_each(|record| vocabulary.learn(record));
//!         vocabulary
//!     });
//!     let verdicts = Verdicts::default();
//!     let read = |side: usize, selection| {
//!         let mut observer = Observer::new(&vocabularies[side], &vocabularies[1 - side], &verdicts, selection);
//!         traces[side].iter().for_each(|record| observer.push(record));
//!         observer.finish()
//!     };
//!     let mut runs = [read(0, None), read(1, None)];
//!     let selections = Selection::of(runs.each_mut());
//!     selections.as_ref().map_or(runs, |[a, b]| [read(0, Some(a)), read(1, Some(b))])
//! }
//! ```

mod align;
mod census;
mod classify;
mod difference;
mod formats;
mod observe;
mod run;
mod waivers;

use std::collections::BTreeMap;
use std::sync::Arc;

use report::evidence::{self, Assessment};
use report::numbers::{Share, plural};
use report::waivers::Uses;
use serde::Serialize;
use support::escape::Escaped;
use trace::CommandStatus;

use self::align::Alignment;
pub use self::census::Selection;
pub use self::difference::{Class, Difference, Example, Side};
pub use self::formats::{write_html, write_json, write_junit, write_ktap, write_text};
pub use self::observe::{Observer, Verdicts, Vocabulary};
use self::run::Sighting;
pub use self::run::{BrokenRule, Crash, Judgement, Run};
pub use self::waivers::{Waiver, Waivers};

/// The verdict on two runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// There is no difference that is not waived.
    Same,
    /// There is one.
    Different,
    /// None was seen, but too much is missing to say more.
    Inconclusive,
}

/// What a comparison asks for, beyond that nothing differs.
#[derive(Clone, Copy, Debug)]
pub struct Demands {
    /// The percentage of each run's calls that must have a partner in the other.
    pub min_aligned: f64,
    /// What each run must show.
    pub of_runs: evidence::Demands,
}

/// Two runs, compared.
#[derive(Debug)]
pub struct Comparison<'a> {
    runs: [&'a Run; 2],
    /// The differences that no waiver covers.
    differences: Vec<Difference>,
    waivers: Uses<'a, Waiver>,
    assessments: [Assessment<'a>; 2],
    /// How many pairs were compared, by syscall.
    by_op: BTreeMap<Arc<str>, u64>,
    /// The number of calls and scanned files of each run.
    totals: [u64; 2],
    /// For each run, the first change to a file that has no partner.
    lone_changes: [Option<&'a Sighting>; 2],
    echoes: u64,
    cases: u64,
    /// Why the absence of differences would prove nothing.
    doubts: Vec<String>,
}

impl<'a> Comparison<'a> {
    /// Aligns the runs, and weighs their differences against the waivers.
    pub fn new(runs: [&'a Run; 2], waivers: &'a Waivers, demands: Demands) -> Self {
        let Alignment {
            found,
            lone_files,
            compared,
            totals,
            echoes,
            cases,
            lone_cases,
            changed_cases,
            lone_changes,
        } = Alignment::of(runs);
        let mut waivers = Uses::new(waivers);
        let mut differences = difference::group(runs, found, &lone_files);
        differences.retain(|difference| !waivers.waive(difference.count, |waiver| waiver.covers(difference)));

        let assessments = runs.map(|run| Assessment::new(&run.evidence, demands.of_runs, &mut waivers));
        let mut doubts = Vec::new();
        for (side, name) in ["A", "B"].into_iter().enumerate() {
            doubts.extend(runs[side].gaps.iter().map(|gap| format!("{name} {gap}")));
            doubts.extend(assessments[side].doubts.iter().map(|doubt| format!("in {name}, {doubt}")));
            if lone_cases[side] > 0 {
                let cases = plural(lone_cases[side], "case");
                doubts.push(format!("only {name} has {cases}; select the same cases for both runs"));
            }
        }
        if let Some(first) = changed_cases.first() {
            let cases = plural(changed_cases.len() as u64, "case");
            doubts.push(format!(
                "the programs of {cases} differ, first {first}; make both traces with one kverdict and the same files"
            ));
        }
        doubts.extend(waivers.doubt().filter(|_| demands.of_runs.uses_every_waiver));
        let mut comparison = Self {
            runs,
            differences,
            waivers,
            assessments,
            by_op: compared,
            totals,
            lone_changes,
            echoes,
            cases,
            doubts,
        };
        let (aligned, most) = (comparison.aligned(), totals[0].max(totals[1]));
        if aligned == 0 {
            comparison
                .doubts
                .push("nothing aligned; compare two runs of one command, or of the suite".into());
        } else if (aligned as f64) * 100.0 < demands.min_aligned * most as f64 {
            comparison.doubts.push(format!(
                "only {} of the calls aligned, so the runs did different things; give both the same files, or lower --min-aligned",
                Share(aligned, most)
            ));
        }
        let [a, b] = runs.map(|run| &run.command);
        if a != b && aligned < most {
            comparison
                .doubts
                .push(format!("the commands differ: A ran {a}, and B ran {b}; record the same one twice"));
        }
        comparison
    }

    /// The verdict. A difference stands whatever else is missing.
    pub fn verdict(&self) -> Verdict {
        match (self.differences.is_empty(), self.doubts.is_empty()) {
            (false, _) => Verdict::Different,
            (true, false) => Verdict::Inconclusive,
            (true, true) => Verdict::Same,
        }
    }

    /// Whether the command failed in both runs, which may then have done little.
    pub fn has_failed_twice(&self) -> bool {
        self.runs.iter().all(|run| run.status.is_some_and(|status| status != CommandStatus::Exited(0)))
    }

    /// How many calls and scanned files have a partner.
    fn aligned(&self) -> u64 {
        self.by_op.values().sum::<u64>() + if self.cases > 0 { self.echoes } else { 0 }
    }

    /// The settings that differ, with their two values.
    fn settings(&self) -> impl Iterator<Item = (&'static str, [&'a str; 2])> {
        let [a, b] = self.runs;
        let both =
            a.settings.iter().filter_map(|(&name, value)| Some((name, [&**value, &**b.settings.get(name)?])));
        both.filter(|(_, [a, b])| a != b)
    }

    /// What else a reader should know.
    fn notes(&self) -> Vec<String> {
        let [a, b] = self.runs;
        let mut notes = Vec::new();
        for (name, change) in
            ["A", "B"].into_iter().zip(self.lone_changes).filter(|_| self.differences.is_empty())
        {
            notes.extend(
                change.map(|change| {
                    format!("{name} made changes that have no partner, such as {}", change.text)
                }),
            );
        }
        for (name, run) in [("A", a), ("B", b)] {
            let failure = run.status.filter(|&status| status != CommandStatus::Exited(0));
            notes.extend(failure.map(|status| format!("in {name} the command {status}")));
        }
        for (event, guard) in a.violations.keys().filter(|rule| b.violations.contains_key(rule)) {
            notes.push(format!("both break the rule {event}/{guard}; `kverdict check` explains it"));
        }
        for crash in a.crashes.iter().filter(|crash| b.crashes.iter().any(|other| other.title == crash.title))
        {
            notes.push(format!("both kernels report: {}", Escaped(crash.title.as_bytes())));
        }
        notes
    }
}
