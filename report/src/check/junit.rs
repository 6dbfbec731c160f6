//! The report as JUnit XML.

use std::io::{self, Write};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use trace::text::Escaped;

use super::Report;
use super::cases::{Case, Outcome, cases};
use super::text::{summary, waiver_line};

pub(super) fn write(report: &Report<'_>, out: &mut impl Write) -> io::Result<()> {
    let mut suite = TestSuite::new("kverdict");
    let waivers =
        report.waivers.iter().map(|&(waiver, covered)| format!("{}\n", waiver_line(waiver, covered)));
    suite.add_property(("kernel", Escaped(report.findings.kernel.as_bytes()).to_string().as_str()));
    suite.set_system_out(format!("{}{}\n", waivers.collect::<String>(), summary(report)));
    suite.add_test_cases(cases(report).into_iter().map(test_case));
    let mut document = quick_junit::Report::new("kverdict");
    document.add_test_suite(suite);
    out.write_all(document.to_string().map_err(io::Error::other)?.as_bytes())
}

fn test_case(Case { name, note, result }: Case) -> TestCase {
    let (mut status, message, details) = match result {
        Outcome::Passed => (TestCaseStatus::success(), note.clone(), None),
        Outcome::Skipped => (TestCaseStatus::skipped(), note.clone(), None),
        Outcome::Broken => (TestCaseStatus::non_success(NonSuccessKind::Error), note.clone(), None),
        Outcome::Failed { message, details } => {
            (TestCaseStatus::non_success(NonSuccessKind::Failure), message, Some(details))
        }
    };
    status.set_message(message);
    if let Some(details) = details {
        status.set_description(details);
    }
    let mut case = TestCase::new(name, status);
    case.set_classname("kverdict").set_system_out(note);
    case
}
