//! The report as KTAP (Documentation/dev-tools/ktap.rst in Linux).

use std::io::{self, Write};

use super::Report;
use super::cases::{Case, Outcome, cases};
use super::text::{summary, waiver_line};

pub(super) fn write(report: &Report<'_>, out: &mut impl Write) -> io::Result<()> {
    let cases = cases(report);
    writeln!(out, "KTAP version 1\n1..{}", cases.len())?;
    for (number, Case { name, note, result }) in (1..).zip(cases) {
        match result {
            Outcome::Passed => writeln!(out, "ok {number} {name} # {note}")?,
            Outcome::Skipped => writeln!(out, "ok {number} {name} # SKIP {note}")?,
            Outcome::Broken => writeln!(out, "not ok {number} {name} # ERROR {note}")?,
            Outcome::Failed { details, .. } => {
                details.lines().try_for_each(|line| writeln!(out, "# {line}"))?;
                writeln!(out, "not ok {number} {name} # {note}")?;
            }
        }
    }
    report
        .waivers
        .iter()
        .try_for_each(|&(waiver, covered)| writeln!(out, "# {}", waiver_line(waiver, covered)))?;
    writeln!(out, "# {}", summary(report))
}
