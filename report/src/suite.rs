//! A report as test cases, in JUnit XML and in KTAP (Documentation/dev-tools/ktap.rst in Linux).

use std::io::{self, Write};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

pub(crate) struct Suite {
    pub name: &'static str,
    pub properties: Vec<(&'static str, String)>,
    pub cases: Vec<Case>,
    /// The lines that are about no one case. The last sums up.
    pub remarks: Vec<String>,
}

pub(crate) struct Case {
    pub name: String,
    /// JUnit's `classname`.
    pub class: String,
    /// For KTAP, one line that cannot pass for a directive.
    pub note: String,
    pub outcome: Outcome,
}

pub(crate) enum Outcome {
    Passed,
    /// Nothing was tested.
    Skipped,
    Failed {
        message: String,
        details: String,
    },
    /// The run went wrong, not the kernel.
    Broken,
}

impl Case {
    /// The case that stands for the run itself.
    pub fn of_doubts(name: &str, class: &str, doubts: &[String]) -> Self {
        let (note, outcome) = match doubts {
            [] => ("nothing is missing".into(), Outcome::Passed),
            _ => (doubts.join("; "), Outcome::Broken),
        };
        Self { name: name.into(), class: class.into(), note, outcome }
    }

    fn into_junit(self) -> TestCase {
        let mut status = match self.outcome {
            Outcome::Passed => TestCaseStatus::success(),
            Outcome::Skipped => TestCaseStatus::skipped(),
            Outcome::Failed { .. } => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Outcome::Broken => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        match self.outcome {
            Outcome::Failed { message, details } => status.set_message(message).set_description(details),
            _ => status.set_message(self.note.lines().next().unwrap_or_default()),
        };
        let mut case = TestCase::new(self.name, status);
        case.set_classname(self.class).set_system_out(self.note);
        case
    }
}

impl Suite {
    pub fn write_junit(self, out: &mut impl Write) -> io::Result<()> {
        let mut suite = TestSuite::new(self.name);
        suite.add_properties(self.properties.iter().map(|(name, value)| (*name, value.as_str())));
        suite.set_system_out(self.remarks.join("\n"));
        suite.add_test_cases(self.cases.into_iter().map(Case::into_junit));
        let mut document = Report::new(self.name);
        document.add_test_suite(suite);
        out.write_all(document.to_string().map_err(io::Error::other)?.as_bytes())
    }

    pub fn write_ktap(self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "KTAP version 1\n1..{}", self.cases.len())?;
        for (number, Case { name, note, outcome, .. }) in (1..).zip(self.cases) {
            match outcome {
                Outcome::Passed => writeln!(out, "ok {number} {name} # {note}")?,
                Outcome::Skipped => writeln!(out, "ok {number} {name} # SKIP {note}")?,
                Outcome::Broken => writeln!(out, "not ok {number} {name} # ERROR {note}")?,
                Outcome::Failed { details, .. } => {
                    details.lines().try_for_each(|line| writeln!(out, "# {line}"))?;
                    writeln!(out, "not ok {number} {name} # {note}")?;
                }
            }
        }
        self.remarks.iter().try_for_each(|line| writeln!(out, "# {line}"))
    }
}
