//! The report for people, and the phrases that the other formats borrow.

use std::cmp::Reverse;
use std::fmt::{self, Display};
use std::io::{self, Write};

use mediator::Tally;
use support::escape::Escaped;
use trace::CommandStatus;

use super::{Cause, Finding, Report, Reproducer, Verdict, Violation};
use crate::evidence::Evidence;
use crate::numbers::{Grouped, Share, plural};
use crate::tally::ShownTally;

/// How many of a finding's causes and other cases, of a program's calls, and of a baseline's fixed lines are listed.
const CAUSES: usize = 4;
const CASES: usize = 2;
const CALLS: usize = 24;
const FIXED: usize = 20;

/// Writes the report for people: the verdict, the filesystem, the findings, and then the counts.
pub fn write_text(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    let findings = report.findings;
    headlines(report).iter().try_for_each(|line| writeln!(out, "{line}"))?;
    if let Some(filesystem) = &report.filesystem {
        writeln!(out, "\nfilesystem: {}", filesystem.heading())?;
        filesystem.lines().try_for_each(|line| writeln!(out, "  {line}"))?;
    }
    for (number, fault) in (1..).zip(&report.faults) {
        write!(out, "\nfinding {number}: ")?;
        write_finding(out, fault, report.reproducer(fault))?;
    }
    writeln!(out)?;
    report.remarks().try_for_each(|line| writeln!(out, "{line}"))?;
    report
        .fixed
        .iter()
        .take(FIXED)
        .try_for_each(|entry| writeln!(out, "fixed: {}", Escaped(entry.to_string())))?;
    if report.fixed.len() > FIXED {
        writeln!(
            out,
            "and {} more; --write-baseline takes them out",
            Grouped((report.fixed.len() - FIXED) as u64)
        )?;
    }
    if let Some(status) = findings.status.filter(|&status| status != CommandStatus::Exited(0)) {
        writeln!(out, "the command {status}")?;
    }
    findings.cases.iter().try_for_each(|cases| writeln!(out, "{}{}", cases.details(), cases.summary()))?;
    writeln!(out, "{}", summary(report))
}

/// The verdict, and what bears on all the rest.
pub(super) fn headlines(report: &Report<'_>) -> Vec<String> {
    let (kernel, accepted) = (Escaped(&report.findings.kernel), &report.findings.accepted);
    let labelled = |label| report.doubts.iter().map(move |doubt| format!("{label}: {doubt}"));
    let own_model = report.findings.evidence.own_model.as_ref();
    let system =
        if report.findings.kernel.is_empty() { "the trace".into() } else { format!("Linux {kernel}") };
    let model = own_model.map_or("the model".into(), |model| format!("machine {}", model.machine));
    match report.verdict() {
        Verdict::Conforms
            if accepted.in_baseline > 0 || !accepted.known.is_empty() || report.waivers.total() > 0 =>
        {
            vec![format!("conforms: {system} broke no rule of {model}, but for what is accepted below")]
        }
        Verdict::Conforms => vec![format!("conforms: {system} broke no rule of {model}")],
        Verdict::Inconclusive => labelled("inconclusive").collect(),
        Verdict::Violation => {
            let noun = if report.acceptance.baseline.is_some() { "new finding" } else { "finding" };
            let known = match report.faults.iter().filter(|fault| fault.known.is_some()).count() {
                0 => String::new(),
                count => format!(", {count} of them known (see --allow-known)"),
            };
            let against = own_model.map(|_| format!(", against {model}")).unwrap_or_default();
            let verdict =
                format!("fails: {} on {system}{against}{known}", plural(report.faults.len() as u64, noun));
            [verdict]
                .into_iter()
                .chain(report.hint().map(|hint| format!("hint: {hint}")))
                .chain(labelled("note"))
                .collect()
        }
    }
}

fn write_finding(out: &mut impl Write, fault: &Finding, reproducer: Option<&Reproducer>) -> io::Result<()> {
    writeln!(out, "{} ({})", fault.summary, plural(fault.count, "violation"))?;
    writeln!(out, "violation: {}", fault.first.message)?;
    write!(out, "{}", explanation(&(&fault.example).into(), &fault.first))?;
    fault.known.iter().try_for_each(|known| writeln!(out, "  known   {}", known.page()))?;
    others(fault).iter().try_for_each(|line| writeln!(out, "  {line}"))?;
    if fault.causes.len() > 1 {
        let causes = by_count(fault);
        let listed =
            causes.iter().take(CAUSES).map(|&(cause, count)| format!("{} ({})", cause, Grouped(count)));
        let more =
            causes.len().checked_sub(CAUSES).filter(|&more| more > 0).map(|more| format!("and {more} more"));
        writeln!(out, "  causes  {}", Vec::from_iter(listed.chain(more)).join(", "))?;
    }
    let Some(Reproducer { program, note, .. }) = reproducer else { return Ok(()) };
    let calls: Vec<_> = program.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    writeln!(out, "  program {note}")?;
    calls.iter().take(CALLS).try_for_each(|call| writeln!(out, "    {call:.200}"))?;
    if calls.len() > CALLS { writeln!(out, "    and {} more calls", calls.len() - CALLS) } else { Ok(()) }
}

