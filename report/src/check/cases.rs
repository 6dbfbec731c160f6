//! A report as test cases, for JUnit and KTAP: one for each syscall, and one for the trace itself.

use std::collections::BTreeSet;
use std::io::{self, Write};

use support::escape::Escaped;
use trace::CommandStatus;

use super::Report;
use super::text::{explanation, judged, summary, undetermined};
use crate::numbers::Grouped;
use crate::test_cases::{Case, CaseStatus, Suite};

const NAME: &str = "kverdict";

/// Writes the report as JUnit XML, with a test case for each system call.
pub fn write_junit(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    suite(report).write_junit(out)
}

/// Writes the same cases in the kernel's dialect of TAP.
pub fn write_ktap(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    suite(report).write_ktap(out)
}

fn suite(report: &Report<'_>) -> Suite {
    let findings = report.findings;
    // A closing scan may blame a syscall that gets no verdict of its own, and so is in no tally.
    let blamed = report.standing.iter().map(|(cause, _)| cause.op.as_str());
    let ops: BTreeSet<_> = findings.evidence.summary.by_op.keys().copied().chain(blamed).collect();
    let mut cases: Vec<_> = ops.into_iter().map(|op| case_of(report, op)).collect();
    cases.push(Case::of_doubts("trace", NAME, &report.doubts));
    let of_workload = |name: &str, note, went_well| {
        let outcome = if went_well { CaseStatus::Passed } else { CaseStatus::Broken };
        Case { name: name.into(), class: NAME.into(), note, outcome }
    };
    if let Some(status) = findings.status {
        cases.push(of_workload(
            "command",
            format!("the command {status}"),
            status == CommandStatus::Exited(0),
        ));
    }
    if let Some(programs) = &findings.cases {
        let lines = format!("{}\n{}", programs.summary(), programs.details());
        cases.push(of_workload(
            "cases",
            Vec::from_iter(lines.lines()).join("; "),
            programs.problem_count == 0,
        ));
    }
    Suite {
        name: NAME,
        properties: vec![("kernel", Escaped(&findings.kernel).to_string())],
        cases,
        remarks: report.remarks().chain([summary(report).to_string()]).collect(),
    }
}

fn case_of(report: &Report<'_>, op: &str) -> Case {
    let tally = report.findings.evidence.summary.by_op.get(op).cloned().unwrap_or_default();
    let details = report.standing_of(op).map(|(cause, repeats)| {
        let more =
            (repeats.count > 1).then(|| format!("  and {} more like it\n", Grouped(repeats.count - 1)));
        let first = repeats.first();
        format!("{}\n{}{}", first.message, explanation(cause, first), more.unwrap_or_default())
    });
    let outcome = match report.standing_of(op).next() {
        Some((_, repeats)) => {
            CaseStatus::Failed { message: repeats.first().message.clone(), details: details.collect() }
        }
        None if tally.judged == 0 => CaseStatus::Skipped,
        None => CaseStatus::Passed,
    };
    Case {
        name: op.into(),
        class: NAME.into(),
        note: format!("{}, {}", judged(&tally, report.findings.evidence.unit()), undetermined(&tally)),
        outcome,
    }
}
