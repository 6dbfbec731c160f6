//! `kverdict check`.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use binding::Feed;
use pipeline::{Error, Files, Invariants, LiveRun, Run, SavedTrace, Store, Target, Window};
use rayon::iter::{ParallelBridge, ParallelIterator};
use support::escape::Quoted;

use crate::acceptance::offers;
use crate::clashes::refuse_numbered_files;
use crate::collector::Collector;
use crate::evidence::IdleScopeOption;
use crate::output::{HELP_WHILE_TRACING, Stream};
use crate::parsers::parse_seconds;
use crate::reporting::ReportOptions;
use crate::reproducers::reproduce_from_trace;
use crate::status::Status;
use crate::target::{ContentsOption, RemountOption, TargetOptions};

#[derive(clap::Args)]
#[command(mut_arg("remount", |remount| remount.requires("scope").conflicts_with("running")))]
#[command(mut_arg("output", |output| output.help(HELP_WHILE_TRACING)))]
pub struct Options {
    /// Saved traces to judge into one report, or - for standard input
    #[arg(value_name = "TRACE")]
    traces: Vec<PathBuf>,

    /// The command to run and judge
    #[arg(last = true)]
    command: Vec<OsString>,

    /// A tree that only traced tasks change: it is read whole, and judged strictly on any filesystem
    #[arg(long, value_name = "DIR")]
    scope: Vec<PathBuf>,

    #[command(flatten)]
    contents: ContentsOption,

    #[command(flatten)]
    remount: RemountOption,

    #[command(flatten)]
    idle_scope: IdleScopeOption,

    /// Also save the trace
    #[arg(long, value_name = "TRACE")]
    save: Option<PathBuf>,

    /// With --save: keep the trace in memory, and save at least this many seconds before each violation,
    /// to TRACE, TRACE.1...
    #[arg(long, value_name = "SECS", value_parser = parse_seconds, requires = "save")]
    last: Option<Duration>,

    /// Make a minimal program for each finding from the saved trace, by reruns in a new directory in DIR
    #[arg(long, value_name = "DIR", conflicts_with_all = ["last", "model"])]
    reproduce_in: Option<PathBuf>,

    /// Check the model's own invariants after each call, which is slow
    #[arg(long)]
    invariants: bool,

    #[command(flatten)]
    report: ReportOptions,

    /// With --model: judge this model trace in JSON Lines, or - for standard input, and no calls
    #[arg(long, value_name = "FILE", requires = "model", help_heading = "Your own model")]
    events: Option<PathBuf>,

    /// With --model: a shell command that reads the operations as JSON Lines, and writes the model's events
    #[arg(long, value_name = "CMD", requires = "model", conflicts_with_all = ["events", "last"], help_heading = "Your own model")]
    mediator: Option<String>,

    /// The mediator has hung if it reads nothing for this long, or takes this long to end after its input
    #[arg(long, value_name = "SECS", default_value = "30", value_parser = parse_seconds, requires = "mediator", help_heading = "Your own model")]
    mediator_timeout: Duration,

    #[command(flatten)]
    target: TargetOptions,
}

