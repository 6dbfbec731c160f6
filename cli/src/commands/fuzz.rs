//! `kverdict fuzz`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;
use std::{panic, thread};

use anyhow::{Context, Result, ensure};
use explore::fuzz::{Directory, Finding, Fuzzer, Limits, Settings, Signal, Statistics};
use explore::generate::Generator;
use explore::{Runner, RunnerOptions};
use pipeline::Run;
use report::check::{Findings, Profile, Violation};
use support::escape::Quoted;
use support::output::Audience;
use workload::Descriptions;
use workload::description::Signature;

use crate::calibration::try_features;
use crate::collector::Collector;
use crate::output::{Output, Stream};
use crate::parsers::{parse_count, parse_seconds};
use crate::progress;
use crate::reporting::ReportOptions;
use crate::reproducers;
use crate::sandbox::read_program;
use crate::status::Status;
use crate::target::{ContentsOption, RemountOption};

#[derive(clap::Args)]
#[command(mut_arg("remount", |remount| remount.requires("dir").conflicts_with("jobs")))]
pub struct Options {
    /// Programs to start from, beside those of the corpus
    #[arg(value_name = "PROGRAM.syz")]
    programs: Vec<PathBuf>,

    /// Keep programs here, and findings in its `findings`. A later run resumes from them
    #[arg(long, value_name = "DIR")]
    corpus: PathBuf,

    /// Test the filesystem of DIR, in a new directory there that is removed afterwards [default: a private tmpfs]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,

    /// Stop after this long [default: at Ctrl-C]
    #[arg(long, value_name = "SECS", value_parser = parse_seconds)]
    duration: Option<Duration>,

    /// Stop after this many programs
    #[arg(long, value_name = "N", value_parser = parse_count::<NonZeroU64>)]
    runs: Option<NonZeroU64>,

    /// Stop after this many findings
    #[arg(long, value_name = "N", value_parser = parse_count::<NonZeroUsize>)]
    max_findings: Option<NonZeroUsize>,

    /// Decides every random choice [default: a random one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// What tells that a program did something new
    #[arg(long, value_enum, default_value = "model")]
    signal: SignalName,

    /// How many sandboxes run at once [default: one for each processor, up to 8; one with --dir or --seed, or in a guest]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,

    /// Also run programs with concurrent calls
    #[arg(long)]
    collide: bool,

    /// Generate none of these calls. A name without `$` stands for its variants too
    #[arg(long, value_name = "CALLS", value_delimiter = ',')]
    disable: Vec<String>,

    /// Never change the arguments of these calls
    #[arg(long, value_name = "CALLS", value_delimiter = ',')]
    no_mutate: Vec<String>,

    /// A program has hung when none of its calls returns for this long
    #[arg(long, value_name = "SECS", value_parser = parse_seconds, default_value = "2")]
    timeout: Duration,

    /// Write the status to FILE each second, as JSON Lines
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,

    #[command(flatten)]
    contents: ContentsOption,

    #[command(flatten)]
    remount: RemountOption,

