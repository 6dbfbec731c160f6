//! The report of `kverdict check`, and of the commands that run cases.

mod acceptance;
mod baseline;
mod cases;
mod filesystem;
mod findings;
mod groups;
mod html;
mod json;
mod profile;
mod programs;
mod text;
mod waivers;

use serde::Serialize;

pub use acceptance::{Acceptance, Accepted, InCase};
pub use baseline::Baseline;
pub use cases::{write_junit, write_ktap};
pub use filesystem::Filesystem;
pub use findings::{Cause, Findings, Repeats, Violation};
pub use groups::{Finding, Reproducer};
pub use html::write_html;
pub use json::write_json;
pub use profile::Profile;
pub use programs::{Cases, Problem};
pub use text::{write_table, write_text};
pub use waivers::{Waiver, Waivers};

use self::baseline::Entry;
use self::filesystem::ShownFilesystem;
use crate::evidence::{Assessment, Demands};
use crate::numbers::plural;
use crate::waivers::Uses;

/// The `guard` of a violation of a user's own model that is a refusal although no guard is false.
pub const UNEXPECTED_REFUSAL: &str = "unexpected_refusal";

/// The verdict on a whole trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// No rule was broken but as the user accepts.
    Conforms,
    /// A rule was broken, and the user has not accepted that.
    Violation,
    /// No rule was seen to be broken, but too much is missing to say that none was.
    Inconclusive,
}

/// Findings, weighed against what the user demands.
#[derive(Debug)]
pub struct Report<'a> {
    findings: &'a Findings,
    acceptance: &'a Acceptance,
    /// The faults, in the order of their first violations.
    faults: Vec<Finding>,
    /// The causes of their violations, likewise.
    standing: Vec<(&'a Cause, &'a Repeats)>,
    filesystem: Option<ShownFilesystem>,
    /// The entries of the baseline whose violations are gone.
    fixed: Vec<&'a Entry>,
    waivers: Uses<'a, Waiver>,
    assessment: Assessment<'a>,
    /// Why the absence of violations would prove nothing.
    doubts: Vec<String>,
}

impl<'a> Report<'a> {
    /// `findings` were made under `acceptance`. A run that does not meet the `demands` is inconclusive.
    pub fn new(findings: &'a Findings, acceptance: &'a Acceptance, demands: Demands) -> Self {
        let mut waivers = Uses::counted(&acceptance.waivers, &findings.accepted.waived);
        let mut standing = Vec::from_iter(&findings.causes);
        standing.sort_by_key(|(_, repeats)| repeats.first().seq);
        let assessment = Assessment::new(&findings.evidence, demands, &mut waivers);
        let mut doubts = assessment.doubts.clone();
        if findings.evidence.summary.all.judged == 0 {
            doubts.push(match findings.evidence.own_model {
                Some(_) => "no event was judged; run something that the model has events for".into(),
                None => "no call was judged; trace something that works with files".into(),
            });
        }
        if findings.cases.as_ref().is_some_and(|cases| cases.skipped == cases.count) {
            doubts.push("every case needs a feature that the filesystem lacks; choose other cases".into());
        }
        doubts.extend(waivers.doubt().filter(|_| demands.uses_every_waiver));
        Self {
            findings,
            acceptance,
            faults: findings.faults(),
            standing,
            filesystem: findings.filesystem.shown(&acceptance.profile),
            fixed: acceptance
                .baseline
                .iter()
                .flat_map(|baseline| findings.accepted.fixed(baseline))
                .collect(),
            waivers,
            assessment,
            doubts,
        }
    }

    /// The suspects, the changes with no verdict and all that was accepted, a line for each.
    fn remarks(&self) -> impl Iterator<Item = String> {
        let accepted = &self.findings.accepted;
        let known = accepted.known.values().map(|&(fault, count)| {
            format!("known: {} of \"{}\" ({})", plural(count, "violation"), fault.title, fault.page())
        });
        let count = plural(accepted.in_baseline, "violation");
        let baseline = match (self.acceptance.writes_baseline, &self.acceptance.baseline) {
            (true, _) => Some(format!("baseline: {count} accepted into the new one")),
            (_, Some(_)) => Some(format!(
                "baseline: {count} as listed, {} fixed",
                plural(self.fixed.len() as u64, "line")
            )),
            (_, None) => None,
        };
        self.assessment.lines().chain(self.waivers.lines()).chain(known).chain(baseline)
    }

    /// What the user may have forgotten.
    fn hint(&self) -> Option<&'static str> {
        let examples = self.faults.iter().map(|fault| &fault.example);
        match self.findings.evidence.own_model {
            Some(_) => examples.into_iter().all(|example| example.guard == UNEXPECTED_REFUSAL).then_some(
                "if the model says only what must not happen, and not all that may be refused, add --safety-only",
            ),
            None => self.findings.filesystem.hint(examples),
        }
    }

    fn reproducer(&self, fault: &Finding) -> Option<&'a Reproducer> {
        self.findings.reproducers.get(&fault.summary)
    }

    fn violation_count(&self) -> u64 {
        self.standing.iter().map(|(_, repeats)| repeats.count).sum()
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
