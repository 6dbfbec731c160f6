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

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use pipeline::Consumer;

use self::campaign::Campaign;
pub use self::directory::Directory;
pub use self::error::Error;
pub use self::findings::Finding;
pub use self::settings::{Limits, Settings};
use self::signal::Observer;
pub use self::signal::Signal;
pub use self::statistics::{Origins, Statistics};
use crate::turn::{Turn, lock};
use crate::{RunnableCase, Runner};

/// One campaign, on which any number of threads can [work](Self::work).
pub struct Fuzzer<C> {
    campaign: Mutex<Campaign>,
    consumer: Mutex<C>,
    signal: Signal,
    has_own_model: bool,
    limits: Limits,
    started: Instant,
    has_stopped: AtomicBool,
}

impl<C: Consumer> Fuzzer<C> {
    /// `consumer` gets every step of every program. Only a violation that [alarms](Consumer::take_alarm) it is a finding.
    pub fn new(settings: Settings, consumer: C) -> Self {
        Self {
            signal: settings.signal,
            has_own_model: settings.model.is_some(),
            limits: settings.limits,
            campaign: Mutex::new(Campaign::new(settings)),
            consumer: Mutex::new(consumer),
            started: Instant::now(),
            has_stopped: AtomicBool::new(false),
        }
    }

    /// Runs programs until a limit is reached, or until any worker's runner stops or fails. `progress` is called after each
    /// batch.
    pub fn work(&self, runner: &mut Runner, mut progress: impl FnMut(Statistics)) -> Result<(), Error> {
        let mut has_work = true;
        while has_work && !self.has_stopped.load(Ordering::Relaxed) {
            has_work = self.run_batch(runner).inspect_err(|_| self.stop())?;
            progress(self.statistics());
        }
        Ok(())
    }

    /// The consumer, which no worker can use until the result is dropped.
    pub fn consumer(&self) -> impl Consumer {
        Turn::at(&self.consumer)
    }

    /// Makes every worker return after its batch.
    pub fn stop(&self) {
        self.has_stopped.store(true, Ordering::Relaxed);
    }

    /// Says whether anything ran.
    fn run_batch(&self, runner: &mut Runner) -> Result<bool, Error> {
        let tasks = {
            let mut campaign = lock(&self.campaign);
            let room = self.room(&campaign);
            campaign.next_batch(room)?
        };
        let cases: Vec<_> = tasks.iter().map(|task| RunnableCase::new("fuzz", &task.program)).collect();
        let mut observer = Observer::new(self.signal, tasks.iter().map(|task| task.program.calls().len()));
        let mut turn = Turn::at(&self.consumer);
        let ran = runner.run_watching(&cases, &mut turn, |at, step| match at.ruling {
            Some(ruling) => observer.watch_ruling(at, step, ruling),
            None if self.has_own_model => {}
            None => observer.watch(at, step),
        })?;
        for (case, violation) in runner.take_incidents() {
            observer.observations[case].violation.get_or_insert(violation);
        }
        drop(turn);
        observer.finish(&ran);
        let mut campaign = lock(&self.campaign);
        campaign.goals.reach(&observer.guards);
        for ((task, observation), case) in tasks.into_iter().zip(observer.observations).zip(&ran) {
            campaign.absorb(task, &observation, case)?;
        }
        if runner.has_stopped() {
            self.stop();
        }
        Ok(!ran.is_empty())
    }

    /// How many more programs the limits allow.
    fn room(&self, campaign: &Campaign) -> u64 {
        let Limits { duration, runs, findings } = self.limits;
        let is_over = duration.is_some_and(|duration| self.started.elapsed() >= duration)
            || findings.is_some_and(|findings| campaign.findings.all.len() >= findings);
        if is_over { 0 } else { runs.unwrap_or(u64::MAX).saturating_sub(campaign.runs()) }
    }

    /// How far it has come.
    pub fn statistics(&self) -> Statistics {
        lock(&self.campaign).statistics(self.started)
    }

    /// The findings in the order of their names, and the consumer.
    pub fn finish(self) -> Result<(Vec<Finding>, C), Error> {
        let findings = self.campaign.into_inner().unwrap_or_else(PoisonError::into_inner).finish()?;
        Ok((
            findings.all.into_values().collect(),
            self.consumer.into_inner().unwrap_or_else(PoisonError::into_inner),
        ))
    }
}
