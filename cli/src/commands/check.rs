//! `kverdict check`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use model::CoverageCounter;
use pipeline::{Audience, Files, Invariants, LiveRun, Run, SavedTrace, Store, Target, Window};
use report::check::{Format, Report, Verdict, Waivers};
use trace::CommandStatus;

use crate::collector::Collector;
use crate::input::read_text;
use crate::output::{Output, Stream, refuse_numbered_files, refuse_overwriting};
use crate::status::Status;
use crate::target::{TargetOptions, parse_seconds};

#[derive(clap::Args)]
pub struct Options {
    /// A saved trace to judge, or - for standard input
    trace: Option<PathBuf>,

    /// The command to run and judge
    #[arg(last = true)]
    command: Vec<OsString>,

    /// A tree that only traced tasks change: it is read whole, and judged strictly on any filesystem
    #[arg(long, value_name = "DIR")]
    scope: Vec<PathBuf>,

    /// Also save the trace
    #[arg(long, value_name = "TRACE")]
    save: Option<PathBuf>,

    /// With --save: keep the trace in memory, and save at least this many seconds before each violation,
    /// to TRACE, TRACE.1...
    #[arg(long, value_name = "SECS", value_parser = parse_seconds, requires = "save")]
    last: Option<Duration>,

    /// Write which guards the calls exercised, for `kverdict coverage`
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,

    /// A TOML file of known violations, which are counted but do not fail the check
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,

    /// Be inconclusive if less than this share is judged: of all calls, of those with a path, or of
    /// those that change state
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    min_judged: Option<f64>,

    /// Check the model's own invariants after each call, which is slow
    #[arg(long)]
    invariants: bool,

    /// How to write the report
    #[arg(long, value_enum, default_value = "text")]
    format: ReportFormat,

    /// Write the report to FILE. Otherwise to standard error if there is a command, and else to standard
    /// output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    target: TargetOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReportFormat {
    Text,
    Json,
    Junit,
    Ktap,
}

enum Source<'a> {
    Saved(&'a Path),
    Live(Target),
}

pub fn run(options: &Options) -> Result<Status> {
    let source = options.source()?;
    let inputs: Vec<_> =
        [&options.trace, &options.waivers].into_iter().flatten().map(PathBuf::as_path).collect();
    refuse_overwriting(&inputs, &[&options.output, &options.save, &options.coverage].map(Option::as_deref))?;
    let waivers = options.waivers.as_deref().map(read_waivers).transpose()?.unwrap_or_default();
    let stream = if let Source::Live(target) = &source { Stream::beside(target) } else { Stream::Stdout };
    let output = Output::open(options.output.as_deref(), stream, Audience::Usual)?;
    let open = |path| Output::open(Some(path), stream, Audience::Usual);
    let coverage_file = options.coverage.as_deref().map(open).transpose()?;

    let mut collector = Collector::new(&waivers, coverage_file.is_some().then(CoverageCounter::default));
    let run = options.judge(&source, &mut collector)?;
    let (store_failed, coverage) = (run.store_failed, collector.coverage.take());
    let findings = collector.into_findings(run);
    let report = Report::new(&findings, &waivers, options.min_judged.unwrap_or(0.0));

    // Each result is written even if the other cannot be, and a reader that leaves changes no verdict.
    let reported = output.deliver(|out| report.write(out, options.format.into()));
    let covered = coverage_file
        .zip(coverage)
        .map(|(file, counter)| file.deliver(|out| report::coverage::write_json(out, &counter.coverage())));
    if let Some(error) =
        [reported].into_iter().chain(covered).filter_map(Result::err).find(|error| !error.is_closed_pipe())
    {
        return Err(error.into());
    }
    Ok(match report.verdict() {
        Verdict::Violation => Status::Violation,
        _ if store_failed => Status::BadInput,
        Verdict::Inconclusive => Status::Inconclusive,
        Verdict::Conforms if findings.status.is_some_and(|status| status != CommandStatus::Exited(0)) => {
            Status::CommandFailed
        }
        Verdict::Conforms => Status::Success,
    })
}

impl Options {
    fn source(&self) -> Result<Source<'_>> {
        let is_live = self.target.is_used() || !self.command.is_empty();
        let Some(trace) = &self.trace else {
            ensure!(
                is_live,
                "there is nothing to check; give `-- COMMAND`, a saved trace, -p, --cgroup or --all"
            );
            return Ok(Source::Live(self.target.target(&self.command)?));
        };
        ensure!(
            !is_live && self.scope.is_empty() && self.save.is_none(),
            "{trace:?} is taken as a saved trace, which needs no target, --scope or --save; put `--` before a command"
        );
        Ok(Source::Saved(trace))
    }

    fn judge(&self, source: &Source<'_>, collector: &mut Collector<'_>) -> Result<Run> {
        let invariants = if self.invariants { Invariants::Checked } else { Invariants::Trusted };
        Ok(match source {
            Source::Saved(path) => pipeline::judge_saved(SavedTrace::open(path)?, collector, invariants)?,
            Source::Live(target) => {
                let (monitor, scopes, store) = (self.target.monitor(), &self.scope, self.store()?);
                pipeline::judge_live(
                    LiveRun { target, monitor, scopes, store, needs_store: false, invariants },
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

impl From<ReportFormat> for Format {
    fn from(format: ReportFormat) -> Self {
        match format {
            ReportFormat::Text => Self::Text,
            ReportFormat::Json => Self::Json,
            ReportFormat::Junit => Self::Junit,
            ReportFormat::Ktap => Self::Ktap,
        }
    }
}

fn read_waivers(path: &Path) -> Result<Waivers> {
    read_text(path, "waiver file")?
        .parse()
        .map_err(|problem| anyhow!("in the waiver file {path:?}, {problem}"))
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.ok_or("give a number from 0 to 100")
}
