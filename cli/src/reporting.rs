//! The options and the report that every judging command shares.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use binding::{Binding, Feed};
use model::CoverageCounter;
use report::check::{self, Acceptance, Report, Verdict};
use report::evidence::{Demands, Gap};
use support::output::Audience;

use crate::acceptance::AcceptanceOptions;
use crate::clashes::refuse_overwriting;
use crate::collector::{Collector, Judged};
use crate::evidence::DemandOptions;
use crate::output::{FormatOptions, Output, Stream, make_directory};
use crate::own_model::ModelOptions;
use crate::reproducers;
use crate::status::Status;

#[derive(clap::Args)]
pub struct ReportOptions {
    /// Write which guards the calls exercised, for `kverdict coverage`
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,

    /// Write the program of each finding into DIR, also as C
    #[arg(long, value_name = "DIR")]
    reproducers: Option<PathBuf>,

    /// End the text report with a table of how many calls of each syscall were judged
    #[arg(long)]
    table: bool,

    #[command(flatten)]
    demands: DemandOptions,

    #[command(flatten)]
    pub acceptance: AcceptanceOptions,

    #[command(flatten)]
    pub result: FormatOptions<Format>,

    #[command(flatten)]
    model: ModelOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Junit,
    Ktap,
    Html,
}

/// What is accepted, and the open outputs of a report that is yet to be made.
pub struct Reporting<'a> {
    options: &'a ReportOptions,
    pub demands: Demands,
    pub acceptance: Acceptance,
    /// The user's own model, if the verdicts are to be its.
    pub model: Option<&'static Binding>,
    output: Output,
    coverage_file: Option<Output>,
    baseline_file: Option<Output>,
    reproducers: Option<PathBuf>,
}

impl ReportOptions {
    /// Finds any fault in the options before work is done. The command has these other inputs and outputs.
    pub fn open(&self, inputs: &[&Path], outputs: &[Option<&Path>], stream: Stream) -> Result<Reporting<'_>> {
        self.open_for(Feed::Calls, inputs, outputs, stream)
    }

    /// The same, if a model of the user's is to be fed in this way.
    pub fn open_for(
        &self,
        feed: Feed,
        inputs: &[&Path],
        outputs: &[Option<&Path>],
        stream: Stream,
    ) -> Result<Reporting<'_>> {
        let mut model_files = Vec::new();
        let model = self.model.load(feed, &mut model_files)?;
        let (output, coverage) = (self.result.output.path(), self.coverage.as_deref());
        let baseline = self.acceptance.write_baseline.as_deref();
        let own_inputs: Vec<_> = self
            .demands
            .waivers
            .path()
            .into_iter()
            .chain(self.acceptance.inputs())
            .chain(model_files.iter().map(PathBuf::as_path))
            .collect();
        refuse_overwriting(
            &[inputs, &own_inputs].concat(),
            &[&[output], outputs, &[coverage, baseline]].concat(),
        )?;
        self.reproducers.iter().try_for_each(|directory| reproducers::refuse_inputs_in(directory, inputs))?;
        Ok(Reporting {
            options: self,
            model,
            demands: self.demands.demands(),
            acceptance: self.acceptance.read(self.demands.waivers.read()?)?,
            output: Output::open(output, stream, Audience::Invoker)?,
            coverage_file: Output::optional(coverage, Audience::Usual)?,
            baseline_file: Output::optional(baseline, Audience::Usual)?,
            reproducers: self.reproducers.as_deref().map(make_directory).transpose()?,
        })
    }
}

impl Reporting<'_> {
    pub fn collector(&self) -> Collector<'_> {
        let coverage = self.coverage_file.is_some().then(CoverageCounter::default);
        let mut collector = Collector::new(&self.acceptance, coverage).judging_by(self.model);
        collector.judge_start();
        collector
    }

    /// Writes the report and the other results, and gives the exit status.
    pub fn deliver(self, judged: Judged) -> Result<Status> {
        let (Judged { mut findings, coverage, store_failed }, options) = (judged, self.options);
        reproducers::add_trials(&mut findings);
        let report = Report::new(&findings, &self.acceptance, self.demands);
        // Each result is written even if another cannot be.
        let reported = self.output.deliver(|out| match options.result.format {
            Format::Text if options.table => {
                check::write_text(out, &report).and_then(|()| writeln!(out))?;
                check::write_table(out, &report)
            }
            Format::Text => check::write_text(out, &report),
            Format::Html => check::write_html(out, &report),
            Format::Json => check::write_json(out, &report),
            Format::Junit => check::write_junit(out, &report),
            Format::Ktap => check::write_ktap(out, &report),
        });
        let covered = self.coverage_file.zip(coverage).map_or(Ok(()), |(file, coverage)| {
            file.deliver(|out| report::coverage::write_json(out, &coverage))
        });
        // A baseline with cases missing would replace a whole one.
        let is_whole = !findings.evidence.gaps.iter().any(Gap::leaves_out_work);
        if self.baseline_file.is_some() && !is_whole {
            log::error!("no baseline is written, since the run stopped early");
        }
        let listed = self.baseline_file.filter(|_| is_whole).map_or(Ok(()), |file| {
            file.deliver(|out| findings.accepted.write_baseline(out, self.acceptance.baseline.as_ref()))
        });
        let saved = self.reproducers.map_or(Ok(()), |directory| reproducers::save(&findings, &directory));
        reported.and(covered).and(listed).and(saved.map_err(Into::into))?;
        Ok(match report.verdict() {
            Verdict::Violation => Status::Violation,
            _ if store_failed => Status::BadInput,
            Verdict::Inconclusive => Status::Inconclusive,
            Verdict::Conforms if findings.workload_failed() => Status::CommandFailed,
            Verdict::Conforms => Status::Success,
        })
    }
}