enum Source<'a> {
    Saved(&'a [PathBuf]),
    Live(Target),
    Events(&'a Path),
}

pub fn run(options: &Options) -> Result<Status> {
    let source = options.source()?;
    let rerun = options
        .reproduce_in
        .as_deref()
        .map(|directory| Ok::<_, anyhow::Error>((options.one_trace()?, directory)))
        .transpose()?;
    let inputs: Vec<_> = options.traces.iter().chain(&options.events).map(PathBuf::as_path).collect();
    let stream = if let Source::Live(target) = &source { Stream::beside(target) } else { Stream::Stdout };
    let feed =
        if options.events.is_some() || options.mediator.is_some() { Feed::Events } else { Feed::Calls };
    let mut reporting = options.report.open_for(feed, &inputs, &[options.save.as_deref()], stream)?;
    reporting.demands = options.idle_scope.added_to(reporting.demands);
    let mut collector = reporting.collector();
    let features = offers(&reporting.acceptance.profile, &[]);
    options
        .mediator
        .iter()
        .try_for_each(|command| collector.start_mediator(command, options.mediator_timeout))?;
    let run = options.judge(&source, &features, &mut collector)?;
    let failure = collector.finish_mediator()?;
    let mut judged = collector.finish(run);
    judged.findings.evidence.gaps.extend(failure);
    if let Some((trace, directory)) = rerun {
        // The report is worth more than its programs.
        let made = reproduce_from_trace(trace, directory, features, &mut judged.findings);
        made.unwrap_or_else(|error| log::error!("{error}"));
    }
    reporting.deliver(judged)
}

impl Options {
    fn source(&self) -> Result<Source<'_>> {
        let is_live = self.target.is_used() || !self.command.is_empty();
        if let Some(path) = &self.events {
            ensure!(
                !is_live && self.traces.is_empty() && self.scope.is_empty() && self.save.is_none(),
                "--events is judged by itself; give no command, trace, target, --scope or --save beside it"
            );
            return Ok(Source::Events(path));
        }
        let Some(trace) = self.traces.first() else {
            ensure!(
                is_live,
                "there is nothing to check; give `-- COMMAND`, a saved trace, -p, --cgroup or --all"
            );
            ensure!(
                self.report.acceptance.profile.is_none() || !self.scope.is_empty(),
                "--profile is about the filesystem of a scope; give --scope"
            );
            return Ok(Source::Live(self.target.target(&self.command)?));
        };
        ensure!(
            !is_live && self.scope.is_empty() && self.save.is_none(),
            "{} is taken as a saved trace, which needs no target, --scope or --save; put `--` before a command",
            Quoted(trace)
        );
        ensure!(
            !self.contents.no_contents,
            "{} is judged with the calls that it has; give --no-contents when you record it",
            Quoted(trace)
        );
        Ok(Source::Saved(&self.traces))
    }

    /// The file from which the run can be read again.
    fn one_trace(&self) -> Result<&Path> {
        match (&self.traces[..], &self.save) {
            ([trace], _) | ([], Some(trace)) if trace != "-" => Ok(trace),
            _ => bail!("--reproduce-in needs the trace in one file; give one saved trace, or --save"),
        }
    }

    fn judge(
        &self,
        source: &Source<'_>,
        features: &[trace::Offer],
        collector: &mut Collector<'_>,
    ) -> Result<Run> {
        let invariants = if self.invariants { Invariants::Checked } else { Invariants::Trusted };
        Ok(match source {
            Source::Events(path) => collector.judge_events(path).map(|()| Run::default())?,
            Source::Saved(paths) => judge_traces(paths, collector, invariants, self.mediator.is_some())?,
            Source::Live(target) => {
                let (monitor, scopes, store) =
                    (self.target.monitor_for(&self.contents), &self.scope, self.store()?);
                pipeline::judge_live(
                    LiveRun {
                        target,
                        monitor,
                        scopes,
                        features,
                        remount: self.remount.get().as_ref(),
                        store,
                        needs_store: false,
                        invariants,
                    },
                    collector,
                )?
            }
        })
    }

    fn store(&self) -> Result<Option<Box<dyn Store>>> {
        let Some(path) = &self.save else { return Ok(None) };
        let Some(length) = self.last else { return Ok(Some(Box::new(Files::create(path, None)?))) };
        refuse_numbered_files(path, &self.scope)?;
        Ok(Some(Box::new(Window::create(path, length)?)))
    }
}

/// Each trace that is being judged has a machine of its own in memory.
const MOST_AT_ONCE: usize = 8;

/// Judges files on all processors. The report, and the error if there is one, are as if they were judged in turn.
fn judge_traces(
    paths: &[PathBuf],
    collector: &mut Collector<'_>,
    invariants: Invariants,
    has_mediator: bool,
) -> Result<Run> {
    let judge =
        |path, collector: &mut Collector<'_>| Ok(pipeline::judge_saved(open(path)?, collector, invariants)?);
    // A pipe may wait for an earlier one, or for ever, and the user's mediator takes one trace at a time.
    if has_mediator || paths.len() == 1 || paths.iter().any(|path| path == "-" || !path.is_file()) {
        return paths
            .iter()
            .try_fold(Run::default(), |before, path| Ok(before.joined(judge(path, collector)?)));
    }
    let threads = thread::available_parallelism()?.get().min(MOST_AT_ONCE);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
    let has_failed = AtomicBool::new(false);
    let mut runs: Vec<(usize, Result<Run>)> = collector.with_branches(|branches| {
        let tasks =
            paths.iter().take_while(|_| !has_failed.load(Ordering::Relaxed)).enumerate().zip(branches);
        let runs = tasks.par_bridge().map(|((number, path), mut branch)| (number, judge(path, &mut branch)));
        pool.install(|| {
            runs.inspect(|run| _ = has_failed.fetch_or(run.1.is_err(), Ordering::Relaxed)).collect()
        })
    });
    runs.sort_by_key(|run| run.0);
    runs.into_iter().try_fold(Run::default(), |before, run| Ok(before.joined(run.1?)))
}

/// Opens a trace. If it is missing, the user may have meant a command and left out `--`.
fn open(path: &Path) -> Result<SavedTrace> {
    SavedTrace::open(path).map_err(|error| match &error {
        Error::Open { cause, .. } if cause.kind() == ErrorKind::NotFound => {
            anyhow!("{error}, or put `--` before a command")
        }
        _ => error.into(),
    })
}
