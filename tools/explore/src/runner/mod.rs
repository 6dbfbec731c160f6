//! Runs programs in the sandbox, and has the model judge them.

mod announcement;
mod attribution;
mod case;
mod pristine;

use std::path::PathBuf;
use std::time::Duration;

use mediator::{ModelTraceConsumer, Notice, Step};
use pipeline::{Batches, Consumer, Invariants, Remount, RemountError, Run, Store};
use rustc_hash::FxHashMap;
use trace::{Pid, Seq};
use workload::sandbox::{self, Execution, Library, Sandbox};

pub use self::announcement::{Announced, announce_batches};
pub use self::case::RunnableCase;
use self::pristine::Pristine;

/// A batch ends at this many cases or calls. Its records are kept in memory until it has.
const BATCH_CASES: usize = 256;
const BATCH_CALLS: usize = 20_000;

/// Where and how cases run.
pub struct RunnerOptions {
    /// They run in a new directory inside this one, or else on a private tmpfs.
    pub directory: Option<PathBuf>,
    /// What unmounts that directory's filesystem and mounts it again, after each batch and before its closing scan.
    pub remount: Option<Remount>,
    /// A case has hung when none of its calls has returned for this long.
    pub patience: Duration,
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

/// What a step of the model belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct At {
    /// Which of the cases that were given, from 0.
    pub case: usize,
    /// Which of its calls, from 0. `None` for the executor's own calls, those that a function or a
    /// pseudo-call makes (but for a mapped read or write), and the closing scan.
    pub call: Option<usize>,
}

/// A sandbox under the monitor. The executable's `main` must begin with [`sandbox::serve_if_asked`].
pub struct Runner {
    // Fields are dropped in order. The sandbox must go first, so that signals stay caught until its directory
    // is removed.
    sandbox: Sandbox,
    batches: Batches,
    patience: Duration,
    /// The remount, and the directory that it is for.
    remount: Option<(Remount, PathBuf)>,
    is_interrupted: bool,
    /// Why the last batch's files could not be removed, if so. No further batch can run then.
    left_files: Option<RunError>,
}

impl Runner {
    /// Starts the sandbox and loads the probes.
    pub fn start(options: RunnerOptions) -> Result<Self, RunError> {
        let RunnerOptions {
            directory,
            remount,
            patience,
            store,
            invariants,
            contents,
            mut libraries,
            preload,
        } = options;
        let resolve = |path: PathBuf| {
            support::output::destination::resolve_directory(&path)
                .map_err(|cause| sandbox::Error::Directory { path, cause })
        };
        let directory = directory.map(resolve).transpose()?;
        // The dynamic linker only warns if it cannot preload a library. Loading it as an ordinary library too
        // turns that into an error.
        libraries.extend(preload.clone().map(|path| Library { path, functions: Vec::new(), origin: None }));
        let sandbox = Sandbox::launch(preload.as_deref())?;
        let batches = Batches::attach(Pid(sandbox.pid()), contents, store, invariants)?;
        let remount = remount.zip(directory.clone());
        let mut runner =
            Self { sandbox, batches, patience, remount, is_interrupted: false, left_files: None };
        runner.sandbox.set_up(directory.as_deref(), &libraries)?;
        Ok(runner)
    }

    /// Runs cases in order, and gives what came of each, or of fewer if it [is interrupted](Self::is_interrupted).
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
        while results.len() < cases.len() && !self.is_interrupted {
            self.left_files.take().map_or(Ok(()), Err)?;
            let batch = next_batch(&cases[results.len()..]);
            announcement::announce(batch);
            let opening = self.batches.open()?;
            let (Some(executions), Some(records)) = (self.execute(batch)?, self.batches.records()?) else {
                self.is_interrupted = true;
                break;
            };
            let (records, ran) = attribution::mark(batch, &executions, records);
            let pristine = Pristine::among(&records, batch, &executions);
            let numbers = ran.iter().map(|case| case.directory.as_str()).zip(results.len()..).collect();
            let mut watcher =
                Watcher { consumer, watch: &mut watch, numbers, case: None, calls: Default::default() };
            let remount = self.remount.as_ref().map(|(remount, directory)| {
                let sandbox = &mut self.sandbox;
                move || Ok::<_, RunError>(sandbox.aside(|| remount.run(&[directory]))??)
            });
            self.batches.judge(
                opening,
                records,
                |question| pristine.answer(question),
                remount,
                &mut watcher,
            )?;
            self.left_files = self.sandbox.clean().err().map(Into::into);
            results.extend(ran);
        }
        Ok(results)
    }

    /// `None` if the tracing has stopped meanwhile.
    fn execute(&mut self, batch: &[RunnableCase]) -> Result<Option<Vec<Execution>>, RunError> {
        self.sandbox.submit(batch.iter().map(|case| &case.executable), self.patience)?;
        loop {
            let executions = self.sandbox.collect()?;
            if executions.is_some() || self.batches.has_stopped() {
                return Ok(executions);
            }
        }
    }

    /// Why the files of the last batch could not be removed. The runner is then good only for [`Self::finish`].
    pub fn take_left_files(&mut self) -> Option<RunError> {
        self.left_files.take()
    }

    /// Whether SIGINT, SIGTERM or SIGHUP has come. No more cases run then.
    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted || self.batches.has_stopped()
    }

    /// Ends the sandbox, removes its directory, and returns the summary of the run.
    pub fn finish(self) -> Result<Run, RunError> {
        drop(self.sandbox);
        Ok(self.batches.finish(self.is_interrupted)?)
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

struct Watcher<'a, C, F> {
    consumer: &'a mut C,
    watch: F,
    /// The index of each case, by the name of its directory.
    numbers: FxHashMap<&'a str, usize>,
    case: Option<usize>,
    calls: FxHashMap<Seq, usize>,
}

impl<C: Consumer, F: FnMut(At, &Step<'_>)> ModelTraceConsumer for Watcher<'_, C, F> {
    #[inline]
    fn consume(&mut self, step: &Step<'_>) {
        self.consumer.consume(step);
        if let (Some(case), Some(judgement)) = (self.case, step.judgement()) {
            let call = judgement.call.and_then(|(operation, _)| self.calls.get(&operation.seq).copied());
            (self.watch)(At { case, call }, step);
        }
    }

    fn lost(&mut self, count: u64) {
        self.consumer.lost(count);
    }

    fn notice(&mut self, notice: Notice<'_>) {
        self.consumer.notice(notice);
    }
}

impl<C: Consumer, F: FnMut(At, &Step<'_>)> Consumer for Watcher<'_, C, F> {
    fn enter_part(&mut self, initial: &trace::Initial) {
        self.consumer.enter_part(initial);
    }

    fn enter_case(&mut self, case: Option<&trace::Case>) {
        self.consumer.enter_case(case);
        self.case = case.and_then(|case| self.numbers.get(case.directory.as_str()).copied());
        self.calls.clear();
        let calls = case.iter().flat_map(|case| case.calls.iter().enumerate());
        self.calls.extend(calls.filter_map(|(index, call)| Some((call.operation?, index))));
    }
}
