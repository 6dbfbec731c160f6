//! The report of `kverdict check --format json`.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs};

use serde::Deserialize;
use serde_json::Value;

use crate::{CommandOutcome, Run, Share, kverdict};

/// The verdict on a whole run.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// No rule was broken.
    Conforms,
    /// A rule was broken.
    Violation,
    /// The run does not tell.
    Inconclusive,
}

/// A broken rule.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct Violation {
    /// The call's place in the trace.
    pub seq: u64,
    /// The syscall.
    pub op: String,
    /// The model's event.
    pub event: String,
    /// The guard.
    pub guard: String,
}

/// The fields of a report that scripts rely on. `Display` shows the whole, for assertion messages.
#[derive(Debug)]
pub struct Report {
    /// The verdict.
    pub verdict: Verdict,
    /// The recorded calls of modelled syscalls.
    pub calls: u64,
    /// Those that conform or are violations.
    pub judged: u64,
    /// The others, by reason.
    pub undetermined: BTreeMap<String, u64>,
    /// Lost events.
    pub lost: u64,
    /// The broken rules.
    pub violations: Vec<Violation>,
    /// The whole report.
    pub json: Value,
    /// The run that made it.
    pub outcome: CommandOutcome,
}

impl Report {
    /// Checks a saved trace, binary or JSON Lines.
    #[track_caller]
    pub fn of_trace(trace: &Path) -> Self {
        let directory =
            tempfile::tempdir_in(crate::namespace::private_directory()).expect("make a directory");
        let path = directory.path().join("report");
        Self::read(
            &path,
            kverdict().args(["check", "--format", "json", "-o"]).arg(&path).arg(trace).outcome(),
        )
    }

    /// Reads the report at `path`, which the run `outcome` wrote.
    #[track_caller]
    pub fn read(path: &Path, outcome: CommandOutcome) -> Self {
        let json: Value = match serde_json::from_slice(&fs::read(path).unwrap_or_default()) {
            Ok(json) => json,
            Err(error) => panic!("no report ({error}) from {outcome}"),
        };
        Self {
            verdict: field(&json, "verdict"),
            calls: field(&json, "calls"),
            judged: field(&json, "judged"),
            undetermined: field(&json, "undetermined"),
            lost: field(&json, "lost"),
            violations: field(&json, "violations"),
            json,
            outcome,
        }
    }

    /// Fails unless the kernel conformed, nothing was lost and the command succeeded.
    #[track_caller]
    pub fn assert_conforms(&self) -> &Self {
        assert!(self.verdict == Verdict::Conforms && self.violations.is_empty() && self.lost == 0, "{self}");
        self.outcome.assert_code(0);
        self
    }

    /// Fails unless the run has exactly the findings with these summaries.
    #[track_caller]
    pub fn assert_findings(&self, summaries: &[&str]) -> &Self {
        let findings = self.json["findings"].as_array().expect("a list of findings");
        let found: Vec<&str> = findings.iter().map(|finding| field(finding, "summary")).collect();
        assert!(found == summaries, "expected the findings {summaries:?}, not {found:?}, in {self}");
        self.outcome.assert_code(1);
        self
    }

    /// Fails unless the run is inconclusive for exactly these causes, each given by its first words.
    #[track_caller]
    pub fn assert_inconclusive(&self, causes: &[&str]) -> &Self {
        let doubts = self.doubts();
        let fit = doubts.len() == causes.len()
            && doubts.iter().zip(causes).all(|(doubt, cause)| doubt.starts_with(cause));
        assert!(self.verdict == Verdict::Inconclusive && fit, "expected the causes {causes:?} in {self}");
        self.outcome.assert_code(3);
        self
    }

    /// Fails unless exactly so many calls are undetermined for each reason, and none for any other.
    #[track_caller]
    pub fn assert_undetermined(&self, expected: &[(&str, u64)]) -> &Self {
        let expected: BTreeMap<_, _> =
            expected.iter().map(|&(reason, count)| (reason.to_owned(), count)).collect();
        assert!(
            self.undetermined == expected,
            "expected {expected:?}, not {:?}, in {self}",
            self.undetermined
        );
        self
    }

    /// Fails if a call is undetermined for any but these reasons. It is for workloads whose counts vary.
    #[track_caller]
    pub fn assert_undetermined_only_for(&self, reasons: &[&str]) -> &Self {
        let others: Vec<_> =
            self.undetermined.iter().filter(|(reason, _)| !reasons.contains(&reason.as_str())).collect();
        assert!(others.is_empty(), "did not expect {others:?} in {self}");
        self
    }

    /// Fails unless exactly so many suspects have each excuse, and none any other.
    #[track_caller]
    pub fn assert_suspects(&self, expected: &[(&str, u64)]) -> &Self {
        let groups = self.json["suspects"].as_array().expect("a list of suspects");
        let found: Vec<(&str, u64)> =
            groups.iter().map(|group| (field(group, "reason"), field(group, "count"))).collect();
        assert!(found == expected, "expected the suspects {expected:?} in {self}");
        self
    }

    /// Why the run proves nothing.
    #[track_caller]
    pub fn doubts(&self) -> Vec<String> {
        field(&self.json, "doubts")
    }

    /// Fails unless at least `percent` were judged: of all calls, of those that take a path, and of those
    /// that change files or credentials.
    #[track_caller]
    pub fn assert_judged(&self, percent: f64) -> &Self {
        let all = ("calls", Share { calls: self.calls, judged: self.judged });
        let parts = ["path_calls", "changing_calls"].map(|kind| (kind, field(&self.json, kind)));
        for (kind, share) in [all].into_iter().chain(parts) {
            assert!(share.reaches(percent), "{kind}: {share}, below {percent}%, in {self}");
        }
        self
    }

    /// The calls on files inside a scope.
    #[track_caller]
    pub fn in_scope(&self) -> Share {
        field(&self.json, "in_scope")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}--- report\n{:#}", self.outcome, self.json)
    }
}

#[track_caller]
fn field<'a, T: Deserialize<'a>>(report: &'a Value, name: &str) -> T {
    T::deserialize(&report[name]).unwrap_or_else(|error| panic!("`{name}`: {error} in {report:#}"))
}
