//! Gives each finding of a report a program that shows it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use explore::pursuit::{Lead, pursue};
use explore::repro::{Reproduction, reproduce};
use explore::reproducer::Reproducer;
use explore::{FindingStatus, Runner, RunnerOptions};
use mediator::Blame;
use model::Feature;
use report::check::{self, Acceptance, Finding, Findings};
use support::output::{WriteError, destination};
use trace::Offer;
use workload::Program;

use crate::clashes::refuse_overwriting;
use crate::collector::Collector;
use crate::parsers::parse_seconds;
use crate::reporting::Reporting;

#[derive(clap::Args)]
pub struct MinimiseOption {
    /// Spend this long at most on confirming and minimising a program for each finding. 0 leaves them as they are
    #[arg(long = "minimise-for", value_name = "SECS", default_value = "60", value_parser = parse_limit)]
    pub limit: Duration,
}

fn parse_limit(text: &str) -> Result<Duration, &'static str> {
    if text == "0" { Ok(Duration::ZERO) } else { parse_seconds(text) }
}

pub fn shown(reproducer: &Reproducer, status: FindingStatus) -> check::Reproducer {
    let (note, status) = (status.note(), status.name());
    check::Reproducer {
        status,
        note,
        program: reproducer.annotated(note).to_string(),
        c: reproducer.to_c(note),
    }
}

/// A program that is taken as it is, under a comment on the violation.
pub fn as_written(
    program: Program,
    violation: &mediator::Violation,
    status: FindingStatus,
) -> check::Reproducer {
    let (note, status) = (status.note(), status.name());
    let program = program.with_comments(&format!("In this program, {}.\n{note}", violation.headline));
    check::Reproducer { status, note, program: program.to_string(), c: program.to_c() }
}

/// A finding about a feature has its trial, which is minimal and has been run twice.
pub fn add_trials(findings: &mut Findings) {
    for Finding { summary, example, .. } in findings.faults() {
        if let Some(feature) = Feature::named(example.guard).filter(|_| example.event == "feature") {
            let trial = as_written(explore::features::program(feature), &example, FindingStatus::Minimal);
            findings.reproducers.insert(summary, trial);
        }
    }
}

/// Confirms and minimises a case of each finding, for as long as `limit` at most. `program` finds a case by its name.
pub fn minimise_cases(
    runner: &mut Runner,
    program: impl Fn(&String) -> Option<Program>,
    findings: &mut Findings,
    reporting: &Reporting<'_>,
    limit: Duration,
) -> Result<()> {
    let acceptance = &reporting.acceptance;
    let deadline = Instant::now() + limit;
    // Each hang would hold up a step of every other finding.
    let (hangs, others): (Vec<_>, _) =
        findings.faults().into_iter().partition(|one| one.example.guard == "call_returns");
    for faults in [others, hangs] {
        let leads: Vec<_> = faults.iter().map(|fault| lead(fault, &program, acceptance)).collect();
        // The programs are new, so no baseline has them. A waiver of the first case would not have let it be a finding.
        let anew = Acceptance { allows_known: acceptance.allows_known, ..Acceptance::default() };
        let best =
            pursue(runner, &mut Collector::new(&anew, None).judging_by(reporting.model), &leads, deadline)?;
        for ((fault, lead), best) in faults.iter().zip(leads).zip(best) {
            let first = || {
                Some(as_written(lead.programs.first()?.clone(), &fault.example, FindingStatus::Unconfirmed))
            };
            let reproducer = best.map(|(reproducer, status)| shown(&reproducer, status)).or_else(first);
            findings.reproducers.extend(reproducer.map(|reproducer| (fault.summary.clone(), reproducer)));
        }
    }
    Ok(())
}

fn lead<'a>(
    fault: &'a Finding,
    program: impl Fn(&String) -> Option<Program>,
    acceptance: &'a Acceptance,
) -> Lead<'a> {
    let is_shown_by = move |found: &mediator::Violation| {
        // With another result, it could be the violation that the baseline has.
        let is_new = acceptance.baseline.is_none() || found.result == fault.example.result;
        found.symptom == fault.example.symptom && fault.has(found) && is_new
    };
    Lead { programs: fault.cases.iter().filter_map(program).collect(), is_shown_by: Box::new(is_shown_by) }
}

/// Makes a program for each finding from the trace that has it.
pub fn reproduce_from_trace(
    trace: &Path,
    directory: &Path,
    features: Vec<Offer>,
    findings: &mut Findings,
) -> Result<()> {
    let mut faults = findings.faults();
    faults.retain(|fault| fault.example.blame != Blame::Sandbox);
    if faults.is_empty() {
        return Ok(());
    }
    let mut runner =
        Runner::start(RunnerOptions { directory: Some(directory.into()), ..RunnerOptions::default() })?;
    runner.set_features(features);
    for Finding { summary, example, .. } in faults {
        let reproducer = match reproduce(trace, &example, &mut runner)? {
            Reproduction::Confirmed(reproducer) => shown(&reproducer, FindingStatus::Minimal),
            Reproduction::Unconfirmed(program) => as_written(program, &example, FindingStatus::Unconfirmed),
        };
        findings.reproducers.insert(summary, reproducer);
    }
    Ok(runner.finish().map(drop)?)
}

/// Refuses an input that [`save`] could replace.
pub fn refuse_inputs_in(directory: &Path, inputs: &[&Path]) -> Result<()> {
    let names = inputs.iter().filter_map(|input| input.file_name());
    let mut numbered = names.filter(|name| name.as_encoded_bytes().first().is_some_and(u8::is_ascii_digit));
    numbered.try_for_each(|name| refuse_overwriting(inputs, &[Some(&directory.join(name))]))
}

/// Writes each finding's program and its C version into a directory, under the finding's number and guard.
pub fn save(findings: &Findings, directory: &Path) -> Result<(), WriteError> {
    for (number, fault) in (1..).zip(findings.faults()) {
        let Some(reproducer) = findings.reproducers.get(&fault.summary) else { continue };
        for (extension, text) in [("syz", Some(&reproducer.program)), ("c", reproducer.c.as_ref())] {
            let path =
                directory.join(format!("{number}-{}.{extension}", fault.example.guard).replace('/', "_"));
            text.map(|text| destination::replace(&path, text.as_bytes()).map_err(WriteError::at(&path)))
                .transpose()?;
        }
    }
    Ok(())
}
