//! `kverdict run`.

use std::path::PathBuf;

use anyhow::Result;
use explore::{RunnableCase, Runner, RunnerOptions};
use report::check::Problem;
use support::escape::Escaped;
use trace::CallResult;
use workload::Program;

use crate::acceptance::offers;
use crate::output::Stream;
use crate::reporting::ReportOptions;
use crate::reproducers::{MinimiseOption, minimise_cases};
use crate::sandbox::{KnownCalls, SandboxOptions, read_program};
use crate::status::Status;

#[derive(clap::Args)]
pub struct Options {
    /// Programs in syzkaller's text form. Each runs in an empty directory of its own
    #[arg(required = true, value_name = "PROGRAM.syz")]
    programs: Vec<PathBuf>,

    /// A values file of `kverdict robust`, for programs that call its functions
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,

    /// Print what each call returned, to standard error
    #[arg(long)]
    results: bool,

    #[command(flatten)]
    minimise: MinimiseOption,

    #[command(flatten)]
    sandbox: SandboxOptions,

    #[command(flatten)]
    report: ReportOptions,
}

pub fn run(options: &Options) -> Result<Status> {
    let paths: Vec<_> = options.programs.iter().map(PathBuf::as_path).collect();
    let known = KnownCalls::read(&options.values)?;
    let descriptions = known.descriptions();
    let programs = paths.iter().map(|path| read_program(descriptions, path)).collect::<Result<Vec<_>>>()?;
    let cases: Vec<_> = (paths.iter().zip(&programs))
        .map(|(path, program)| RunnableCase::new(path.display().to_string(), program))
        .collect();
    let inputs: Vec<_> = paths.iter().copied().chain(options.values.iter().map(PathBuf::as_path)).collect();
    let reporting = options.report.open(&inputs, &[options.sandbox.save.as_deref()], Stream::Stdout)?;
    let libraries = known.libraries();
    let mut runner = Runner::start(RunnerOptions { libraries, ..options.sandbox.runner_options()? })?;
    runner.set_features(offers(&reporting.acceptance.profile, &[]));
    let mut collector = reporting.collector();
    let ran = runner.run(&cases, &mut collector)?;
    runner.conclude(None);
    let written = |name: &String| programs.get(cases.iter().position(|case| case.name == *name)?).cloned();
    let limit = options.minimise.limit;
    minimise_cases(&mut runner, written, &mut collector.findings, &reporting, limit)?;
    let mut judged = collector.finish(runner.finish()?);
    for (program, case) in programs.iter().zip(&ran) {
        if options.results {
            print_results(case);
        }
        surprises(program, case)
            .for_each(|problem| judged.findings.cases.get_or_insert_default().add(problem));
    }
    reporting.deliver(judged)
}

fn print_results(case: &trace::Case) {
    for (number, call) in (1..).zip(&case.calls) {
        anstream::eprintln!("{}: call {number} ({}) = {}", Escaped(&case.name), call.name, call.result);
    }
}

/// The calls that did not fail as their comments say.
fn surprises(program: &Program, case: &trace::Case) -> impl Iterator<Item = Problem> {
    (1..).zip(program.calls().iter().zip(&case.calls)).filter_map(|(number, (written, made))| {
        let expected = written.expected_error()?;
        let what = match made.result {
            CallResult::Failed(_) if made.result.to_string() == expected => return None,
            CallResult::Failed(_) => format!("failed with {}", made.result),
            CallResult::Returned(_) => "succeeded".into(),
            other => format!("was {other}"),
        };
        let message = format!("call {number} ({}) {what}, and its comment says {expected}", made.name);
        Some(Problem { case: case.name.clone(), message })
    })
}
