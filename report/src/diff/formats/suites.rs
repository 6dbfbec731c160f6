//! The comparison as test cases, in JUnit XML and KTAP: one for each syscall, and one for the runs themselves.

use std::collections::BTreeSet;
use std::io::{self, Write};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::text::{details, headline, remarks, summary};
use crate::diff::Comparison;
use crate::numbers::plural;

struct Test<'a> {
    name: &'a str,
    /// One line.
    note: String,
    /// An error is the runs' fault, and not a kernel's.
    fault: Option<NonSuccessKind>,
    details: String,
}

fn tests<'a>(comparison: &'a Comparison<'_>) -> Vec<Test<'a>> {
    let differences = &comparison.differences;
    let ops =
        comparison.by_op.keys().map(|op| &**op).chain(differences.iter().map(|difference| &*difference.op));
    let of_op = |name: &'a str| {
        let own: Vec<_> = differences.iter().filter(|difference| difference.op == name).collect();
        let compared = comparison.by_op.get(name).copied().unwrap_or_default();
        Test {
            name,
            note: own
                .first()
                .map_or(format!("{} compared", plural(compared, "pair")), |first| headline(first)),
            fault: own.first().map(|_| NonSuccessKind::Failure),
            details: own
                .iter()
                .map(|one| format!("{}: {}\n{}", one.class.name(), headline(one), details(one)))
                .collect(),
        }
    };
    let mut doubts = comparison.doubts.clone();
    doubts.extend(comparison.has_failed_twice().then(|| "the command failed in both runs".into()));
    let fault = doubts.first().map(|_| NonSuccessKind::Error);
    let note = if doubts.is_empty() { "nothing is missing".into() } else { doubts.join("; ") };
    let runs = Test { name: "runs", note, fault, details: String::new() };
    ops.collect::<BTreeSet<_>>().into_iter().map(of_op).chain([runs]).collect()
}

pub fn write_junit(comparison: &Comparison<'_>, out: &mut impl Write) -> io::Result<()> {
    let mut suite = TestSuite::new("kverdict diff");
    suite.add_property(("a", &*comparison.runs[0].kernel)).add_property(("b", &*comparison.runs[1].kernel));
    suite.set_system_out([remarks(comparison), vec![summary(comparison).to_string()]].concat().join("\n"));
    for Test { name, note, fault, details } in tests(comparison) {
        let mut status = fault.map_or_else(TestCaseStatus::success, TestCaseStatus::non_success);
        status.set_message(&*note).set_description(details);
        let mut case = TestCase::new(name, status);
        case.set_classname("kverdict.diff").set_system_out(note);
        suite.add_test_case(case);
    }
    let mut document = quick_junit::Report::new("kverdict");
    document.add_test_suite(suite);
    out.write_all(document.to_string().map_err(io::Error::other)?.as_bytes())
}

pub fn write_ktap(comparison: &Comparison<'_>, out: &mut impl Write) -> io::Result<()> {
    let tests = tests(comparison);
    writeln!(out, "KTAP version 1\n1..{}", tests.len())?;
    for (number, Test { name, note, fault, details }) in (1..).zip(tests) {
        details.lines().try_for_each(|line| writeln!(out, "# {line}"))?;
        match fault {
            None => writeln!(out, "ok {number} {name} # {note}")?,
            // A user's text could pass for a directive, so it stays in the diagnostic lines.
            Some(NonSuccessKind::Failure) => writeln!(out, "not ok {number} {name}")?,
            Some(NonSuccessKind::Error) => writeln!(out, "not ok {number} {name} # ERROR {note}")?,
        }
    }
    remarks(comparison).iter().try_for_each(|line| writeln!(out, "# {line}"))?;
    writeln!(out, "# {}", summary(comparison))
}
