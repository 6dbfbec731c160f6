//! The options and the report that every judging command shares.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow};
use explore::RunnerOptions;
use model::CoverageCounter;
use pipeline::{Audience, Files, Invariants, Store};
use report::check::{Format, Report, Verdict, Waivers};

use crate::collector::{Collector, Judged};
use crate::input::read_text;
use crate::output::{Output, Stream, refuse_overwriting};
use crate::status::Status;
use crate::target::parse_seconds;

#[derive(clap::Args)]
pub struct ReportOptions {
    /// Write which guards the calls exercised, for `kverdict coverage`
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,

    /// A TOML file of known violations, which are counted but do not fail the check
    #[arg(long, value_name = "FILE")]
    waivers: Option<PathBuf>,

    /// Be inconclusive if a waiver covers no violation
    #[arg(long, requires = "waivers")]
    fail_on_unused_waivers: bool,

    /// Be inconclusive if less than this share is judged: of all calls, of those with a path, or of
    /// those that change state
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    min_judged: Option<f64>,

    /// How to write the report
    #[arg(long, value_enum, default_value = "text")]
    format: ReportFormat,

    /// Write the report to FILE. Otherwise to standard output, or to standard error if a command is traced
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReportFormat {
    Text,
    Json,
    Junit,
    Ktap,
}

/// For the commands that run programs in the sandbox.
#[derive(clap::Args)]
pub struct SandboxOptions {
    /// Test the filesystem of DIR, in a new directory there that is removed afterwards. Otherwise a private
    /// tmpfs
    #[arg(long, value_name = "DIR")]
    pub dir: Option<PathBuf>,

    /// Also save the trace
    #[arg(long, value_name = "TRACE")]
    pub save: Option<PathBuf>,

    /// A program has hung when none of its calls returns for this long
    #[arg(long, value_name = "SECS", value_parser = parse_seconds)]
    pub timeout: Option<Duration>,

    /// Check the model's own invariants after each call, which is slow
    #[arg(long)]
    invariants: bool,
}

impl SandboxOptions {
    pub fn runner_options(&self) -> Result<RunnerOptions> {
        let store = self.save.as_deref().map(|path| Files::create(path, None)).transpose()?;
        let defaults = RunnerOptions::default();
        Ok(RunnerOptions {
            directory: self.dir.clone(),
            patience: self.timeout.unwrap_or(defaults.patience),
            store: store.map(|files| Box::new(files) as Box<dyn Store>),
            invariants: if self.invariants { Invariants::Checked } else { Invariants::Trusted },
            ..defaults
        })
    }
}

/// The waivers and the open outputs of a report that is yet to be made.
pub struct Reporting<'a> {
    options: &'a ReportOptions,
    waivers: Waivers,
    output: Output,
    coverage_file: Option<Output>,
}

impl ReportOptions {
    /// Finds any fault in the options before work is done. The command has these other inputs and outputs.
    pub fn open(&self, inputs: &[&Path], outputs: &[Option<&Path>], stream: Stream) -> Result<Reporting<'_>> {
        let inputs: Vec<_> = inputs.iter().copied().chain(self.waivers.as_deref()).collect();
        refuse_overwriting(
            &inputs,
            &[&[self.output.as_deref()], outputs, &[self.coverage.as_deref()]].concat(),
        )?;
        let open = |path| Output::open(path, stream, Audience::Usual);
        Ok(Reporting {
            options: self,
            waivers: self.waivers.as_deref().map(read_waivers).transpose()?.unwrap_or_default(),
            output: open(self.output.as_deref())?,
            coverage_file: self.coverage.as_deref().map(|path| open(Some(path))).transpose()?,
        })
    }
}

impl Reporting<'_> {
    pub fn waivers(&self) -> &Waivers {
        &self.waivers
    }

    pub fn collector(&self) -> Collector<'_> {
        Collector::new(&self.waivers, self.coverage_file.is_some().then(CoverageCounter::default))
    }

    /// Writes the report and the coverage, and gives the exit status.
    pub fn deliver(self, judged: Judged) -> Result<Status> {
        let (Judged { findings, coverage, store_failed }, options) = (judged, self.options);
        let mut report = Report::new(&findings, &self.waivers, options.min_judged.unwrap_or(0.0));
        if options.fail_on_unused_waivers {
            report.doubt_unused_waivers();
        }
        // Each result is written even if the other cannot be, and a reader that leaves changes no verdict.
        let reported = self.output.deliver(|out| report.write(out, options.format.into()));
        let covered = self.coverage_file.zip(coverage).map(|(file, counter)| {
            file.deliver(|out| report::coverage::write_json(out, &counter.coverage()))
        });
        if let Some(error) = [reported]
            .into_iter()
            .chain(covered)
            .filter_map(Result::err)
            .find(|error| !error.is_closed_pipe())
        {
            return Err(error.into());
        }
        Ok(match report.verdict() {
            Verdict::Violation => Status::Violation,
            _ if store_failed => Status::BadInput,
            Verdict::Inconclusive => Status::Inconclusive,
            Verdict::Conforms if findings.workload_failed() => Status::CommandFailed,
            Verdict::Conforms => Status::Success,
        })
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

pub fn read_waivers(path: &Path) -> Result<Waivers> {
    read_text(path, "waiver file")?
        .parse()
        .map_err(|problem| anyhow!("in the waiver file {path:?}, {problem}"))
}

fn parse_percent(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok().filter(|percent| (0.0..=100.0).contains(percent));
    percent.ok_or("give a number from 0 to 100")
}
