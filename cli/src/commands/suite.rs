//! `kverdict suite`.

use std::io::Write;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use explore::suite::{self, Reducer, Selection, Shard, Written};
use explore::{Runner, RunnerOptions};
use mediator::Step;
use report::check::Profile;
use support::escape::Quoted;
use support::output::Audience;

use crate::calibration::try_features;
use crate::collector::Collector;
use crate::output::{Output, Stream};
use crate::parsers::parse_count;
use crate::progress;
use crate::reporting::ReportOptions;
use crate::reproducers::{MinimiseOption, minimise_cases};
use crate::sandbox::SandboxOptions;
use crate::status::Status;

/// How often the cases run for a baseline. Where some violations come and go, others are likely to show only rarely.
const LEAST_PASSES: u32 = 3;
const MOST_PASSES: u32 = 30;
const TIME_FOR_PASSES: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Options {
    /// Run only a small subset that has the same coverage
    #[arg(long)]
    quick: bool,

    /// Run only the cases whose names match, such as 'rename/*'. `*` matches slashes too. May be repeated
    #[arg(long, value_name = "GLOB")]
    filter: Vec<glob::Pattern>,

    /// Leave out the cases whose names match. May be repeated
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<glob::Pattern>,

    /// Run only the Ith of N equal shares. `kverdict check` merges their traces, and `kverdict coverage`
    /// their coverage
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    /// Print the names of the cases, and run nothing
    #[arg(long, group = "listing", conflicts_with_all = RUNNING)]
    list: bool,

    /// Print the program of one case, which `kverdict run` takes, and run nothing
    #[arg(long, group = "listing", conflicts_with_all = RUNNING)]
    print: bool,

    /// Write the names of the cases that added to the coverage or showed a new result
    #[arg(long, value_name = "FILE", conflicts_with = "model")]
    reduce: Option<PathBuf>,

    /// Draft a file for --profile, under which all that the filesystem lacks is meant
    #[arg(long, value_name = "FILE")]
    write_profile: Option<PathBuf>,

    /// With --write-baseline: run the cases N times, to find the violations that come and go [default: 3, and if any
    /// does, up to 30 within five minutes]
    #[arg(long, value_name = "N", value_parser = parse_count::<NonZeroU32>, requires = "write_baseline")]
    passes: Option<NonZeroU32>,

    /// How many sandboxes run at once [default: two for each processor, up to 8; one with --dir, --save or --reduce, or in a guest]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256), conflicts_with_all = ["save", "remount", "reduce"])]
    jobs: Option<u16>,

    #[command(flatten)]
    minimise: MinimiseOption,

    #[command(flatten)]
    sandbox: SandboxOptions,

    #[command(flatten)]
    report: ReportOptions,
}

/// The options that have an effect only when cases are run.
const RUNNING: [&str; 15] = [
    "jobs",
    "passes",
    "reduce",
    "write_profile",
    "MinimiseOption",
    "SandboxOptions",
    "coverage",
    "reproducers",
    "table",
    "WaiverOptions",
    "AcceptanceOptions",
    "ModelOptions",
    "min_judged",
    "format",
    "json",
];

pub fn run(options: &Options) -> Result<Status> {
    let selection = Selection {
        quick: options.quick,
        filters: options.filter.clone(),
        excluded: options.exclude.clone(),
        shard: options.shard,
    };
    if let Some(filter) = selection.idle_filter() {
        bail!("no case's name matches {}; `kverdict suite --list` prints them", Quoted(filter.as_str()));
    }
    let cases = selection.cases();
    ensure!(!cases.is_empty(), "no case is selected; leave out --quick, --shard or --exclude");
    ensure!(
        !options.print || cases.len() == 1,
        "--print takes one case, and {} are selected; give its name to --filter",
        cases.len()
    );
    if options.list || options.print {
        options.report.result.output.open(Audience::Usual)?.deliver(|out| {
            cases.iter().try_for_each(|Written { name, text }| match options.print {
                true => write!(out, "# {name}\n{text}"),
                false => writeln!(out, "{name}"),
            })
        })?;
        return Ok(Status::Success);
    }

    let outputs =
        [options.sandbox.save.as_deref(), options.reduce.as_deref(), options.write_profile.as_deref()];
    let reporting = options.report.open(&[], &outputs, Stream::Stdout)?;
    let reduced = Output::optional(options.reduce.as_deref(), Audience::Usual)?;
    let mut reduction = reduced.map(|file| (file, Reducer::default()));
    let mut collector = reporting.collector();
    let profile_file = Output::optional(options.write_profile.as_deref(), Audience::Usual)?;
    let mut runner =
        Runner::start(RunnerOptions { hangs_are_faults: true, ..options.sandbox.runner_options()? })?;
    let features = try_features(&mut runner, &reporting.acceptance.profile, &mut collector)?;
    if let Some(file) = profile_file.filter(|_| !runner.has_stopped()) {
        file.deliver(|out| Profile::write_draft(out, &features))?;
    }
    let progress = progress::bar(cases.len(), "cases")?;
    let show = |done: usize| progress.set_position(done as u64);
    let helper = || RunnerOptions { hangs_are_faults: true, ..options.sandbox.without_store() };
    // Which cases a reduction keeps depends on their order.
    let jobs = if reduction.is_some() { 1 } else { options.sandbox.jobs(options.jobs) };
    let helpers = std::iter::repeat_n(helper, jobs - 1);
    let mut watch =
        reduction.as_mut().map(|(_, reducer)| |name: &str, step: &Step<'_>| reducer.watch(name, step));
    let lack = collector.with_branches(|branches| {
        suite::run(
            &mut runner,
            helpers.clone(),
            &cases,
            branches,
            watch.as_mut().map(|watch| watch as _),
            show,
        )
    })?;
    if reporting.acceptance.writes_baseline {
        let (started, accepted) = (Instant::now(), &mut collector.findings.accepted);
        for done in 1.. {
            let is_worth_more =
                accepted.varies() && done < MOST_PASSES && started.elapsed() < TIME_FOR_PASSES;
            if !options.passes.map_or(done < LEAST_PASSES || is_worth_more, |passes| done < passes.get()) {
                break;
            }
            let mut again = Collector::new(&reporting.acceptance, None).judging_by(reporting.model);
            again.with_branches(|branches| {
                suite::run_again(&mut runner, helpers.clone(), &cases, branches, show)
            })?;
            if runner.has_stopped() {
                break;
            }
            accepted.add_pass(&again.findings.accepted);
        }
    }
    runner.conclude(lack);
    let written = |name: &String| cases.iter().find(|case| case.name == *name).map(Written::program);
    minimise_cases(&mut runner, written, &mut collector.findings, &reporting, options.minimise.limit)?;
    progress.finish_and_clear();
    let run = runner.finish()?;
    if let Some((file, reducer)) = reduction.filter(|_| !run.was_interrupted && run.stopped_by.is_none()) {
        file.deliver(|out| reducer.kept().try_for_each(|name| writeln!(out, "{name}")))?;
    }
    let judged = collector.finish(run);
    reporting.deliver(judged)
}
