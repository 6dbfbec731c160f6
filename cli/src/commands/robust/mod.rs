//! `kverdict robust`.

mod findings;

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use explore::robust::{Guards, MOST_CASES, Method, Stop, Subject};
use explore::{Runner, RunnerOptions};
use report::check::{Acceptance, Waivers};
use report::robust::{self, Findings, Verdict};
use support::escape::{Escaped, Quoted};
use support::output::Audience;

use crate::clashes::refuse_overwriting;
use crate::collector::Collector;
use crate::evidence::DemandOptions;
use crate::input::unreadable;
use crate::output::{FormatOptions, Output};
use crate::progress;
use crate::sandbox::{SandboxOptions, read_catalogue};
use crate::status::Status;

#[derive(clap::Args)]
pub struct Options {
    /// Calls, or groups of them: files, descriptors, xattrs, credentials, processes, mounts, or the name of a
    /// values file without its extension [default: all]
    #[arg(value_name = "CALL")]
    calls: Vec<String>,

    /// A TOML file of more values, calls and associations
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,

    /// Run every combination of values
    #[arg(long, conflicts_with = "audit")]
    exhaustive: bool,

    /// Test with pairs of values whether parameters are as independent as assumed, and combine those that are not
    #[arg(long)]
    audit: bool,

    /// Write C wrappers that refuse the failing values with an errno
    #[arg(long, value_name = "FILE.c")]
    emit_guards: Option<PathBuf>,

    /// Load this library ahead of those under test, as LD_PRELOAD does
    #[arg(long, value_name = "LIBRARY")]
    preload: Option<PathBuf>,

    /// Print the calls with their values, and run nothing
    #[arg(long, conflicts_with_all = ["emit_guards", "format", "json", "SandboxOptions", "WaiverOptions", "min_judged"])]
    list: bool,

    #[command(flatten)]
    sandbox: SandboxOptions,
    #[command(flatten)]
    demands: DemandOptions,
    #[command(flatten)]
    result: FormatOptions<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Junit,
    Html,
}

pub fn run(options: &Options) -> Result<Status> {
    let (catalogue, method) = (read_catalogue(&options.values)?, options.method());
    let subjects = catalogue.select(&options.calls).map_err(|name| {
        anyhow!("{} is neither a described call nor a group; see `kverdict robust --list`", Quoted(name))
    })?;
    let libraries = catalogue.libraries.iter().map(|library| &library.path);
    let inputs: Vec<_> = options
        .values
        .iter()
        .chain(&options.preload)
        .chain(libraries)
        .map(PathBuf::as_path)
        .chain(options.demands.waivers.path())
        .collect();
    refuse_overwriting(
        &inputs,
        &[options.result.output.path(), options.emit_guards.as_deref(), options.sandbox.save.as_deref()],
    )?;
    options.emit_guards.as_deref().map(refuse_foreign).transpose()?;
    let waivers: Waivers = options.demands.waivers.read()?;
    let output = options.result.output.open(Audience::Invoker)?;
    if options.list {
        output.deliver(|out| subjects.iter().try_for_each(|subject| list(out, subject, method)))?;
        return Ok(Status::Success);
    }
    if let Some(large) = subjects.iter().find(|subject| subject.most_cases(method) > MOST_CASES) {
        let (name, cases) = (&large.signature.name, large.most_cases(method));
        bail!(
            "{name} may take {cases} cases, and the limit is {MOST_CASES}; leave out some values with `only`"
        );
    }
    let guards_file = Output::optional(options.emit_guards.as_deref(), Audience::Usual)?;
    let preload = options.preload.as_deref().map(preloadable).transpose()?;
    let libraries = catalogue.libraries.clone();
    let mut runner =
        Runner::start(RunnerOptions { libraries, preload, ..options.sandbox.runner_options()? })?;

    let (progress, mut studies) = (progress::bar(subjects.len(), "calls")?, Vec::new());
    let acceptance = Acceptance { waivers, ..Acceptance::default() };
    let (mut collector, waivers) = (Collector::new(&acceptance, None), &acceptance.waivers);
    let is_waived = |violation: &mediator::Violation| waivers.first_for(violation, None).is_some();
    for &subject in &subjects {
        progress.set_message(subject.signature.name.clone());
        match subject.study(&mut runner, method, &mut collector, &is_waived) {
            Ok(study) => studies.push((subject, study)),
            Err(Stop::Interrupted) => break,
            Err(Stop::Failed(error)) => return Err(error.into()),
        }
        progress.inc(1);
    }
    progress.finish_and_clear();

    let judged = collector.finish(runner.finish()?).findings;
    let calls = studies.iter().map(|(subject, study)| findings::call(subject, study)).collect();
    let findings =
        Findings::new(findings::method_name(method), calls, &judged, waivers, options.demands.demands());
    let reported = output.deliver(|out| match options.result.format {
        Format::Text => robust::write_text(out, &findings),
        Format::Json => robust::write_json(out, &findings),
        Format::Junit => robust::write_junit(out, &findings),
        Format::Html => robust::write_html(out, &findings),
    });
    if let Some(file) = guards_file {
        let guards =
            Guards::against(studies.iter().map(|(subject, study)| (*subject, study)), &catalogue.libraries);
        guards.left_out.iter().for_each(|cause| log::warn!("there is no guard for {cause}"));
        file.deliver(|out| out.write_all(guards.source.as_bytes()))?;
    }
    reported?;
    Ok(match findings.verdict() {
        Verdict::Robust => Status::Success,
        Verdict::Failures => Status::Violation,
        Verdict::Inconclusive => Status::Inconclusive,
    })
}

impl Options {
    fn method(&self) -> Method {
        match (self.exhaustive, self.audit) {
            (true, _) => Method::Exhaustive,
            (_, true) => Method::Audit,
            _ => Method::Association,
        }
    }
}

/// Only a file of earlier guards may be overwritten, since any other C file is most likely someone's work.
fn refuse_foreign(path: &Path) -> Result<()> {
    let mut start = Vec::new();
    if path != "-" && path.is_file() {
        File::open(path)
            .and_then(|file| file.take(Guards::MARK.len() as u64).read_to_end(&mut start))
            .map_err(|cause| {
                anyhow!("cannot read {}: {cause}; choose another name for the guards", Quoted(path))
            })?;
    }
    ensure!(
        start.is_empty() || start == Guards::MARK.as_bytes(),
        "{} exists, and kverdict did not write it; remove it, or choose another name for the guards",
        Quoted(path)
    );
    Ok(())
}

/// The dynamic linker splits the names in `LD_PRELOAD` at spaces and colons.
fn preloadable(path: &Path) -> Result<PathBuf> {
    let found = path.canonicalize().map_err(|cause| unreadable(path, "library", &cause))?;
    let is_one_name = !found.to_string_lossy().contains([' ', ':']);
    ensure!(
        is_one_name,
        "{} cannot be preloaded, since its path has a space or a colon; move it",
        Quoted(found)
    );
    Ok(found)
}

fn list(out: &mut impl Write, subject: &Subject, method: Method) -> std::io::Result<()> {
    let (signature, cases, product) = (&subject.signature, subject.most_cases(method), subject.product());
    writeln!(out, "{} ({}): {cases} of {product}", signature.name, Escaped(&signature.group))?;
    for index in subject.groups(method).into_iter().flatten() {
        let names: Vec<_> = subject.pools[index].iter().map(|choice| &*choice.name).collect();
        writeln!(out, "  {}: {}", subject.parameter(index), names.join(", "))?;
    }
    Ok(())
}
