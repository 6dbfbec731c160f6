//! The report of `kverdict check`.

mod cases;
mod findings;
mod json;
mod programs;
mod text;
mod waivers;

use serde::Serialize;

pub use cases::{write_junit, write_ktap};
pub use findings::{Cause, Findings, Part, Repeats, Tally, Violation};
pub use json::write_json;
pub use programs::{Cases, Problem};
pub use text::write_text;
pub use waivers::{Waiver, Waivers};

use crate::waivers::Uses;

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

/// Findings, weighed against waivers.
#[derive(Debug)]
pub struct Report<'a> {
    findings: &'a Findings,
    /// The causes that no waiver covers, in the order of their first violation.
    standing: Vec<(&'a Cause, &'a Repeats)>,
    waivers: Uses<'a, Waiver>,
    /// Why the absence of violations would prove nothing.
    doubts: Vec<String>,
}

impl<'a> Report<'a> {
    /// With less than `min_judged` percent of the calls judged, the report is inconclusive.
    pub fn new(findings: &'a Findings, waivers: &'a Waivers, min_judged: f64) -> Self {
        let (mut waivers, mut standing) = (Uses::new(waivers), Vec::from_iter(&findings.causes));
        standing.retain(|(cause, repeats)| !waivers.waive(repeats.count, |waiver| waiver.covers(cause)));
        standing.sort_by_key(|(_, repeats)| repeats.first().seq);
        Self { findings, standing, waivers, doubts: doubts(findings, min_judged) }
    }

    /// Makes it a doubt if a waiver covers nothing.
    pub fn doubt_unused_waivers(&mut self) {
        self.doubts.extend(self.waivers.doubt());
    }

    /// The verdict. A violation stands whatever else is missing.
    pub fn verdict(&self) -> Verdict {
        match (self.standing.is_empty(), self.doubts.is_empty()) {
            (false, _) => Verdict::Violation,
            (true, false) => Verdict::Inconclusive,
            (true, true) => Verdict::Conforms,
        }
    }

    fn standing_of(&self, op: &str) -> impl Iterator<Item = (&'a Cause, &'a Repeats)> {
        self.standing.iter().copied().filter(move |(cause, _)| cause.op == op)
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
