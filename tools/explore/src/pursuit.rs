//! Finds minimal programs for the faults that a run of cases has shown.

use std::time::{Duration, Instant};

use mediator::Violation;
use pipeline::Consumer;
use workload::Program;

use crate::inquiry::Inquiry;
use crate::reproducer::Reproducer;
use crate::{FindingStatus, RunError, RunnableCase, Runner};

/// A lead one of whose calls takes this long waits until the others are done, since they share their batches.
const SLOW: Duration = Duration::from_millis(200);

/// A fault, and the cases that have shown it.
pub struct Lead<'a> {
    /// Each is tried only if none before it shows the fault again.
    pub programs: Vec<Program>,
    /// Whether a violation is of this fault.
    pub is_shown_by: Box<dyn Fn(&Violation) -> bool + 'a>,
}

/// Works on all leads at once, until `deadline` at most. The result has the best program for each, unless none has shown
/// its fault again. Only violations that alarm the consumer count.
pub fn pursue(
    runner: &mut Runner,
    consumer: &mut impl Consumer,
    leads: &[Lead<'_>],
    deadline: Instant,
) -> Result<Vec<Option<(Reproducer, FindingStatus)>>, RunError> {
    let (mut best, mut is_slow) = (vec![None; leads.len()], vec![false; leads.len()]);
    let mut inquiries: Vec<_> = leads
        .iter()
        .map(|lead| Vec::from_iter(lead.programs.iter().rev().cloned().map(Inquiry::new)))
        .collect();
    while Instant::now() < deadline && !runner.has_stopped() {
        let mut trials_of = |slow: bool| -> Vec<(usize, Program)> {
            let chosen = inquiries.iter_mut().enumerate().filter(|(index, _)| is_slow[*index] == slow);
            chosen
                .filter_map(|(index, waiting)| Some((index, next_program(waiting, &mut best[index])?)))
                .collect()
        };
        let Some(trials) = [false, true].into_iter().map(&mut trials_of).find(|trials| !trials.is_empty())
        else {
            break;
        };
        let runnable = |(_, program): &(_, Program)| RunnableCase::new("rerun", program);
        let cases: Vec<_> = trials.iter().map(runnable).collect();
        let mut shown = vec![None; cases.len()];
        let mut note = |case: usize, violation: Violation| {
            if shown[case].is_none() && (leads[trials[case].0].is_shown_by)(&violation) {
                shown[case] = Some(violation);
            }
        };
        let ran = runner.aside(|runner| {
            runner.run_watching(&cases, consumer, |at, step| {
                if let Some((operation, _)) = step.judgement().and_then(|judgement| judgement.call) {
                    let took =
                        Duration::from_nanos(operation.exited.0.saturating_sub(operation.call.entered.0));
                    is_slow[trials[at.case].0] |= at.call.is_some() && took >= SLOW;
                }
                at.alarm(step).into_iter().for_each(|violation| note(at.case, violation));
            })
        })?;
        runner.take_incidents().into_iter().for_each(|(case, violation)| note(case, violation));
        for (((index, program), violation), case) in trials.into_iter().zip(shown).zip(ran) {
            inquiries[index]
                .last_mut()
                .into_iter()
                .for_each(|one| one.advance(&program, violation.is_some()));
            if let Some(violation) = violation {
                best[index] = Some((Reproducer { program, violation, case }, FindingStatus::Confirmed));
            }
        }
    }
    Ok(best)
}

/// The next program of the last inquiry that is not at its end. One that ends with a minimal program ends them all.
fn next_program(
    waiting: &mut Vec<Inquiry>,
    best: &mut Option<(Reproducer, FindingStatus)>,
) -> Option<Program> {
    loop {
        if let Some(program) = waiting.last_mut()?.next() {
            return Some(program);
        }
        if let Some((minimal, (reproducer, status))) = waiting.pop()?.finish().zip(best.as_mut()) {
            (reproducer.program, *status) = (minimal, FindingStatus::Minimal);
            waiting.clear();
        }
    }
}
