//! The report for scripts.

use std::collections::BTreeMap;
use std::io::{self, Write};

use mediator::{KnownFault, Tally};
use serde::Serialize;
use trace::{CommandStatus, Name};

use super::baseline::Entry;
use super::filesystem::ShownFilesystem;
use super::text::by_count;
use super::{Cases, Cause, Finding, Report, Reproducer, Verdict, Violation, Waiver};
use crate::evidence::{Assessment, Evidence};
use crate::tally::ShownTally;
use crate::waivers::{Counted, Uses};

#[derive(Serialize)]
struct Document<'a> {
    verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    filesystem: Option<&'a ShownFilesystem>,
    findings: Vec<ShownFinding<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'static str>,
    #[serde(flatten)]
    total: ShownTally<'a>,
    lost: u64,
    waived: u64,
    doubts: &'a [String],
    kernel: &'a str,
    command: Vec<Name>,
    status: Option<CommandStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cases: Option<&'a Cases>,
    path_calls: Part,
    changing_calls: Part,
    #[serde(skip_serializing_if = "Option::is_none")]
    in_scope: Option<Part>,
    #[serde(flatten)]
    assessment: &'a Assessment<'a>,
    by_op: BTreeMap<&'static str, ShownTally<'a>>,
    causes: Vec<Counted<'a, Cause>>,
    waivers: &'a Uses<'a, Waiver>,
    known: Vec<Allowed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<ShownBaseline<'a>>,
    violations: Vec<Instance<'a>>,
}

#[derive(Serialize)]
struct ShownFinding<'a> {
    summary: &'a str,
    count: u64,
    causes: Vec<Counted<'a, Cause>>,
    known: Option<Known>,
    cases: &'a [String],
    example: &'a Violation,
    reproducer: Option<&'a Reproducer>,
}

#[derive(Serialize)]
struct Known {
    name: &'static str,
    page: String,
}

/// A known fault that the user allows.
#[derive(Serialize)]
struct Allowed {
    #[serde(flatten)]
    fault: Known,
    count: u64,
}

#[derive(Serialize)]
struct ShownBaseline<'a> {
    accepted: u64,
    fixed: &'a [&'a Entry],
}

fn known(fault: &KnownFault) -> Known {
    Known { name: fault.name, page: fault.page() }
}

fn finding<'a>(report: &Report<'a>, fault: &'a Finding) -> ShownFinding<'a> {
    ShownFinding {
        summary: &fault.summary,
        count: fault.count,
        causes: by_count(fault).into_iter().map(|(item, count)| Counted { item, count }).collect(),
        known: fault.known.map(known),
        cases: &fault.cases,
        example: &fault.first,
        reproducer: report.reproducer(fault),
    }
}

/// Some of the calls, without the reasons of those that are undetermined.
#[derive(Serialize)]
struct Part {
    calls: u64,
    judged: u64,
}

#[derive(Serialize)]
struct Instance<'a> {
    #[serde(flatten)]
    cause: &'a Cause,
    #[serde(flatten)]
    violation: &'a Violation,
}

/// Writes the report as one JSON object.
pub fn write_json(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    let (findings, standing) = (report.findings, report.standing.iter().copied());
    let mut violations: Vec<_> = standing
        .clone()
        .flat_map(|(cause, repeats)| repeats.kept.iter().map(move |violation| Instance { cause, violation }))
        .collect();
    violations.sort_by_key(|instance| instance.violation.seq);
    let Evidence { summary, has_scopes, .. } = &findings.evidence;
    let part = |&Tally { calls, judged, .. }: &Tally| Part { calls, judged };
    let document = Document {
        verdict: report.verdict(),
        filesystem: report.filesystem.as_ref(),
        findings: report.faults.iter().map(|fault| finding(report, fault)).collect(),
        hint: report.hint(),
        known: findings
            .accepted
            .known
            .values()
            .map(|&(fault, count)| Allowed { fault: known(fault), count })
            .collect(),
        baseline: (report.acceptance.has_baseline())
            .then_some(ShownBaseline { accepted: findings.accepted.in_baseline, fixed: &report.fixed }),
        total: ShownTally(&summary.all),
        lost: summary.lost,
        waived: report.waivers.total(),
        doubts: &report.doubts,
        kernel: &findings.kernel,
        command: findings.command.iter().cloned().map(Name).collect(),
        status: findings.status,
        cases: findings.cases.as_ref(),
        path_calls: part(&summary.with_path),
        changing_calls: part(&summary.changing),
        in_scope: has_scopes.then(|| part(&summary.in_scope)),
        assessment: &report.assessment,
        by_op: summary.by_op.iter().map(|(&op, tally)| (op, ShownTally(tally))).collect(),
        causes: standing.map(|(item, repeats)| Counted { item, count: repeats.count }).collect(),
        waivers: &report.waivers,
        violations,
    };
    support::json::write_json_document(out, &document)
}