/// A finding's causes, the commonest first.
pub(super) fn by_count(fault: &Finding) -> Vec<(&Cause, u64)> {
    let mut causes: Vec<_> = fault.causes.iter().map(|(cause, &count)| (cause, count)).collect();
    causes.sort_by_key(|&(_, count)| Reverse(count));
    causes
}

/// Where else a finding shows, if it does.
pub(super) fn others(fault: &Finding) -> Option<String> {
    let cases = fault.cases.iter().filter(|&case| Some(case) != fault.first.case.as_ref()).take(CASES);
    let calls = fault.calls.iter().filter(|&&seq| seq != fault.first.seq).map(|seq| format!("#{seq}"));
    let places: Vec<_> = cases.map(|case| Escaped(case).to_string()).chain(calls).collect();
    let more = Some(fault.count - 1).filter(|&more| more > 0)?;
    let (colon, dots) = if places.is_empty() {
        ("", "")
    } else {
        (": ", if more > places.len() as u64 { " ..." } else { "" })
    };
    Some(format!("and {} more like it{colon}{}{dots}", Grouped(more), places.join(" ")))
}

/// Writes how many calls of each syscall were judged.
pub fn write_table(out: &mut impl Write, report: &Report<'_>) -> io::Result<()> {
    let Evidence { summary: counts, has_scopes, .. } = &report.findings.evidence;
    let mut rows = Vec::from_iter(&counts.by_op);
    rows.sort_by_key(|(_, tally)| Reverse(tally.calls));
    let kinds = [("with a path", &counts.with_path), ("changing state", &counts.changing)];
    let mut kinds = kinds.into_iter().chain(has_scopes.then_some(("in a scope", &counts.in_scope)));
    writeln!(out, "{:<16} {:>11} {:>7}  undetermined", "syscall", "calls", "judged")?;
    rows.into_iter().try_for_each(|(op, tally)| write_row(out, op, tally))?;
    kinds.try_for_each(|(kind, &Tally { calls, judged, .. })| {
        write_row(out, &format!("({kind})"), &Tally { calls, judged, ..Tally::default() })
    })
}

fn write_row(out: &mut impl Write, name: &str, tally: &Tally) -> io::Result<()> {
    let (calls, share) = (Grouped(tally.calls), Share(tally.judged, tally.calls));
    let row = format!("{name:<16} {calls:>11} {share:>7}  {}", ShownTally(tally).reasons());
    writeln!(out, "{}", row.trim_end())
}

/// A violation with its state. Each line is indented.
pub(super) fn explanation(cause: &Cause, violation: &Violation) -> impl Display {
    fmt::from_fn(move |f| {
        violation.call.iter().chain(&violation.state).try_for_each(|line| writeln!(f, "  {line}"))?;
        if let Some(case) = &violation.case {
            let call = violation.case_call.map(|number| format!(", call {number}")).unwrap_or_default();
            writeln!(f, "  case    {}{call}", Escaped(case))?;
        }
        writeln!(f, "  rule    {}", violation.rule)?;
        write!(f, "  event   {}", cause.event)?;
        cause.filesystem.iter().try_for_each(|name| write!(f, ", on {}", Escaped(name)))?;
        writeln!(f)
    })
}

/// `12,408 calls: 12,391 judged (99.8%), 1 violation, 17 undetermined (17 pseudo filesystem), 0 lost`.
pub(super) fn summary(report: &Report<'_>) -> impl Display {
    fmt::from_fn(move |f| {
        let (total, accepted) = (&report.findings.evidence.summary.all, &report.findings.accepted);
        write!(
            f,
            "{}, {}",
            judged(total, report.findings.evidence.unit()),
            plural(report.violation_count(), "violation")
        )?;
        let known = accepted.known.values().map(|(_, count)| count).sum();
        let counts =
            [(report.waivers.total(), "waived"), (known, "known"), (accepted.in_baseline, "in the baseline")];
        for (count, words) in counts.into_iter().filter(|&(count, _)| count > 0) {
            write!(f, ", {} {words}", Grouped(count))?;
        }
        write!(
            f,
            ", {}{}, {} lost",
            undetermined(total),
            report.assessment.counts(),
            Grouped(report.findings.evidence.summary.lost)
        )
    })
}

pub(super) fn judged(tally: &Tally, unit: &str) -> String {
    format!(
        "{}: {} judged ({})",
        plural(tally.calls, unit),
        Grouped(tally.judged),
        Share(tally.judged, tally.calls)
    )
}

pub(super) fn undetermined(tally: &Tally) -> String {
    match tally.calls - tally.judged {
        0 => "0 undetermined".into(),
        count => format!("{} undetermined ({})", Grouped(count), ShownTally(tally).reasons()),
    }
}