    #[command(flatten)]
    report: ReportOptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SignalName {
    /// The model's events, guards and atoms, and the errno
    Model,
    /// The call and its errno
    Errno,
    /// Nothing: every program is generated anew
    None,
}

pub fn run(options: &Options) -> Result<Status> {
    let inputs: Vec<_> = options.programs.iter().map(PathBuf::as_path).collect();
    let mut settings = settings(options)?;
    let reporting = options.report.open(&inputs, &[options.stats.as_deref()], Stream::Stdout)?;
    settings.model = reporting.model.map(binding::Binding::goals);
    let stats = Output::optional(options.stats.as_deref(), Audience::Usual)?;
    let seed = settings.seed;
    let fuzzer = Fuzzer::new(settings, reporting.collector().with_random_cases());
    let run = work(options, &fuzzer, &reporting.acceptance.profile, stats)?;
    log::warn!("seed {seed}, {}", fuzzer.statistics());
    let (found, collector) = fuzzer.finish()?;
    let mut judged = collector.finish(run);
    keep_only(&found, &mut judged.findings);
    reporting.deliver(judged)
}

fn settings(options: &Options) -> Result<Settings> {
    let descriptions = Descriptions::builtin();
    let calls = descriptions.calls();
    let names = |name: &String, call: &Signature| *name == call.name || name == call.base_name();
    for name in options.disable.iter().chain(&options.no_mutate) {
        ensure!(
            calls.iter().any(|call| names(name, call)),
            "the call {} is not described; check its name",
            Quoted(name)
        );
    }
    let fixed = calls.iter().filter(|call| options.no_mutate.iter().any(|name| names(name, call)));
    let is_enabled = |call: &Signature| !options.disable.iter().any(|name| names(name, call));
    let generator = Generator::new(is_enabled, fixed.map(|call| call.name.clone()).collect());
    let generator = generator.context("--disable leaves no call to generate")?;
    let seeds =
        options.programs.iter().map(|path| read_program(descriptions, path)).collect::<Result<_>>()?;
    let directory = Directory::open(&options.corpus)?;
    let mut candidates = Vec::new();
    for path in directory.programs()? {
        candidates.extend(
            read_program(descriptions, &path).inspect_err(|error| log::warn!("{error}; it is skipped")),
        );
    }
    Ok(Settings {
        signal: match options.signal {
            SignalName::Model => Signal::Model,
            SignalName::Errno => Signal::Errno,
            SignalName::None => Signal::None,
        },
        seed: options.seed.unwrap_or_else(|| fastrand::u32(..).into()),
        model: None,
        collide: options.collide,
        generator,
        directory,
        seeds,
        candidates,
        limits: Limits {
            duration: options.duration,
            runs: options.runs.map(NonZeroU64::get),
            findings: options.max_findings.map(NonZeroUsize::get),
        },
    })
}

/// Gives each job a thread and a sandbox, and shows their progress until all have ended.
fn work(
    options: &Options,
    fuzzer: &Fuzzer<Collector<'_>>,
    profile: &Profile,
    stats: Option<Output>,
) -> Result<Run> {
    let start = || {
        Runner::start(RunnerOptions {
            directory: options.dir.clone(),
            remount: options.remount.get(),
            patience: options.timeout,
            contents: !options.contents.no_contents,
            ..RunnerOptions::default()
        })
    };
    let job = |progress: mpsc::Sender<Statistics>| {
        let mut runner = start()?;
        try_features(&mut runner, profile, &mut fuzzer.consumer())?;
        fuzzer.work(&mut runner, |statistics| _ = progress.send(statistics))?;
        anyhow::Ok(runner.finish()?)
    };
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        // A hang of one filesystem would be blamed on the programs of all jobs, and several jobs never repeat a run.
        let usual = if options.dir.is_some() || options.seed.is_some() { 1 } else { explore::usual_jobs(1) };
        let senders = std::iter::repeat_n(sender, options.jobs.map_or(usual, usize::from));
        let jobs: Vec<_> =
            senders.map(|sender| scope.spawn(move || job(sender).inspect_err(|_| fuzzer.stop()))).collect();
        let shown = show(&receiver, stats).inspect_err(|_| fuzzer.stop());
        let runs = jobs.into_iter().map(|job| job.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        let runs = runs.collect::<Result<Vec<_>, _>>()?.into_iter();
        // A job that was left nothing to do has not even read the kernel's release.
        let total =
            runs.filter(|run| run.cases > 0 || run.stopped_by.is_some()).fold(Run::default(), Run::joined);
        // Hangs, refused calls and Ctrl-C are normal in fuzzing, so they do not make the run inconclusive.
        shown.map(|()| Run { mishap_count: 0, mishaps: Vec::new(), was_interrupted: false, ..total })
    })
}

fn show(updates: &mpsc::Receiver<Statistics>, mut stats: Option<Output>) -> Result<()> {
    let line = progress::line()?;
    let mut write = |statistics: Statistics| -> Result<()> {
        let Some(file) = &mut stats else { return Ok(()) };
        file.write(|out| support::json::write_json_line(out, &statistics))?;
        Ok(file.commit()?)
    };
    let (mut due, mut unwritten) = (0.0, None);
    for statistics in updates {
        line.set_message(statistics.to_string());
        unwritten = Some(statistics);
        if statistics.seconds >= due {
            due = statistics.seconds.floor() + 1.0;
            unwritten.take().map(&mut write).transpose()?;
        }
    }
    unwritten.map_or(Ok(()), write)
}

/// Puts one violation for each saved program in place of the many that led to it. What is no program's stays once.
fn keep_only(found: &[Finding], findings: &mut Findings) {
    let faults = findings.faults();
    findings.forget_violations();
    let is_saved =
        |fault: &&report::check::Finding| found.iter().any(|one| fault.has(&one.reproducer.violation));
    for fault in faults.iter().filter(|fault| !is_saved(fault)) {
        findings
            .add(&fault.example, Violation { case: fault.cases.first().cloned(), ..(&fault.example).into() });
    }
    for Finding { reproducer, path, status, .. } in found {
        let shown = &reproducer.violation;
        // Only the collector has seen the calls that tell a known fault, and which fault a violation follows from.
        let fault = faults.iter().filter(|fault| fault.has(shown)).min_by_key(|fault| fault.known.is_some());
        let (known, symptom) = fault.map_or((None, &shown.symptom), |fault| (fault.known, &fault.summary));
        let shown =
            mediator::Violation { known, symptom: symptom.clone(), paths: Vec::new(), ..shown.clone() };
        let (case, case_call) =
            (Some(path.display().to_string()), reproducer.case.call_of(shown.seq).map(|index| index + 1));
        findings.add(&shown, Violation { case, case_call, ..(&shown).into() });
        findings.reproducers.entry(shown.symptom).or_insert_with(|| reproducers::shown(reproducer, *status));
    }
}
