//! The report of `kverdict check`.

mod cases;
mod findings;
mod json;
mod junit;
mod ktap;
mod programs;
mod text;
mod waivers;

use std::io::{self, Write};

use serde::Serialize;

pub use findings::{Cause, Findings, Part, Repeats, Tally, Violation};
pub use programs::{Cases, Problem};
pub use waivers::{Waiver, WaiverError, Waivers};

use crate::numbers::plural;

/// The verdict on a whole trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// No rule was broken that is not waived.
    Conforms,
    /// One was.
    Violation,
    /// None was seen broken, but too much is missing to say more.
    Inconclusive,
}

/// A way to write a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// For people.
    Text,
    /// One JSON object.
    Json,
    /// JUnit XML, with a test case for each system call.
    Junit,
    /// The kernel's dialect of TAP, likewise.
    Ktap,
}

/// Findings, weighed against waivers.
#[derive(Debug)]
pub struct Report<'a> {
    findings: &'a Findings,
    /// The causes that no waiver covers, in the order of their first violation.
    standing: Vec<(&'a Cause, &'a Repeats)>,
    /// Each waiver, with how many violations it covered.
    waivers: Vec<(&'a Waiver, u64)>,
    /// Why the absence of violations would prove nothing.
    doubts: Vec<String>,
}

impl<'a> Report<'a> {
    /// With less than `min_judged` percent of the calls judged, the report is inconclusive.
    pub fn new(findings: &'a Findings, waivers: &'a Waivers, min_judged: f64) -> Self {
        let mut waivers: Vec<_> = waivers.iter().map(|waiver| (waiver, 0)).collect();
        let mut standing = Vec::new();
        for (cause, repeats) in &findings.causes {
            match waivers.iter_mut().find(|(waiver, _)| waiver.covers(cause)) {
                Some((_, covered)) => *covered += repeats.count,
                None => standing.push((cause, repeats)),
            }
        }
        standing.sort_by_key(|(_, repeats)| repeats.first().seq);
        Self { findings, standing, waivers, doubts: doubts(findings, min_judged) }
    }

    /// Makes each waiver that covers nothing a doubt: either its fault is gone, or its test is.
    pub fn doubt_unused_waivers(&mut self) {
        let unused = self.waivers.iter().filter(|(_, covered)| *covered == 0).count() as u64;
        if unused > 0 {
            self.doubts
                .push(format!("{} covered no violation; remove what is unused", plural(unused, "waiver")));
        }
    }

    /// The verdict. A violation stands whatever else is missing.
    pub fn verdict(&self) -> Verdict {
        match (self.standing.is_empty(), self.doubts.is_empty()) {
            (false, _) => Verdict::Violation,
            (true, false) => Verdict::Inconclusive,
            (true, true) => Verdict::Conforms,
        }
    }

    /// Writes the report.
    pub fn write(&self, out: &mut impl Write, format: Format) -> io::Result<()> {
        match format {
            Format::Text => text::write(self, out),
            Format::Json => json::write(self, out),
            Format::Junit => junit::write(self, out),
            Format::Ktap => ktap::write(self, out),
        }
    }

    fn standing_of(&self, op: &str) -> impl Iterator<Item = (&'a Cause, &'a Repeats)> {
        self.standing.iter().copied().filter(move |(cause, _)| cause.op == op)
    }

    fn waived(&self) -> u64 {
        self.waivers.iter().map(|(_, covered)| covered).sum()
    }
}

fn doubts(findings: &Findings, min_judged: f64) -> Vec<String> {
    let mut doubts = Vec::new();
    if findings.has_gaps {
        doubts.push("events were lost; try a larger --buffer".into());
    }
    if findings.outlived_scopes {
        doubts.push("--last made kverdict forget what the scopes held; raise it, or leave it out".into());
    }
    if findings.was_interrupted {
        doubts.push("a signal stopped the run before its last case".into());
    }
    if findings.is_cut {
        doubts.push("the trace is cut short, so its last calls are missing; record it again".into());
    }
    doubts.extend(
        findings.broken_invariant.iter().map(|how| format!("{how}; report this as a bug in kverdict")),
    );
    if findings.total.judged == 0 {
        doubts.push("no call was judged".into());
        return doubts;
    }
    let kinds = [
        ("calls", &Part { calls: findings.total.calls, judged: findings.total.judged }),
        ("path calls", &findings.path_calls),
        ("changing calls", &findings.changing_calls),
    ];
    for (kind, tally) in kinds {
        if (tally.judged as f64) * 100.0 < min_judged * tally.calls as f64 {
            doubts.push(format!("less than {min_judged}% of the {kind} were judged"));
        }
    }
    doubts
}
