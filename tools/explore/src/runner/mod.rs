//! Runs programs in the sandbox, and has the model judge them.

mod announcement;
mod attribution;
mod case;
mod pristine;
mod recovery;
mod watcher;

use std::path::PathBuf;
use std::time::Duration;

use mediator::{Step, Violation};
use pipeline::{Batches, Closing, Consumer, Invariants, Remount, RemountError, Run, Store};
use trace::{Offer, Pid};
use workload::sandbox::{self, Execution, Library, Sandbox};

pub use self::announcement::{Announced, announce_batches};
pub use self::case::RunnableCase;
use self::pristine::Pristine;
use self::recovery::Ran;
pub use self::watcher::At;
use self::watcher::Watcher;

/// A batch ends at this many cases or calls. Its records are kept in memory until it has.
const BATCH_CASES: usize = 256;
const BATCH_CALLS: usize = 20_000;

/// Each sandbox's probes see the calls of all, so more would gain little.
const MOST_USUAL_JOBS: usize = 8;

/// How many sandboxes are best run at once on a private tmpfs each, if it takes `per_processor` to keep a processor busy. If
/// someone listens to the batches, it is one, so that a crash can be put down to the last batch.
pub fn usual_jobs(per_processor: usize) -> usize {
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    if announcement::is_heard() { 1 } else { (per_processor * processors).min(MOST_USUAL_JOBS) }
}

/// Where and how cases run.
pub struct RunnerOptions {
    /// They run in a new directory inside this one, or else on a private tmpfs.
    pub directory: Option<PathBuf>,
    /// What unmounts that directory's filesystem and mounts it again, after each batch and before its closing scan.
    pub remount: Option<Remount>,
    /// A case has hung when none of its calls has returned for this long.
    pub patience: Duration,
    /// No case waits for anything, so one that hangs is an incident.
    pub hangs_are_faults: bool,
    /// Where the trace goes, if anywhere.
    pub store: Option<Box<dyn Store>>,
    /// Whether the machine's invariants are checked.
    pub invariants: Invariants,
    /// Whether reads and writes are traced.
    pub contents: bool,
    /// The libraries whose functions they call.
    pub libraries: Vec<Library>,
    /// A library whose functions take the place of any others.
    pub preload: Option<PathBuf>,
}

impl Default for RunnerOptions {
    fn default() -> Self {
        Self {
            directory: None,
            remount: None,
            patience: Duration::from_secs(5),
            hangs_are_faults: false,
            store: None,
            invariants: Invariants::Trusted,
            contents: true,
            libraries: Vec::new(),
            preload: None,
        }
    }
}

