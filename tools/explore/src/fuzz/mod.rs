//! The fuzzer: it runs random programs in the sandbox, and keeps those that take the model somewhere new.

mod campaign;
mod corpus;
mod directory;
mod error;
mod findings;
mod flows;
mod goals;
mod queue;
mod settings;
mod signal;
mod statistics;
mod status;
mod turn;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use mediator::Violation;
use pipeline::{Consumer, Run};

use self::campaign::Campaign;
pub use self::directory::Directory;
pub use self::error::Error;
pub use self::findings::Finding;
pub use self::settings::{Limits, Settings};
use self::signal::Observer;
pub use self::signal::Signal;
pub use self::statistics::{Origins, Statistics};
pub use self::status::FindingStatus;
use self::turn::{Turn, lock};
use crate::{RunError, RunnableCase, Runner};

/// One campaign, on which any number of threads can [work](Self::work).
pub struct Fuzzer<'a, C> {
    campaign: Mutex<Campaign>,
    consumer: Mutex<C>,
    is_waived: &'a (dyn Fn(&Violation) -> bool + Sync),
    signal: Signal,
    limits: Limits,
    started: Instant,
    has_stopped: AtomicBool,
    /// Why the files of a batch could not be removed.
    left_files: Mutex<Option<RunError>>,
}

/// How a batch went.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Batch {
    Done,
    Empty,
    /// It was judged, but its files could not be removed.
    LeftFiles,
}

impl<'a, C: Consumer> Fuzzer<'a, C> {
    /// `consumer` gets every step of every program. A violation that `is_waived` is no finding.
    pub fn new(settings: Settings, consumer: C, is_waived: &'a (dyn Fn(&Violation) -> bool + Sync)) -> Self {
        Self {
            signal: settings.signal,
            limits: settings.limits,
            campaign: Mutex::new(Campaign::new(settings)),
            consumer: Mutex::new(consumer),
            is_waived,
            started: Instant::now(),
            has_stopped: AtomicBool::new(false),
            left_files: Mutex::new(None),
        }
    }

    /// Runs programs until a limit is reached, a signal comes or any worker fails. `start` makes a runner,
    /// and the result has the summary of each runner that was used. `progress` is called after each batch.
    ///
    /// If the filesystem refuses to remove a batch's files, the search for new faults ends. Open findings are
    /// still minimised, with a new runner for each step.
    pub fn work(
        &self,
        start: impl Fn() -> Result<Runner, RunError>,
        mut progress: impl FnMut(Statistics),
    ) -> Result<Vec<Run>, Error> {
        let (mut runs, mut work) = (Vec::new(), || -> Result<_, Error> {
            let mut runner = start()?;
            let mut batch = Batch::Done;
            while batch == Batch::Done && !self.has_stopped.load(Ordering::Relaxed) {
                batch = self.run_batch(&mut runner)?;
                progress(self.statistics());
            }
            Ok((runner.finish()?, batch))
        });
        loop {
            let (run, last) = work().inspect_err(|_| self.stop())?;
            runs.push(run);
            if last != Batch::LeftFiles {
                return Ok(runs);
            }
        }
    }

    /// Makes every worker return after its batch.
    pub fn stop(&self) {
        self.has_stopped.store(true, Ordering::Relaxed);
    }

    fn run_batch(&self, runner: &mut Runner) -> Result<Batch, Error> {
        let tasks = {
            let mut campaign = lock(&self.campaign);
            let room = self.room(&campaign);
            campaign.next_batch(room)?
        };
        let cases: Vec<_> = tasks.iter().map(|task| RunnableCase::new("fuzz", &task.program)).collect();
        let mut observer = Observer::new(self.signal, tasks.iter().map(|task| task.program.calls().len()));
        let mut turn = Turn::at(&self.consumer);
        let ran = runner.run_watching(&cases, &mut turn, |at, step| observer.watch(at, step))?;
        let batch = match runner.take_left_files() {
            Some(error) => {
                lock(&self.left_files).get_or_insert(error);
                Batch::LeftFiles
            }
            None if ran.is_empty() => Batch::Empty,
            None => Batch::Done,
        };
        drop(turn);
        observer.finish(&ran);
        let mut campaign = lock(&self.campaign);
        campaign.goals.reach(&observer.guards);
        for ((task, mut observation), case) in tasks.into_iter().zip(observer.observations).zip(&ran) {
            observation.violation.take_if(|violation| (self.is_waived)(violation));
            campaign.absorb(task, &observation, case)?;
        }
        if runner.is_interrupted() {
            self.stop();
        }
        Ok(batch)
    }

    /// How many more programs the limits allow.
    fn room(&self, campaign: &Campaign) -> u64 {
        let Limits { duration, runs, findings } = self.limits;
        let is_over = lock(&self.left_files).is_some()
            || duration.is_some_and(|duration| self.started.elapsed() >= duration)
            || findings.is_some_and(|findings| campaign.findings.all.len() >= findings);
        if is_over { 0 } else { runs.unwrap_or(u64::MAX).saturating_sub(campaign.runs()) }
    }

    /// How far it has come.
    pub fn statistics(&self) -> Statistics {
        lock(&self.campaign).statistics(self.started)
    }

    /// The findings in the order of their names, and the consumer. Files that could not be removed are an error
    /// unless there is a finding to explain them.
    pub fn finish(self) -> Result<(Vec<Finding>, C), Error> {
        let findings = self.campaign.into_inner().unwrap_or_else(PoisonError::into_inner).finish()?;
        if let Some(error) = lock(&self.left_files).take().filter(|_| findings.all.is_empty()) {
            return Err(error.into());
        }
        Ok((
            findings.all.into_values().collect(),
            self.consumer.into_inner().unwrap_or_else(PoisonError::into_inner),
        ))
    }
}
