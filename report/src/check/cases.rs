//! A report as test cases, for JUnit and KTAP: one for each syscall, and one for the trace itself.

use std::collections::BTreeSet;

use trace::CommandStatus;

use super::Report;
use super::text::{explanation, judged, undetermined};

pub(super) struct Case {
    pub name: String,
    /// One line.
    pub note: String,
    pub result: Outcome,
}

pub(super) enum Outcome {
    Passed,
    /// No call was judged.
    Skipped,
    Failed {
        message: String,
        details: String,
    },
    /// The run went wrong, not the kernel.
    Broken,
}

pub(super) fn cases(report: &Report<'_>) -> Vec<Case> {
    let findings = report.findings;
    // A closing scan may blame a syscall that is followed, and so is in no tally.
    let blamed = report.standing.iter().map(|(cause, _)| cause.op.as_str());
    let ops: BTreeSet<_> = findings.by_op.keys().map(|op| &**op).chain(blamed).collect();
    let mut cases: Vec<_> = ops.into_iter().map(|op| case_of(report, op)).collect();
    cases.push(match &report.doubts[..] {
        [] => Case { name: "trace".into(), note: "nothing is missing".into(), result: Outcome::Passed },
        doubts => Case { name: "trace".into(), note: doubts.join("; "), result: Outcome::Broken },
    });
    cases.extend(findings.status.map(|status| Case {
        name: "command".into(),
        note: format!("the command {status}"),
        result: if status == CommandStatus::Exited(0) { Outcome::Passed } else { Outcome::Broken },
    }));
    cases.extend(findings.cases.iter().map(|programs| {
        Case {
            name: "cases".into(),
            note: [programs.summary()]
                .into_iter()
                .chain(programs.details().to_string().lines().map(String::from))
                .collect::<Vec<_>>()
                .join("; "),
            result: if programs.problem_count == 0 { Outcome::Passed } else { Outcome::Broken },
        }
    }));
    cases
}

fn case_of(report: &Report<'_>, op: &str) -> Case {
    let tally = report.findings.by_op.get(op).cloned().unwrap_or_default();
    let details = report
        .standing_of(op)
        .map(|(cause, repeats)| format!("{}\n{}", repeats.first().message, explanation(cause, repeats)));
    let result = match report.standing_of(op).next() {
        Some((_, repeats)) => {
            Outcome::Failed { message: repeats.first().message.clone(), details: details.collect() }
        }
        None if tally.judged == 0 => Outcome::Skipped,
        None => Outcome::Passed,
    };
    Case { name: op.into(), note: format!("{}, {}", judged(&tally), undetermined(&tally)), result }
}
