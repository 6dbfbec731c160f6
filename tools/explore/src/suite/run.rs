//! Runs the cases of the suite, and leaves out those that would only hang again.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{panic, thread};

use mediator::Step;
use pipeline::Consumer;
use trace::{CallResult, Ending};
use workload::executable::Callee;

use super::Written;
use crate::turn::{Line, Turn, lock};
use crate::{RunError, RunnableCase, Runner, RunnerOptions};

/// This many cases are made ready at a time, and go to one runner.
const STRIDE: usize = 256;

/// Each hang takes seconds, so a call is given up when it has hung in this many cases. One that cannot be killed takes
/// longer and stays for good, so it counts for several.
const MOST_HANGS: u32 = 10;
const STUCK_HANGS: u32 = 5;

/// Gets each step of a case's own calls, with the case's name.
type Watch<'a> = dyn FnMut(&str, &Step<'_>) + Send + 'a;

/// Runs cases until a runner stops. A further runner is started with each of `helpers`, and the consumer sees the same as
/// with none. `progress` gets the number of cases that have been dealt with. The result says why some were left out, if
/// any were.
pub fn run(
    runner: &mut Runner,
    helpers: impl Iterator<Item = impl FnOnce() -> RunnerOptions + Send>,
    cases: &[Written],
    consumer: &mut (impl Consumer + Send),
    watch: Option<&mut Watch<'_>>,
    progress: impl Fn(usize) + Sync,
) -> Result<Option<String>, RunError> {
    let (line, hangs, next, left_out, has_stopped) = Default::default();
    let (consumer, watch) = (Mutex::new(consumer), watch.map(Mutex::new));
    let shared =
        Shared { cases, consumer, watch, progress: &progress, line, hangs, next, left_out, has_stopped };
    let features = runner.features().to_vec();
    let help = |options: RunnerOptions| {
        let mut helper = Runner::start(options).inspect_err(|_| shared.stop())?;
        helper.set_features(features.clone());
        shared.work(&mut helper)?;
        helper.finish()
    };
    thread::scope(|scope| {
        let needed = helpers.take(cases.len().saturating_sub(1) / STRIDE);
        let threads = Vec::from_iter(needed.map(|options| scope.spawn(move || help(options()))));
        shared.work(runner)?;
        let mut runs = threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        runs.try_for_each(|run| run.map(|run| runner.absorb(run)))
    })?;
    let hopeless = lock(&shared.hangs)
        .extract_if(.., |_, (_, count)| *count >= MOST_HANGS)
        .map(|(name, _)| name)
        .collect::<Vec<_>>();
    let (calls, left_out) = (hopeless.join(" or "), shared.left_out.into_inner());
    Ok((left_out > 0 && !runner.has_stopped())
        .then(|| format!("{left_out} cases were left out, since {calls} hangs; use --exclude")))
}

/// Runs cases once more, outside the trace and the summary.
pub fn run_again(
    runner: &mut Runner,
    helpers: impl Iterator<Item = impl FnOnce() -> RunnerOptions + Send>,
    cases: &[Written],
    consumer: &mut (impl Consumer + Send),
    progress: impl Fn(usize) + Sync,
) -> Result<(), RunError> {
    runner.aside(|runner| run(runner, helpers, cases, consumer, None, progress).map(drop))
}

/// What the runners share.
struct Shared<'a, C, W> {
    cases: &'a [Written],
    consumer: Mutex<C>,
    watch: Option<Mutex<W>>,
    progress: &'a (dyn Fn(usize) + Sync),
    line: Line,
    /// How often each call has hung, by its name.
    hangs: Mutex<BTreeMap<String, (Callee, u32)>>,
    /// The number of the first stride that no runner has taken.
    next: AtomicUsize,
    left_out: AtomicUsize,
    has_stopped: AtomicBool,
}

impl<C: Consumer, W: FnMut(&str, &Step<'_>)> Shared<'_, C, W> {
    fn stop(&self) {
        self.has_stopped.store(true, Ordering::Relaxed);
    }

    /// Takes one stride after another, until none is left or some runner has stopped.
    fn work(&self, runner: &mut Runner) -> Result<(), RunError> {
        while !runner.has_stopped() && !self.has_stopped.load(Ordering::Relaxed) {
            let number = self.next.fetch_add(1, Ordering::Relaxed);
            let Some(stride) = self.cases.chunks(STRIDE).nth(number) else { return Ok(()) };
            let mut turn = Turn::in_line(&self.consumer, &self.line, number);
            self.run_stride(runner, stride, &mut turn).inspect_err(|_| self.stop())?;
            (self.progress)(number * STRIDE + stride.len());
        }
        self.stop();
        Ok(())
    }

    fn run_stride(
        &self,
        runner: &mut Runner,
        stride: &[Written],
        turn: &mut Turn<'_, C>,
    ) -> Result<(), RunError> {
        let mut waiting: Vec<_> = stride.iter().map(Written::case).collect();
        loop {
            let hopeless =
                Vec::from_iter(lock(&self.hangs).values().filter(|(_, count)| *count >= MOST_HANGS).cloned());
            let would_hang = |case: &mut RunnableCase| {
                hopeless
                    .iter()
                    .any(|(callee, _)| case.executable.calls.iter().any(|call| call.callee == *callee))
            };
            self.left_out.fetch_add(waiting.extract_if(.., would_hang).count(), Ordering::Relaxed);
            if waiting.is_empty() || runner.has_stopped() {
                return Ok(());
            }
            let ran = runner.run_batch(&waiting, 0, turn, |at, step| {
                if let Some(watch) = self.watch.as_ref().filter(|_| at.call.is_some()) {
                    lock(watch)(&waiting[at.case].name, step);
                }
            })?;
            for (case, ran) in
                waiting.drain(..ran.len()).zip(ran).filter(|(_, ran)| ran.ending == Ending::Hung)
            {
                let mut calls = case.executable.calls.into_iter().zip(ran.calls);
                if let Some((call, made)) = calls.find(|(_, made)| made.result == CallResult::Unfinished) {
                    lock(&self.hangs).entry(made.name).or_insert((call.callee, 0)).1 +=
                        if runner.was_stuck { STUCK_HANGS } else { 1 };
                }
            }
        }
    }
}
