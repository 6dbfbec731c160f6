//! The comparison for people, and the phrases that the other forms borrow.

use std::fmt::{self, Display};
use std::io::{self, Write};

use report::numbers::{Grouped, Share, plural};

use crate::{Comparison, Difference, Side, Verdict};

/// Writes the comparison for people.
pub fn write_text(out: &mut impl Write, comparison: &Comparison<'_>) -> io::Result<()> {
    writeln!(
        out,
        "{}\n",
        match comparison.verdict() {
            Verdict::Same => "same: the two runs behaved alike",
            Verdict::Different => "different: the two runs did not behave alike",
            Verdict::Inconclusive => "inconclusive: too little could be compared; the causes are below",
        }
    )?;
    writeln!(out, "A  Linux {}\nB  Linux {}", comparison.runs[0].kernel, comparison.runs[1].kernel)?;
    for (name, [a, b]) in comparison.settings() {
        writeln!(out, "   {name} is {a} in A, and {b} in B")?;
    }
    for class in comparison.differences.chunk_by(|one, next| one.class == next.class) {
        writeln!(out, "\n== {} ==", class[0].class.heading())?;
        class
            .iter()
            .try_for_each(|difference| write!(out, "\n{}\n{}", headline(difference), details(difference)))?;
    }
    writeln!(out)?;
    remarks(comparison).iter().try_for_each(|line| writeln!(out, "{line}"))?;
    writeln!(out, "{}", summary(comparison))
}

/// `fchmodat2: ENOSYS -> ok (fchmodat2)`.
pub fn headline(difference: &Difference) -> String {
    let Difference { op, a, b, cause, .. } = difference;
    let cause = cause.iter().filter(|cause| *cause != op && cause.split(", ").any(|part| !a.contains(part)));
    format!("{op}: {a} -> {b}{}", cause.map(|cause| format!(" ({cause})")).collect::<String>())
}

/// The example, and how many there are like it. Each line is indented.
pub fn details(difference: &Difference) -> impl Display {
    fmt::from_fn(move |f| {
        difference.cases.first().iter().try_for_each(|case| writeln!(f, "  case  {case}"))?;
        for (run, side) in difference.sides() {
            let number = side.seq.map(|seq| format!("#{seq} ")).unwrap_or_default();
            writeln!(f, "  {run}     {number}{}", side.text.replace('\n', "\n        "))?;
        }
        for (run, broken) in
            difference.sides().filter_map(|(run, side)| Some((run, side.violation.as_ref()?)))
        {
            writeln!(f, "  {run} breaks a rule: {}", broken.message)?;
            writeln!(f, "  rule  {} (event {}, guard {})", broken.rule, broken.event, broken.guard)?;
        }
        let lawfulness = lawfulness(difference).filter(|_| !difference.breaks_rule);
        writeln!(
            f,
            "  {}{}",
            plural(difference.count, "time"),
            lawfulness.map(|text| format!("; {text}")).unwrap_or_default()
        )
    })
}

/// A phrase that says whether a difference breaks a rule. There is none for a crash or an exit status, of
/// which the model says nothing.
pub fn lawfulness(difference: &Difference) -> Option<String> {
    let runs = |test: fn(&Side) -> bool| {
        difference
            .sides()
            .filter(|(_, side)| test(side))
            .map(|(run, _)| run)
            .collect::<Vec<_>>()
            .join(" and ")
    };
    let (broken, unsure) = (runs(|side| side.violation.is_some()), runs(|side| side.reason.is_some()));
    match difference.sides().find_map(|(_, side)| side.reason) {
        _ if difference.breaks_rule => Some(format!("a rule is broken by {broken}")),
        Some(reason) => Some(format!("the model cannot judge {unsure} ({reason})")),
        None if difference.sides().any(|(_, side)| side.verdict.is_some()) => {
            Some("neither breaks a rule".into())
        }
        None => (difference.sides().count() == 2).then(|| "the model does not judge this call".into()),
    }
}

/// The suspects, the changes with no verdict, the waivers, the notes and the doubts, a line for each.
pub fn remarks(comparison: &Comparison<'_>) -> Vec<String> {
    let label = if comparison.verdict() == Verdict::Inconclusive { "inconclusive" } else { "note" };
    let notes = comparison.notes().into_iter().map(|note| format!("note: {note}"));
    let of_runs = ["A", "B"].into_iter().zip(&comparison.assessments);
    of_runs
        .flat_map(|(name, assessment)| assessment.lines().map(move |line| format!("in {name}, {line}")))
        .chain(comparison.waivers.lines())
        .chain(notes)
        .chain(comparison.doubts.iter().map(|doubt| format!("{label}: {doubt}")))
        .collect()
}

/// `31 differences of 4 causes, of which 1 breaks a rule; 1,716 cases, 20,114 calls and files aligned (100.0%)`.
pub fn summary(comparison: &Comparison<'_>) -> impl Display {
    fmt::from_fn(move |f| {
        let differences = &comparison.differences;
        let breaking = differences.iter().filter(|difference| difference.breaks_rule).count() as u64;
        match comparison.verdict() {
            Verdict::Same if comparison.waivers.total() > 0 => f.write_str("no other difference")?,
            Verdict::Same => f.write_str("no difference")?,
            Verdict::Inconclusive => f.write_str("no difference in what could be compared")?,
            Verdict::Different => write!(
                f,
                "{} of {}, of which {breaking} {} a rule",
                plural(differences.iter().map(|difference| difference.count).sum(), "difference"),
                plural(differences.len() as u64, "cause"),
                if breaking == 1 { "breaks" } else { "break" },
            )?,
        }
        let cases = if comparison.cases > 0 {
            format!("{}, ", plural(comparison.cases, "case"))
        } else {
            String::new()
        };
        let (aligned, [a, b]) = (comparison.aligned(), comparison.totals);
        write!(f, "; {cases}{} calls and files aligned ({})", Grouped(aligned), Share(aligned, a.max(b)))
    })
}
