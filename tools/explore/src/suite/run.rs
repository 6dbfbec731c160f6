//! Runs the cases of the suite, and leaves out those that would only hang again.

use std::collections::BTreeMap;

use mediator::Step;
use pipeline::Consumer;
use trace::{CallResult, Ending};
use workload::executable::Callee;

use super::Written;
use crate::{RunError, RunnableCase, Runner};

/// This many cases are made ready at a time.
const STRIDE: usize = 256;

/// Each hang takes seconds, so a call is given up when it has hung in this many cases. One that cannot be killed takes
/// longer and stays for good, so it counts for several.
const MOST_HANGS: u32 = 10;
const STUCK_HANGS: u32 = 5;

/// Runs cases until the runner stops. `watch` gets each step of a case's own calls with the case's name, and `progress`
/// the number of cases that have been dealt with. The result says why some were left out, if any were.
pub fn run(
    runner: &mut Runner,
    cases: &[Written],
    consumer: &mut impl Consumer,
    mut watch: impl FnMut(&str, &Step<'_>),
    mut progress: impl FnMut(usize),
) -> Result<Option<String>, RunError> {
    let (mut hangs, mut left_out) = (BTreeMap::<String, (Callee, u32)>::new(), 0);
    for (stride, done) in cases.chunks(STRIDE).zip((0..).step_by(STRIDE)) {
        let mut waiting: Vec<_> = stride.iter().map(Written::case).collect();
        loop {
            let would_hang = |case: &RunnableCase| {
                let mut hopeless = hangs.values().filter(|(_, count)| *count >= MOST_HANGS);
                hopeless.any(|(callee, _)| case.executable.calls.iter().any(|call| call.callee == *callee))
            };
            left_out += waiting.extract_if(.., |case| would_hang(case)).count();
            if waiting.is_empty() || runner.has_stopped() {
                break;
            }
            let ran = runner.run_batch(&waiting, 0, consumer, |at, step| {
                at.call.into_iter().for_each(|_| watch(&waiting[at.case].name, step));
            })?;
            for (case, ran) in
                waiting.drain(..ran.len()).zip(ran).filter(|(_, ran)| ran.ending == Ending::Hung)
            {
                let mut calls = case.executable.calls.into_iter().zip(ran.calls);
                if let Some((call, made)) = calls.find(|(_, made)| made.result == CallResult::Unfinished) {
                    hangs.entry(made.name).or_insert((call.callee, 0)).1 +=
                        if runner.was_stuck { STUCK_HANGS } else { 1 };
                }
            }
        }
        if runner.has_stopped() {
            return Ok(None);
        }
        progress(done + stride.len());
    }
    hangs.retain(|_, (_, count)| *count >= MOST_HANGS);
    let calls = Vec::from_iter(hangs.into_keys()).join(" or ");
    Ok((left_out > 0).then(|| format!("{left_out} cases were left out, since {calls} hangs; use --exclude")))
}

/// Runs cases once more, outside the trace and the summary.
pub fn run_again(
    runner: &mut Runner,
    cases: &[Written],
    consumer: &mut impl Consumer,
    progress: impl FnMut(usize),
) -> Result<(), RunError> {
    runner.aside(|runner| run(runner, cases, consumer, |_, _| (), progress).map(drop))
}
