//! What the robustness tests found about all the calls, and their verdict.

use serde::Serialize;

use super::call::Call;
use crate::check::{self, Waiver, Waivers};
use crate::evidence::{Assessment, Demands};
use crate::numbers::{Grouped, plural};
use crate::waivers::Uses;

/// The verdict on all the calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// No case failed.
    Robust,
    /// A case failed.
    Failures,
    /// No case failed, but too much is missing to call the result robust.
    Inconclusive,
}

/// What the tests found.
#[derive(Debug, Serialize)]
pub struct Findings<'a> {
    /// The kernel's release.
    pub(super) kernel: &'a str,
    /// `association`, `audit` or `exhaustive`.
    pub(super) method: &'static str,
    /// Why the absence of failures would prove nothing.
    pub(super) doubts: Vec<String>,
    #[serde(flatten)]
    assessment: Assessment<'a>,
    waivers: Uses<'a, Waiver>,
    /// Each call that was tested.
    pub(super) calls: Vec<Call>,
}

impl<'a> Findings<'a> {
    /// `judged` is what the model made of the cases of these calls.
    pub fn new(
        method: &'static str,
        calls: Vec<Call>,
        judged: &'a check::Findings,
        waivers: &'a Waivers,
        demands: Demands,
    ) -> Self {
        let mut waivers = Uses::counted(waivers, &judged.accepted.waived);
        let assessment = Assessment::new(&judged.evidence, demands, &mut waivers);
        let mut doubts = assessment.doubts.clone();
        if calls.iter().all(Call::is_untested) {
            doubts.push("no call was made; choose calls that the kernel has and the sandbox allows".into());
        }
        // If a call fails even with valid values, its results for exceptional values prove nothing.
        doubts.extend(calls.iter().filter(|call| call.refuses_valid_values).map(
            |Call { name, valid, .. }| {
                format!("{name} did not succeed with its valid values: {valid}; give it others with --values")
            },
        ));
        doubts.extend(waivers.doubt().filter(|_| demands.uses_every_waiver));
        Self { kernel: &judged.kernel, method, doubts, assessment, waivers, calls }
    }

    /// The calls that the kernel lacks, the suspects, the changes with no verdict and the waivers, a line for each.
    pub(super) fn remarks(&self) -> Vec<String> {
        let absent = self.calls.iter().filter(|call| call.is_absent);
        let absent = absent.map(|call| format!("not tested: this kernel or filesystem has no {}", call.name));
        absent.chain(self.assessment.lines()).chain(self.waivers.lines()).collect()
    }

    /// A failure stands whatever else is missing.
    pub fn verdict(&self) -> Verdict {
        match (self.causes(), self.doubts.is_empty()) {
            (1.., _) => Verdict::Failures,
            (0, false) => Verdict::Inconclusive,
            (0, true) => Verdict::Robust,
        }
    }

    fn causes(&self) -> u64 {
        self.calls.iter().map(|call| call.failures.len() as u64).sum()
    }

    pub(super) fn summary(&self) -> String {
        let sum = |count: fn(&Call) -> u64| self.calls.iter().map(count).fold(0, u64::saturating_add);
        format!(
            "{}: {} of a product of {}, {} judged by the model, {} skipped, {} failed, {}{}",
            plural(self.calls.len() as u64, "call"),
            plural(sum(|call| call.cases), "case"),
            Grouped(sum(|call| call.product)),
            Grouped(sum(|call| call.judged)),
            Grouped(sum(Call::skipped_cases)),
            Grouped(sum(Call::failed_cases)),
            plural(self.causes(), "cause"),
            self.assessment.counts(),
        )
    }
}
