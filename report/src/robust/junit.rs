//! The report as JUnit XML.

use std::io::{self, Write};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use trace::text::Escaped;

use super::text::{explanation, table};
use super::{Call, Findings};

pub(super) fn write(findings: &Findings, out: &mut impl Write) -> io::Result<()> {
    let mut suite = TestSuite::new("kverdict robust");
    suite.add_property(("kernel", Escaped(findings.kernel.as_bytes()).to_string().as_str()));
    suite.set_system_out(findings.summary()).add_test_cases(findings.calls.iter().map(test_case));
    if !findings.doubts.is_empty() {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(findings.doubts.join("; "));
        suite.add_test_case(TestCase::new("run", status));
    }
    let mut document = quick_junit::Report::new("kverdict robust");
    document.add_test_suite(suite);
    out.write_all(document.to_string().map_err(io::Error::other)?.as_bytes())
}

fn test_case(call: &Call) -> TestCase {
    let status = match call.failures.first() {
        Some(first) => {
            let details: String =
                call.failures.iter().map(|failure| explanation(call, failure).to_string()).collect();
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(first.headline()).set_description(details);
            status
        }
        None if call.skipped_cases() == call.cases => TestCaseStatus::skipped(),
        None => TestCaseStatus::success(),
    };
    let mut case = TestCase::new(call.name.as_str(), status);
    case.set_classname(call.group.as_str()).set_system_out(format!("{}\n{}", call.summary(), table(call)));
    case
}