/// Why cases cannot be run. `Display` gives the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// The sandbox failed.
    #[error(transparent)]
    Sandbox(#[from] sandbox::Error),
    /// Tracing, scanning or storing did.
    #[error(transparent)]
    Pipeline(#[from] pipeline::Error),
    /// The remount did.
    #[error(transparent)]
    Remount(#[from] RemountError),
}

/// A sandbox under the monitor. The executable's `main` must begin with [`sandbox::serve_if_asked`].
pub struct Runner {
    // Fields are dropped in order. The sandbox must go first, so that signals stay caught until its directory
    // is removed.
    sandbox: Sandbox,
    batches: Batches,
    options: RunnerOptions,
    has_run: bool,
    /// The last batch ended in a case that could not be killed.
    pub(crate) was_stuck: bool,
    is_interrupted: bool,
    /// Why no more cases can run, unless a signal is why.
    stopped_by: Option<String>,
    /// Set when all the cases that count have had their turn, with why some did not run.
    conclusion: Option<Option<String>>,
    incidents: Vec<(usize, Violation)>,
}

impl Runner {
    /// Starts the sandbox and loads the probes.
    pub fn start(mut options: RunnerOptions) -> Result<Self, RunError> {
        let resolve = |path: PathBuf| {
            support::output::destination::resolve_directory(&path)
                .map_err(|cause| sandbox::Error::Directory { path, cause })
        };
        options.directory = options.directory.map(resolve).transpose()?;
        // The dynamic linker only warns if it cannot preload a library. Loading it as an ordinary library too
        // turns that into an error.
        let preloaded =
            options.preload.clone().map(|path| Library { path, functions: Vec::new(), origin: None });
        options.libraries.extend(preloaded);
        let sandbox = Sandbox::launch(options.preload.as_deref(), options.patience)?;
        let batches =
            Batches::attach(Pid(sandbox.pid()), options.contents, options.store.take(), options.invariants)?;
        let mut runner = Self {
            sandbox,
            batches,
            options,
            has_run: false,
            was_stuck: false,
            is_interrupted: false,
            stopped_by: None,
            conclusion: None,
            incidents: Vec::new(),
        };
        runner.sandbox.set_up(runner.options.directory.as_deref(), &runner.options.libraries)?;
        Ok(runner)
    }

    /// Whether a case can use the filesystem after it has changed its user.
    pub fn admits_others(&self) -> bool {
        self.sandbox.admits_others()
    }

    /// Has later cases judged by what their filesystem offers.
    pub fn set_features(&mut self, features: Vec<Offer>) {
        self.batches.set_features(features);
    }

    /// Runs cases in order, and gives what came of each, or of fewer if it [has stopped](Self::has_stopped).
    /// Each batch costs some milliseconds, so give it many at a time.
    pub fn run(
        &mut self,
        cases: &[RunnableCase],
        consumer: &mut impl Consumer,
    ) -> Result<Vec<trace::Case>, RunError> {
        self.run_watching(cases, consumer, |_, _| ())
    }

    /// Also shows `watch` each step that is judged, with what it belongs to.
    pub fn run_watching(
        &mut self,
        cases: &[RunnableCase],
        consumer: &mut impl Consumer,
        mut watch: impl FnMut(At, &Step<'_>),
    ) -> Result<Vec<trace::Case>, RunError> {
        let mut results = Vec::with_capacity(cases.len());
        self.incidents.clear();
        while results.len() < cases.len() && !self.has_stopped() {
            results.extend(self.run_batch(&cases[results.len()..], results.len(), consumer, &mut watch)?);
        }
        Ok(results)
    }

    /// Runs as many of the cases as make one batch. The first has the index `first`.
    ///
    /// Once a case has run, a failure of the sandbox or of its filesystem only stops the runner, so that there is a report.
    pub(crate) fn run_batch(
        &mut self,
        cases: &[RunnableCase],
        first: usize,
        consumer: &mut impl Consumer,
        watch: impl FnMut(At, &Step<'_>),
    ) -> Result<Vec<trace::Case>, RunError> {
        let mut ran = Vec::new();
        match self.try_batch(next_batch(cases), first, consumer, watch, &mut ran) {
            Err(error @ RunError::Pipeline(pipeline::Error::Write(_))) => return Err(error),
            Err(error) if self.has_run => self.stopped_by = Some(error.to_string()),
            other => other?,
        }
        Ok(ran)
    }

    /// `ran` gets the cases as soon as they are judged.
    fn try_batch(
        &mut self,
        batch: &[RunnableCase],
        first: usize,
        consumer: &mut impl Consumer,
        watch: impl FnMut(At, &Step<'_>),
        ran: &mut Vec<trace::Case>,
    ) -> Result<(), RunError> {
        announcement::announce(batch);
        let opening = self.batches.open()?;
        let (Some(executions), Some(records)) = (self.execute(batch)?, self.batches.records()?) else {
            self.is_interrupted = true;
            return Ok(());
        };
        let (records, cases) = attribution::mark(batch, &executions, records);
        let pristine = Pristine::among(&records, batch, &executions);
        let sandbox = &mut self.sandbox;
        let closing = match self.options.remount.as_ref().zip(self.options.directory.as_ref()) {
            _ if sandbox.is_stuck() => Closing::Nothing,
            Some((remount, directory)) => {
                Closing::Remount(move || Ok::<_, RunError>(sandbox.aside(|| remount.run(&[directory]))??))
            }
            None => Closing::Scan,
        };
        let mut watcher = Watcher::new(consumer, watch, &cases, first);
        self.batches.judge(opening, records, |question| pristine.answer(question), closing, &mut watcher)?;
        self.incidents.append(&mut watcher.incidents);
        (self.has_run, self.was_stuck, *ran) = (true, self.sandbox.is_stuck(), cases);
        self.recover(Ran { cases: ran, first }, consumer)
    }

    /// What `work` runs is in neither the trace nor the summary.
    pub(crate) fn aside<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let paused = self.batches.pause();
        let result = work(self);
        self.batches.resume(paused);
        result
    }

    /// Like [`Self::aside`], and with no remount.
    pub(crate) fn briefly<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (remount, has_run) = (self.options.remount.take(), self.has_run);
        let result = self.aside(work);
        (self.options.remount, self.has_run) = (remount, has_run);
        result
    }

    /// `None` if the tracing has stopped meanwhile.
    fn execute(&mut self, batch: &[RunnableCase]) -> Result<Option<Vec<Execution>>, RunError> {
        self.sandbox.submit(batch.iter().map(|case| &case.executable), self.options.hangs_are_faults)?;
        loop {
            let executions = self.sandbox.collect()?;
            if executions.is_some() || self.batches.has_stopped() {
                return Ok(executions);
            }
        }
    }

    /// The incidents of the last run that alarmed its consumer or ended the filesystem, each with the index of its case.
    pub fn take_incidents(&mut self) -> Vec<(usize, Violation)> {
        std::mem::take(&mut self.incidents)
    }

    /// Whether SIGINT, SIGTERM or SIGHUP has come, or the filesystem cannot be used. No more cases run then.
    pub fn has_stopped(&self) -> bool {
        self.is_interrupted || self.stopped_by.is_some()
    }

    /// Says that all cases have had their turn, so that the run is whole whatever stops the runner from now on. `lack`
    /// says why it is not whole even so.
    pub fn conclude(&mut self, lack: Option<String>) {
        if !self.has_stopped() {
            self.conclusion.get_or_insert(lack);
        }
    }

    /// Takes in the summary of a runner that has had a share of the cases. If that one has stopped, so has this.
    pub(crate) fn absorb(&mut self, mut other: Run) {
        self.is_interrupted |= other.was_interrupted;
        self.stopped_by = self.stopped_by.take().or(other.stopped_by.take());
        self.batches.absorb(other);
    }

    /// What later cases are judged by.
    pub(crate) fn features(&self) -> &[Offer] {
        self.batches.features()
    }

    /// Ends the sandbox, removes its directory, and returns the summary of the run.
    pub fn finish(self) -> Result<Run, RunError> {
        drop(self.sandbox);
        Ok(match self.conclusion {
            Some(lack) => self.batches.finish(false, lack),
            None => self.batches.finish(self.is_interrupted, self.stopped_by),
        }?)
    }
}

fn next_batch(cases: &[RunnableCase]) -> &[RunnableCase] {
    let mut calls = 0;
    let fits = |case: &&RunnableCase| {
        calls += case.executable.calls.len();
        calls <= BATCH_CALLS
    };
    &cases[..cases.iter().take(BATCH_CASES).take_while(fits).count().max(1)]
}
