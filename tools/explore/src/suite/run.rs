//! Runs the cases of the suite, and leaves out those that would only hang again.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{iter, panic, thread};

use mediator::Step;
use pipeline::Consumer;
use trace::{CallResult, Ending};
use workload::executable::{Callee, Pseudo};

use super::Written;
use crate::turn::lock;
use crate::{RunError, RunnableCase, Runner, RunnerOptions};

/// Up to this many cases are made ready at a time, and go to one runner.
const STRIDE: usize = 256;
/// A pause takes about as long as this many cases. Strides of equal length in time let the runners end together.
const PAUSE_IN_CASES: usize = 32;

/// Each hang takes seconds, so a call is given up when it has hung in this many cases. One that cannot be killed takes
/// longer and stays for good, so it counts for several.
const MOST_HANGS: u32 = 10;
const STUCK_HANGS: u32 = 5;

/// Gets each step of a case's own calls, with the case's name.
type Watch<'a> = dyn FnMut(&str, &Step<'_>) + Send + 'a;

/// Runs cases until a runner stops. A further runner is started with each of `helpers`. Each stride of cases is judged into the
/// next of `consumers`, of which there must be no end. `progress` gets the number of cases that have been dealt with. The result
/// says why some were left out, if any were.
pub fn run(
    runner: &mut Runner,
    helpers: impl Iterator<Item = impl FnOnce() -> RunnerOptions + Send>,
    cases: &[Written],
    consumers: impl Iterator<Item = impl Consumer> + Send,
    watch: Option<&mut Watch<'_>>,
    progress: impl Fn(usize) + Sync,
) -> Result<Option<String>, RunError> {
    let (hangs, done, left_out, has_stopped) = Default::default();
    let needed = helpers.take(strides(cases).skip(1).count());
    let (strides, watch) = (Mutex::new(strides(cases).zip(consumers)), watch.map(Mutex::new));
    let shared = Shared { strides, watch, progress: &progress, hangs, done, left_out, has_stopped };
    let features = runner.features().to_vec();
    let help = |options: RunnerOptions| {
        let mut helper = Runner::start(options).inspect_err(|_| shared.stop())?;
        helper.set_features(features.clone());
        shared.work(&mut helper)?;
        helper.finish()
    };
    thread::scope(|scope| {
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

fn strides(mut rest: &[Written]) -> impl Iterator<Item = &[Written]> {
    iter::from_fn(move || {
        let mut length = 0;
        let fits = |case: &&Written| {
            length += 1 + PAUSE_IN_CASES * case.text.matches(Pseudo::Pause.name()).count();
            length <= STRIDE
        };
        rest.split_off(..rest.iter().take_while(fits).count().max(1))
    })
}

/// Runs cases once more, outside the trace and the summary.
pub fn run_again(
    runner: &mut Runner,
    helpers: impl Iterator<Item = impl FnOnce() -> RunnerOptions + Send>,
    cases: &[Written],
    consumers: impl Iterator<Item = impl Consumer> + Send,
    progress: impl Fn(usize) + Sync,
) -> Result<(), RunError> {
    runner.aside(|runner| run(runner, helpers, cases, consumers, None, progress).map(drop))
}

/// What the runners share.
struct Shared<'a, S, W> {
    /// The strides that no runner has taken, each with its consumer.
    strides: Mutex<S>,
    watch: Option<Mutex<W>>,
    progress: &'a (dyn Fn(usize) + Sync),
    /// How often each call has hung, by its name.
    hangs: Mutex<BTreeMap<String, (Callee, u32)>>,
    done: AtomicUsize,
    left_out: AtomicUsize,
    has_stopped: AtomicBool,
}

impl<'c, C: Consumer, S: Iterator<Item = (&'c [Written], C)>, W: FnMut(&str, &Step<'_>)> Shared<'_, S, W> {
    fn stop(&self) {
        self.has_stopped.store(true, Ordering::Relaxed);
    }

    /// Takes one stride after another, until none is left or some runner has stopped.
    fn work(&self, runner: &mut Runner) -> Result<(), RunError> {
        while !runner.has_stopped() && !self.has_stopped.load(Ordering::Relaxed) {
            let Some((stride, mut consumer)) = lock(&self.strides).next() else { return Ok(()) };
            self.run_stride(runner, stride, &mut consumer).inspect_err(|_| self.stop())?;
            (self.progress)(self.done.fetch_add(stride.len(), Ordering::Relaxed) + stride.len());
        }
        self.stop();
        Ok(())
    }

    fn run_stride(&self, runner: &mut Runner, stride: &[Written], consumer: &mut C) -> Result<(), RunError> {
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
            let ran = runner.run_batch(&waiting, 0, consumer, |at, step| {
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
